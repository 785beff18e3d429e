import hashlib
import json
import os
import shutil
import signal
import stat
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from sqlalchemy import Connection, inspect, select

from analysis.core.errors import InputError
from study_app import schema_migration
from study_app.app import create_app
from study_app.catalog.audio_store import get_audio_lock
from study_app.database import db, open_connection
from study_app.jobs import create_job
from study_app.models import metadata
from study_app.operations import backup
from study_app.operations.backup_file import MANIFEST_MEMBER
from study_app.operations.server_locks import is_server_running
from study_app.participants.simulation import add_simulated_listeners
from study_app.settings import SiteSettings
from study_app.site import open_site
from study_app.studies.loading import load_study
from tests.study_app.operations.support import restore_site
from tests.study_app.support import (
    SQLITE_ONLY,
    Visitor,
    kill_server,
    run_server,
    wait_until,
    write_study,
)


def read_site_contents(settings):
    """Return the site's rows, including the key order of JSON values, its key and its audio."""
    with open_site(settings), open_connection() as connection:
        tables = {
            name: repr(connection.execute(select(table).order_by(*table.primary_key)).all())
            for name, table in metadata.tables.items()
        }
    files = [settings.secret_key_file, *settings.audio_directory.glob("*")]
    return tables | {file.name: file.read_bytes() for file in files}


def create_sqlite_settings(directory):
    return SiteSettings(directory, f"sqlite:///{directory / 'seasoning.db'}")


def rewrite_backup(file, mutate, *, update_checksums=True):
    """Apply `mutate` to the members and manifest of `file`, and optionally update the checksums."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop(MANIFEST_MEMBER))
    mutate(members, manifest)
    if update_checksums:
        manifest["checksums"] = {
            member_name: hashlib.sha256(member_bytes).hexdigest()
            for member_name, member_bytes in members.items()
        }
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in (members | {MANIFEST_MEMBER: json.dumps(manifest)}).items():
            archive.writestr(name, data)


@pytest.fixture(scope="module")
def foreign_site(tmp_path_factory):
    """A second site, on SQLite and with different audio. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("foreign")
    settings = create_sqlite_settings(directory / "instance")
    with open_site(settings):
        load_study(write_study(directory / "study", slug="foreign", seconds=0.3))
        add_simulated_listeners("foreign", 3, seed=1)
    return settings


@pytest.fixture(scope="module")
def foreign_backup(foreign_site):
    file = foreign_site.instance.with_name("backup.zip")
    with open_site(foreign_site):
        backup.create_backup(file)
    return file


@pytest.fixture
def idle_site(settings, tmp_path):
    """A site with ratings and no server."""
    with open_site():
        load_study(write_study(tmp_path / "test"), should_open=True)
        add_simulated_listeners("test", 5, seed=2)
    return settings


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_restore_to_either_database_preserves_data_and_sessions(
    target, request, app, settings, open_study, researcher, run_seasoning, tmp_path, monkeypatch
):
    question = {"name": "note", "type": "long_text", "text": "Anything?", "when": "before"}
    open_study(questions=[question])
    Visitor(app).finish_study(note='è \\N "tab"\t,\n😀\u2028')
    unfinished_visitor = Visitor(app)
    unfinished_visitor.advance_to("Piece 2")
    run_seasoning("export", "test", "--all", "--out", tmp_path / "before")
    assert "1 study and 2 participants" in run_seasoning("backup", "--out", tmp_path / "site.zip")

    target_settings = create_sqlite_settings(tmp_path / "moved è")
    if target == "postgres":
        target_settings = replace(
            target_settings, database_url=request.getfixturevalue("create_postgres_schema")()
        )
    for name, value in target_settings.to_environment().items():
        monkeypatch.setenv(name, value)
    run_seasoning("restore", tmp_path / "site.zip")
    assert read_site_contents(target_settings) == read_site_contents(settings)
    run_seasoning("export", "test", "--all", "--out", tmp_path / "after")
    for name in ("ratings.csv", "participants.csv", "tracks.csv"):
        assert (tmp_path / "after" / name).read_bytes() == (tmp_path / "before" / name).read_bytes()

    restored_app = unfinished_visitor.client.application = researcher.client.application = (
        create_app(target_settings)
    )
    assert unfinished_visitor.fetch_response(unfinished_visitor.page.audio).status_code == 200
    assert unfinished_visitor.submit_form().heading.startswith("Thank you")
    assert researcher.open_page("/dashboard/").heading == "Studies"
    Visitor(restored_app).finish_study()
    assert "3 usable finishers" in run_seasoning("status")
    with restored_app.app_context():
        db.engine.dispose()


