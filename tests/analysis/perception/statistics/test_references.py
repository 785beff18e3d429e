"""Each statistic against a library or a direct calculation."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import spatial, stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from analysis.core.inference import (
    adjust_holm,
    compute_correlation_tests,
    compute_wilson_interval,
    standardize_profiles,
)
from analysis.perception.ratings import build_paired_profiles
from analysis.perception.statistics import alignment, bootstrap, conditions, mixed
from analysis.perception.statistics.descriptives import compute_principal_components
from analysis.perception.statistics.reliability import (
    estimate_noise_ceiling,
    estimate_reliabilities,
)
from benchmarks.false_positives import compute_rejection_rates
from benchmarks.interval_coverage import compute_coverage
from benchmarks.simulated_ratings import simulate_study

SEEDS = st.integers(0, 10**6)


def simulate_profiles(seed, tracks=9, scales=4):
    perceived, target = np.random.default_rng(seed).normal(size=(2, tracks, scales))
    return perceived, standardize_profiles(target)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_holm_ignores_missing_tests(p):
    adjusted = adjust_holm(np.array([np.nan, *p]))
    assert np.isnan(adjusted[0])
    ordered = np.sort(p)
    expected = [max(ordered[j] * (len(p) - j) for j in range(i + 1)) for i in range(len(p))]
    assert np.sort(adjusted[1:]) == approx(np.minimum(expected, 1))


def test_holm_and_wilson_match_statsmodels():
    p = np.array([0.04, 0.001, 0.3, 0.02, 0.02])
    assert adjust_holm(p) == approx(multipletests(p, method="holm")[1])
    for success_count in (0, 3, 50):
        assert compute_wilson_interval(success_count / 50, 50) == approx(
            proportion_confint(success_count, 50, method="wilson")
        )


@given(SEEDS)
def test_correlations_match_scipy(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 1, 11))
    actual, expected = compute_correlation_tests(x, y), stats.pearsonr(x[0], y[0])
    assert [actual["r"][0], actual["p"][0]] == approx([*expected])
    bounds = [actual["low"][0], actual["high"][0]]
    assert bounds == approx(expected.confidence_interval(), abs=0.005)


@given(SEEDS, st.integers(3, 6))
def test_distance_null_moments_and_p_match_full_enumeration(seed, n):
    distances = np.random.default_rng(seed).integers(5, size=(n, n)) + np.eye(n) / 2
    null_means = np.array(
        [distances[range(n), order].mean() for order in itertools.permutations(range(n))]
    )
    if null_means.std() > 1e-6:
        test = alignment.run_distance_test(
            distances, alignment.generate_permutations(n, 9999, seed)
        )
        assert (test.null_mean, test.null_sd) == approx((null_means.mean(), null_means.std()))
        assert test.p == approx(np.mean(null_means <= null_means[0] + 1e-12))


def test_permutation_p_is_never_zero():
    distances = 1 - np.eye(30)
    assert (
        alignment.run_distance_test(distances, alignment.generate_permutations(30, 999, 0)).p
        == 0.001
    )


@given(SEEDS, st.integers(2, 6))
def test_distances_and_geometry_match_scipy(seed, scales):
    perceived, target = simulate_profiles(seed, 12, scales)
    cdist, permutation_indices = (
        spatial.distance.cdist,
        alignment.generate_permutations(12, 9, seed),
    )
    assert alignment.compute_euclidean_distances(perceived, target) == approx(
        cdist(perceived, target)
    )
    assert alignment.compute_cosine_distances(perceived, target) == approx(
        cdist(perceived, target, "cosine")
    )
    assert alignment.compute_mahalanobis_distances(perceived, target) == approx(
        cdist(perceived, target, "mahalanobis", VI=np.linalg.inv(np.cov(target.T)))
    )
    m2 = [spatial.procrustes(target[order], perceived)[2] for order in permutation_indices]
    test = alignment.run_procrustes_test(perceived, target, permutation_indices)
    assert (test.m2, test.p) == approx((m2[0], np.mean(np.array(m2) <= m2[0])))
    assert alignment.compute_fit_statistics(perceived[None], target)[0, 2] == approx(m2[0])


def test_mahalanobis_accepts_singular_target_covariance():
    proportions = np.random.default_rng(0).dirichlet(np.ones(4), size=10)
    inverse = np.linalg.inv(np.cov(proportions[:, :3].T))
    expected = spatial.distance.cdist(
        proportions[:, :3], proportions[:, :3], "mahalanobis", VI=inverse
    )
    assert alignment.compute_mahalanobis_distances(
        standardize_profiles(proportions), standardize_profiles(proportions)
    ) == approx(expected)


def test_mantel_matches_scikit_bio():
    # scikit-bio imports PyTorch, which would add seconds to every worker's collection.
    from skbio.stats.distance import mantel

    perceived, target = simulate_profiles(3, tracks=12)
    squares = [spatial.distance.pdist(side) for side in (perceived, target)]
    r, p, _ = mantel(*squares, permutations=9999, alternative="greater", seed=0)
    test = alignment.run_mantel_test(
        perceived, target, alignment.generate_permutations(12, 9999, 0)
    )
    assert [test.r, alignment.compute_fit_statistics(perceived[None], target)[0, 1]] == approx(
        [r, r]
    )
    assert test.p == approx(p, abs=0.025)


@given(SEEDS, st.integers(5, 9), st.integers(1, 3), st.booleans())
def test_pooled_slope_interval_inverts_permutation_test(seed, tracks, scales, has_duplicates):
    perceived, target = simulate_profiles(seed, tracks, scales)
    if has_duplicates:
        target = standardize_profiles(target[np.arange(tracks) % (tracks - 1)])
    permutation_indices = alignment.generate_permutations(tracks, 199, seed)
    result = alignment.fit_pooled_slope(perceived, target, permutation_indices)
    centred = perceived - perceived.mean(axis=0)
    assert result.beta == approx(stats.linregress(target.ravel(), centred.ravel()).slope)

    def is_rejected(slope):
        statistics = np.abs(
            ((centred - slope * target) * target[permutation_indices]).sum(axis=(1, 2))
        )
        return np.mean(statistics >= statistics[0] - 1e-10) < 0.05

    assert is_rejected(0) == (result.p < 0.05) == (not result.low <= 0 <= result.high)
    assert is_rejected(result.low - 1e-6) and not is_rejected(result.low + 1e-6)
    assert is_rejected(result.high + 1e-6) and not is_rejected(result.high - 1e-6)


@given(SEEDS, st.integers(3, 12), st.integers(4, 12))
def test_mixed_model_equals_regression_of_track_means_in_complete_design(
    seed, participant_count, tracks
):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=tracks)
    y = rng.normal(size=(participant_count, tracks)) / 9 + rng.normal(size=(participant_count, 1))
    y += 3 * rng.normal(size=tracks)
    fit, expected = mixed.fit_random_intercepts(y[None], x), stats.linregress(x, y.mean(axis=0))
    assert fit.converged[0]
    assert (fit.beta[0], fit.se[0], fit.df[0]) == approx(
        (expected.slope, expected.stderr, tracks - 2), rel=2e-3
    )


def test_batch_fit_equals_individual_fits():
    grids = np.array(
        [
            simulate_study(15, 8, 1, tracks_per_participant=4, seed=seed).ratings.build_z_grid(0)
            for seed in range(6)
        ]
    )
    batch_fits = mixed.fit_random_intercepts(grids, np.arange(8))
    assert batch_fits.p == approx(
        [mixed.fit_random_intercepts(g[None], np.arange(8)).p[0] for g in grids], rel=1e-4
    )


def test_iccs_match_anova_in_complete_design():
    ratings = simulate_study(30, 12, 1, tracks_per_participant=12).ratings
    grid = ratings.build_z_grid(0)
    track_mean_square, participant_mean_square = (
        30 * grid.mean(axis=0).var(ddof=1),
        12 * grid.mean(axis=1).var(ddof=1),
    )
    error = ((grid - grid.mean(axis=0) - grid.mean(axis=1, keepdims=True)) ** 2).sum() / (29 * 11)
    actual = estimate_reliabilities(ratings, 0)["sweet"]
    icc_single = (track_mean_square - error) / (
        track_mean_square + 29 * error + 30 * (participant_mean_square - error) / 12
    )
    assert (actual.icc_single, actual.icc_mean) == approx(
        (icc_single, 1 - error / track_mean_square), rel=1e-4
    )
    assert actual.split_half == approx(actual.icc_mean, abs=0.02)


def test_noise_has_no_reliability():
    actual = estimate_reliabilities(
        simulate_study(60, 60, slope=0, sd_track=0, tracks_per_participant=30).ratings, 0
    ).values()
    assert np.mean([scale.icc_single for scale in actual]) < 0.01
    assert np.mean([scale.split_half for scale in actual]) < 0.2


def test_perfect_targets_reach_the_noise_ceiling():
    study = simulate_study(120, 60, slope=0.4, sd_track=0)
    pair = build_paired_profiles(study.ratings.cells, study.targets)
    noise_ceiling = estimate_noise_ceiling(
        pair, list(estimate_reliabilities(study.ratings, 0).values()), 0
    )
    observed = alignment.compute_fit_statistics(pair.perceived[None], pair.target)[0]
    assert observed == approx(
        [noise_ceiling.distance, noise_ceiling.mantel_r, noise_ceiling.m2], abs=0.06
    )


def test_weighted_cells_equal_repeated_participants():
    ratings = simulate_study(8, 5, 2, tracks_per_participant=5).ratings
    weights = np.array([3, 0, 1, 2, 0, 1, 0, 1])
    table = pd.DataFrame(
        {"track": ratings.track_index, "scale": ratings.scale_index, "value": ratings.value}
    )
    table = table.loc[table.index.repeat(weights[ratings.participant_index])].reset_index()
    table["z"] = table.groupby("scale")["value"].transform(lambda v: (v - v.mean()) / v.std())
    expected = table.pivot_table("z", "track", "scale").to_numpy()
    assert ratings.compute_weighted_cells(weights[None]).z_means[0] == approx(expected)


def test_corrected_intervals_have_higher_coverage_than_percentiles():
    rates = compute_coverage(80, 200, {"participants": 24})
    assert rates.pop("m², percentile (not used)") < 0.7
    assert rates.min() > 0.87


def test_intervals_narrow_with_more_listeners():
    def compute_width(participant_count):
        study = simulate_study(participant_count)
        pair = build_paired_profiles(study.ratings.cells, study.targets)
        errors = bootstrap.compute_resampling_errors(study.ratings, 300, 0)
        interval = bootstrap.compute_fit_intervals(study.ratings, pair, errors).distance
        return interval.high - interval.low

    assert compute_width(100) / compute_width(1600) == approx(4, rel=0.3)


def test_rejection_rates_are_nominal_for_permuted_targets():
    study = simulate_study(24, 12, 3, tracks_per_participant=6)
    rates = compute_rejection_rates(study.ratings, study.targets, 200, 199)
    assert rates.max() < 0.11
    assert 0.025 < rates.mean() < 0.07


@pytest.mark.parametrize("paired", [False, True])
def test_condition_contrasts_match_scipy_t_tests_of_pseudovalues(paired):
    study = simulate_study(30, 12, 3)
    targets = np.tile(study.targets[:6], (2, 1)) if paired else study.targets
    actual = conditions.compare_conditions(
        study.ratings, targets, np.repeat(["matched", "random"], 6)
    )
    distances = spatial.distance.cdist(study.ratings.cells.z_means, standardize_profiles(targets))

    def compute_relative_distance(rows):
        off_diagonal = [distances[pair] for pair in itertools.permutations(rows, 2)]
        return distances[rows, rows].mean() - np.mean(off_diagonal)

    a, b = (
        [
            6 * compute_relative_distance(rows) - 5 * compute_relative_distance(np.delete(rows, i))
            for i in range(6)
        ]
        for rows in np.arange(12).reshape(2, 6)
    )
    expected = stats.ttest_rel(a, b) if paired else stats.ttest_ind(a, b, equal_var=False)
    row = actual.contrasts.iloc[0]
    assert list(row[["t", "p", "df", "low", "high"]]) == approx(
        [*expected, expected.df, *expected.confidence_interval()]
    )
    assert row["difference"] == approx(-actual.means["relative_distance"].diff().iloc[1])


def test_principal_components_match_covariance_eigenvalues():
    perceived, _ = simulate_profiles(1)
    actual = compute_principal_components(pd.DataFrame(perceived))
    variances = np.linalg.eigvalsh(np.cov(perceived.T))[::-1]
    assert list(actual.scores.var()) == approx(variances[:2])
    assert actual.explained == approx(variances[:2] / variances.sum())
