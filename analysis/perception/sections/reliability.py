"""Agreement among listeners, and the highest and lowest track on each scale without a slope.

For a study without targets, these are the finding.
"""

import math
from collections.abc import Iterable

import pandas as pd

from analysis.core import formatting
from analysis.core.cells import align_columns
from analysis.core.formatting import format_holm_p, format_interval, format_list, format_number
from analysis.core.inference import ALPHA, TOLERANCE, Unavailable
from analysis.core.report import Block, Paragraph
from analysis.core.results import tabulate_results
from analysis.perception import rendering
from analysis.perception.rendering import Columns, describe_reasons, format_full_list
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.sections.profiles import get_mean_digits, select_ranked_rows
from analysis.perception.statistics import reliability
from analysis.perception.statistics.availability import select_available
from analysis.perception.statistics.reliability import SPLIT_COUNT, NoiseCeiling, Reliability


def _format_tracks_with_mean(tracks: pd.DataFrame, mean: float, digits: int) -> str:
    tied_tracks = tracks[(tracks["mean"] - mean).abs() < TOLERANCE]
    low, high = tied_tracks[["mean_low", "mean_high"]].iloc[0]
    # The intervals of two different means can overlap, so a pair gets that of its difference.
    has_interval = len(tied_tracks) == 1 and math.isfinite(low) and len(tracks) > 2
    clause = f", 95% interval {format_interval(low, high, digits)}" if has_interval else ""
    return f"{format_list(tied_tracks['label'], 3)} (mean {format_number(mean, digits)}{clause})"


def _describe_f_test(tracks: pd.DataFrame, test: Reliability, test_count: int, digits: int) -> str:
    verdict = "The tracks differ" if test.p_holm < ALPHA else "The tracks may differ only by chance"
    if test.df1 < len(tracks) - 1:
        verdict = f"Within each set of tracks that share listeners, t{verdict[1:]}"
    evidence = f"F({test.df1}, {test.df2}) = {format_number(test.F, 1)}"
    evidence += f", {format_holm_p(test.p_holm, test_count)}"
    if len(tracks) == 2:
        labels, values = list(tracks["label"]), [test.difference, test.low_holm, test.high_holm]
        if test.difference < 0:
            labels, values = labels[::-1], [-test.difference, -test.high_holm, -test.low_holm]
        is_subset = abs(test.difference + tracks["mean"].diff().iloc[1]) > 1e-6
        return (
            f"{verdict}: {'among those who rated both, ' * int(is_subset)}{' minus '.join(labels)} "
            f"is {format_number(values[0], digits)} (95% interval "
            f"{format_interval(values[1], values[2], digits)}, {evidence})."
        )
    if test.p_holm < ALPHA and math.isfinite(test.icc_mean):
        icc = format_number(test.icc_mean)
        return f"{verdict} ({evidence}), and the means' reliability is {icc} out of 1."
    return f"{verdict} ({evidence})."


