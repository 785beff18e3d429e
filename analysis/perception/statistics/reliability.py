"""Inter-rater reliability, and the noise ceiling that it implies for the fit statistics."""

from dataclasses import dataclass

import numpy as np

from analysis.core import inference
from analysis.core.inference import Array, Unavailable, divide_or_nan, try_estimate
from analysis.perception.ratings import PairedProfiles, Ratings
from analysis.perception.statistics.alignment import compute_fit_statistics
from analysis.perception.statistics.slopes import fit_scale
from analysis.perception.statistics.track_effects import TrackTest, compute_track_test

SPLIT_COUNT = 200
_CEILING_DRAWS = 200


@dataclass(frozen=True)
class Reliability:
    """`icc_single` is ICC(2,1); `icc_mean`, that of the track means, is Putka's ICC(q,k).

    `ceiling_r` = √icc_mean is the correlation with the means that a perfect target would reach.
    `p` is that of the F test of whether the tracks differ at all: whether there is any agreement.
    The ICCs are NaN where the mixed model cannot be fitted. With two tracks, `difference` is the
    first minus the second in scale points, and its interval agrees with `p_holm`; otherwise NaN.
    """

    icc_single: float
    icc_mean: float
    split_half: float
    ceiling_r: float
    F: float
    df1: int
    df2: int
    p: float
    p_holm: float
    difference: float
    low_holm: float
    high_holm: float
    uses_rounding_error: bool


@dataclass(frozen=True)
class NoiseCeiling:
    """The expected fit statistics if the targets were the tracks' true profiles."""

    distance: float
    distance_without_noise: float
    mantel_r: float
    m2: float


def _compute_split_half(ratings: Ratings, seed: int) -> Array:
    """Return each scale's mean split-half correlation of track means, by Spearman–Brown."""
    participant_count = len(ratings.participants)
    rng, sides = np.random.default_rng(seed), np.arange(participant_count) % 2
    batch_correlations = []
    for batch in inference.split_batches(SPLIT_COUNT, participant_count + ratings.cells.count.size):
        half = rng.permuted(np.tile(sides, (batch.stop - batch.start, 1)), axis=1)
        means = np.array([ratings.compute_weighted_cells(side).means for side in (half, 1 - half)])
        is_shared = np.isfinite(means).all(axis=0)
        count = is_shared.sum(axis=1, keepdims=True)
        means = np.where(is_shared, means, 0)
        a, b = is_shared * (means - divide_or_nan(means.sum(axis=2, keepdims=True), count))
        r = divide_or_nan((a * b).sum(axis=1), np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1)))
        batch_correlations.append(np.where(count[:, 0] >= 3, r, np.nan))
    correlations = np.concatenate(batch_correlations)
    counts = np.isfinite(correlations).sum(axis=0)
    mean = np.maximum(divide_or_nan(np.nansum(correlations, axis=0), counts), 0)
    return 2 * mean / (1 + mean)


def compute_track_test_p(grid: Array) -> float:
    """Return the p of `compute_track_test`, or NaN if it is not estimable."""
    test = try_estimate(compute_track_test, grid)
    return test.p if isinstance(test, TrackTest) else np.nan


def _compute_iccs(grid: Array) -> tuple[float, float]:
    """Return the ICC of one listener's ratings and that of the track means."""
    fits = try_estimate(fit_scale, grid, min_tracks=2)
    if isinstance(fits, Unavailable):
        return np.nan, np.nan
    sds = fits.sd_participant, fits.sd_track, fits.sd_residual
    participant, track, residual = (float(sd[0] ** 2) for sd in sds)
    is_rated = np.isfinite(grid[:, np.isfinite(grid).any(axis=0)])
    weights = is_rated / is_rated.sum(axis=0)
    # A participant's intercept adds error to the track means only in an incomplete design.
    nonoverlap = weights.var(axis=1, ddof=1).sum()
    error_variance = participant * nonoverlap + residual * (1 / is_rated.sum(axis=0)).mean()
    return track / (track + participant + residual), float(track / (track + error_variance))


def estimate_reliabilities(ratings: Ratings, seed: int) -> dict[str, Reliability | Unavailable]:
    """Return each scale's reliability, with the F tests Holm-adjusted over the scales."""
    split_halves = _compute_split_half(ratings, seed)
    tests = [
        try_estimate(lambda index: compute_track_test(ratings.build_z_grid(index)), index)
        for index in range(len(ratings.scales))
    ]
    p = np.array([test.p if isinstance(test, TrackTest) else np.nan for test in tests])
    p_holm, alpha = inference.adjust_holm(p), inference.get_holm_alpha(p)

    def build_reliability(index: int, test: TrackTest) -> Reliability:
        icc_single, icc_mean = _compute_iccs(ratings.build_z_grid(index))
        rating_sd = float(ratings.cells.pooled.sd[0, index])
        margin = float(inference.compute_t_margin(test.se, test.df2, alpha))
        return Reliability(
            icc_single=icc_single,
            icc_mean=icc_mean,
            split_half=float(split_halves[index]),
            ceiling_r=icc_mean**0.5,
            F=test.F,
            df1=test.df1,
            df2=test.df2,
            p=test.p,
            p_holm=float(p_holm[index]),
            difference=rating_sd * test.difference,
            low_holm=rating_sd * (test.difference - margin),
            high_holm=rating_sd * (test.difference + margin),
            uses_rounding_error=test.uses_rounding_error,
        )

    return {
        name: build_reliability(index, test) if isinstance(test, TrackTest) else test
        for index, (name, test) in enumerate(zip(ratings.scales, tests, strict=True))
    }


def estimate_noise_ceiling(
    profiles: PairedProfiles, scale_reliabilities: list[Reliability | Unavailable], seed: int
) -> NoiseCeiling:
    """Simulate track means around the targets, with the observed SD and reliability."""
    reliabilities = [scale_reliabilities[scale] for scale in profiles.scales]
    iccs = np.array([scale.icc_mean for scale in reliabilities if isinstance(scale, Reliability)])
    is_estimated = len(iccs) == len(reliabilities) and np.isfinite(iccs).all()
    inference.require_estimable(is_estimated, "The reliability of a scale could not be estimated.")
    sd, target = profiles.perceived.std(axis=0, ddof=1), profiles.target
    noise = np.random.default_rng(seed).normal(size=(_CEILING_DRAWS, *target.shape))
    # Assign noise by the order of the targets, so that the scales' order does not matter.
    noise = noise[..., np.argsort(np.lexsort(target))]
    simulated = sd * (np.sqrt(iccs) * target + np.sqrt(1 - iccs) * noise)
    distance, r, m2 = map(float, compute_fit_statistics(simulated, target).mean(axis=0))
    noiseless_distance = float(np.linalg.norm(sd * target - target, axis=1).mean())
    return NoiseCeiling(distance, noiseless_distance, r, m2)
