"""A restore reapplies the deletions, exclusions and state changes made after the backup."""

import pytest

from study_app.app import create_app
from study_app.catalog.queries import list_studies
from study_app.database import db, open_connection
from study_app.researcher.accounts import list_account_names, remove_account, set_password
from study_app.site import open_site
from tests.study_app.operations.support import restore_site
from tests.study_app.support import PASSWORD, Visitor, read_participants, write_study

RECRUITMENT = {"platform": "other"}


@pytest.fixture
def add_participants(settings):
    """A function that finishes the study once per recruiter ID, and returns the export codes."""

    def finish_study(*recruiter_ids):
        app = create_app(settings)
        with app.app_context():
            for recruiter_id in recruiter_ids:
                visitor = Visitor(app)
                visitor.open_page(f"/s/test/?id={recruiter_id}")
                visitor.finish_study()
            codes = [
                participant.code
                for participant in read_participants()
                if participant.recruiter_id in recruiter_ids
            ]
            db.engine.dispose()
        app.extensions["server_lock"].release()
        return codes

    return finish_study


@pytest.fixture
def backup_file(run_seasoning, tmp_path):
    run_seasoning("load", write_study(tmp_path / "test", recruitment=RECRUITMENT), "--open")

    def write_backup(name="site.zip"):
        run_seasoning("backup", "--out", tmp_path / name)
        return tmp_path / name

    return write_backup


def test_restore_reapplies_and_lists_later_decisions(
    backup_file, add_participants, run_seasoning, read_export, tmp_path
):
    withdrawn_code, excluded_code, included_code = add_participants("1001", "1002", "1003")
    run_seasoning("exclude", "test", included_code, "--reason", "A mistake")
    run_seasoning("copy", "test", "pilot")
    with open_site():
        for name in ("lab", "former"):
            set_password(name, PASSWORD)
    file = backup_file()

    add_participants("1004")
    run_seasoning("erase", "test", withdrawn_code, "--yes")
    run_seasoning("exclude", "test", excluded_code, "--reason", "Interrupted")
    run_seasoning("include", "test", included_code)
    run_seasoning("close", "test")
    run_seasoning("forget-ids", "test", "--yes")
    run_seasoning("delete", "pilot", "--yes")
    run_seasoning("copy", "test", "second")
    with open_site():
        remove_account("former")
        set_password("lab", "another long password")
        set_password("new", PASSWORD)

    output = run_seasoning("restore", file, "--replace").partition("Restored")[0]
    assert "It drops:\n- the study second, with 0 participants\n- 1 participant of test\n" in output
    assert "1 withdrawal, 2 decisions on exclusion and the deletion of 3 recruiter IDs" in output
    assert [row["participant"] for row in read_export("participants")] == [included_code]
    assert {row["participant"] for row in read_export("ratings", "--all")} == {
        excluded_code,
        included_code,
    }
    assert "1 usable finisher" in run_seasoning("status")
    app = create_app()
    with app.app_context():
        assert [participant.recruiter_id for participant in read_participants()] == [None] * 3
        assert list_account_names() == ["lab", "new"]
        with open_connection() as connection:
            assert [(study.slug, study.state) for study in list_studies(connection)] == [
                ("test", "closed")
            ]
        researcher = Visitor(app)
        researcher.open_page("/dashboard/")
        assert researcher.submit_form(name="lab", password=PASSWORD).heading != "Studies"
        assert (
            researcher.submit_form(name="lab", password="another long password").heading
            == "Studies"
        )
        db.engine.dispose()


def test_tombstone_survives_restore_of_backup_without_the_participant(
    backup_file, add_participants, run_seasoning, read_export
):
    first_file = backup_file("first.zip")
    withdrawn_code, remaining_code = add_participants("1001", "1002")
    run_seasoning("copy", "test", "second")
    second_file = backup_file("second.zip")
    run_seasoning("erase", "test", withdrawn_code, "--yes")
    run_seasoning("restore", first_file, "--replace")
    output = run_seasoning("restore", second_file, "--replace")
    assert (
        "brings back:\n- the study second, with 0 participants\n- 1 participant of test" in output
    )
    assert [row["participant"] for row in read_export("participants", "--all")] == [remaining_code]


def test_old_tombstone_does_not_delete_study_that_reuses_slug(backup_file, run_seasoning):
    run_seasoning("copy", "test", "pilot")
    run_seasoning("delete", "pilot", "--yes")
    run_seasoning("copy", "test", "pilot")
    run_seasoning("restore", backup_file(), "--replace")
    assert "pilot" in run_seasoning("status")


def test_restore_rolls_back_when_confirmation_is_declined(
    backup_file, add_participants, settings, read_export
):
    def decline_changes(changes):
        assert "1 participant of test" in changes
        raise KeyboardInterrupt

    file = backup_file()
    add_participants("1001")
    with pytest.raises(KeyboardInterrupt):
        restore_site(file, settings, replace=True, confirm=decline_changes)
    assert len(read_export("participants")) == 1
    assert not list(settings.backup_directory.iterdir())
