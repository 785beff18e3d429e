import re
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given

from analysis.core.errors import InputError
from study_app.importing.conversion import ScriptConversion
from study_app.importing.importer import import_script
from study_app.studies.directory_reader import validate_directory
from tests.analysis.psytoolkit.scripts import (
    DISHES,
    SLIDERS,
    TASTING,
    build_slider_page,
    draw_mutated_script,
    find_line_number,
    parse_text,
)
from tests.study_app.support import Visitor, read_rows, write_tone


@pytest.fixture
def database():
    return "sqlite"


def read_study_keys(tmp_path):
    return tomllib.loads((tmp_path / "test/study.toml").read_text("utf-8"))


def parse_noted_lines(output):
    locations = re.findall(r"- Lines? ([\d, and]+):", output)
    return {int(number) for location in locations for number in re.findall(r"\d+", location)}


def test_imported_study_can_be_completed_and_exported(app, import_study, read_export, tmp_path):
    output = import_study(TASTING)
    for text in ("l: code", "l: skip", "l: stroop", "random: begin 4", "o: random"):
        assert find_line_number(TASTING, text) in parse_noted_lines(output)
    assert "consent" in output
    assert "stroop" in (tmp_path / "test/import-notes.txt").read_text("utf-8")
    spec = read_study_keys(tmp_path)
    assert (spec["instructions"], spec["debrief"]) == ("Rate each piece.", "Goodbye.")
    assert spec["rating"]["point_labels"] == ["None", "Some", "Much", "A lot"]
    assert spec["questions"][3]["low"] == "Full, really"

    visitor = Visitor(app)
    assert "&amp; enjoy." in visitor.advance_to("Please read").html
    visitor.advance_to("About you")
    assert "There is a problem" in visitor.submit_form(hunger="51").html
    visitor.submit_form(plays="1", years="5", hunger="-50")
    visitor.advance_to("Piece 4 of 4", sweet="3")
    visitor.advance_to("Thank you", sweet="3")
    (participant,) = read_export("participants")
    answers = {name: participant[name] for name in list(participant)[-5:]}
    assert answers == {
        "language_2": "English",
        "plays": "No",
        "years": "",
        "hunger": "-50",
        "comments": "text",
    }
    assert "code" not in participant
    assert Counter((r["scale"], r["rating"]) for r in read_export()) == {
        ("salty", "0"): 4,
        ("sweet", "3"): 4,
        ("sour", "0"): 4,
    }


def test_blocks_info_pages_and_sliders_are_converted(
    app, import_study, read_export, run_seasoning, tmp_path
):
    import_study(SLIDERS)
    for _ in range(6):
        visitor, headings = Visitor(app), []
        page = visitor.advance_to("Practice")
        assert "0 = Calm" in page.html
        assert 'min="0" max="100"' in page.html
        assert "There is a problem" in visitor.submit_form(valence="").html
        while visitor.submit_form(valence="100", arousal="0").form:
            headings.append(visitor.page.heading[:7])
        assert headings == ["Piece 1", "Piece 2", "Please ", "Piece 3", "Piece 4"]
    position_counts = Counter(
        (r["track"], r["position"]) for r in read_export() if r["rating"] == "100"
    )
    assert position_counts == {(t, p): 2 for t in "abc" for p in "12"} | {
        ("d", "3"): 6,
        ("e", "4"): 6,
    }

    file = tmp_path / "test/study.toml"
    text = file.read_text("utf-8")
    file.write_text(text.replace("after = 2", "after = 1"), "utf-8")
    assert "key info_pages:" in run_seasoning("load", file.parent, fails=True)
    file.write_text(text.replace('"e",\n', '"f",\n').replace("after = 2", "after = 9"), "utf-8")
    error_output = run_seasoning("load", file.parent, fails=True)
    assert all(
        part in error_output for part in ("'e' is in no block", "'f' is not in", "only 4 tracks")
    )


def test_audio_is_found_in_script_and_audio_directories(import_study, tmp_path):
    write_tone(tmp_path / "Ramen.WAV")
    write_tone(tmp_path / "a/b/c/d/tea.wav", 500)
    output = import_study(TASTING, "--audio", tmp_path / "a/b/c/d")
    assert "4 missing clips" in output
    assert (tmp_path / "test/audio/ramen.wav").read_bytes() == (tmp_path / "Ramen.WAV").read_bytes()
    assert [row["file"] for row in read_rows(tmp_path / "test/tracks.csv")] == [
        f"audio/{dish}.wav" for dish in DISHES
    ]


def test_same_file_name_in_two_directories_gives_two_files(import_study, tmp_path):
    trial = "l: {0}\na: {0}/clip.wav\nt: range\nq: Good?\n- {{min=1,max=5}}\n\n"
    write_tone(tmp_path / "two/clip.wav")
    assert '"one/clip.wav" is missing' in import_study(trial.format("one") + trial.format("two"))
    assert len({row["file"] for row in read_rows(tmp_path / "test/tracks.csv")}) == 2


def test_grid_with_audio_per_row_gives_track_per_row(import_study, tmp_path):
    rows = "".join(f'\n- {{min=1,max=5}} <audio src="{name}.wav"></audio> Clip' for name in "abc")
    assert "This item was not" not in import_study(f"l: grid\nt: range\nq: How sweet is it?{rows}")
    assert read_study_keys(tmp_path)["blocks"] == [{"tracks": ["a", "b", "c"], "shuffle": False}]
    assert read_study_keys(tmp_path)["rating"]["scales"] == ["sweet"]


