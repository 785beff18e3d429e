"""Sections that span the analyses: held-out tests, the rule for a claim, robustness and data."""

from typing import TYPE_CHECKING

import pandas as pd

from analysis.core.cells import make_interval_cell
from analysis.core.features import get_feature_family
from analysis.core.formatting import (
    format_count,
    format_list,
    format_number,
    format_p_statement,
    format_percent,
)
from analysis.core.inference import ALPHA, Unavailable
from analysis.core.report import Block, FigureBlock, Paragraph, Section, TableBlock
from analysis.core.results import tabulate_results
from analysis.transfer.correlation import SUBSAMPLE_COUNT
from analysis.transfer.held_out import HeldOutFit
from analysis.transfer.resampling import select_estimated
from analysis.transfer.samples import list_non_spectral
from analysis.transfer.sections import agreement, formatting
from analysis.transfer.sections.agreement import AgreementSection
from analysis.transfer.sections.base import SectionInputs, SkippedSection, TransferSection
from analysis.transfer.sections.correlation import Correlations
from analysis.transfer.sections.formatting import Columns, build_table, build_taste_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TransferOverview(TransferSection):
    """The held-out fits, which are empty unless the default method ran a transfer test."""

    def compute_result(self, inputs: SectionInputs) -> None:
        self.held_out, ablated_fits = inputs.held_out, inputs.held_out_without_spectral
        self.json_entries["held_out"] = self.held_out
        self.json_entries["without_spectral"] = {"held_out": ablated_fits}
        for suffix, fits_by_taste in (("", self.held_out), ("_without_spectral", ablated_fits)):
            self.tables[f"held_out{suffix}"] = pd.DataFrame(
                {"taste": taste, "corpus": corpus, **vars(fit)}
                for taste, fits in fits_by_taste.items()
                for corpus, fit in fits.items()
            )
        failures = agreement.group_tastes(list(self.held_out), self._describe_failed_corpora)
        self.caveats = [
            f"For {tastes}, the features were not shown to predict held-out tracks in {corpus} "
            "corpus, so any agreement may be noise."
            for corpus, tastes in failures.items()
        ]

    def _describe_failed_corpora(self, taste: str) -> str:
        names = [f"the {name}" for name, fit in self.held_out[taste].items() if fit.p >= ALPHA]
        return "either" if len(names) > 1 else "".join(names)

    def build_report_sections(self) -> list[Section]:
        overview = Section("Transfer by taste", self._build_overview_blocks())
        test_blocks = self._build_test_blocks() if self.held_out else []
        return [overview, Section("Tests behind each p", test_blocks)]

    def _build_overview_blocks(self) -> list[Block]:
        analyses = self.results.list_sections(AgreementSection)
        estimated_tastes = {taste for analysis in analyses for taste in analysis.estimates}
        tastes = [taste for taste in self.results.tastes if taste in estimated_tastes]
        if not tastes:
            return []
        blocks: list[Block] = [
            Paragraph(
                "ρ compares how the two corpora rank the audio features for a taste: 1 is the same "
                "order, and −1 the reverse."
            ),
            FigureBlock(
                "transfer",
                "Transfer for each taste, with 95% intervals.",
                "Each taste's ρ and interval, as in the next tables.",
                lambda: _draw_transfer(analyses, tastes),
            ),
        ]
        for analysis in analyses:
            caption = f"{analysis.title} transfer"
            blocks += agreement.build_transfer_blocks(caption, analysis.transfer)
        note = (
            "These tables correspond to the paper's Table 1. Noisy or few labels lower ρ, and the "
            "intervals are for corpora of this size."
        )
        if not self.results.as_paper:
            note += (
                " “Chance” is ρ with shuffled labels. A taste is said to carry over where Holm's "
                "p, which allows for testing several tastes, is under 0.05. An interval shows how "
                "precise ρ is, and is no test: unrelated links can give a precise, high ρ."
            )
        return [*blocks, Paragraph(note, "aside")]

    def _build_test_blocks(self) -> list[Block]:
        def format_fit(fit: HeldOutFit) -> str:
            return f"{format_number(fit.r_squared)}\n{format_p_statement(fit.p)}"

        rows = [[taste, *map(format_fit, fits.values())] for taste, fits in self.held_out.items()]
        blocks: list[Block] = [
            Paragraph(
                "A high ρ is not enough. Audio features are so correlated that unrelated links "
                "often agree, and a model copies even the noise of the corpus that it learnt from. "
                "So the features must predict held-out tracks in both corpora, and ρ must exceed "
                "that of unrelated links: random weights on the same features. A taste's p is the "
                "largest in its row."
            ),
            TableBlock("R² on held-out tracks", ["Taste", "Small corpus", "Large corpus"], rows),
        ]
        for analysis in self.results.list_sections(AgreementSection):
            caption = f"p of each test of {analysis.part} transfer"
            blocks += formatting.build_estimate_blocks(
                caption, analysis.estimates, analysis.p_columns
            )
        return blocks


def _draw_transfer(analyses: list[AgreementSection], tastes: list[str]) -> Figure:
    from analysis.core.figures import draw_forest_plot

    series = {}
    for analysis in analyses:
        table = tabulate_results(analysis.estimates, "taste").rename(columns={"rho": "estimate"})
        table = table.reindex(columns=["taste", "estimate", "low", "high"])
        series[analysis.title] = table.set_index("taste").reindex(tastes)
    return draw_forest_plot(series, "Agreement between the corpora (ρ)")


