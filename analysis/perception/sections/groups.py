"""--by: whether groups of participants differ, and each group's own means and agreement."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.formatting import NO_VALUE, format_holm_p, format_number
from analysis.core.inference import ALPHA, Array, adjust_holm
from analysis.core.progress import track_progress
from analysis.core.report import Block, BulletList, TableBlock
from analysis.core.results import tabulate_results
from analysis.perception import rendering
from analysis.perception.participants import is_assigned_group
from analysis.perception.ratings import Ratings
from analysis.perception.rendering import Columns, format_names, tabulate_rows
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.sections.profiles import (
    MAX_SUMMARY_SCALES,
    MAX_SUMMARY_TRACKS,
    build_means_block,
    format_means,
)
from analysis.perception.statistics.availability import select_available, try_estimate_row
from analysis.perception.statistics.descriptives import build_profile_table
from analysis.perception.statistics.reliability import estimate_reliabilities
from analysis.perception.statistics.slope_differences import fit_slope_interaction, tabulate_scale
from analysis.perception.statistics.slopes import standardize_targets
from analysis.perception.statistics.track_effects import compute_interaction_p

ALL_GROUPS = "all groups"
SLOPE_TEST, TRACK_TEST = "target × group", "track × group"
_TEST_COLUMNS = [
    *("comparison", "scale", "test", "F", "df1", "df2", "p", "p_holm", "p_random_tracks"),
    *("p_satterthwaite", "reason"),
]


@dataclass(frozen=True)
class GroupComparison:
    """The groups of one participant column.

    sizes      the number of listeners in each group
    tests      a row per comparison and scale, all one Holm family: SLOPE_TEST for a scale with a
               slope, else TRACK_TEST. The comparison is ALL_GROUPS or, where a listener can be in
               several groups, one group against everyone else
    slopes     comparison, scale, group, slope: from SLOPE_TEST's model
    agreement  each group's `Reliability` on the scales without a slope
    profiles   each group's track means on those scales
    """

    sizes: dict[str, int]
    tests: pd.DataFrame
    slopes: pd.DataFrame
    agreement: pd.DataFrame
    profiles: pd.DataFrame


def _build_partitions(group_masks: Mapping[str, Array]) -> dict[str, dict[str, Array]]:
    """Return the sets of disjoint groups to compare, by the comparison's name."""
    if np.sum(list(group_masks.values()), axis=0).max() == 1:
        return {ALL_GROUPS: dict(group_masks)}
    return {name: {name: mask, "everyone else": ~mask} for name, mask in group_masks.items()}


def compare_groups(
    inputs: AnalysisInputs, slope_scales: Sequence[str], group_masks: Mapping[str, Array]
) -> GroupComparison:
    """Compare the groups of `group_masks`, each a mask over `inputs.participants`."""
    study, ratings, seed = inputs.study, inputs.ratings, inputs.options.seed
    test_rows, z_targets = [], standardize_targets(ratings, study.targets)
    slope_rows: list[tuple[str, str, str, float]] = []

    def run_test(comparison: str, partition: Mapping[str, Array], index: int) -> dict[str, Any]:
        scale, group = ratings.scales[index], np.argmax(list(partition.values()), axis=0)
        if scale not in slope_scales:
            grid = ratings.build_z_grid(index)
            return {"p": compute_interaction_p(grid, group, inputs.options.permutations, seed)}
        table = tabulate_scale(ratings, index, z_targets)
        table["group"] = group[table["participant"]]
        interaction = fit_slope_interaction(table)
        for group_index, slope in interaction.slopes.items():
            slope_rows.append((comparison, scale, list(partition)[group_index], slope))
        return vars(interaction)

    for comparison, partition in _build_partitions(group_masks).items():
        for index, scale in enumerate(ratings.scales):
            row = try_estimate_row(run_test, comparison, partition, index)
            test = SLOPE_TEST if scale in slope_scales else TRACK_TEST
            test_rows.append({"comparison": comparison, "scale": scale, "test": test, **row})
    tests = pd.DataFrame(test_rows, columns=_TEST_COLUMNS)
    tests["p_holm"] = adjust_holm(tests["p"].to_numpy(dtype=float))

    lacks_slope = ~pd.Index(ratings.scales).isin(slope_scales)[ratings.scale_index]
    group_ratings = {
        name: ratings.select_rows(rows)
        for name, mask in group_masks.items()
        if (rows := mask[ratings.participant_index] & lacks_slope).any()
    }

    def stack_groups(build_table: Callable[[Ratings], pd.DataFrame]) -> pd.DataFrame:
        if not group_ratings:
            return pd.DataFrame(columns=["group", "scale"])
        tables = {name: build_table(subset) for name, subset in group_ratings.items()}
        table = pd.concat(tables, names=["group"]).reset_index("group")
        return table[~table["scale"].isin(slope_scales)].reset_index(drop=True)

    return GroupComparison(
        sizes={name: int(mask.sum()) for name, mask in group_masks.items()},
        tests=tests,
        slopes=pd.DataFrame(slope_rows, columns=["comparison", "scale", "group", "slope"]),
        agreement=stack_groups(
            lambda subset: tabulate_results(estimate_reliabilities(subset, seed), "scale")
        ),
        profiles=stack_groups(lambda subset: build_profile_table(study, subset).loc[:, :"sd"]),
    )


