"""Rows that are not observations: unsplit rows are rejected, totals and empty rows dropped."""

import re
from collections.abc import Collection
from dataclasses import replace

from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.names import canonicalize_name
from analysis.core.tables.numerals import MISSING
from analysis.core.tables.table import NumericPredicate, Table

_MESSAGE = "A spreadsheet has saved this row as one cell, without splitting it into columns."
_REMEDY = (
    "Use the original file. To edit it in Excel, open it with Data > From Text/CSV and choose "
    "its delimiter."
)
_SUM_LABELS = {"total", "totals", "sum", "grand_total", "totale", "totali", "somma"}
_SUMMARY_LABELS = {*_SUM_LABELS, "mean", "average", "media"}


def reject_unsplit_rows(table: Table, expect: Collection[str]) -> None:
    """Reject CSV rows that a spreadsheet with another delimiter saved as single cells."""
    frame, headers = table.frame, table.frame.columns
    if headers.empty:
        return
    # One semicolon in any row makes a second column, which pads every other row.
    is_padded = table.delimiter == "," and len(headers) > 1 and headers[-1].endswith(";")
    names = {canonicalize_name(name.strip('" ')) for name in re.split("[,;\t]", headers[0])}
    has_expected_name = len(names) > 1 and not names.isdisjoint(expect)
    if is_padded or (has_expected_name and not any(map(table.find_header, expect))):
        raise InputError(Problem(_MESSAGE.replace("this row", "each row"), _REMEDY, table.path))
    # A row that contains a quote is quoted whole.
    if table.delimiter and len(headers) > 1 and frame[headers[0]].dtype.kind != "f":
        has_quoted_field = frame[headers[0]].str.contains(f'{table.delimiter}"', regex=False)
        cells = frame[has_quoted_field].iloc[:, 1:]
        rows = cells.index[(cells.isna() | (cells == "")).all(axis=1)]
        raise_problems([Problem(_MESSAGE, _REMEDY, table.path, row) for row in rows])


def drop_summary_rows(table: Table) -> Table:
    """Drop trailing rows whose label and values both match a sum or mean of the other rows."""
    if len(table.frame) and [cell for _, cell in _get_filled_cells(table, -1)] == ["```"]:
        table = replace(table, frame=table.frame.iloc[:-1])
    end = len(table.frame)
    while end > 2 and _get_row_label(table, end - 1) in _SUMMARY_LABELS:
        end -= 1
    summary_indexes = range(end, len(table.frame))
    if summary_indexes and all(_is_summary_row(table, index, end) for index in summary_indexes):
        return replace(table, frame=table.frame.iloc[:end])
    return table


def drop_all_missing_rows(table: Table, numeric: NumericPredicate) -> Table:
    """Drop rows with only missing values, such as the #N/A of a formula filled past the table."""
    candidates = table.frame
    for header in sorted(table.frame.columns, key=numeric):
        cells = candidates[header]
        if cells.dtype.kind == "f":
            candidates = candidates[cells.isna()]
        else:
            is_missing = cells.str.upper().isin(MISSING) if numeric(header) else cells == ""
            candidates = candidates[is_missing]
        if candidates.empty:
            return table
    return replace(table, frame=table.frame.drop(candidates.index))


def _get_filled_cells(table: Table, index: int) -> list[tuple[str, str]]:
    cells = table.frame.iloc[index].dropna().items()
    return [(header, str(cell)) for header, cell in cells if cell != ""]


def _get_row_label(table: Table, index: int) -> str:
    return canonicalize_name(_get_filled_cells(table, index)[0][1].rstrip(":"))


def _is_summary_row(table: Table, index: int, data_row_count: int) -> bool:
    cells = _get_filled_cells(table, index)[1:]
    for header, cell in cells:
        try:
            numbers = table.numbers(header)
        except InputError:
            return False
        statistic = "sum" if _get_row_label(table, index) in _SUM_LABELS else "mean"
        expected = numbers.iloc[:data_row_count].agg(statistic)
        decimal_count = len(cell.replace(",", ".").partition(".")[2])
        if not abs(numbers.iloc[index] - expected) <= 0.51 * 10 ** -min(decimal_count, 6):
            return False
    return bool(cells)
