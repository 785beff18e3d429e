"""Spreadsheet reader: size checks, sheet selection and conversion of cells to text.

An XLSX or ODS file is measured first, because the parser allocates the whole rectangle up to the
farthest filled cell and copies repeated text into every cell. The dimensions that a sheet declares
are optional and can be wrong.
"""

import datetime
import io
import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any
from xml.parsers import expat

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from analysis.core.errors import InputError, Problem
from analysis.core.tables import layout, numerals
from analysis.core.text import check_unpacked_size, get_unpacked_limit

MAX_WORKBOOK_CELLS = 40_000_000

_SHARED_STRINGS = re.compile(rb"<(\w+:)?sst[\s>]")
_CELL_REFERENCE = re.compile(r"([A-Za-z]{1,7})(\d+)")
_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass
class _Scanner(ABC):
    """Streams one XML document. Handlers receive tag names without their namespace prefix."""

    # The length of each shared string. The scanners of one workbook share the list.
    string_lengths: list[int]
    # (rows, columns) of each sheet, up to its farthest filled cell.
    extents: list[tuple[int, int]] = field(default_factory=list)
    text_size: int = 0
    row: int = 0
    column: int = 0

    def scan_xml(self, xml: bytes) -> _Scanner:
        get_name = cache(lambda tag: tag.rpartition(":")[2])
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = lambda tag, values: self.read_tag(get_name(tag), values)
        parser.CharacterDataHandler = self.read_text
        parser.Parse(xml, True)
        return self

    @abstractmethod
    def read_tag(self, tag: str, attributes: dict[str, str]) -> None: ...

    @abstractmethod
    def read_text(self, text: str) -> None: ...

    def start_sheet(self) -> None:
        self.extents.append((0, 0))
        self.row = 0

    def mark_filled(self) -> None:
        row_count, column_count = self.extents[-1]
        if self.row > row_count or self.column > column_count:
            self.extents[-1] = max(row_count, self.row), max(column_count, self.column)


class _SharedStringScanner(_Scanner):
    def read_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "si":
            self.string_lengths.append(0)

    def read_text(self, text: str) -> None:
        if self.string_lengths:
            self.string_lengths[-1] += len(text)


class _XlsxScanner(_Scanner):
    is_shared_string = False

    def read_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "c":
            self.is_shared_string = attributes.get("t") == "s"
            # A cell without a reference follows the previous one.
            if reference := _CELL_REFERENCE.fullmatch(attributes.get("r", "")):
                self.row, self.column = int(reference[2]), _parse_column_letters(reference[1])
            elif "r" in attributes:
                raise ValueError("Invalid cell reference")
            else:
                self.column += 1
        elif tag in ("v", "is"):
            self.mark_filled()
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "sheetData":
            self.start_sheet()

    def read_text(self, text: str) -> None:
        if self.is_shared_string and text.isdecimal() and int(text) < len(self.string_lengths):
            self.text_size += self.string_lengths[int(text)]


