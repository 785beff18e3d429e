"""Matched tracks against the control conditions."""

from collections.abc import Iterable

from analysis.core.formatting import format_list
from analysis.core.inference import ALPHA
from analysis.core.report import Block, FigureBlock, Paragraph
from analysis.perception import rendering
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.statistics.conditions import ConditionComparison, compare_conditions


class ConditionsSection(AnalysisSection):
    title = "Conditions"

    conditions: ConditionComparison

    @classmethod
    def is_applicable(cls, inputs: AnalysisInputs, results: Results) -> bool:
        return results.has_conditions

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> ConditionsSection:
        ratings, targets = inputs.all_condition_ratings, inputs.study.targets
        track_conditions = inputs.study.tracks["condition"].to_numpy()
        return cls(compare_conditions(ratings, targets, track_conditions))

    def build_tables(self, results: Results) -> Tables:
        return {f"condition_{name}": table for name, table in vars(self.conditions).items()}

    def describe_findings(self, results: Results) -> Iterable[str]:
        for row in self.conditions.contrasts.itertuples():
            estimate = rendering.format_holm_estimate(row, len(self.conditions.contrasts))
            evidence = f"{row.first} minus {row.second}: {estimate}"
            nearer, farther = (row.first, row.second)[:: 1 if row.difference < 0 else -1]
            claim = (
                f"the {nearer} tracks were heard nearer to their own than the {farther} tracks were"
                if row.p_holm < ALPHA
                else f"no difference was shown between the {row.first} and the {row.second} tracks"
            )
            yield f"Relative to shuffled targets, {claim} ({evidence})."

    def describe_methods(self, results: Results) -> Iterable[str]:
        means, contrasts = self.conditions.means, self.conditions.contrasts
        sizes = (f"{row.n_tracks} {row.condition}" for row in means.itertuples())
        tests = format_list(f"{name}-tests" for name in contrasts["test"].unique())
        return [
            f"Conditions ({format_list(sizes)} tracks) were standardised together and compared on "
            f"each track's distance to its own target minus its mean distance to the other targets "
            f"of its condition, by {tests} on jackknife pseudovalues over tracks"
            f"{rendering.format_holm_clause(len(contrasts), 'contrasts')}."
        ]

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        yield Paragraph(
            "The rest of this report is about the matched tracks. Here all conditions are "
            "standardised together, and each track counts once. A bland track lies near every "
            "target, so the conditions are compared on relative distance: a track's distance "
            "to its own target minus that to the other targets of its condition."
        )
        columns: rendering.Columns = {
            "Condition": "condition",
            "To its own target": "distance",
            "To other targets": "baseline",
            "Relative distance": "relative_distance",
            "Tracks": "n_tracks",
        }
        means, contrasts = self.conditions.means, self.conditions.contrasts
        yield rendering.tabulate_rows("A track's mean distance, by condition", means, columns)
        contrasts = contrasts.assign(name=contrasts["first"] + " − " + contrasts["second"])
        label = "Difference in relative distance"
        adjustment = ", Holm-adjusted like the p-values" * (len(contrasts) > 1)
        yield FigureBlock(
            "conditions",
            f"Differences in relative distance, with 95% intervals{adjustment}. Below 0, the "
            "first condition follows its targets more closely.",
            "Each contrast and its interval, as in the next table.",
            rendering.make_forest_plot(contrasts.set_index("name"), "difference", label, 24),
        )
        columns = {"Contrast": "name", **rendering.make_holm_columns("Difference", "difference")}
        columns |= {"Test": "test", "df": "df"}
        yield rendering.tabulate_rows("Differences between conditions", contrasts, columns)
