"""Effect sizes, and the finding on whether the ratings match the targets.

The finding rests on the distance test and the signed slopes: Mantel and Procrustes ignore
direction.
"""

import math
from collections.abc import Iterable
from functools import cached_property, partial

import pandas as pd

from analysis.core.cells import align_columns, make_estimate_cell, make_number_cell
from analysis.core.formatting import format_interval, format_list, format_number, format_p_statement
from analysis.core.inference import ALPHA, Unavailable
from analysis.core.report import Block, Paragraph
from analysis.perception import rendering
from analysis.perception.rendering import Columns, describe_reasons, format_estimates, tabulate_rows
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.sections.distance import DistanceSection, get_only_slope
from analysis.perception.sections.reliability import ReliabilitySection
from analysis.perception.sections.sensitivity import SensitivitySection
from analysis.perception.sections.slopes import SLOPE_PREFIX, SlopesSection
from analysis.perception.statistics import alignment, bootstrap
from analysis.perception.statistics.alignment import DistanceTest, PooledSlope, ProcrustesTest
from analysis.perception.statistics.availability import select_available
from analysis.perception.statistics.descriptives import pivot_profiles

# The label, the test in `DistanceSection`, the test's field, and the field in `FitIntervals`.
_FIT_STATISTICS = (
    ("Mean distance", "permutation", "observed", "distance"),
    ("Mantel r", "mantel", "r", "mantel_r"),
    ("Procrustes m²", "procrustes", "m2", "m2"),
)
_PRECISION_NOTE = (
    "These intervals show how far other listeners would move each value for the same tracks, and "
    "do not test the match. Noise in the track means worsens all three, so the intervals lean "
    "towards the corrected value, which unlimited listeners would give."
)


def _group_scales_by_outcome(results: Results) -> tuple[list[str], list[str], list[str]]:
    """Return the scales with a significant positive slope, a significant negative one, or none."""
    slopes = select_available(results.mixed_model)
    significant = {scale: slope.beta for scale, slope in slopes.items() if slope.p_holm < ALPHA}
    return (
        [scale for scale, beta in significant.items() if beta > 0],
        [scale for scale, beta in significant.items() if beta < 0],
        [scale for scale in slopes if scale not in significant],
    )


def _get_overall_slope(results: Results) -> PooledSlope | Unavailable:
    """Return the pooled slope or, with one scale, that scale's slope with its Holm interval."""
    if slope := get_only_slope(results):
        return PooledSlope(slope.beta, slope.low_holm, slope.high_holm, slope.p_holm)
    return results.pooled_slope


def _is_match_confirmed(results: Results, test: DistanceTest) -> bool:
    """Require a significant `test` and a positive slope, which with one scale is significant."""
    slope = _get_overall_slope(results)
    if test.p >= ALPHA or isinstance(slope, Unavailable):
        return False
    return slope.beta > 0 and (slope.p < ALPHA or not get_only_slope(results))


def _has_match_evidence(results: Results, test: DistanceTest) -> bool:
    """Return whether `test` is significant, or the overall slope is significantly positive."""
    slope = _get_overall_slope(results)
    return test.p < ALPHA or (isinstance(slope, PooledSlope) and slope.low > 0)


def _is_alpha_unreachable(results: Results, test: DistanceTest) -> bool:
    """Return whether at least ALPHA of all permutations only swap equal targets, and so tie."""
    fit = results.tracks
    if test.p < ALPHA or isinstance(fit, Unavailable):
        return False
    targets = pivot_profiles(results.profiles, "target")
    multiplicities = targets.loc[fit.per_track["track"], fit.scales].value_counts()
    tie_count = math.prod(map(math.factorial, multiplicities))
    return tie_count / math.factorial(len(fit.per_track)) >= ALPHA


def _build_headline(results: Results) -> str:
    test = results.permutation
    positive, negative, nonsignificant = _group_scales_by_outcome(results)
    if isinstance(test, Unavailable) and not (positive or negative or nonsignificant):
        reliability = results.get_section(ReliabilitySection)
        agreement = f" {reliability.describe_agreement()}" if reliability.tested_scales else ""
        return f"These data cannot test whether the ratings match the targets.{agreement}"
    clauses = [f"rose with the target for {format_list(positive)}"] if positive else []
    clauses += [f"ran against the target for {format_list(negative)}"] if negative else []
    ending = f", but ratings {' and '.join(clauses)}." if clauses else "."
    if isinstance(test, Unavailable) or _is_alpha_unreachable(results, test):
        return f"These data cannot test the overall match to the targets{ending}"
    if _is_match_confirmed(results, test):
        claim = "Listeners' ratings matched the tracks' targets better than chance"
        if negative:
            return f"{claim} overall, but ran against them for {format_list(negative)}."
        if nonsignificant and not positive:
            return f"{claim} overall, though no scale shows it on its own."
        return f"{claim}."
    if _has_match_evidence(results, test):
        return f"The evidence of an overall match is inconclusive{ending}"
    if clauses:
        return f"There is no evidence of an overall match{ending}"
    return "There is no evidence that listeners' ratings match the tracks' targets."


