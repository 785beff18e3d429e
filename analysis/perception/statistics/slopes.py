"""The slope of ratings on targets for each scale: z ~ target + (1|participant) + (1|track)."""

from dataclasses import dataclass

import numpy as np

from analysis.core import inference
from analysis.core.inference import Array, NotEstimableError, require_estimable, standardize_columns
from analysis.perception.ratings import Ratings
from analysis.perception.statistics.availability import NO_RESIDUAL
from analysis.perception.statistics.mixed import RandomInterceptFits, fit_random_intercepts


@dataclass(frozen=True, kw_only=True)
class Slope(inference.TTest):
    """SDs of rating per SD of target, by REML.

    `singular` is lme4's isSingular: the tracks' or the participants' variance was estimated as 0.
    `df` is Satterthwaite's, capped at tracks − 2 if `sd_track` is 0; every p and interval uses it,
    except `p_satterthwaite`, which is lmerTest's. `p_track_df` equals `p`.
    """

    beta: float
    sd_participant: float
    sd_track: float
    sd_residual: float
    n_ratings: int
    singular: bool
    p_track_df: float
    df_satterthwaite: float
    p_satterthwaite: float


def fit_scale(grid: Array, target: Array | None = None, min_tracks: int = 3) -> RandomInterceptFits:
    """Fit the mixed model to one (participants, tracks) `grid`, or raise `NotEstimableError`."""
    is_rated = np.isfinite(grid)
    track_mask = is_rated.any(axis=0)
    require_estimable(is_rated.any(axis=1).sum() >= 2, "The model needs at least 2 listeners.")
    track_count = track_mask.sum()
    reason = f"The model needs at least {min_tracks} rated tracks."
    require_estimable(track_count >= min_tracks, reason)
    require_estimable(is_rated.sum() > track_count, "No track was rated by more than one listener.")
    if target is not None:
        target = target[track_mask]
        has_variance = np.isfinite(standardize_columns(target[:, None])).all()
        require_estimable(has_variance, "Every track has the same target on this scale.")
    try:
        fits = fit_random_intercepts(grid[None, :, track_mask], target)
    except np.linalg.LinAlgError as error:
        raise NotEstimableError(NO_RESIDUAL) from error
    require_estimable(fits.converged[0] and fits.df[0] > 0.5, NO_RESIDUAL)
    return fits


def standardize_targets(ratings: Ratings, targets: Array) -> Array:
    """Return `targets` z-scored over the rated tracks, with NaN for the other tracks."""
    z_targets = np.full(targets.shape, np.nan)
    z_targets[ratings.rated_tracks] = standardize_columns(targets[ratings.rated_tracks])
    return z_targets


def fit_slopes(ratings: Ratings, targets: Array) -> dict[str, Slope | inference.Unavailable]:
    """Return each scale's slope, Holm-adjusted over the scales for which it is estimable."""
    z_targets = standardize_targets(ratings, targets)

    def fit_slope(index: int) -> RandomInterceptFits:
        require_estimable(np.isfinite(targets[:, index]).any(), "This scale has no targets.")
        return fit_scale(ratings.build_z_grid(index), z_targets[:, index])

    fits = [inference.try_estimate(fit_slope, index) for index in range(len(ratings.scales))]
    estimates = np.full((len(fits), 3), np.nan)
    for index, fit in enumerate(fits):
        if isinstance(fit, RandomInterceptFits):
            estimates[index] = fit.beta[0], fit.se[0], fit.df_capped[0]
    tests = inference.compute_t_tests(*estimates.T)

    def build_slope(index: int, fit: RandomInterceptFits) -> Slope:
        rating_counts = np.bincount(ratings.participant_index[ratings.scale_index == index])
        # With one rating each, the participants' variance is not in the model at all.
        has_zero_participant_sd = fit.sd_participant[0] == 0 and rating_counts.max() > 1
        return Slope(
            **{name: float(column[index]) for name, column in tests.items()},
            beta=float(fit.beta[0]),
            sd_participant=float(fit.sd_participant[0]),
            sd_track=float(fit.sd_track[0]),
            sd_residual=float(fit.sd_residual[0]),
            n_ratings=int(rating_counts.sum()),
            singular=bool(fit.sd_track[0] == 0 or has_zero_participant_sd),
            p_track_df=float(tests["p"][index]),
            df_satterthwaite=float(fit.df[0]),
            p_satterthwaite=float(fit.p[0]),
        )

    return {
        name: build_slope(index, fit) if isinstance(fit, RandomInterceptFits) else fit
        for index, (name, fit) in enumerate(zip(ratings.scales, fits, strict=True))
    }
