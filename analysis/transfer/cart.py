"""Impurity importances of regression trees, equal to scikit-learn's, without storing the trees.

Splits are exact: squared error, every feature, every threshold. Each feature is sorted once, a
bootstrap is a weight per row, and a node is the same slice of every feature's sorted rows.
Indices are unsigned so that numba omits its check for negative indices.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy import uint64

from analysis.core.inference import Array

MAX_ROWS = np.iinfo(np.uint16).max
# Gains within this factor are tied, and the first feature in a random order wins. A fixed order
# would favour the same features in both corpora, and inflate transfer.
_TIE_FACTOR = 1 + 1e-10


def _compile_kernel(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # Neither the package directory nor the user's cache is writable.
        return numba.njit(function, nogil=True)


class SortedFeatures:
    """A (rows, features) matrix with each column's sort order, reusable across forests."""

    def __init__(self, x: Array) -> None:
        if len(x) > MAX_ROWS:
            raise ValueError(f"x has {len(x)} rows; uint16 indices allow {MAX_ROWS}.")
        self.values = np.ascontiguousarray(x.T, dtype=np.float64)
        self.order = np.argsort(self.values, axis=1, kind="stable").astype(np.uint16)

    def compute_importances(self, y: Array, weights: Array, depth: int, seed: int) -> Array:
        """Return a forest's importances, summing to 1. `weights` has shape (trees, rows)."""
        y, weights = np.array(y, dtype=np.float64), np.array(weights, dtype=np.float64)
        gains = _compute_tree_gains(self.values, self.order, y, weights, depth, seed)
        split_gains = gains[gains.sum(axis=1) > 0]
        if not len(split_gains):
            return np.zeros(gains.shape[1])
        return (split_gains / split_gains.sum(axis=1, keepdims=True)).mean(axis=0)


@_compile_kernel
def _find_best_split(
    values: Array,
    rows: Array,
    features: Array,
    start: int,
    end: int,
    stats: Array,
    weight_sum: float,
) -> tuple[float, int, int]:
    """Return the gain, the feature, and the right child's start index in its sorted rows."""
    best_gain, best_feature, best_cut = 0.0, -1, 0
    for feature in features:
        sorted_rows, column = rows[feature], values[feature]
        deviation, left_weight = 0.0, 0.0
        for index in range(uint64(start), uint64(end - 1)):
            row = sorted_rows[index]
            deviation += stats[row, 0]
            left_weight += stats[row, 1]
            balance = left_weight * (weight_sum - left_weight)
            # Check for tied values second, since few splits exceed `best_gain`.
            if deviation**2 <= best_gain * balance:
                continue
            if column[row] != column[sorted_rows[index + uint64(1)]]:
                best_gain = deviation**2 / balance * _TIE_FACTOR
                best_feature, best_cut = feature, int(index) + 1
    return best_gain * weight_sum / _TIE_FACTOR, best_feature, best_cut


@_compile_kernel
def _partition_node(
    source: Array, target: Array, start: int, cut: int, end: int, is_right: Array
) -> None:
    """Copy a node's rows from `source` to `target`, left child first, preserving sort order."""
    for feature in range(len(source)):
        sorted_rows, target_rows = source[feature], target[feature]
        left_index, right_index = uint64(start), uint64(cut)
        for index in range(uint64(start), uint64(end)):
            row = sorted_rows[index]
            side = uint64(is_right[row])
            target_rows[right_index if side else left_index] = row
            right_index += side
            left_index += uint64(1) - side


@_compile_kernel
def _centre_labels(node_rows: Array, y: Array, weight: Array, stats: Array) -> float:
    """Store weighted deviations and weights in `stats`. Return the weight sum, or 0 if pure."""
    weight_sum, weighted_sum, is_impure = 0.0, 0.0, False
    for row in node_rows:
        weight_sum += weight[row]
        weighted_sum += weight[row] * y[row]
        is_impure |= y[row] != y[node_rows[0]]
    for row in node_rows:
        stats[row, 0] = weight[row] * (y[row] - weighted_sum / weight_sum)
        stats[row, 1] = weight[row]
    return weight_sum if is_impure else 0.0


@_compile_kernel
def _select_in_bag_rows(order: Array, weight: Array, rows: Array) -> int:
    is_in_bag = (weight > 0).astype(np.uint8)
    row_count = uint64(0)
    for feature in range(len(order)):
        sorted_rows, row_count = rows[feature], uint64(0)
        for row in order[feature]:
            sorted_rows[row_count] = row
            row_count += uint64(is_in_bag[row])
    return int(row_count)


@_compile_kernel
def _shuffle_features(features: Array, state: Array) -> None:
    """Shuffle in place by Fisher–Yates, using Knuth's LCG with the thread-local `state`."""
    for last_index in range(len(features) - 1, 0, -1):
        state[0] = state[0] * uint64(6364136223846793005) + uint64(1442695040888963407)
        swap_index = ((state[0] >> uint64(32)) * uint64(last_index + 1)) >> uint64(32)
        features[last_index], features[swap_index] = features[swap_index], features[last_index]


@_compile_kernel
def _compute_tree_gains(
    values: Array, order: Array, y: Array, weights: Array, depth: int, seed: int
) -> Array:
    """Return each tree's reduction in squared error by feature, with shape (trees, features)."""
    feature_count, row_count = order.shape
    gains = np.zeros((len(weights), feature_count))
    # Tree levels alternate between the two buffers.
    buffers = np.empty((2, feature_count, row_count), np.uint16)
    stats, is_right = np.empty((row_count, 2)), np.empty(row_count, np.uint8)
    features, state = np.arange(feature_count), np.full(1, seed, np.uint64)
    for tree in range(len(weights)):
        nodes = [(0, np.int64(_select_in_bag_rows(order, weights[tree], buffers[0])), 0)]
        while nodes:
            start, end, level = nodes.pop()
            rows = buffers[level % 2]
            weight_sum = _centre_labels(rows[0, start:end], y, weights[tree], stats)
            if weight_sum == 0:
                continue
            _shuffle_features(features, state)
            gain, feature, cut = _find_best_split(
                values, rows, features, start, end, stats, weight_sum
            )
            if feature < 0:
                continue
            gains[tree, feature] += gain
            if level + 1 < depth:
                for index in range(start, end):
                    is_right[rows[feature, index]] = index >= cut
                _partition_node(rows, buffers[1 - level % 2], start, cut, end, is_right)
                nodes.append((start, cut, level + 1))
                nodes.append((cut, end, level + 1))
    return gains
