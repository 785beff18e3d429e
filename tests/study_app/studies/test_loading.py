import hashlib
import io
import json
import zipfile
from pathlib import Path

import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from analysis.core.errors import InputError
from study_app.catalog.audio_store import get_audio_path
from study_app.pages.registry import get_spec_model
from study_app.studies.loading import load_study
from study_app.studies.review import list_untranslated_texts
from study_app.studies.validation import validate_study
from tests.study_app.support import (
    OPTIONAL_LISTENING,
    SQLITE_ONLY,
    Visitor,
    write_study,
    write_tone,
)

pytestmark = SQLITE_ONLY


def replace_in_file(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), "utf-8")


def test_load_reports_all_problems_and_stores_nothing(app, settings, run_seasoning, tmp_path):
    directory = write_study(
        tmp_path / "study",
        tracks=7,
        titel="Typo",
        tracks_per_participant=9,
        listening={"min_fraction": 2, "assignment": "random"},
        questions=[
            {"name": "a", "type": "slider", "text": "?"},
            {"name": "b", "type": "choice", "text": "?", "options": ["X", "Y"], "flag_if": ["Z"]},
            {"name": "status", "type": "text", "text": {"en": "?", "it": "?"}},
        ],
    )
    (directory / "audio/secret0.wav").write_bytes(b"not audio" * 100)
    (directory / "audio/secret1.wav").unlink()
    replace_in_file(directory / "tracks.csv", "dish3,", "dish2,")
    replace_in_file(directory / "tracks.csv", "audio/secret4.wav", "../outside.wav")
    replace_in_file(directory / "tracks.csv", "Artist 5,", "Artist 5,much")

    message = run_seasoning("load", directory, fails=True)
    for expected in [
        "study.toml, key titel: This key is unknown. Did you mean `title`?",
        "key listening.min_fraction: 2 can't be used",
        "key listening.assignment: This key is unknown. Move it to the top",
        "key questions[1].type",
        "key questions[2].flag_if: 'Z' is not an answer",
        "its own column 'status'",
        "key questions[3].text: This text is given in en, it",
        "key tracks_per_participant: Each participant would rate 9 of the 7",
        "tracks.csv, row 2, column file: audio/secret0.wav:",
        "tracks.csv, row 3, column file: The file 'audio/secret1.wav' is missing",
        "row 5, column track: The track 'dish2' is a duplicate of row 4",
        "row 6, column file: '../outside.wav' is outside",
        "row 7, column sweet",
    ]:
        assert expected in message
    assert "13 problems" in message
    assert "There are no studies" in run_seasoning("status")
    assert list(settings.audio_directory.iterdir()) == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"slug": "My Study"}, "key slug"),
        ({"consent": " "}, "key consent"),
        ({"rating": {"scales": ["sweet", "calm"]}}, "column calm: This column is missing"),
        ({"rating": {"points": "7"}}, "without quotes"),
        ({"rating": {"point_labels": ["a", "b"]}}, "Give 7"),
        ({"attention_checks": [{"answer": 9}]}, "off the scale"),
        ({"attention_checks": [{"answer": 2, "after": 3}]}, "only 2 tracks"),
        ({"exclude": {"failed_checks": 1}}, "fewer attention checks"),
        ({"exclude": {"answers": {"age": ["1"]}}}, "No question has this name"),
        ({"listening": {"practice": ["none.wav"]}}, "key listening.practice[1]"),
        ({"recruitment": {"platform": "prolific"}}, "could not be credited"),
        ({"recruitment": {"platform": "other", "links": {"finished": "javascript:x"}}}, "https"),
        (
            {"recruitment": {"platform": "other", "codes": {"finished": "A", "declined": "A"}}},
            "Anyone",
        ),
        (
            {
                "questions": [
                    {
                        "name": "a",
                        "type": "text",
                        "text": "?",
                        "show_if": {"question": "a", "answers": ["x"]},
                    }
                ]
            },
            "No earlier",
        ),
    ],
)
def test_invalid_configuration_gives_one_specific_problem(app, tmp_path, keys, expected):
    with pytest.raises(InputError) as error_info:
        load_study(write_study(tmp_path / "study", **keys))
    (problem,) = error_info.value.problems
    assert expected in str(problem)


def test_taste_named_in_two_languages_is_duplicate_scale(app, tmp_path):
    with pytest.raises(InputError, match="The name 'sweet' is used twice"):
        load_study(write_study(tmp_path / "study", rating={"scales": ["sweet", "Dolce"]}))


