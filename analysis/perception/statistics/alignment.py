"""Permutation tests of perceived profiles against their targets.

Profiles are (tracks, scales) z-scores; the plain statistics also accept a stack of them.
`permutations` is (count, tracks), with the identity first. A p-value counts the identity
as a permutation, and differences below TOLERANCE as ties.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from analysis.core import inference
from analysis.core.formatting import format_count
from analysis.core.inference import ALPHA, TOLERANCE, Array, require_estimable

PERMUTATIONS = 9999


@dataclass(frozen=True)
class DistanceTest:
    """Lower-tail test. The null mean and SD are exact; z = (null_mean − observed) / null_sd."""

    observed: float
    null_mean: float
    null_sd: float
    z: float
    p: float
    permutations: int


@dataclass(frozen=True)
class MantelTest:
    """Upper-tail test of Pearson's r, as vegan's mantel and mantel.partial."""

    r: float
    p: float


@dataclass(frozen=True)
class ProcrustesTest:
    """Symmetric Procrustes test, as vegan's protest. `m2` is the misfit, from 0 to 1."""

    m2: float
    one_minus_m2: float
    correlation: float
    p: float


@dataclass(frozen=True)
class PooledSlope:
    """One slope for all scales, with a two-sided permutation p.

    The interval holds the slopes that the same permutations do not reject. It is infinite if
    there are too few distinct permutations for any p below ALPHA.
    """

    beta: float
    low: float
    high: float
    p: float


def generate_permutations(track_count: int, count: int, seed: int | np.random.Generator) -> Array:
    """Return the identity and `count` random permutations, or all if there are no more."""
    if math.factorial(min(track_count, 20)) <= count + 1:
        return np.array(list(itertools.permutations(range(track_count))))
    permutations = np.tile(np.arange(track_count), (count + 1, 1))
    np.random.default_rng(seed).permuted(permutations[1:], axis=1, out=permutations[1:])
    return permutations


def compute_upper_tail_p(statistics: Array) -> Array:
    """Return the proportion of the last axis that is at least its first (observed) entry."""
    return (statistics >= statistics[..., :1] - TOLERANCE).mean(axis=-1)


def compute_euclidean_distances(rows: Array, columns: Array) -> Array:
    """Return the distance from each of `rows` to each of `columns`."""
    scales = range(rows.shape[-1])
    return np.sqrt(sum((rows[..., :, None, s] - columns[..., None, :, s]) ** 2 for s in scales))


def compute_cosine_distances(rows: Array, columns: Array) -> Array:
    """Return 1 − cosine similarity. A zero profile is at distance 1 from every profile."""
    require_estimable(rows.shape[1] > 1, "Cosine distance needs at least 2 scales.")
    lengths = np.outer(np.linalg.norm(rows, axis=1), np.linalg.norm(columns, axis=1))
    return 1 - np.nan_to_num(inference.divide_or_nan(rows @ columns.T, lengths))


def compute_mahalanobis_distances(rows: Array, columns: Array) -> Array:
    """Return distances under the covariance of `columns`.

    Uses the pseudo-inverse, because targets that sum to 1 have a singular covariance.
    """
    track_count, scale_count = columns.shape
    # Below scale_count + 3, the inverse sample covariance has no finite mean.
    min_tracks = max(2 * scale_count, scale_count + 3)
    require_estimable(
        track_count >= min_tracks,
        f"The Mahalanobis distance needs at least {min_tracks} tracks for "
        f"{format_count(scale_count, 'scale')}, to estimate how the targets vary together.",
    )
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(columns.T)))
    is_nonzero = variances > 1e-8 * variances.max()
    whitening = axes[:, is_nonzero] / np.sqrt(variances[is_nonzero])
    return compute_euclidean_distances(rows @ whitening, columns @ whitening)


def compute_permuted_means(distances: Array, permutations: Array) -> Array:
    """Return the mean of distances[track, permutation[track]] for each permutation."""
    return distances[..., np.arange(permutations.shape[1]), permutations].mean(axis=-1)


def run_distance_test(distances: Array, permutations: Array) -> DistanceTest:
    """Test whether the diagonal of `distances` is small. Null moments follow Hoeffding (1951)."""
    n = len(distances)
    row_means, mean = distances.mean(axis=1, keepdims=True), float(distances.mean())
    centred = distances - distances.mean(axis=0) - row_means + mean
    sd = float(np.sqrt((centred**2).sum() / (n - 1)) / n)
    reason = "The tracks' mean ratings do not differ, so every pairing fits equally well."
    require_estimable(sd > TOLERANCE, reason)
    means = compute_permuted_means(distances, permutations)
    observed = float(means[0])
    p = float(compute_upper_tail_p(-means))
    return DistanceTest(observed, mean, sd, (mean - observed) / sd, p, len(permutations) - 1)


def _normalize_distances(profiles: Array) -> Array:
    """Return the distances between all pairs of `profiles`, centred and scaled to unit norm."""
    rows, columns = np.triu_indices(len(profiles), 1)
    return inference.normalize_vectors(
        compute_euclidean_distances(profiles, profiles)[rows, columns]
    )


def _build_symmetric_matrix(pairs: Array, size: int) -> Array:
    upper = np.zeros((size, size))
    upper[np.triu_indices(size, 1)] = pairs
    return upper + upper.T


