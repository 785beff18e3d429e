"""Detects the rating patterns that `quality_rules` defines, for the site and the analysis alike.

Web workers import this module, so it must not import pandas or SciPy. The `find_*` functions take
arrays with one entry per rating or trial, and return a boolean mask over participant indexes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.core.quality_rules import MIN_IDENTICAL_RATINGS, MIN_STRAIGHT_LINING_RATINGS

type Array = NDArray[Any]


def _count_ratings(participant_index: Array, rating: Array) -> tuple[Array, Array]:
    """Return each participant's rating count, and the count of their most frequent value."""
    values, value_index = np.unique(rating, return_inverse=True)
    pair_keys = participant_index * len(values) + value_index
    pairs, pair_counts = np.unique(pair_keys, return_counts=True)
    rating_count = np.bincount(participant_index)
    mode_count = np.zeros_like(rating_count)
    np.maximum.at(mode_count, pairs // len(values), pair_counts)
    return rating_count, mode_count


def find_identical_raters(participant_index: Array, rating: Array) -> Array:
    rating_count, mode_count = _count_ratings(participant_index, rating)
    return (rating_count >= MIN_IDENTICAL_RATINGS) & (mode_count == rating_count)


def find_straight_liners(participant_index: Array, track_index: Array, rating: Array) -> Array:
    rating_count, mode_count = _count_ratings(participant_index, rating)
    track_count = track_index.max() + 1
    trial_keys = participant_index * track_count + track_index
    trials, trial_index = np.unique(trial_keys, return_inverse=True)
    scale_count, trial_mode_count = _count_ratings(trial_index, rating)
    is_uniform = (scale_count >= 3) & (trial_mode_count == scale_count)
    trial_count = np.bincount(trials // track_count)
    uniform_count = np.bincount(trials // track_count, is_uniform)
    is_straight = (10 * mode_count >= 9 * rating_count) | (10 * uniform_count >= 8 * trial_count)
    return (rating_count >= MIN_STRAIGHT_LINING_RATINGS) & is_straight


def find_short_listeners(participant_index: Array, listened_s: Array, duration_s: Array) -> Array:
    short_count = np.bincount(participant_index, listened_s < duration_s / 2)
    return 4 * short_count >= np.bincount(participant_index)
