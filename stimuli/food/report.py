"""The reports of `foods` and `targets`."""

from functools import partial
from operator import itemgetter
from pathlib import Path

import pandas as pd

from analysis.core import report
from analysis.core.cells import CellFormatter, make_interval_cell, make_number_cell
from analysis.core.names import TASTES
from analysis.core.report import Block, BulletList, FigureBlock, Paragraph, Section, TableBlock
from analysis.core.results import Provenance
from stimuli.food import plots
from stimuli.food.equation import find_best_ratio
from stimuli.food.naming import format_quoted_list
from stimuli.food.pipeline import FoodVectors
from stimuli.food.summary import describe_sweep, format_foods_headline, format_unused_reasons
from stimuli.food.targets import summary
from stimuli.food.targets.pipeline import FoodTargets

_MAX_GROUPS = 40
_MAX_RADARS = 100
# Text after a newline is rendered in a smaller font, so that five columns fit on a phone.
_TASTE_HEADINGS = {taste: f"\n{taste.title()}" for taste in TASTES}
_METHOD_DESCRIPTIONS = {
    "paper": "Each vector is a profile that sums to 1, by the paper's equation 1, with umami "
    "counted as salty. It says nothing of how strong a taste is.",
    "dose": "Each taste is an intensity from 0 to 1, from the amounts of tasted compounds over "
    "their thresholds. What was not measured counts as absent.",
}
_RHO_COLUMNS: dict[str, CellFormatter] = {
    "Taste": itemgetter("taste"),
    "n": itemgetter("n"),
    "ρ": make_number_cell("rho"),
    "95% interval": make_interval_cell(),
}


def write_foods_report(result: FoodVectors, provenance: Provenance, directory: Path) -> None:
    tables, options = result.tables, result.options
    method_description = _METHOD_DESCRIPTIONS[options.method]
    if options.method == "paper":
        method_description += f" The weights are α = {options.alpha:g} and β = {options.beta:g}."
    rules = "model-labelled rules" if result.has_default_rules else "rules that include your own"
    caveat = f"These tastes are computed from composition tables and {rules}, not rated by tasters."
    headline = Paragraph(format_foods_headline(result), "lead")
    panel_blocks = _build_panel_blocks(tables) if "panel" in tables else []
    reasons = format_unused_reasons(result)
    unused_note = Paragraph("unused.csv names each unit and compound.", "aside")
    sections = [
        Section("Summary", [headline, Paragraph(method_description), Paragraph(caveat, "aside")]),
        Section("Agreement with the panel", panel_blocks),
        Section("The search for α/β", _build_sweep_blocks(result) if "sweep" in tables else []),
        *_build_food_sections(tables["foods"], None),
        Section("What could not be used", [BulletList(reasons), unused_note] if reasons else []),
        report.build_provenance_section(provenance),
    ]
    subtitle = f"By the {options.method} method"
    report.write_report(directory, title="Food taste vectors", subtitle=subtitle, sections=sections)


def write_targets_report(result: FoodTargets, provenance: Provenance, directory: Path) -> None:
    tables, food_table = result.tables, result.food_table
    subtitle, caveats = "From your table of foods", []
    origin = "The foods' tastes are those of your table, which does not say how they were obtained."
    if food_table.is_computed:
        subtitle = f"By the {food_table.method} method"
        origin = _METHOD_DESCRIPTIONS[food_table.method]
        caveat = "These tastes are computed from composition tables, not rated by tasters."
        caveats.append(Paragraph(caveat, "aside"))
    headline = Paragraph(summary.format_targets_headline(result), "lead")
    blocks: list[Block] = [headline, Paragraph(origin)]
    if warnings := summary.list_warnings(result):
        blocks += [Paragraph("Check before you use these targets:", "notice"), BulletList(warnings)]
    rho_blocks = []
    if "comparison" in tables:
        caption = "Spearman's ρ over the targets"
        rho_blocks = [report.build_table_block(caption, tables["comparison"], _RHO_COLUMNS)]
    version = provenance.versions["sonic-seasoning"]
    methods = summary.format_methods_paragraph(result, version, provenance.seed)
    sections = [
        Section("Summary", [*blocks, *caveats]),
        Section("Targets", _build_target_blocks(result)),
        Section("Ingredients", _build_ingredient_blocks(result) if "recipes" in tables else []),
        Section("Agreement with the other targets", rho_blocks),
        *_build_food_sections(food_table.foods, tables["targets"]),
        report.build_methods_section(methods),
        report.build_provenance_section(provenance),
    ]
    report.write_report(directory, title="Taste targets", subtitle=subtitle, sections=sections)