def _describe_differences(results: Results, column: str, groups: GroupComparison) -> Iterable[str]:
    tests, slopes = groups.tests, groups.slopes
    for row in tests[tests["p_holm"] < ALPHA].itertuples():
        subject = f"the groups by {column}"
        if row.comparison != ALL_GROUPS:
            subject = f"the group “{row.comparison}” and everyone else"
        p = format_holm_p(row.p_holm, tests["p"].count())
        claim = f"{row.scale} differs between {subject} ({p})"
        if row.test == SLOPE_TEST:
            rows = slopes[(slopes["comparison"] == row.comparison) & (slopes["scale"] == row.scale)]
            values = format_names(
                f"{format_number(slope)} for “{group.removeprefix(f'{column}: ')}”"
                for group, slope in zip(rows["group"], rows["slope"], strict=True)
            )
            yield f"With these tracks, the slope for {claim}: {values}."
        else:
            yield f"How the tracks compare for {claim}."
    subject = f"the groups by {column}"
    if not is_assigned_group(results.study, column):
        yield from rendering.describe_remaining_scales(tests, subject)
        return
    # An assigned group is a manipulation, whose main effect is what a reader expects here.
    yield from rendering.describe_remaining_scales(tests, "the groups' patterns across tracks")
    yield "Whether one group rated higher overall than another was not tested by --by."


def _describe_agreement(groups: GroupComparison) -> Iterable[str]:
    """Yield a sentence per group on its listeners' agreement on the scales without a slope."""
    for group, rows in groups.agreement.groupby("group", sort=False):
        p_values = rows.set_index("scale").reindex(columns=["p_holm"])["p_holm"]
        outcomes: dict[str, list[str]] = {}
        for scale, p in p_values.items():
            outcome = "could not be tested"
            if not math.isnan(p):
                outcome = "was shown" if p < ALPHA else "was not shown"
                scale += f" ({format_holm_p(p, p_values.count())})"
            outcomes.setdefault(outcome, []).append(scale)
        clauses = (f"{outcome} for {format_names(scales)}" for outcome, scales in outcomes.items())
        yield f"In the group “{group}”, agreement {'; it '.join(clauses)}."


def _format_test_statistic(row: Mapping[str, Any]) -> str:
    if row["test"] != SLOPE_TEST:
        return NO_VALUE
    return f"{format_number(row['F'])}\ndf {row['df1']:.0f}, {format_number(row['df2'], 1)}"


