"""A new version of a study replaces the stored one; a different study needs confirmation."""

import io

import pytest
from click.testing import CliRunner

from seasoning.cli import main
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, write_study

AGE = {"name": "age", "type": "number", "text": "Age?"}
OTHER_TEXTS = {"title": "Film scores", "consent": "Entirely different conditions apply here."}
OTHER_STUDY = OTHER_TEXTS | {"seconds": 0.6}


class TerminalInput(io.BytesIO):
    def isatty(self):
        return True


def test_different_study_requires_confirmation_to_replace(
    app, open_study, run_seasoning, settings, read_export, tmp_path
):
    open_study(questions=[AGE])
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    audio_files = set(settings.audio_directory.iterdir())
    other_directory = write_study(tmp_path / "other", **OTHER_STUDY)
    message = run_seasoning("load", other_directory, "--open", fails=True)
    for expected in ("'A study' (open)", "'Film scores'", "1 unfinished", "consent text", "--yes"):
        assert expected in message
    assert visitor.open_page().heading.startswith("Piece 1")
    assert read_export("participants", "--all")[0]["age"] == "30"
    assert set(settings.audio_directory.iterdir()) == audio_files

    run_seasoning("load", other_directory, "--yes")
    assert Visitor(app).open_page().heading == "Film scores"
    assert read_participants()[0].answers == {}
    assert read_export("participants", "--all")[0]["consent"] == ""
    assert OTHER_TEXTS["consent"] in visitor.open_page().html
    visitor.finish_study()
    texts = {row["consent"]: row["text"] for row in read_export("consents")}
    assert texts[read_export("participants")[0]["consent"]] == OTHER_TEXTS["consent"]


def test_study_with_ratings_cannot_be_replaced(app, open_study, run_seasoning, tmp_path):
    open_study()
    Visitor(app).finish_study()
    other_directory = write_study(tmp_path / "other", **OTHER_STUDY)
    assert "another slug" in run_seasoning("load", other_directory, "--yes", fails=True)


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("old_keys", "new_keys", "is_same"),
    [
        ({}, {"seconds": 0.6, "tracks": 6, "rating": {"points": 5}}, True),
        ({}, {"title": "Film scores", "questions": [AGE]}, True),
        ({}, {"consent": "Other conditions.", "tracks": 6}, True),
        ({}, OTHER_TEXTS, True),
        ({"title": "A listening study", "consent": "REPLACE THIS"}, OTHER_STUDY, True),
        ({}, OTHER_TEXTS | {"questions": [AGE]}, False),
        ({"title": "Study 1"}, {"title": "Study 2", "seconds": 0.6}, False),
        ({"title": "A listening study"}, OTHER_STUDY | {"title": "A listening study"}, False),
    ],
)
def test_load_distinguishes_new_version_from_different_study(
    app, run_seasoning, tmp_path, old_keys, new_keys, is_same
):
    run_seasoning("load", write_study(tmp_path / "old", **old_keys))
    output = run_seasoning("load", write_study(tmp_path / "new", **new_keys), fails=not is_same)
    assert ("a different study" in output) != is_same


@SQLITE_ONLY
@pytest.mark.parametrize(("reply", "title"), [(b"n\n", "A study"), (b"y\n", "Film scores")])
def test_load_prompts_for_confirmation_on_terminal(app, open_study, tmp_path, reply, title):
    open_study()
    other_directory = write_study(tmp_path / "other", **OTHER_STUDY)
    result = CliRunner().invoke(main, ["load", str(other_directory)], TerminalInput(reply))
    assert "Go ahead? [y/N]" in result.stdout
    assert Visitor(app).open_page().heading == title
