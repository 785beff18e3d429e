"""Error rates and reference values of the group and condition contrasts."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from analysis.core.inference import standardize_profiles
from analysis.perception.statistics import conditions
from analysis.perception.statistics.slope_differences import fit_slope_interaction, tabulate_scale
from analysis.perception.statistics.track_effects import compute_interaction_p
from tests.analysis.perception.simulated_groups import build_ratings, simulate_groups


def test_slope_interaction_equals_welch_test_with_unequal_variances():
    rng, group = np.random.default_rng(8), np.repeat([0, 1], [30, 5])
    target = standardize_profiles(rng.normal(size=(12, 1)))
    slopes = np.r_[rng.normal(0.3, 0.1, 30), -0.3, 0.4, 0.9, 1.3, 1.6]
    values = slopes[:, None] * target.T + rng.normal(size=12) + rng.normal(0, 0.4, (35, 12))
    table = tabulate_scale(build_ratings(values[..., None]), 0, target)
    fit = fit_slope_interaction(table.assign(group=group[table["participant"]]))
    estimates = np.polyfit(target[:, 0], values.T, 1)[0]
    expected = stats.ttest_ind(estimates[:30], estimates[30:], equal_var=False)
    assert [fit.F, fit.df2, fit.p] == approx(
        [expected.statistic**2, expected.df, expected.pvalue], rel=0.01
    )
    assert fit.p_satterthwaite < 0.01 and fit.p > 0.05


def test_slope_interaction_has_nominal_size_with_random_slopes():
    rng = np.random.default_rng(1)
    tables = (simulate_groups(rng, (6, 9), (0.4, 0.4), 10, sd_slope=0.8) for _ in range(40))
    # Random intercepts alone reject about half of these.
    assert sum(fit_slope_interaction(table).p < 0.05 for table in tables) <= 5


def test_track_interaction_matches_scipy_permutation_test():
    rng = np.random.default_rng(5)
    grid = rng.normal(size=(9, 4)) + np.outer(np.arange(9) < 4, [1, 0, 0, -0.5])

    residuals = grid - grid.mean(axis=0) - grid.mean(axis=1, keepdims=True) + grid.mean()

    def compute_squares(first, second):
        a, b = residuals[first], residuals[second]
        difference = a.mean(axis=0) - b.mean(axis=0)
        return difference.var() / ((a**2).mean() / len(a) + (b**2).mean() / len(b))

    samples = np.arange(4), np.arange(4, 9)
    expected = stats.permutation_test(samples, compute_squares, alternative="greater").pvalue
    actual = compute_interaction_p(grid, (np.arange(9) < 4).astype(int), 9999, 0)
    assert actual == approx(expected, abs=0.015)


def test_track_interaction_has_nominal_size_with_participant_by_track_effects():
    rng, group = np.random.default_rng(6), np.repeat([0, 1], [6, 14])
    grids = 2 * rng.normal(size=(300, 20, 1)) * np.repeat([1, -1], 3) + group[:, None]
    grids += rng.normal(size=grids.shape)
    grids[rng.random(grids.shape) < 0.2] = np.nan
    p = [compute_interaction_p(grid, group, 99, seed) for seed, grid in enumerate(grids)]
    assert np.mean(np.less(p, 0.05)) < 0.075


@pytest.mark.parametrize(("effect", "min_rate", "max_rate"), [(0, 0, 0.09), (1.5, 0.8, 1)])
def test_track_interaction_size_and_power_with_unequal_variances(effect, min_rate, max_rate):
    rng, group = np.random.default_rng(9), np.repeat([0, 1], [40, 5])
    grids = rng.normal(size=(200, 45, 10)) * np.array([0.7, 1.2])[group, None]
    grids += effect * np.outer(group, np.resize([1, -1], 10))
    p = [compute_interaction_p(grid, group, 99, seed) for seed, grid in enumerate(grids)]
    assert min_rate <= np.mean(np.less(p, 0.05)) <= max_rate


@pytest.mark.parametrize(("slope", "min_rate", "max_rate"), [(0, 0, 0.08), (0.8, 0.8, 1)])
def test_condition_contrast_size_and_power_with_unequal_track_variances(slope, min_rate, max_rate):
    rng, condition, p = np.random.default_rng(7), np.repeat(["matched", "random"], 12), []
    for _ in range(60):
        targets = np.tile(rng.normal(size=(12, 5)), (2, 1))
        means = rng.normal(size=targets.shape) * np.repeat([0.1, 1], 12)[:, None]
        means[:12] += slope * targets[:12]
        ratings = build_ratings(means + rng.normal(size=(10, 24, 5)))
        p.append(
            conditions.compare_conditions(ratings, targets, condition).contrasts["p_holm"].item()
        )
    assert min_rate <= np.mean(np.less(p, 0.05)) <= max_rate
