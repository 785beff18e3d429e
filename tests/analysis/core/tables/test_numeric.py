"""Float parsing must give the same values and error messages as text parsing."""

import gzip
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.core.tables import delimited

NUMBER_CELLS = [
    "0.5",
    "0.25",
    "-1.5e-3",
    "7",
    "",
    "1.234",
    "0,5",
    "1,234",
    "NA",
    "nan",
    " 2.5 ",
    "+.5",
]
UNUSUAL_CELLS = [
    "inf",
    "-nan",
    "1e999",
    "0x10",
    "1_0",
    "−1.5",
    "1 234.5",
    "x",
    '"3.5"',
    ' "3.5"',
    '"',
    "1.5f",
    "1e",
    "True",
]
TEXT_CELLS = [
    "a",
    "007",
    "NA",
    "",
    " é ",
    '"a;b"',
    '"a\nb"',
    ' "a"',
    '"a""b"',
    '"a"b',
    'a"b',
    '"a',
    "Mean",
    "0,5",
]
ROWS = st.tuples(
    st.sampled_from(TEXT_CELLS),
    st.sampled_from(NUMBER_CELLS * 3 + UNUSUAL_CELLS),
    st.sampled_from(NUMBER_CELLS),
)


def is_numeric_header(header):
    return header != "id"


@pytest.fixture(scope="module")
def assert_parsers_agree(read_content):
    def read_outcome(content):
        try:
            table = read_content(content, expect=("id", "x", "y"), numeric=is_numeric_header)
        except InputError as error:
            return str(error)
        columns = [table.frame["id"].to_dict()]
        for header in "xy":
            try:
                columns.append(table.numbers(header).map(repr).to_dict())
            except InputError as error:
                columns.append(str(error))
        return columns

    def compare_parsers(content):
        expected = read_outcome(content)
        with patch.object(delimited, "MIN_FLOAT_PARSING_BYTES", 0):
            assert read_outcome(content) == expected

    return compare_parsers


@given(
    st.lists(
        ROWS.map(";".join) | st.sampled_from(["", "a;0.5", "a;0.5;1;", "a;1;2;3"]),
        min_size=1,
        max_size=6,
    )
)
@example(["a;0.5;1", "b;1.5;2", "Total;2.0;3"])
@example(['"a;0.5;1', "b;1.5;2", 'c"d;2.0;3'])
@example(["a;0.5;1.234", "b;1.5;2"])
def test_parsers_agree_on_arbitrary_rows(assert_parsers_agree, rows):
    assert_parsers_agree("\n".join(["id;x;y", *rows]))


@pytest.mark.parametrize(
    "body",
    ["007;NA;1\n\n é ;;2.50\n;;\n", "a;b\nc;d;e\n", "a;b;c;\n", "a;b;c;d\n", ' "a;b";c;d\n', "\n"],
)
@pytest.mark.parametrize("header", ["id;x;y\n", "id;x;\n", "id\n"])
def test_large_text_table_is_read_like_a_small_one(read_content, header, body):
    def read_cells():
        try:
            return read_content(header + body, expect=("id", "x")).frame.to_dict()
        except InputError as error:
            return str(error)

    expected = read_cells()
    with patch.object(delimited, "MIN_FLOAT_PARSING_BYTES", 0):
        assert read_cells() == expected


@settings(max_examples=20)
@given(st.lists(ROWS, min_size=1, max_size=4))
def test_parsers_agree_on_unusual_cells_in_utf16(assert_parsers_agree, rows):
    assert_parsers_agree(
        "\r\n".join(["A title", "id;x;y", "a;0.5;0,5", *map(";".join, rows)]).encode("utf-16")
    )


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"na_rep": "NA"}])
def test_large_table_floats_round_trip_exactly(read_content, options):
    expected_table = pd.DataFrame(
        np.random.default_rng(0).normal(size=(4000, 4)), columns=list("wxyz")
    )
    expected_table = expected_table.mask(expected_table > 2).assign(id="two\nlines")
    table = read_content(
        gzip.compress(expected_table.to_csv(index=False, **options).encode()),
        numeric=is_numeric_header,
    )
    pd.testing.assert_frame_equal(
        table.frame.reset_index(drop=True), expected_table, check_exact=True
    )


