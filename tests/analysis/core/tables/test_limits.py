"""A small file that would expand without bound is rejected before it is parsed."""

import gzip
import io
import zipfile

import pyarrow as pa
import pytest
from pyarrow import parquet

from analysis.core.errors import InputError

NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def build_zip(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def build_xlsx(rows, *, text="track", sheet_count=1, declared_count=1):
    numbers = range(1, sheet_count + 1)
    sheets = "".join(map('<sheet name="S{0}" sheetId="{0}" r:id="r{0}"/>'.format, numbers))
    relation = '<Relationship Id="{}" Type="' + NAMESPACE + '/{}" Target="{}"/>'
    relations = "".join(
        relation.format(f"r{number}", "worksheet", f"data/{number}") for number in numbers
    )
    root = relation.format("r", "officeDocument", "xl/workbook.xml")
    workbook = f'<workbook xmlns:r="{NAMESPACE}"><sheets>{sheets}</sheets></workbook>'
    header = '<row><c t="s"><v>0</v></c></row>'
    return build_zip(
        {
            "_rels/.rels": f"<Relationships>{root}</Relationships>",
            "xl/workbook.xml": workbook,
            "xl/_rels/workbook.xml.rels": f"<Relationships>{relations}</Relationships>",
            "xl/sharedStrings.xml": (
                f'<sst uniqueCount="{declared_count}"><si><t>{text}</t></si></sst>'
            ),
        }
        | {
            f"xl/data/{number}": f"<worksheet><sheetData>{header}{rows}</sheetData></worksheet>"
            for number in numbers
        }
    )


def build_ods_row(text, *, rows=1, columns=1):
    cell = f'office:value-type="string"><text:p>{text}</text:p>' if text else ">"
    return (
        f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell '
        f'table:number-columns-repeated="{columns}" {cell}</table:table-cell></table:table-row>'
    )


def build_ods(rows):
    table = f'<table:table table:name="S">{build_ods_row("track")}{rows}</table:table>'
    return build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{table}</office:document-content>",
        }
    )


def build_parquet(column, **options):
    stream = io.BytesIO()
    table = pa.table({"track": column})
    parquet.write_table(table, stream, compression="zstd", store_schema=False, **options)
    return stream.getvalue()


def repeat_text(length, count):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, count), ["x" * length])


OVERSIZED_FILE_BUILDERS = {
    "xlsx attribute order": lambda: build_xlsx('<row><c t="n" r="AZ1048576"><v>1</v></c></row>'),
    "xlsx quotes and case": lambda: build_xlsx("<row><x:c r='az1048576'><x:v>1</x:v></x:c></row>"),
    "xlsx implicit position": lambda: build_xlsx(
        f'<row r="1048576">{"<c/>" * 51}<c><v>1</v></c></row>'
    ),
    "xlsx many sheets": lambda: build_xlsx(
        '<row><c r="A1048576"><v>1</v></c></row>', sheet_count=50
    ),
    "xlsx shared string": lambda: build_xlsx(
        '<row><c t="s"><v>0</v></c></row>' * 5000, text="x" * 1_000_000
    ),
    "xlsx member size": lambda: build_xlsx(" " * 11_000_000),
    "ods repeated cell": lambda: build_ods(build_ods_row("x", rows=1_000_000, columns=90)),
    "ods distant cell": lambda: build_ods(
        build_ods_row("", rows=1_000_000) + build_ods_row("x", columns=90)
    ),
    "ods repeated text": lambda: build_ods(build_ods_row("x" * 100_000, rows=100_000)),
    "ods spaces": lambda: build_ods(build_ods_row('<text:s text:c="2000000000"/>')),
    "parquet rows": lambda: build_parquet(pa.nulls(5_000_000, pa.int8())),
    "parquet list": lambda: build_parquet(
        pa.ListArray.from_arrays([0, 5_000_000], pa.nulls(5_000_000, pa.int8()))
    ),
    "parquet dictionary": lambda: build_parquet(repeat_text(100_000, 50_000)),
    "parquet nested dictionary": lambda: build_parquet(
        pa.ListArray.from_arrays([0, 50_000], repeat_text(100_000, 50_000))
    ),
    "parquet delta": lambda: build_parquet(
        pa.repeat("x" * 10_000, 2000), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "csv short rows": lambda: ",".join(f"c{n}" for n in range(9000)) + "\n1,2" * 9000,
    "gzip cells": lambda: gzip.compress(b"track\n" + b"1\n" * 3_000_000),
    "gzip": lambda: gzip.compress(b"track\n" + b"1\n" * 6_000_000),
}


@pytest.mark.parametrize("kind", OVERSIZED_FILE_BUILDERS)
def test_expanding_file_is_rejected(read_content, kind):
    with pytest.raises(InputError, match="limit"):
        read_content(OVERSIZED_FILE_BUILDERS[kind]())


@pytest.mark.parametrize(
    "content",
    [
        build_xlsx('<row><c><v>7</v></c></row><row r="1048576"><c r="XFD1048576" s="1"/></row>'),
        build_ods(build_ods_row("7") + build_ods_row("", rows=1_048_574, columns=16_384)),
        build_parquet(["7"], use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
    ],
    ids=["xlsx", "ods", "parquet"],
)
def test_file_within_limits_is_read_despite_distant_empty_cells(read_content, content):
    assert read_content(content).frame["track"].tolist() == ["7"]


def test_compression_layers_cannot_be_stacked(read_content):
    with pytest.raises(InputError, match="Unpack it first"):
        read_content(gzip.compress(build_xlsx("")))
