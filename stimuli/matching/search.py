"""Selection of a segment for each target. Arrays have shape (rows, tastes), without NaN."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from analysis.core.inference import Array

RUNNER_UP = "runner-up"
# A principal axis with less variance than this, relative to the largest, is rounding error, as when
# the labels sum to 1.
_MIN_RELATIVE_VARIANCE = 1e-10


class _SegmentDistances:
    """Distances from each target to every segment, with the segments sorted by piece."""

    def __init__(self, targets: Array, labels: Array, piece_indices: Array, metric: str) -> None:
        self._rows = np.argsort(piece_indices, kind="stable")
        self._piece_boundaries = np.append(0, np.bincount(piece_indices).cumsum())
        self._metric, labels = metric, labels[self._rows]
        if metric == "mahalanobis":
            variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(labels.T)))
            has_variance = variances > _MIN_RELATIVE_VARIANCE * variances.max()
            whitening = axes[:, has_variance] / np.sqrt(variances[has_variance])
            targets, labels = targets @ whitening, labels @ whitening
        self._targets, self._labels = targets, labels

    def _compute_distances(self, target: int, segment_slice: slice) -> Array:
        metric = "cosine" if self._metric == "cosine" else "euclidean"
        distances = cdist(self._targets[[target]], self._labels[segment_slice], metric)[0]
        # The cosine distance is undefined for a zero vector.
        return np.nan_to_num(distances, copy=False, nan=1.0) if metric == "cosine" else distances

    def reduce_by_piece(self, reduction: np.ufunc) -> Array:
        """Return shape (targets, pieces): `reduction` of the distances to each piece's segments."""
        starts = self._piece_boundaries[:-1]
        distances = np.empty((len(self._targets), len(starts)))
        for target, row in enumerate(distances):
            reduction.reduceat(self._compute_distances(target, slice(None)), starts, out=row)
        return distances

    def compute_within_piece(self, target: int, piece: int) -> tuple[Array, Array]:
        """Return the rows of the segments of `piece`, and their distances from `target`."""
        segment_slice = slice(self._piece_boundaries[piece], self._piece_boundaries[piece + 1])
        return self._rows[segment_slice], self._compute_distances(target, segment_slice)


def _assign_pieces(costs: Array, is_unused: Array, independent: bool) -> Array:
    columns = np.flatnonzero(is_unused)
    costs = costs if is_unused.all() else costs[:, columns]
    return columns[costs.argmin(axis=1) if independent else linear_sum_assignment(costs)[1]]


def select_segments(
    targets: Array,
    labels: Array,
    tracks: pd.Series,
    *,
    metric: str = "euclidean",
    independent: bool = False,
    controls: Sequence[str] = (),
    runners_up: int = 0,
    seed: int = 1,
) -> pd.DataFrame:
    """Return a row per choice: `target` and `row` (positions), `condition`, `distance` and `rank`.

    Matches minimise the total distance with no piece used twice; with `independent`, each is its
    target's nearest segment. Adversarial controls maximise the total over the remaining pieces,
    and random controls are drawn from the pieces that then remain. Runners-up are the nearest
    unused pieces. `rank` is 1 if no piece has a nearer segment.
    """
    piece_indices, piece_names = pd.factorize(tracks)
    distances = _SegmentDistances(targets, labels, piece_indices, metric)
    min_distances = distances.reduce_by_piece(np.minimum)
    is_unused = np.ones(len(piece_names), bool)
    generator, choices = np.random.default_rng(seed), []

    def append_choice(condition: str, target: int, piece: int) -> None:
        rows, row_distances = distances.compute_within_piece(target, piece)
        index = row_distances.argmax() if condition == "adversarial" else row_distances.argmin()
        if condition == "random":
            index = generator.integers(len(rows))
        rank = 1 + np.count_nonzero(min_distances[target] < row_distances[index])
        choices.append((target, rows[index], condition, row_distances[index], rank))

    for condition in ("matched", *sorted(set(controls))):
        if condition == "random":
            pieces = generator.choice(np.flatnonzero(is_unused), len(targets), replace=False)
        elif condition == "adversarial":
            pieces = _assign_pieces(-distances.reduce_by_piece(np.maximum), is_unused, independent)
        else:
            pieces = _assign_pieces(min_distances, is_unused, independent)
        is_unused[pieces] = False
        for target, piece in enumerate(pieces):
            append_choice(condition, target, piece)
    unused_pieces = np.flatnonzero(is_unused)
    if runner_up_count := min(runners_up, len(unused_pieces)):
        for target, piece_distances in enumerate(min_distances):
            order = np.argpartition(piece_distances[unused_pieces], runner_up_count - 1)
            nearest_pieces = unused_pieces[order[:runner_up_count]]
            for piece in nearest_pieces[piece_distances[nearest_pieces].argsort(kind="stable")]:
                append_choice(RUNNER_UP, target, piece)
    return pd.DataFrame(choices, columns=["target", "row", "condition", "distance", "rank"])
