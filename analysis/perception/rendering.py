"""Phrases and tables that several sections share."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from analysis.core import formatting
from analysis.core.cells import CellFormatter, align_columns, make_holm_estimate_cell
from analysis.core.formatting import format_interval, format_list, format_number, format_p_value
from analysis.core.inference import ALPHA, Unavailable
from analysis.core.report import Block, build_table_block
from analysis.perception.statistics.slope_differences import MODEL

# Table columns by heading: the name of a column of the frame, or a formatter of a row.
Columns = dict[str, str | CellFormatter]
# Decimal digits of the float columns that do not have 2.
_DIGITS = {"percent": 0, "df": 1, "se": 3, "observed": 3, "null_mean": 3, "null_sd": 3}


def _format_cell(column: str | CellFormatter, row: Mapping[str, Any]) -> str:
    if callable(column):
        return column(row)
    if isinstance(value := row[column], str):
        return value
    if "p" in column.split("_"):
        return format_p_value(value)
    return format_number(value, 0 if isinstance(value, int) else _DIGITS.get(column, 2))


def tabulate_rows(caption: str, table: pd.DataFrame, columns: Columns, **options: Any) -> Block:
    """Call `build_table_block`, formatting each named column by its type and name."""
    formatters = {heading: partial(_format_cell, column) for heading, column in columns.items()}
    return build_table_block(caption, table, formatters, **options)


def format_names(names: Iterable[object]) -> str:
    return format_list(names, 30)


def format_full_list(names: Iterable[object]) -> str:
    """Return "a, b and c", without truncation."""
    names = list(names)
    return format_list(names, len(names))


def format_holm_clause(test_count: int, noun: str = "scales") -> str:
    return f", Holm-adjusted over the {test_count} {noun}" if test_count > 1 else ""


def describe_reasons(prefix: str, estimates: Mapping[str, object], max_names: int) -> Iterable[str]:
    """Yield "PREFIX NAMES. REASON" for each distinct reason among the unavailable `estimates`."""
    names_by_reason: dict[str, list[str]] = {}
    for name, estimate in estimates.items():
        if isinstance(estimate, Unavailable):
            names_by_reason.setdefault(estimate.reason, []).append(name)
    for reason, names in names_by_reason.items():
        yield f"{prefix} {format_list(names, max_names)}. {reason}"


def format_estimates(title: str, rows: Iterable[tuple[Any, ...]]) -> list[str]:
    """Return a terminal table of `rows`: (name, estimate, lower bound, upper bound, p)."""
    cells = [
        [name, format_number(estimate, 3), format_interval(low, high, 3), format_p_value(p)]
        for name, estimate, low, high, p in rows
    ]
    return align_columns([[title, "estimate", "95% interval", "p"], *cells])


def make_holm_columns(heading: str, name: str) -> Columns:
    """Return table columns for the estimate in column `name`, with its Holm interval and p."""
    return {f"{heading}\n95% interval (Holm)": make_holm_estimate_cell(name), "p (Holm)": "p_holm"}


def make_forest_plot(table: pd.DataFrame, name: str, *plot_args: Any) -> Callable[[], Any]:
    """Return a `draw_forest_plot` call for the estimates in column `name`, with Holm intervals."""
    from analysis.core.figures import draw_forest_plot

    estimates = table[[name, "low_holm", "high_holm"]].set_axis(["estimate", "low", "high"], axis=1)
    return partial(draw_forest_plot, {"": estimates}, *plot_args)


def build_correlation_block(caption: str, table: pd.DataFrame) -> Block:
    return tabulate_rows(caption, table, {"Scale": "scale", **make_holm_columns("r", "r")})


def build_difference_headline(tests: pd.DataFrame, subject: str) -> Iterable[str]:
    """Name the scales with a significant p_holm in `tests`, which a pooled result would hide."""
    if len(scales := tests["scale"][tests["p_holm"] < ALPHA].unique()):
        yield f"{subject} differ on the {format_names(scales)} scale{'s' * (len(scales) > 1)}."


def describe_remaining_scales(tests: pd.DataFrame, subject: str) -> Iterable[str]:
    """Name the scales without a significant p_holm in `tests`, and each `reason` for no test."""
    smallest_p = tests.groupby("scale", sort=False)["p_holm"].min()
    if scales := format_names(smallest_p.index[smallest_p >= ALPHA]):
        caveat = "which is not proof that there is none"
        yield f"No difference between {subject} was shown for {scales}, {caveat}."
    for reason, rows in tests[tests["scale"].map(smallest_p).isna()].groupby("reason", sort=False):
        scales = format_names(rows["scale"].unique())
        yield f"No comparison of {subject} is possible for {scales}. {reason}"


def describe_slope_interaction(factor: str, scales: Iterable[str]) -> str:
    return (
        f"For {format_full_list(scales)}, slopes were compared by the target × {factor} "
        f"term of {MODEL.format(factor)}, which takes shared tracks as given (REML; Satterthwaite "
        "degrees of freedom, capped for a singular fit; with a Welch correction for unequal "
        "variances wherever that gave the larger p)"
    )


def describe_track_interaction(factor: str, scales: Iterable[str], permutations: int) -> str:
    return (
        f"For {format_full_list(scales)}, the studentised track × {factor} sum of squares "
        f"was tested by {permutations:,} permutations of the listeners"
    )


def format_holm_estimate(test: Any, test_count: int) -> str:
    """Format the `difference` of `test` with its Holm interval and p."""
    bounds = format_interval(test.low_holm, test.high_holm)
    p = formatting.format_holm_p(test.p_holm, test_count)
    return f"{format_number(test.difference)}, 95% interval {bounds}, {p}"