def test_parsers_agree_on_multiline_cells_after_sampled_rows(assert_parsers_agree):
    assert_parsers_agree("id;x;y\n" + "a;0.5;1\n" * 300 + '"b;0.5;1\nc";0.5;1\n' * 9)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*TEXT_CELLS, '"a\r\nb"', '"a\rb"', '"a;1;2\nb;1;2\n"']),
            st.sampled_from(["0.5", "", "7"]),
            st.sampled_from(["0.25", "NA", '"1.5', "inf"] + ["-1.5"] * 9),
        ).map(";".join),
        max_size=12,
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_parsers_agree_on_multiline_cells_with_any_line_ending(
    assert_parsers_agree, rows, line_end, byte_order_mark
):
    content = (byte_order_mark + line_end.join(['"id";x;y', "a;0.5;0.5", *rows, ""])).encode()
    assert_parsers_agree(content)


@pytest.mark.parametrize("cell", NUMBER_CELLS + UNUSUAL_CELLS)
def test_parsers_agree_on_each_cell_format(assert_parsers_agree, cell):
    assert_parsers_agree(f"id;x;y\na;0.5;0.5\nb;{cell};1\n")
    assert_parsers_agree(f"id;x;y\na;0,5;0,5\nb;{cell};1\n")


def test_invalid_cell_in_a_later_parser_chunk_is_located(read_content):
    table = read_content(
        "id;x;y\n" + "a;0.5;0.5\n" * 140_000 + "b;high;1\n", numeric=is_numeric_header
    )
    assert table.frame["y"].dtype == float
    with pytest.raises(InputError, match='row 140002, column x: "high" is not a number'):
        table.numbers("x")


@pytest.mark.parametrize("min_bytes", [0, 10**6])
def test_all_missing_row_is_dropped(read_content, min_bytes):
    with patch.object(delimited, "MIN_FLOAT_PARSING_BYTES", min_bytes):
        table = read_content(
            "id;x;y\na;0.5;0.5\nNA;NA;\n;;#N/A\n;NA;2\n;n/a;NaN\n", numeric=is_numeric_header
        )
    assert table.frame["id"].to_dict() == {2: "a", 3: "NA", 5: ""}


def test_parquet_cells_match_csv_representation(read_content):
    frame = pd.DataFrame({"id": [7, None], "x": [0.1, np.inf], "y": [1, 2], "t": [["a"], None]})
    table = read_content(frame.to_parquet(), numeric=lambda header: header in "xy")
    assert table.frame[["id", "t"]].to_numpy().tolist() == [["7", '["a"]'], ["", ""]]
    assert table.numbers("y").tolist() == [1, 2]
    with pytest.raises(InputError, match='row 3, column x: "inf" is not a number'):
        table.numbers("x")


def test_truncated_and_oversized_files_are_rejected(read_content, monkeypatch):
    gzipped = gzip.compress(b"a,b\n" + b"1,2\n" * 300_000)
    for content in (gzipped, pd.DataFrame({"a": [1]}).to_parquet()):
        with pytest.raises(InputError, match="damaged or cut short"):
            read_content(content[:-20])
    monkeypatch.setattr("analysis.core.text.MAX_TEXT_MB", 1)
    with pytest.raises(InputError, match="Unpacked, the file is larger"):
        read_content(gzipped)


def test_reading_csv_does_not_import_pyarrow_readers(read_content):
    read_content("id,x\na,0.5\n")
    code = (
        "import sys; from analysis.core.tables import read_table; "
        "read_table(sys.argv[1], numeric=bool); "
        "print({'pyarrow.csv', 'pyarrow.parquet'} & {*sys.modules})"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, read_content.path]).strip() == b"set()"
    )