def _build_column_blocks(results: Results, column: str, groups: GroupComparison) -> Iterable[Block]:
    yield BulletList(list(_describe_differences(results, column, groups)))
    if len(tests := groups.tests.dropna(subset="p")):
        columns: Columns = {"Scale": "scale"}
        if (tests["comparison"] != ALL_GROUPS).any():
            columns["Against everyone else"] = "comparison"
        columns |= {"Test": "test", "p (Holm)": "p_holm"}
        if (tests["test"] == SLOPE_TEST).any():
            columns["F"] = _format_test_statistic
        text_columns = ["Test", "Against everyone else"]
        yield tabulate_rows(f"Differences by {column}", tests, columns, text_columns=text_columns)
    if len(slopes := groups.slopes[groups.slopes["group"].isin(groups.sizes)]):
        matrix = slopes.pivot(index="group", columns="scale", values="slope")
        matrix = matrix.reindex(index=list(groups.sizes), columns=slopes["scale"].unique())
        rows = [
            [group, f"{groups.sizes[group]:,}", *map(format_number, group_slopes)]
            for group, *group_slopes in matrix.itertuples()
        ]
        yield TableBlock(f"Slopes by {column}", ["Group", "Listeners", *matrix.columns], rows)
    if "p" in groups.agreement:
        columns = {"Group": "group", "Scale": "scale"}
        columns |= {"ICC, track means": "icc_mean", "p (Holm)": "p_holm"}
        caption = f"Agreement within each group by {column}"
        yield tabulate_rows(caption, groups.agreement, columns, text_columns=["Scale"])
    for group, profiles in groups.profiles.groupby("group", sort=False):
        yield build_means_block(results, profiles, f" in the group “{group}”")


class GroupsSection(AnalysisSection):
    """`groups` is keyed by participant column, and is empty without --by."""

    title = "Groups"

    groups: dict[str, GroupComparison]

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> GroupsSection:
        slope_scales = list(select_available(results.mixed_model))
        compare_column = partial(compare_groups, inputs, slope_scales)
        columns = inputs.group_masks.items()
        steps = track_progress(columns, len(columns), "Comparing groups", inputs.progress)
        return cls({column: compare_column(masks) for column, masks in steps})

    def build_tables(self, results: Results) -> Tables:
        tables = {}
        for name in ("tests", "slopes", "agreement", "profiles"):
            parts = {column: getattr(groups, name) for column, groups in self.groups.items()}
            if parts := {column: table for column, table in parts.items() if len(table)}:
                tables[f"group_{name}"] = pd.concat(parts, names=["column"]).reset_index("column")
        return tables

    def build_headlines(self, results: Results) -> Iterable[str]:
        for column, groups in self.groups.items():
            yield from rendering.build_difference_headline(groups.tests, f"The groups by {column}")

    def describe_findings(self, results: Results) -> Iterable[str]:
        for column, groups in self.groups.items():
            yield from _describe_differences(results, column, groups)
            yield from _describe_agreement(groups)

    def describe_methods(self, results: Results) -> Iterable[str]:
        permutations = results.options.permutations
        for column, groups in self.groups.items():
            sizes = "; ".join(
                f"{group.removeprefix(f'{column}: ')}: n = {size:,}"
                for group, size in groups.sizes.items()
            )
            yield f"Listeners were grouped by {column} ({sizes})."
            tests = groups.tests.dropna(subset="p")
            if (tests["comparison"] != ALL_GROUPS).any():
                yield "The groups overlap, so each was compared with everyone else."
            is_slope_test = tests["test"] == SLOPE_TEST
            if len(scales := tests["scale"][is_slope_test].unique()):
                yield rendering.describe_slope_interaction("group", scales) + "."
            fitted_groups = set(groups.slopes["group"])
            omissions = [group for group in groups.sizes if group not in fitted_groups]
            if fitted_groups and omissions:
                yield f"That model omits {rendering.format_full_list(omissions)}, for lack of data."
            if len(scales := tests["scale"][~is_slope_test].unique()):
                yield rendering.describe_track_interaction("group", scales, permutations) + "."
            if len(tests) > 1:
                yield f"These {len(tests)} tests were Holm-adjusted."
            if "p" in groups.agreement:
                yield "The F test was repeated within each group."

    def format_summary(self, results: Results) -> Iterable[str]:
        for column, groups in self.groups.items():
            profiles, scale_count = groups.profiles, groups.profiles["scale"].nunique()
            if scale_count > MAX_SUMMARY_SCALES or len(profiles) > MAX_SUMMARY_TRACKS * scale_count:
                yield ""
                yield f"group_profiles.csv has the tracks' means in each group by {column}."
                continue
            for group, rows in profiles.groupby("group", sort=False):
                yield from ["", *format_means(results, rows, f" in the group “{group}”")]

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        for column, groups in self.groups.items():
            yield from _build_column_blocks(results, column, groups)
