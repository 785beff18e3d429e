"""Section on correlation transfer and sign agreement."""

import math
from typing import TYPE_CHECKING

import numpy as np

from analysis.core.formatting import format_interval, format_number, format_p_statement
from analysis.core.inference import ALPHA, adjust_holm
from analysis.core.report import FigureBlock, Paragraph, Section
from analysis.transfer import correlation
from analysis.transfer.correlation import ProfileDraws, TransferTest, run_transfer_test
from analysis.transfer.held_out import HeldOutFits, get_max_held_out_p
from analysis.transfer.samples import list_usable_tastes, require_ablation_features, run_taste_tests
from analysis.transfer.sections.agreement import AgreementSection, TransferTests
from analysis.transfer.sections.base import SectionInputs
from analysis.transfer.sections.formatting import build_table, make_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Correlations(AgreementSection):
    """`profiles` has each feature's correlation with each taste in both corpora."""

    part = "correlation"
    title = "Correlation"
    subject = "the links between audio and taste"
    p_columns = AgreementSection.p_columns | {"Shuffled labels": "p_shuffled"}

    def compute_result(self, inputs: SectionInputs) -> None:
        tastes = list_usable_tastes(*inputs.disjoint)
        small, large = (correlation.draw_profiles(s, tastes, inputs) for s in inputs.disjoint)

        def run_tests(fits: HeldOutFits, small: ProfileDraws, large: ProfileDraws) -> TransferTests:
            def test_taste(taste: str) -> TransferTest:
                require_ablation_features(len(small.features))
                return run_transfer_test(small, large, taste, get_max_held_out_p(fits, taste))

            return run_taste_tests(test_taste, *inputs.disjoint)

        ablated = small.drop_spectral_features(), large.drop_spectral_features()
        tests = run_tests(inputs.held_out, small, large)
        self.store_tests(tests, run_tests(inputs.held_out_without_spectral, *ablated))
        held_out_p = np.array([get_max_held_out_p(inputs.held_out, taste) for taste in tastes])
        self.signs = correlation.run_sign_test(small, large, float(adjust_holm(held_out_p).min()))
        self.profiles = correlation.tabulate_profiles(small, large)
        self.stability = correlation.compute_stability(small, large)
        self.json_entries |= {"sign_agreement": self.signs, "stability": self.stability}
        self.tables["feature_correlations"] = self.profiles
        self.tables |= {"sign_agreement": self.signs.features, "stability": self.stability}
        self.findings.append(self._describe_signs())
        self.coefficient_name = "Pearson" if inputs.as_paper else "Spearman"
        self.methods = [
            f"Each feature was correlated with each taste ({self.coefficient_name}), and "
            "the corpora's profiles were compared by Spearman's ρ and by the signs of each taste's "
            f"{correlation.TOP_FEATURE_COUNT} strongest features in the small corpus, with 95% "
            f"intervals from {correlation.RESAMPLE_COUNT:,} bootstraps of tracks."
        ]
        if not inputs.as_paper:
            self.methods.append(
                "Both were tested one-sided against permuted labels and against unrelated links "
                f"(random weights on the features), with {inputs.permutations:,} draws of each in "
                "each corpus in turn."
            )

    def _describe_signs(self) -> str:
        signs = self.signs
        clause = f"{signs.agree} of {signs.total} have the same sign in the large one"
        if not self.results.as_paper:
            verdict = "more than" if signs.p < ALPHA else "not clearly more than"
            clause += f", which is {verdict} noise or unrelated links give"
            clause += f" ({format_p_statement(signs.p)})"
        return f"Of the strongest links in the small corpus, {clause}."

    def build_report_sections(self) -> list[Section]:
        sentence = (
            f"{self._describe_signs()} These are each taste's "
            f"{correlation.TOP_FEATURE_COUNT} strongest features; the count's 95% interval is "
            f"{format_interval(self.signs.low, self.signs.high, 0)}."
        )
        columns = make_columns("taste", "feature", "small", "large")
        columns["Same sign"] = lambda row: "yes" if row["same_sign"] else "no"
        picture = FigureBlock(
            "correlations",
            f"Each point is a feature's {self.coefficient_name} correlation with the "
            "taste; diamonds are the strongest in the small corpus. On the diagonal, both corpora "
            "give the same correlation. As the paper's Figure 1.",
            "For each taste, the features' correlations in the large corpus against the small.",
            self._draw_profiles,
        )
        table = build_table(
            "The strongest features", self.signs.features, columns, is_collapsed=True
        )
        return [Section("Correlations", [picture, Paragraph(sentence), table])]

    def _draw_profiles(self) -> Figure:
        from matplotlib.figure import Figure

        from analysis.core.figures import BLUE, FIGURE_WIDTH, GREY, LIGHT_GREY, ORANGE

        profiles, tests = self.profiles.groupby("taste", sort=False), self.estimates
        column_count = min(3, len(profiles))
        row_count = math.ceil(len(profiles) / column_count)
        height = 0.45 + min(3, 4 / column_count + 0.2) * row_count
        figure = Figure(figsize=(FIGURE_WIDTH, height), layout="constrained")
        limit = 1.1 * max(self.profiles[["small", "large"]].abs().max(axis=None), 0.05)
        for index, (taste, rows) in enumerate(profiles):
            axes = figure.add_subplot(row_count, column_count, index + 1, aspect="equal")
            for slope, colour in ((0, LIGHT_GREY), (1, GREY), (math.inf, LIGHT_GREY)):
                axes.axline((0, 0), slope=slope, color=colour, linewidth=0.7)
            top = self.signs.features[self.signs.features["taste"] == taste]
            axes.plot(rows["small"], rows["large"], "o", color=BLUE, ms=2.5, mew=0, alpha=0.75)
            axes.plot(top["small"], top["large"], "D", color=ORANGE, ms=3.2, mew=0)
            suffix = f", ρ = {format_number(tests[taste].rho)}" if taste in tests else ""
            axes.set(title=f"{taste}{suffix}", xlim=(-limit, limit), ylim=(-limit, limit))
            axes.locator_params(nbins=3)
            axes.tick_params(labelsize=7.5, labelleft=index % column_count == 0)
        figure.supxlabel("Correlation in the small corpus", size=9)
        figure.supylabel("In the large corpus", size=9)
        return figure
