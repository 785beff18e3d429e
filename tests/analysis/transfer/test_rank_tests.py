from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

from analysis.transfer import rank_tests


@settings(max_examples=25)
@given(st.lists(st.lists(st.integers(0, 6), min_size=2, max_size=12), min_size=2, max_size=5))
def test_rank_tests_with_ties_match_scipy(samples):
    y, n = np.concatenate(samples).astype(float), np.array(list(map(len, samples)))
    assume(np.ptp(y))
    shares = rank_tests.encode_one_hot(np.repeat(np.arange(len(n)), n), len(n))
    data = rank_tests.group_labels(y, shares, list("abcde"))
    result, expected = rank_tests.run_kruskal_wallis(data), stats.kruskal(*samples)
    assert [result.H, result.epsilon_squared * (len(y) - 1)] == pytest.approx(
        [expected[0]] * 2, abs=1e-9
    )
    assert result.p == pytest.approx(stats.chi2.sf(max(expected[0], 0), len(n) - 1), abs=1e-6)

    ranks = stats.rankdata(y)
    means = [group.mean() for group in np.split(ranks, n.cumsum()[:-1])]
    pairs = list(combinations(range(len(n)), 2))
    for correct_ties in (True, False):
        variance = len(y) * (len(y) + 1) / 12 * (stats.tiecorrect(ranks) if correct_ties else 1)
        z = [(means[i] - means[j]) / np.sqrt(variance * (1 / n[i] + 1 / n[j])) for i, j in pairs]
        table = rank_tests.run_dunn_tests(data, correct_ties=correct_ties)
        assert table["z"].tolist() == pytest.approx(z, abs=1e-9)
        adjusted = np.minimum(2 * stats.norm.sf(np.abs(z)) * len(z), 1)
        assert table["p_bonferroni"].tolist() == pytest.approx(adjusted)
    delta = [
        2 * stats.mannwhitneyu(samples[i], samples[j])[0] / (n[i] * n[j]) - 1 for i, j in pairs
    ]
    assert table["cliffs_delta"].tolist() == pytest.approx(delta, abs=1e-9)


def test_fractional_membership_matches_ols_and_holds_the_false_positive_rate():
    rng = np.random.default_rng(0)
    membership = (rng.random((150, 4)) < 0.4) | np.eye(4, dtype=bool)[rng.integers(4, size=150)]
    shares = membership / membership.sum(axis=1, keepdims=True)
    noise = [
        rank_tests.group_labels(y, sparse.csr_array(shares), list("abcd"))
        for y in rng.normal(size=(400, 150))
    ]
    fit = sm.OLS(stats.rankdata(noise[0].y), shares).fit()
    assert rank_tests.run_kruskal_wallis(noise[0]).epsilon_squared == pytest.approx(fit.rsquared)
    assert 0.025 < np.mean([rank_tests.run_kruskal_wallis(data).p < 0.05 for data in noise]) < 0.08
    z = np.concatenate(
        [rank_tests.run_dunn_tests(data, correct_ties=True)["z"] for data in noise[:150]]
    )
    assert z.std() == pytest.approx(1, abs=0.07)


def test_false_positive_rate_holds_for_small_groups_and_tied_labels():
    genre = np.repeat(np.arange(21), [500] + [5] * 20)
    shares, names = rank_tests.encode_one_hot(genre, 21), list(map(str, range(21)))
    labels = np.random.default_rng(0).permuted(np.tile(np.arange(600) < 20, (400, 1)), axis=1) * 1.0
    tests = [
        rank_tests.run_kruskal_wallis(rank_tests.group_labels(y, shares, names)) for y in labels
    ]
    assert np.mean([stats.chi2.sf(test.H, test.df) < 0.05 for test in tests]) > 0.1
    assert np.mean([test.p < 0.05 for test in tests]) < 0.07