class ReliabilitySection(AnalysisSection):
    title = "Reliability"
    report_part = "checks"

    reliability: dict[str, Reliability | Unavailable]
    noise_ceiling: NoiseCeiling | Unavailable

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> ReliabilitySection:
        seed = inputs.options.seed
        estimates = reliability.estimate_reliabilities(inputs.ratings, seed)
        estimator, scales = reliability.estimate_noise_ceiling, list(estimates.values())
        return cls(estimates, inputs.try_estimator(lambda pair: estimator(pair, scales, seed)))

    @property
    def tested_scales(self) -> dict[str, Reliability]:
        return select_available(self.reliability)

    def build_tables(self, results: Results) -> Tables:
        return {"reliability": tabulate_results(self.reliability, "scale")}

    def describe_agreement(self) -> str:
        if not (tests := self.tested_scales):
            return "These ratings cannot test whether listeners agree on how the tracks differ."
        significant = [scale for scale, test in tests.items() if test.p_holm < ALPHA]
        nonsignificant = format_list((scale for scale in tests if scale not in significant), 8)
        untested = format_list((scale for scale in self.reliability if scale not in tests), 8)
        if scales := format_list(significant, 8):
            claim = f"Listeners agreed better than chance on how the tracks differ for {scales}"
            claim += f"; that was not shown for {nonsignificant}" if nonsignificant else ""
        else:
            claim = "There is no evidence that listeners agree on how the tracks differ"
            claim += f" for {nonsignificant}" if untested else ""
        return f"{claim}; it could not be tested for {untested}." if untested else f"{claim}."

    def describe_rankings(self, results: Results) -> Iterable[str]:
        """Yield the highest and lowest track and the F test for each scale without a slope."""
        digits, tests = get_mean_digits(results), self.tested_scales
        for scale, tracks in select_ranked_rows(results).groupby("scale", sort=False):
            low, high = tracks["mean"].min(), tracks["mean"].max()
            top, bottom = (_format_tracks_with_mean(tracks, mean, digits) for mean in (high, low))
            sentence = f"Highest for {scale}: {top}. Lowest: {bottom}."
            if high - low < TOLERANCE:
                subject = "every track's" if len(tracks) > 1 else "the only track's"
                sentence = f"For {scale}, {subject} mean is {format_number(high, digits)}."
            if scale in tests:
                sentence += f" {_describe_f_test(tracks, tests[scale], len(tests), digits)}"
            yield sentence

    def build_headlines(self, results: Results) -> Iterable[str]:
        if results.has_targets:
            return
        yield self.describe_agreement()
        track_counts = results.profiles.groupby("scale")["mean"].count()
        if any(test.df1 < track_counts[scale] - 1 for scale, test in self.tested_scales.items()):
            yield "Sets of tracks that share no listeners were not compared with each other."

    def describe_findings(self, results: Results) -> Iterable[str]:
        return [] if results.has_targets else self.describe_rankings(results)

    def describe_methods(self, results: Results) -> Iterable[str]:
        if not (tests := self.tested_scales):
            return
        estimators = []
        if any(math.isfinite(test.icc_mean) for test in tests.values()):
            estimators.append("by intraclass correlations from REML variance components")
        if any(math.isfinite(test.split_half) for test in tests.values()):
            estimators.append(f"by {SPLIT_COUNT} random split halves (Spearman–Brown)")
        if estimators:
            yield f"Reliability was estimated {format_list(estimators)}."
        method = f"an F test that allows for listeners{rendering.format_holm_clause(len(tests))}"
        yield f"Whether the tracks differ was tested by {method}."
        if scales := [scale for scale, test in tests.items() if test.uses_rounding_error]:
            yield (
                f"For {format_full_list(scales)}, the ratings left no residual, so the variance of "
                "rounding to the scale's points was used as the error variance."
            )

    def describe_unavailable(self, results: Results) -> Iterable[str]:
        if not results.has_targets:
            yield from describe_reasons("No agreement was computed for", self.reliability, 40)

    def format_summary(self, results: Results) -> Iterable[str]:
        rows = [["Agreement (ICC)", "one listener", "track means", "p (Holm)"]]
        for scale, test in self.tested_scales.items():
            iccs = map(format_number, (test.icc_single, test.icc_mean))
            rows.append([scale, *iccs, formatting.format_p_value(test.p_holm)])
        return ["", *align_columns(rows)] if self.tested_scales and not results.has_targets else []

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        columns: Columns = {
            "Scale": "scale",
            "ICC, one listener": "icc_single",
            "ICC, track means": "icc_mean",
            "p (Holm)": "p_holm",
            "Split-half": "split_half",
        }
        if results.has_targets:
            columns["Highest r with a target"] = "ceiling_r"
        if self.tested_scales:
            table = tabulate_results(self.reliability, "scale")
            note = (
                "An ICC is the share of the variation that is real differences among tracks: in "
                "one listener's ratings, or in the track means. p tests whether the tracks differ "
                "at all."
            )
            yield rendering.tabulate_rows("Agreement among listeners (0 to 1)", table, columns)
            yield Paragraph(note, "aside")
        yield from map(Paragraph, describe_reasons("No test for", self.reliability, 12))
        if isinstance(ceiling := self.noise_ceiling, NoiseCeiling):
            yield Paragraph(
                "Noise ceiling: even if the targets described the tracks perfectly, ratings this "
                f"reliable would give, on average, a distance of {format_number(ceiling.distance)} "
                f"({format_number(ceiling.distance_without_noise)} without noise, given the "
                f"means' spread), a Mantel r of {format_number(ceiling.mantel_r)} and an m² of "
                f"{format_number(ceiling.m2)}."
            )