TOML_KEYS = st.sampled_from(
    [
        *get_spec_model().model_fields,
        "name",
        "type",
        "text",
        "scales",
        "answer",
        "task",
        "tracks",
        "x",
    ]
)
TOML_VALUES = st.recursive(
    st.integers(-2, 9) | st.booleans() | st.floats() | st.sampled_from(["", "a", "text", "en"]),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TOML_KEYS, values, max_size=4),
)


@given(keys=st.dictionaries(TOML_KEYS, TOML_VALUES, max_size=5))
def test_arbitrary_keys_give_design_or_keyed_problems(database, keys):
    keys = {"slug": "a", "title": "b", "consent": "c"} | keys
    result = validate_study(keys, None, Path("study.toml"))
    assert result.design is not None
    assert all(problem.key for problem in result.problems)
    if not result.problems:
        assert result.design.spec == get_spec_model().model_validate(keys)


def test_invalid_toml_and_missing_files_are_reported(app, run_seasoning, tmp_path):
    directory = write_study(tmp_path / "study")
    replace_in_file(directory / "study.toml", '"A study"', "“A study”")
    assert "line 2" in run_seasoning("load", directory, fails=True)
    (directory / "study.toml").write_text("a = " + "[" * 5000)
    assert "not valid TOML" in run_seasoning("load", directory, fails=True)
    message = run_seasoning("load", directory / "audio", fails=True)
    assert "study.toml" in message
    assert "tracks.csv" in message
    assert "no such directory" in run_seasoning("load", tmp_path / "absent", fails=True)


def test_load_accepts_windows_encodings_and_italian_csv(run_seasoning, read_export, tmp_path):
    directory = write_study(tmp_path / "study", tracks=2, title="Tiramisù")
    (directory / "study.toml").write_text(
        (directory / "study.toml").read_text("utf-8"), "utf-8-sig", newline="\r\n"
    )
    rows = ["Brani;;", "", " Brano ;FILE;Dolce;amaro;acido;salato;piccante"]
    rows += ["007;Audio\\Secret0.WAV;0,5;1;1;1;1", ";;", "NA;./audio/secret1.wav;1,25;2;2;2;2"]
    (directory / "tracks.csv").write_text("\r\n".join(rows), "cp1252")
    run_seasoning("load", directory)
    targets = [(row["track"], row["sweet"]) for row in read_export("tracks")]
    assert targets == [("007", "0.5"), ("NA", "1.25")]
    assert json.loads((tmp_path / "export/study.json").read_text("utf-8"))["title"] == "Tiramisù"


def test_non_breaking_space_in_track_name_is_normalized(app, read_export, tmp_path):
    directory = write_study(tmp_path / "study", tracks=2)
    rows = "track,file\npanna\xa0cotta,audio/secret0.wav\ntea,audio/secret1.wav\n"
    (directory / "tracks.csv").write_text(rows, "utf-8")
    load_study(directory)
    assert [row["track"] for row in read_export("tracks")] == ["panna cotta", "tea"]


@pytest.mark.parametrize("cell", ["", "NaN", "n/a"])
def test_missing_target_is_reported_by_row_and_column(app, tmp_path, cell):
    directory = write_study(tmp_path / "study", rating={"scales": ["sweet"]})
    rows = ["track,file,sweet", "a,audio/secret0.wav,1", f"b,audio/secret1.wav,{cell}"]
    (directory / "tracks.csv").write_text("\n".join(rows))
    with pytest.raises(InputError, match="row 3, column sweet: The target is missing"):
        load_study(directory)


def test_symlink_outside_study_directory_is_rejected(app, tmp_path):
    directory = write_study(tmp_path / "study")
    (directory / "audio/secret0.wav").rename(tmp_path / "outside.wav")
    (directory / "audio/secret0.wav").symlink_to(tmp_path / "outside.wav")
    with pytest.raises(InputError, match="outside the study directory"):
        load_study(directory)


