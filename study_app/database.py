"""Connections and transactions with the same semantics on SQLite and PostgreSQL."""

import json
import re
import secrets
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from flask import Flask, current_app
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import Connection, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from analysis.core.errors import InputError, Problem
from stimuli.extras import make_missing_extra_error
from study_app.models import metadata
from study_app.settings import UPGRADE_BACKUP_PREFIX, get_site_settings

if sys.platform != "win32":
    import fcntl

BUSY_TIMEOUT_SECONDS = 15
CHECKPOINT_TIMEOUT_MS = 200

db = SQLAlchemy(metadata=metadata)
_thread_lock = threading.Lock()


@contextmanager
def acquire_write_lock(lock_file: Path | None) -> Iterator[None]:
    """Serialize SQLite writers, avoiding `busy_timeout` polling delays.

    Locks out this process's other threads and, on Unix, other holders of `lock_file`.
    Commands pass None: `flock` has no timeout, so a suspended command would block the server.
    """
    with _thread_lock:
        if sys.platform == "win32" or lock_file is None:
            yield
        else:
            with lock_file.open("ab", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                try:
                    yield
                finally:
                    # Unlock explicitly: a job being forked may briefly share the descriptor.
                    fcntl.flock(file, fcntl.LOCK_UN)


def _set_sqlite_pragmas(connection: Any, _record: Any) -> None:
    # secure_delete zeroes the responses of withdrawn participants.
    for pragma in ("journal_mode=wal", "synchronous=full", "foreign_keys=on", "secure_delete=on"):
        connection.execute(f"pragma {pragma}")


def describe_database_error(error: Exception) -> str:
    """Return the first line of the driver's message, without the statement."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


def initialize_database(app: Flask, database_url: str) -> None:
    """Create the engine of `app` for `database_url`, and verify that it can connect."""
    remedy = "Use sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."
    try:
        url = make_url(re.sub(r"^postgres(ql)?:", "postgresql+psycopg:", database_url))
    except (ArgumentError, ValueError) as error:
        raise InputError(Problem("This is not a database URL.", remedy, "DATABASE_URL")) from error
    backend = url.get_backend_name()
    if backend not in ("sqlite", "postgresql") or url.database in (None, "", ":memory:"):
        raise InputError(Problem("This database URL is not supported.", remedy, "DATABASE_URL"))
    app.config["SQLALCHEMY_DATABASE_URI"] = url
    timeout_option = "timeout" if backend == "sqlite" else "connect_timeout"
    app.config["SQLALCHEMY_ENGINE_OPTIONS"] = {
        # Transactions begin explicitly, since a single SELECT needs none.
        "isolation_level": "AUTOCOMMIT",
        # Keep responses out of the log when a statement fails.
        "hide_parameters": True,
        # Pooled connections do not survive a restart of the PostgreSQL server.
        "pool_pre_ping": backend == "postgresql",
        "json_serializer": partial(json.dumps, separators=(",", ":")),
        "connect_args": {timeout_option: BUSY_TIMEOUT_SECONDS},
    }
    try:
        db.init_app(app)
        with app.app_context():
            if backend == "sqlite":
                # SQLite would create the file, and hence its log, world-readable.
                file = Path(str(db.engine.url.database))
                if file.parent.is_dir() and not file.exists():
                    file.touch(mode=0o600)
                event.listen(db.engine, "connect", _set_sqlite_pragmas)
            with open_connection() as connection:
                inspect(connection).get_table_names()
    except ModuleNotFoundError as error:
        raise make_missing_extra_error("postgres", purpose="PostgreSQL") from error
    except DBAPIError as error:
        message = f"The database can't be opened: {describe_database_error(error)}."
        remedy = "Check DATABASE_URL and SEASONING_INSTANCE."
        raise InputError(Problem(message, remedy, url.render_as_string())) from error


def open_connection() -> Connection:
    """Return an autocommit connection: each statement sees the latest committed data."""
    return db.engine.connect()


@contextmanager
def _begin_transaction(
    sqlite_statement: str, postgres_statement: str, sqlite_lock: AbstractContextManager[Any]
) -> Iterator[Connection]:
    engine = db.engine
    is_sqlite = engine.name == "sqlite"
    with sqlite_lock if is_sqlite else nullcontext(), engine.connect() as connection:
        connection.exec_driver_sql(sqlite_statement if is_sqlite else postgres_statement)
        yield connection
        try:
            connection.commit()
        except DBAPIError:
            # A failed commit can leave the transaction open, and the write lock held.
            connection.invalidate()
            raise


@contextmanager
def begin_snapshot() -> Iterator[Connection]:
    """Yield a read transaction on a consistent snapshot. It does not block writers."""
    postgres_statement = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    try:
        with _begin_transaction("BEGIN", postgres_statement, nullcontext()) as connection:
            yield connection
    finally:
        # An open snapshot prevents the purge of rows deleted since it began.
        complete_pending_purge()


def begin_write_transaction() -> AbstractContextManager[Connection]:
    """Begin a write transaction, which commits when the block exits.

    SQLite serializes writers. On PostgreSQL, select the rows to change FOR UPDATE: participants
    first, then assignment counts.
    """
    write_lock = acquire_write_lock(current_app.config.get("WRITE_LOCK_FILE"))
    return _begin_transaction("BEGIN IMMEDIATE", "BEGIN", write_lock)


def purge_deleted_rows() -> None:
    """Remove all stored copies of deleted rows, now or once older snapshots have closed."""
    for file in get_site_settings().backup_directory.glob(f"{UPGRADE_BACKUP_PREFIX}-*.zip"):
        file.unlink(missing_ok=True)
    if db.engine.name == "postgresql":
        with open_connection() as connection:
            connection.exec_driver_sql("VACUUM (SKIP_LOCKED) participant, trial")
        return
    # One marker file per request, so that any process can complete it and none is lost.
    Path(current_app.instance_path, f"purge-{secrets.token_hex(8)}.vacuum").touch()
    complete_pending_purge()


def complete_pending_purge() -> None:
    """Rebuild the SQLite file and truncate its log, if a purge is pending. Never raises."""
    instance = Path(current_app.instance_path)
    if not any(instance.glob("purge-*")):
        return
    with (
        suppress(OperationalError, OSError),
        acquire_write_lock(current_app.config.get("WRITE_LOCK_FILE")),
        open_connection() as connection,
    ):
        # secure_delete misses the copies that page splits leave in a page's unused space.
        if markers := list(instance.glob("purge-*.vacuum")):
            connection.exec_driver_sql("VACUUM")
            for marker in markers:
                marker.replace(marker.with_suffix(".checkpoint"))
        markers = list(instance.glob("purge-*.checkpoint"))
        if markers and _truncate_log(connection):
            for marker in markers:
                marker.unlink(missing_ok=True)


def _truncate_log(connection: Connection) -> bool:
    """Truncate the write-ahead log. Return False if a reader still needs it."""
    # Waiting for readers blocks writers, so the timeout is short.
    connection.exec_driver_sql(f"pragma busy_timeout={CHECKPOINT_TIMEOUT_MS}")
    try:
        return not connection.exec_driver_sql("pragma wal_checkpoint(truncate)").one().busy
    finally:
        connection.exec_driver_sql(f"pragma busy_timeout={BUSY_TIMEOUT_SECONDS * 1000}")
