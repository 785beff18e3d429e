import os
import secrets
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from seasoning.cli import main
from study_app.app import create_app
from study_app.database import db
from study_app.researcher.accounts import set_password
from study_app.settings import SiteSettings
from study_app.studies.lifecycle import set_state
from study_app.studies.loading import load_study
from tests.study_app.setup_caches import (
    cache_compilation,
    cache_prepared_clips,
    cache_track_tables,
    replay_migrations,
    skip_disk_sync,
    use_fast_hashing,
)
from tests.study_app.support import PASSWORD, Visitor, read_rows, write_study


@pytest.fixture(scope="session", autouse=True)
def enable_setup_caches():
    with cache_compilation(), cache_prepared_clips(), cache_track_tables(), replay_migrations():
        yield


@pytest.fixture(autouse=True)
def disable_disk_sync(request):
    """Skip fsync, unless the test has the mark `durable`."""
    with nullcontext() if request.node.get_closest_marker("durable") else skip_disk_sync():
        yield


@pytest.fixture
def create_postgres_schema():
    """A function that creates an empty schema on the test server and returns its URL."""
    url = os.environ.get("SEASONING_TEST_POSTGRES")
    if not url:
        pytest.skip("SEASONING_TEST_POSTGRES does not name a PostgreSQL database")
    import psycopg

    schemas = []
    with psycopg.connect(url, autocommit=True) as connection:

        def create_schema():
            schemas.append(f"test_{secrets.token_hex(6)}")
            connection.execute(f"CREATE SCHEMA {schemas[-1]}")
            return f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schemas[-1]}"

        yield create_schema
        for schema in schemas:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The database backend. `SQLITE_ONLY` restricts a test to one."""
    return request.param


@pytest.fixture
def settings(database, request, tmp_path, monkeypatch):
    """Settings of an empty instance, also exported as environment variables."""
    monkeypatch.setenv("SEASONING_INSTANCE", str(tmp_path / "instance"))
    monkeypatch.setenv("SEASONING_PUBLIC_URL", "")
    url = request.getfixturevalue("create_postgres_schema")() if database == "postgres" else ""
    monkeypatch.setenv("DATABASE_URL", url)
    return SiteSettings.from_environment()


@pytest.fixture
def app(settings):
    app = create_app(settings)
    app.config["PROPAGATE_EXCEPTIONS"] = True
    with app.app_context():
        yield app
        db.engine.dispose()


@pytest.fixture
def open_study(app, tmp_path):
    """A function that writes, loads and opens a study from `write_study`'s keywords."""

    def load_and_open(**keys):
        study = load_study(write_study(tmp_path / keys.get("slug", "test"), **keys))
        set_state(study.slug, "open")
        return study

    return load_and_open


@pytest.fixture
def run_seasoning(settings):
    """A function that runs a command in-process and returns its stdout.
    With `fails`, it asserts a non-zero exit code and returns stderr.
    """

    def invoke_command(*arguments, fails=False, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result.stderr if fails else result.stdout

    return invoke_command


@pytest.fixture
def shorten_analysis(monkeypatch):
    """Draw 50 bootstrap resamples and skip the sensitivity section in `analyze`."""
    monkeypatch.setattr("analysis.perception.statistics.bootstrap.RESAMPLES", 50)
    monkeypatch.setattr(
        "analysis.perception.sections.sensitivity.SensitivitySection.is_applicable",
        lambda inputs, results: False,
    )


@pytest.fixture
def read_export(run_seasoning, tmp_path):
    """A function that runs `export` with `options` and returns the rows of table `name`."""

    def read_table(name="ratings", *options, slug="test"):
        run_seasoning("export", slug, "--out", tmp_path / "export", *options)
        return read_rows(tmp_path / "export" / f"{name}.csv")

    return read_table


@pytest.fixture
def researcher(app):
    with use_fast_hashing():
        set_password("lab", PASSWORD)
    visitor = Visitor(app)
    visitor.open_page("/dashboard/")
    assert visitor.submit_form(name="lab", password=PASSWORD).heading == "Studies"
    return visitor
