"""Each scale's slope of ratings on targets. The effects section reports them."""

from collections.abc import Iterable

from analysis.core.formatting import format_number
from analysis.core.inference import Unavailable
from analysis.core.report import Block, FigureBlock, Paragraph
from analysis.core.results import tabulate_results
from analysis.perception import rendering
from analysis.perception.rendering import format_full_list, format_holm_clause, format_names
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.statistics.availability import select_available
from analysis.perception.statistics.slopes import Slope, fit_slopes

SLOPE_PREFIX = "Slope, "
SLOPE_AXIS_LABEL = "Slope (SDs of rating per SD of target)"


class SlopesSection(AnalysisSection):
    title = "Mixed models"

    mixed_model: dict[str, Slope | Unavailable]

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> SlopesSection:
        return cls(fit_slopes(inputs.ratings, inputs.study.targets))

    @property
    def fitted_slopes(self) -> dict[str, Slope]:
        return select_available(self.mixed_model)

    def build_tables(self, results: Results) -> Tables:
        table = tabulate_results(self.mixed_model, "scale")
        return {"slopes": table} if results.has_targets else {}

    def _find_singular_scales(self) -> tuple[list[str], list[str]]:
        """Return the scales with a singular fit, and those of them with a track variance of 0."""
        fits = self.fitted_slopes
        singular_scales = [scale for scale, fit in fits.items() if fit.singular]
        return singular_scales, [scale for scale in singular_scales if fits[scale].sd_track == 0]

    def describe_singular_fits(self) -> Iterable[str]:
        singular_scales, capped_scales = self._find_singular_scales()
        if capped_scales:
            yield (
                f"Singular fit for {format_names(capped_scales)}: the tracks' own "
                "variance was estimated as 0, as often happens with few tracks or listeners. The "
                "degrees of freedom are therefore capped at the number of tracks minus 2."
            )
        if uncapped_scales := [scale for scale in singular_scales if scale not in capped_scales]:
            yield (
                f"Singular fit for {format_names(uncapped_scales)}: the participants' variance was "
                "estimated as 0. That matters little to a slope over tracks."
            )

    def describe_methods(self, results: Results) -> Iterable[str]:
        if not (fits := self.fitted_slopes):
            return
        yield (
            f"For {format_full_list(fits)}, the model z ~ target + (1 | participant) + (1 | track) "
            "was fitted to z-scored ratings and targets by REML, and its slope tested two-sided "
            f"with Satterthwaite degrees of freedom{format_holm_clause(len(fits))}."
        )
        if len(fits) > 1:
            yield "The slopes' intervals use the level at which Holm's procedure stopped."
        singular_scales, capped_scales = map(format_full_list, self._find_singular_scales())
        if singular_scales:
            yield f"The fit was singular (a variance of 0) for {singular_scales}."
        if capped_scales:
            yield (
                f"For {capped_scales}, where that was the tracks' variance, the degrees of freedom "
                "were capped at the number of tracks minus 2."
            )

    def build_slope_blocks(self) -> Iterable[Block]:
        if not self.fitted_slopes:
            return
        table = tabulate_results(self.fitted_slopes, "scale")
        columns = {"Scale": "scale", **rendering.make_holm_columns("Slope", "beta"), "SE": "se"}
        columns["df"] = lambda row: format_number(row["df"], 1) + "\nsingular" * row["singular"]
        adjustment = ", Holm-adjusted like the p-values" * (len(table) > 1)
        yield FigureBlock(
            "slopes",
            f"How each rating changes with its target, with 95% intervals{adjustment}.",
            "Each scale's slope and interval, as in the next table.",
            rendering.make_forest_plot(table.set_index("scale"), "beta", SLOPE_AXIS_LABEL),
        )
        yield rendering.tabulate_rows("Mixed model for each scale", table, columns)
        yield from (Paragraph(note, "aside") for note in self.describe_singular_fits())
