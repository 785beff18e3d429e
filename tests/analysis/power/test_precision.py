"""Planning from a pilot without targets."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from analysis.core.errors import InputError
from analysis.perception import analyze
from analysis.perception.study import ReadOptions
from analysis.power import simulation
from analysis.power.assumptions import ScaleEffect, SimulationDesign
from analysis.power.output import format_summary
from analysis.power.pilot import from_pilot, read_pilot
from analysis.power.precision import ScalePrecisionModel, plan_precision
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import (
    find_page_violations,
    read_results_json,
    run_cli,
    simulate_tables,
)

# Shrout and Fleiss (1979), table 2: four judges in rows. Their mean squares are 11.24 for the six
# objects, 32.49 for the judges and 1.02 for the residual, and ICC(3,4) is 0.91.
JUDGE_RATINGS = np.array(
    [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]]
)


def make_pilot(directory, grid):
    participant, track = np.indices(grid.shape).reshape(2, -1)
    table = {"participant": participant, "track": track, "scale": "joy", "rating": grid.ravel()}
    write_export(directory, pd.DataFrame(table))
    return read_pilot(directory, ReadOptions(rating_range=(0, 10)))


def test_requirements_match_the_closed_form_values(tmp_path):
    pilot = make_pilot(tmp_path, JUDGE_RATINGS)
    result = plan_precision(pilot, participants=[4], reliability=0.97)
    (scale,) = result.scales
    track, judge, residual = (11.24 - 1.02) / 4, (32.49 - 1.02) / 6, 1.02
    sds = [scale.sd_track, scale.sd_participant, scale.sd_residual]
    assert sds == approx(np.sqrt([track, judge, residual]), abs=0.002)
    assert result.precision[0].reliability == approx(0.91, abs=0.001)
    # 0.97 / 0.03 × 1.02 / 2.555 = 12.9. With SD 2.503, t × SD / √n is 1.011 at 26 and 0.990 at 27.
    assert (scale.for_reliability, scale.for_margin, result.participants_needed) == (13, 27, 27)
    # Three tracks each: 0.97 / 0.03 × (1.02 + 5.245 × 3 / 5) / 2.555 = 52.7 listeners per track.
    (incomplete,) = plan_precision(pilot, per_participant=3, reliability=0.97).scales
    assert (incomplete.for_reliability, incomplete.for_margin) == (106, 54)


@pytest.mark.parametrize("per_participant", [3, 12])
def test_simulated_studies_have_the_planned_reliability_and_margin(per_participant):
    design = SimulationDesign(
        240 // per_participant, 12, per_participant, (ScaleEffect("joy", 0, 1.2, 0.5, 1.0),)
    )
    (values,), _ = simulation.ratings(design, 1500, np.random.default_rng(0))
    model = ScalePrecisionModel(1.2, 0.5, 1.0, 12, per_participant)
    observed = np.nanmean(values, axis=1).var(axis=1, ddof=1).mean()
    assert 0.5**2 / observed == approx(model.compute_reliability(20), abs=0.025)
    margins = stats.t.ppf(0.975, 19) * np.nanstd(values, axis=1, ddof=1) / np.sqrt(20)
    assert margins.mean() == approx(model.compute_margin(20), rel=0.025)


def test_zero_track_variance_makes_reliability_infeasible(tmp_path):
    latin_square = np.array([np.roll([2, 4, 6, 8], shift) for shift in range(4)])
    result = plan_precision(make_pilot(tmp_path, latin_square))
    assert result.participants_needed is None and result.scales[0].for_margin
    assert "differ no more than chance for joy" in format_summary(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tracks": [6, 12]}, "one number"),
        ({"tracks": [1]}, "at least 2 tracks"),
        ({"per_participant": 7}, "7 of 6"),
        ({"participants": [1]}, "two ratings"),
        ({"margin": np.nan}, "impossible"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        plan_precision(make_pilot(tmp_path, JUDGE_RATINGS), **options)


@pytest.mark.parametrize("with_targets", [False, True])
def test_unusable_pilot_is_rejected_with_one_problem(tmp_path, with_targets):
    ratings, tracks = simulate_tables(1)
    pilot = read_pilot(write_export(tmp_path, ratings, tracks if with_targets else None))
    with pytest.raises(InputError, match="sweet, bitter and sour") as error:
        from_pilot(pilot)
    assert len(error.value.problems) == 1


def test_pilot_without_targets_gives_a_precision_plan_or_slope_power(tmp_path, browser):
    write_export(tmp_path, simulate_tables()[0])
    pilot = ["power", "--pilot", tmp_path, "--out", tmp_path / "out"]
    message = run_cli(*pilot, "--participants", "16,40", "--wanted", 0.9).stdout
    results = read_results_json(tmp_path / "out")
    assert f"About {results['participants_needed']} participants" in message
    assert "--wanted was not used" in message
    expected = [scale.icc_mean for scale in analyze(tmp_path).reliability.values()]
    assert [row["reliability"] for row in results["precision"][:3]] == approx(expected, abs=0.01)
    assert find_page_violations(browser, tmp_path / "out" / "report.html") == []

    run_cli(*pilot, "--slope", 0.3, "--simulations", 2, "--curve-only", "--no-report", "--jobs", 1)
    effects = read_results_json(tmp_path / "out")["design"]["effects"]
    for effect, scale in zip(effects, results["scales"], strict=True):
        sd_ratios = [sds["sd_track"] / sds["sd_residual"] for sds in (effect, scale)]
        assert effect["slope"] == 0.3 and sd_ratios[0] == approx(sd_ratios[1])
