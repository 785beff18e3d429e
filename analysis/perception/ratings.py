"""Ratings as index arrays, and the track profiles computed from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from analysis.core.inference import Array, divide_or_nan, require_estimable, standardize_columns


@dataclass(frozen=True)
class CellSums:
    """Count, sum and sum of squares of the ratings: (..., tracks, scales)."""

    count: Array
    total: Array
    squares: Array

    def __getitem__(self, index: tuple[Array, ...] | Array) -> CellSums:
        return CellSums(self.count[index], self.total[index], self.squares[index])

    @property
    def means(self) -> Array:
        return divide_or_nan(self.total, self.count)

    @property
    def sd(self) -> Array:
        variance = divide_or_nan(self.squares - self.total * self.means, self.count - 1)
        return np.sqrt(np.maximum(variance, 0))

    @property
    def pooled(self) -> CellSums:
        """The sums over all tracks: (..., 1, scales)."""
        parts = (self.count, self.total, self.squares)
        return CellSums(*(part.sum(axis=-2, keepdims=True) for part in parts))

    @property
    def has_variance(self) -> Array:
        """A mask of the scales whose ratings are not constant."""
        return self.pooled.sd[..., 0, :] > 1e-6

    @property
    def z_means(self) -> Array:
        """Track means of ratings that were z-scored (n − 1) per scale over all ratings."""
        pooled = self.pooled
        return divide_or_nan(self.means - pooled.means, pooled.sd * self.has_variance[..., None, :])


@dataclass(frozen=True)
class Ratings:
    """One entry per rating. The three index arrays point into the three arrays of names."""

    participants: Array
    tracks: Array
    scales: Array
    participant_index: Array
    track_index: Array
    scale_index: Array
    value: Array

    def select_rows(self, mask: Array) -> Ratings:
        """Return the ratings in `mask`. Participants are re-indexed; tracks and scales are not."""
        old_index, new_index = np.unique(self.participant_index[mask], return_inverse=True)
        columns = new_index, self.track_index[mask], self.scale_index[mask], self.value[mask]
        return Ratings(self.participants[old_index], self.tracks, self.scales, *columns)

    @property
    def rated_tracks(self) -> Array:
        """A mask of the tracks with at least one rating."""
        return self.cells.count.sum(axis=1) > 0

    @cached_property
    def listener_counts(self) -> Array:
        """The number of participants who rated each track."""
        pairs = np.unique(self.participant_index * len(self.tracks) + self.track_index)
        return np.bincount(pairs % len(self.tracks), minlength=len(self.tracks))

    @cached_property
    def cells(self) -> CellSums:
        return self.compute_weighted_cells(np.ones(len(self.participants)))

    @cached_property
    def _participant_matrices(self) -> list[sparse.csc_array]:
        """Count, sum and sum of squares as (cells, participants) matrices."""
        indices = self.track_index * len(self.scales) + self.scale_index, self.participant_index
        shape = (len(self.tracks) * len(self.scales), len(self.participants))
        return [sparse.csc_array((self.value**power, indices), shape) for power in range(3)]

    def compute_weighted_cells(self, weights: Array) -> CellSums:
        """Return the cells with each participant weighted by `weights`: (..., participants)."""
        shape = (*weights.shape[:-1], len(self.tracks), len(self.scales))
        columns = np.ascontiguousarray(weights.T, dtype=float)
        sums = ((matrix @ columns).T.reshape(shape) for matrix in self._participant_matrices)
        return CellSums(*sums)

    def build_z_grid(self, scale: int) -> Array:
        """Return the z-scores of index `scale` as (participants, tracks), with NaN if unrated."""
        require_estimable(self.cells.count[:, scale].any(), "This scale has no ratings.")
        require_estimable(self.cells.has_variance[scale], "Every rating on this scale is the same.")
        mask = self.scale_index == scale
        values = self.value[mask]
        grid = np.full((len(self.participants), len(self.tracks)), np.nan)
        z_scores = (values - values.mean()) / values.std(ddof=1)
        grid[self.participant_index[mask], self.track_index[mask]] = z_scores
        return grid


@dataclass(frozen=True)
class PairedProfiles:
    """Perceived and target z-scores, (tracks, scales), with their track and scale indices."""

    perceived: Array
    target: Array
    tracks: Array
    scales: Array


def build_paired_profiles(cells: CellSums, targets: Array) -> PairedProfiles:
    """Standardise ratings and targets over the tracks and scales on which they can be compared.

    A scale takes part if it has targets, was rated for 3 tracks, and both its targets and its
    ratings vary; a track, if it was rated on all those scales. `targets` is (tracks, scales),
    with NaN columns for no target.
    """

    def find_varying_scales(rows: Array) -> Array:
        has_varying_targets = np.isfinite(standardize_columns(targets[rows])).all(axis=0)
        return cells[rows].has_variance & has_varying_targets

    is_rated, has_targets = cells.count.any(axis=1), np.isfinite(targets).any(axis=0)
    require_estimable(has_targets.any(), "The study has no targets to compare the ratings with.")
    too_few_tracks_reason = "The tests need at least 3 tracks that were rated on every scale."
    candidates = (np.count_nonzero(cells.count, axis=0) >= 3) & has_targets
    require_estimable(candidates.any(), too_few_tracks_reason)
    scales = np.flatnonzero(candidates & find_varying_scales(is_rated))
    tracks = np.flatnonzero(is_rated & cells.count[:, scales].all(axis=1))
    require_estimable(len(tracks) >= 3, too_few_tracks_reason)
    scales = scales[find_varying_scales(tracks)[scales]]
    reason = "There is no scale on which both the ratings and the targets vary."
    require_estimable(len(scales), reason)
    block = np.ix_(tracks, scales)
    return PairedProfiles(cells[block].z_means, standardize_columns(targets[block]), tracks, scales)
