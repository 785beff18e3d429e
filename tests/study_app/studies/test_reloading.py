import io
import zipfile

import pytest

from analysis.core.errors import InputError
from study_app.participants.simulation import add_simulated_listeners
from study_app.studies.loading import load_study
from tests.study_app.support import (
    OPTIONAL_LISTENING,
    Visitor,
    read_assigned_tracks,
    read_participants,
    write_study,
    write_tone,
)

DEVICE = {"name": "device", "type": "choice", "text": "Devise?", "options": ["Phone", "Hi-fi"]}


@pytest.fixture
def rated_directory(app, open_study, tmp_path):
    """The directory of a study with one real rating."""
    open_study(questions=[DEVICE])
    Visitor(app).advance_to("Piece 2")
    return tmp_path / "test"


def test_reload_updates_wording_and_records_each_consent_text(app, rated_directory, read_export):
    active_visitor, consent_visitor = Visitor(app), Visitor(app)
    active_visitor.advance_to("Piece 2")
    consent_visitor.open_page()
    assigned_tracks = read_assigned_tracks()[1]
    write_study(rated_directory, consent="Better terms.", questions=[DEVICE | {"text": "Device?"}])
    header, *rows = (
        (rated_directory / "tracks.csv").read_text("utf-8").replace("Dish", "Plate").splitlines()
    )
    (rated_directory / "tracks.csv").write_text("\n".join([header, *reversed(rows)]), "utf-8")
    assert load_study(rated_directory).state == "open"

    active_visitor.finish_study()
    assert "has just changed" in consent_visitor.submit_form().html
    assert "Device?" in consent_visitor.submit_form().html
    consent_visitor.finish_study()
    assert [row["track"] for row in read_export()[:10:5]] == [
        f"dish{index}" for index in assigned_tracks
    ]
    assert read_export("tracks")[0]["label"] == "Plate 0"
    texts = {row["consent"]: row["text"] for row in read_export("consents")}
    rows = read_export("participants")
    assert [texts[row["consent"]] for row in rows] == ["Better terms."] * 2
    assert [texts.get(row["earlier_consents"]) for row in rows] == ["Some terms.", None]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"tracks": 5}, "'dish4' is new"),
        ({"tracks": 3, "tracks_per_participant": 2}, "'dish3' is gone"),
        ({"seconds": 0.6}, "'dish0' has other audio"),
        ({"rating": {"points": 5}}, "rating.points"),
        ({"rating": {"scales": ["sweet", "sour"]}}, "rating.scales"),
        ({"questions": [DEVICE | {"options": ["Hi-fi", "Phone"]}]}, "questions.device.options"),
        ({"questions": []}, "key questions"),
        ({"exclude": {"identical_ratings": True}}, "key exclude.identical_ratings"),
    ],
)
def test_first_real_rating_locks_design(rated_directory, settings, read_export, keys, expected):
    audio, tracks = set(settings.audio_directory.iterdir()), read_export("tracks")
    with pytest.raises(InputError, match=expected):
        load_study(write_study(rated_directory, **{"questions": [DEVICE]} | keys))
    assert (set(settings.audio_directory.iterdir()), read_export("tracks")) == (audio, tracks)


def test_design_can_change_before_real_ratings(app, open_study, tmp_path, settings, read_export):
    open_study()
    add_simulated_listeners("test", 3, seed=1)
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    load_study(write_study(tmp_path / "test", tracks=2, seconds=0.6))
    assert visitor.submit_form().heading == "What to do"
    visitor.finish_study()
    assert len(read_export("ratings", "--all")) == 5
    assert len(list(settings.audio_directory.iterdir())) == 2


def test_ratings_of_copy_neither_lock_nor_enter_original(
    app, open_study, run_seasoning, read_export, tmp_path, settings
):
    open_study()
    run_seasoning("copy", "test", "pilot")
    assert "already exists" in run_seasoning("copy", "test", "pilot", fails=True)
    assert "pilot (draft)" in run_seasoning("status", "pilot")
    run_seasoning("open", "pilot")
    visitor = Visitor(app)
    visitor.open_page("/s/pilot/")
    visitor.finish_study()
    assert (len(read_export()), len(read_export(slug="pilot"))) == (0, 10)
    load_study(write_study(tmp_path / "test", tracks=2))

    assert "Close it" in run_seasoning("delete", "pilot", "--yes", fails=True)
    run_seasoning("close", "pilot")
    run_seasoning("delete", "pilot", input="n\n", fails=True)
    run_seasoning("delete", "pilot", "--yes")
    assert read_participants() == []
    assert len(list(settings.audio_directory.iterdir())) == 2


def test_downloaded_archive_reloads_as_same_study(app, open_study, researcher, tmp_path):
    write_tone(tmp_path / "test/extra.ogg", 999, seconds=1)
    directory = write_study(
        tmp_path / "test",
        listening=OPTIONAL_LISTENING | {"practice": ["extra.ogg"], "normalize_lufs": -30},
        attention_checks=[{"answer": 1, "file": "extra.ogg"}],
        questions=[DEVICE],
    )
    (directory / "tracks.csv").write_text(
        (directory / "tracks.csv").read_text().replace("dish0", "-dish0")
    )
    design = load_study(directory).design
    researcher.submit_form(researcher.open_page("/dashboard/studies/test/").find_form("open"))
    Visitor(app).finish_study()
    data = researcher.fetch_response("/dashboard/studies/test/folder.zip").data
    assert b"'-dish0" in zipfile.ZipFile(io.BytesIO(data)).read("test/tracks.csv")
    (tmp_path / "study.zip").write_bytes(data)
    reloaded_design = load_study(tmp_path / "study.zip").design
    assert (reloaded_design.tracks, reloaded_design.list_media_files()) == (
        design.tracks,
        design.list_media_files(),
    )
