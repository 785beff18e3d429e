"""Reloading, downloading, restoring and withdrawing in a study with groups, tasks and images."""

import re

import pytest

from analysis.core.errors import InputError
from study_app.catalog.audio_store import get_audio_path
from study_app.catalog.queries import require_study
from study_app.database import open_connection
from study_app.studies.archive import pack_study
from study_app.studies.loading import load_study
from tests.study_app.blocks.designs import list_pages, write_design, write_example
from tests.study_app.support import (
    SQLITE_ONLY,
    Visitor,
    edit_stored_design,
    read_participants,
    read_rows,
)

OPTIONS = ["sweet", "sour", "salty", "bitter"]
LOCKED_EDITS = [
    ({"groups": ["plain", "label", "song"]}, "key groups"),
    ({"1.groups": ["plain"]}, "blocks[1].groups"),
    ({"block_order": "shuffled"}, "block_order"),
    ({"1.points": 5}, "blocks[1].points: This changes from none to 5"),
    ({"1.question": "Taste sample {condition}."}, "from ['{sample}'] to ['{condition}']"),
    ({"1.instructions": "Taste."}, "A page is added"),
    ({"rough:sample": "94"}, "'rough' has another value in 'sample'"),
    ({"rough:condition": "Harsh"}, "another condition"),
    ({"quiet:image": "blue.png"}, "another image"),
    ({"quiet:file": "a.wav"}, "other audio"),
    ({"2.options": [*OPTIONS, "umami"]}, "options changes from 4 to 5"),
    ({"2.options": ["sweet", "sour", "bitter", "salty"]}, "another position"),
    ({"2.options": ["sweet", "sour", "salty", "umami"]}, "more than a spelling fix"),
    ({"c:taste": "salty", "d:taste": "salty"}, "expected_column: This changes for 'c' and 'd'"),
    ({"3.pair_across": "system"}, "blocks[3].pair_across"),
    ({"3.points": 3}, "blocks[3].points"),
]


@pytest.fixture
def finished_example(app, tmp_path):
    """The example study, with a finisher in each group."""
    study = load_study(write_example(tmp_path / "study", {"seats": 4}), should_open=True)
    for _ in range(2):
        list_pages(Visitor(app), choice="4", _seat="3")
    return study


def read_design():
    with open_connection() as connection:
        return require_study(connection, "test").design


@SQLITE_ONLY
def test_responses_lock_the_design(finished_example, tmp_path):
    for edits, message in LOCKED_EDITS:
        with pytest.raises(InputError, match=re.escape(message)):
            load_study(write_example(tmp_path / "study", edits))
    assert read_design().model_dump() == finished_example.design.model_dump()


@SQLITE_ONLY
def test_wording_and_limits_can_be_corrected(finished_example, read_export, tmp_path):
    edits = {"2.options": [*OPTIONS[:3], "Bitter"], "1.question": "Now taste sample {sample}."}
    edits |= {"quiet:image_alt": "A red label", "a:system": "old", "quota_by": ["group"]}
    load_study(write_example(tmp_path / "study", edits))
    assert {row["choice"] for row in read_export("choices")} == {"Bitter"}
    (entry,) = [row for row in read_export("codebook") if row["column"] == "choice"]
    assert "“bitter” in place of “Bitter”" in entry["meaning"]


@SQLITE_ONLY
def test_downloaded_study_reloads_unchanged(app, tmp_path):
    edits = {"1.scales": ["sweet"], "creamy:sweet": "1", "rough:sweet": "2", "1.loop": True}
    design = load_study(write_example(tmp_path / "study", edits)).design
    with (tmp_path / "study.zip").open("wb") as stream:
        pack_study(design, stream)
    assert load_study(tmp_path / "study.zip").design.model_dump() == design.model_dump()


def test_restore_brings_back_images(finished_example, run_seasoning, tmp_path, monkeypatch):
    image = finished_example.design.tracks_by_name["quiet"].image
    data = get_audio_path(image).read_bytes()
    run_seasoning("backup", "--out", tmp_path / "site.zip")
    monkeypatch.setenv("SEASONING_INSTANCE", str(tmp_path / "moved"))
    monkeypatch.setenv("DATABASE_URL", "")
    run_seasoning("restore", tmp_path / "site.zip")
    assert next((tmp_path / "moved").rglob(image.file_name)).read_bytes() == data
    run_seasoning("export", "test", "--out", tmp_path / "export")
    rows = read_rows(tmp_path / "export/participants.csv")
    assert sorted((row["group"], row["seat"]) for row in rows) == [("label", "3"), ("plain", "3")]


def test_erasure_leaves_no_group_seat_order_or_response(
    finished_example, run_seasoning, read_export
):
    for participant in read_participants():
        run_seasoning("erase", "test", participant.code, "--yes")
    for p in read_participants():
        assert not any((p.group, p.seat, p.levels, p.stimuli, p.page_ids, p.stratum))
    assert not any(read_export(name, "--all") for name in ("choices", "paired_comparisons"))


def test_unfinished_participants_restart_in_the_new_groups(app, tmp_path):
    load_study(write_example(tmp_path / "study"), should_open=True)
    visitors = [Visitor(app) for _ in range(3)]
    for visitor in visitors:
        visitor.advance_to("Round 1")
    load_study(write_example(tmp_path / "study", {"groups": ["label", "song", "control"]}))
    assert sorted(p.group for p in read_participants()) == ["control", "label", "song"]
    assert {visitor.submit_form().heading for visitor in visitors} == {"What to do"}
    assert sorted(len(list_pages(visitor)) for visitor in visitors) == [7, 7, 10]


@SQLITE_ONLY
def test_text_columns_and_braces_of_an_earlier_version_still_run(app, read_export, tmp_path):
    tracks = {"a": {"image": "A calm sea", "sample": "drum loop"}, "b": {}}
    directory = write_design(tmp_path / "study", {"rating": {"question": "Rate it"}}, tracks)
    load_study(directory, should_open=True)
    with edit_stored_design() as design:
        design["spec"]["rating"]["question"] = "Rate {it}"
    assert "Rate {it}" in list_pages(Visitor(app))[1].html
    assert [row["image"] for row in read_export("tracks")] == ["A calm sea", ""]
    load_study(directory)
