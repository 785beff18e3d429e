"""Simulated ratings of groups whose slopes may differ."""

import numpy as np

from analysis.core.inference import standardize_profiles
from analysis.perception.ratings import Ratings
from analysis.perception.statistics.slope_differences import tabulate_scale


def build_ratings(values):
    """`values` is (participants, tracks, scales), with NaN where there is no rating."""
    indices = np.nonzero(np.isfinite(values))
    names = (np.arange(count).astype(str).astype(object) for count in values.shape)
    return Ratings(*names, *indices, values[indices])


def simulate_groups(rng, sizes, slopes, track_count, *, sd_slope=0.3, sd_cell=0.0, keep_rate=1.0):
    """Return one scale's table for `fit_slope_interaction`."""
    group = np.repeat(range(len(sizes)), sizes)
    target = standardize_profiles(rng.normal(size=(track_count, 1)))
    intercepts, participant_slopes = rng.normal(size=(2, len(group), 1))
    values = (
        np.array(slopes)[group, None] + sd_slope * participant_slopes
    ) * target.T + 0.4 * intercepts
    values += 0.4 * rng.normal(size=track_count) + 0.7 * rng.normal(size=values.shape)
    values += sd_cell * rng.normal(size=(len(sizes), track_count))[group]
    values[rng.random(values.shape) > keep_rate] = np.nan
    table = tabulate_scale(build_ratings(values[..., None]), 0, target)
    return table.assign(group=group[table["participant"]])
