"""The pages that a participant gets from blocks, and what their responses export."""

import json
import re
import zipfile

import pytest

from tests.study_app.blocks.designs import list_pages, write_design, write_example
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, read_rows

CHOICE = {"task": "forced_choice", "options": ["sweet", "sour"]}
HEARD_BOTH = {"_heard": "1", "_heard2": "1"}


@pytest.fixture
def open_design(app, run_seasoning, tmp_path):
    """A function that loads and opens a study whose tracks are those that `blocks` list."""

    def load_and_open(*blocks, cells=None, **keys):
        tracks = {name: (cells or {}).get(name, {}) for b in blocks for name in b["tracks"]}
        directory = write_design(tmp_path / "study", {"blocks": list(blocks)} | keys, tracks)
        return run_seasoning("load", directory, "--open")

    return load_and_open


def test_example_runs_and_every_format_describes_its_columns(app, run_seasoning, tmp_path):
    run_seasoning("load", write_example(tmp_path / "study"), "--open")
    html = "".join(p.html for _ in range(2) for p in list_pages(Visitor(app), choice="2"))
    assert sorted(re.findall(r"Taste sample (\d+)\.", html)) == ["093", "417", "862"]
    out = tmp_path / "export"
    run_seasoning("export", "test", "--format", "psytoolkit", "--out", out)
    groups = {row["participant"]: row["group"] for row in read_rows(out / "participants.csv")}
    assert sorted(groups.values()) == ["label", "plain"]
    ratings, choices = read_rows(out / "ratings.csv"), read_rows(out / "choices.csv")
    assert [(groups[r["participant"]], r["block"]) for r in ratings] == [("label", "tasting")] * 15
    assert sorted((r["track"], r["choice"], r["expected"], r["correct"]) for r in choices)[::2] == [
        *[(name, "sour", "sweet", "0") for name in "ab"],
        *[(name, "sour", "sour", "1") for name in "cd"],
    ]
    pairs = read_rows(out / "paired_comparisons.csv")
    assert sorted(sorted(r["first_track"] + r["second_track"]) for r in pairs) == [
        *[["a", "b"]] * 2,
        *[["c", "d"]] * 2,
    ]
    assert all(
        (r["chosen_track"], r["preference_score"]) == (r["first_track"], "-1") for r in pairs
    )
    assert {(r["group"], r["identification_c_choice_1"]) for r in read_rows(out / "data.csv")} == {
        ("label", "2"),
        ("plain", "2"),
    }
    codebook = read_rows(out / "codebook.csv")
    files = {file.name: file for file in out.glob("*.csv") if file.stem not in ("codebook", "data")}
    for name, file in files.items():
        described_names = [r["column"] for r in codebook if r["file"] == name and r["meaning"]]
        assert described_names == file.read_text("utf-8").splitlines()[0].split(",")
    run_seasoning("export", "test", "--out", tmp_path / "export.zip")
    run_seasoning("export", "test", "--out", tmp_path / "export.xlsx")
    with zipfile.ZipFile(tmp_path / "export.zip") as archive:
        assert all(archive.read(name) == file.read_bytes() for name, file in files.items())
        assert len(json.loads(archive.read("study.json"))["blocks"]) == 3
    with zipfile.ZipFile(tmp_path / "export.xlsx") as workbook:
        sheets = re.findall('<sheet name="(.*?)"', workbook.read("xl/workbook.xml").decode())
    assert {file.stem for file in files.values()} <= set(sheets)


@SQLITE_ONLY
def test_pages_keep_their_order_under_every_block_order(app, open_design):
    open_design(
        {"name": "try", "tracks": ["p"], "practice": True},
        {"name": "x", "tracks": ["a", "b"], "instructions": "Taste.", "pause_seconds": 5},
        {"name": "y", "tracks": ["a"]} | CHOICE,
        block_order="counterbalanced",
        info_pages=[{"text": "Start"}, {"text": "Break", "after": 1}],
        attention_checks=[{"answer": 1, "after": 2}],
    )
    page_counts = [len(list_pages(Visitor(app))) for _ in range(2)]
    assert page_counts == [12, 12]
    assert {" ".join(p.page_ids) for p in read_participants()} == {
        "instructions practice.try.1 info.1 instructions.x pause.x.1 x/1 info.2 pause.x.2 x/2 "
        "attention.1 y/1",
        "instructions info.1 y/1 info.2 practice.try.1 instructions.x pause.x.1 x/1 attention.1 "
        "pause.x.2 x/2",
    }


