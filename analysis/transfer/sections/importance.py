"""Section on the transfer of random forest importances."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from analysis.core.cells import make_interval_cell, make_number_cell
from analysis.core.inference import Array
from analysis.core.report import Block, FigureBlock, Paragraph, Section
from analysis.transfer import importance
from analysis.transfer.correlation import TOP_FEATURE_COUNT, TransferTest
from analysis.transfer.held_out import HeldOutFits, get_max_held_out_p
from analysis.transfer.resampling import MAX_SAMPLED_ROWS
from analysis.transfer.samples import CorpusSample, require_ablation_features, run_taste_tests
from analysis.transfer.sections.agreement import AgreementSection, TransferTests, format_range
from analysis.transfer.sections.base import SectionInputs
from analysis.transfer.sections.formatting import build_table, make_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _compare_forests(
    samples: list[CorpusSample], fits: HeldOutFits, inputs: SectionInputs, stage_suffix: str = ""
) -> tuple[TransferTests, dict[tuple[str, str], Array]]:
    """Return the transfer tests, and the forests' importances by (taste, corpus)."""
    forests = {}

    def test_taste(taste: str) -> TransferTest:
        require_ablation_features(len(samples[0].features))
        stage = f"Forests for {taste}{stage_suffix}"
        small, large = (importance.bootstrap_importances(s, taste, stage, inputs) for s in samples)
        forests[taste, "small"], forests[taste, "large"] = small, large
        if inputs.as_paper:
            return importance.run_transfer_test(small, large, None)
        r_squared = fits[taste]["small"].r_squared
        nulls = importance.grow_null_forests(samples[0], taste, r_squared, stage, inputs)
        return importance.run_transfer_test(small, large, nulls, get_max_held_out_p(fits, taste))

    return run_taste_tests(test_taste, *samples), forests


def _build_importance_grid(caption: str, table: pd.DataFrame, key: str) -> Block:
    columns = make_columns("taste", "corpus", key)
    columns["Importance"] = make_number_cell("importance", 3)
    columns["95% interval"] = make_interval_cell(digits=3)
    return build_table(caption, table, columns, is_collapsed=True)


class Importances(AgreementSection):
    """`features` and `families` have the mean importances by taste and corpus."""

    part = "importance"
    title = "Importance"
    subject = "the features that matter most to random forests"

    def compute_result(self, inputs: SectionInputs) -> None:
        samples = inputs.modelled if inputs.as_paper else inputs.disjoint
        tests, forests = _compare_forests(samples, inputs.held_out, inputs)
        ablated = [sample.drop_spectral_features() for sample in samples]
        fits, stage_suffix = inputs.held_out_without_spectral, ", without spectral features"
        self.store_tests(tests, _compare_forests(ablated, fits, inputs, stage_suffix)[0])
        names = samples[0].features
        self.features = importance.tabulate_importances(forests, names, by_family=False)
        self.families = importance.tabulate_importances(forests, names, by_family=True)
        self.json_entries["family_importances"] = self.families
        self.tables |= {"feature_importances": self.features, "family_importances": self.families}
        self.methods = [
            f"Impurity importances were averaged over {importance.BOOTSTRAP_COUNT} bootstrapped "
            f"random forests ({importance.TREE_COUNT} trees, depth {importance.MAX_DEPTH}, at "
            f"most {MAX_SAMPLED_ROWS:,} {self.results.unit}s) and compared by Spearman's ρ."
        ]
        if not inputs.as_paper:
            self.methods.append(
                f"That ρ was tested one-sided against {importance.NULL_DRAW_COUNT} unrelated "
                "links in the small corpus (random weights on the features, plus noise to match "
                f"its held-out R²), each with one forest of {importance.TEST_TREE_COUNT} trees of "
                f"depth {importance.TEST_MAX_DEPTH} on at most {importance.TEST_MAX_ROWS} tracks."
            )

    def describe_chance(self) -> str:
        chance_levels = [test.chance for test in self.estimates.values()]
        return f"; shuffled labels give {format_range(chance_levels)}"

    def build_report_sections(self) -> list[Section]:
        groups = self.features.groupby(["taste", "corpus"], sort=False)["importance"]
        top_rows = groups.nlargest(TOP_FEATURE_COUNT).index.get_level_values(-1)
        forests = f"{importance.BOOTSTRAP_COUNT} bootstrapped forests"
        blocks: list[Block] = [
            FigureBlock(
                "families",
                "Each family's share of the importance. In brackets is its number of features: a "
                "large family gathers a large share even from noise.",
                "The importance of each family for each taste and corpus, as in the next table.",
                self._draw_family_shares,
            ),
            _build_importance_grid("Importance by family", self.families, "family"),
            _build_importance_grid(
                "The most important features", self.features.loc[top_rows], "feature"
            ),
            Paragraph(f"Intervals hold the middle 95% of {forests}.", "aside"),
        ]
        return [Section(self.title, blocks)]

    def _draw_family_shares(self) -> Figure:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator

        from analysis.core.figures import BLUE, FIGURE_WIDTH, ORANGE, set_row_labels

        styles = {"small": (BLUE, "o", -0.18), "large": (ORANGE, "s", 0.18)}
        tables = self.families.groupby("taste", sort=False)
        families = self.families.drop_duplicates("family").itertuples()
        labels = [f"{row.family.removeprefix('spectral_')} ({row.features})" for row in families]
        figure = Figure(figsize=(FIGURE_WIDTH, 1.1 + 0.22 * len(labels)), layout="constrained")
        panels = figure.subplots(1, len(tables), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (taste, table) in zip(panels, tables, strict=True):
            for corpus, (colour, marker, offset) in styles.items():
                percentages = 100 * table.loc[table["corpus"] == corpus, "importance"]
                y = np.arange(len(labels)) + offset
                axes.hlines(y, 0, percentages, color=colour, linewidth=1)
                axes.plot(percentages, y, marker, color=colour, ms=3, label=corpus, clip_on=False)
            set_row_labels(axes, labels)
            axes.set_title(str(taste))
            axes.tick_params(labelsize=7.5)
            axes.xaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 3, 4, 5, 10]))
        panels[0].set_xlim(0, 115 * self.families["importance"].max())
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
        figure.supxlabel("Share of importance (%)", size=9)
        return figure
