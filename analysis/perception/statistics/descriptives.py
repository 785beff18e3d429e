"""Descriptive tables: track profiles, rating distributions and principal components."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.core import inference
from analysis.perception.ratings import Ratings
from analysis.perception.study import RatingDataset

_MAX_DISCRETE_POINTS = 15
_BIN_COUNT = 10


def build_profile_table(
    study: RatingDataset, ratings: Ratings, margins: inference.Array | float = np.nan
) -> pd.DataFrame:
    """Return a row per rated track and scale: the mean in points and in z, bounds and target.

    `margins` has the half-widths of the z means' intervals.
    """
    is_rated, cells, targets = ratings.rated_tracks, ratings.cells, study.targets
    # Identical ratings give no estimate of the SD, and so no interval.
    sd = np.where(cells.sd > 1e-6, cells.sd, np.nan)
    se = inference.divide_or_nan(sd, np.sqrt(cells.count))
    margin = inference.compute_t_margin(se, np.maximum(cells.count - 1, 1))
    columns = {
        "track": ratings.tracks[is_rated, None],
        "label": study.tracks["label"].to_numpy()[is_rated, None],
        "scale": ratings.scales,
        "n": cells.count[is_rated].astype(int),
        "mean": cells.means[is_rated],
        "mean_low": np.clip(cells.means - margin, *study.rating_range)[is_rated],
        "mean_high": np.clip(cells.means + margin, *study.rating_range)[is_rated],
        "sd": cells.sd[is_rated],
        "z": cells.z_means[is_rated],
        "z_low": (cells.z_means - margins)[is_rated],
        "z_high": (cells.z_means + margins)[is_rated],
        "target": targets[is_rated],
        "target_z": inference.standardize_columns(targets[is_rated]),
    }
    flat_columns = (column.ravel() for column in np.broadcast_arrays(*columns.values()))
    return pd.DataFrame(dict(zip(columns, flat_columns, strict=True)))


def pivot_profiles(profiles: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return `column` of the profile table as tracks × scales, in the table's order."""
    matrix = profiles.pivot(index="track", columns="scale", values=column)
    return matrix.loc[profiles["track"].unique(), profiles["scale"].unique()]


def build_distribution_table(ratings: Ratings, low: float, high: float) -> pd.DataFrame:
    """Count each scale's ratings by point or, if continuous, in _BIN_COUNT bins."""
    is_discrete = high - low < _MAX_DISCRETE_POINTS and not ((ratings.value - low) % 1).any()
    edges = np.linspace(low, high, _BIN_COUNT + 1)
    if is_discrete:
        edges = np.arange(low - 0.5, high + 1)
    midpoints = (edges[1:] + edges[:-1]) / 2
    scale_edges = np.arange(len(ratings.scales) + 1)
    counts = np.histogram2d(ratings.scale_index, ratings.value, (scale_edges, edges))[0]
    index = pd.MultiIndex.from_product([ratings.scales, midpoints], names=["scale", "rating"])
    table = pd.DataFrame({"n": counts.ravel().astype(int)}, index=index).reset_index()
    half_width = 0 if is_discrete else (high - low) / _BIN_COUNT / 2
    return table.assign(low=table["rating"] - half_width, high=table["rating"] + half_width)


@dataclass(frozen=True)
class PrincipalComponents:
    """The first two principal components, as R's prcomp without scaling."""

    scores: pd.DataFrame
    loadings: pd.DataFrame
    explained: inference.Array


def compute_principal_components(matrix: pd.DataFrame) -> PrincipalComponents:
    matrix = matrix.dropna(axis=1, how="all").dropna()
    reason = "A biplot needs 3 tracks and 2 scales."
    inference.require_estimable(len(matrix) >= 3 and matrix.shape[1] >= 2, reason)
    centred = matrix - matrix.mean()
    _, singular_values, axes = np.linalg.svd(centred.to_numpy(), full_matrices=False)
    reason = "The profiles differ in one direction at most."
    inference.require_estimable(singular_values[1] > inference.TOLERANCE, reason)
    # An axis's sign is arbitrary: its largest loading is made positive.
    axes = axes[:2] * np.sign(axes[[0, 1], np.abs(axes[:2]).argmax(axis=1)])[:, None]
    loadings = pd.DataFrame(axes.T, index=matrix.columns)
    explained = singular_values[:2] ** 2 / (singular_values**2).sum()
    return PrincipalComponents(centred @ loadings, loadings, explained)