def run_mantel_test(
    perceived: Array, target: Array, permutations: Array, control: Array | None = None
) -> MantelTest:
    """Run the Mantel test or, with a (tracks, 1) `control`, the partial Mantel test."""
    n = len(target)
    vectors = [_normalize_distances(z) for z in (target, perceived, control) if z is not None]
    require_estimable(np.isfinite(vectors).all(), "The distances between the tracks are all equal.")
    rows, columns = np.triu_indices(n, 1)
    target_matrix, weights = _build_symmetric_matrix(vectors[0], n), np.column_stack(vectors[1:])
    correlations = []
    for batch in inference.split_batches(len(permutations), len(rows), 50_000):
        indices = (n * permutations[batch]).take(rows, 1) + permutations[batch].take(columns, 1)
        correlations.append(target_matrix.take(indices) @ weights)
    r, *control_r = np.concatenate(correlations).T
    if control_r:
        fixed_r = vectors[1] @ vectors[2]
        unexplained = np.maximum((1 - control_r[0] ** 2) * (1 - fixed_r**2), 0)
        reason = "Loudness alone gives the distances between the tracks."
        require_estimable(unexplained[0] > TOLERANCE, reason)
        r = inference.divide_or_nan(r - control_r[0] * fixed_r, np.sqrt(unexplained))
    return MantelTest(float(np.clip(r[0], -1, 1)), float(compute_upper_tail_p(r)))


def _normalize_configuration(profiles: Array) -> Array:
    centred = profiles - profiles.mean(axis=-2, keepdims=True)
    norms = np.linalg.norm(centred, axis=(-2, -1), keepdims=True)
    return np.nan_to_num(inference.divide_or_nan(centred, norms))


def _compute_nuclear_norm(products: Array) -> Array:
    return np.minimum(np.linalg.svd(products, compute_uv=False).sum(axis=-1), 1)


def run_procrustes_test(perceived: Array, target: Array, permutations: Array) -> ProcrustesTest:
    fixed, permuted = _normalize_configuration(perceived), _normalize_configuration(target)
    require_estimable(fixed.any(), "The tracks' mean ratings do not differ.")
    slices = inference.split_batches(len(permutations), target.size)
    products = (fixed.T @ permuted.take(permutations[batch], 0) for batch in slices)
    correlations = np.concatenate([_compute_nuclear_norm(product) for product in products])
    r = float(correlations[0])
    return ProcrustesTest(1 - r**2, r**2, r, float(compute_upper_tail_p(correlations)))


def fit_pooled_slope(perceived: Array, target: Array, permutations: Array) -> PooledSlope:
    """Regress the track means on `target` by least squares, with an intercept per scale."""
    mean_square = (target**2).sum(axis=1).mean()
    products = (perceived - perceived.mean(axis=0)) @ target.T
    slopes = compute_permuted_means(products, permutations) / mean_square
    overlaps = compute_permuted_means(target @ target.T, permutations) / mean_square
    beta = float(slopes[0])
    # With a hypothesised slope b removed, a permutation is at least as extreme as the identity
    # where |slopes − b × overlaps| ≥ |beta − b|: between these two roots, which enclose beta.
    numerators = np.array([beta - slopes, beta + slopes])
    numerators[np.abs(numerators) <= TOLERANCE] = 0
    roots = inference.divide_or_nan(numerators, np.array([1 - overlaps, 1 + overlaps]))
    # A permutation that reproduces the targets or their negation has no roots: it always ties.
    lower = np.nan_to_num(roots.min(axis=0), nan=-np.inf)
    upper = np.nan_to_num(roots.max(axis=0), nan=np.inf)
    rank = np.count_nonzero(np.arange(1, len(permutations) + 1) / len(permutations) < ALPHA)
    low, high = float(np.sort(lower)[rank]), float(np.sort(upper)[-1 - rank])
    return PooledSlope(beta, low, high, float(compute_upper_tail_p(np.abs(slopes))))


def _compute_stacked_mantel_r(perceived: Array, target: Array) -> Array:
    """Return Mantel r for each of a stack of `perceived` profiles.

    Squared distances come from one matrix product, which is much faster than from differences.
    """
    n = len(target)
    target_matrix = _build_symmetric_matrix(_normalize_distances(target), n)
    weights = np.column_stack([target_matrix.ravel(), np.ones(n * n)])
    centred = perceived - perceived.mean(axis=1, keepdims=True)
    squared_norms = (centred**2).sum(axis=2, keepdims=True)
    ones = np.ones_like(squared_norms)
    left = np.concatenate([centred, squared_norms, ones], axis=2)
    right = np.concatenate([-2 * centred, ones, squared_norms], axis=2).mT
    sums = []
    for batch in inference.split_batches(len(perceived), n * n, 50_000):
        distances = (left[batch] @ right[batch]).reshape(-1, n * n)
        distances[:, :: n + 1] = 0
        np.sqrt(np.abs(distances, out=distances), out=distances)
        sums.append(distances @ weights / 2)
    product, total = np.concatenate(sums).T
    squares = n * squared_norms.sum(axis=(1, 2)) - total**2 / math.comb(n, 2)
    return product / np.sqrt(np.where(squares > TOLERANCE, squares, np.nan))


def compute_fit_statistics(perceived: Array, target: Array) -> Array:
    """Return (stack, 3): mean distance, Mantel r and m² for a stack of `perceived` profiles."""
    distance = np.linalg.norm(perceived - target, axis=-1).mean(axis=-1)
    r = _compute_stacked_mantel_r(perceived, target)
    products = _normalize_configuration(target).T @ _normalize_configuration(perceived)
    return np.column_stack([distance, r, 1 - _compute_nuclear_norm(products) ** 2])


def rank_diagonal(distances: Array) -> tuple[Array, Array]:
    """Return each row's rank of its diagonal entry (minimum rank for ties) and nearest column."""
    rank = 1 + (distances < np.diagonal(distances)[:, None] - TOLERANCE).sum(axis=1)
    return rank, np.where(rank == 1, np.arange(len(distances)), distances.argmin(axis=1))
