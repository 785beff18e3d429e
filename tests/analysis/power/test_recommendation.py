"""The recommended sample size, and its description in the finding and the methods paragraph."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from analysis.core import figures
from analysis.core.progress import ignore_progress
from analysis.perception.statistics.slopes import fit_scale
from analysis.power import planning, runner, simulation
from analysis.power.assumptions import ScaleEffect, SimulationDesign
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import read_results_json, run_cli, simulate_tables

QUICK_OPTIONS = ["--simulations", 4, "--curve-only", "--no-report", "--jobs", 1]


def run_power(output_directory, *options):
    result = run_cli("power", *options, "--out", output_directory)
    assert result.exit_code == 0, result.output
    return read_results_json(output_directory), result.stdout


@settings(max_examples=10)
@given(
    slope=st.sampled_from([None, 0, 0.15, 0.6]),
    track_count=st.sampled_from([6, 12]),
    scale_count=st.sampled_from([1, 2, 5]),
    target_power=st.sampled_from([0.5, 0.8, 0.95]),
    simulation_count=st.sampled_from([3, 25]),
    is_curve_only=st.sampled_from([True, True, False]),
)
def test_headline_tables_and_methods_agree(
    tmp_path_factory, slope, track_count, scale_count, target_power, simulation_count, is_curve_only
):
    output_directory, simulated = tmp_path_factory.mktemp("plan"), {}

    def record_simulation(design, study_count, seed, with_distance):
        simulated[design] = max(simulated.get(design, 0), seed[1] + study_count)
        return simulation.simulate_studies(design, study_count, seed, with_distance)

    options = ["--tracks", track_count, "--per-participant", 4, "--participants", 14]
    options += ["--scales", scale_count, "--wanted", target_power, "--jobs", 1, "--no-report"]
    options += ["--simulations", simulation_count, *["--curve-only"] * is_curve_only]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulation, "APPROXIMATION_DRAW_COUNT", 2000)
        patch.setattr(runner, "simulate_studies", record_simulation)
        results, stdout = run_power(
            output_directory, *options, *["--slope", slope] * (slope is not None)
        )
    headline, methods = results["finding"]["headline"], results["methods"]
    assert headline in stdout and f"{target_power:.0%} power" in headline
    if recommendation := results["recommendation"]:
        size = f"{recommendation['participants']:,} participants"
        assert headline.startswith(f"Recruit {size}") and f"A sample of {size}" in methods
        assert headline.count("participants") == 1
        assert f" {recommendation['tracks']} tracks" in headline
        assert f"4 of {recommendation['tracks']} tracks" in methods
        powers = [recommendation["by_scale_holm"][scale] for scale in recommendation["scales"]]
        assert min(powers) == recommendation["power"] >= target_power - 1e-9
        assert (" only" in headline) == (len(powers) < scale_count)
    else:
        assert "no sample of up to" in headline and methods.startswith("No sample of up to")
    (row,) = pd.read_csv(output_directory / "curve.csv").itertuples()
    stated_power = re.search(r"With 14 participants.*? is (?:under |over )?(\d+)%", methods)[1]
    assert int(stated_power) == approx(100 * row.power, abs=1.01)
    stated_counts = set(map(int, re.findall(r"(\d+) simulated stud", methods)))
    assert stated_counts == set(simulated.values())
    assert "refit of the ratings published by" in methods and "observed by" not in stdout


def test_recommended_size_has_the_target_power_with_another_seed():
    options = {"participants": [20], "scales": 1, "simulations": 1, "curve_only": True}
    result = planning.plan(slope=0.3, jobs=1, **options)
    design = SimulationDesign(result.recommendation.participants, 20, 10, result.design.effects)
    (point,) = runner.SimulationRunner(2, 1, ignore_progress)(
        [design], 800, "", with_distance=False
    )
    assert point.power == approx(0.8, abs=0.04)


def test_insufficient_tracks_give_a_recommendation_with_more_tracks(tmp_path):
    results, stdout = run_power(tmp_path, "--tracks", 12, "--participants", 49, *QUICK_OPTIONS)
    assert len(results["recommendation"]["scales"]) == 5
    assert "tracks, not 12" in results["finding"]["headline"]
    assert "no number of participants reaches 80% power on sour, salty and spicy" in stdout


def test_singular_fits_use_the_same_p_as_analyze():
    design = SimulationDesign(12, 4, 4, (ScaleEffect("sweet", 0.3, 0.3, 0, 1),))
    (ratings,), (targets,) = simulation.ratings(design, 10, np.random.default_rng([1]))
    fits = [fit_scale(grid, target[0]) for grid, target in zip(ratings, targets, strict=True)]
    assert any(fit.p_capped[0] > 1.5 * fit.p[0] for fit in fits)
    actual = simulation.simulate_studies(design, 10, [1], False)[:, 0]
    assert actual == approx([fit.p_capped[0] for fit in fits], rel=1e-3)


@pytest.mark.parametrize("with_pilot", [False, True])
def test_scale_with_constant_targets_is_omitted(tmp_path, with_pilot):
    ratings, tracks = simulate_tables()
    export = write_export(tmp_path / "export", ratings, tracks.assign(sour=0))
    source = ["--pilot", export] if with_pilot else ["--targets", export / "tracks.csv"]
    results, _ = run_power(tmp_path / "plan", *source, "--participants", 10, *QUICK_OPTIONS)
    (point,) = results["curve"]
    assert set(point["by_scale"]) == {"sweet", "bitter"} and point["tracks"] == 8
    assert any("sour" in caution for caution in results["finding"]["cautions"])
    assert "on 2 scales" in results["methods"] and "sour" not in results["methods"]
    assert "every scale" not in results["finding"]["headline"] + results["methods"]
    assert "on sweet and bitter only" in results["finding"]["headline"]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("track,sweet\na,1\nb,1\nc,1\nd,1\n", "sweet do not vary"),
        ("track,joy\na,1\nb,2\nc,3\nd,4\n", "--scale-order"),
        ("track,sweet\na,1\nb,x\nc,3\nd,4\n", "row 3"),
        ("track,sweet\na,1\nb,2\nc,\nd,4\n", "row 4, column sweet: The target is blank"),
        ("track,sweet\n", "at least 4 tracks"),
        ("track,sweet\na,1\nb,2\nc,3\n", "at least 4 tracks"),
    ],
)
def test_invalid_targets_are_rejected(tmp_path, table, expected):
    (tmp_path / "targets.csv").write_text(table)
    result = run_cli("power", "--targets", tmp_path / "targets.csv", "--out", tmp_path / "plan")
    assert result.exit_code and expected in result.stderr


def test_default_sizes_for_1000_tracks_are_approximated(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "render_figure", lambda figure: {"svg": b""})
    monkeypatch.setattr(simulation, "APPROXIMATION_DRAW_COUNT", 2000)
    export = write_export(
        tmp_path / "export", *simulate_tables(30, 1000, 2, tracks_per_participant=100)
    )
    size_options = ["--tracks", 1000, "--per-participant", 10, "--jobs", 1]
    results, _ = run_power(tmp_path / "plan", "--pilot", export, *size_options)
    assert [point["participants"] for point in results["curve"]] == [200, 400, 1000, 2000]
    assert {point["simulations"] for point in results["curve"]} == {0}
    assert results["finding"]["headline"].startswith("Recruit 200 participants: with 1,000 tracks")
    assert "simulated stud" not in results["methods"] and "approximation" in results["methods"]
    assert "Each cell is approximated" in (tmp_path / "plan/report.html").read_text("utf-8")
