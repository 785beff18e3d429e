"""Cell formatters for report tables, and column alignment for the terminal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from analysis.core.formatting import NO_VALUE, format_interval, format_number, format_p_value

CellFormatter = Callable[[Mapping[str, Any]], str]


def make_text_cell(name: str) -> CellFormatter:
    return lambda row: row[name] if isinstance(row.get(name), str) else NO_VALUE


def make_number_cell(name: str, digits: int = 2) -> CellFormatter:
    return lambda row: format_number(row.get(name), digits)


def make_p_value_cell(name: str = "p") -> CellFormatter:
    return lambda row: format_p_value(row.get(name, float("nan")))


def make_interval_cell(prefix: str = "", digits: int = 2) -> CellFormatter:
    return lambda row: format_interval(row[f"{prefix}low"], row[f"{prefix}high"], digits)


def make_estimate_cell(name: str, digits: int = 2, prefix: str = "") -> CellFormatter:
    """Return a formatter of column `name` with its interval on a second line, to fit a phone."""
    format_estimate = make_number_cell(name, digits)
    format_bounds = make_interval_cell(prefix, digits)
    return lambda row: f"{format_estimate(row)}\n{format_bounds(row)}".removesuffix(f"\n{NO_VALUE}")


def make_holm_estimate_cell(name: str, digits: int = 2) -> CellFormatter:
    """Return a formatter of column `name` with the interval that corresponds to `p_holm`."""
    format_cell = make_estimate_cell(name, digits)
    return lambda row: format_cell({**row, "low": row["low_holm"], "high": row["high_holm"]})


def align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return `rows` as lines, with the first column left-aligned and the rest right-aligned."""
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths, strict=True)]).rstrip()
        for name, *cells in rows
    ]
