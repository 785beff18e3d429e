"""The labeller protocol, and its cross-validation by piece against predicting the mean."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.core.progress import ProgressCallback

Array = NDArray[Any]

_BOOTSTRAP_RESAMPLE_COUNT = 1000


@dataclass(frozen=True)
class SegmentInputs:
    """Labeller input: one row of `inputs` per segment, with features or `path`, `start` and `end`.

    `piece_ids` numbers the pieces of music from 0.
    """

    piece_ids: Array
    inputs: pd.DataFrame

    def __getitem__(self, rows: Array) -> SegmentInputs:
        return SegmentInputs(self.piece_ids[rows], self.inputs.iloc[rows])


class Labeller(Protocol):
    def fit_model(self, segments: SegmentInputs, labels: Array, progress: ProgressCallback) -> None:
        """Train from the initial state. `labels` is (segments, tastes), NaN if missing."""

    def predict_labels(self, segments: SegmentInputs, progress: ProgressCallback) -> Array: ...

    def save_parameters(self, directory: Path) -> dict[str, Any]:
        """Write any weight files to `directory`, and return the JSON-serialisable parameters."""


def assign_folds(piece_ids: Array, labels: Array, fold_count: int, seed: int) -> Array:
    """Return each segment's fold. Keeps pieces whole, and stratifies by the rarest labels first."""
    codes = pd.factorize(piece_ids, sort=True)[0]
    has_label = pd.DataFrame(np.isfinite(labels)).groupby(codes).any().to_numpy()
    sort_keys = has_label[:, np.argsort(-has_label.sum(axis=0), kind="stable")]
    order = np.lexsort([np.random.default_rng(seed).random(len(has_label)), *~sort_keys.T])
    return (np.argsort(order) % fold_count)[codes]


def cross_validate(
    labeller: Labeller,
    segments: SegmentInputs,
    labels: Array,
    fold_count: int,
    seed: int,
    progress: ProgressCallback,
) -> tuple[Array, Array]:
    """Return each segment's out-of-fold prediction by `labeller`, and by the training mean."""
    folds = assign_folds(segments.piece_ids, labels, fold_count, seed)
    predicted, baselines = np.empty_like(labels), np.empty_like(labels)
    for fold in np.unique(folds):
        train, test = folds != fold, folds == fold

        def report_progress(stage: str, completed: int, total: int, number: int = fold + 1) -> None:
            progress(f"Fold {number} of {fold_count}. {stage}", completed, total)

        progress("Cross-validating", int(fold), fold_count)
        labeller.fit_model(segments[train], labels[train], report_progress)
        predicted[test] = labeller.predict_labels(segments[test], report_progress)
        piece_means = pd.DataFrame(labels[train]).groupby(segments.piece_ids[train]).mean()
        baselines[test] = piece_means.mean()
    return predicted, baselines


def score_predictions(
    tastes: list[str], piece_ids: Array, labels: Array, predicted: Array, baseline: Array, seed: int
) -> pd.DataFrame:
    """Return a row per taste. Pieces have equal weight, and the 95% intervals bootstrap pieces.

    `gain` is the proportional reduction in squared error relative to `baseline`.
    """
    rows = []
    for taste, *columns in zip(tastes, labels.T, predicted.T, baseline.T, strict=True):
        has_label = np.isfinite(columns[0])
        scores = _score_taste(piece_ids[has_label], np.array(columns)[:, has_label], seed)
        rows.append({"taste": taste} | scores)
    return pd.DataFrame(rows)


def _score_taste(piece_ids: Array, columns: Array, seed: int) -> dict[str, Any]:
    observed, predicted, baseline = columns
    x, y = observed - observed.mean(), predicted - predicted.mean()
    terms = [(observed - predicted) ** 2, (observed - baseline) ** 2, x, y, x * x, y * y, x * y]
    piece_means = pd.DataFrame(np.column_stack(terms)).groupby(piece_ids).mean().to_numpy()
    generator, piece_count = np.random.default_rng(seed), len(piece_means)
    sums = [piece_means.sum(axis=0)]
    for _ in range(_BOOTSTRAP_RESAMPLE_COUNT):
        resample = generator.integers(piece_count, size=piece_count)
        sums.append(np.bincount(resample, minlength=piece_count) @ piece_means)
    mse, baseline_mse, x, y, xx, yy, xy = np.array(sums).T / piece_count
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = {"r": (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))}
        statistics["gain"] = 1 - mse / baseline_mse
    row = {"tracks": piece_count, "rmse": mse[0] ** 0.5, "baseline_rmse": baseline_mse[0] ** 0.5}
    for name, values in statistics.items():
        low, high = pd.Series(values[1:][np.isfinite(values[1:])]).quantile([0.025, 0.975])
        row |= {name: values[0], f"{name}_low": low, f"{name}_high": high}
    return row
