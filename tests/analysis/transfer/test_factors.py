import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.core.inference import NotEstimableError
from analysis.transfer import factors
from analysis.transfer.resampling import TransferOptions
from analysis.transfer.samples import compute_z_scores
from tests.analysis.transfer.support import make_factor_data, make_sample


def test_factors_match_r(run_r):
    x, y = make_factor_data(300)
    y[:50, 1] = np.nan
    solution = factors.find_factors(make_sample(x, y), TransferOptions())
    expected = run_r(
        "e <- eigen(cor(x)); l <- e$vectors[, 1:3] %*% diag(sqrt(e$values[1:3]));"
        "l <- unclass(varimax(l, normalize=FALSE, eps=1e-12)$loadings);"
        "l <- l[, order(-colSums(l^2))];"
        "set.seed(1); noise <- replicate(500, eigen(cor(matrix(rnorm(3600), 300)))$values);"
        "cat(e$values, apply(noise, 1, quantile, 0.95), abs(l))",
        x=x,
    )
    assert solution.suggested == 3
    assert solution.scree["eigenvalue"].tolist() == pytest.approx(expected[:12])
    assert solution.scree["noise_95"].tolist() == pytest.approx(expected[12:24], abs=0.04)
    assert solution.loadings.abs().to_numpy().T.ravel() == pytest.approx(expected[24:], abs=1e-3)
    scores = compute_z_scores(x) @ solution.loadings["S2"].to_numpy()
    row = solution.taste_correlations.query("factor == 'S2' and taste == 'bitter'").iloc[0]
    assert [row["r"], row["p"]] == pytest.approx(list(stats.pearsonr(scores[50:], y[50:, 1])))


def test_noise_has_no_factor():
    rng = np.random.default_rng(0)
    noise = make_sample(rng.normal(size=(200, 10)), rng.normal(size=200))
    with pytest.raises(NotEstimableError, match="stronger than noise"):
        factors.find_factors(noise, TransferOptions())


def test_factor_matching_ignores_order_and_sign():
    small = pd.DataFrame({"S1": [1.0, 2, 0], "S2": [0, 0, 1.0]})
    large = pd.DataFrame({"L1": [0, 0, -3.0], "L2": [2.0, 1, 0], "L3": [1.0, -1, 1]})
    table = factors.match_factors(small, large)
    assert table[["large", "reversed"]].to_numpy().tolist() == [["L2", False], ["L1", True]]
    assert table["congruence"].tolist() == pytest.approx([4 / 5, 1])
