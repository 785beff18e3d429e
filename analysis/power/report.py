"""Tables, figures and report sections of a power plan."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.core.cells import align_columns, make_number_cell, make_text_cell
from analysis.core.formatting import NO_VALUE, format_count
from analysis.core.report import FigureBlock, Section, build_table_block
from analysis.core.results import Finding
from analysis.power import findings
from analysis.power.findings import format_power, format_power_interval
from analysis.power.planning import PowerPlan
from analysis.power.runner import PowerEstimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presentation(NamedTuple):
    """Text, CSV `tables` by file stem, and report `sections` of one plan.

    `summary_title` and `summary_lines` precede and follow the finding in the terminal summary.
    """

    title: str
    subtitle: str
    finding: Finding
    methods: str
    tables: dict[str, pd.DataFrame]
    sections: list[Section]
    summary_title: str
    summary_lines: list[str]


def format_design(track_count: int, per_participant: int, scale_count: int) -> str:
    scales = format_count(scale_count, "scale")
    return f"{track_count:,} tracks, {per_participant} per participant, {scales}"


def _format_simulation_count(count: int) -> str:
    return f"{count:,}" if count else "approximated"


def _list_series(plan: PowerPlan, table: pd.DataFrame) -> list[tuple[str, str, str]]:
    """Return the label, column and interval column prefix of each estimate to display."""
    series = [("One scale", "power", "")]
    if len(plan.design.effects) > 1:
        series.append(("After Holm", "power_holm", "holm_"))
    if plan.design.has_distinct_effects:
        series.append(("Weakest scale", "power_weakest", "weakest_"))
    if table["power_permutation"].notna().any():
        series.append(("Permutation test", "power_permutation", "permutation_"))
    return series


def _draw_power_curve(plan: PowerPlan, table: pd.DataFrame, size_name: str) -> Figure:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    from analysis.core import figures

    styles = {"": (figures.BLUE, "o"), "holm_": (figures.ORANGE, "s")}
    styles |= {"weakest_": (figures.TEXT_COLOUR, "D"), "permutation_": (figures.GREEN, "^")}
    figure, axes = figures.create_figure(3)
    figures.draw_reference_line(axes, plan.wanted, f"{100 * plan.wanted:g}%")
    for name, column, prefix in _list_series(plan, table):
        colour, marker = styles[prefix]
        axes.vlines(table[size_name], table[f"{prefix}low"], table[f"{prefix}high"], color=colour)
        axes.plot(table[size_name], table[column], marker=marker, color=colour, label=name)
    axes.set(xlabel=size_name.capitalize(), ylabel="Power", ylim=(0, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=2, columnspacing=1, handlelength=1.4)
    return figure


def _format_power_cell(column: str, prefix: str, row: Mapping[str, Any]) -> str:
    bounds = format_power_interval(row[f"{prefix}low"], row[f"{prefix}high"])
    return f"{format_power(row[column])}\n{bounds}".removesuffix(f"\n{NO_VALUE}")


def _build_curve_section(plan: PowerPlan, table: pd.DataFrame, size_name: str) -> Section:
    """Build the section on power against `size_name`, "participants" or "tracks"."""
    fixed_name = "participants" if size_name == "tracks" else "tracks"
    columns = {size_name.capitalize(): make_number_cell(size_name, 0)}
    for name, column, prefix in _list_series(plan, table):
        columns[name] = partial(_format_power_cell, column, prefix)
    columns["Simulations"] = lambda row: _format_simulation_count(row["simulations"])
    picture = FigureBlock(
        f"power_by_{size_name}",
        f"Power with {getattr(plan.design, fixed_name):,} {fixed_name}. Bars are 95% Monte Carlo "
        "intervals; the dotted line is the wanted power. “One scale” is the chance of detecting a "
        "scale's slope, unadjusted."
        + " It and “After Holm” are averages over the scales; “Weakest scale” is after Holm."
        * plan.design.has_distinct_effects,
        f"Power against the number of {size_name}, as in the next table.",
        lambda: _draw_power_curve(plan, table, size_name),
    )
    powers = build_table_block(f"Power by {size_name}, with 95% intervals", table, columns)
    return Section(f"Number of {size_name}", [picture, powers])


def _draw_variance_grid(table: pd.DataFrame) -> Figure:
    from analysis.core.figures import SEQUENTIAL_COLORMAP, TEXT_COLOUR, create_figure

    power = table.pivot(index="sd_track", columns="sd_participant", values="power")
    figure, axes = create_figure(3.2)
    axes.imshow(power, cmap=SEQUENTIAL_COLORMAP, vmin=0, vmax=1, origin="lower", aspect="auto")
    for (row, column), cell in np.ndenumerate(power.to_numpy()):
        colour = TEXT_COLOUR if cell > 0.5 else "white"
        axes.text(column, row, f"{cell:.0%}", ha="center", va="center", color=colour)
    axes.set_xticks(range(power.shape[1]), power.columns)
    axes.set_yticks(range(power.shape[0]), power.index)
    axes.set(xlabel="SD of participants", ylabel="SD of tracks")
    axes.spines[:].set_visible(False)
    return figure


def _build_variance_section(plan: PowerPlan, table: pd.DataFrame) -> Section:
    margin = ((table["high"] - table["low"]) / 2).max()
    study_count = table["simulations"].max()
    accuracy = f"has {study_count:,} simulations, and is good to about ±{100 * margin:.0f} points"
    picture = FigureBlock(
        "variance_grid",
        f"Unadjusted power of a typical scale's slope with {plan.design.participants:,} "
        f"participants. Each cell {accuracy if study_count else 'is approximated'}.",
        f"Grid of power, from {format_power_interval(table['power'].min(), table['power'].max())}. "
        "variance_grid.csv has the values.",
        lambda: _draw_variance_grid(table),
    )
    return Section("If the variances differ", [picture])


def _build_assumptions_section(plan: PowerPlan, table: pd.DataFrame) -> Section:
    point = plan.recommendation or plan.reference_point
    table = table.assign(power=point.by_scale.values(), holm=point.by_scale_holm.values())
    columns = {
        "Scale": make_text_cell("scale"),
        "Power": lambda row: format_power(row["power"]),
        "After Holm": lambda row: format_power(row["holm"]),
        "Assumed slope": make_number_cell("slope"),
        "SD of participants": make_number_cell("sd_participant"),
        "SD of tracks": make_number_cell("sd_track"),
        "Residual SD": make_number_cell("sd_residual"),
    }
    units = "points of the scale" if plan.design.raw_targets else "z-scores"
    caption = f"Effects in {units}, and power with {point.participants:,} participants"
    caption += f" and {point.tracks:,} tracks"
    return Section("Power by scale", [build_table_block(caption, table, columns)])


def _format_points(points: list[PowerEstimate]) -> list[str]:
    headings = ["participants", "tracks", "power", "95% interval", "Holm", "weakest"]
    rows = [[*headings, "permutation", "simulations"]]
    for point in points:
        row = [f"{point.participants:,}", f"{point.tracks:,}", format_power(point.power)]
        row.append(format_power_interval(point.low, point.high))
        row += map(format_power, (point.power_holm, point.power_weakest, point.power_permutation))
        rows.append([*row, _format_simulation_count(point.simulations)])
    return align_columns(rows)


def present_power_plan(plan: PowerPlan) -> Presentation:
    design, summary_lines = plan.design, []
    tables = {"assumptions": pd.DataFrame(design.effects)}
    sections = [_build_assumptions_section(plan, tables["assumptions"])]
    for name, size_name in (("curve", "participants"), ("tracks_curve", "tracks")):
        if points := getattr(plan, name):
            tables[name] = pd.json_normalize([vars(point) for point in points], sep=":")
            sections.append(_build_curve_section(plan, tables[name], size_name))
            summary_lines += ["", *_format_points(points)]
    if powers := [cell.power for cell in plan.variance_grid]:
        tables["variance_grid"] = pd.DataFrame(plan.variance_grid)
        sections.append(_build_variance_section(plan, tables["variance_grid"]))
        low, high = format_power(min(powers)), format_power(max(powers))
        power_range = f"is {low}" if low == high else f"runs from {low} to {high}"
        summary_lines += ["", f"Over the grid of SDs, power {power_range}."]
    size = format_design(design.tracks, design.per_participant, len(design.effects))
    parameters = "effects and SDs" if plan.slope is None else f"a slope of {plan.slope:g}; SDs"
    subtitle = f"{size}; {parameters} are from {plan.source}"
    text = findings.build_finding(plan), findings.describe_methods(plan)
    return Presentation("Power analysis", subtitle, *text, tables, sections, "Power", summary_lines)