def _describe_overall_slope(results: Results, test: DistanceTest) -> Iterable[str]:
    """Relate the overall slope to the distance `test`, unless they confirm a match."""
    slope = _get_overall_slope(results)
    if isinstance(slope, Unavailable) or _is_match_confirmed(results, test):
        return
    name = "slope" if get_only_slope(results) else "pooled slope"
    bounds = format_interval(slope.low, slope.high)
    evidence = f"{format_number(slope.beta)}, 95% interval {bounds}, {format_p_statement(slope.p)}"
    if test.p < ALPHA:
        yield f"The distance test is significant, but the {name} does not confirm it ({evidence})."
    elif slope.low > 0:
        yield f"The {name} is positive ({evidence}), but the distance test does not confirm it."
    elif slope.high < 0:
        yield f"The {name} is negative ({evidence})."
    elif not math.isinf(slope.low):
        yield f"That is not proof of no match: the data fit a {name} anywhere from {bounds}."


def _describe_qualifications(results: Results, test: DistanceTest) -> Iterable[str]:
    mantel, is_unmatched = results.mantel, not _has_match_evidence(results, test)
    if is_unmatched and isinstance(mantel, alignment.MantelTest) and mantel.p < ALPHA:
        yield (
            f"Tracks with similar targets were rated similarly (Mantel "
            f"{format_p_statement(mantel.p)}), but that also happens when scales are swapped or "
            "reversed. Check their order and direction."
        )
    if _is_alpha_unreachable(results, test):
        yield (
            "With so few tracks, or so few different targets, the distance test cannot reach "
            "p < 0.05, whatever the ratings."
        )
    if isinstance(sensitivity := results.sections[SensitivitySection], SensitivitySection):
        yield from sensitivity.describe_verdict_changes(test)


