"""Simulation of studies, with the tests that `analyze` applies to real ones."""

import numpy as np

from analysis.core import inference
from analysis.core.inference import ALPHA, Array, adjust_holm, normalize_vectors
from analysis.perception.statistics import alignment, mixed
from analysis.power.assumptions import TARGET_RANGE, SimulationDesign

PERMUTATION_COUNT = 199
APPROXIMATION_DRAW_COUNT = 20_000


def assign_tracks(design: SimulationDesign, study_count: int, rng: np.random.Generator) -> Array:
    """Return a (studies, participants, tracks) mask. Balancing picks the least-assigned tracks."""
    draws = rng.random((study_count, design.participants, design.tracks))
    last_rank = design.per_participant - 1
    if design.as_paper:
        return draws <= np.partition(draws, last_rank, axis=2)[..., last_rank, None]
    is_assigned = np.empty(draws.shape, dtype=bool)
    counts = np.zeros((study_count, design.tracks))
    for index in range(design.participants):
        priority = counts + draws[:, index]
        threshold = np.partition(priority, last_rank, axis=1)[:, last_rank, None]
        is_assigned[:, index] = priority <= threshold
        counts += is_assigned[:, index]
    return is_assigned


def _draw_scatter(design: SimulationDesign, targets: Array, rng: np.random.Generator) -> Array:
    """Draw track effects with SD 1. With `same_tracks` it is exact, and orthogonal to `targets`."""
    effects = rng.normal(size=(len(targets), 1, design.tracks))
    if not design.same_tracks:
        return effects
    direction = normalize_vectors(targets)
    projection = (effects * direction).sum(axis=-1, keepdims=True)
    return normalize_vectors(effects - projection * direction) * np.sqrt(design.tracks - 2)


def ratings(
    design: SimulationDesign, study_count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return ratings (scales, studies, participants, tracks), NaN if unassigned, and targets."""
    is_assigned = assign_tracks(design, study_count, rng)
    shape = is_assigned.shape if design.as_paper else (study_count, 1, design.tracks)
    values, targets = [], []
    for effect in design.effects:
        if design.raw_targets:
            target = rng.uniform(*TARGET_RANGE, size=shape)
        else:
            target = normalize_vectors(rng.normal(size=shape)) * np.sqrt(design.tracks - 1)
        rating = (
            effect.slope * target
            + effect.sd_track * _draw_scatter(design, target, rng)
            + effect.sd_participant * rng.normal(size=(study_count, design.participants, 1))
            + effect.sd_residual * rng.normal(size=is_assigned.shape)
        )
        values.append(np.where(is_assigned, rating, np.nan))
        targets.append(target)
    return np.array(values), np.array(targets)


def compute_distance_p(values: Array, targets: Array, rng: np.random.Generator) -> Array:
    """Return the p of the distance permutation test for each study."""
    mean = np.nanmean(values, axis=(2, 3))[..., None]
    sd = np.nanstd(values, axis=(2, 3), ddof=1)[..., None]
    perceived = np.moveaxis((np.nanmean(values, axis=2) - mean) / sd, 0, -1)
    profiles = inference.standardize_profiles(np.moveaxis(targets[:, :, 0], 0, -1))
    distances = alignment.compute_euclidean_distances(perceived, profiles)
    # Track order is random in each study, so all can share one set of permutations.
    permutations = alignment.generate_permutations(values.shape[-1], PERMUTATION_COUNT, rng)
    mean_distances = alignment.compute_permuted_means(distances, permutations)
    return alignment.compute_upper_tail_p(-mean_distances)


def simulate_studies(
    design: SimulationDesign, study_count: int, seed: list[int], with_distance: bool
) -> Array:
    """Return p-values with a row per study: each scale's slope, then the distance test or NaN."""
    rng = np.random.default_rng(seed)
    values, targets = ratings(design, study_count, rng)
    p = np.full((study_count, len(values) + 1), np.nan)
    for index, (y, x) in enumerate(zip(values, targets, strict=True)):
        fit = mixed.fit_random_intercepts(y, x, reml=not design.as_paper)
        # `analyze` reports no p for a model that does not converge, so it counts as a miss.
        p[:, index] = np.where(fit.converged, fit.p if design.as_paper else fit.p_capped, 1)
    if with_distance and not design.as_paper:
        p[:, -1] = compute_distance_p(values, targets, rng)
    return p


def compute_rejection_rates(p: Array) -> tuple[Array, Array]:
    """Return each scale's power, unadjusted and Holm-adjusted, from (studies, scales) `p`."""
    return (p < ALPHA).mean(axis=0), (adjust_holm(p) < ALPHA).mean(axis=0)


def approximate_power(
    design: SimulationDesign, seed: int, unlimited: bool = False
) -> tuple[Array, Array]:
    """Return each scale's power, unadjusted and Holm-adjusted, without simulating ratings.

    In a balanced design the mixed model is nearly a regression of the track means on their
    targets, whose t needs only three draws. With `unlimited` participants that is exact.
    """
    rng = np.random.default_rng(seed)
    track_count, block_size = design.tracks, design.per_participant
    slope = np.array([effect.slope for effect in design.effects])
    participant_var, track_var, residual_var = np.square([e.sds for e in design.effects]).T
    shape = (APPROXIMATION_DRAW_COUNT // len(slope), len(slope))
    normal_draws = rng.normal(size=shape)
    target_var = (TARGET_RANGE[1] - TARGET_RANGE[0]) ** 2 / 12 if design.raw_targets else 1
    ratings_per_track = design.participants * block_size / track_count

    if design.as_paper:
        participant_df = design.participants / (1 + residual_var / (block_size * participant_var))
        track_df = track_count / (1 + residual_var / (ratings_per_track * track_var))
        df = design.participants * block_size - (participant_df + track_df)
        t = normal_draws + slope * np.sqrt(target_var * df / residual_var)
    else:
        # An incomplete block design, with recovery of between-participant information.
        efficiency = track_count * (block_size - 1) / (block_size * (track_count - 1))
        between_precision = (1 - efficiency) / (residual_var + block_size * participant_var)
        precision = ratings_per_track * (efficiency / residual_var + between_precision)
        noise = 1e-12 + (0 if unlimited else 1 / precision)
        df, squares = track_count - 2, np.full(shape, target_var * (track_count - 1.0))
        if design.raw_targets:
            # The sum of squares of uniform targets, matched in its mean and variance.
            relative_variance = 2 / (track_count - 1) - 1.2 / track_count
            squares *= rng.gamma(1 / relative_variance, relative_variance, shape)
        if design.same_tracks:
            scatter = noise * rng.noncentral_chisquare(df, df * track_var / noise, shape)
        else:
            noise = noise + track_var
            scatter = noise * rng.chisquare(df, shape)
        t = (slope * np.sqrt(squares) + normal_draws * np.sqrt(noise)) / np.sqrt(scatter / df)
    return compute_rejection_rates(inference.compute_two_sided_p(t, df))