def test_loudness_is_reported_and_normalized_without_clipping(
    app, run_seasoning, read_export, tmp_path
):
    directory = write_study(tmp_path / "study", tracks=2, seconds=1)
    write_tone(directory / "audio/secret1.wav", 300, seconds=1, level=0.01)
    assert "a spread of 20.0 LU" in run_seasoning("load", directory)

    replace_in_file(directory / "study.toml", "[listening]", "[listening]\nnormalize_lufs = -6")
    samples, rate = soundfile.read(directory / "audio/secret1.wav")
    samples[100] = 0.2
    soundfile.write(directory / "audio/secret1.wav", samples, rate)
    suggested_lufs = run_seasoning("load", directory, fails=True).split("Use ")[1].split()[0]
    replace_in_file(directory / "study.toml", "= -6", f"= {suggested_lufs}")
    assert "a spread of 0.0 LU" in run_seasoning("load", directory)
    levels = [float(row["loudness_lufs"]) for row in read_export("tracks")]
    assert levels == pytest.approx([float(suggested_lufs)] * 2, abs=0.05)


def test_starter_directory_loads_after_adding_audio(app, run_seasoning, tmp_path):
    run_seasoning("new", tmp_path / "mine")
    assert "not empty" in run_seasoning("new", tmp_path / "mine", fails=True)
    for name in ("first", "second", "practice"):
        write_tone(tmp_path / f"mine/audio/{name}.mp3", seconds=1)
    output = run_seasoning("load", tmp_path / "mine")
    assert "no targets" in output and "one version" not in output
    assert "still the placeholder" in output and "a spread of 0.0 LU" in output

    file = tmp_path / "mine/study.toml"
    lines = file.read_text("utf-8").splitlines()
    uncommented_lines = [
        line[2:] if line[2:3] == "[" or line.split()[2:3] == ["="] else line for line in lines
    ]
    file.write_text("\n".join(uncommented_lines), "utf-8")
    design = load_study(tmp_path / "mine").design
    assert design.spec.recruitment
    assert design.spec.exclude.failed_checks == len(design.spec.attention_checks) == 2
    assert (
        "one version for all languages: title, debrief, consent"
        in list_untranslated_texts(design)[0]
    )
    assert design.spec.listening.max_plays == 2


def test_paper_mp3s_are_stored_untagged_without_reencoding(app, real_data):
    design = load_study(real_data / "paper").design
    originals = {
        hashlib.sha256(file.read_bytes()).hexdigest(): file.read_bytes()
        for file in (real_data / "paper/audio").iterdir()
    }
    assert len(design.tracks) == 20
    for track in design.tracks:
        stored_bytes = get_audio_path(track.audio).read_bytes()
        assert hashlib.sha256(stored_bytes).hexdigest() == track.audio.sha256
        assert stored_bytes[0] == 0xFF
        assert stored_bytes in originals[track.audio.source_sha256]
        assert (
            track.credit.split(" – ")[0].encode() not in stored_bytes[:4000] + stored_bytes[-400:]
        )


def write_zip(tmp_path, members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    (tmp_path / "upload.zip").write_bytes(stream.getvalue())
    return tmp_path / "upload.zip"


@pytest.mark.parametrize(
    ("build_members", "expected"),
    [
        (lambda: {"../../escaped": "x"}, "outside the directory"),
        (lambda: {"/escaped": "x"}, "outside the directory"),
        (lambda: {"..\\escaped": "x"}, "outside the directory"),
        (lambda: {"a/" * 40 + "b": "x"}, "too deep"),
        (lambda: {"zeros": bytes(60_000_000)}, "too large"),
        (lambda: {str(index): "" for index in range(5001)}, "too large"),
        (lambda: {"a": "x", "a/b": "x"}, "can't be unpacked"),
        (lambda: {"notes.txt": "x"}, "0 files called study.toml"),
    ],
)
def test_invalid_zip_is_rejected_and_leaves_no_files(app, tmp_path, build_members, expected):
    archive = write_zip(tmp_path, build_members())
    initial_paths = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=expected):
        load_study(archive)
    assert set(tmp_path.rglob("*")) == initial_paths


def test_study_with_custom_scales_from_0_to_10_can_be_completed(app, open_study, read_export):
    rating = {"scales": ["calm", "gioia è"], "points": 11, "first_point": 0}
    open_study(rating=rating, listening=OPTIONAL_LISTENING)
    visitor = Visitor(app)
    assert visitor.advance_to("Piece 1").form.choices["calm"] == [str(index) for index in range(11)]
    visitor.finish_study(**{"calm": "0", "gioia è": "10"})
    assert {(row["scale"], row["rating"]) for row in read_export()} == {
        ("calm", "0"),
        ("gioia è", "10"),
    }