def test_column_layout_round_trips_below_its_comment(tmp_path):
    (tmp_path / "survey.txt").write_text(TASTING.replace("l: tea", 'l: t, "[e]a'), "utf-8")
    import_script(tmp_path / "survey.txt", tmp_path / "test")
    assert "still run.\n[psytoolkit]\n" in (tmp_path / "test/study.toml").read_text("utf-8")
    columns = read_study_keys(tmp_path)["psytoolkit"]["columns"]
    stored_values = [column.get("written") for column in columns if column["label"] == 't, "[e]a']
    assert stored_values == [None, None, [3, 2, 1, 0]]


def test_rejected_script_writes_no_output(run_seasoning, tmp_path):
    (tmp_path / "s.txt").write_text("l: age\nt: textline\nq: Age?\n- {min=1}")
    error_output = run_seasoning(
        "import-psytoolkit", tmp_path / "s.txt", "--out", tmp_path / "o", fails=True
    )
    assert "not a listening study" in error_output
    assert not (tmp_path / "o").exists()


def test_consonance_script_is_imported_completed_and_exported(
    app, import_study, read_export, run_seasoning, real_data, tmp_path
):
    directory = real_data / "psytoolkit/consonance"
    output = import_study(directory / "survey.txt")
    lines = (directory / "survey.txt").read_text("utf-8").split("\n")
    logic_lines = {n for n, line in enumerate(lines) if line.strip() in ("t: set", "t: jump")}
    assert len(logic_lines) == 16
    assert logic_lines <= parse_noted_lines(output)
    visitor = Visitor(app)
    assert visitor.fetch_response(visitor.advance_to("Please read").audio).status_code == 200
    assert visitor.advance_to("Piece 1 of 31").form.choices == {
        "consonant": list(map(str, range(11)))
    }
    visitor.advance_to("Thank you", consonant="10")
    assert [row["rating"] for row in read_export()] == ["10"] * 31
    run_seasoning("export", "test", "--out", tmp_path / "wide", "--format", "psytoolkit")
    (exported_row,), original_row = (
        read_rows(tmp_path / "wide/data.csv"),
        read_rows(directory / "data.csv")[0],
    )
    assert exported_row.pop("excluded") == "0"  # Present because the 31 ratings are identical.
    assert list(exported_row) == [header for header in original_row if header]
    assert (exported_row["ex01:1"], exported_row["ex02:1"]) == ("0", "0")
    assert '"check" now holds the built-in headphone test' in output


@given(draw_mutated_script())
def test_arbitrary_script_gives_valid_directory_or_input_error(text):
    with tempfile.TemporaryDirectory() as temporary_directory:
        script, directory = (
            Path(temporary_directory, "survey.txt"),
            Path(temporary_directory, "out"),
        )
        script.write_text(text, "utf-8")
        try:
            import_script(script, directory)
        except InputError:
            assert not directory.exists()
            return
        study = validate_directory(directory)
        assert study.design.tracks
        assert study.problems == []


@pytest.mark.parametrize(
    "question",
    [
        "q: Prolific ID\n- ID\n- Conferma",
        "q: Please enter the ID that was given to you when you registered on Prolific\n-",
    ],
)
def test_recruiter_id_question_is_not_converted(question):
    conversion = ScriptConversion(parse_text(f"l: who\nt: textline\n{question}\n{SLIDERS}"))
    assert not conversion.questions
    assert any("recruiter" in note.message for note in conversion.notes)


def test_label_ending_in_prova_is_not_practice():
    assert not ScriptConversion(parse_text(SLIDERS.replace("practice", "approva"))).task.practice


@pytest.mark.parametrize(
    ("label", "expected_message"),
    [("practice", "became a practice trial"), ("training_day", "became a track")],
)
def test_practice_classification_is_noted(label, expected_message):
    script = SLIDERS.replace("practice", label)
    lines = [
        note.line
        for note in ScriptConversion(parse_text(script)).notes
        if expected_message in note.message
    ]
    assert lines == [find_line_number(script, f"l: {label}_play")]


def test_list_above_scales_becomes_rating_question():
    script = SLIDERS.replace("q: Listen.", "q: Listen.\n- Close your eyes\n- Sit still")
    conversion = ScriptConversion(parse_text(script + build_slider_page("f")))
    assert conversion.keys["rating"]["question"] == "Listen.\n• Close your eyes\n• Sit still"
    noted_lines = [note.line for note in conversion.notes if "text differs" in note.message]
    assert noted_lines == [find_line_number(script + build_slider_page("f"), "l: f_play")]


@pytest.mark.parametrize(
    ("script", "old", "new", "expected_message"),
    [
        (TASTING, "- {score=1} Some", '- {score=1} <img src="sam2.png">', "image"),
        (SLIDERS, "left=Sad", "left=<img src=sad.png>", "image"),
        (TASTING, "max=50,", "max=5000,", "number field"),
    ],
    ids=["pictured point", "pictured end", "long slider"],
)
def test_dropped_anchor_labels_are_noted(script, old, new, expected_message):
    script = script.replace(old, new)
    lines = {n for n, line in enumerate(script.split("\n"), 1) if new in line}
    assert {
        note.line
        for note in ScriptConversion(parse_text(script)).notes
        if expected_message in note.message
    } == lines


@pytest.mark.parametrize(("points", "is_slider"), [(11, False), (12, True)])
def test_scale_converted_to_slider_is_noted(points, is_slider):
    extra_anchors = "".join(f"\n- {{score={n}}} Level {n}" for n in range(4, points))
    script = (
        TASTING.replace("A lot", f"A lot{extra_anchors}") + "\nl: thirst\nt: scale strength\n- Now"
    )
    notes = ScriptConversion(parse_text(script)).notes
    lines = {find_line_number(script, f"l: {label}") for label in [*DISHES, "thirst"] if is_slider}
    assert {note.line for note in notes if "became a slider" in note.message} == lines