@SQLITE_ONLY
def test_server_enforces_the_pause_and_both_clips(app, open_design, advance_clock, read_export):
    pair = {"task": "paired_comparison", "tracks": [*"abc"], "per_participant": 2, "points": 5}
    open_design(pair | {"pause_seconds": 600}, listening={"sound_check": False})
    visitor = Visitor(app)
    visitor.advance_to("Round 1")
    advance_clock(2)
    assert visitor.submit_form(_heard="1").heading == "Round 1 of 2"
    assert visitor.submit_form(**HEARD_BOTH, preference="3").heading == "Short pause"
    advance_clock(300)
    assert "The pause is not over yet" in visitor.submit_form().html
    assert visitor.open_page().heading == "Short pause"
    advance_clock(300)
    assert visitor.submit_form().heading == "Round 2 of 2"
    advance_clock(2)
    assert visitor.submit_form(**HEARD_BOTH, preference="4").heading == "Thank you"
    tie, win = read_export("paired_comparisons")
    assert (tie["chosen_track"], tie["preference_score"]) == ("", "0")
    assert (win["chosen_track"], win["preference_score"]) == (win["second_track"], "0.5")


@SQLITE_ONLY
def test_practice_is_outside_the_tables_flags_and_lock(app, open_design, read_export):
    practice = [
        {"tracks": [*"pqrs"], "practice": True},
        {"tracks": ["p"], "practice": True} | CHOICE,
    ]
    visitor = Visitor(app)
    open_design(*practice, {"tracks": ["a"], "scales": ["liking"]})
    visitor.advance_to("Piece 1")
    output = open_design(*practice, {"tracks": ["a"], "scales": ["confidence"]} | CHOICE)
    assert "start again" in output
    list_pages(visitor, _listened="1")
    assert [(r["track"], r["scale"]) for r in read_export()] == [("a", "confidence")]
    assert [row["track"] for row in read_export("choices")] == ["a"]
    assert [row["kind"] for row in read_export("other_trials")] == ["practice"] * 21
    assert set(read_participants()[0].flag_names) <= {"short_listening"}


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("block", "scale", "point_count"),
    [
        (CHOICE, "answer", 7),
        ({"scales": ["liking"], "points": 5}, "liking", 5),
        ({"scales": ["liking"], "points": 101}, "answer", 7),
    ],
)
def test_attention_check_shows_no_unused_tastes(app, open_design, block, scale, point_count):
    open_design({"tracks": ["a"]} | block, attention_checks=[{"answer": 3, "after": 0}])
    visitor = Visitor(app)
    choices = visitor.advance_to("Before you go on").form.choices
    assert {name: len(values) for name, values in choices.items()} == {scale: point_count}
    visitor.submit_form(**{scale: "3"})
    assert read_participants()[0].flag_names == []


@SQLITE_ONLY
def test_columns_fill_questions_as_text_in_each_language(app, open_design):
    cells = {"a": {"cocoa %": "<b>{track}</b>", "cocoa %_it": "molto"}}
    open_design({"tracks": ["a"], "question": "Q { Cocoa % }"}, cells=cells, languages=["en", "it"])
    for language, text in (("en", "Q &lt;b&gt;{track}&lt;/b&gt;"), ("it", "Q molto")):
        assert text in list_pages(Visitor(app, Accept_Language=language))[1].html


@SQLITE_ONLY
def test_tasting_without_a_question_does_not_ask_about_music(app, open_design):
    output = open_design({"name": "beer", "tracks": ["a"], "samples": ["417"]})
    assert "In beer, participants are not told which sample" in output
    assert "How strongly do you perceive" in Visitor(app).advance_to("Round 1").html


@SQLITE_ONLY
def test_options_are_shuffled_per_participant_unless_fixed(app, open_design):
    keys = {"task": "forced_choice", "tracks": [*"ab"], "options": [*"abcdefghijklmnop"]}
    open_design(keys, keys | {"shuffle_options": False})
    orders = [
        [tuple(map(int, page.form.choices["choice"])) for page in list_pages(Visitor(app))[1:5]]
        for _ in range(2)
    ]
    for first, second, *fixed in orders:
        assert first == second
        assert fixed == [tuple(range(1, 17))] * 2
    assert orders[0][0] != orders[1][0]