class EffectsSection(AnalysisSection):
    """`intervals` hold the tracks fixed, so they are never shown beside a p-value."""

    title = "Effect sizes"

    intervals: bootstrap.FitIntervals | Unavailable

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> EffectsSection:
        if isinstance(errors := inputs.bootstrap_errors, Unavailable):
            return cls(errors)
        estimator = partial(bootstrap.compute_fit_intervals, inputs.ratings, errors=errors)
        return cls(inputs.try_estimator(estimator))

    @cached_property
    def precision_table(self) -> pd.DataFrame:
        rows = [
            {"effect": label, **vars(getattr(self.intervals, interval_field))}
            for label, _, _, interval_field in _FIT_STATISTICS
            if not isinstance(self.intervals, Unavailable)
        ]
        return pd.DataFrame(rows, columns=["effect", "estimate", "corrected", "low", "high"])

    def build_effect_table(self, results: Results) -> pd.DataFrame:
        """Return a row per effect. An interval inverts the row's p, which for a scale is Holm's."""
        rows = []
        for label, test_field, value_field, interval_field in _FIT_STATISTICS:
            if not isinstance(test := getattr(results, test_field), Unavailable):
                row = {"effect": label, "estimate": getattr(test, value_field), "p": test.p}
                if not isinstance(self.intervals, Unavailable):
                    row["corrected"] = getattr(self.intervals, interval_field).corrected
                rows.append(row)
        if isinstance(pooled := results.pooled_slope, PooledSlope) and not get_only_slope(results):
            rows.append({**vars(pooled), "effect": "Pooled slope", "estimate": pooled.beta})
        for scale, slope in select_available(results.mixed_model).items():
            row = {"effect": SLOPE_PREFIX + scale, "scale": scale, "estimate": slope.beta}
            rows.append({**row, "low": slope.low_holm, "high": slope.high_holm, "p": slope.p_holm})
        columns = ["effect", "scale", "estimate", "corrected", "low", "high", "p"]
        return pd.DataFrame(rows, columns=columns)

    def build_tables(self, results: Results) -> Tables:
        if not results.has_targets:
            return {}
        return {"effects": self.build_effect_table(results), "intervals": self.precision_table}

    def build_headlines(self, results: Results) -> Iterable[str]:
        return [_build_headline(results)] if results.has_targets else []

    def describe_findings(self, results: Results) -> Iterable[str]:
        if not results.has_targets:
            return
        if isinstance(test := results.permutation, Unavailable):
            yield test.reason
        else:
            yield (
                f"On average a track was heard {format_number(test.observed)} standard deviations "
                f"from its own target, against {format_number(test.null_mean)} from one taken at "
                f"random ({format_p_statement(test.p)})."
            )
        templates = (
            "The higher a track's target, the higher it was rated for {}.",
            "The higher a track's target, the lower it was rated for {}.",
            "No link between target and rating was shown for {}.",
        )
        for template, scales in zip(templates, _group_scales_by_outcome(results), strict=True):
            if scales:
                yield template.format(rendering.format_names(scales))
        yield from results.get_section(ReliabilitySection).describe_rankings(results)
        if isinstance(test, DistanceTest):
            yield from _describe_overall_slope(results, test)
            yield from _describe_qualifications(results, test)

    def describe_methods(self, results: Results) -> Iterable[str]:
        if isinstance(self.intervals, bootstrap.FitIntervals):
            yield (
                "95% intervals for the distance, r and m² come from a bias-corrected bootstrap of "
                f"listeners ({self.intervals.resamples:,} resamples) with the tracks held fixed."
            )

    def describe_unavailable(self, results: Results) -> Iterable[str]:
        estimates = {
            "distance test": results.permutation,
            "Mantel test": results.mantel,
            "Procrustes test": results.procrustes,
            "bootstrap intervals": self.intervals,
            **{f"slope for {scale}": slope for scale, slope in results.mixed_model.items()},
            "comparison of conditions": results.conditions,
        }
        return describe_reasons("Not computed:", estimates, 40) if results.has_targets else []

    def format_summary(self, results: Results) -> Iterable[str]:
        effects, distance = self.build_effect_table(results), results.get_section(DistanceSection)
        if effects.empty:
            return
        columns = ["effect", "estimate", "low", "high", "p"]
        yield from format_estimates("", effects[columns].itertuples(index=False))
        if effects["scale"].count() > 1:
            yield "The scales' p-values and intervals are Holm-adjusted."
        yield from distance.describe_smallest_p()
        if isinstance(distance.permutation, DistanceTest):
            yield f"The distance's effect size z is {format_number(distance.permutation.z)}."
        if isinstance(procrustes := distance.procrustes, ProcrustesTest):
            yield f"m² is the misfit; 1 − m² is {format_number(procrustes.one_minus_m2, 3)}."
        yield from results.get_section(SlopesSection).describe_singular_fits()
        if rows := [
            [row.effect, format_number(row.corrected, 3), format_interval(row.low, row.high, 3)]
            for row in self.precision_table.itertuples()
        ]:
            headings = ["With these tracks", "corrected", "95% interval"]
            yield from ["", *align_columns([headings, *rows]), _PRECISION_NOTE]

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        effects, distance = self.build_effect_table(results), results.get_section(DistanceSection)
        if len(overall_effects := effects[effects["scale"].isna()]):
            columns: Columns = {
                "Effect": "effect",
                "Estimate\n95% interval": make_estimate_cell("estimate", 3),
                "p": "p",
            }
            note = (
                "A smaller distance or m² and a larger r or slope mean a better match. Mantel and "
                "Procrustes compare only the shapes that the tracks form: swapping or reversing "
                "scales leaves them unchanged."
            )
            if isinstance(distance.procrustes, ProcrustesTest):
                note += f" 1 − m² is {format_number(distance.procrustes.one_minus_m2, 3)}."
            yield tabulate_rows("All scales together", overall_effects, columns)
            yield Paragraph(" ".join([note, *distance.describe_smallest_p()]), "aside")
        yield from results.get_section(SlopesSection).build_slope_blocks()
        if len(self.precision_table):
            columns = {
                "Effect": "effect",
                "Observed": make_number_cell("estimate", 3),
                "Corrected\n95% interval": make_estimate_cell("corrected", 3),
            }
            yield tabulate_rows("Precision with these tracks", self.precision_table, columns)
            yield Paragraph(_PRECISION_NOTE, "aside")
        yield from map(Paragraph, self.describe_unavailable(results))
