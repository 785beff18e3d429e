"""The reader for all user-supplied tables. docs/tables.md lists the accepted formats.

The format is detected from the content, not the suffix.
"""

import gzip
import io
import zlib
from collections.abc import Iterable
from pathlib import Path

from analysis.core import text
from analysis.core.errors import InputError, Problem
from analysis.core.names import canonicalize_name
from analysis.core.tables import irregular_rows, layout, workbooks
from analysis.core.tables.delimited import read_delimited
from analysis.core.tables.table import NumericPredicate, Table

__all__ = ["Table", "list_sheet_names", "read_table"]
# FMA's own features.csv is about 1 GB.
MAX_NUMERIC_MB = 1200


def read_table(
    path: str | Path,
    *,
    expect: Iterable[str] = (),
    sheet: str | None = None,
    numeric: NumericPredicate | None = None,
    content: bytes | None = None,
) -> Table:
    """Read a CSV file, gzipped or not, a workbook or a Parquet file.

    `expect` names columns that the table may have. They help to find the header, the delimiter
    and the sheet, and none of them is required. `numeric` picks the headers of columns that will
    only be read through `Table.numbers`, which makes a large table of measurements quick.
    `content` is the unpacked bytes of a zip member, whose `path` is the zip's path and its name.
    """
    path = Path(path)
    expected_names = {canonicalize_name(name) for name in expect}
    limit_mb = MAX_NUMERIC_MB if numeric else text.MAX_TEXT_MB
    data = text.read_bytes(path, limit_mb=limit_mb) if content is None else content
    file_size = len(data) if content is None else path.parent.stat().st_size
    byte_limit = text.get_unpacked_limit(file_size, limit_mb)
    if is_gzipped := data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(byte_limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            message = "This gzipped file is damaged or cut short."
            raise InputError(Problem(message, "Download or pack it again.", path)) from error
        text.check_unpacked_size(path, len(data), byte_limit)
    is_workbook, is_parquet = workbooks.is_workbook(data), data.startswith(b"PAR1\x15")
    if (is_workbook or is_parquet) and (content is not None or is_gzipped):
        # The size limits of two layers of compression would multiply.
        message = "This is a workbook or Parquet file inside another compressed file."
        raise InputError(Problem(message, "Unpack it first.", path))
    if is_workbook:
        table = Table(path, workbooks.read_sheet(path, data, expected_names, sheet), delimiter=None)
    elif sheet is not None:
        message = f'This is not a workbook, so it has no sheet "{sheet}".'
        raise InputError(Problem(message, "Name the XLSX file.", path))
    elif is_parquet:
        from analysis.core.tables import parquet

        table = parquet.read_parquet(path, data, numeric, byte_limit)
    else:
        # ASCII is already UTF-8. A corpus can be 1 GB, so it is not copied needlessly.
        if not data.isascii() or b"\0" in data:
            data = text.decode_text(data, path).encode()
        max_cells = layout.MAX_CELLS_PER_COMPRESSED_BYTE * file_size
        max_cells = min(max_cells, layout.MAX_CELLS_PER_TEXT_BYTE * len(data))
        table = read_delimited(path, data, expected_names, numeric, max_cells)
    irregular_rows.reject_unsplit_rows(table, expected_names)
    if numeric:
        table = irregular_rows.drop_all_missing_rows(table, numeric)
    return irregular_rows.drop_summary_rows(table)


def list_sheet_names(path: str | Path) -> list[str]:
    """Return a workbook's visible sheets, in order. A CSV file has none."""
    data = text.read_bytes(Path(path), limit_mb=text.MAX_TEXT_MB)
    if not workbooks.is_workbook(data):
        return []
    with workbooks.open_workbook(Path(path), data) as workbook:
        return workbooks.list_visible_sheets(workbook)
