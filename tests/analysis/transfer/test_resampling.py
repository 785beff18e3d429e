import numpy as np
import pytest

from analysis.transfer.resampling import compute_fisher_interval, compute_upper_p, draw_permutations


def test_permutations_stay_within_strata():
    strata = np.array([0, 1, 0, 1, 1])
    orders = draw_permutations(strata, 300, np.random.default_rng(0))
    assert (strata[orders] == strata).all() and len(np.unique(orders, axis=0)) == 2 * 6


def test_upper_p_counts_near_ties_and_nan_as_exceedances():
    assert compute_upper_p(0.5, np.array([0.1, 0.5 - 1e-12, np.nan])) == 3 / 4


def test_fisher_interval_is_centred_on_the_estimate():
    draws = np.tanh(np.random.default_rng(0).normal(0.1, 0.2, 100_000))
    expected = np.tanh([0.108, 0.892])
    assert compute_fisher_interval(np.tanh(0.5), draws) == pytest.approx(expected, abs=0.003)
