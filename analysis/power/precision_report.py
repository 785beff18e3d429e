"""Finding, methods paragraph, tables and figures of a precision plan."""

from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import pandas as pd

from analysis.core.cells import align_columns, make_number_cell, make_text_cell
from analysis.core.formatting import format_list, format_number
from analysis.core.report import Block, FigureBlock, Section, TableBlock, build_table_block
from analysis.core.results import Finding
from analysis.power.precision import PrecisionPlan
from analysis.power.report import Presentation, format_design
from analysis.power.search import MAX_PARTICIPANTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _describe_targets(plan: PrecisionPlan) -> tuple[str, str]:
    unit = "point" if plan.wanted_margin == 1 else "points"
    margin = f"95% intervals of ±{plan.wanted_margin:g} {unit}"
    return f"a reliability of {plan.wanted_reliability:g}", margin


def _describe_requirement(plan: PrecisionPlan, target: str, field_name: str) -> list[str]:
    requirements = {scale.scale: getattr(scale, field_name) for scale in plan.scales}
    sentences = []
    if max_count := max(filter(None, requirements.values()), default=0):
        scales = [scale for scale, count in requirements.items() if count == max_count]
        suffix = f" (set by {format_list(scales)})" * (len(scales) < len(requirements))
        per_track = f"{max_count * plan.per_participant // plan.tracks:,} listeners per track"
        sentences.append(f"For {target}: {max_count:,} participants, or {per_track}{suffix}.")
    if scales := [scale for scale, count in requirements.items() if not count]:
        limit = f"{MAX_PARTICIPANTS:,} participants"
        sentences.append(f"Not even {limit} give {target} for {format_list(scales)}.")
    return sentences


def _build_finding(plan: PrecisionPlan) -> Finding:
    reliability, margin = _describe_targets(plan)
    targets = f"{reliability} and {margin}" + " on every scale" * (len(plan.scales) > 1)
    limit = f"no study of up to {MAX_PARTICIPANTS:,} participants"
    headline = f"By this pilot, {limit} gives the track means both {targets}."
    if count := plan.participants_needed:
        headline = f"About {count:,} participants give the track means {targets}."
    details = _describe_requirement(plan, reliability, "for_reliability")
    if constant_scales := [scale.scale for scale in plan.scales if scale.sd_track == 0]:
        details.append(
            f"The pilot's tracks differ no more than chance for {format_list(constant_scales)}. "
            f"Try a larger pilot, or tracks that differ more."
        )
    details += _describe_requirement(plan, margin, "for_margin")
    details.append(
        "--reliability and --margin set other goals. --slope gives instead the power to detect a "
        "link between the ratings and a property of the tracks."
    )
    return Finding(headline, details, plan.cautions)


def _describe_methods(plan: PrecisionPlan) -> str:
    targets = " and ".join(_describe_targets(plan))
    size_phrase = f"No sample of up to {MAX_PARTICIPANTS:,} participants gives both"
    if plan.participants_needed:
        size_phrase = f"A sample of {plan.participants_needed:,} participants gives"
    return (
        f"The variances of participants, tracks and residuals were estimated from {plan.source}, "
        "by fitting rating ~ 1 + (1 | participant) + (1 | track) to each scale by REML. From them "
        "we calculated the reliability (intraclass correlation) of the track means and the width "
        f"of their t intervals when each participant rates {plan.per_participant} of "
        f"{plan.tracks:,} tracks (balanced assignment). {size_phrase} {targets} for "
        f"{format_list((scale.scale for scale in plan.scales), 30)}. "
        f"We used Sonic Seasoning {plan.provenance.versions['sonic-seasoning']}."
    )


def _tabulate_requirements(plan: PrecisionPlan) -> list[list[str]]:
    """Return a header row, then the required participant counts of each scale."""
    targets = f"Reliability {plan.wanted_reliability:g}", f"Margin ±{plan.wanted_margin:g}"
    rows = [["Scale", *targets]]
    for scale in plan.scales:
        counts = scale.for_reliability, scale.for_margin
        rows.append([scale.scale, *(f"{n:,}" if n else "out of reach" for n in counts)])
    return rows