def test_backup_is_a_snapshot_and_does_not_block_writers(
    app, open_study, settings, tmp_path, monkeypatch
):
    open_study()
    Visitor(app).finish_study()
    expected_contents, dump_table = read_site_contents(settings), backup.dump_table

    def rate_between_tables(connection, table):
        with ThreadPoolExecutor() as pool:
            pool.submit(Visitor(app).finish_study).result()
        with get_audio_lock().acquire(timeout=0):
            return dump_table(connection, table)

    monkeypatch.setattr(backup, "dump_table", rate_between_tables)
    backup.create_backup(tmp_path / "site.zip")
    restore_site(tmp_path / "site.zip", create_sqlite_settings(tmp_path / "copy"), replace=False)
    assert (
        read_site_contents(create_sqlite_settings(tmp_path / "copy"))
        == expected_contents
        != read_site_contents(settings)
    )


def test_restore_requires_replace_option_and_is_reversible(
    idle_site, foreign_site, foreign_backup, run_seasoning
):
    expected_contents, job = (
        read_site_contents(idle_site),
        create_job(idle_site, "test", "analysis"),
    )
    assert "--replace" in run_seasoning("restore", foreign_backup, fails=True)
    assert read_site_contents(idle_site) == expected_contents

    output = run_seasoning("restore", foreign_backup, "--replace")
    assert read_site_contents(idle_site) == read_site_contents(foreign_site)
    assert not job.directory.exists()
    (automatic_backup,) = (idle_site.instance / "backups").iterdir()
    assert str(automatic_backup) in output
    run_seasoning("restore", automatic_backup, "--replace")
    assert read_site_contents(idle_site) == expected_contents


def test_restore_rolls_back_when_commit_fails(idle_site, foreign_backup, monkeypatch):
    def raise_disk_full(_connection):
        raise OSError("No space left on device")

    expected_contents = read_site_contents(idle_site)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Nothing was changed"):
        patch.setattr(Connection, "commit", raise_disk_full)
        restore_site(foreign_backup, idle_site, replace=True)
    assert read_site_contents(idle_site) == expected_contents


@SQLITE_ONLY
def test_restore_ignores_sigint_during_commit(idle_site, foreign_site, foreign_backup, monkeypatch):
    def commit_and_interrupt(connection):
        commit(connection)
        signal.raise_signal(signal.SIGINT)

    commit = Connection.commit
    monkeypatch.setattr(Connection, "commit", commit_and_interrupt)
    with suppress(KeyboardInterrupt):
        restore_site(foreign_backup, idle_site, replace=True)
    assert read_site_contents(idle_site) == read_site_contents(foreign_site)


def transform_member(name, transform):
    return lambda members, _: members.update({name: transform(members[name])})


def test_restore_rolls_back_on_invalid_tables(idle_site, foreign_backup, run_seasoning, tmp_path):
    trial, study = "tables/trial.jsonl", "tables/study.jsonl"
    corruptions = [
        ("is incomplete", transform_member(trial, lambda rows: rows.partition(b"\n")[2])),
        ("participant", transform_member(trial, lambda rows: rows.replace(b"[1,", b"[99,"))),
        ("tables can't be read", transform_member(trial, lambda rows: rows + b"{\n")),
        (
            "outside",
            transform_member(study, lambda rows: rows.replace(b".flac", b"/../../secret_key")),
        ),
        ("other columns", lambda _, manifest: manifest["tables"]["trial"]["columns"].pop()),
    ]
    expected_contents = read_site_contents(idle_site)
    for expected_message, corrupt in corruptions:
        file = shutil.copy(foreign_backup, tmp_path / "faulty.zip")
        rewrite_backup(file, corrupt)
        assert expected_message in run_seasoning("restore", file, "--replace", fails=True)
        assert read_site_contents(idle_site) == expected_contents
    assert not list((idle_site.instance / "backups").iterdir())


