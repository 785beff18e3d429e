"""Section on the latent structure within each corpus: CCA, PLS and factors."""

from typing import TYPE_CHECKING

import pandas as pd

from analysis.core.cells import make_number_cell
from analysis.core.formatting import (
    format_count,
    format_list,
    format_number,
    format_p_statement,
    format_percent,
)
from analysis.core.inference import ALPHA, Unavailable, try_estimate
from analysis.core.progress import track_progress
from analysis.core.report import Block, FigureBlock, Paragraph, Section
from analysis.core.results import tabulate_results
from analysis.transfer import canonical, factors, samples
from analysis.transfer.canonical import CcaResult, fit_pls
from analysis.transfer.factors import CONGRUENCE_THRESHOLD, FactorSolution
from analysis.transfer.resampling import add_holm_p, select_estimated
from analysis.transfer.sections.base import SectionInputs, TransferSection
from analysis.transfer.sections.formatting import (
    Columns,
    build_estimate_blocks,
    build_table,
    build_taste_grid,
    make_columns,
    serialize_estimates,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TOP_LOADING_COUNT = 3


class LatentStructure(TransferSection):
    """`factors`, `solutions` and `cca` are by corpus. `congruence` needs both solutions."""

    part = "latent"

    def compute_result(self, inputs: SectionInputs) -> None:
        def fit_cca(sample: samples.CorpusSample) -> CcaResult:
            samples.require_ablation_features(len(sample.features))
            return canonical.fit_cca(sample, inputs)

        self.factors: dict[str, FactorSolution | Unavailable] = {}
        fits, ablated_fits, pls_tables = {}, {}, []
        for sample in track_progress(inputs.modelled, 2, "Factors, CCA and PLS", inputs.progress):
            name, tastes = sample.name, samples.list_usable_tastes(sample)
            self.factors[name] = try_estimate(factors.find_factors, sample, inputs)
            if inputs.as_paper and name == "small":
                joint_tastes = [taste for taste in tastes if taste != "spicy"] or tastes
            else:
                joint_tastes = canonical.select_joint_tastes(sample, tastes)
            complete = sample.select_complete_cases(joint_tastes)
            fits[name] = try_estimate(fit_cca, complete)
            ablated_fits[name] = try_estimate(fit_cca, complete.drop_spectral_features())
            is_joint = inputs.as_paper and complete.track_count >= samples.MIN_TRACKS
            for subset in [joint_tastes] if is_joint else [[taste] for taste in tastes]:
                pls_tables.append(fit_pls(sample.select_complete_cases(subset), inputs.seed))
        self.solutions: dict[str, FactorSolution] = select_estimated(self.factors)
        self.cca, ablated_fits = add_holm_p(fits), add_holm_p(ablated_fits)
        self.pls = self.tables["pls"] = pd.concat(pls_tables, ignore_index=True)
        self.findings = [_describe_cca(corpus, fit) for corpus, fit in self.cca.items()]
        self.congruence = None
        if len(self.solutions) == len(self.factors):
            loadings = [solution.loadings for solution in self.solutions.values()]
            self.congruence = self.tables["factor_congruence"] = factors.match_factors(*loadings)
            similar_count = (self.congruence["congruence"] >= CONGRUENCE_THRESHOLD).sum()
            self.findings.append(
                f"The features' factors are similar in {similar_count} of "
                f"{format_count(len(self.congruence), 'pair')}. This is about the audio alone."
            )
        self._store_outputs(ablated_fits)
        self._store_methods()

    def _store_outputs(self, ablated_fits: dict[str, CcaResult | Unavailable]) -> None:
        self.json_entries = {
            "factors": serialize_estimates(self.factors, FactorSolution),
            "factor_congruence": self.congruence,
            "cca": serialize_estimates(self.cca, CcaResult),
            "pls": self.pls,
            "without_spectral": {"cca": serialize_estimates(ablated_fits, CcaResult)},
        }
        for name, fits in (("cca", self.cca), ("cca_without_spectral", ablated_fits)):
            table = tabulate_results(fits, "corpus").drop(columns="correlations", errors="ignore")
            if "tastes" in table:
                table["tastes"] = table["tastes"].str.join(" ")
            self.tables[name] = table
        for corpus, solution in self.solutions.items():
            self.tables[f"parallel_analysis_{corpus}"] = solution.scree
            self.tables[f"factor_loadings_{corpus}"] = solution.loadings.reset_index()
            self.tables[f"factor_tastes_{corpus}"] = solution.taste_correlations
        self.ablation_blocks = _build_cca_blocks("CCA without them", ablated_fits)

    def _store_methods(self) -> None:
        steps = [
            f"counted by parallel analysis ({factors.PARALLEL_DRAW_COUNT} draws, 95th percentile)",
            *["rotated by varimax"] * bool(self.solutions),
            *["compared by Tucker's congruence"] * (self.congruence is not None),
        ]
        self.methods = [
            f"Factors were {format_list(steps)}.",
            f"PLS (at most {canonical.MAX_PLS_COMPONENTS} components) was cross-validated in "
            f"{canonical.FOLD_COUNT} folds of tracks.",
        ]
        if corpora := list(select_estimated(self.cca)):
            has_both = len(corpora) > 1
            correction = ", with Holm's correction over the corpora" * has_both
            self.methods.append(
                f"CCA of {'each' if has_both else f'the {corpora[0]}'} corpus was cross-validated "
                f"likewise, and its first correlation tested by {self.results.permutations:,} "
                f"permutations of labels among tracks{correction}."
            )

    def build_report_sections(self) -> list[Section]:
        columns = make_columns("corpus", "taste", "held_out", "in_sample", "tracks")
        fits = select_estimated(self.cca)
        blocks: list[Block] = [
            Paragraph(
                "Canonical correlation analysis (CCA) finds the mix of features and the mix of "
                "tastes that go together best. Trust the held-out value: with many features and "
                "few tracks, the in-sample one is high even for shuffled labels. “Noise” is their "
                "mean."
            ),
            *_build_cca_blocks("First canonical correlation", self.cca),
            *(Paragraph(_describe_cca_data(corpus, fit), "aside") for corpus, fit in fits.items()),
            build_table("Variance explained by partial least squares (R²)", self.pls, columns),
            Paragraph("A held-out R² at or below 0 is no better than guessing the mean.", "aside"),
        ]
        factor_blocks = self._build_factor_blocks()
        return [Section("Taste from audio", blocks), Section("Factors", factor_blocks)]

    def _build_factor_blocks(self) -> list[Block]:
        columns: Columns = {"Above noise": "suggested", "Rotated": "retained"}
        columns["Variance"] = lambda row: format_percent(row["variance_explained"])
        caption = "Factors of the audio features"
        blocks = build_estimate_blocks(caption, self.factors, columns, "Corpus")
        picture = FigureBlock(
            "parallel_analysis",
            "Parallel analysis. Components count as factors until the first that falls below the "
            "dashed line, the 95th percentile of random data.",
            "The eigenvalues of each corpus beside those of random data.",
            lambda: _draw_scree_plot(self.solutions),
        )
        if self.solutions:
            blocks.append(picture)
        if (pairs := self.congruence) is not None:
            labels = pairs["large"].mask(pairs["reversed"], pairs["large"] + " reversed")
            columns = make_columns("small", "large", "congruence")
            blocks.append(build_table("Matching factors", pairs.assign(large=labels), columns))
            note = f"1 for identical factors; from {CONGRUENCE_THRESHOLD} they count as similar"
            blocks.append(Paragraph(f"Tucker's congruence is {note}.", "aside"))
        for corpus, solution in self.solutions.items():
            blocks += _build_loading_blocks(corpus, solution)
        return blocks


def _build_cca_blocks(caption: str, fits: dict[str, CcaResult | Unavailable]) -> list[Block]:
    names = {"Held out": "held_out", "In sample": "in_sample", "Noise": "noise"}
    columns: Columns = {heading: make_number_cell(name, 3) for heading, name in names.items()}
    return build_estimate_blocks(caption, fits, columns | {"Holm p": "p_holm"}, "Corpus")


def _describe_cca(corpus: str, fit: CcaResult | Unavailable) -> str:
    if isinstance(fit, Unavailable):
        return f"Skipped CCA in the {corpus} corpus. {fit.reason}"
    verdict = "the features predict the tastes"
    if not (fit.p_holm < ALPHA and fit.held_out > 0):
        verdict = f"CCA gives no evidence that {verdict}"
    means = f" and {format_number(fit.of_track_means)} for track means" * fit.is_tested_on_means
    return (
        f"In the {corpus} corpus, {verdict}: the canonical correlation is "
        f"{format_number(fit.held_out)} on held-out tracks ({format_number(fit.in_sample)} in "
        f"sample{means}, where noise gives {format_number(fit.noise)}; Holm "
        f"{format_p_statement(fit.p_holm)})."
    )


def _describe_cca_data(corpus: str, fit: CcaResult) -> str:
    is_reduced = fit.dimensions < fit.features
    reduction = f", reduced to {fit.dimensions} principal components" * is_reduced
    note = (
        f"{corpus.capitalize()} corpus: {format_count(fit.tracks, 'track')} labelled for "
        f"{format_list(fit.tastes)}; {fit.features} features{reduction}."
    )
    if fit.is_tested_on_means:
        statistic = format_number(fit.of_track_means, 3)
        note += f" Noise and p are for the in-sample value of track means, {statistic}."
    return note


def _build_loading_blocks(corpus: str, solution: FactorSolution) -> list[Block]:
    def format_top_loadings(loadings: pd.Series) -> str:
        names = loadings.abs().nlargest(_TOP_LOADING_COUNT).index
        return ", ".join(f"{name} ({format_number(loadings[name])})" for name in names)

    table = solution.loadings.apply(format_top_loadings).reset_index()
    table.columns = ["factor", "strongest_loadings"]
    caption = f"Correlations of the {corpus} corpus's factors with taste"
    return [
        build_table(
            f"Factors of the {corpus} corpus", table, make_columns(*table), is_collapsed=True
        ),
        build_taste_grid(caption, solution.taste_correlations, "factor", "r", is_collapsed=True),
    ]


def _draw_scree_plot(solutions: dict[str, FactorSolution]) -> Figure:
    from matplotlib.ticker import MaxNLocator

    from analysis.core.figures import BLUE, ORANGE, create_figure

    styles = {"small": (BLUE, "o"), "large": (ORANGE, "s")}
    figure, axes = create_figure(2.5)
    component_count = max(solution.suggested for solution in solutions.values()) + 5
    for corpus, solution in solutions.items():
        (colour, marker), table = styles[corpus], solution.scree.head(component_count)
        x = table["component"]
        axes.plot(x, table["eigenvalue"], marker=marker, ms=3.5, color=colour, label=corpus)
        axes.plot(x, table["noise_95"], "--", color=colour, linewidth=1)
    axes.set(xlabel="Component", ylabel="Eigenvalue", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    # A fixed tick count keeps the tick labels' width constant during layout.
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend()
    return figure
