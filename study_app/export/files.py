"""Write the export's tables as a directory, a zip or a workbook."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from analysis.core import export_schema as schema
from analysis.core.errors import InputError, Problem
from analysis.core.formulas import escape_formula
from analysis.core.output import OutputCommand, stage_output_directory, stage_output_file
from analysis.core.progress import ProgressCallback, ignore_progress
from analysis.core.staging import create_temporary_directory
from analysis.core.study_files import MAX_TEXT_LENGTH, HeaderStyle
from study_app.catalog.queries import require_study
from study_app.database import begin_snapshot
from study_app.export.codebook import Rows
from study_app.export.tables import Export, NumericText
from study_app.export.wide import build_wide_layout, build_wide_rows

MAX_SHEET_ROWS = 1_048_576
FORMATS_BY_SUFFIX = {".xlsx": "xlsx", ".zip": "zip"}
_FILE_NAMES = (*schema.COLUMNS, schema.CODEBOOK, schema.STUDY)
_TASK_FILE_NAMES = (schema.CHOICES, schema.PAIRED_COMPARISONS)
_ARCHIVE_NAMES = (*_FILE_NAMES, *_TASK_FILE_NAMES)


def write_csv(rows: Rows, stream: IO[bytes]) -> None:
    """Write `rows` as UTF-8 without a BOM, which R would read as part of the first header."""
    escape = lru_cache(4096)(escape_formula)
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    try:
        csv.writer(text).writerows([escape(c) if type(c) is str else c for c in r] for r in rows)
    finally:
        text.detach()


def _write_files(export: Export, open_file: Callable[[str], IO[bytes]]) -> None:
    for name, rows in export.build_tables().items():
        with open_file(name) as stream:
            write_csv(rows, stream)
    metadata = asdict(export.collect_metadata())
    with open_file(schema.STUDY) as stream:
        stream.write(json.dumps(metadata, indent=2, ensure_ascii=False).encode())


def _require_sheet_capacity(name: str, row_count: int) -> None:
    if row_count >= MAX_SHEET_ROWS:
        message = f"This study has more {name} than the {MAX_SHEET_ROWS:,} rows of a sheet."
        raise InputError(Problem(message, "Export it as CSV."))


def _write_sheet(sheet: Any, rows: Rows, header_format: Any) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, 250, 16)
    for row_index, row in enumerate(rows):
        _require_sheet_capacity(sheet.name, row_index)
        cell_format = None if row_index else header_format
        for column_index, cell in enumerate(row):
            if isinstance(cell, int | float | NumericText):
                sheet.write_number(row_index, column_index, float(cell))
            elif cell:
                # Never plain write(), which turns text into formulas and links.
                sheet.write_string(row_index, column_index, cell, cell_format)


def _split_json(value: Any) -> list[str]:
    """Return `value` as JSON, in parts that each fit a cell."""
    if len(text := json.dumps(value, ensure_ascii=False)) > MAX_TEXT_LENGTH // 2:
        # Readers strip cells, so the parts must contain no whitespace.
        text = json.dumps(value, separators=(",", ":")).replace(" ", "\\u0020")
    return [text[start : start + MAX_TEXT_LENGTH] for start in range(0, len(text), MAX_TEXT_LENGTH)]


def _write_workbook(export: Export, file: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # Refuse before writing, where the row count is known.
    for name in export.columns:
        _require_sheet_capacity(Path(name).stem, export.count_block_rows(name))
    metadata = asdict(export.collect_metadata())
    pairs = [(key, part) for key, value in metadata.items() for part in _split_json(value)]
    sheets = export.build_tables() | {schema.STUDY: iter([("key", "value"), *pairs])}
    # The sheets' temporary files hold answers. Beside `file`, they are deleted with the staging
    # directory after a failure, and with the job's directory after a withdrawal.
    with create_temporary_directory(file.parent) as temporary_directory:
        options = {"constant_memory": True, "tmpdir": temporary_directory}
        try:
            with Workbook(file, options) as workbook:
                bold = workbook.add_format({"bold": True})
                for name, rows in sheets.items():
                    _write_sheet(workbook.add_worksheet(Path(name).stem), rows, bold)
        except FileCreateError as error:
            # The staging directory reports the OSError that xlsxwriter wraps.
            raise error.args[0] from None


def _is_archived_export(file: Path) -> bool:
    """Return whether `file` is an export's zip, or its workbook not resaved by a spreadsheet."""
    with zipfile.ZipFile(file) as archive:
        names = set(archive.namelist())
        if schema.STUDY in names:
            return {schema.RATINGS, schema.CODEBOOK} <= names <= set(_ARCHIVE_NAMES)
        properties = archive.read("docProps/app.xml").decode()
    sheets = set(re.findall(r"<vt:lpstr>(.*?)<", properties)) - {"Worksheets"}
    has_sheets = (
        {"consents", "codebook", "study"} <= sheets <= {Path(n).stem for n in _ARCHIVE_NAMES}
    )
    # xlsxwriter writes this version, and any later spreadsheet its own.
    return has_sheets and "<AppVersion>12.0000<" in properties


