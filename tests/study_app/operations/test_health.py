import shutil

import pytest
from sqlalchemy import event, func, select

from study_app import health
from study_app.database import db, open_connection
from study_app.models import login_attempts
from tests.study_app.support import SQLITE_ONLY

HEALTHY_STORAGE = {"database": True, "audio": True, "disk": True}


@pytest.fixture(autouse=True)
def disable_free_space_minimum(monkeypatch):
    monkeypatch.setattr(health, "MIN_FREE_BYTES", 1)


def test_site_health_exposes_no_study_data_and_stores_no_row(app, open_study):
    open_study()
    response = app.test_client().get("/healthz/site")
    assert (response.status_code, response.json) == (
        200,
        {"public_url": "", "storage": HEALTHY_STORAGE},
    )
    with open_connection() as connection:
        assert connection.scalar(select(func.count()).select_from(login_attempts)) == 0


def test_storage_check_is_cached_between_requests(app, monkeypatch):
    monkeypatch.setattr(health, "STORAGE_CHECK_INTERVAL_SECONDS", 3600)
    commits = []
    event.listen(db.engine, "commit", commits.append)
    assert {app.test_client().get("/healthz/site").status_code for _ in range(20)} == {200}
    assert len(commits) == 1


def test_site_health_reports_read_only_database(app, database):
    statement = "SET default_transaction_read_only=on"
    with open_connection() as connection:
        connection.exec_driver_sql("pragma query_only=on" if database == "sqlite" else statement)
    assert app.test_client().get("/healthz").status_code == 200
    response = app.test_client().get("/healthz/site")
    assert (response.status_code, response.json["storage"]) == (
        503,
        HEALTHY_STORAGE | {"database": False},
    )


@SQLITE_ONLY
def test_site_health_reports_missing_audio_and_full_disk(app, open_study, settings, monkeypatch):
    open_study()
    next(settings.audio_directory.iterdir()).unlink()
    monkeypatch.setattr(health, "MIN_FREE_BYTES", shutil.disk_usage(settings.instance).total + 1)
    storage = app.test_client().get("/healthz/site").json["storage"]
    assert storage == {"database": True, "audio": False, "disk": False}
