"""Figures of food vectors."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.core import figures
from analysis.core.figures import BLUE, GREEN, GREY, ORANGE, TEXT_COLOUR, create_figure
from analysis.core.names import TASTES

# Colour and marker per taste, in the order of TASTES.
_MARKER_STYLES = [("#cc79a7", "o"), (GREEN, "s"), ("#e69f00", "^"), (BLUE, "D"), (ORANGE, "v")]
_MAX_VECTOR_POINTS = 2500
MAX_NUMBERED_TARGETS = 30


def plot_group_profiles(means: pd.DataFrame) -> Figure:
    """Draw a heat map of `means`, which has `group`, `foods` and the five tastes."""
    figure, axes = create_figure(height=0.6 + 0.21 * len(means))
    values = means[list(TASTES)].to_numpy()
    max_value = values.max() or 1
    axes.pcolormesh(values, cmap="Blues", vmin=0, vmax=max_value, edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(values):
        colour = "white" if value > 0.62 * max_value else TEXT_COLOUR
        text = axes.text(column + 0.5, row + 0.5, f"{value:.2f}", color=colour, size=8)
        text.set(ha="center", va="center_baseline", in_layout=False)
    labels = figures.shorten_labels(means["group"].tolist(), 28)
    names = [f"{label} ({count})" for label, count in zip(labels, means["foods"], strict=True)]
    axes.set_yticks(np.arange(len(means)) + 0.5, names, size=8)
    axes.set_xticks(np.arange(len(TASTES)) + 0.5, TASTES, size=8)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    return figure


def plot_food_map(foods: pd.DataFrame, targets: pd.DataFrame | None) -> Figure:
    """Draw `foods` on their first two principal components, with `targets` as numbered rings."""
    values = foods[list(TASTES)].to_numpy()
    centre = values.mean(axis=0)
    variances, eigenvectors = np.linalg.eigh((values - centre).T @ (values - centre))
    components = eigenvectors[:, [-1, -2]]
    components *= np.sign(components[np.abs(components).argmax(axis=0), [0, 1]])
    figure, axes = create_figure(height=4.2)
    food_points = (values - centre) @ components
    food_labels = np.where(values.any(axis=1), np.take(TASTES, values.argmax(axis=1)), "no taste")
    styles = dict(zip(TASTES, _MARKER_STYLES, strict=True)) | {"no taste": (GREY, "X")}
    for name, (colour, marker) in styles.items():
        if len(points := food_points[food_labels == name]):
            (line,) = axes.plot(*points.T, marker, color=colour, label=name, ms=4, mew=0, alpha=0.6)
            line.set_rasterized(len(values) > _MAX_VECTOR_POINTS)
    if targets is not None:
        target_points = (targets[list(TASTES)].to_numpy() - centre) @ components
        is_numbered = len(target_points) <= MAX_NUMBERED_TARGETS
        marker_size = 11 if is_numbered else 4
        axes.plot(*target_points.T, "o", ms=marker_size, mfc="#ffffffd0", mec=TEXT_COLOUR, mew=0.7)
        for number, (x, y) in enumerate(target_points if is_numbered else [], 1):
            axes.text(x, y, str(number), size=6.5, ha="center", va="center_baseline")
    ratios = variances[[-1, -2]].clip(0) / (variances.sum() or 1)
    for axis, component, ratio in zip((axes.xaxis, axes.yaxis), components.T, ratios, strict=True):
        axis.set_label_text(f"More {TASTES[component.argmax()]} → ({ratio:.0%} of the variance)")
    axes.set_aspect("equal", adjustable="datalim")
    figure.legend(loc="outside upper center", ncols=3, handletextpad=0, markerscale=1.5)
    return figure


def plot_sweep_curve(curve: pd.DataFrame, best_ratio: float | None) -> Figure:
    figure, axes = create_figure()
    best_row = curve.loc[curve["ratio"] == best_ratio]
    axes.plot(curve["ratio"], curve["objective"], "o-", color=BLUE)
    axes.plot(best_row["ratio"], best_row["objective"], "o", ms=11, mfc="none", mec=ORANGE, mew=1.5)
    axes.set(xlabel="α / β", ylabel="Calinski–Harabasz + 10 × spread")
    return figure


def plot_panel_agreement(pairs: pd.DataFrame) -> Figure:
    tastes = [taste for taste in TASTES if f"panel_{taste}" in pairs]
    row_count = (len(tastes) + 1) // 2
    figure = Figure(figsize=(figures.FIGURE_WIDTH, 0.4 + 1.7 * row_count), layout="constrained")
    for subplot_index, taste in enumerate(tastes, 1):
        axes = figure.add_subplot(row_count, 2, subplot_index, title=taste)
        axes.plot(pairs[f"panel_{taste}"], pairs[taste], "o", color=BLUE, mew=0, alpha=0.6)
    figure.supxlabel("Panel's rating", size=9)
    figure.supylabel("Computed taste", size=9)
    return figure