class DecisionRule(TransferSection):
    """The conditions and limits of a claim of transfer, stated once after the transfer tests."""

    def compute_result(self, inputs: SectionInputs) -> None:
        if not (analyses := self.results.list_sections(AgreementSection)):
            return
        self.methods = ["The p-values of ρ assume that the features are independent."]
        if not inputs.as_paper:
            self.methods = [
                "Transfer also required that ridge regression on ranks predict the taste in both "
                "corpora (leave-one-out R² above 0, and generalised cross-validation error tested "
                f"by {inputs.permutations:,} permutations). The largest of these p-values is "
                "reported, with Holm's correction over tastes."
            ]
            reminder = "An interval is no test: unrelated links can give a precise, high ρ."
            self.summary_lines = ["", reminder]
            if any(agreement.list_transferred_tastes(analysis.transfer) for analysis in analyses):
                self.findings = [self._describe_limit()]
        if measures := [f"{a.part}s" for a in analyses if select_estimated(a.without_spectral)]:
            feature_count = len(list_non_spectral(self.results.features.compared))
            self.methods.append(
                f"The comparison of {format_list(measures)} was repeated on the {feature_count} "
                "features outside the MFCC and spectral families."
            )

    def _describe_limit(self) -> str:
        premise = "If the labelling model learnt from the other corpus"
        if not any(corpus.model_labelled for corpus in self.results.corpora.values()):
            premise = "Neither table marks its labels as a model's. "
            premise += "If a model trained on one corpus labelled the other"
        return (
            f"{premise}, transfer shows that the model kept that corpus's links, and not how "
            "people hear the tracks that it labelled."
        )


class Robustness(TransferSection):
    def compute_result(self, inputs: SectionInputs) -> None:
        self.features = list_non_spectral(self.results.features.compared)
        self.json_entries["without_spectral"] = {"features": self.features}

    def build_report_sections(self) -> list[Section]:
        results, features, blocks = self.results, self.features, list[Block]()
        for section in results.sections:
            blocks += [block for block in section.ablation_blocks if block not in blocks]
        if blocks:
            names = format_list(dict.fromkeys(map(get_feature_family, features)))
            families = f" ({names})" if names else ""
            introduction = (
                "A model that labels spectrograms may favour spectral features by design. Leaving "
                "out MFCCs and spectral centroid, bandwidth, contrast and rolloff keeps "
                f"{format_count(len(features), 'feature')}{families}."
            )
            blocks.insert(0, Paragraph(introduction))
        if (correlations := results.get_section(Correlations)) and len(correlations.stability):
            blocks += _build_stability_blocks(correlations.stability)
        return [Section("Robustness", blocks)]


def _build_stability_blocks(stability: pd.DataFrame) -> list[Block]:
    shares = stability["share"].map(format_percent)
    table = stability.assign(corpus=stability["corpus"] + " " + shares)
    columns: Columns = {"Corpus cut": "corpus", "Taste": "taste", "Tracks": "tracks"}
    columns |= {"Median ρ": "rho", "Middle 95%": make_interval_cell()}
    return [
        Paragraph(
            f"Each corpus in turn was cut to a random share of its tracks, {SUBSAMPLE_COUNT} "
            "times. A result that holds only at full size rests on few tracks."
        ),
        build_taste_grid("Median correlation transfer with fewer tracks", table, "corpus", "rho"),
        build_table("Its range with fewer tracks", table, columns, is_collapsed=True),
    ]


class DataSummary(TransferSection):
    def compute_result(self, inputs: SectionInputs) -> None:
        for section in self.results.list_sections(SkippedSection):
            self.findings.append(f"Skipped {section.heading.lower()}. {section.reason}")
        self.findings += dict.fromkeys(
            f"Not compared: {taste}. {test.reason}"
            for analysis in self.results.list_sections(AgreementSection)
            for taste, test in analysis.transfer.items()
            if isinstance(test, Unavailable)
        )

    def build_report_sections(self) -> list[Section]:
        results = self.results
        corpora, overlap = results.corpora.values(), results.overlap
        counts = {
            "Tracks": [corpus.tracks for corpus in corpora],
            "Rows used": [corpus.rows for corpus in corpora],
            "Rows left out for lack of features": [corpus.rows_left_out for corpus in corpora],
            "Features": [corpus.features for corpus in corpora],
            "Feature gaps filled with the median": [corpus.filled for corpus in corpora],
        }
        for taste in results.tastes:
            counts[f"Tracks labelled for {taste}"] = [corpus.labelled[taste] for corpus in corpora]
        if results.list_sections(AgreementSection) and any(overlap.removed.values()):
            counts["Shared tracks left out of the transfer tests"] = list(overlap.removed.values())
        rows = [[name, *(f"{count:,}" for count in values)] for name, values in counts.items()]
        notes = [
            f"Not compared, because {reason}: {format_count(len(names), 'feature')} "
            f"({format_list(names, 2)})."
            for reason, names in results.features.left_out.items()
        ]
        if overlap.coincident_ids:
            notes.append(
                f"{overlap.coincident_ids:,} track IDs are in both corpora. Tracks with the same "
                "ID are no more alike in their features than others, so they were taken to be "
                "different music."
            )
        table: Block = TableBlock("The two corpora", ["Count", "Small", "Large"], rows)
        return [Section("Data", [table, *map(Paragraph, notes)])]
