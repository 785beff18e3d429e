"""Bootstrap intervals over listeners, with the tracks held fixed.

Sampling error in the track means biases the fit statistics, and a resample contains that error
twice, so percentile intervals undercover. These intervals are for the population value: the bias
is estimated and subtracted, and a second level of resampling estimates the error of that
corrected estimate.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from analysis.core import inference
from analysis.core.inference import TOLERANCE, Array, compute_t_margin, require_estimable
from analysis.perception.ratings import PairedProfiles, Ratings
from analysis.perception.statistics.alignment import compute_fit_statistics

RESAMPLES = 2000
MIN_LISTENERS = 5


@dataclass(frozen=True)
class BootstrapInterval:
    """`corrected` is `estimate` minus its finite-sample bias."""

    estimate: float
    corrected: float
    low: float
    high: float


@dataclass(frozen=True)
class FitIntervals:
    distance: BootstrapInterval
    mantel_r: BootstrapInterval
    m2: BootstrapInterval
    resamples: int
    resampled: str = "listeners, with the tracks held fixed"


def compute_resampling_errors(ratings: Ratings, resample_count: int, seed: int) -> Array:
    """Return each resample's z means minus the observed ones: (resamples, tracks, scales)."""
    n = len(ratings.participants)
    require_estimable(n >= MIN_LISTENERS, f"Resampling needs at least {MIN_LISTENERS} listeners.")
    rng = np.random.default_rng(seed)
    means = []
    for batch in inference.split_batches(resample_count, n + ratings.cells.count.size):
        draws = rng.integers(n, size=(batch.stop - batch.start, n))
        weights = np.array([np.bincount(draw, minlength=n) for draw in draws])
        means.append(ratings.compute_weighted_cells(weights).z_means)
    # A track that a resample leaves without listeners keeps its observed mean.
    return np.nan_to_num(np.concatenate(means) - ratings.cells.z_means)


def compute_profile_margins(ratings: Ratings, errors: Array) -> Array:
    """Return 95% half-widths of the z means: the bootstrap SE times t with n − 1 df."""
    count = ratings.cells.count
    return compute_t_margin(errors.std(axis=0, ddof=1), np.where(count > 1, count - 1, np.nan))


def _compute_residuals(profiles: Array, target: Array) -> Array:
    """Return the residuals of each scale's means, regressed on its `target`."""
    centred = profiles - profiles.mean(axis=-2, keepdims=True)
    slope = (centred * target).sum(axis=-2, keepdims=True) / (target**2).sum(axis=0)
    return centred - slope * target


def _shrink_residuals(profiles: Array, target: Array, noise_squares: Array) -> Array:
    """Shrink the residuals about each scale's slope, reducing their squares by `noise_squares`."""
    residuals = _compute_residuals(profiles, target)
    squares = np.maximum((residuals**2).sum(axis=-2, keepdims=True), TOLERANCE)
    return profiles - residuals * (1 - np.sqrt(np.maximum(1 - noise_squares / squares, 0)))


def compute_fit_intervals(ratings: Ratings, pair: PairedProfiles, errors: Array) -> FitIntervals:
    rows, columns = np.ix_(pair.tracks, pair.scales)
    median_listener_count = float(np.median(ratings.cells.count[rows, columns]))
    reason = f"Intervals need at least {MIN_LISTENERS} listeners for a typical track."
    require_estimable(median_listener_count >= MIN_LISTENERS, reason)
    errors, target = errors[:, rows, columns], pair.target
    compute_statistics = partial(compute_fit_statistics, target=target)
    noise_squares = (_compute_residuals(errors, target) ** 2).sum(axis=1).mean(axis=0)

    # The plug-in population, and the statistics of samples from it.
    population = _shrink_residuals(pair.perceived, target, noise_squares)
    estimate, parameter = compute_statistics(np.stack([pair.perceived, population]))
    reason = "The distances between the tracks are all equal."
    require_estimable(np.isfinite(estimate + parameter).all(), reason)
    replicates = compute_statistics(population + errors)
    corrected = estimate - (np.nanmean(replicates, axis=0) - parameter)

    # Each replicate estimates its own bias from antithetic errors of another resample.
    populations = _shrink_residuals(population + errors, target, noise_squares)
    second_errors = np.roll(errors, 1, axis=0)
    upper, lower = (compute_statistics(populations + sign * second_errors) for sign in (1, -1))
    biases = (upper + lower) / 2 - compute_statistics(populations)
    # The noise is itself estimated, so the tails are those of t rather than of the normal.
    tail = float(special.ndtr(-compute_t_margin(1, median_listener_count - 1)))
    pivots = replicates - biases - parameter
    high, low = corrected - np.nanquantile(pivots, [tail, 1 - tail], axis=0)

    # Widen each interval, if necessary, to contain the estimate and the corrected estimate.
    values = np.array([estimate, corrected, low, high])
    values[2], values[3] = values.min(axis=0), values.max(axis=0)
    bounded = np.clip(values, [0, -1, 0], [np.inf, 1, 1])
    distance, r, m2 = (BootstrapInterval(*map(float, column)) for column in bounded.T)
    return FitIntervals(distance, r, m2, len(errors))
