from itertools import product

import numpy as np
import pytest
from scipy import stats

from analysis.transfer import correlation
from analysis.transfer.correlation import draw_profiles, run_sign_test, run_transfer_test
from analysis.transfer.resampling import TransferOptions
from tests.analysis.transfer.support import make_sample

LOADINGS = np.random.default_rng(7).normal(size=(3, 12))


def draw_corpus(name, row_count, rng, signal):
    scores = rng.normal(size=(row_count, 3))
    y = (signal * scores[:, :2] + rng.normal(size=(row_count, 2))).round(1)
    y[rng.random(row_count) < 0.3, 1] = np.nan
    return make_sample(scores @ LOADINGS + rng.normal(size=(row_count, 12)), y, name)


def draw_sample_profiles(sample, permutations=199, **options):
    options = TransferOptions(permutations=permutations, **options)
    return draw_profiles(sample, sample.tastes, options)


@pytest.mark.parametrize(
    ("as_paper", "measure"), [(False, stats.spearmanr), (True, stats.pearsonr)]
)
def test_profiles_transfer_and_signs_match_scipy(as_paper, measure):
    rng = np.random.default_rng(0)
    pair = draw_corpus("small", 60, rng, 0.3), draw_corpus("large", 90, rng, 0.3)
    expected = np.array(
        [[[measure(x[y == y], y[y == y])[0] for x in s.x.T] for y in s.y.T] for s in pair]
    )
    small, large = (draw_sample_profiles(sample, as_paper=as_paper) for sample in pair)
    assert np.array([small.observed, large.observed]) == pytest.approx(expected)
    result, reference = (
        run_transfer_test(small, large, "bitter", 0),
        stats.spearmanr(*expected[:, 1]),
    )
    assert result.rho == pytest.approx(reference.statistic)
    assert (result.p == pytest.approx(reference.pvalue)) == as_paper
    agreement_count = sum(
        np.sign(small_profile[index]) == np.sign(large_profile[index])
        for small_profile, large_profile in zip(*expected, strict=True)
        for index in np.argsort(np.abs(small_profile))[-5:]
    )
    signs = run_sign_test(small, large, 0)
    assert (signs.agree, signs.total) == (agreement_count, 10)
    assert signs.low <= agreement_count <= signs.high


def test_p_shuffled_is_the_larger_of_two_scipy_permutation_tests():
    rng = np.random.default_rng(3)
    corpora = draw_corpus("small", 40, rng, 0.2), draw_corpus("large", 80, rng, 0.5)
    small, large = (make_sample(corpus.x, corpus.y[:, 0], corpus.name) for corpus in corpora)
    small_draws, large_draws = (draw_sample_profiles(sample, 4999) for sample in (small, large))

    def compute_reference_p(sample, fixed_draws):
        feature_ranks = stats.rankdata(sample.x, axis=0).T
        fixed_ranks = stats.rankdata(fixed_draws.observed[0])

        def compute_rho(y, axis):
            label_ranks = stats.rankdata(y, axis=axis)[..., None, :]
            profile = stats.pearsonr(label_ranks, feature_ranks, axis=-1).statistic
            return stats.pearsonr(stats.rankdata(profile, axis=-1), fixed_ranks, axis=-1).statistic

        options = {"permutation_type": "pairings", "alternative": "greater", "n_resamples": 499}
        return stats.permutation_test([sample.y[:, 0]], compute_rho, rng=1, **options).pvalue

    expected = max(compute_reference_p(small, large_draws), compute_reference_p(large, small_draws))
    assert 0.05 < expected < 0.95
    result = run_transfer_test(small_draws, large_draws, "sweet", 0)
    assert result.p_shuffled == pytest.approx(expected, abs=0.06)


@pytest.fixture(scope="module")
def draws_by_seed():
    """For each seed, the profile draws by (corpus name, signal strength)."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(correlation, "RESAMPLE_COUNT", 5)
        patch.setattr(correlation, "SUBSAMPLE_FRACTIONS", {"small": (), "large": ()})
        draws = [{} for _ in range(150)]
        for seed, signal in product(range(len(draws)), (0, 1)):
            rng = np.random.default_rng(seed)
            for name, row_count in (("small", 50), ("large", 80)):
                sample = draw_corpus(name, row_count, rng, signal)
                draws[seed][name, signal] = draw_sample_profiles(sample, 99, seed=seed)
    return draws


@pytest.mark.parametrize("signals", [(0, 0), (1, 0), (0, 1)])
def test_false_positive_rate_holds_with_noise_in_either_corpus(draws_by_seed, signals):
    shuffled_p, naive_p, sign_p = [], [], []
    for draws in draws_by_seed:
        small, large = draws["small", signals[0]], draws["large", signals[1]]
        shuffled_p.append(run_transfer_test(small, large, "sweet", 0).p_shuffled)
        naive_p.append(correlation.compute_naive_p(small.observed[0], large.observed[0]))
        sign_p.append(run_sign_test(small, large, 0).p)
    rate, naive_rate, sign_rate = (np.array([shuffled_p, naive_p, sign_p]) <= 0.05).mean(axis=1)
    assert 0 < rate < 0.09 and sign_rate < 0.09
    assert naive_rate > 2 * rate


def test_resampling_weights_apply_to_whole_tracks():
    rng = np.random.default_rng(0)
    x, y, track = rng.normal(size=(30, 5)), rng.normal(size=30), np.arange(30) // 3
    weights = rng.poisson(1, 10)
    rows = np.repeat(np.arange(30), weights[track])
    estimator = correlation._ProfileEstimator(make_sample(x, y, track=track), "sweet", ranked=False)
    assert estimator.correlate_weighted(weights[None])[0] == pytest.approx(
        np.corrcoef(y[rows], x[rows].T)[0, 1:]
    )


def test_stability_decreases_with_fewer_tracks():
    rng = np.random.default_rng(0)
    small, large = (
        draw_sample_profiles(draw_corpus("small", 200, rng, 1)),
        draw_sample_profiles(draw_corpus("large", 400, rng, 1)),
    )
    table = correlation.compute_stability(small, large)
    rows = table.query("corpus == 'large' and taste == 'sweet'")
    assert rows["tracks"].tolist() == [20, 40, 100, 200]
    assert rows["low"].is_monotonic_increasing and rows["low"].iloc[0] < rows["low"].iloc[-1] - 0.1
    assert rows["rho"].iloc[-1] == pytest.approx(
        run_transfer_test(small, large, "sweet", 0).rho, abs=0.05
    )