@SQLITE_ONLY
def test_restore_rejects_invalid_file_before_creating_site(
    foreign_backup, settings, run_seasoning, tmp_path
):
    valid_bytes, file = foreign_backup.read_bytes(), tmp_path / "bad.zip"

    def get_restore_error(data=valid_bytes, mutate=None, **options):
        file.write_bytes(data)
        if mutate:
            rewrite_backup(file, mutate, **options)
        return run_seasoning("restore", file, fails=True)

    def add_member(name):
        return lambda members, _: members.update({name: b"x"})

    study_zip = shutil.make_archive(tmp_path / "study", "zip", foreign_backup.with_name("study"))
    assert "not a backup" in run_seasoning("restore", study_zip, fails=True)
    assert "No such file" in run_seasoning("restore", tmp_path / "absent", fails=True)
    assert "not a backup" in get_restore_error(b"")
    assert "truncated" in get_restore_error(valid_bytes[:-100])
    assert "damaged" in get_restore_error(valid_bytes[:2000] + bytes(50) + valid_bytes[2050:])
    assert "checksum" in get_restore_error(
        mutate=add_member("tables/trial.jsonl"), update_checksums=False
    )
    assert "checksum" in get_restore_error(mutate=add_member(f"audio/{'0' * 64}.wav"))
    assert "secret_key is missing" in get_restore_error(
        mutate=lambda members, _: members.pop("secret_key")
    )
    assert "later version" in get_restore_error(
        mutate=lambda _, manifest: manifest.update(revision="9999")
    )
    assert "later version" in get_restore_error(
        mutate=lambda _, manifest: manifest.update(format=2)
    )
    for name in ("../escaped", "audio/../../escaped", str(tmp_path / "escaped")):
        assert "not a backup member" in get_restore_error(mutate=add_member(name))
    assert not settings.instance.exists() and not (tmp_path / "escaped").exists()


def test_restore_migrates_older_revision(foreign_backup, settings, tmp_path, monkeypatch):
    latest_revision = schema_migration.list_revisions()[-1]
    migrations_copy = shutil.copytree(
        schema_migration.MIGRATIONS_DIRECTORY, tmp_path / "migrations"
    )
    (migrations_copy / "versions" / "9000_note.py").write_text(
        "import sqlalchemy as sa\nfrom alembic import op\n"
        f"revision, down_revision = '9000', '{latest_revision}'\n"
        "def upgrade():\n"
        "    op.add_column('study', sa.Column('note', sa.Text()))\n"
        "    op.execute('UPDATE study SET note = slug')\n",
        "utf-8",
    )
    monkeypatch.setattr(schema_migration, "MIGRATIONS_DIRECTORY", migrations_copy)
    restore_site(foreign_backup, settings, replace=False)
    with open_site(), open_connection() as connection:
        assert schema_migration.get_stored_revision(connection) == "9000"
        assert connection.exec_driver_sql("SELECT note FROM study").scalar() == "foreign"


def test_restore_preserves_foreign_tables(foreign_backup, settings, run_seasoning):
    with open_site(), open_connection() as connection:
        connection.exec_driver_sql("CREATE TABLE notes (line text)")
    run_seasoning("restore", foreign_backup)
    with open_site(), open_connection() as connection:
        assert inspect(connection).has_table("notes")


@SQLITE_ONLY
def test_restore_is_rejected_while_server_runs(foreign_backup, run_seasoning):
    with run_server("--workers", "1") as server:
        assert "The server is running" in run_seasoning("restore", foreign_backup, fails=True)
        kill_server(server)
        wait_until(lambda: not is_server_running(SiteSettings.from_environment()))
    assert "Restored 1 study and 3 participants" in run_seasoning("restore", foreign_backup)


@SQLITE_ONLY
def test_backup_saves_ratings_despite_corrupt_audio(idle_site, tmp_path):
    next(idle_site.audio_directory.iterdir()).write_bytes(b"rotten")
    with open_site():
        assert backup.create_backup(tmp_path / "site.zip").lacking_audio == ["test"]
    copy_settings = create_sqlite_settings(tmp_path / "copy")
    assert restore_site(tmp_path / "site.zip", copy_settings, replace=False).lacking_audio
    assert read_site_contents(copy_settings)["trial"] == read_site_contents(idle_site)["trial"]


@SQLITE_ONLY
def test_backup_has_mode_0600_and_overwrites_only_backups(idle_site, run_seasoning, tmp_path):
    for _ in range(2):
        run_seasoning("backup", "--out", tmp_path / "site.zip")
    assert os.name == "nt" or stat.S_IMODE((tmp_path / "site.zip").stat().st_mode) == 0o600
    database_file = idle_site.instance / "seasoning.db"
    assert "not written by" in run_seasoning("backup", "--out", database_file, fails=True)
    assert "is a directory" in run_seasoning("backup", "--out", tmp_path, fails=True)


@SQLITE_ONLY
def test_backup_rejects_missing_instance(settings, run_seasoning, tmp_path):
    assert "no site here" in run_seasoning("backup", "--out", tmp_path / "site.zip", fails=True)
    assert not list(tmp_path.iterdir())
