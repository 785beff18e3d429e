"""Contrasts between the matched and control conditions, with tracks as units."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.core import inference
from analysis.core.export_schema import CONDITIONS
from analysis.core.inference import TOLERANCE, Array, require_estimable
from analysis.perception.ratings import Ratings, build_paired_profiles
from analysis.perception.statistics import alignment

MIN_CONDITION_TRACKS = 3


@dataclass(frozen=True)
class ConditionComparison:
    """Distances to the target, with all conditions standardised together and tracks as units.

    A track with average ratings is near every target, so `contrasts` compare
    `relative_distance`: `distance` (to its own target) minus `baseline` (the mean to its
    condition's other targets).
    """

    means: pd.DataFrame
    contrasts: pd.DataFrame
    tracks: pd.DataFrame


def _compute_pseudovalues(distances: Array) -> Array:
    """Return jackknife pseudovalues of the mean diagonal minus the mean off-diagonal distance.

    The tracks' relative distances share targets and are dependent; these are nearly independent.
    """
    n, diagonal = len(distances), np.diagonal(distances)
    off_diagonal_sum = distances.sum() - diagonal.sum()
    reduced_sums = off_diagonal_sum - (distances.sum(axis=0) + distances.sum(axis=1) - 2 * diagonal)
    jackknife_estimates = (diagonal.sum() - diagonal) / (n - 1) - reduced_sums / ((n - 1) * (n - 2))
    return n * (diagonal.mean() - off_diagonal_sum / (n * (n - 1))) - (n - 1) * jackknife_estimates


def _estimate_contrast(a: pd.Series, b: pd.Series) -> dict[str, float | str]:
    """Estimate mean(a) − mean(b). The test is paired if both have the same unique target index."""
    is_paired = a.index.is_unique and len(a) == len(b) and set(a.index) == set(b.index)
    samples = [a - b] if is_paired else [a, b]
    variances = np.array([sample.var() / len(sample) for sample in samples])
    dfs = np.array([len(sample) - 1 for sample in samples])
    variance = variances.sum() if variances.sum() > TOLERANCE else np.nan
    return {
        "test": "paired t" if is_paired else "Welch t",
        "difference": a.mean() - b.mean(),
        "se": np.sqrt(variance),
        "df": 1 / ((variances / variance) ** 2 / dfs).sum(),
    }


def compare_conditions(ratings: Ratings, targets: Array, condition: Array) -> ConditionComparison:
    """Compare the relative distances of each pair of conditions. `condition` has one per track."""
    profiles = build_paired_profiles(ratings.cells, targets)
    matrix = alignment.compute_euclidean_distances(profiles.perceived, profiles.target)
    condition = condition[profiles.tracks]
    target_index = np.unique(profiles.target, axis=0, return_inverse=True)[1]
    is_baseline_pair = (condition[:, None] == condition) & ~np.eye(len(matrix), dtype=bool)
    baseline = inference.divide_or_nan(
        (matrix * is_baseline_pair).sum(axis=1), is_baseline_pair.sum(axis=1)
    )
    distances = {"distance": np.diagonal(matrix), "baseline": baseline}
    distances["relative_distance"] = distances["distance"] - baseline
    tracks = pd.DataFrame({"track": ratings.tracks[profiles.tracks], "condition": condition})
    tracks = tracks.assign(listeners=ratings.listener_counts[profiles.tracks], **distances)
    names = list(dict.fromkeys([*CONDITIONS, *condition]))
    rows_by_condition = {name: np.flatnonzero(condition == name) for name in names}
    pseudovalues = {
        name: pd.Series(_compute_pseudovalues(matrix[np.ix_(rows, rows)]), target_index[rows])
        for name, rows in rows_by_condition.items()
        if len(rows) >= MIN_CONDITION_TRACKS and np.ptp(target_index[rows])
    }
    require_estimable(
        len(pseudovalues) >= 2,
        f"Comparing conditions needs two of them with at least {MIN_CONDITION_TRACKS} tracks "
        "each, whose targets differ.",
    )
    contrasts = pd.DataFrame(
        {"first": first, "second": second, **_estimate_contrast(a, b)}
        for (first, a), (second, b) in itertools.combinations(pseudovalues.items(), 2)
    ).dropna(subset="se")
    require_estimable(len(contrasts), "The tracks' distances do not vary within the conditions.")
    by_condition = tracks.groupby("condition")
    means = by_condition[list(distances)].mean().assign(n_tracks=by_condition.size())
    tests = inference.compute_t_tests(*contrasts[["difference", "se", "df"]].to_numpy().T)
    means = means.loc[[name for name in names if name in means.index]]
    return ConditionComparison(means.reset_index(), contrasts.assign(**tests), tracks)
