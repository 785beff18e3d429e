from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from analysis.core.progress import ignore_progress
from analysis.core.results import to_json_value
from analysis.perception import analyze
from analysis.perception.study import ReadOptions
from analysis.power import simulation
from analysis.power.assumptions import (
    ASSUMPTIONS,
    OBSERVED_EFFECTS,
    PRIOR_EFFECT,
    ScaleEffect,
    SimulationDesign,
)
from analysis.power.findings import describe_methods, format_power, format_power_interval
from analysis.power.output import format_summary
from analysis.power.pilot import from_pilot, read_pilot
from analysis.power.planning import plan
from analysis.power.runner import SimulationRunner
from analysis.power.search import find_sample_size
from benchmarks.simulated_ratings import write_export
from tests.analysis.perception.support import (
    PAPER_ORDER,
    find_page_violations,
    get_visible_columns,
    read_results_json,
    run_cli,
    simulate_tables,
)

RUNNER = SimulationRunner(seed=1, jobs=1, progress=ignore_progress)
SALTY_DESIGN = SimulationDesign(49, 20, 10, (OBSERVED_EFFECTS[3],))


@pytest.mark.parametrize(
    ("options", "expected"), [(["--design", "paper"], 0.95), (["--assume", "paper"], 0.17)]
)
def test_power_of_the_paper_simulation_and_of_its_real_design(tmp_path, options, expected):
    size_options = ["--participants", 49, "--scales", 1, "--simulations", 2000, "--jobs", 1]
    result = run_cli(
        "power", *options, *size_options, "--curve-only", "--no-report", "--out", tmp_path
    )
    (point,) = read_results_json(tmp_path)["curve"]
    assert point["participants"] == 49 and point["low"] < point["power"] < point["high"]
    assert point["power"] == approx(expected, abs=0.025)
    assert ("a real track has one target" in result.output) == (expected > 0.5)


def test_complete_design_matches_the_noncentral_t():
    (point,) = RUNNER(
        [SimulationDesign(12, 10, 10, (ScaleEffect("a", 0.4, 0.3, 0.5, 0.8),))], 3000, ""
    )
    shift, critical = 0.4 * 3 / np.sqrt(0.25 + 0.64 / 12), stats.t.ppf(0.975, 8)
    assert point.power == approx(stats.nct.sf(critical, 8, shift), abs=0.03)


def test_power_at_zero_slope_equals_alpha():
    effects = tuple(replace(effect, slope=0) for effect in OBSERVED_EFFECTS)
    (point,) = RUNNER([SimulationDesign(24, 12, 6, effects)], 800, "")
    assert point.power == approx(0.05, abs=0.012)
    assert point.power_permutation == approx(0.05, abs=0.025)
    assert point.power_holm < 0.018


def test_simulated_p_values_match_analyze(tmp_path):
    design = SimulationDesign(20, 6, 4, OBSERVED_EFFECTS[:2])
    values, targets = simulation.ratings(design, 1, np.random.default_rng([5]))
    scale, _, participant, track = np.nonzero(np.isfinite(values))
    names = np.array(["sweet", "bitter"])
    long = {"participant": participant, "track": track, "scale": names[scale]}
    tracks = pd.DataFrame(targets[:, 0, 0].T, columns=names).rename_axis("track").reset_index()
    write_export(tmp_path, pd.DataFrame(long).assign(rating=values[np.isfinite(values)]), tracks)
    result, simulated = (
        analyze(tmp_path, rating_range=(-9, 9)),
        simulation.simulate_studies(design, 1, [5], True),
    )
    assert simulated[0, :-1] == approx([fit.p for fit in result.mixed_model.values()], rel=1e-3)
    assert simulated[0, -1] == approx(result.permutation.p, abs=0.04)


def test_assignment_is_balanced():
    is_assigned = simulation.assign_tracks(SALTY_DESIGN, 20, np.random.default_rng(0))
    assert set(is_assigned.sum(axis=2).flat) == {10} and set(is_assigned.sum(axis=1).flat) == {
        24,
        25,
    }


@pytest.mark.parametrize(
    "design",
    [
        replace(SALTY_DESIGN, participants=12),
        replace(SALTY_DESIGN, participants=12, same_tracks=True),
        SimulationDesign(30, 20, 10, (PRIOR_EFFECT,), raw_targets=True, as_paper=True),
        SimulationDesign(30, 12, 4, (replace(PRIOR_EFFECT, slope=0.5),) * 2, raw_targets=True),
    ],
)
def test_approximation_matches_the_simulation(design):
    (point,) = RUNNER([design], 1200, "")
    approximation = np.mean(simulation.approximate_power(design, 1), axis=1)
    assert approximation == approx([point.power, point.power_holm], abs=0.04)


