"""Consistency of the headline, intervals, p-values and methods, and false-positive rates."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from analysis.core.errors import InputError
from analysis.core.formatting import format_interval
from analysis.core.inference import compute_correlation_tests, compute_t_tests
from analysis.core.progress import ignore_progress
from analysis.core.report import TableBlock
from analysis.perception import sections
from analysis.perception.output import (
    build_report_sections,
    build_tables,
    format_summary,
    serialize_results,
)
from analysis.perception.pipeline import run_sections
from analysis.perception.results import AnalysisInputs, AnalysisOptions
from analysis.perception.sections.distance import DistanceSection, TrackFitSection
from analysis.perception.sections.effects import EffectsSection
from analysis.perception.sections.profiles import ProfilesSection
from analysis.perception.sections.slopes import SlopesSection
from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions
from benchmarks.simulated_ratings import simulate_study, write_export
from tests.analysis.perception.support import (
    analyze_tables,
    read_results_json,
    run_cli,
    simulate_tables,
)

pytestmark = pytest.mark.usefixtures("reduce_resamples")

NUMBER = r"−?\d+\.\d+"
# An interval and then its p, in a sentence or in a row of the summary's tables.
INTERVAL_AND_P = re.compile(
    rf"(?:({NUMBER}) to ({NUMBER})|unbounded)"
    rf"(?:, (?:F\(\d+, \d+\) = [\d.,]+, )?(?:Holm )?p (?:= )?| +)(<? ?\d\.\d+)"
)


def find_scales(pattern, text):
    match = re.search(pattern + r" ((?:(?:sweet|bitter|sour)(?:, | and )?)+)", text)
    return set(re.findall("sweet|bitter|sour", match[1])) if match else set()


def get_report_text(results):
    """Return the report's paragraphs, and its tables with a row on each line."""
    lines = []
    for block in (block for section in build_report_sections(results) for block in section.blocks):
        if isinstance(block, TableBlock):
            has_p = any(re.match(r"p\b", heading) for heading in block.headings)
            lines += [("  " if has_p else " | ").join(row).replace("\n", " ") for row in block.rows]
        else:
            lines += getattr(block, "items", [getattr(block, "text", "")])
    return "\n".join(lines)


def assert_intervals_agree_with_p(node):
    """Check every object of results.json that has both an interval and its p."""
    if isinstance(node, dict):
        for suffix in ("", "_holm"):
            low, high, p = (node.get(name + suffix) for name in ("low", "high", "p"))
            if None not in (low, high, p):
                assert (p < 0.05) == (low > 0 or high < 0), node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        assert_intervals_agree_with_p(child)


def assert_headline_follows_tests(data):
    headline, details = data["finding"]["headline"], " ".join(data["finding"]["details"])
    slopes = {name: slope for name, slope in data["mixed_model"].items() if slope["p"] is not None}
    significant = {name for name, slope in slopes.items() if slope["p_holm"] < 0.05}
    positive_scales = {name for name in significant if slopes[name]["beta"] > 0}
    assert find_scales("the higher it was rated for", details) == positive_scales
    assert find_scales("the lower it was rated for", details) == significant - positive_scales
    assert find_scales("rating was shown for", details) == set(slopes) - significant
    assert (
        find_scales("ran against (?:them|the target) for", headline)
        == significant - positive_scales
    )
    assert find_scales("rose with the target for", headline) <= positive_scales
    distance_p = data["permutation"]["p"]
    if "matched the tracks' targets" in headline:
        assert distance_p < 0.05 and data["pooled_slope"]["beta"] > 0
        assert positive_scales or not slopes or "no scale shows it" in headline or significant
    if "no evidence that listeners' ratings" in headline:
        assert distance_p >= 0.05 and not significant
    if "rated similarly" in details:
        assert data["mantel"]["p"] < 0.05
    if not data["has_targets"]:
        p_values = {name: test.get("p_holm") for name, test in data["reliability"].items()}
        significant_scales = {name for name, p in p_values.items() if p is not None and p < 0.05}
        untested = {name for name, p in p_values.items() if p is None}
        assert (
            find_scales("than chance on how the tracks differ for", headline) == significant_scales
        )
        assert not find_scales("not shown for", headline) & (significant_scales | untested)
    for column, groups in data["groups"].items():
        tests = [row for row in groups["tests"] if row["p"] is not None]
        differing = {row["scale"] for row in tests if row["p_holm"] < 0.05}
        assert find_scales(f"The groups by {column} differ on the", headline) == differing


