"""Upgrades of stored data. stored/ holds a backup and an export written at revision 0002."""

import json
import shutil
import zipfile

import pytest
from sqlalchemy import select

from study_app import schema_migration
from study_app.app import create_app
from study_app.database import db, open_connection
from study_app.models import metadata
from study_app.operations.backup_file import MANIFEST_MEMBER
from study_app.site import open_site
from tests.study_app.migrations.old_site import OLD_BACKUP, create_old_site
from tests.study_app.support import Visitor, read_participants, read_rows

OLD_RATINGS = read_rows(OLD_BACKUP.with_name("simulated_site_0002_ratings.csv"))
REBUILD_TABLES = """
    for table in ("study", "participant"):
        recreate = "always" if op.get_bind().dialect.name == "sqlite" else "auto"
        with op.batch_alter_table(table, recreate=recreate) as batch:
            batch.add_column(sa.Column("note", sa.Text()))
"""


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    def write_migration(body):
        directory = shutil.copytree(schema_migration.MIGRATIONS_DIRECTORY, tmp_path / "migrations")
        (directory / "versions" / "9000_test.py").write_text(
            "import sqlalchemy as sa\nfrom alembic import op\n"
            f"revision, down_revision = '9000', '{schema_migration.list_revisions()[-1]}'\n"
            f"def upgrade():\n    {body.strip()}\n",
            "utf-8",
        )
        monkeypatch.setattr(schema_migration, "MIGRATIONS_DIRECTORY", directory)

    return write_migration


@pytest.fixture
def export_ratings(read_export):
    return lambda: [
        {key: row[key] for key in OLD_RATINGS[0]} for row in read_export("ratings", "--all")
    ]


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_old_database_migrates_without_loss_and_session_resumes(
    settings, revision, export_ratings, read_export
):
    create_old_site(settings, revision)
    assert export_ratings() == OLD_RATINGS
    app = create_app()
    with app.app_context():
        with open_connection() as connection:
            assert (
                connection.scalar(select(metadata.tables["study"].c.design))["spec"]["quota"] == 30
            )
        visitor = Visitor(app)
        visitor.client.set_cookie("participant", read_participants()[-1].key, path="/s/test/")
        assert visitor.open_page().heading.startswith("Piece 3")
        visitor.finish_study()
        db.engine.dispose()
    assert len(read_export("ratings", "--all")) == len(OLD_RATINGS) + 2 * 5


def test_old_backup_restores_without_loss(run_seasoning, export_ratings):
    run_seasoning("restore", OLD_BACKUP)
    assert export_ratings() == OLD_RATINGS


@pytest.mark.parametrize("source", ["database", "backup"])
def test_table_rebuild_preserves_trials(
    settings, source, add_migration, run_seasoning, export_ratings
):
    if source == "database":
        create_old_site(settings)
    add_migration(REBUILD_TABLES)
    if source == "backup":
        run_seasoning("restore", OLD_BACKUP)
    assert export_ratings() == OLD_RATINGS
    with open_site(), open_connection() as connection:
        assert schema_migration.get_stored_revision(connection) == "9000"
        connection.exec_driver_sql("DELETE FROM study")
        assert connection.exec_driver_sql("SELECT count(*) FROM trial").scalar() == 0


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("DELETE FROM trial WHERE number = 1", "reduce the table trial from 18 to 13 rows"),
        ("UPDATE participant SET id = 99 WHERE id = 1", "participant"),
        ("SELECT nothing FROM trial", "can't be set up or upgraded"),
    ],
)
def test_faulty_migration_rolls_back(
    settings, statement, expected, add_migration, run_seasoning, export_ratings, monkeypatch
):
    create_old_site(settings)
    original_directory = schema_migration.MIGRATIONS_DIRECTORY
    add_migration(f"op.execute({statement!r})")
    assert expected in run_seasoning("status", fails=True)
    monkeypatch.setattr(schema_migration, "MIGRATIONS_DIRECTORY", original_directory)
    assert export_ratings() == OLD_RATINGS


def test_upgrade_backup_restores_and_is_deleted_on_erasure(
    run_seasoning, settings, export_ratings, tmp_path, monkeypatch
):
    create_old_site(settings)
    run_seasoning("status")
    (file,) = settings.backup_directory.iterdir()
    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(OLD_BACKUP) as expected:
        assert json.loads(archive.read(MANIFEST_MEMBER))["revision"] == "0002"
        assert sorted(archive.namelist()) == sorted(expected.namelist())
    backup_copy = shutil.copy(file, tmp_path)
    run_seasoning("erase", "test", OLD_RATINGS[0]["participant"], "--yes")
    assert not file.exists()
    monkeypatch.setenv("SEASONING_INSTANCE", str(tmp_path / "other"))
    monkeypatch.setenv("DATABASE_URL", "")
    run_seasoning("restore", backup_copy)
    assert export_ratings() == OLD_RATINGS
