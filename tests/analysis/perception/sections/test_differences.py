"""Differences between two tracks, conditions, groups of listeners and studies."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from analysis.perception.output import format_summary
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.simulated_groups import simulate_groups
from tests.analysis.perception.support import (
    analyze_tables,
    read_results_json,
    run_cli,
    simulate_tables,
    write_facts,
)

pytestmark = pytest.mark.usefixtures("reduce_resamples", "skip_sensitivity")


def convert_to_export(table, scale="sweet"):
    """Return the ratings and tracks of a table from `simulate_groups`."""
    ratings = table.assign(scale=scale, rating=(4 + 1.2 * table["z"]).round().clip(1, 7))
    tracks = table.drop_duplicates("track")[["track", "target"]].rename(columns={"target": scale})
    return ratings[["participant", "group", "track", "scale", "rating"]], tracks


def test_headline_reports_slope_difference_between_studies(tmp_path):
    table = simulate_groups(np.random.default_rng(2), (25, 25), (0.7, 0), 12, sd_slope=0.1)
    ratings, tracks = convert_to_export(table)
    first = write_export(tmp_path / "first", ratings[ratings["group"] == 0], tracks)
    second = write_export(tmp_path / "second", ratings[ratings["group"] == 1], tracks)
    options = ["--compare", second, "--permutations", 199, "--no-report"]
    summary = run_cli("analyze", first, *options, "--out", tmp_path / "out").stdout
    data = read_results_json(tmp_path / "out")
    difference = data["slope_differences"]["sweet"]
    betas = [study["mixed_model"]["sweet"]["beta"] for study in (data, data["comparison"]["other"])]
    assert difference["difference"] == approx(betas[0] - betas[1]) and difference["p"] < 1e-4
    assert data["finding"]["headline"].endswith("The two studies differ on the sweet scale.")
    assert "sweet is higher in this study" in summary
    self_comparison = analyze_tables(first, ratings[ratings["group"] == 0], tracks, compare=first)
    assert self_comparison.slope_differences["sweet"].p == approx(1)
    assert "No difference between the two studies" in format_summary(self_comparison)


def test_compare_matches_an_only_scale_that_is_spelled_differently(tmp_path):
    ratings, tracks = simulate_tables(8, 5, 1)
    compared = write_export(tmp_path / "compared", ratings.replace({"sweet": "Dolce"}))
    results = analyze_tables(tmp_path, ratings, tracks, compare=compared)
    assert results.slope_differences["sweet"].difference == approx(0, abs=1e-6)


def test_studies_without_shared_tracks_are_compared_over_tracks(tmp_path):
    (ratings, tracks), compared_tables = (
        simulate_tables(12, 8, 1, slope=0.8),
        simulate_tables(12, 8, 1, slope=0, seed=1),
    )
    renamed = [table.assign(track="other " + table["track"]) for table in compared_tables]
    results = analyze_tables(
        tmp_path, ratings, tracks, compare=write_export(tmp_path / "b", *renamed)
    )
    slopes = [study.mixed_model["sweet"] for study in (results, results.comparison.other)]
    difference = results.slope_differences["sweet"]
    assert difference.se == approx(np.hypot(*(slope.se for slope in slopes)), rel=0.2)
    assert difference.df < 25 and difference.p == difference.p_random_tracks


def test_groups_with_positive_slopes_can_differ(tmp_path):
    table = simulate_groups(np.random.default_rng(3), (12,) * 3, (0.4, 1.2, 1.1), 12, sd_slope=0)
    results = analyze_tables(tmp_path, *convert_to_export(table), by=["group"])
    assert results.groups["group"].tests["p_holm"].item() < 0.001
    assert results.groups["group"].slopes["slope"].argmin() == 0
    assert "The groups by group differ on the sweet scale." in results.finding.headline


def test_overlapping_groups_are_compared_with_their_complements(tmp_path):
    table = simulate_groups(np.random.default_rng(4), (8, 8), (1, -0.5), 6, sd_slope=0)
    ratings, tracks = convert_to_export(table)
    participant_table = pd.DataFrame({"participant": range(16), "genre": ["jazz"] * 8 + [""] * 8})
    participant_table["genre"] = (
        (participant_table["genre"] + ["; rock", ""] * 8).str.strip("; ").replace("", "rock")
    )
    write_export(tmp_path, ratings, tracks)
    participant_table.to_csv(tmp_path / "participants.csv", index=False)
    write_facts(tmp_path, ["sweet"], questions={"genre": "multiple"})
    results = analyze_tables(tmp_path, ratings, tracks, by=["genre"])
    assert list(results.groups["genre"].tests["comparison"]) == ["genre: jazz", "genre: rock"]
    assert "differs between the group “genre: jazz” and everyone else" in format_summary(results)


def test_groups_without_targets_get_means_and_agreement(tmp_path):
    means = {"east": {"harp": 6, "horn": 2, "reed": 4}, "west": {"harp": 2, "horn": 6, "reed": 4}}
    rows = [
        (f"{side}{index}", side, track, "calm", mean + index % 2)
        for side, by_track in means.items()
        for index in range(6)
        for track, mean in by_track.items()
    ]
    ratings = pd.DataFrame(rows, columns=["participant", "side", "track", "scale", "rating"])
    results = analyze_tables(tmp_path, ratings, by=["side"])
    groups = results.groups["side"]
    assert list(groups.profiles["mean"]) == [6.5, 2.5, 4.5, 2.5, 6.5, 4.5]
    assert groups.agreement["p_holm"].max() < 0.001 and results.reliability["calm"].p == approx(1)
    assert "The groups by side differ on the calm scale." in results.finding.headline
    east, west = (ratings[ratings["side"] == side] for side in means)
    compared = analyze_tables(
        tmp_path / "east", east, compare=write_export(tmp_path / "west", west)
    )
    assert "The two studies differ on the calm scale." in compared.finding.headline


@pytest.mark.parametrize("has_targets", [False, True])
def test_two_track_test_equals_paired_t_test(tmp_path, has_targets):
    ratings, tracks = simulate_tables(12, 2, 1, slope=0.8)
    results = analyze_tables(tmp_path, ratings, tracks if has_targets else None)
    wide_table = ratings.pivot(index="participant", columns="track", values="rating")
    expected, test = (
        stats.ttest_rel(wide_table["t000"], wide_table["t001"]),
        results.reliability["sweet"],
    )
    assert [test.F, test.p, test.low_holm, test.high_holm] == approx(
        [expected.statistic**2, expected.pvalue, *expected.confidence_interval()]
    )
    assert "agreed better than chance" in results.finding.headline
    assert f"is {abs(test.difference):.2f} (95% interval" in format_summary(results)


def test_headline_reports_three_tracks_as_untestable(tmp_path):
    results = analyze_tables(
        tmp_path, *simulate_tables(12, 3, 2, tracks_per_participant=3, slope=1.5)
    )
    assert results.permutation.p == approx(1 / 6)
    assert results.finding.headline.startswith("These data cannot test the overall match")


def test_sparse_scale_does_not_affect_findings_for_remaining_scales(tmp_path):
    ratings, tracks = simulate_tables(slope=0.9, tracks_per_participant=8)
    last_track = ratings["scale"].map({"sweet": "t999", "bitter": "t001", "sour": "t000"})
    ratings = ratings[ratings["track"] <= last_track]
    headline = analyze_tables(tmp_path, ratings).finding.headline
    assert headline.endswith("differ for sweet and bitter; it could not be tested for sour.")
    assert analyze_tables(tmp_path, ratings, tracks).tracks.scales == ["sweet"]