def test_sample_size_is_minimal_for_the_target_power():
    result = find_sample_size(SALTY_DESIGN, 0.8, RUNNER, 300)
    participant_count = result.fewest_participants.participants
    designs = [
        replace(SALTY_DESIGN, participants=n)
        for n in (participant_count, participant_count * 2 // 3)
    ]
    sufficient, insufficient = RUNNER(designs, 1500, "")
    assert sufficient.power == approx(0.8, abs=0.035) and insufficient.high < 0.8
    assert result.fewest_participants.simulations == 300


def test_weakest_scale_determines_the_sample_size():
    design = replace(SALTY_DESIGN, effects=(OBSERVED_EFFECTS[0], OBSERVED_EFFECTS[3]))
    result = find_sample_size(design, 0.8, RUNNER, 0).fewest_participants
    (point,) = RUNNER([replace(design, participants=result.participants)], 1000, "")
    assert point.by_scale_holm["salty"] == point.power_weakest == approx(0.8, abs=0.04)
    assert point.power_holm > 0.85


def test_power_limit_below_the_target_leads_to_more_tracks():
    result = plan(ASSUMPTIONS["paper"], participants=[49], scales=1, simulations=5, jobs=1)
    assert result.needed.limit < 0.2 and result.needed.fewest_participants is None
    assert result.needed.more_of_both.tracks > 100
    assert "no number of participants" in format_summary(result) and "new tracks" in format_summary(
        result
    )
    sds = {cell.sd_track for cell in result.variance_grid}
    assert (len(result.variance_grid), min(sds), max(sds)) == (49, 0.2, 2)


def test_same_tracks_remove_the_power_limit():
    design = replace(SALTY_DESIGN, participants=1000)
    assert simulation.approximate_power(replace(design, same_tracks=True), 1)[0] > 0.99
    assert simulation.approximate_power(design, 1)[0] < 0.93


def test_progress_counts_studies_and_the_text_states_the_assumptions():
    steps = []
    options = {"simulations": 10, "curve_only": True, "jobs": 1, "slope": 0.2}
    result = plan(participants=[30, 49], **options, progress=lambda *step: steps.append(step))
    assert ("Studies simulated by number of participants", 20, 20) in steps
    assert "give your own with --tracks" in format_summary(result)
    assert "Every slope was 0.2. The SDs" in describe_methods(
        result
    ) and "(2026)" in describe_methods(result)
    assert (format_power(1), format_power_interval(0.996, 1)) == ("over 99%", "99 to 100%")


def test_results_are_independent_of_the_process_count():
    options = {"participants": [30], "scales": 1, "simulations": 200, "curve_only": True}
    serial, parallel = (to_json_value(plan(jobs=jobs, **options)) for jobs in (1, 2))
    assert serial == parallel != to_json_value(plan(jobs=1, seed=2, **options))


def test_default_effects_match_a_fit_of_the_paper_ratings(real_data):
    paper = real_data / "paper"
    read_options = ReadOptions(paper / "target_vectors.xlsx", tuple(PAPER_ORDER.split(",")))
    fitted = {
        e.scale: vars(e) for e in from_pilot(read_pilot(paper / "data.csv", read_options)).effects
    }
    for effect in OBSERVED_EFFECTS:
        assert vars(effect) == approx(fitted[effect.scale], abs=0.0005)


def test_pilot_supplies_the_effects_and_the_report_is_accessible(tmp_path, browser):
    write_export(tmp_path, *simulate_tables())
    size_options = ["--participants", "10,20", "--simulations", 20, "--jobs", 1]
    run_cli("power", "--pilot", tmp_path, *size_options, "--out", tmp_path / "out")
    design = read_results_json(tmp_path / "out")["design"]
    fits = analyze(tmp_path, permutations=99).mixed_model.values()
    assert [effect["slope"] for effect in design["effects"]] == [fit.beta for fit in fits]
    assert (design["tracks"], design["per_participant"]) == (8, 6)
    visible_columns = get_visible_columns(
        browser, tmp_path / "out" / "report.html", "participants, with"
    )
    assert {"One scale", "After Holm"} <= set(visible_columns)
    assert find_page_violations(browser, tmp_path / "out" / "report.html") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tracks 8 --per-participant 10", "10 of 8"),
        ("--participants 2", "two ratings"),
        ("--participants 30,x", "not a valid"),
        ("--participants 9000000", "too large"),
        ("--tracks 2", "at least 4"),
        ("--design paper --assume observed", "own assumptions"),
        ("--same-tracks --tracks 30", "20 tracks"),
        ("--range 1-9", "--pilot"),
        ("--targets t.csv --scales 3", "leave out --scales"),
        ("--slope nan", "number"),
        ("--margin 0.5", "need a --pilot"),
        ("--pilot a --reliability 0.9 --slope 0.3", "no --slope"),
        ("--pilot a --study b", "only one"),
        ("--pilot my-pilot", "--study my-pilot"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, options, message):
    result = run_cli("power", *options.split(), "--out", tmp_path / "out")
    assert result.exit_code and message in result.stderr
    assert not (tmp_path / "out").exists()