def assert_methods_follow_tests(data):
    paragraph = data["methods"]
    slopes = {name: slope for name, slope in data["mixed_model"].items() if slope["p"] is not None}
    assert f"We analysed {data['n_ratings']:,} rating" in paragraph
    assert find_scales(r"For(?=[a-z, ]+, the model z)", paragraph) == set(slopes)
    assert find_scales(r"a variance of 0\) for", paragraph) == {
        name for name, slope in slopes.items() if slope["singular"]
    }
    was_run = {
        "permuting the targets": data["permutation"]["p"] is not None,
        "a Mantel test": data["mantel"]["p"] is not None,
        "PROTEST": data["procrustes"]["p"] is not None,
        "bootstrap": "reason" not in data["intervals"],
        "an F test": any("p" in test for test in data["reliability"].values()),
        "Conditions (": "contrasts" in (data["conditions"] or {}),
        "grouped by": bool(data["groups"]),
        "target × study": any(
            test["p"] is not None for test in (data["slope_differences"] or {}).values()
        ),
    }
    assert {phrase: phrase in paragraph for phrase in was_run} == was_run


def build_irregular_study(rng, participant_count, track_count, scale_count):
    """Return ratings and tracks with random effects, imbalance, gaps and duplicate targets."""
    ratings, tracks = simulate_tables(
        participant_count,
        track_count,
        scale_count,
        tracks_per_participant=rng.choice([1, 2, track_count, track_count, track_count]),
        slope=rng.choice([0, 0, 0.5, 1, -1]) * rng.choice([1, 1, 0], scale_count),
        sd_track=rng.choice([0, 0.4]),
        seed=int(rng.integers(10**6)),
    )
    keep_rates = dict(zip(tracks["track"], rng.choice([1, 1, 1, 0.4], track_count), strict=True))
    ratings = ratings[rng.random(len(ratings)) < ratings["track"].map(keep_rates)]
    if rng.random() < 0.2:
        ratings = ratings[(ratings["scale"] != "bitter") | (ratings["track"] < "t002")]
    if rng.random() < 0.3:
        tracks.iloc[:, 1:] = (tracks.iloc[:, 1:] / 25).round()
    if track_count >= 6 and rng.random() < 0.3:
        tracks["condition"] = np.resize(["matched", "random"], track_count)
    is_minority = ratings["participant"] < f"p{rng.integers(1, 5):05}"
    return ratings.assign(side=np.where(is_minority, "left", "right")), tracks


@pytest.mark.filterwarnings("error")
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6))
def test_text_intervals_and_p_values_are_consistent(tmp_path_factory, seed):
    rng, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("study")
    shape = rng.choice([2, 3, 4, 7, 12]), rng.integers(2, 9), rng.integers(1, 4)
    ratings, tracks = build_irregular_study(rng, *shape)
    options = {"by": ["side"]} if rng.random() < 0.25 else {}
    if rng.random() < 0.25:
        options["compare"] = write_export(
            directory / "other", build_irregular_study(rng, *shape)[0]
        )
    try:
        results = analyze_tables(
            directory, ratings, tracks if rng.random() < 0.75 else None, **options
        )
    except InputError:
        assume(False)
    data = json.loads(json.dumps(serialize_results(results), allow_nan=False))
    assert_intervals_agree_with_p(data)
    assert_headline_follows_tests(data)
    assert_methods_follow_tests(data)
    if "effects" in (csv_tables := build_tables(results)):
        assert_intervals_agree_with_p(csv_tables["effects"].dropna(subset="low").to_dict("records"))
    output_text = format_summary(results) + "\n" + get_report_text(results)
    assert not re.search(r"\b(nan|inf)\b|[(=] ?–", output_text + data["methods"])
    for low, high, p in INTERVAL_AND_P.findall(output_text.replace("< 0.0001", "0.0000")):
        low, high = (float(bound.replace("−", "-") or 0) for bound in (low, high))
        assert (float(p) < 0.05) == (low > 0 or high < 0), output_text


