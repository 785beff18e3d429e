"""Seeded random draws, and the p-values and intervals computed from them."""

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special, stats

from analysis.core import inference
from analysis.core.inference import ALPHA, TOLERANCE, Array, Unavailable, compute_correlation
from analysis.core.progress import ProgressCallback, ignore_progress

# Row limit for forests, parallel analysis and the silhouette.
MAX_SAMPLED_ROWS = 5000
# Array elements in one batch of permutations or bootstraps.
BATCH_ELEMENT_COUNT = 4_000_000
_MAX_ABS_CORRELATION = 0.99


@dataclass(frozen=True, kw_only=True)
class TransferOptions:
    """Options of `transfer`. `jobs` is the thread count for forests, and affects no result."""

    as_paper: bool = False
    permutations: int = 1999
    seed: int = 1
    jobs: int | None = None
    progress: ProgressCallback = ignore_progress


def create_rng(seed: int, *stream_keys: str) -> np.random.Generator:
    """Return an independent stream per `stream_keys`, so that analyses share no draws."""
    return np.random.default_rng([seed, *(zlib.crc32(key.encode()) for key in stream_keys)])


def subsample_rows(
    row_count: int, rng: np.random.Generator, max_count: int = MAX_SAMPLED_ROWS
) -> Array:
    """Return the sorted indices of all rows, or of `max_count` random ones if there are more."""
    if row_count <= max_count:
        return np.arange(row_count)
    return np.sort(rng.choice(row_count, max_count, replace=False))


def draw_permutations(strata: Array, draw_count: int, rng: np.random.Generator) -> Array:
    """Return permutations of the row indices within `strata`, with shape (draws, rows)."""
    permutations = np.empty((draw_count, len(strata)), dtype=np.intp)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        permutations[:, rows] = rng.permuted(np.broadcast_to(rows, (draw_count, len(rows))), axis=1)
    return permutations


def list_batch_sizes(draw_count: int, row_count: int) -> list[int]:
    batches = inference.split_batches(draw_count, row_count, BATCH_ELEMENT_COUNT)
    return [batch.stop - batch.start for batch in batches]


def draw_permutation_null(
    statistic: Callable[[Array], Array], strata: Array, draw_count: int, rng: np.random.Generator
) -> Array:
    """Return `statistic` of `draw_count` permutations within `strata`, computed in batches."""
    sizes = list_batch_sizes(draw_count, len(strata))
    return np.concatenate([statistic(draw_permutations(strata, size, rng)) for size in sizes])


def draw_bootstrap_counts(
    rows: Array, row_count: int, draw_count: int, rng: np.random.Generator
) -> Array:
    """Return each row's multiplicity in bootstraps of the indices `rows`, as (draws, rows)."""
    draws = (rows[rng.integers(len(rows), size=len(rows))] for _ in range(draw_count))
    return np.array([np.bincount(draw, minlength=row_count) for draw in draws], dtype=float)


def compute_upper_p(observed: float, null: Array) -> float:
    """Return a one-sided p above 0. A NaN in `null` counts as exceeding `observed`."""
    return float((1 + (~(null < observed - TOLERANCE)).sum()) / (1 + len(null)))


def select_estimated[T](results: Mapping[str, T | Unavailable]) -> dict[str, T]:
    return {name: result for name, result in results.items() if not isinstance(result, Unavailable)}


def add_holm_p(tests: dict[str, Any]) -> dict[str, Any]:
    """Return `tests` with `p_holm` set. `Unavailable` values are not part of the family."""
    estimates = select_estimated(tests)
    adjusted = inference.adjust_holm(np.array([test.p for test in estimates.values()])).tolist()
    pairs = zip(estimates, adjusted, strict=True)
    return tests | {name: replace(tests[name], p_holm=p) for name, p in pairs}


def compute_percentile_interval(draws: Array) -> Array:
    """Return the 2.5th and 97.5th percentiles of `draws` along the first axis."""
    return np.nanquantile(draws, [ALPHA / 2, 1 - ALPHA / 2], axis=0)


def widen_interval(values: Sequence[float], draws: Array) -> tuple[float, float]:
    """Widen the range of `values` to contain the percentile interval of `draws`."""
    bounds = [*compute_percentile_interval(np.append(draws, values[0])), *values]
    return float(min(bounds)), float(max(bounds))


def compute_fisher_interval(rho: float, draws: Array) -> tuple[float, float]:
    """Return a 95% interval centred on `rho`, from the SD of `draws` on Fisher's scale.

    Bootstrap draws contain the sampling noise twice, so their own centre is biased towards 0.
    """
    z = np.arctanh(np.append(draws, rho).clip(-_MAX_ABS_CORRELATION, _MAX_ABS_CORRELATION))
    margin = special.ndtri(1 - ALPHA / 2) * np.nanstd(z)
    return min(rho, math.tanh(z[-1] - margin)), max(rho, math.tanh(z[-1] + margin))


def compute_spearman(x: Array, y: Array) -> Array:
    return compute_correlation(stats.rankdata(x, axis=-1), stats.rankdata(y, axis=-1))
