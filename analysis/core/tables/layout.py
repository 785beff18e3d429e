"""Header detection, size limits and normalisation of a table's cells."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.names import canonicalize_name

# The header must be among this many non-empty rows.
MAX_HEADER_SEARCH_ROWS = 100
MAX_COLUMNS = 16_384
MAX_CELLS = 100_000_000
# A file of any size may span this many cells. Beyond it, the limit grows with the file's size.
BASE_CELLS = 2_000_000
MAX_CELLS_PER_TEXT_BYTE = 2
MAX_CELLS_PER_COMPRESSED_BYTE = 30
# Prefix of the generated name of a column that has no header.
UNNAMED_PREFIX = "(column "

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_NAME = re.compile(r"(?![-+.,\d]+$).{1,80}", re.DOTALL)
_STACKED_LEVELS = ["feature", "statistic", "number"]
_WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
_BLANK_CHARACTERS = _WHITE_SPACE + "\ufeff\u200b\u200e\u200f\u2060"
_TEXT_DTYPE = pd.StringDtype(na_value=np.nan)


@dataclass(frozen=True)
class Header:
    """`cells` are stripped, `row` is 1-based, and `match_count` counts the expected names."""

    row: int
    cells: list[str]
    match_count: int


def strip_cell(cell: str) -> str:
    return cell.strip(_BLANK_CHARACTERS)


def get_filled_width(cells: Sequence[str]) -> int:
    """Return the number of `cells` up to the last non-empty one."""
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1]), 0)


def count_numbers(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if _NUMBER.fullmatch(cell))


def count_filled_cells(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def check_size(path: Path, row_count: int, column_count: int, max_cells: int) -> None:
    """Check the table's dimensions against `max_cells`, clamped to [BASE_CELLS, MAX_CELLS]."""
    max_cells = min(max(max_cells, BASE_CELLS), MAX_CELLS)
    if column_count > MAX_COLUMNS or row_count * column_count > max_cells:
        message = (
            f"The table spans {row_count:,} rows and {column_count:,} columns; the limits for a "
            f"file of its size are {MAX_COLUMNS:,} columns and {max_cells:,} cells."
        )
        remedy = "Delete stray cells and empty rows, or split the table."
        raise InputError(Problem(message, remedy, path))


def find_header(head: dict[int, list[str]], expect: Collection[str]) -> Header:
    """Return the row with the most names in `expect`, or else the first full-width row.

    `head` maps row numbers to the cells of the first non-empty rows.
    """
    if stacked := _find_stacked_header(head):
        return stacked
    first_full_row = _find_first_full_row(head)
    candidates = []
    for row, cells in head.items():
        names = {canonicalize_name(cell) for cell in set(cells) if expect and _NAME.fullmatch(cell)}
        match_count = len(names.intersection(expect))
        # A single expected name in a row with numbers is data, such as "sweet" in a long table.
        if row == first_full_row or match_count > 1 or (match_count and not count_numbers(cells)):
            candidates.append(Header(row, cells, match_count))
    return max(candidates, key=lambda header: (header.match_count, header.row == first_full_row))


def _find_stacked_header(head: dict[int, list[str]]) -> Header | None:
    """Join FMA's feature, statistic and number rows into names such as mfcc_mean_01."""
    row_numbers = list(head)
    for start in range(len(row_numbers)):
        rows = row_numbers[start : start + 4]
        levels = [head[row] for row in rows[:3]]
        if [cells[0].casefold().removesuffix("s") for cells in levels] != _STACKED_LEVELS:
            continue
        names = []
        for column in list(zip_longest(*levels, fillvalue=""))[1:]:
            parts = (part for part in column if part and not part.startswith("Unnamed: "))
            names.append("_".join(dict.fromkeys(parts)))
        # pandas writes the index name in a separate row.
        index_name_cells = head[rows[3]] if rows[3:] else []
        if get_filled_width(index_name_cells) == 1 and not count_numbers(index_name_cells):
            return Header(rows[3], [index_name_cells[0], *names], len(names))
        return Header(rows[2], ["track_id", *names], len(names))
    return None


def _find_first_full_row(head: dict[int, list[str]]) -> int:
    """Return the first row of the table's modal width. Title rows are narrower."""
    max_filled_count = max(map(count_filled_cells, head.values()))
    rows = [row for row, cells in head.items() if 2 * count_filled_cells(cells) > max_filled_count]
    width_counts = Counter(get_filled_width(head[row]) for row in rows)
    modal_width = max(width_counts, key=lambda width: (width_counts[width], width))
    full_row = next(row for row in rows if get_filled_width(head[row]) >= modal_width)
    previous_cells = head.get(full_row - 1, [])
    # A numeric row directly below a row of names is data, even if some columns are unnamed.
    has_names = 2 * count_filled_cells(previous_cells) >= max_filled_count
    is_data = count_numbers(head[full_row]) and has_names and not count_numbers(previous_cells)
    return full_row - 1 if is_data else full_row


def format_column_letters(index: int) -> str:
    """Return the spreadsheet column name (A, B, ..., AA) for the 0-based `index`."""
    quotient, remainder = divmod(index, 26)
    return (format_column_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


def build_frame(path: Path, header: Header, body: pd.DataFrame) -> pd.DataFrame:
    """Return `body` with headers and stripped cells, less empty rows and unnamed empty columns."""
    columns = {}
    letters_by_name: dict[str, list[str]] = {}
    is_filled_row = np.zeros(len(body), dtype=bool)
    for column_index, name in enumerate(header.cells):
        column = body[column_index]
        if column.dtype.kind != "f":
            column = column.astype(_TEXT_DTYPE).str.strip(_BLANK_CHARACTERS)
        cells = column.array
        if name or _get_filled_mask(cells).any():
            letters = format_column_letters(column_index)
            name = name or f"{UNNAMED_PREFIX}{letters})"
            letters_by_name.setdefault(name, []).append(letters)
            columns[name] = cells
            if not is_filled_row.all():
                is_filled_row |= _get_filled_mask(cells)
    problems = []
    for name, duplicates in letters_by_name.items():
        if len(duplicates) > 1:
            message = f'Columns {" and ".join(duplicates)} are each named "{name}".'
            problems.append(Problem(message, "Rename or delete all but one.", path, header.row))
    raise_problems(problems)
    index = pd.RangeIndex(header.row + 1, header.row + 1 + len(body))
    frame = pd.DataFrame(columns, index=index, copy=False)
    return frame if is_filled_row.all() else frame[is_filled_row]


def _get_filled_mask(cells: ExtensionArray) -> NDArray[np.bool_]:
    return np.asarray(~cells.isna() if cells.dtype.kind == "f" else cells != "")
