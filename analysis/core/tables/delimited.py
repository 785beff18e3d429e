"""Delimited text tables: delimiter detection and row parsing."""

import csv
import io
import re
import warnings
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.tables import layout, numerals
from analysis.core.tables.table import NumericPredicate, Table

# In order of preference: commas also occur inside the cells of the others.
DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar"}

# A smaller table stays text, which preserves each number's written precision.
MIN_FLOAT_PARSING_BYTES = 200_000

_HEAD_BYTES = 1_000_000
_SAMPLE_ROW_COUNT = 200
_EXCEL_HINT = re.compile(rb'"?sep=([\t;,|])"?[\t;,| ]*\n', re.IGNORECASE)


@dataclass(frozen=True)
class _Body:
    """The rows below the header: `data` from byte `offset`, in UTF-8 with LF line endings."""

    path: Path
    data: bytes
    offset: int
    delimiter: str
    header: layout.Header

    def open_stream(self, rewind_bytes: int = 0) -> io.BytesIO:
        stream = io.BytesIO(self.data)
        stream.seek(self.offset - rewind_bytes)
        return stream

    def iterate_records(self) -> Iterator[tuple[int, list[str]]]:
        return _iterate_records(self.path, self.open_stream(), self.delimiter, self.header.row + 1)


def read_delimited(
    path: Path, data: bytes, expect: Collection[str], numeric: NumericPredicate | None, limit: int
) -> Table:
    """Parse `data`, which is UTF-8 without a byte-order mark. `limit` bounds the cell count."""
    data = data.removesuffix(b"\x1a")  # The end-of-file mark of Windows' `copy`.
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.endswith(b"\n"):
        data += b"\n"
    body = _locate_body(path, data, expect)
    header = body.header
    line_count = data.count(b"\n", body.offset)
    layout.check_size(path, line_count, len(header.cells), limit)
    mark, float_columns = ".", set[int]()
    is_large = len(data) - body.offset > MIN_FLOAT_PARSING_BYTES
    if numeric and is_large:
        mark, float_columns = _select_float_columns(body, numeric)
    cells = _parse_with_arrow(body) if is_large and not float_columns else None
    if cells is None:
        cells = _parse_with_pandas(body, float_columns, mark)
    if cells is None:
        cells = _parse_ragged_rows(body)
    elif len(cells) != line_count:
        # A cell contains line breaks, which may come from an unclosed quote.
        deque(body.iterate_records(), maxlen=0)
    marks = frozenset(mark for dtype in cells.dtypes if dtype.kind == "f")
    return Table(path, layout.build_frame(path, header, cells), body.delimiter, marks)


def _locate_body(path: Path, data: bytes, expect: Collection[str]) -> _Body:
    stream, delimiters = io.BytesIO(data), list(DELIMITERS)
    if hint := _EXCEL_HINT.match(data):
        # Excel hides this line, so it doesn't count as a row.
        delimiters = [hint[1].decode()]
        stream.readline()
    # The slice may end within a character.
    head = data[stream.tell() : _HEAD_BYTES].decode(errors="ignore")
    if not re.search(r'[^\s;,|"]', head):
        raise InputError(Problem("The file holds no table.", "Check that it was saved.", path))
    candidates = [delimiters[0], *(delimiter for delimiter in delimiters[1:] if delimiter in head)]
    headers, end_lines, scores = {}, {}, {}
    for delimiter in candidates:
        rows, line_numbers = _split_head(head, delimiter)
        if rows:
            header = headers[delimiter] = layout.find_header(rows, expect)
            end_lines[delimiter] = line_numbers[header.row]
            has_names = layout.count_numbers(header.cells) < layout.count_filled_cells(header.cells)
            split_count = sum(len(cells) > 1 for row, cells in rows.items() if row >= header.row)
            is_split = len(header.cells) > 1 and has_names
            scores[delimiter] = header.match_count, split_count if is_split else 0
    if not scores:
        raise InputError(Problem("No row of column names was found.", "Add one at the top.", path))
    delimiter = max(scores, key=scores.__getitem__)
    deque(_iterate_records(path, islice(stream, end_lines[delimiter]), delimiter, 1), maxlen=0)
    return _Body(path, data, stream.tell(), delimiter, headers[delimiter])


def _split_head(text: str, delimiter: str) -> tuple[dict[int, list[str]], dict[int, int]]:
    """Return the cells and the last line number of the first non-empty rows, by row number."""
    head, end_lines = {}, {}
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for row, fields in enumerate(reader, start=1):
            if any(cells := [layout.strip_cell(field) for field in fields]):
                head[row], end_lines[row] = cells, reader.line_num
            if len(head) == layout.MAX_HEADER_SEARCH_ROWS:
                break
    return head, end_lines


