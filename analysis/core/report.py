"""The base of every report: one self-contained HTML file without scripts.

A report is a list of sections, each a list of blocks. Text is escaped unless it is
`markupsafe.Markup`.
"""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from analysis.core.progress import ProgressCallback, ignore_progress, track_progress
from analysis.core.results import Finding, Provenance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPORT_FILE = "report.html"
MAX_TABLE_ROWS = 300
# Longer tables are initially collapsed, unless `is_collapsed` is set.
MAX_EXPANDED_ROWS = 25
# The digits that fit across an A4 page in report.css's table font. Wider tables are split.
PAGE_WIDTH_CHARACTERS = 88
# Text cells wrap, so they count for at most this many characters.
_WRAPPED_WIDTH_CHARACTERS = 14
# A heading's word breaks only at report.css's max-width.
_MAX_HEADING_CHARACTERS = 36


@dataclass(frozen=True)
class Paragraph:
    """A paragraph. `style` is "", "lead", "aside" (small print), "notice" or "quote"."""

    text: str
    style: str = ""


@dataclass(frozen=True)
class BulletList:
    items: Sequence[str]


@dataclass(frozen=True)
class TableBlock:
    """A table of text. The first cell of a row is its heading; `text_columns` are left-aligned.

    In the other columns, text after a line break in a cell or heading is rendered as small
    print.
    """

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[str] = ()
    is_collapsed: bool | None = None


@dataclass(frozen=True)
class FigureBlock:
    """A figure, saved as figures/NAME.svg and .pdf. `inline` markup replaces the image in the HTML.

    With `collapsed_label`, the figure is initially collapsed under that label.
    """

    name: str
    caption: str
    description: str
    draw: Callable[[], Figure]
    inline: str = ""
    collapsed_label: str = ""


Block = Paragraph | BulletList | TableBlock | FigureBlock


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def build_table_block(
    caption: str,
    table: pd.DataFrame,
    columns: Mapping[str, Callable[[Any], object]],
    text_columns: Sequence[str] = (),
    is_collapsed: bool | None = None,
) -> TableBlock:
    """Build a table block. `columns` maps each heading to a formatter of one row, as a dict."""
    rows = [[str(cell(row)) for cell in columns.values()] for row in table.to_dict("records")]
    return TableBlock(caption, list(columns), rows, text_columns, is_collapsed)


def _estimate_column_width(table: TableBlock, index: int) -> float:
    """Return the width in characters below which the column would overflow or break its words."""
    heading, cells = table.headings[index], [row[index] for row in table.rows[:MAX_TABLE_ROWS]]
    heading_width = min(max(map(len, heading.split()), default=0), _MAX_HEADING_CHARACTERS)
    if index == 0 or heading in table.text_columns:
        widths = [float(min(len(cell), _WRAPPED_WIDTH_CHARACTERS)) for cell in cells]
    else:
        lines = (cell.partition("\n") for cell in cells)
        widths = [max(len(text), 0.75 * len(small_print)) for text, _, small_print in lines]
    return 2 + max([heading_width, *widths])


def split_wide_table(table: TableBlock) -> list[TableBlock]:
    """Split `table` into parts that fit a printed page, each repeating the first column."""
    widths = [_estimate_column_width(table, index) for index in range(len(table.headings))]
    parts = [[0]]
    for index, width in enumerate(widths[1:], 1):
        part_width = sum(widths[column] for column in parts[-1]) + width
        if len(parts[-1]) > 1 and part_width > PAGE_WIDTH_CHARACTERS:
            parts.append([0])
        parts[-1].append(index)
    if len(parts) == 1:
        return [table]
    return [
        replace(
            table,
            caption=f"{table.caption} (part {number} of {len(parts)})",
            headings=[table.headings[index] for index in columns],
            rows=[[row[index] for index in columns] for row in table.rows],
        )
        for number, columns in enumerate(parts, 1)
    ]


def build_finding_section(finding: Finding, notes: Iterable[str] = ()) -> Section:
    blocks: list[Block] = [Paragraph(caution, "notice") for caution in finding.cautions]
    blocks.append(Paragraph(finding.headline, "lead"))
    if finding.details:
        blocks.append(BulletList(finding.details))
    return Section("Finding", [*blocks, *(Paragraph(note, "aside") for note in notes)])


def build_methods_section(paragraph: str) -> Section:
    blocks = [Paragraph("A paragraph to paste.", "aside"), Paragraph(paragraph, "quote")]
    return Section("Methods", blocks)


def build_provenance_section(*sources: Provenance) -> Section:
    inputs = [[item["file"], item["sha256"]] for source in sources for item in source.inputs]
    versions = ", ".join(f"{name} {version}" for name, version in sources[0].versions.items())
    text = (
        f"Seed {sources[0].seed}; {versions}. The same inputs, options, seed and versions give "
        "the same numbers. Beside this report are results.json and the tables as CSV."
    )
    blocks: list[Block] = [Paragraph(text)]
    if inputs:
        blocks.append(TableBlock("Input files", ["File", "SHA-256"], inputs, ["SHA-256"]))
    return Section("Reproducing this report", blocks)


def _save_figures(
    blocks: list[FigureBlock], directory: Path, progress: ProgressCallback
) -> dict[str, Any]:
    # A report without figures need not wait for matplotlib.
    from analysis.core.figures import apply_figure_style, render_figure

    images = {}
    directory.mkdir(exist_ok=True)
    with apply_figure_style():
        for block in track_progress(blocks, len(blocks), "Drawing figures", progress):
            figure = block.draw()
            files = render_figure(figure)
            for suffix, content in files.items():
                (directory / f"{block.name}.{suffix}").write_bytes(content)
            data = base64.b64encode(files["svg"]).decode()
            images[block.name] = {"data": data, "inches": figure.get_size_inches().tolist()}
    return images


def write_report(
    output_directory: Path,
    *,
    title: str,
    subtitle: str,
    sections: Iterable[Section],
    progress: ProgressCallback = ignore_progress,
) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    nonempty_sections = [section for section in sections if section.blocks]
    blocks = (block for section in nonempty_sections for block in section.blocks)
    figures = [block for block in blocks if isinstance(block, FigureBlock)]
    images = _save_figures(figures, output_directory / "figures", progress) if figures else {}
    environment = Environment(
        loader=PackageLoader("analysis.core"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = environment.get_template(REPORT_FILE).render(
        title=title,
        subtitle=subtitle,
        sections=nonempty_sections,
        images=images,
        get_type_name=lambda block: type(block).__name__,
        split_wide_table=split_wide_table,
        max_rows=MAX_TABLE_ROWS,
        max_expanded_rows=MAX_EXPANDED_ROWS,
    )
    (output_directory / REPORT_FILE).write_text(html, encoding="utf-8")
