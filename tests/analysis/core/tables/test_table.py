import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.core.errors import InputError


def parse_column(read_content, delimiter, cells, id_cell="x"):
    rows = [f'"{id_cell}"{delimiter}"{cell}"' for cell in cells]
    return read_content("\n".join([f"id{delimiter}n", *rows])).numbers("n")


def test_headers_match_in_any_spelling(read_content):
    table = read_content(" BRANO ,Saltyness,Musical  Experience\na,1,2\n")
    assert table.require("salty", "track") == ["Saltyness", "BRANO"]
    assert table.find_header("musical_experience") == "Musical  Experience"
    assert table.find_header("sweet") is None
    with pytest.raises(InputError, match=r'(?s)no column "sweet".*"BRANO".*no column "file"'):
        table.require("sweet", "track", "file")


def test_synonymous_headers_are_rejected_on_lookup(read_content):
    table = read_content("track,sweet,Dolce\na,1,2\n")
    assert table.find_header("track") == "track"
    with pytest.raises(InputError, match='"sweet" and "Dolce"'):
        table.find_header("sweet")


@pytest.mark.parametrize(
    ("delimiter", "cells", "values"),
    [
        (",", ["1", "+2.", "-.5", "1e-3", "−4", "007"], [1, 2, -0.5, 0.001, -4, 7]),
        (",", ["", "NA", "n/a", "#N/A", "NaN"], [math.nan] * 5),
        (",", ["－２．５"], [-2.5]),
        (",", ["1.234"], [1.234]),
        (",", ["1,234", "2,5"], [1.234, 2.5]),
        (",", ["1,234", "1,234.5", "1,234,567"], [1234, 1234.5, 1234567]),
        (",", ["1.234", "200"], [1.234, 200]),
        ("\t", ["1.234", "2.000"], [1.234, 2]),
        ("\t", ["1.234", "200", "0.5"], [1.234, 200, 0.5]),
        (";", ["1,234"], [1.234]),
        (";", ["1.234", "0.125"], [1.234, 0.125]),
        (";", ["1.234", "1.234,5", "1 234,5", "1,5E+03"], [1234, 1234.5, 1234.5, 1500]),
        (";", ["1,5", "2.5"], [1.5, 2.5]),
    ],
)
def test_numbers_parses_decimal_and_thousands_formats(delimiter, cells, values, read_content):
    assert parse_column(read_content, delimiter, cells).tolist() == pytest.approx(
        values, nan_ok=True
    )


@pytest.mark.parametrize(
    ("delimiter", "cells"),
    [
        (",", ["1,234"]),
        ("\t", ["1,234"]),
        (";", ["1.234"]),
        (";", ["1.234", "2,5"]),
        ("\t", ["1.234", "200"]),
    ],
)
def test_ambiguous_separator_is_rejected(delimiter, cells, read_content):
    with pytest.raises(InputError, match=r"row 2, column n: .* could have decimals or mean 1234"):
        parse_column(read_content, delimiter, cells)


def test_decimal_mark_is_inferred_from_another_column(read_content):
    assert parse_column(read_content, "\t", ["1,234"], id_cell="0,5").tolist() == [1.234]


def test_each_invalid_cell_is_reported(read_content):
    invalid_cells = [
        "high",
        "inf",
        "1e999",
        "45%",
        "1.2.3",
        "1_000",
        "3-4",
        "-",
        "#DIV/0!",
        "high",
        "٣",
    ]
    with pytest.raises(InputError, match='"high" is not a number') as exception_info:
        parse_column(read_content, ",", ["1", *invalid_cells])
    assert [(problem.row, problem.column) for problem in exception_info.value.problems] == [
        (row, "n") for row in range(3, 14)
    ]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_floats_round_trip_exactly(read_content, values):
    assert parse_column(read_content, ",", map(repr, values)).tolist() == values
    assert (
        parse_column(
            read_content, ";", [repr(value).replace(".", ",") for value in values]
        ).tolist()
        == values
    )
