import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import linear_model, model_selection

from analysis.core.progress import ignore_progress
from stimuli.audio.labelling.ridge import PENALTIES, RidgeLabeller
from stimuli.audio.labelling.validation import (
    SegmentInputs,
    assign_folds,
    cross_validate,
    score_predictions,
)


def validate_ridge(x, y, piece_ids, seed=1):
    predicted, baselines = cross_validate(
        RidgeLabeller(), SegmentInputs(piece_ids, pd.DataFrame(x)), y, 5, seed, ignore_progress
    )
    return (
        score_predictions(list(range(y.shape[1])), piece_ids, y, predicted, baselines, seed),
        predicted,
        baselines,
    )


@pytest.mark.parametrize("row_count", [12, 80, 4000])
def test_fit_equals_weighted_ridge_regression_for_wide_and_tall_inputs(row_count, tmp_path):
    rng, piece_ids = np.random.default_rng(0), np.arange(row_count) % 7
    x = stats.zscore(rng.normal(size=(row_count, 20)), ddof=1)
    y = x[:, :1] + rng.normal(size=(row_count, 1))
    model = RidgeLabeller()
    model.fit_model(SegmentInputs(piece_ids, pd.DataFrame(x)), y, ignore_progress)
    parameters = model.save_parameters(tmp_path)
    reference = linear_model.Ridge(parameters["penalty"][0]).fit(
        x, y[:, 0], 1 / np.bincount(piece_ids)[piece_ids]
    )
    np.testing.assert_allclose(
        parameters["intercept"] + parameters["slopes"][0], [reference.intercept_, *reference.coef_]
    )


def test_penalty_and_coefficients_match_ridge_cv(tmp_path):
    rng = np.random.default_rng(0)
    x = stats.zscore(rng.normal(size=(60, 10)), ddof=1)
    y = 50 + x[:, :3] + [0.1, 1, 3] * rng.normal(size=(60, 3))
    y[:20, 1] = np.nan
    model = RidgeLabeller()
    model.fit_model(SegmentInputs(np.arange(60), pd.DataFrame(x)), y, ignore_progress)
    parameters = model.save_parameters(tmp_path)
    for taste, labels in enumerate(y.T):
        rows = np.flatnonzero(np.isfinite(labels))
        folds = model_selection.PredefinedSplit(assign_folds(rows, labels[rows, None], 5, 1))
        reference = linear_model.RidgeCV(PENALTIES, cv=folds, scoring="neg_mean_squared_error")
        reference.fit(x[rows], labels[rows])
        assert parameters["penalty"][taste] == reference.alpha_
        actual = [parameters["intercept"][taste], *parameters["slopes"][taste]]
        np.testing.assert_allclose(actual, [reference.intercept_, *reference.coef_])


def test_cross_validation_recovers_a_signal_despite_missing_values():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 10))
    y = x[:, :2] + 0.3 * rng.normal(size=(120, 2))
    y[:80, 1], x[::9, 5] = np.nan, np.nan
    table, predicted, baselines = validate_ridge(x, y, np.arange(120))
    assert table["tracks"].tolist() == [120, 40]
    assert (table["gain_low"] > 0.5).all()
    row, observed = table.iloc[1], y[80:, 1]
    assert row["r"] == pytest.approx(stats.pearsonr(observed, predicted[80:, 1])[0])
    assert row["rmse"] == pytest.approx(np.sqrt(np.mean((observed - predicted[80:, 1]) ** 2)))
    assert row["baseline_rmse"] == pytest.approx(
        np.sqrt(np.mean((observed - baselines[80:, 1]) ** 2))
    )
    assert row["baseline_rmse"] > observed.std()


def test_folds_by_piece_prevent_leakage_between_segments():
    rng, piece_ids = np.random.default_rng(0), np.repeat(np.arange(25), 6)
    x = rng.normal(size=(25, 40))[piece_ids] + 0.05 * rng.normal(size=(150, 40))
    y = rng.normal(size=(25, 40))[piece_ids]
    table = validate_ridge(x, y, piece_ids)[0]
    assert (table["gain_low"] > 0).sum() <= 2
    assert table["gain"].mean() < 0
    # Folds by segment would leak each piece into its own training set.
    assert validate_ridge(x, y[:, :2], np.arange(150))[0]["gain"].min() > 0.8


def test_assign_folds_keeps_pieces_whole_and_stratifies_rare_labels():
    piece_ids, labels = np.repeat(np.arange(50), 2), np.ones((100, 2))
    labels[piece_ids % 10 > 0, 1] = np.nan
    folds = assign_folds(piece_ids, labels, 5, seed=3)
    assert (folds[::2] == folds[1::2]).all()
    assert sorted(folds[::20]) == [0, 1, 2, 3, 4]
    assert np.bincount(folds).tolist() == [20] * 5
