"""The default labeller: for each taste, a ridge regression on the standardised features."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from analysis.core.progress import ProgressCallback
from stimuli.audio.labelling.validation import Array, SegmentInputs, assign_folds

PENALTIES = np.logspace(-2, 4, 19)
_INNER_FOLD_COUNT = 5
# Limits extrapolation from a small training set.
_MAX_Z_SCORE = 5


def _compress_rows(rows: Array, weights: Array) -> tuple[Array, Array]:
    """Return at most two rows per column, with the same total weight, mean and covariance.

    Those determine a linear fit and its squared error, so large inputs are read only once.
    """
    if len(rows) <= 2 * rows.shape[1]:
        return rows, weights
    variances, axes = np.linalg.eigh(np.cov(rows.T, aweights=weights, bias=True))
    offsets = (axes * np.sqrt(len(axes) * variances.clip(0))).T
    rows = weights @ rows / weights.sum() + np.vstack([offsets, -offsets])
    return rows, np.full(len(rows), weights.sum() / len(rows))


def _fit_tastes(features: Array, labels: Array, piece_ids: Array, seed: int) -> dict[str, Array]:
    """Return the parameters, with a row for each column of `labels`, which has no NaN."""
    # Importing scikit-learn takes longer than `label apply`, which does not need it.
    from sklearn.linear_model import Ridge

    # Each piece's weights sum to 1.
    weights = 1 / np.bincount(piece_ids)[piece_ids]
    folds = assign_folds(piece_ids, labels, _INNER_FOLD_COUNT, seed)
    parts = [
        _compress_rows(np.hstack([features[rows], labels[rows]]), weights[rows])
        for rows in (folds == fold for fold in np.unique(folds))
    ]
    rows, weights = map(np.concatenate, zip(*parts, strict=True))
    folds = np.repeat(range(len(parts)), [len(part) for part, _ in parts])
    # One target per penalty and taste, so that all share one decomposition.
    taste_count = labels.shape[1]
    x, y = rows[:, :-taste_count], np.tile(rows[:, -taste_count:], len(PENALTIES))
    ridge = Ridge(np.repeat(PENALTIES, taste_count), solver="svd")
    errors = np.zeros(y.shape[1])
    for test in (folds == fold for fold in range(len(parts))):
        ridge.fit(x[~test], y[~test], weights[~test])
        errors += weights[test] @ (ridge.predict(x[test]) - y[test]) ** 2
    ridge.fit(x, y, weights)
    penalty_indices = errors.reshape(-1, taste_count).argmin(axis=0)
    targets = penalty_indices * taste_count + np.arange(taste_count)
    return {
        "slopes": ridge.coef_[targets],
        "intercept": ridge.intercept_[targets],
        "penalty": PENALTIES[penalty_indices],
        "lowest": labels.min(axis=0),
        "highest": labels.max(axis=0),
    }


class RidgeLabeller:
    """Ridge regression whose penalty is selected by cross-validation within the training pieces."""

    def __init__(self, seed: int = 1) -> None:
        self._seed = seed
        self.feature_names: list[str] = []
        self._parameters: dict[str, Array] = {}

    def fit_model(self, segments: SegmentInputs, labels: Array, progress: ProgressCallback) -> None:
        inputs = segments.inputs
        self.feature_names = list(inputs.columns)
        sd = inputs.std().where(inputs.max() > inputs.min(), 1.0)
        self._parameters = {"mean": inputs.mean().fillna(0).to_numpy(), "sd": sd.to_numpy()}
        features = self._standardize_features(segments)
        # Tastes that are labelled on the same rows are fitted together.
        has_label, groups, fits = np.isfinite(labels), defaultdict(list), []
        for taste_index, rows in enumerate(has_label.T):
            groups[rows.tobytes()].append(taste_index)
        for tastes in groups.values():
            rows = has_label[:, tastes[0]]
            piece_ids = segments.piece_ids[rows]
            fits.append(_fit_tastes(features[rows], labels[rows][:, tastes], piece_ids, self._seed))
        order = np.concatenate(list(groups.values())).argsort()
        for key in fits[0]:
            self._parameters[key] = np.concatenate([fit[key] for fit in fits])[order]

    def _standardize_features(self, segments: SegmentInputs) -> Array:
        """Return clipped z-scores, with 0 for a missing feature."""
        z_scores = segments.inputs[self.feature_names].to_numpy(float) - self._parameters["mean"]
        z_scores /= self._parameters["sd"]
        z_scores[np.isnan(z_scores)] = 0
        return np.clip(z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE, out=z_scores)

    def predict_labels(self, segments: SegmentInputs, progress: ProgressCallback) -> Array:
        parameters = self._parameters
        z_scores = self._standardize_features(segments)
        labels = z_scores @ parameters["slopes"].T + parameters["intercept"]
        labels[segments.inputs[self.feature_names].isna().all(axis=1)] = np.nan
        return np.clip(labels, parameters["lowest"], parameters["highest"])

    def save_parameters(self, directory: Path) -> dict[str, Any]:
        parameters = {key: values.tolist() for key, values in self._parameters.items()}
        return {"features": self.feature_names} | parameters

    @classmethod
    def load_parameters(cls, stored_parameters: dict[str, Any], taste_count: int) -> RidgeLabeller:
        """Raise KeyError, TypeError or ValueError if `stored_parameters` are invalid."""
        model = cls()
        model.feature_names = [str(name) for name in stored_parameters["features"]]
        width = len(model.feature_names)
        shapes = {"mean": [width], "sd": [width], "slopes": [taste_count, width]}
        for key in (*shapes, "intercept", "lowest", "highest"):
            values = np.asarray_chkfinite(stored_parameters[key], float)
            model._parameters[key] = values.reshape(shapes.get(key, [taste_count]))
        return model
