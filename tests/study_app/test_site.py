import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from seasoning.cli import COMMAND_MODULES
from study_app.database import begin_write_transaction, open_connection
from study_app.models import metadata
from study_app.site import create_site
from tests.study_app.support import ROOT, SQLITE_ONLY, Visitor


def test_migrated_schema_matches_models(app):
    with open_connection() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_database_with_unknown_revision_is_rejected(app, run_seasoning):
    with begin_write_transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert "later version" in run_seasoning("status", fails=True)


@SQLITE_ONLY
@pytest.mark.durable
def test_sqlite_pragmas_secret_key_and_file_modes_are_safe(app, settings):
    with open_connection() as connection:
        pragmas = ("journal_mode", "synchronous", "foreign_keys")
        assert [connection.exec_driver_sql(f"pragma {pragma}").scalar() for pragma in pragmas] == [
            "wal",
            2,
            1,
        ]
    assert len(app.secret_key) == 64
    assert create_site(settings).secret_key == app.secret_key
    for name in ("secret_key", "seasoning.db", "seasoning.db-wal", "jobs"):
        assert (settings.instance / name).stat().st_mode & 0o077 == 0


@SQLITE_ONLY
@pytest.mark.parametrize(
    "url", ["nonsense", "mysql://localhost/x", "sqlite:////no/such/directory.db"]
)
def test_invalid_database_url_error_names_the_variable(run_seasoning, monkeypatch, url):
    monkeypatch.setenv("DATABASE_URL", url)
    assert "DATABASE_URL" in run_seasoning("status", fails=True)


@SQLITE_ONLY
def test_every_response_has_strict_csp_and_no_store(app, open_study, researcher):
    open_study()
    visitor = Visitor(app)
    visitor.finish_study()
    for url in ("/", "/nowhere", "/s/test/withdraw"):
        visitor.open_page(url)
    for response in visitor.responses + researcher.responses:
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["Cache-Control"] == "no-store"


@SQLITE_ONLY
def test_every_command_has_help_with_an_example(run_seasoning):
    listing = run_seasoning("--help")
    for name in COMMAND_MODULES:
        assert f"  {name} " in listing
        assert f"seasoning {name}" in run_seasoning(name, "--help")


HEAVY_IMPORT_SCRIPT = """
import sys
from click.testing import CliRunner
from seasoning.cli import main
assert CliRunner().invoke(main, ["--help"]).exit_code == 0
assert not {"flask", "numpy", "sqlalchemy"} & set(sys.modules)
from study_app.app import create_app
from tests.study_app.support import Visitor
Visitor(create_app()).finish_study()
print({"pandas", "scipy", "librosa", "matplotlib", "av"} & set(sys.modules))
"""


@SQLITE_ONLY
def test_help_and_participant_requests_import_no_heavy_modules(open_study):
    open_study()
    assert (
        subprocess.check_output([sys.executable, "-c", HEAVY_IMPORT_SCRIPT], cwd=ROOT, text=True)
        == "set()\n"
    )