def _identify_export(out: Path) -> list[Path]:
    """List the export's files, if `out` is its zip or workbook, or contains its study.json."""
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError, zipfile.BadZipFile):
        if out.is_file():
            return [out] if _is_archived_export(out) else []
        if "not_exported" in json.loads((out / schema.STUDY).read_bytes()):
            wide_names = [schema.WIDE, schema.WIDE_LAYOUT] * (out / schema.WIDE_LAYOUT).exists()
            codebook = out / schema.CODEBOOK
            codebook_text = codebook.read_text("utf-8", "replace") if codebook.exists() else ""
            task_names = [name for name in _TASK_FILE_NAMES if f"\n{name}," in codebook_text]
            return [out / name for name in (*_FILE_NAMES, *task_names, *wide_names)]
    return []


_EXPORT = OutputCommand("export", _identify_export)


def write_export(
    slug: str,
    out: Path,
    *,
    everyone: bool = False,
    file_format: str | None = None,
    headers: HeaderStyle | None = None,
    progress: ProgressCallback = ignore_progress,
) -> int:
    """Export the study `slug`, and return the number of participants written.

    `file_format` is csv, zip, xlsx or psytoolkit. `out` is a directory, or the zip or workbook
    itself, whose suffix then gives the format. `everyone` adds the unfinished and the excluded.
    """
    suffix_format = None if out.is_dir() else FORMATS_BY_SUFFIX.get(out.suffix.lower())
    file_format = file_format or suffix_format or "csv"
    if file_format in FORMATS_BY_SUFFIX.values():
        file_name = f"{slug}.xlsx" if file_format == "xlsx" else f"{slug}-export.zip"
        stage = stage_output_file(out if suffix_format == file_format else out / file_name, _EXPORT)
    else:
        stage = stage_output_directory(out, _EXPORT)
    with begin_snapshot() as connection:
        export = Export(connection, require_study(connection, slug), everyone, progress)
        with stage as path:
            if file_format == "xlsx":
                _write_workbook(export, path)
            elif file_format == "zip":
                with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
                    _write_files(export, lambda name: archive.open(name, "w"))
            else:
                _write_files(export, lambda name: (path / name).open("wb"))
            if file_format == "psytoolkit":
                layout = build_wide_layout(export.design, headers)
                with (path / schema.WIDE).open("wb") as stream:
                    write_csv(build_wide_rows(export, layout), stream)
                layout_json = layout.model_dump_json(exclude_defaults=True)
                (path / schema.WIDE_LAYOUT).write_text(layout_json, "utf-8")
        return export.count_participants()


def write_payments(slug: str, stream: IO[bytes]) -> None:
    with begin_snapshot() as connection:
        export = Export(connection, require_study(connection, slug), everyone=True)
        write_csv(export.build_payment_rows(), stream)
