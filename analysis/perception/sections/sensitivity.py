"""The main tests without flagged participants, within groups, and with each track left out."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from analysis.core import formatting
from analysis.core.formatting import format_count, format_interval, format_list, format_number
from analysis.core.inference import ALPHA, Array, try_estimate
from analysis.core.progress import track_progress
from analysis.core.report import Block, Paragraph
from analysis.perception.ratings import CellSums, PairedProfiles, build_paired_profiles
from analysis.perception.rendering import Columns, tabulate_rows
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results
from analysis.perception.statistics import alignment
from analysis.perception.statistics.alignment import DistanceTest, MantelTest
from analysis.perception.statistics.availability import select_available, try_estimate_row
from analysis.perception.statistics.slopes import fit_slopes

_LEAVE_OUT_PERMUTATIONS = 999
# Above this, Mantel's p and the mixed models are not repeated for each left-out track: their total
# cost is at least cubic in the track count, and one track has little influence.
_MAX_FULL_REPEAT_TRACKS = 50
_COLUMNS = [
    *("kind", "subset", "n_participants", "n_tracks", "distance", "z", "p", "mantel_r"),
    *("mantel_p", "m2", "procrustes_p", "pooled_slope", "pooled_p", "permutations", "reason"),
]
_KIND_PHRASES = {
    "without_flagged": "without flagged listeners",
    "group": "within each group of listeners",
    "without_track": "with each track left out",
}


def _repeat_tests(inputs: AnalysisInputs, subsets: Mapping[tuple[str, str], Array]) -> pd.DataFrame:
    """Return a row per repeat. `subsets` maps (kind, name) to a mask over the participants.

    Each repeat standardises its own ratings and targets, as a study of that subset would.
    """
    ratings, targets, options = inputs.ratings, inputs.study.targets, inputs.options
    get_permutations = cache(partial(alignment.generate_permutations, seed=options.seed))

    def run_profile_tests(
        cells: CellSums, targets: Array, permutation_count: int, with_mantel_p: bool = True
    ) -> dict[str, Any]:
        profiles = build_paired_profiles(cells, targets)
        pair = profiles.perceived, profiles.target
        permutations = get_permutations(len(profiles.tracks), permutation_count)
        distances = alignment.compute_euclidean_distances(*pair)
        distance = alignment.run_distance_test(distances, permutations)
        procrustes = alignment.run_procrustes_test(*pair, permutations)
        pooled_slope = alignment.fit_pooled_slope(*pair, permutations)
        row = {**vars(distance), "distance": distance.observed, "n_tracks": len(profiles.tracks)}
        row |= {"m2": procrustes.m2, "procrustes_p": procrustes.p}
        row |= {"pooled_slope": pooled_slope.beta, "pooled_p": pooled_slope.p}
        mantel_permutations = permutations if with_mantel_p else permutations[:1]
        mantel = try_estimate(alignment.run_mantel_test, *pair, mantel_permutations)
        if isinstance(mantel, MantelTest):
            row |= {"mantel_r": mantel.r, "mantel_p": mantel.p if with_mantel_p else np.nan}
        return row

    def run_all_tests(rating_mask: Array, permutation_count: int) -> dict[str, Any]:
        subset = ratings.select_rows(rating_mask)
        row = try_estimate_row(run_profile_tests, subset.cells, targets, permutation_count)
        for scale, slope in select_available(fit_slopes(subset, targets)).items():
            row |= {f"slope:{scale}": slope.beta, f"p_holm:{scale}": slope.p_holm}
        return {"n_participants": len(subset.participants), **row}

    rows = []
    steps = track_progress(subsets.items(), len(subsets), "Subgroups", inputs.progress)
    for (kind, name), mask in steps:
        row = run_all_tests(mask[ratings.participant_index], options.permutations)
        rows.append({"kind": kind, "subset": name, **row})
    tracks = np.flatnonzero(ratings.rated_tracks)
    permutation_count = min(options.permutations, _LEAVE_OUT_PERMUTATIONS)
    for track in track_progress(tracks, len(tracks), "Leaving out each track", inputs.progress):
        if len(tracks) <= _MAX_FULL_REPEAT_TRACKS:
            row = run_all_tests(ratings.track_index != track, permutation_count)
        else:
            indices = tracks[tracks != track]
            run_tests = partial(run_profile_tests, ratings.cells[indices], with_mantel_p=False)
            row = try_estimate_row(run_tests, targets[indices], permutation_count)
        rows.append({"kind": "without_track", "subset": ratings.tracks[track], **row})
    table = pd.DataFrame(rows)
    table = table.reindex(columns=[*_COLUMNS, *table.filter(like=":")])
    return table.astype(dict.fromkeys(["n_participants", "n_tracks", "permutations"], "Int64"))


class SensitivitySection(AnalysisSection):
    title = "Sensitivity"
    report_part = "checks"
    summary_part = "repeats"

    sensitivity: pd.DataFrame

    @classmethod
    def is_applicable(cls, inputs: AnalysisInputs, results: Results) -> bool:
        return inputs.options.include_sensitivity and isinstance(inputs.profiles, PairedProfiles)

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> SensitivitySection:
        flags, subsets = results.quality.flags, {}
        if (is_flagged := inputs.participants.isin(flags["participant"])).any():
            subsets["without_flagged", "Without flagged people"] = ~is_flagged
        for masks in inputs.group_masks.values():
            subsets |= {("group", group): mask for group, mask in masks.items()}
        return cls(_repeat_tests(inputs, subsets))

    @property
    def participant_subsets(self) -> pd.DataFrame:
        return self.sensitivity[self.sensitivity["kind"] != "without_track"]

    def describe_verdict_changes(self, test: DistanceTest) -> Iterable[str]:
        """Name the omissions whose p is on the other side of ALPHA from that of the main `test`."""
        table = self.sensitivity
        table = table[(table["kind"] != "group") & (table["permutations"] >= 1 / ALPHA)]
        changed_rows = table[(table["p"] < ALPHA) != (test.p < ALPHA)]
        causes = changed_rows["subset"].where(
            changed_rows["kind"] == "without_track", "flagged people"
        )
        if names := format_list(causes, 5):
            clause = ", each left out in turn" * (len(changed_rows) > 1)
            yield f"The distance test's verdict changes without {names}{clause}."

    def describe_methods(self, results: Results) -> Iterable[str]:
        phrases = self.sensitivity.dropna(subset="p")["kind"].map(_KIND_PHRASES).unique()
        return [f"The main tests were repeated {format_list(phrases)}."] if len(phrases) else []

    def format_summary(self, results: Results) -> Iterable[str]:
        for row in self.participant_subsets.itertuples():
            p = formatting.format_p_statement(row.p)
            estimate = f"distance {format_number(row.distance)}, {p}."
            outcome = row.reason if isinstance(row.reason, str) else estimate
            yield f"{row.subset} ({format_count(row.n_participants, 'listener')}): {outcome}"

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        test_columns: Columns = {
            "Distance": "distance",
            "p": "p",
            "Pooled slope": "pooled_slope",
            "Its p": "pooled_p",
            "Mantel r": "mantel_r",
            "Mantel p": "mantel_p",
            "m²": "m2",
            "PROTEST p": "procrustes_p",
        }
        if len(subsets := self.participant_subsets):
            columns = {"Listeners": "subset", "n": "n_participants"} | test_columns
            yield tabulate_rows("The main tests in subsets of listeners", subsets, columns)
            note = (
                "Fewer listeners give noisier means and so a worse fit. A result in one group and "
                "none in another is not evidence of a difference"
                + (", which is tested under Groups." if results.options.by else ".")
            )
            yield Paragraph(note, "aside")
            for row in subsets.dropna(subset="reason").itertuples():
                yield Paragraph(f"{row.subset}. {row.reason}", "aside")
        if len(tracks := self.sensitivity.drop(subsets.index).dropna(subset="p")):
            distances = tracks["distance"]
            paragraph = (
                "With each track left out in turn, the distance runs from "
                f"{format_interval(distances.min(), distances.max())}, and p is below {ALPHA} in "
                f"{(tracks['p'] < ALPHA).sum()} of {len(tracks)} repeats "
                f"({tracks['permutations'].max():,} permutations each). "
            )
            if results.n_tracks > _MAX_FULL_REPEAT_TRACKS:
                paragraph += f"Above {_MAX_FULL_REPEAT_TRACKS} tracks, "
                paragraph += "Mantel's p and the models are not repeated."
                del test_columns["Mantel p"]
            else:
                paragraph += "sensitivity.csv adds each scale's slope."
            columns = {"Without": lambda row: results.track_labels[row["subset"]], **test_columns}
            yield Paragraph(paragraph)
            caption = "The main tests without each track"
            yield tabulate_rows(caption, tracks, columns, is_collapsed=True)
