"""A radar chart per track of its target and perceived profiles, as a figure or as inline SVG."""

import math
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.core.figures import BLUE, GREY, LIGHT_GREY, ORANGE, TEXT_COLOUR, shorten_labels
from analysis.core.formatting import format_list, format_number
from analysis.core.inference import Array
from analysis.perception.statistics.descriptives import pivot_profiles

_CARD_TEMPLATE = Markup(
    '<div>{label}<svg viewBox="-72 -56 144 112" role="img" aria-label="{label}: {values}" '
    'font-size="10" text-anchor="middle"><use href="#radar"/>{target}'
    '<polygon points="{perceived}" fill="{blue}" fill-opacity=".22" stroke="{blue}" '
    'stroke-width="1.6" stroke-linejoin="round"/></svg></div>'
)
_TARGET_TEMPLATE = Markup(
    '<polygon points="{}" fill="none" stroke="{}" stroke-width="1.4" stroke-dasharray="4 2"/>'
)
_RADIUS = 40
_MAX_NAMED_SCALES = 8


class Radars:
    """Radar charts of z-scores, symmetric about 0, which is the inner ring."""

    def __init__(self, profiles: pd.DataFrame) -> None:
        self.perceived, target = (pivot_profiles(profiles, name) for name in ("z", "target_z"))
        self.has_targets = bool(target.notna().any(axis=None))
        # Omit scales without targets, which distort the outline, if at least 3 scales remain.
        if target.notna().any().sum() >= 3:
            target = target.dropna(axis=1, how="all")
        self.target, self.perceived = target, self.perceived[target.columns]
        self.labels = list(profiles.drop_duplicates("track")["label"])
        self.limit = math.ceil(2 * np.nanmax(np.abs([self.perceived, target]), initial=0.5)) / 2
        angles = np.linspace(0, 2 * np.pi, target.shape[1], endpoint=False)
        self.spokes = np.column_stack([np.sin(angles), np.cos(angles)])
        self.has_numbered_spokes = target.shape[1] > _MAX_NAMED_SCALES
        numbers = [str(index + 1) for index in range(target.shape[1])]
        self.names = numbers if self.has_numbered_spokes else shorten_labels(target.columns, 10)
        self.label_positions = self.spokes * [1.36, 1.17]

    def compute_outlines(self, matrix: pd.DataFrame) -> list[Array]:
        radii = (matrix.to_numpy() + self.limit) / (2 * self.limit)
        return [(row[:, None] * self.spokes)[np.isfinite(row)] for row in radii]

    @property
    def caption(self) -> str:
        key = " (solid blue) and target (dashed orange)" if self.has_targets else ""
        low, high = format_number(-self.limit, 1), format_number(self.limit, 1)
        scales = f" Clockwise from the top: {format_list(self.target, 30)}."
        return (
            f"Each track as heard{key}, in z-scores from {low} at the centre to {high} at the rim. "
            f"The inner ring is the average.{scales * self.has_numbered_spokes}"
        )

    def render_cards(self) -> Markup:
        def format_points(outline: Array) -> str:
            return " ".join(f"{x:.1f},{-y:.1f}" for x, y in outline * _RADIUS)

        ring_template = Markup('<polygon points="{}" fill="none" stroke="{}"/>')
        label_template = Markup('<text x="{:.1f}" y="{:.1f}" fill="{}">{}</text>')
        rings = (format_points(self.spokes * size) for size in (0.5, 1))
        frame = [ring_template.format(points, LIGHT_GREY) for points in rings]
        frame += [
            label_template.format(x, 3.5 - y, TEXT_COLOUR, text)
            for (x, y), text in zip(self.label_positions * _RADIUS, self.names, strict=True)
        ]
        outlines = zip(*map(self.compute_outlines, (self.perceived, self.target)), strict=True)
        cards = []
        for index, (perceived, target) in enumerate(outlines):
            means = self.perceived.iloc[index].items()
            target_markup = _TARGET_TEMPLATE.format(format_points(target), ORANGE)
            card = _CARD_TEMPLATE.format(
                label=self.labels[index],
                values=", ".join(f"{scale} {format_number(z, 1)}" for scale, z in means),
                target=target_markup if len(target) else "",
                perceived=format_points(perceived),
                blue=BLUE,
            )
            cards.append(card)
        return Markup(
            '<svg width="0" height="0" aria-hidden="true" style="position: absolute">'
            '<defs><g id="radar">{}</g></defs></svg><div class="cards">{}</div>'
        ).format(Markup().join(frame), Markup().join(cards))

    def draw_figure(self) -> Figure:
        """Draw all radars on one Axes, which is much faster than one Axes each."""
        track_count = len(self.labels)
        column_count = math.ceil(math.sqrt(track_count))
        row_count = math.ceil(track_count / column_count)
        rows, columns = np.divmod(np.arange(track_count), column_count)
        centres = np.column_stack([3.7 * columns, -3.1 * rows])
        left, right, bottom, top = -1.9, 3.7 * column_count - 1.8, 1.1 - 3.1 * row_count, 1.9
        figure = Figure(figsize=(0.39 * (right - left), 0.39 * (top - bottom)))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
        axes.set_axis_off()
        closed_ring = self.spokes[np.r_[: len(self.spokes), 0]]
        rings = [centre + closed_ring * size for centre in centres for size in (0.5, 1)]
        axes.add_collection(LineCollection(rings, colors=LIGHT_GREY, linewidths=0.6))
        handles = []
        for matrix, name, colour, fill, dash in (
            (self.target, "Target", ORANGE, "none", (0, (4, 2))),
            (self.perceived, "Heard", BLUE, f"{BLUE}38", (0, ())),
        ):
            outlines = zip(centres, self.compute_outlines(matrix), strict=True)
            if shapes := [centre + outline for centre, outline in outlines if len(outline)]:
                style: dict[str, Any] = {"edgecolors": colour, "facecolors": fill}
                axes.add_collection(PolyCollection(shapes, linestyles=[dash], **style))
                handles.append(Line2D([], [], color=colour, linestyle=dash, label=name))
        titles = shorten_labels(self.labels)
        for index, (centre, label) in enumerate(zip(centres, titles, strict=True)):
            axes.text(centre[0], centre[1] + 1.45, label, ha="center", size=7)
            # With many radars, only the first of each row has spoke labels.
            if track_count <= 30 or index % column_count == 0:
                for (x, y), name in zip(centre + self.label_positions, self.names, strict=True):
                    axes.text(x, y, name, ha="center", va="center", size=6, color=GREY)
        figure.legend(handles=handles, loc="lower center", ncols=2, fontsize=7, borderaxespad=0)
        return figure
