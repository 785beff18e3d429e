"""Studies without targets: agreement, the highest and lowest tracks, and means in points."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from analysis.perception.sections.profiles import ProfilesSection
from analysis.perception.statistics.reliability import compute_track_test_p
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import analyze_tables, run_cli, simulate_tables, write_facts

pytestmark = pytest.mark.usefixtures("reduce_resamples", "skip_pdf")

EMOTIONS = {"sweet": "joy", "bitter": "sadness", "sour": "tension"}


def simulate_emotion_ratings(*shape, **options):
    return simulate_tables(*shape, **options)[0].replace({"scale": EMOTIONS})


def test_means_have_t_intervals_and_finding_names_highest_and_lowest(tmp_path):
    ratings = simulate_emotion_ratings()
    results = analyze_tables(tmp_path, ratings)
    joy = ratings[ratings["scale"] == "joy"].groupby("track")["rating"]
    expected = np.array([stats.ttest_1samp(values, 0).confidence_interval() for _, values in joy])
    rows = results.profiles[results.profiles["scale"] == "joy"]
    assert rows[["mean_low", "mean_high"]].to_numpy() == approx(expected.clip(1, 7))
    means, text = joy.mean(), results.finding.details[0]
    assert text.startswith(f"Highest for joy: {means.idxmax()} (mean {means.max():.2f}, 95%")
    assert f"Lowest: {means.idxmin()} (mean {means.min():.2f}" in text


@pytest.mark.parametrize(
    ("slope", "expected"),
    [
        (0.8, "better than chance on how the tracks differ for joy, sadness and tension."),
        (np.array([0.8, 0, 0.8]), "for joy and tension; that was not shown for sadness."),
        (0, "no evidence that listeners agree"),
    ],
)
def test_headline_names_scales_with_agreement(tmp_path, slope, expected):
    finding = analyze_tables(tmp_path, simulate_emotion_ratings(slope=slope, sd_track=0)).finding
    assert expected in finding.headline
    assert ("only by chance" in finding.details[1]) == (not np.all(slope))


def test_track_test_has_nominal_size_with_participant_intercepts():
    rng = np.random.default_rng(0)
    grids = rng.normal(size=(1500, 12, 6)) + 3 * rng.normal(size=(1500, 12, 1))
    grids[rng.random(grids.shape) < 0.4] = np.nan
    assert np.mean([compute_track_test_p(grid) < 0.05 for grid in grids]) == approx(0.05, abs=0.015)


def test_between_participant_track_test_equals_one_way_anova():
    samples = np.random.default_rng(0).normal(size=(3, 5)) + np.arange(3)[:, None]
    grid = np.full((15, 3), np.nan)
    grid[np.arange(15), np.repeat(range(3), 5)] = samples.ravel()
    assert compute_track_test_p(grid) == approx(stats.f_oneway(*samples).pvalue)


def test_only_scales_without_targets_are_ranked(tmp_path):
    ratings, tracks = simulate_tables()
    text = " ".join(analyze_tables(tmp_path, ratings, tracks.drop(columns="sour")).finding.details)
    assert "Highest for sour" in text and "Highest for sweet" not in text


def test_outputs_omit_inapplicable_analyses(tmp_path):
    ratings, tracks = simulate_emotion_ratings(scales=2), simulate_tables()[1][["track"]]
    tracks = tracks.assign(label=list("ABCDEFGH"), loudness_lufs=range(-30, -22))
    write_export(tmp_path, ratings.assign(rating=ratings["rating"] * 13), tracks)
    write_facts(tmp_path, ["joy", "sadness"], lowest_point=0, highest_point=100)
    summary = run_cli("analyze", tmp_path, "--out", tmp_path / "out").stdout
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    report_text = re.sub(r"<[^>]*>", " ", page.partition("</style>")[2])
    for text in (summary.partition("Wrote")[0], report_text):
        assert not re.search("target|taste|Mantel|attention|Failed check", text, re.IGNORECASE)
        assert "Highest for joy" in text and "with 95% intervals" in text
    assert "a band 10 points wide" in report_text
    figure = ElementTree.parse(tmp_path / "out/figures/ranked_means.svg").getroot()
    assert {*"ABCDEFGH", "0", "100"} <= set(figure.itertext())


def test_rankings_are_split_into_page_sized_figures(tmp_path):
    results = analyze_tables(tmp_path, simulate_tables(4, 20, 7, tracks_per_participant=20)[0])
    blocks = results.get_section(ProfilesSection).build_report_blocks(results)
    figure_blocks = [block for block in blocks if getattr(block, "name", "").startswith("rank")]
    figures = [figure_block.draw() for figure_block in figure_blocks]
    assert len(figures) == 3 and max(figure.get_figheight() for figure in figures) < 13
    assert "scale7" in {text.get_text() for text in figures[-1].axes[0].texts}
