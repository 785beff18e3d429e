"""Parquet reader. The result equals that of the same table saved as CSV."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from analysis.core.errors import InputError, Problem
from analysis.core.tables import layout
from analysis.core.tables.table import NumericPredicate, Table
from analysis.core.text import check_unpacked_size


def read_parquet(
    path: Path, data: bytes, numeric: NumericPredicate | None, byte_limit: int
) -> Table:
    """Parse `data`. `byte_limit` bounds both the decompressed pages and the decoded text."""
    try:
        arrow_table = _read_within_limits(path, data, byte_limit)
    except (pa.ArrowException, OSError) as error:
        message = "This Parquet file is damaged or cut short."
        raise InputError(Problem(message, "Download or save it again.", path)) from error
    header = layout.Header(1, [layout.strip_cell(name) for name in arrow_table.column_names], 0)
    cells = {
        index: _convert_column(arrow_table[index], numeric is not None and numeric(name))
        for index, name in enumerate(header.cells)
    }
    frame = layout.build_frame(path, header, pd.DataFrame(cells, copy=False))
    return Table(path, frame, delimiter=None)


def _read_within_limits(path: Path, data: bytes, byte_limit: int) -> pa.Table:
    file = parquet.ParquetFile(pa.BufferReader(data))
    metadata, max_cells = file.metadata, layout.MAX_CELLS_PER_COMPRESSED_BYTE * len(data)
    layout.check_size(path, metadata.num_rows, metadata.num_columns, max_cells)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    # One cell can hold a list of any length.
    layout.check_size(path, sum(chunk.num_values for chunk in chunks), 1, max_cells)
    check_unpacked_size(path, sum(chunk.total_uncompressed_size for chunk in chunks), byte_limit)

    # Repeated text stays dictionary-encoded until its size is known. Where Arrow cannot do that,
    # the batches are small enough to fit the limit even if every value is as large as its chunk.
    binary_chunks = [chunk for chunk in chunks if chunk.physical_type.endswith("BYTE_ARRAY")]
    paths = sorted({chunk.path_in_schema for chunk in binary_chunks})
    dictionary_paths, row_size = set(paths), 0
    for chunk in binary_chunks:
        if chunk.physical_type != "BYTE_ARRAY" or any("DELTA" in name for name in chunk.encodings):
            dictionary_paths.discard(chunk.path_in_schema)
            row_size += chunk.total_uncompressed_size
    file = parquet.ParquetFile(pa.BufferReader(data), read_dictionary=sorted(dictionary_paths))
    text_size = 0
    for group_index in range(metadata.num_row_groups if paths else 0):
        batch_size = max(1, min(65_536, byte_limit // max(row_size, 1)))
        for batch in file.iter_batches(batch_size, row_groups=[group_index], columns=paths):
            text_size += sum(map(_count_text_bytes, batch.columns))
            check_unpacked_size(path, text_size, byte_limit)
    return parquet.ParquetFile(pa.BufferReader(data)).read()


def _count_text_bytes(array: pa.Array) -> int:
    """Return the size that `array` has once its dictionaries are decoded."""
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices), min_count=0).as_py()
    if pa.types.is_struct(array.type):
        return sum(map(_count_text_bytes, array.flatten()))
    return _count_text_bytes(array.values) if pa.types.is_nested(array.type) else array.nbytes


def _convert_column(column: pa.ChunkedArray, is_numeric: bool) -> Any:
    if is_numeric and (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        floats = column.to_numpy().astype(float, copy=False)
        if not np.isinf(floats).any():
            return floats
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return column.fill_null("").to_pandas()
    return np.array([_format_value(value) for value in column.to_pylist()], dtype=object)


def _format_value(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    # pandas stores an integer column with a missing value, such as IDs, as floats.
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