@pytest.mark.parametrize(("shape", "sd_track"), [((3, 6, 2), 0), ((4, 12, 1), 0.5)])
def test_headline_false_positive_rate_is_at_most_nominal(tmp_path, monkeypatch, shape, sd_track):
    headline_sections = (
        ProfilesSection,
        TrackFitSection,
        DistanceSection,
        EffectsSection,
        SlopesSection,
    )
    monkeypatch.setattr(sections, "SECTIONS", headline_sections)
    study, run_count = (
        read_study(write_export(tmp_path, *simulate_tables(*shape)), ReadOptions()),
        80,
    )
    claim_counts = dict.fromkeys(["matched the", "(rose with|ran against)"], 0)
    for seed in range(run_count):
        noise = simulate_study(
            *shape, tracks_per_participant=shape[1], slope=0, sd_track=sd_track, seed=seed
        )
        noise_study = replace(study, ratings=noise.ratings, targets=noise.targets)
        options = AnalysisOptions(ReadOptions(), 99, seed)
        results = run_sections(AnalysisInputs(noise_study, options, ignore_progress))
        (headline,) = results.get_section(EffectsSection).build_headlines(results)
        for claim in claim_counts:
            claim_counts[claim] += bool(re.search(claim, headline))
    assert max(claim_counts.values()) <= stats.binom.ppf(0.975, run_count, 0.05)


@given(st.lists(st.floats(-4, 4).filter(lambda t: abs(t) > 1e-3), min_size=1, max_size=6))
def test_adjusted_intervals_exclude_zero_exactly_where_holm_rejects(t_values):
    t = np.array(t_values)
    x = np.linspace(-1, 1, 9)
    y = t[:, None] * x + 2 * np.cos(np.arange(9) * np.pi)
    for columns in (
        compute_t_tests(t, np.ones_like(t), 9 + 0 * t),
        compute_correlation_tests(y, x),
    ):
        assert_intervals_agree_with_p(pd.DataFrame(columns).to_dict("records"))


def test_interval_formatting_preserves_sign_of_bounds():
    assert format_interval(0.0004, 0.5) == "0.0004 to 0.50"
    assert format_interval(-0.003, 0.5) == "−0.003 to 0.50"
    assert format_interval(0, 0.5) == "0.00 to 0.50"


def test_pooled_slope_interval_is_unbounded_with_three_tracks(tmp_path):
    results = analyze_tables(tmp_path, *simulate_tables(20, 3, slope=1.5, sd_track=0))
    assert results.pooled_slope.p == approx(1 / 6)
    assert re.search(r"Pooled slope +\S+ +unbounded +0\.167", format_summary(results))


def test_results_are_invariant_to_target_units_and_origin(tmp_path):
    ratings, tracks = simulate_tables(6, 6, 2)
    tracks = tracks.set_index("track").round()

    def get_statistics(targets):
        results = analyze_tables(tmp_path, ratings, targets.reset_index())
        csv_tables = build_tables(results)
        parts = [csv_tables[name] for name in ("effects", "intervals", "per_track", "sensitivity")]
        values = [part.select_dtypes("number").to_numpy(float).ravel() for part in parts]
        return np.concatenate([*values, results.profiles["target_z"]]), results.finding

    expected, expected_finding = get_statistics(tracks)
    for factor, offset in [(1e200, 0), (1e306, 0), (1e-13, 0), (1e-300, 0), (1, 1e13), (1, -50)]:
        actual, actual_finding = get_statistics(tracks * factor + offset)
        assert actual == approx(expected, rel=1e-4, nan_ok=True), (factor, offset)
        assert actual_finding == expected_finding, (factor, offset)


def test_methods_name_every_option_that_affects_results(tmp_path):
    ratings, tracks = simulate_tables(8, 12, 1)
    write_export(tmp_path, ratings.assign(side=np.where(ratings.index < 18, "left", "right")))
    tracks.to_csv(tmp_path / "goals.csv", index=False)
    options = {
        "--tracks": "t00*",
        "--skip-tracks": "t*3",
        "--by": "side",
        "--flag": "side=left",
        "--range": "0-10",
        "--missing-values": "-77",
        "--permutations": "299",
        "--seed": "42",
        "--targets": tmp_path / "goals.csv",
        "--out": tmp_path / "out",
    }
    arguments = (f"{name}={value}" for name, value in options.items())
    assert run_cli("analyze", tmp_path, *arguments, "--no-report").exit_code == 0
    paragraph = read_results_json(tmp_path / "out")["methods"]
    expected = ["t00*", "t*3", "3 tracks: t003, t010 and t011", "side (left: n = 3; right: n = 5)"]
    expected += ["“left” to “side”", "0 to 10", "-77", "299 permutations", "seed 42", "goals.csv"]
    assert [phrase for phrase in expected if phrase not in paragraph] == []
    assert "skipped" not in analyze_tables(tmp_path / "plain", ratings, tracks).methods