def _build_target_blocks(result: FoodTargets) -> list[Block]:
    from stimuli.food.targets.radars import TargetRadars

    targets = result.tables["targets"]
    radars = TargetRadars(targets.head(_MAX_RADARS))
    caption, legend = radars.caption, []
    if len(targets) > _MAX_RADARS:
        caption += f" The first {_MAX_RADARS} are shown."
    if result.has_unmeasured_tastes:
        caption += " An unmeasured taste is drawn as 0; the table below marks it."
        legend.append(Paragraph(f"A {summary.UNMEASURED_LEGEND}", "aside"))
    # Spaces instead of underscores let long names wrap on narrow screens.
    columns: dict[str, CellFormatter] = {"Target": lambda row: row["track"].replace("_", " ")}
    for taste, heading in _TASTE_HEADINGS.items():
        columns[heading] = partial(summary.format_target_value, taste=taste)
    figure = FigureBlock("radars", caption, "", radars.draw_figure, radars.render_cards())
    return [figure, report.build_table_block("The targets' values", targets, columns), *legend]


def _build_ingredient_blocks(result: FoodTargets) -> list[Block]:
    caption = "Each food on its own"
    if len(result.used_foods) > report.MAX_TABLE_ROWS:
        caption = f"The first {report.MAX_TABLE_ROWS} foods, each on its own"
    headings = ["Food", *_TASTE_HEADINGS.values()]
    dish_tables = [
        TableBlock(f"{number}. {dish.replace('_', ' ')}", headings, rows)
        for number, (dish, rows) in enumerate(summary.format_dish_rows(result, _MAX_RADARS), 1)
    ]
    food_rows = []
    for _, food in result.used_foods.head(report.MAX_TABLE_ROWS).iterrows():
        text = f"{summary.format_food_tastes(food).capitalize()}."
        if similar_names := result.food_table.suggest_names(food["food"]):
            text += f" Similar names: {format_quoted_list(similar_names)}."
        food_rows.append([food["food"], text])
    return [
        Paragraph(
            "Each ingredient's share of its dish, and the part of each taste that comes from it. "
            "The parts add up to the target. recipes.csv, beside this report, has every dish."
            + (f" A {summary.UNMEASURED_LEGEND}" if result.has_unmeasured_tastes else "")
        ),
        *dish_tables,
        Paragraph(
            "A source may average the fresh, dried and sweetened forms of a food under one name. "
            "For foods made by “seasoning foods”, “seasoning explain” shows the amounts behind "
            "each taste."
        ),
        TableBlock(caption, ["Food", "Taste"], food_rows, ["Taste"]),
    ]


def _build_food_sections(foods: pd.DataFrame, targets: pd.DataFrame | None) -> list[Section]:
    groups = foods[foods["group"] != ""].groupby("group")
    means = groups[list(TASTES)].mean().assign(foods=groups.size()).reset_index()
    largest_groups = means.sort_values("foods", ascending=False, kind="stable").head(_MAX_GROUPS)
    scope = "each group" if len(means) <= _MAX_GROUPS else f"the {_MAX_GROUPS} largest groups"
    caption = f"The mean vector of {scope}, with its number of foods."
    plot = partial(plots.plot_group_profiles, largest_groups)
    profiles = FigureBlock("group_profiles", caption, "A heat map of food groups by taste.", plot)
    caption = "The foods on their first two principal components, by strongest taste."
    if targets is not None:
        is_numbered = len(targets) <= plots.MAX_NUMBERED_TARGETS
        numbering = ", numbered as their radars are" if is_numbered else ""
        caption += f" Rings are the targets{numbering}."
    alt_text = "A scatter plot in which foods that taste alike lie close together."
    plot = partial(plots.plot_food_map, foods, targets)
    scatter = FigureBlock("food_map", caption, alt_text, plot)
    return [
        Section("Food groups", [profiles] if len(means) else []),
        Section("Map of the foods", [scatter] if len(foods) > 2 else []),
    ]


def _build_panel_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    measured_caption = "Foods in which a compound of that taste was measured"
    caption = "All the panel's foods that have a vector"
    alt_text = "A scatter plot per taste of computed against rated intensity."
    plot = partial(plots.plot_panel_agreement, tables["panel_foods"])
    scopes = tables["panel"].groupby("foods")
    return [
        Paragraph("Spearman's ρ across foods, with intervals from resampling the foods."),
        report.build_table_block(measured_caption, scopes.get_group("measured"), _RHO_COLUMNS),
        report.build_table_block(caption, scopes.get_group("all"), _RHO_COLUMNS),
        FigureBlock("panel", f"{caption}. panel_foods.csv names them.", alt_text, plot),
    ]


def _build_sweep_blocks(result: FoodVectors) -> list[Block]:
    curve = result.tables["sweep"]
    best_ratio, ratios = find_best_ratio(curve), curve["ratio"]
    caption = "How well the food groups separate at each ratio."
    caption += "" if best_ratio is None else " The ring marks the best."
    alt_text = f"A line plot of the objective for α/β from {ratios.min():g} to {ratios.max():g}."
    plot = partial(plots.plot_sweep_curve, curve, best_ratio)
    return [Paragraph(describe_sweep(result)), FigureBlock("sweep", caption, alt_text, plot)]
