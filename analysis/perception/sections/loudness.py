"""Loudness as an alternative explanation of the ratings."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.core import inference
from analysis.core.formatting import format_interval, format_list, format_number, format_p_statement
from analysis.core.inference import ALPHA, Unavailable, require_estimable
from analysis.core.report import Block, Paragraph
from analysis.perception.ratings import build_paired_profiles
from analysis.perception.rendering import build_correlation_block
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.statistics.alignment import (
    MantelTest,
    generate_permutations,
    run_mantel_test,
)


@dataclass(frozen=True)
class Loudness:
    """`scales` has Pearson's r between loudness and each scale's track means."""

    n_tracks: int
    lowest_lufs: float
    highest_lufs: float
    scales: pd.DataFrame
    partial_mantel: MantelTest | Unavailable


def _correlate_loudness(inputs: AnalysisInputs) -> Loudness:
    ratings, cells, options = inputs.ratings, inputs.ratings.cells, inputs.options
    lufs = inputs.study.tracks["loudness_lufs"].to_numpy()
    scale_mask = cells.has_variance
    track_mask = np.isfinite(lufs) & ratings.rated_tracks & cells.count[:, scale_mask].all(axis=1)
    lufs = lufs[track_mask]
    require_estimable(len(lufs) >= 4, "Loudness is known for fewer than 4 of the rated tracks.")
    require_estimable(np.ptp(lufs) > 0.5, "The tracks are equally loud, to within 0.5 LU.")
    require_estimable(scale_mask.any(), "The ratings do not vary.")
    tests = inference.compute_correlation_tests(cells.means[np.ix_(track_mask, scale_mask)].T, lufs)

    def compute_partial_mantel() -> MantelTest:
        pair = build_paired_profiles(cells[track_mask], inputs.study.targets[track_mask])
        permutations = generate_permutations(len(pair.tracks), options.permutations, options.seed)
        return run_mantel_test(pair.perceived, pair.target, permutations, lufs[pair.tracks, None])

    scales = pd.DataFrame({"scale": ratings.scales[scale_mask], **tests})
    mantel = inference.try_estimate(compute_partial_mantel)
    return Loudness(len(lufs), float(lufs.min()), float(lufs.max()), scales, mantel)


class LoudnessSection(AnalysisSection):
    title = "Loudness"
    report_part = "checks"

    loudness: Loudness

    @classmethod
    def is_applicable(cls, inputs: AnalysisInputs, results: Results) -> bool:
        return np.isfinite(inputs.study.tracks["loudness_lufs"]).any()

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> LoudnessSection:
        return cls(_correlate_loudness(inputs))

    def build_tables(self, results: Results) -> Tables:
        return {"loudness": self.loudness.scales}

    def describe_findings(self, results: Results) -> Iterable[str]:
        tests = self.loudness.scales
        scales = format_list(tests["scale"][tests["p_holm"] < ALPHA])
        return [f"The tracks' loudness also goes with the ratings for {scales}."] if scales else []

    def describe_methods(self, results: Results) -> Iterable[str]:
        has_mantel = isinstance(self.loudness.partial_mantel, MantelTest)
        clause = " and held constant in a partial Mantel test" * has_mantel
        return [f"Loudness (LUFS) was correlated with each scale's track means{clause}."]

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        loudness = self.loudness
        bounds = format_interval(loudness.lowest_lufs, loudness.highest_lufs, 1)
        paragraph = f"The loudness of {loudness.n_tracks} tracks runs from {bounds} LUFS."
        if isinstance(mantel := loudness.partial_mantel, MantelTest):
            r = f"{format_number(mantel.r, 3)} ({format_p_statement(mantel.p)})"
            paragraph += f" With loudness held constant, Mantel r is {r}."
        elif results.has_targets:
            paragraph += f" There is no partial Mantel test. {mantel.reason}"
        table = build_correlation_block("Loudness against the track means", loudness.scales)
        return [Paragraph(paragraph), table]
