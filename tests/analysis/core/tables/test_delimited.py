import csv
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core.errors import InputError
from analysis.core.names import TASTES
from analysis.core.tables import list_sheet_names, read_table

EXPECTED_NAMES = ("track", *TASTES)
# Variants of one table, with the spreadsheet row numbers of its two tracks.
CSV_VARIANTS = {
    "plain": ("track,sweet,sour\n007,1.5,2\nNA,3,\n", [2, 3]),
    "italian": ("Brano;Dolce;Acidità\r\n007;1,5;2\r\nNA;3;\r\n", [2, 3]),
    "tabs": ("TRACK\tSweetness\tsour\n007\t1,5\t2\nNA\t3\t", [2, 3]),
    "old mac": ("track,sweet,sour\r007,1.5,2\rNA,3,\r", [2, 3]),
    "excel hint": ("sep=;\ntrack;sweet;sour\n007;1,5;2\nNA;3;\n", [2, 3]),
    "spaces": (' track , sweet,\xa0sour\n 007 , "1.5",2\t\nNA ,3, \n', [2, 3]),
    "quoted": ('"track","sweet","sour"\n"007","1,5","2"\n"NA","3",""\n', [2, 3]),
    "title": ("Targets, May, 2026\n\ntrack;sweet;sour\n007;1,5;2\nNA;3;\n", [4, 5]),
    "padded title": ('"Two\nlines",,\nBy:,Lab,\n,,\ntrack,sweet,sour\n007,1.5,2\nNA,3,\n', [5, 6]),
    "empty rows": ("\n\ntrack,sweet,sour\n\n007,1.5,2\n,,\n  \nNA,3,\n\n,,\n", [5, 8]),
    "empty columns": (",track,,sweet,sour,,\n,007,,1.5,2,,\n,NA,,3,,,\n", [2, 3]),
    "trailing delimiter": ("track,sweet,sour\n007,1.5,2,\nNA,3,,\n", [2, 3]),
    "ragged": ("track,sweet,sour,\n007,1.5,2,,,,\nNA,3\n", [2, 3]),
    "totals": ("track;sweet;sour\n007;1,5;2\nNA;3;\n\nTotale;4,5;2\nMean:;2,3;\n", [2, 3]),
    "end-of-file mark": ("track,sweet,sour\n007,1.5,2\nNA,3,\n\x1a", [2, 3]),
}


@pytest.mark.parametrize("expect", [EXPECTED_NAMES, ()])
@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_give_identical_table(variant, expect, read_content):
    text, rows = CSV_VARIANTS[variant]
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        table = read_content(text.encode(encoding), expect=expect)
        track, sweet, sour = table.require("track", "sweet", "sour")
        assert list(table.frame) == [track, sweet, sour]
        assert table.frame[track].to_dict() == dict(zip(rows, ["007", "NA"], strict=True))
        assert table.frame[sour].tolist() == ["2", ""]
        assert table.numbers(sweet).tolist() == [1.5, 3]


@pytest.mark.parametrize(
    ("text", "expect", "columns"),
    [
        ("sweet\n1,5\n2,5\n", EXPECTED_NAMES, {"sweet": ["1,5", "2,5"]}),
        ("x\n1,5\n2,5\n", (), {"x": ["1,5", "2,5"]}),
        ("Songs\ntrack\nYes, sir\n", EXPECTED_NAMES, {"track": ["Yes, sir"]}),
        ("a;b\n1,5;2,5\n", (), {"a": ["1,5"], "b": ["2,5"]}),
        ("a,b\nx;y;z,1\n", (), {"a": ["x;y;z"], "b": ["1"]}),
        ("id,1,2\np,3,4\n", (), {"id": ["p"], "1": ["3"], "2": ["4"]}),
        ("who,what,n\np,sweet,1\n", EXPECTED_NAMES, {"who": ["p"], "what": ["sweet"], "n": ["1"]}),
        ("track,n\na,1\nb,2\nTotal,7\n", (), {"track": ["a", "b", "Total"], "n": ["1", "2", "7"]}),
        ('"","a"\n"x",1\n"y",2\n', (), {"(column A)": ["x", "y"], "a": ["1", "2"]}),
        ("a,b,\nx,1,note\n", (), {"a": ["x"], "b": ["1"], "(column C)": ["note"]}),
        ('a,b\n"x\ny",7" single\n', (), {"a": ["x\ny"], "b": ['7" single']}),
        ("track,n\n007,1.50\n", (), {"track": ["007"], "n": ["1.50"]}),
        ("track,sweet\n", EXPECTED_NAMES, {"track": [], "sweet": []}),
        ("track,sweet", EXPECTED_NAMES, {"track": [], "sweet": []}),
    ],
)
def test_header_and_delimiter_detection_on_ambiguous_tables(text, expect, columns, read_content):
    assert read_content(text, expect=expect).frame.to_dict("list") == columns


def test_wide_table_preserves_text_and_row_numbers(read_content):
    names = [f"q{index}" for index in range(100)]
    frame = read_content(",".join(names) + "\n" + "007 ," * 100 + "\n\nNA\n").frame
    assert list(frame) == names
    assert frame.T.to_dict("list") == {2: ["007"] * 100, 4: ["NA"] + [""] * 99}


