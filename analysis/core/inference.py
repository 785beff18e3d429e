"""Statistical helpers shared by the analyses. Arrays are reduced along their last axis.

The t distribution comes from scipy.special, and Holm's adjustment and Wilson's interval are
computed here, because importing scipy.stats or statsmodels would slow every analysis. The tests
compare with both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[Any]

ALPHA = 0.05
# Differences smaller than this are rounding error.
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Unavailable:
    """Placeholder for a result that is not estimable from the data."""

    reason: str


class NotEstimableError(Exception):
    """A statistic is not estimable from the data. The argument is the reason, as a sentence."""


def try_estimate[**P, T](
    compute: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T | Unavailable:
    """Call `compute`, returning `Unavailable` if the statistic is not estimable."""
    try:
        return compute(*args, **kwargs)
    except NotEstimableError as error:
        return Unavailable(str(error))


def require_estimable(condition: object, reason: str) -> None:
    if not condition:
        raise NotEstimableError(reason)


def compute_two_sided_p(t: Array | float, df: Array | float) -> Array:
    return 2 * special.stdtr(df, -np.abs(t))


def compute_t_margin(se: Array | float, df: Array | float, alpha: float = ALPHA) -> Array:
    """Return the half-width of a t interval with confidence level 1 − `alpha`."""
    return se * special.stdtrit(df, 1 - alpha / 2)


def adjust_holm(p: Array) -> Array:
    """Return Holm-adjusted `p`, as R's p.adjust. A NaN stays NaN and is not part of the family."""
    order = np.argsort(p, axis=-1)
    multipliers = np.isfinite(p).sum(axis=-1, keepdims=True) - np.arange(p.shape[-1])
    sorted_adjusted = np.maximum.accumulate(np.take_along_axis(p, order, -1) * multipliers, axis=-1)
    return np.take_along_axis(np.minimum(sorted_adjusted, 1), np.argsort(order, axis=-1), -1)


def get_holm_alpha(p: Array) -> float:
    """Return the threshold at which Holm's procedure stops, for one family of unadjusted `p`.

    Exactly the rejected p-values lie below it, so an interval with confidence level 1 − this
    excludes 0 if and only if its Holm-adjusted p is below ALPHA.
    """
    return ALPHA / max(1, int((adjust_holm(p) >= ALPHA).sum()))


@dataclass(frozen=True, kw_only=True)
class TTest:
    """A two-sided t-test. `low` and `high` invert `p`; `low_holm` and `high_holm`, `p_holm`."""

    se: float
    df: float
    t: float
    p: float
    low: float
    high: float
    p_holm: float
    low_holm: float
    high_holm: float


def compute_t_tests(estimate: Array, se: Array, df: Array) -> dict[str, Array]:
    """Return the fields of `TTest` for one Holm family. A NaN is not part of the family."""
    p = compute_two_sided_p(estimate / se, df)
    margin, holm_margin = compute_t_margin(se, df), compute_t_margin(se, df, get_holm_alpha(p))
    return {
        "se": se,
        "df": df,
        "t": estimate / se,
        "p": p,
        "low": estimate - margin,
        "high": estimate + margin,
        "p_holm": adjust_holm(p),
        "low_holm": estimate - holm_margin,
        "high_holm": estimate + holm_margin,
    }


def compute_wilson_interval(proportion: float, trial_count: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for `proportion` of `trial_count` trials."""
    weight = special.ndtri(1 - ALPHA / 2) ** 2 / trial_count
    margin = np.sqrt(weight * (proportion * (1 - proportion) + weight / 4))
    low, high = (proportion + weight / 2 + np.array([-margin, margin])) / (1 + weight)
    # Rounding error must not put `proportion` outside its interval.
    return float(np.clip(low, 0, proportion)), float(np.clip(high, proportion, 1))


def divide_or_nan(numerator: Array, denominator: Array) -> Array:
    """Return `numerator` / `denominator`, with NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > TOLERANCE, denominator, np.nan)


def normalize_vectors(values: Array) -> Array:
    """Centre `values` and scale to unit norm, so dot products are correlations. NaN if constant."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return divide_or_nan(centred, np.linalg.norm(centred, axis=-1, keepdims=True))


def compute_correlation(x: Array, y: Array) -> Array:
    return np.clip((normalize_vectors(x) * normalize_vectors(y)).sum(axis=-1), -1, 1)


def standardize_profiles(profiles: Array) -> Array:
    """Return z-scores (n − 1) over tracks for `profiles` of shape (..., tracks, scales)."""
    unit_columns = normalize_vectors(profiles.swapaxes(-1, -2)).swapaxes(-1, -2)
    return unit_columns * np.sqrt(profiles.shape[-2] - 1)


def standardize_columns(values: Array) -> Array:
    """Return z-scores (n − 1) of each column of `values`, whatever its units and origin.

    A column is NaN if it has a NaN, or is constant to within floating-point precision.
    """
    if len(values) < 2:
        return np.full(values.shape, np.nan)
    # Scaling by a power of 2 is exact, and prevents overflow and underflow in the squares.
    scaled = np.ldexp(values, -np.frexp(np.abs(values).max(axis=0))[1])
    shifted = scaled - scaled[:1]
    extent = np.abs(shifted).max(axis=0)
    extent = np.where(extent > 4 * np.finfo(float).eps, extent, np.nan)
    return standardize_profiles(shifted / extent)


def compute_correlation_tests(x: Array, y: Array) -> dict[str, Array]:
    """Return Pearson's r and p for each row, as R's cor.test, with Holm's adjustment over rows.

    The intervals invert the t-test, as t = √(n − 2) sinh(atanh r − atanh ρ) (Kraemer's form).
    Fisher's interval is nearly the same, but can disagree with p.
    """
    track_count = x.shape[-1]
    require_estimable(track_count >= 4, "Correlations over tracks need at least 4 tracks.")
    r = compute_correlation(x, y)
    fisher_z = np.arctanh(np.clip(r, TOLERANCE - 1, 1 - TOLERANCE))
    p = compute_two_sided_p(np.sinh(fisher_z) * np.sqrt(track_count - 2), track_count - 2)
    columns = {"r": r, "p": p, "p_holm": adjust_holm(p)}
    for suffix, alpha in (("", ALPHA), ("_holm", get_holm_alpha(p))):
        margin = np.arcsinh(compute_t_margin(1 / np.sqrt(track_count - 2), track_count - 2, alpha))
        columns[f"low{suffix}"] = np.tanh(fisher_z - margin)
        columns[f"high{suffix}"] = np.tanh(fisher_z + margin)
    return columns


def split_batches(item_count: int, item_size: int, budget: int = 250_000) -> list[slice]:
    """Split `item_count` items of `item_size` values into slices of about `budget` values."""
    batch_size = max(1, budget // max(1, item_size))
    starts = range(0, item_count, batch_size)
    return [slice(start, min(start + batch_size, item_count)) for start in starts]
