"""The figures of a perception report, other than the radars."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from analysis.core import figures
from analysis.core.figures import BLUE, FIGURE_WIDTH, LIGHT_GREY, create_figure, shorten_labels
from analysis.core.inference import Array
from analysis.perception.statistics.descriptives import PrincipalComponents

MAX_NAMED_TRACKS = 40
MAX_RANKED_TRACKS = 20
# A ranking with more lines would be scaled below 70% to fit a printed page.
MAX_RANKING_LINES = 72


def plot_null_distribution(null_distances: Array, observed: float) -> Figure:
    figure, axes = create_figure(2.2)
    counts, edges = np.histogram(null_distances, bins=40)
    axes.stairs(counts, edges, fill=True, color="#9aa4af")
    axes.axvline(observed, color=figures.ORANGE, linewidth=2)
    axes.set_ylim(0, 1.15 * counts.max())
    is_on_left = observed < np.mean(axes.get_xlim())
    offset, alignment = ((5, 0), "left") if is_on_left else ((-5, 0), "right")
    position = observed, 1.06 * counts.max()
    axes.annotate("Observed", position, offset, textcoords="offset points", ha=alignment)
    axes.set(xlabel="Mean distance between heard and target profiles", ylabel="Shuffles")
    return figure


def plot_distance_matrix(distances: Array, targets: pd.DataFrame, labels: pd.Series) -> Figure:
    """Plot `distances`, with the tracks sorted by their strongest target to form blocks."""
    order = np.lexsort((-targets.max(axis=1), targets.to_numpy().argmax(axis=1)))
    track_count = len(order)
    has_track_labels = track_count <= MAX_NAMED_TRACKS
    side_length = max(FIGURE_WIDTH, 1.7 + 0.13 * track_count) if has_track_labels else FIGURE_WIDTH
    figure, axes = create_figure(side_length + 0.5, side_length)
    distances = distances[np.ix_(order, order)]
    image = axes.imshow(distances, cmap=figures.SEQUENTIAL_COLORMAP, interpolation="none")
    if has_track_labels:
        positions = np.arange(track_count)
        names = shorten_labels(labels.iloc[order], 20)
        marker_size = min(4.5, 70 / track_count)
        axes.plot(positions, positions, "wo", ms=marker_size, mec=figures.TEXT_COLOUR, mew=0.4)
        axes.set_xticks(positions, names, rotation=90, size=7.5)
        axes.set_yticks(positions, names, size=7.5)
    else:
        strongest = targets.iloc[order].idxmax(axis=1).reset_index(drop=True)
        midpoints = strongest.index.to_series().groupby(strongest).mean()
        names = shorten_labels(midpoints.index, 12)
        axes.set_xticks(midpoints, names, rotation=90)
        axes.set_yticks(midpoints, names)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set(xlabel="Target", ylabel="As heard")
    # At the top, the colour bar is visible on a phone without horizontal scrolling.
    bar = figure.colorbar(image, label="Distance", location="top", shrink=0.7, aspect=25, pad=0.02)
    bar.outline.set_visible(False)
    return figure


def plot_rating_distributions(table: pd.DataFrame) -> Figure:
    """Plot the distribution `table` as a row of bars per scale, on shared axes."""
    counts = table.pivot(index="scale", columns="rating", values="n").loc[table["scale"].unique()]
    proportions = counts.div(counts.sum(axis=1), axis=0)
    points, max_proportion = proportions.columns.to_numpy(), proportions.max(axis=None)
    figure, axes = create_figure(0.65 + 0.5 * len(proportions))
    width = 0.85 * np.diff(points).min()
    bars, corners = [], np.array([(-0.5, 0), (-0.5, 1), (0.5, 1), (0.5, 0)])
    for row, values in enumerate(proportions.to_numpy()):
        heights = 0.62 * values / max_proportion
        for x, height, proportion in zip(points, heights, values, strict=True):
            bars.append(corners * (width, -height) + (x, row + 0.45))
            axes.text(x, row + 0.39 - height, f"{100 * proportion:.0f}", ha="center", size=7.5)
    axes.add_collection(PolyCollection(bars, facecolors=BLUE, linewidths=0))
    axes.autoscale_view()
    figures.set_row_labels(axes, list(proportions.index))
    ticks = np.unique(table[["low", "high"]].round(6))
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlabel("Rating")
    return figure


def plot_ranked_means(profiles: pd.DataFrame, rating_range: tuple[float, float]) -> Figure:
    """Plot each scale's track means in descending order, in points.

    All scales share one Axes, with text instead of ticks, because both are slow to lay out.
    """
    scales, labels = shorten_labels(profiles["scale"]), shorten_labels(profiles["label"], 20)
    groups = profiles.assign(scale=scales, label=labels).groupby("scale", sort=False)
    row_count = min(groups.size().max(), MAX_RANKED_TRACKS)
    line_count = len(groups) * (row_count + 3) - 1
    figure = Figure(figsize=(FIGURE_WIDTH, 0.5 + 0.17 * line_count))
    bottom_margin = 0.5 / figure.get_figheight()
    bounds = 0.36, bottom_margin, 0.6, 1 - bottom_margin
    axes = figure.add_axes(bounds, xlim=rating_range, ylim=(line_count - 0.3, 0))
    points = MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]).tick_values(*rating_range)
    points = [point for point in points if rating_range[0] <= point <= rating_range[1]]
    text_options: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center"}
    for index, (scale, tracks) in enumerate(groups):
        tracks = tracks.sort_values("mean", ascending=False, kind="stable")
        top = index * (row_count + 3) + 2
        if len(tracks) > row_count:
            axes.axhline(
                top + row_count // 2 - 0.5, color=figures.GREY, linestyle=":", linewidth=0.8
            )
            tracks = pd.concat([tracks.head(row_count // 2), tracks.tail(row_count // 2)])
        y = top + np.arange(len(tracks))
        grid_extent = top - 0.6, top + row_count - 0.3
        axes.vlines(points, *grid_extent, color=LIGHT_GREY, linewidth=0.6, clip_on=False)
        axes.hlines(y, tracks["mean_low"], tracks["mean_high"], color=BLUE, linewidth=1)
        axes.plot(tracks["mean"], y, "o", color=BLUE, clip_on=False)
        axes.text(0.5, top - 1.2, scale, ha="center", size=10.5, **text_options)
        for row, name in enumerate(tracks["label"], top):
            axes.text(-0.03, row, name, ha="right", size=8.5, **text_options)
        for point in points:
            axes.text(point, top + row_count + 0.3, f"{point:g}", ha="center", va="center", size=8)
    axes.text(0.5, line_count + 1.6, "Mean rating", ha="center", **text_options)
    axes.set_axis_off()
    return figure


def plot_means_against_targets(profiles: pd.DataFrame) -> Figure:
    """Plot the z means of `profiles` against their targets, in a panel per scale."""
    scales = shorten_labels(profiles["scale"], 16)
    groups = profiles.assign(scale=scales).groupby("scale", sort=False)
    column_count = min(len(groups), 3 if len(groups) > 4 else 2)
    row_count = math.ceil(len(groups) / column_count)
    height = 0.5 + row_count * (2.6 - 0.42 * column_count)
    figure = Figure(figsize=(FIGURE_WIDTH, height), layout="constrained")
    first_axes = None
    for index, (scale, tracks) in enumerate(groups, 1):
        axes = figure.add_subplot(row_count, column_count, index, sharey=first_axes)
        first_axes = first_axes or axes
        x = tracks["target_z"]
        if len(tracks) <= MAX_NAMED_TRACKS:
            axes.vlines(x, tracks["z_low"], tracks["z_high"], color=LIGHT_GREY)
        marker_size = 3.5 if len(tracks) <= MAX_NAMED_TRACKS else 1.5
        axes.plot(x, tracks["z"], "o", color=BLUE, markersize=marker_size)
        axes.set_title(scale)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=(index - 1) % column_count == 0)
    figure.supxlabel("Target (z)", size=9)
    figure.supylabel("Mean rating (z)", size=9)
    return figure


def draw_biplot(components: PrincipalComponents, labels: pd.Series) -> Figure:
    scores, loadings = components.scores, components.loadings
    figure, axes = create_figure(FIGURE_WIDTH - 0.3)
    max_score = np.abs(scores.to_numpy()).max()
    arrows = loadings * 0.95 * max_score / np.abs(loadings.to_numpy()).max()
    limit = 1.3 * max_score
    axes.set(xlim=(-limit, limit), ylim=(-0.9 * limit, 0.9 * limit), aspect="equal")
    axes.plot(scores[0], scores[1], "o", color=BLUE, markersize=4 if len(scores) < 60 else 2)
    boxes: list[tuple[float, float, float]] = []

    def add_label(text: str, x: float, y: float, offsets: Iterable[float], **style: Any) -> None:
        """Draw `text` at the first of the vertical `offsets` that overlaps no earlier label."""
        half_width, gap = 0.017 * limit * len(text), 0.062 * limit
        x = float(np.clip(x, half_width - limit, limit - half_width))
        for label_y in (y + offset * 0.06 * limit for offset in offsets):
            if all(abs(x - a) > half_width + w or abs(label_y - b) > gap for a, b, w in boxes):
                boxes.append((x, label_y, half_width))
                axes.text(x, label_y, text, ha="center", va="center", **style)
                return

    for scale, (x, y) in zip(shorten_labels(arrows.index, 14), arrows.to_numpy(), strict=True):
        axes.annotate("", (x, y), (0, 0), arrowprops={"arrowstyle": "->", "color": figures.ORANGE})
        offsets = np.sign(y or 1) * np.array([0.8, 2, -1, 3.2, -2.2, 4.4])
        add_label(scale, 1.08 * x, y, offsets, color="#a84600")
    boxes += [(x, y, 0.01 * limit) for x, y in scores.to_numpy()[:MAX_NAMED_TRACKS]]
    short_labels = dict(zip(labels.index, shorten_labels(labels, 18), strict=True))
    for track in (scores**2).sum(axis=1).nlargest(20).index:
        x, y = scores.loc[track]
        add_label(short_labels[track], x, y, (1.05, -1.1), size=7)
    first, second = components.explained
    axes.set(xlabel=f"Component 1 ({first:.0%})", ylabel=f"Component 2 ({second:.0%})")
    return figure
