"""Tables, sentences and results.json entries that several sections share."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from analysis.core.cells import CellFormatter, make_number_cell
from analysis.core.formatting import format_list, format_number, format_p_value, format_percent
from analysis.core.inference import ALPHA, Unavailable
from analysis.core.report import Block, Paragraph, TableBlock, build_table_block
from analysis.core.results import fill_missing_fields, tabulate_results, to_json_value
from analysis.transfer.rank_tests import RankTests
from analysis.transfer.resampling import select_estimated

# Heading -> a formatter, or the name of a column to format by its type.
Columns = dict[str, str | CellFormatter]

RANK_TEST_COLUMNS: Columns = {
    "ε²": make_number_cell("epsilon_squared", 3),
    "H": make_number_cell("H", 1),
    "df": "df",
    "Holm p": "p_holm",
}
EPSILON_NOTE = (
    "ε² is the share of a taste's ranks that the groups explain: 0.01 is small, 0.14 large."
)


def serialize_estimates(estimates: Mapping[str, Any], result_type: type) -> dict[str, Any]:
    """Serialize `estimates`. An `Unavailable` one has the fields of `result_type` as nulls."""
    entries = to_json_value(estimates)
    return {name: fill_missing_fields(entry, result_type) for name, entry in entries.items()}


def _format_cell(column: str | CellFormatter, row: Mapping[str, Any]) -> str:
    if callable(column):
        return column(row)
    if isinstance(value := row[column], str):
        return value
    if column == "p" or column.startswith("p_"):
        return format_p_value(value)
    return format_number(value, 0 if isinstance(value, int) else 2)


def build_table(
    caption: str, table: pd.DataFrame, columns: Columns, is_collapsed: bool | None = None
) -> TableBlock:
    """Build a table block in which the named text columns are left-aligned."""
    formatters = {heading: partial(_format_cell, column) for heading, column in columns.items()}
    text_names = list(table.select_dtypes(["object", "str"]))
    text_headings = [heading for heading, column in columns.items() if column in text_names]
    return build_table_block(caption, table, formatters, text_headings, is_collapsed)


def build_estimate_blocks(
    caption: str, estimates: Mapping[str, Any], columns: Columns, key: str = "Taste"
) -> list[Block]:
    """Return a table with a row per estimate, then the reason of each `Unavailable` one."""
    table = tabulate_results(select_estimated(estimates), key)
    reasons = dict.fromkeys(e.reason for e in estimates.values() if isinstance(e, Unavailable))
    blocks = [build_table(caption, table, {key: key} | columns)] if len(table) else []
    return [*blocks, *(Paragraph(reason, "aside") for reason in reasons)]


def make_columns(*names: str) -> Columns:
    """Return `names` under their capitalised headings."""
    return {name.replace("_", " ").capitalize(): name for name in names}


def build_taste_grid(
    caption: str, table: pd.DataFrame, key: str, value: str, is_collapsed: bool | None = None
) -> TableBlock:
    """Pivot the long `table` to a row per `key`, with its `value` column for each taste."""
    wide = table.pivot(index=key, columns="taste", values=value).reindex(table[key].unique())
    columns = make_columns(key, *table["taste"].unique())
    return build_table(caption, wide.reset_index(), columns, is_collapsed)


def describe_rank_tests(groups: str, rank_tests: RankTests, as_paper: bool) -> str:
    """Return the finding on taste differences between `groups`, a plural noun."""
    tests = select_estimated(rank_tests)
    if not tests:
        return f"The tastes of {groups} could not be compared."
    max_effect = format_percent(max(test.epsilon_squared for test in tests.values()))
    if as_paper:
        return f"Over segments, ε² between {groups} is at most {max_effect} for a taste."
    if significant_tastes := [taste for taste, test in tests.items() if test.p_holm < ALPHA]:
        effect = f"they explain at most {max_effect} of a taste's ranks"
        return f"{groups.capitalize()} differ in {format_list(significant_tastes)}; {effect}."
    return f"There is no evidence that {groups} differ in taste."