def _tabulate_weakest_scale(plan: PrecisionPlan) -> list[list[str]]:
    """Return a header row, then the lowest reliability and widest margin per participant count."""
    sizes = pd.DataFrame(plan.precision).groupby(["participants", "listeners_per_track"])
    extremes = sizes.agg({"reliability": "min", "margin": "max"}).reset_index()
    rows = [["Participants", "Reliability", "Margin", "Per track"]]
    for count, per_track, reliability, margin in extremes.itertuples(index=False):
        estimates = format_number(reliability), f"±{format_number(margin)}"
        rows.append([f"{count:,}", *estimates, format_number(per_track, 0)])
    return rows


def _draw_precision_curves(table: pd.DataFrame, column: str, label: str, target: float) -> Figure:
    from analysis.core import figures

    scales = table.groupby("scale", sort=False)
    figure, axes = figures.create_figure(2.5 + 0.07 * len(scales))
    figures.draw_reference_line(axes, target, "Goal")
    colours = cycle((figures.BLUE, figures.ORANGE, figures.GREEN, figures.TEXT_COLOUR))
    lines = [
        axes.plot(rows["participants"], rows[column], color=colour, marker=marker)[0]
        for (_, rows), colour, marker in zip(scales, colours, cycle("os^Dv<>PX"))
    ]
    y_max = 1.03 if column == "reliability" else 1.1 * max(target, table[column].max())
    axes.set(xlabel="Participants", ylabel=label, ylim=(0, y_max))
    axes.locator_params(axis="x", integer=True)
    names = figures.shorten_labels([str(name) for name, _ in scales], 14)
    figure.legend(lines, names, loc="outside upper center", ncols=3, columnspacing=1)
    return figure


def present_precision_plan(plan: PrecisionPlan) -> Presentation:
    tables = {"needed": pd.DataFrame(plan.scales), "precision": pd.DataFrame(plan.precision)}
    scale_rows, size_rows = _tabulate_requirements(plan), _tabulate_weakest_scale(plan)
    draw_curve = partial(_draw_precision_curves, tables["precision"])
    blocks: list[Block] = [
        TableBlock("Participants needed for each goal", scale_rows[0], scale_rows[1:]),
        FigureBlock(
            "reliability_by_participants",
            "The share of the variation among track means that is real differences among tracks.",
            "Reliability against the number of participants. precision.csv has the values.",
            partial(draw_curve, "reliability", "Reliability of the means", plan.wanted_reliability),
        ),
        FigureBlock(
            "margin_by_participants",
            "How far a typical track's 95% interval reaches on either side of its mean.",
            "Margin against the number of participants. precision.csv has the values.",
            partial(draw_curve, "margin", "Margin (± points)", plan.wanted_margin),
        ),
        TableBlock("What each number gives on the weakest scale", size_rows[0], size_rows[1:]),
    ]
    sd_columns = {
        "Scale": make_text_cell("scale"),
        "Tracks": make_number_cell("sd_track"),
        "Participants": make_number_cell("sd_participant"),
        "Residual": make_number_cell("sd_residual"),
    }
    sd_table = build_table_block("The pilot's SDs, in points", tables["needed"], sd_columns)
    summary_lines = ["", "Participants needed", *align_columns(scale_rows)]
    summary_lines += ["", "On the weakest scale", *align_columns(size_rows)]
    size = format_design(plan.tracks, plan.per_participant, len(plan.scales))
    title, subtitle = "Sample size", f"{size}; SDs are from {plan.source}"
    text = _build_finding(plan), _describe_methods(plan)
    sections = [Section("Number of participants", blocks), Section("Assumptions", [sd_table])]
    return Presentation(title, subtitle, *text, tables, sections, title, summary_lines)
