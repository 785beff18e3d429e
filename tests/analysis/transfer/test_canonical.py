import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.cross_decomposition import CCA
from statsmodels.multivariate.cancorr import CanCorr

from analysis.transfer import canonical
from analysis.transfer.resampling import TransferOptions, create_rng
from tests.analysis.transfer.support import make_factor_data, make_sample


def fit_cca(sample, seed=1, as_paper=False):
    return canonical.fit_cca(
        sample, TransferOptions(as_paper=as_paper, permutations=199, seed=seed)
    )


def test_cca_matches_r_and_statsmodels(run_r):
    x, y = make_factor_data(80)
    result = fit_cca(make_sample(x, y)).correlations
    assert result == pytest.approx(CanCorr(y, x).cancorr)
    assert result == pytest.approx(run_r("cat(cancor(x, y)$cor)", x=x, y=y))


def test_held_out_cca_matches_scikit_learn_on_the_same_folds():
    x, y = make_factor_data(700)
    expected = []
    for is_test in canonical.generate_folds(np.arange(700), create_rng(1, "cca", "small")):
        scores = CCA(1, tol=1e-12).fit(x[~is_test], y[~is_test]).transform(x[is_test], y[is_test])
        expected.append(stats.pearsonr(scores[0][:, 0], scores[1][:, 0])[0])
    result = fit_cca(make_sample(x, y))
    assert result.held_out == pytest.approx(np.mean(expected), abs=1e-5)
    assert result.p == 1 / 200


def test_noise_is_fitted_in_sample_only(monkeypatch):
    monkeypatch.setattr(canonical, "_MAX_REPEATS", 2)
    rng = np.random.default_rng(0)
    fits = pd.DataFrame(
        vars(fit_cca(make_sample(rng.normal(size=(60, 25)), rng.normal(size=(60, 3))), seed))
        for seed in range(80)
    )
    assert fits["in_sample"].mean() == pytest.approx(fits["noise"].mean(), abs=0.02)
    assert fits["in_sample"].min() > 0.6 and abs(fits["held_out"].mean()) < 0.05
    assert stats.kstest(fits["p"], "uniform").pvalue > 0.05


def test_folds_keep_the_segments_of_a_track_together():
    rng, track = np.random.default_rng(0), np.arange(600) // 10
    sample = make_sample(
        rng.normal(size=(60, 25))[track], rng.normal(size=(60, 2))[track], track=track
    )
    result = fit_cca(sample, as_paper=True)
    assert result.in_sample > 0.6 and result.held_out < 0.3 and result.p > 0.05
    assert canonical.fit_pls(sample, seed=1)["held_out"].max() < 0


def test_cca_reduces_rank_deficient_features_and_labels():
    x, y = make_factor_data(40)
    x = np.column_stack(
        [x, x + np.random.default_rng(1).normal(size=(4, 40, 12)).sum(0), x * 2, x**2]
    )
    result = fit_cca(make_sample(x, np.column_stack([y, 1 - y.sum(axis=1)])))
    assert (result.features, result.dimensions, len(result.correlations)) == (48, 20, 2)
    assert result.in_sample < 0.99


def test_joint_tastes_maximize_the_label_count():
    y = np.ones((100, 5))
    y[70:], y[57:, 1:3], y[23:, 4] = np.nan, np.nan, np.nan
    sample = make_sample(np.ones((100, 5)), y)
    assert canonical.select_joint_tastes(sample, sample.tastes) == [
        "sweet",
        "bitter",
        "sour",
        "salty",
    ]


def test_pls_matches_least_squares_on_its_krylov_space():
    def predict_labels(x, y, x_test):
        mean, sd = x.mean(axis=0), x.std(axis=0)
        z = (x - mean) / sd
        basis = np.column_stack(
            [np.linalg.matrix_power(z.T @ z / len(z), k) @ z.T @ y for k in range(3)]
        )
        coefficients = np.linalg.lstsq(z @ basis, y - y.mean())[0]
        return (x_test - mean) / sd @ basis @ coefficients + y.mean()

    x, y = make_factor_data(2000)
    y = y[:, 0]
    errors = []
    for fold in canonical.generate_folds(np.arange(2000), create_rng(1, "pls", "small", "sweet")):
        predictions = predict_labels(x[~fold], y[~fold], x[fold]), y[~fold].mean()
        errors.append([((y[fold] - predicted) ** 2).sum() for predicted in predictions])
    result = canonical.fit_pls(make_sample(x, y), seed=1).iloc[0]
    assert result["in_sample"] == pytest.approx(np.corrcoef(predict_labels(x, y, x), y)[0, 1] ** 2)
    assert result["held_out"] == pytest.approx(1 - np.divide(*np.sum(errors, axis=0)))
