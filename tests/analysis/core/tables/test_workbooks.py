import datetime
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.core.names import TASTES
from analysis.core.tables import list_sheet_names, read_table

TARGETS = [["track", "sweet"], ["007", 1.234], ["NA", 7]]


def test_cells_are_text_indexed_by_sheet_row(read_content):
    timestamp = datetime.datetime(2026, 5, 1, 9, 30)
    rows = [
        [],
        [None, "Title"],
        [None, " a ", "b", None, "c"],
        [None, 7, True, None, timestamp],
        [],
    ]
    frame = read_content({"Sheet": [*rows, [None, " 007", 0.1, None, "#DIV/0!"]]}).frame
    assert frame.to_dict("index") == {
        4: {"a": "7", "b": "TRUE", "c": "2026-05-01 09:30:00"},
        6: {"a": "007", "b": "0.1", "c": "#DIV/0!"},
    }


def test_stored_numbers_are_never_ambiguous(read_content):
    table = read_content({"Sheet": [*TARGETS, ["typed", "2,5"]]})
    assert table.numbers("sweet").tolist() == [1.234, 7, 2.5]


def test_typed_point_in_decimal_comma_column_is_ambiguous(read_content):
    table = read_content({"Sheet": [["dish", "weight"], ["a", "1.200"], ["b", "40,5"]]})
    with pytest.raises(InputError, match="could have decimals or mean 1200"):
        table.numbers("weight")


def test_sheet_is_selected_by_expected_columns(read_content):
    key_rows = [["name", "meaning"], ["sweet", "Sweetness"]]
    sheets = {
        "Empty": [],
        "Notes": [["Read me"]],
        "hidden": TARGETS,
        "Key": key_rows,
        "Data": TARGETS,
    }
    assert list(read_content(sheets, expect=["track", "sweet"]).frame) == ["track", "sweet"]
    assert list_sheet_names(read_content.path) == ["Empty", "Notes", "Key", "Data"]
    assert list(read_content(sheets, sheet="Key").frame) == ["name", "meaning"]
    expected_messages = {
        None: "any of these sheets: Key, Data",
        "Empty": "no table",
        "X": 'no sheet "X"',
    }
    for sheet, message in expected_messages.items():
        with pytest.raises(InputError, match=message):
            read_content(sheets, sheet=sheet)


def test_distant_cell_is_rejected_before_allocation(read_content):
    with pytest.raises(InputError, match="50,000 rows and 16,384 columns"):
        read_content({"Sheet": [*TARGETS, *[[]] * 49_996, {"XFD": "oops"}]})


def test_damaged_workbook_is_rejected(read_content):
    valid_content = read_content({"Sheet": TARGETS}).path.read_bytes()
    for content in (valid_content[:-100], b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)):
        with pytest.raises(InputError, match="damaged"):
            read_content(content)


@given(st.integers(0, 900), st.integers(0, 30), st.text('<>/"=rcvA19 ', max_size=4))
def test_corrupted_sheet_returns_table_or_raises_input_error(
    read_content, start, length, replacement
):
    damaged = io.BytesIO()
    path = read_content({"Sheet": TARGETS}).path
    with zipfile.ZipFile(path) as valid_archive, zipfile.ZipFile(damaged, "w") as archive:
        for name in valid_archive.namelist():
            member = valid_archive.read(name)
            if name.endswith("sheet1.xml"):
                member = member[:start] + replacement.encode() + member[start + length :]
            archive.writestr(name, member)
    try:
        assert read_content(damaged.getvalue()).frame.notna().all(axis=None)
    except InputError as error:
        assert error.problems[0].file == path


@pytest.mark.parametrize("expect", [TASTES, ()])
@pytest.mark.parametrize(("name", "row"), [("target_vectors", 2), ("stimuli-metadata", 3)])
def test_paper_workbooks_have_expected_rows_and_targets(name, row, expect, real_data):
    table = read_table(real_data / "paper" / f"{name}.xlsx", expect=expect)
    assert table.frame.index.tolist() == list(range(row, row + 20))
    assert [table.numbers(header)[row] for header in table.require(*TASTES)] == [21, 0, 0, 54, 35]
