"""Distances from profiles to targets: each track's fit, and the permutation tests."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from analysis.core import inference
from analysis.core.formatting import format_list, format_number, format_p_value
from analysis.core.inference import TOLERANCE, Array, Unavailable, require_estimable
from analysis.core.names import TASTES, canonicalize_name
from analysis.core.report import Block, FigureBlock, Paragraph
from analysis.core.results import NOT_IN_JSON, tabulate_results
from analysis.perception.ratings import PairedProfiles
from analysis.perception.rendering import Columns, format_full_list, tabulate_rows
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.selection import find_main_tracks
from analysis.perception.statistics import alignment
from analysis.perception.statistics.availability import select_available
from analysis.perception.statistics.descriptives import pivot_profiles
from analysis.perception.statistics.slopes import Slope


@dataclass(frozen=True)
class TrackFit:
    """`distances` has perceived profiles in rows and targets in columns.

    `nearest_own` counts the tracks that are nearest to their own target. Its expectation under
    permutation, `nearest_own_by_chance`, exceeds 1 if tracks share a target.
    """

    scales: list[str]
    nearest_own: int
    nearest_own_restandardised: int
    nearest_own_by_chance: float
    per_track: pd.DataFrame
    confusions: pd.DataFrame
    distances: pd.DataFrame = field(metadata=NOT_IN_JSON)
    null_distances: Array = field(metadata=NOT_IN_JSON)


def _compute_track_fit(inputs: AnalysisInputs, profiles: PairedProfiles) -> TrackFit:
    has_variance = np.ptp(profiles.perceived, axis=0).max() > TOLERANCE
    require_estimable(has_variance, "The tracks' mean ratings do not differ.")
    ratings, names = inputs.ratings, inputs.ratings.tracks[profiles.tracks]
    z_distances = alignment.compute_euclidean_distances(profiles.perceived, profiles.target)
    restandardised = np.nan_to_num(inference.standardize_profiles(profiles.perceived))
    stretched_distances = alignment.compute_euclidean_distances(restandardised, profiles.target)
    table = {
        "track": names,
        "label": inputs.study.tracks["label"].to_numpy()[profiles.tracks],
        "listeners": ratings.listener_counts[profiles.tracks],
    }
    confusions = []
    for suffix, distances in (("", z_distances), ("_restandardised", stretched_distances)):
        rank, nearest = alignment.rank_diagonal(distances)
        table[f"distance{suffix}"] = np.diagonal(distances)
        table[f"rank{suffix}"] = rank
        table[f"nearest{suffix}"] = names[nearest]
        confusions += [
            (suffix.strip("_") or "z", names[row], names[nearest[row]], distances[row].min())
            for row in np.flatnonzero(rank > 1)
        ]
    is_nearest = z_distances <= z_distances.min(axis=1, keepdims=True) + TOLERANCE
    return TrackFit(
        scales=list(ratings.scales[profiles.scales]),
        nearest_own=int((table["rank"] == 1).sum()),
        nearest_own_restandardised=int((table["rank_restandardised"] == 1).sum()),
        nearest_own_by_chance=float(is_nearest.sum() / len(names)),
        per_track=pd.DataFrame(table),
        confusions=pd.DataFrame(confusions, columns=["means", "track", "heard_as", "distance"]),
        distances=pd.DataFrame(z_distances, index=names, columns=names),
        null_distances=alignment.compute_permuted_means(z_distances, inputs.track_permutations[1:]),
    )


class TrackFitSection(AnalysisSection):
    title = "Fit by track"
    report_part = "descriptives"

    tracks: TrackFit | Unavailable

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> TrackFitSection:
        return cls(inputs.try_estimator(partial(_compute_track_fit, inputs)))

    def build_tables(self, results: Results) -> Tables:
        if isinstance(fit := self.tracks, Unavailable):
            return {}
        matrix = fit.distances.rename_axis("perceived \\ target").reset_index()
        return {"per_track": fit.per_track, "confusions": fit.confusions, "distance_matrix": matrix}

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        from analysis.perception.figures import plots

        if isinstance(fit := self.tracks, Unavailable):
            return
        labels, track_count = results.track_labels, len(fit.per_track)
        targets = pivot_profiles(results.profiles, "target_z").loc[fit.distances.index, fit.scales]
        columns: Columns = {
            "Track": "label",
            "Distance": "distance",
            "Rank of own target": "rank",
            "Nearest target": lambda row: labels[row["nearest"]],
            "Rank, stretched": "rank_restandardised",
            "Nearest, stretched": lambda row: labels[row["nearest_restandardised"]],
            "Listeners": "listeners",
        }
        marker = "Dots mark" if track_count <= plots.MAX_NAMED_TRACKS else "The diagonal holds"
        yield Paragraph(
            f"{fit.nearest_own} of {track_count} tracks were heard nearest to their own target; "
            f"chance gives {round(fit.nearest_own_by_chance, 1):g}. Where means vary less than "
            "targets, tracks are drawn towards middling targets. With the means stretched "
            "(re-standardised) to the targets' spread, it is "
            f"{fit.nearest_own_restandardised} of {track_count}."
        )
        distances = fit.distances.to_numpy()
        yield FigureBlock(
            "distances",
            "Distance from each track as heard to every target; darker is nearer. "
            f"{marker} each track's own target. Tracks are grouped by their strongest target.",
            "Heat map of distances between heard and target profiles.",
            lambda: plots.plot_distance_matrix(distances, targets, fit.per_track["label"]),
        )
        tracks = fit.per_track.sort_values("distance")
        text_columns = ["Nearest target", "Nearest, stretched"]
        yield tabulate_rows("Tracks, best fit first", tracks, columns, text_columns=text_columns)


# Each measure's label in the report, and its distance function.
_MEASURES = {
    "euclidean": ("Euclidean", alignment.compute_euclidean_distances),
    "weighted": ("Weighted by listeners", alignment.compute_euclidean_distances),
    "cosine": ("Cosine", alignment.compute_cosine_distances),
    "mahalanobis": ("Mahalanobis", alignment.compute_mahalanobis_distances),
}


def get_only_slope(results: Results) -> Slope | None:
    """Return the slope of a study whose profiles have one scale. It replaces the pooled slope."""
    fit = results.tracks
    if isinstance(fit, Unavailable) or len(fit.scales) > 1:
        return None
    return select_available(results.mixed_model).get(fit.scales[0])


def _describe_omissions(inputs: AnalysisInputs, results: Results) -> list[str]:
    """Name the tracks and scales that have targets but are not in the permutation tests."""
    profiles, ratings = inputs.profiles, inputs.ratings
    # Taste scales suggest a missing --targets option. Other studies get no note about targets.
    if not results.has_targets and set(map(canonicalize_name, ratings.scales)) <= set(TASTES):
        return ["There are no targets, so no match is tested. --targets FILE gives them."]
    if isinstance(profiles, Unavailable):
        return []
    track_mask, scale_mask = find_main_tracks(inputs.study), np.isfinite(inputs.study.targets[0])
    track_mask[profiles.tracks] = scale_mask[profiles.scales] = False
    names_by_cause = {
        "the included listeners did not rate them on every scale": ratings.tracks[track_mask],
        "the ratings or the targets do not vary over 3 or more tracks": ratings.scales[scale_mask],
    }
    return [
        f"Left out of the tests on whole profiles because {cause}: {format_list(names)}."
        for cause, names in names_by_cause.items()
        if len(names)
    ]


class DistanceSection(AnalysisSection):
    """`permutation` tests the Euclidean distance. The effects section reports the finding."""

    title = "Distance test"
    report_part = "tests"

    permutation: alignment.DistanceTest | Unavailable
    mantel: alignment.MantelTest | Unavailable
    procrustes: alignment.ProcrustesTest | Unavailable
    pooled_slope: alignment.PooledSlope | Unavailable
    other_distances: dict[str, alignment.DistanceTest | Unavailable]

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> DistanceSection:
        permutations = inputs.track_permutations

        def run_test[T](test: Callable[[Array, Array, Array], T]) -> T | Unavailable:
            return inputs.try_estimator(lambda z: test(z.perceived, z.target, permutations))

        def run_distance_test(measure: str, pair: PairedProfiles) -> alignment.DistanceTest:
            listener_counts = inputs.ratings.listener_counts[pair.tracks, None]
            weights = listener_counts if measure == "weighted" else np.ones(1)
            distances = _MEASURES[measure][1](pair.perceived, pair.target)
            return alignment.run_distance_test(distances * weights / weights.mean(), permutations)

        tests = {name: inputs.try_estimator(partial(run_distance_test, name)) for name in _MEASURES}
        return cls(
            permutation=tests.pop("euclidean"),
            mantel=run_test(alignment.run_mantel_test),
            procrustes=run_test(alignment.run_procrustes_test),
            pooled_slope=run_test(alignment.fit_pooled_slope),
            other_distances=tests,
            notes=_describe_omissions(inputs, results),
        )

    @property
    def tests_by_measure(self) -> dict[str, alignment.DistanceTest | Unavailable]:
        return {"euclidean": self.permutation, **self.other_distances}

    def build_tables(self, results: Results) -> Tables:
        table = tabulate_results(self.tests_by_measure, "measure")
        return {"distance_tests": table} if results.has_targets else {}

    def describe_smallest_p(self) -> Iterable[str]:
        """Explain a permutation p at its minimum, where a mixed model reports a smaller p."""
        test = self.permutation
        if isinstance(test, alignment.DistanceTest) and test.p * (test.permutations + 1) <= 1.5:
            p = format_p_value(test.p)
            yield f"With {test.permutations:,} shuffles, no permutation p is below {p}."

    def describe_methods(self, results: Results) -> Iterable[str]:
        test, fit = self.permutation, results.tracks
        if isinstance(test, Unavailable) or isinstance(fit, Unavailable):
            return
        track_count, scope = len(fit.per_track), ""
        if track_count < results.n_tracks or fit.scales != results.scales:
            scales = format_full_list(fit.scales)
            scope = f" on {scales}, over the {track_count} tracks with complete ratings,"
        is_exhaustive = math.factorial(min(track_count, 20)) == test.permutations + 1
        count = f"all {test.permutations + 1:,}" if is_exhaustive else f"{test.permutations:,}"
        yield (
            "Ratings were z-scored per scale over all ratings and averaged per track. Targets were "
            "z-scored per scale over the tracks. The mean Euclidean distance between each track's "
            f"perceived and target profile was tested{scope} by permuting the targets ({count} "
            "permutations, one-sided); its effect size z uses the exact mean and SD of the "
            "permutation distribution."
        )
        shape_tests = {
            "a Mantel test (Pearson, upper tail)": self.mantel,
            "symmetric Procrustes analysis (PROTEST)": self.procrustes,
        }
        if test_names := select_available(shape_tests):
            yield f"The two configurations were compared by {format_list(test_names)}."
        pooled = self.pooled_slope
        if isinstance(pooled, alignment.PooledSlope) and not get_only_slope(results):
            yield (
                "A slope pooled over scales was fitted to the track means, with a two-sided "
                f"permutation p{' and the interval that inverts it' * math.isfinite(pooled.low)}."
            )

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        from analysis.perception.figures import plots

        test, fit = self.permutation, results.tracks
        if isinstance(test, Unavailable) or isinstance(fit, Unavailable):
            return
        table = tabulate_results(select_available(self.tests_by_measure), "measure")
        columns: Columns = {
            "Measure": lambda row: _MEASURES[row["measure"]][0],
            "Observed": "observed",
            "z": "z",
            "p": "p",
            "Null mean": "null_mean",
            "Null SD": "null_sd",
        }
        yield FigureBlock(
            "null_distribution",
            f"The mean distance in {test.permutations:,} shuffles of the targets among the tracks.",
            f"Histogram of shuffled distances around {format_number(test.null_mean)}, with the "
            f"observed {format_number(test.observed)} marked.",
            lambda: plots.plot_null_distribution(fit.null_distances, test.observed),
        )
        yield tabulate_rows("The distance, and other ways to measure it", table, columns)
        note = "The Euclidean distance is the main test; the others are unadjusted checks on it."
        yield Paragraph(f"{note} The null's mean and SD are exact.", "aside")
        for check in self.other_distances.values():
            if isinstance(check, Unavailable):
                yield Paragraph(check.reason, "aside")