class _OdsScanner(_Scanner):
    row_repeats = cell_repeats = 1

    def read_tag(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table-cell", "covered-table-cell"):
            column_repeats = abs(int(attributes.get("table:number-columns-repeated", 1)))
            self.column += column_repeats
            values = [attributes[key] for key in attributes if "value" in key or "formula" in key]
            self.cell_repeats = self.row_repeats * column_repeats if values else 1
            if values:
                self.mark_filled()
                self.read_text(max(values, key=len))
        elif tag == "table-row":
            self.row_repeats = abs(int(attributes.get("table:number-rows-repeated", 1)))
            self.row, self.column = self.row + self.row_repeats, 0
        elif tag == "s":  # A run of spaces.
            self.text_size += abs(int(attributes.get("text:c", 1))) * self.cell_repeats
        elif tag == "table":
            self.start_sheet()

    def read_text(self, text: str) -> None:
        if not text.isspace() or len(text) > 100:  # Short white space is the XML's indentation.
            self.text_size += len(text) * self.cell_repeats


_SCANNERS = {b"sheetData": _XlsxScanner, b"<table:table-row": _OdsScanner}


@lru_cache(maxsize=layout.MAX_COLUMNS)
def _parse_column_letters(letters: str) -> int:
    """Return the column's number, from 1."""
    digits = reversed(letters.upper().encode())
    return sum((digit - 64) * 26**power for power, digit in enumerate(digits))


def check_extents(path: Path, extents: Sequence[tuple[int, int]], file_size: int) -> None:
    """Check each sheet's (rows, columns), and the cell count of all sheets together."""
    max_cells = min(layout.MAX_CELLS_PER_COMPRESSED_BYTE * file_size, MAX_WORKBOOK_CELLS)
    for row_count, column_count in extents:
        layout.check_size(path, row_count, column_count, max_cells)
    cell_count = sum(row_count * column_count for row_count, column_count in extents)
    if cell_count > (limit := max(max_cells, layout.BASE_CELLS)):
        message = f"The sheets span {cell_count:,} cells together, over the limit of {limit:,}."
        raise InputError(Problem(message, "Save the sheet that you need as CSV.", path))


# An exported workbook is opened once for each of its sheets.
@lru_cache(maxsize=1)
def check_archive(path: Path, data: bytes) -> None:
    """Raise `InputError` if the zipped workbook `data` exceeds a limit."""
    byte_limit = get_unpacked_limit(len(data))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        check_unpacked_size(path, sum(member.file_size for member in members), byte_limit)
        if any(member.filename.lower().endswith("workbook.bin") for member in members):
            message = "This is a binary workbook (XLSB), which is not supported."
            raise InputError(Problem(message, "Save it as XLSX or CSV.", path))
        # A sheet may have any member name, so members are recognised by their content.
        string_lengths: list[int] = []
        for xml in map(archive.read, members):
            if b"sst>" in xml and _SHARED_STRINGS.search(xml):
                _SharedStringScanner(string_lengths).scan_xml(xml)
        scanners = [
            scanner_class(string_lengths).scan_xml(xml)
            for xml in map(archive.read, members)
            for marker, scanner_class in _SCANNERS.items()
            if marker in xml
        ]
    check_extents(path, [extent for scanner in scanners for extent in scanner.extents], len(data))
    check_unpacked_size(path, sum(scanner.text_size for scanner in scanners), byte_limit)


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def read_sheet(path: Path, data: bytes, expect: Collection[str], name: str | None) -> pd.DataFrame:
    """Read the sheet `name`, or if it is None the visible sheet with the most names in `expect`."""
    with open_workbook(path, data) as workbook:
        if name is not None and name not in workbook.sheet_names:
            remedy = f"Its sheets are: {', '.join(workbook.sheet_names)}."
            raise InputError(Problem(f'The workbook has no sheet "{name}".', remedy, path))
        names = list_visible_sheets(workbook) if name is None else [name]
        values, extents = {}, []
        for sheet_name in names:
            cells = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
            # An XLS file has not been measured yet.
            last_row, last_column = cells.end or (0, 0)
            extents.append((last_row + 1, last_column + 1))
            check_extents(path, extents, len(data))
            values[sheet_name] = cells.to_python(skip_empty_area=False, preserve_errors=True)
    name, header = _select_sheet(path, values, expect)
    rows = values[name][header.row :]
    body = [list(map(_format_value, row)) for row in rows]
    _disambiguate_stored_numbers(rows, body)
    frame = pd.DataFrame(body, columns=range(len(header.cells)), dtype=object)
    return layout.build_frame(path, header, frame)


def _disambiguate_stored_numbers(rows: list[list[Any]], body: list[list[str]]) -> None:
    """Format a stored 1.234 as 1.2340 in a column with decimal commas, where it is ambiguous."""
    for column, cells in enumerate(zip(*body, strict=False)):
        if "," in numerals.detect_decimal_marks({cell for cell in cells if "," in cell}):
            for row, texts in zip(rows, body, strict=True):
                if isinstance(row[column], float) and texts[column][-4:-3] == ".":
                    texts[column] += "0" * ("e" not in texts[column])


@contextmanager
def open_workbook(path: Path, data: bytes) -> Iterator[CalamineWorkbook]:
    try:
        if data.startswith(_ZIP_SIGNATURE):
            check_archive(path, data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            yield workbook
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # Damage can make the Rust parser panic, which is no Exception.
        message = "The file is damaged, protected by a password, or not a spreadsheet."
        remedy = "Open it in Excel and save it again as XLSX or CSV, with no password."
        raise InputError(Problem(message, remedy, path)) from error


def list_visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    return [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]


def _select_sheet(
    path: Path, sheets: dict[str, list[list[Any]]], expect: Collection[str]
) -> tuple[str, layout.Header]:
    headers, scores = {}, {}
    for name, values in sheets.items():
        rows = ([layout.strip_cell(_format_value(value)) for value in row] for row in values)
        filled_rows = ((row, cells) for row, cells in enumerate(rows, start=1) if any(cells))
        if head := dict(islice(filled_rows, layout.MAX_HEADER_SEARCH_ROWS)):
            header = headers[name] = layout.find_header(head, expect)
            # A sheet of notes has one column or one row.
            is_table = layout.count_filled_cells(header.cells) > 1 and max(head) > header.row
            scores[name] = header.match_count, is_table
    if not scores:
        raise InputError(Problem("The workbook holds no table.", "Check that it was saved.", path))
    best_score = max(scores.values())
    names = [name for name, score in scores.items() if score == best_score]
    if len(names) > 1:
        message = f"The table could be on any of these sheets: {', '.join(names)}."
        raise InputError(Problem(message, "Hide the others, or save that one as CSV.", path))
    return names[0], headers[names[0]]


def _format_value(value: object) -> str:
    match value:
        case str():
            return value
        case float():
            return repr(value).removesuffix(".0")
        case bool():
            return str(value).upper()
        case CellError():
            return value.value
        case datetime.datetime():
            return value.isoformat(sep=" ")
    return str(value)
