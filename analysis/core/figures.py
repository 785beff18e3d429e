"""The shared figure style. Colours are Okabe and Ito's, and never the only visual encoding."""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.core.fonts import FONT_FAMILY, select_font_family
from analysis.core.names import group_names

BLUE, ORANGE, GREEN, GREY, TEXT_COLOUR = "#0072b2", "#d55e00", "#009e73", "#767676", "#1f2328"
LIGHT_GREY = "#d9dde2"
SEQUENTIAL_COLORMAP = "viridis"
# Inches. Text stays legible at this width on a phone, and it is near a journal's column.
FIGURE_WIDTH = 4.2

_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": [FONT_FAMILY, "Verdana"],
    "font.size": 9,
    "axes.titlesize": 9,
    # A fixed title position skips the automatic layout search.
    "axes.titley": 1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": TEXT_COLOUR,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": TEXT_COLOUR,
    "ytick.labelcolor": TEXT_COLOUR,
    "text.color": TEXT_COLOUR,
    "legend.frameon": False,
    "lines.markersize": 4.5,
    # Track names may contain dollar signs.
    "text.parse_math": False,
    # Hinting is slow and has no effect on vector output.
    "text.hinting": "no_hinting",
    "svg.fonttype": "none",
    "svg.hashsalt": "figure",
    # Publishers reject Type 3 fonts.
    "pdf.fonttype": 42,
}


@contextmanager
def apply_figure_style() -> Iterator[None]:
    """Apply the shared style within the block, overriding the user's matplotlibrc."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        # An SVG keeps its text as text, so the reader's own fonts supply such glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def create_figure(height: float = 2.8, width: float = FIGURE_WIDTH) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.add_subplot()


def elide_label(text: str, max_length: int = 24) -> str:
    """Return `text` with unprintable characters replaced, elided to `max_length`."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= max_length else f"{text[: max_length - 8]}…{text[-7:]}"


def _get_common_prefix_length(names: Sequence[str]) -> int:
    is_shared = [len(set(characters)) == 1 for characters in zip(*names, strict=False)]
    return [*is_shared, False].index(False)


def _elide_shared_text(names: Sequence[str], max_length: int) -> list[str]:
    """Shorten `names` by removing the words, and if need be the characters, that all share."""
    word_lists = [re.findall(r"[\W_]*[^\W_]+|[\W_]+", name) for name in names]
    shared_words = set.intersection(*map(set, word_lists))
    labels = [
        re.sub("…[… ._]*", "…", "".join("…" if word in shared_words else word for word in words))
        for words in word_lists
    ]
    start = max(0, _get_common_prefix_length(names) - 2)
    if max(map(len, labels)) > max_length or len(set(labels)) < len(labels):
        end = max(0, _get_common_prefix_length([name[start:][::-1] for name in names]) - 2)
        head, tail = "…" * bool(start), "…" * bool(end)
        labels = [head + name[start : len(name) - end] + tail for name in names]
    # The names' beginning distinguishes this set from others that differ in the same words.
    prefix = names[0][: min(start, max(0, max_length - max(map(len, labels))))].rstrip()
    return [elide_label(prefix * label.startswith("…") + label, max_length) for label in labels]


def shorten_labels(names: Iterable[str], max_length: int = 24) -> list[str]:
    """Elide each of `names` to `max_length`, giving different names different labels.

    Names that would collide keep the text in which they differ or, failing that, get a number.
    """
    names = list(names)
    labels = {name: elide_label(name, max_length) for name in names}

    def find_collisions() -> list[list[str]]:
        return [group for group in group_names(labels, labels.__getitem__).values() if group[1:]]

    for group in find_collisions():
        labels.update(zip(group, _elide_shared_text(group, max_length), strict=True))
    while groups := find_collisions():
        for group in groups:
            labels |= {name: f"{labels[name]} ({number})" for number, name in enumerate(group, 1)}
    return [labels[name] for name in names]


def set_row_labels(axes: Axes, names: Sequence[str], max_length: int = 16) -> None:
    axes.set_yticks(range(len(names)), shorten_labels(names, max_length))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def draw_reference_line(axes: Axes, level: float, label: str) -> None:
    """Draw a dotted horizontal line at `level`, with `label` at its right end."""
    axes.axhline(level, color=GREY, linestyle=":", linewidth=1)
    axes.text(1.01, level, label, transform=axes.get_yaxis_transform(), va="center", size=8)


def draw_forest_plot(
    series: Mapping[str, pd.DataFrame], label: str, max_label_length: int = 16
) -> Figure:
    """Draw a forest plot. Each frame of `series` has estimate, low and high, and the same index."""
    names = list(next(iter(series.values())).index)
    row_height = 0.13 + 0.13 * len(series)
    figure, axes = create_figure(0.7 + row_height * len(names) + 0.2 * (len(series) > 1))
    axes.axvline(0, color=GREY, linewidth=0.8)
    styles = zip(series.items(), (BLUE, ORANGE), "os", strict=False)
    for index, ((name, table), colour, marker) in enumerate(styles):
        y = np.arange(len(names)) + 0.3 * (index - (len(series) - 1) / 2)
        axes.hlines(y, table["low"], table["high"], color=colour)
        axes.plot(table["estimate"], y, marker, color=colour, label=name)
    set_row_labels(axes, names, max_label_length)
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=6)
    if len(series) > 1:
        figure.legend(loc="outside upper center", ncols=2)
    return figure


def _save_figure(figure: Figure, suffix: str, date_key: str) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format=suffix, metadata={date_key: None, "Creator": None})
    return stream.getvalue()


def render_figure(figure: Figure) -> dict[str, bytes]:
    """Return `figure` as reproducible SVG and PDF bytes, keyed by suffix."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    svg = _save_figure(figure, "svg", "Date")
    with matplotlib.rc_context({"font.sans-serif": [select_font_family(svg.decode())]}):
        return {"svg": svg, "pdf": _save_figure(figure, "pdf", "CreationDate")}
