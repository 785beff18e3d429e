"""Tests of the track effect and of the track × group interaction, which need no targets.

A grid is (participants, tracks), with NaN where there is no rating.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from analysis.core import inference
from analysis.core.inference import Array, divide_or_nan, require_estimable
from analysis.perception.statistics.alignment import compute_upper_tail_p


@dataclass(frozen=True)
class TrackTest:
    """The F test of tracks after listeners, as R's anova(lm(rating ~ participant + track)).

    With two tracks, `difference` is the first minus the second, with its `se`; otherwise NaN.
    `uses_rounding_error` marks a residual of 0, replaced by the variance of rounding.
    """

    F: float
    df1: int
    df2: int
    p: float
    difference: float
    se: float
    uses_rounding_error: bool


@dataclass(frozen=True)
class _AdditiveFit:
    track_effects: Array
    residuals: Array
    track_squares: float
    track_df: int
    residual_df: int
    information: Array


def _fit_additive_model(grid: Array, block: Array) -> _AdditiveFit:
    """Fit rating ~ block + track by least squares. `block` gives each row's level."""
    is_rated = np.isfinite(grid)
    membership = sparse.csr_array((np.ones(len(block)), (block, np.arange(len(block)))))
    counts, totals = membership @ is_rated.astype(float), membership @ np.nan_to_num(grid)
    block_sizes = counts.sum(axis=1)
    shares = counts / np.maximum(block_sizes, 1)[:, None]
    adjusted_totals = totals.sum(axis=0) - totals.sum(axis=1) @ shares
    information = np.diag(counts.sum(axis=0)) - shares.T @ counts
    eigenvalues, axes = np.linalg.eigh(information)
    is_contrast = eigenvalues > 1e-7
    axes = axes[:, is_contrast]
    effects = axes @ (adjusted_totals @ axes / eigenvalues[is_contrast])
    levels = totals.sum(axis=1) / np.maximum(block_sizes, 1) - shares @ effects
    return _AdditiveFit(
        track_effects=effects,
        residuals=grid - levels[block, None] - effects,
        track_squares=max(float(adjusted_totals @ effects), 0),
        track_df=int(is_contrast.sum()),
        residual_df=int(is_rated.sum() - np.count_nonzero(block_sizes) - is_contrast.sum()),
        information=information,
    )


def _is_within_participants(grid: Array) -> bool:
    return bool(np.isfinite(grid).sum(axis=1).max() > 1)


def compute_track_test(grid: Array) -> TrackTest:
    """Test whether the tracks differ: one-way if each listener rated one track."""
    grid = grid[:, np.isfinite(grid).any(axis=0)]
    require_estimable(grid.shape[1] >= 2, "Only one track was rated on this scale.")
    listener_count = np.isfinite(grid).any(axis=1).sum()
    require_estimable(listener_count >= 2, "The test needs at least 2 listeners.")
    fit = _fit_additive_model(grid, np.arange(len(grid)) * _is_within_participants(grid))
    reason = "Too few listeners rated the same tracks to estimate uncertainty."
    require_estimable(fit.residual_df, reason)
    variance = float(np.nansum(fit.residuals**2)) / fit.residual_df
    if uses_rounding_error := variance < inference.TOLERANCE:
        # With a residual of 0, use the variance of rounding to the scale's points.
        steps = np.diff(np.unique(grid[np.isfinite(grid)]))
        require_estimable(len(steps), "Every rating on this scale is the same.")
        variance = float(steps.min()) ** 2 / 12
    f = fit.track_squares / fit.track_df / variance
    is_pair = grid.shape[1] == 2
    return TrackTest(
        F=f,
        df1=fit.track_df,
        df2=fit.residual_df,
        p=float(special.fdtrc(fit.track_df, fit.residual_df, f)),
        difference=float(fit.track_effects[0] - fit.track_effects[1]) if is_pair else np.nan,
        se=float(np.sqrt(variance / fit.information[0, 0])) if is_pair else np.nan,
        uses_rounding_error=uses_rounding_error,
    )


def compute_interaction_p(grid: Array, group: Array, permutations: int, seed: int) -> float:
    """Test group × track by permuting `group`, which has a group index per participant.

    The statistic is the sum of squares that group × track explains in the residuals of the
    additive model. Unlike the F test, it is valid under a participant × track interaction. It is
    studentised by each group's own mean square, to allow for unequal residual variances.
    """
    has_ratings = np.isfinite(grid).any(axis=1)
    grid, group = grid[has_ratings], np.unique(group[has_ratings], return_inverse=True)[1]
    is_rated = np.isfinite(grid)
    rated_by_group = np.array([is_rated[group == index].any(axis=0) for index in np.unique(group)])
    reason = "Fewer than 2 tracks were rated by more than one set of listeners."
    require_estimable(len(grid) and (rated_by_group.sum(axis=0) >= 2).sum() >= 2, reason)
    # With one rating per participant, only the group's intercept is estimable.
    block = np.arange(len(grid)) if _is_within_participants(grid) else group
    residuals = np.nan_to_num(_fit_additive_model(grid, block).residuals)
    by_track = sparse.csr_array(np.vstack([residuals.T, is_rated.T]))
    participant_squares = (residuals**2).sum(axis=1)
    rng, statistics = np.random.default_rng(seed), []
    for batch in inference.split_batches(permutations + 1, sum(grid.shape)):
        permuted_groups = np.tile(group, (batch.stop - batch.start, 1))
        start_row = int(batch.start == 0)
        permuted_groups[start_row:] = rng.permuted(permuted_groups[start_row:], axis=1)
        squares, expected_squares = np.zeros((2, len(permuted_groups)))
        for index in range(len(rated_by_group)):
            is_member = (permuted_groups == index).T.astype(float)
            totals, counts = np.split(by_track @ is_member, 2)
            squares += np.nansum(divide_or_nan(totals**2, counts), axis=0)
            mean_square = participant_squares @ is_member / counts.sum(axis=0)
            cell_df = (counts > 0) - divide_or_nan(counts, is_rated.sum(axis=0)[:, None])
            expected_squares += mean_square * np.nansum(cell_df, axis=0)
        statistics.append(np.nan_to_num(divide_or_nan(squares, expected_squares)))
    return float(compute_upper_tail_p(np.concatenate(statistics)))