def _select_float_columns(body: _Body, numeric: NumericPredicate) -> tuple[str, set[int]]:
    """Return the usual decimal mark, and the `numeric` columns whose first rows clearly use it."""
    sample = _parse_with_pandas(body, set(), ".", _SAMPLE_ROW_COUNT)
    columns_by_mark = {".": set[int](), ",": set[int]()}
    for index, name in enumerate(body.header.cells):
        if sample is not None and name and numeric(name):
            cell_marks = (numerals.detect_decimal_marks([cell.strip()]) for cell in sample[index])
            for mark in next(filter(None, cell_marks), ()):
                columns_by_mark[mark].add(index)
    return max(columns_by_mark.items(), key=lambda item: len(item[1]))


def _parse_with_arrow(body: _Body) -> pd.DataFrame | None:
    """Return the cells as text, or None unless the rows are all equally wide and free of quotes."""
    # pandas' own pyarrow engine infers types first, which turns the ID 007 into 7.
    from pyarrow import ArrowInvalid, csv

    names = list(map(str, range(len(body.header.cells))))
    read = csv.ReadOptions(column_names=names, use_threads=False)
    parse = csv.ParseOptions(delimiter=body.delimiter, ignore_empty_lines=False)
    convert = csv.ConvertOptions(column_types=dict.fromkeys(names, "large_string"))
    with suppress(ArrowInvalid):
        if body.data.find(b'"', body.offset) < 0:
            table = csv.read_csv(body.open_stream(), read, parse, convert)
            return table.to_pandas().rename(columns=int)
    return None


def _parse_with_pandas(
    body: _Body, float_columns: set[int], mark: str, row_count: int | None = None
) -> pd.DataFrame | None:
    """Return the cells, or None if pandas fails or a row extends past the named columns.

    Each of `float_columns` is parsed as floats, unless a cell needs `numerals`.
    """
    header_cells = body.header.cells
    # One extra column allows for a trailing delimiter.
    columns = range(len(header_cells) + 1)
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                # pandas does not check the first row's width, so start with an empty line.
                body.open_stream(rewind_bytes=1),
                sep=body.delimiter,
                names=columns,
                index_col=False,
                nrows=row_count,
                dtype={index: "str" for index in columns if index not in float_columns},
                decimal=mark,
                na_values=dict.fromkeys(float_columns, (*numerals.MISSING, "NaN", "nan")),
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=bool(float_columns),
            ).iloc[1:]
    except pd.errors.ParserError:
        return None
    unnamed_columns = columns[layout.get_filled_width(header_cells) :]
    if any(any(cells[index].unique()) for index in unnamed_columns):
        return None
    valid_columns = {index for index in float_columns if cells[index].dtype.kind == "f"}
    valid_columns = {index for index in valid_columns if not np.isinf(cells[index]).any()}
    return (
        cells if valid_columns == float_columns else _parse_with_pandas(body, valid_columns, mark)
    )


def _parse_ragged_rows(body: _Body) -> pd.DataFrame:
    """Pad or trim rows to the header's width. Reject each that has excess values."""
    width, named_width = len(body.header.cells), layout.get_filled_width(body.header.cells)
    rows, problems = [], []
    for row, fields in body.iterate_records():
        if len(fields) > width and any(map(layout.strip_cell, fields[named_width:])):
            name = DELIMITERS[body.delimiter]
            message = f"This row has {len(fields)} cells, but the header has {width}."
            remedy = f"Name every column, and put quotes around a value that holds a {name}."
            problems.append(Problem(message, remedy, body.path, row))
        rows.append(fields[:width] + [""] * (width - len(fields)))
    raise_problems(problems)
    return pd.DataFrame(rows, columns=range(width), dtype=object)


def _iterate_records(
    path: Path, lines: Iterable[bytes], delimiter: str, first_row: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield (row number, fields). Reject an unclosed quote, which would absorb subsequent rows."""
    text_lines, replayed_lines = tee(map(bytes.decode, lines))
    reader = csv.reader(text_lines, delimiter=delimiter, skipinitialspace=True)
    row, line_count = first_row, 0
    try:
        for fields in reader:
            record_lines = list(islice(replayed_lines, reader.line_num - line_count))
            if "\n" in "".join(fields):
                next(csv.reader(record_lines, reader.dialect, strict=True))
            yield row, fields
            row, line_count = row + 1, reader.line_num
    except csv.Error as error:
        message = 'A quote (") opens a cell here and is never properly closed.'
        raise InputError(Problem(message, "Close or remove the quote.", path, row)) from error