def test_multiline_cell_counts_as_one_row(read_content):
    assert read_content('a,b\n"x\n\ny",1\n\nz,2\n').frame.index.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no table"),
        (" \n;;;\n", "holds no table"),
        ("track,sweet,sweet\na,1,2\n", 'row 1: Columns B and C are each named "sweet"'),
        ("track,sweet\na,1\nb,1,5\n", "row 3: This row has 3 cells, but the header has 2"),
        ("track,sweet\na,1,5\nb,1,5\n", "row 2: This row has 3 cells"),
        ("track,sweet\na,1,,5\nb,1\n", "row 2: This row has 4 cells"),
        ("track,sweet,\na,1,\nb,1,5,\n", "row 3: This row has 4 cells"),
        ("track,sweet\n" + "a,1\n" * 500 + "b,1,5,6,7\n", "row 502: This row has 5 cells"),
        ('track,sweet\na,1\n"b,2\nc,3\n', "row 3: A quote"),
        ('track,sweet\n"a,1\n"b,2\nc,3\n', "row 2: A quote"),
        ('track,sweet\na,1\nb,"2', "row 3: A quote"),
        ('track,"sweet\na,1\nb,2\n', "row 1: A quote"),
        ("track" + ",x" * 20_000, "are 16,384 columns"),
        ("track" + ",x" * 10_000 + "\n" * 20_000, "2,000,000 cells"),
    ],
    ids=range(14),
)
def test_malformed_table_is_rejected_with_location(text, message, read_content):
    with pytest.raises(InputError, match=message) as exception_info:
        read_content(text, expect=EXPECTED_NAMES)
    assert exception_info.value.problems[0].file == read_content.path


def test_csv_file_has_no_sheets(read_content):
    with pytest.raises(InputError, match="not a workbook"):
        read_content("a,b\n1,2\n", sheet="Data")
    assert list_sheet_names(read_content.path) == []


@pytest.mark.parametrize("name", ["paper/data.csv", "psytoolkit/consonance/data.csv"])
def test_real_psytoolkit_exports_match_csv_module(name, real_data):
    with (real_data / name).open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    frame = read_table(real_data / name, expect=["participant"]).frame
    assert list(frame) == header
    assert frame.to_numpy().tolist() == [
        [cell.strip() for cell in row[: len(header)]] for row in rows
    ]


CELLS = st.lists(st.sampled_from([*"ab019 ,;|\t\n\"'.-€#\\", "tè ", "né"]), max_size=6).map(
    lambda parts: "".join(parts).strip()
)


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS).filter(any), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.lists(st.sampled_from([[], ["A title; with, marks"], ["Date", "2026"]]), max_size=3),
)
def test_csv_writer_output_round_trips(read_content, rows, delimiter, encoding, quoting, titles):
    text = io.StringIO()
    header = ["track", "label", "sweet"]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([*titles, header, *rows])
    frame = read_content(text.getvalue().encode(encoding), expect=EXPECTED_NAMES).frame
    index = range(len(titles) + 2, len(titles) + 2 + len(rows))
    pd.testing.assert_frame_equal(frame, pd.DataFrame(rows, index, header, dtype="str"))


FRAGMENTS = [*',;\t|"\n\r \0\ufeff\x1a\x85', "track", "dolce", "1", "1,5", "1.234", "sep=", "ù"]


@settings(max_examples=150)
@given(st.binary() | st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join), st.booleans())
def test_arbitrary_content_returns_table_or_raises_input_error(
    read_content, content, has_expected_names
):
    try:
        table = read_content(content, expect=EXPECTED_NAMES if has_expected_names else ())
        assert table.frame.columns.is_unique and table.frame.notna().all(axis=None)
        assert (table.frame != "").any(axis=1).all()
        for header in table.frame:
            assert table.numbers(header).dtype == float
    except InputError as error:
        assert error.problems[0].file == read_content.path


def test_markdown_fence_is_ignored(read_content):
    table = read_content("```csv\ntrack,sweet\na,1\nb,2\n```\n")
    assert table.frame.to_numpy().tolist() == [["a", "1"], ["b", "2"]]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ('track,label,sweet\na,Tea,1\n"b,""Salt, pepper"",2"\n', [3]),
        ('track,sweet,label\na,1,Tea\n"b,2,""Two"\n"lines"""\n', [3]),
        ('"track,""label"",""sweet"""\n"a,""Tea"",1"\n', [None]),
        ("track,sweet,label;\na,1,Tea;\nb,2,Salt; pepper\n", [None]),
        ({"data": [["brano;dolce"], ["a;1"]]}, [None]),
    ],
)
def test_unsplit_rows_are_rejected(content, rows, read_content):
    with pytest.raises(InputError, match="as one cell") as exception_info:
        read_content(content, expect=EXPECTED_NAMES)
    assert [problem.row for problem in exception_info.value.problems] == rows


def test_first_cell_may_contain_delimiters_and_quotes(read_content):
    table = read_content('"Track, title",sweet\n"a,""b""",1\n"c, d",\n', expect=EXPECTED_NAMES)
    assert table.frame.to_numpy().tolist() == [['a,"b"', "1"], ["c, d", ""]]


def test_italian_excel_na_marker_is_missing_value(read_content):
    numbers = read_content("brano;dolce\na;#N/D\nb;1,5\n").numbers("dolce")
    assert numbers.dropna().to_dict() == {3: 1.5}
