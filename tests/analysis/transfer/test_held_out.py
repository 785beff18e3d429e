import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import RidgeCV

from analysis.transfer import held_out
from analysis.transfer.resampling import TransferOptions
from tests.analysis.transfer.support import FEATURES, make_sample


def test_r_squared_matches_scikit_learn_leave_one_out(monkeypatch):
    monkeypatch.setattr(held_out, "PENALTIES", np.array([0.5]))
    x = FEATURES.to_numpy()[:60]
    y = x[:, 0] + np.random.default_rng(0).normal(size=60)
    x_ranks, y_ranks = (stats.zscore(stats.rankdata(v, axis=0), ddof=1) for v in (x, y))
    errors = RidgeCV([30], store_cv_results=True).fit(x_ranks, y_ranks).cv_results_
    baseline = sum((y_ranks[i] - np.delete(y_ranks, i).mean()) ** 2 for i in range(60))
    fit = held_out.fit_held_out(make_sample(x, y), "sweet", TransferOptions(permutations=199))
    assert (fit.r_squared, fit.p) == pytest.approx((1 - errors.sum() / baseline, 1 / 200))


def test_false_positive_rate_holds_with_more_features_than_tracks():
    rng = np.random.default_rng(0)
    samples = (make_sample(FEATURES.to_numpy()[:15], rng.exponential(size=15)) for _ in range(300))
    p = np.array(
        [held_out.fit_held_out(s, "sweet", TransferOptions(permutations=99)).p for s in samples]
    )
    assert 0.01 < (p <= 0.05).mean() < 0.08
