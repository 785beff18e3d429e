"""Unauthenticated health checks for monitors and `check-site`. They expose no study data."""

import io
import math
import os
import shutil
import threading
import time
import wave
from contextlib import suppress
from types import SimpleNamespace

from flask import Blueprint, current_app, jsonify, send_file
from sqlalchemy import delete, insert
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Response

from study_app.catalog.audio_store import get_audio_path
from study_app.catalog.queries import list_studies
from study_app.database import begin_write_transaction, open_connection
from study_app.models import login_attempts
from study_app.settings import get_site_settings

MIN_FREE_BYTES = 500_000_000
# Minimum interval between a worker's storage checks.
STORAGE_CHECK_INTERVAL_SECONDS = 5

blueprint = Blueprint("health", __name__, url_prefix="/healthz")


@blueprint.get("")
def check_liveness() -> Response:
    try:
        with open_connection() as connection:
            connection.exec_driver_sql("SELECT 1 FROM study LIMIT 1").all()
    except SQLAlchemyError:
        return Response("The database does not answer.\n", 503)
    return Response("ok\n")


@blueprint.get("/audio")
def send_sample_audio() -> Response:
    """Send a short silent WAV file, for testing byte ranges through a proxy."""
    stream = io.BytesIO()
    with wave.open(stream, "wb") as wave_writer:
        wave_writer.setparams((1, 2, 8000, 0, "NONE", ""))
        wave_writer.writeframes(bytes(4000))
    stream.seek(0)
    response = send_file(stream, "audio/wav")
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.get("/site")
def report_site_health() -> tuple[Response, int]:
    initial_status = SimpleNamespace(lock=threading.Lock(), checked_at=-math.inf, results={})
    status = current_app.extensions.setdefault("storage_status", initial_status)
    # Non-blocking, so that a hung database occupies one thread at most.
    if status.lock.acquire(blocking=False):
        try:
            if time.monotonic() - status.checked_at >= STORAGE_CHECK_INTERVAL_SECONDS:
                status.results, status.checked_at = _check_storage(), time.monotonic()
        finally:
            status.lock.release()
    response = jsonify(public_url=get_site_settings().public_url, storage=status.results)
    return response, 200 if status.results and all(status.results.values()) else 503


def _check_storage() -> dict[str, bool]:
    checks = {"database": _is_database_writable, "audio": _has_all_audio, "disk": _has_free_space}
    results = dict.fromkeys(checks, False)
    for name, check in checks.items():
        with suppress(SQLAlchemyError, OSError):
            results[name] = check()
    return results


def _is_database_writable() -> bool:
    """Commit an insert and its deletion. No real login attempt has the ID 0."""
    with begin_write_transaction() as connection:
        connection.execute(insert(login_attempts).values(id=0, name_checksum="", at=time.time()))
        return connection.execute(delete(login_attempts).filter_by(id=0)).rowcount == 1


def _has_all_audio() -> bool:
    with open_connection() as connection:
        studies = list_studies(connection)
    files = {
        get_audio_path(audio) for study in studies for audio in study.design.list_media_files()
    }
    return all(os.access(file, os.R_OK) and file.stat().st_size for file in files)


def _has_free_space() -> bool:
    instance = get_site_settings().instance
    return os.access(instance, os.W_OK) and shutil.disk_usage(instance).free >= MIN_FREE_BYTES
