"""No file in the instance directory retains deleted responses."""

import sqlite3
import subprocess
from contextlib import closing, nullcontext

import pytest

from study_app.database import begin_snapshot
from study_app.participants import removal
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, run_server, wait_until

pytestmark = SQLITE_ONLY
QUESTION = {"name": "note", "type": "long_text", "text": "Anything?", "when": "before"}


def read_instance_bytes(settings):
    # In a child process: closing the database file here would drop this process's POSIX locks.
    files = [file for file in settings.instance.rglob("*") if file.is_file()]
    return subprocess.run(["cat", *files], capture_output=True, check=False).stdout


def test_purge_removes_copies_from_unused_page_space(app, open_study, run_seasoning, settings):
    open_study(questions=[QUESTION])
    for index in range(3):
        Visitor(app).finish_study(note=f"private-{index}-" * 20)
    participant = read_participants()[1]
    # Page splits leave stale copies unpredictably, so create one by moving the row.
    with closing(
        sqlite3.connect(settings.instance / "seasoning.db", autocommit=True)
    ) as connection:
        connection.execute("pragma secure_delete=off")
        connection.execute("UPDATE participant SET flags = ? WHERE id = 2", ["x" * 300])
        connection.execute("pragma wal_checkpoint(truncate)")
    assert read_instance_bytes(settings).count(b"private-1-") > 20
    run_seasoning("erase", "test", participant.code, "--yes")
    content = read_instance_bytes(settings)
    assert b"private-0-" in content
    for value in ("private-1-", participant.code, participant.withdrawal_code):
        assert value.encode() not in content


@pytest.mark.parametrize("reader", ["export", "other program"])
def test_purge_completes_after_long_read_ends(reader, app, open_study, run_seasoning, settings):
    open_study(questions=[QUESTION])
    Visitor(app).finish_study(note="private-text")
    with run_server("--workers", "1") if reader == "other program" else nullcontext():
        if reader == "export":
            with begin_snapshot() as connection:
                connection.exec_driver_sql("SELECT * FROM participant").all()
                run_seasoning("erase", "test", read_participants()[0].code, "--yes")
                assert b"private-text" in read_instance_bytes(settings)
            assert b"private-text" not in read_instance_bytes(settings)
        else:
            with closing(sqlite3.connect(settings.instance / "seasoning.db")) as connection:
                connection.execute("BEGIN").execute("SELECT * FROM participant").fetchall()
                run_seasoning("erase", "test", read_participants()[0].code, "--yes")
                assert b"private-text" in read_instance_bytes(settings)
            wait_until(lambda: b"private-text" not in read_instance_bytes(settings))


def test_reused_private_code_triggers_no_second_purge(app, open_study, monkeypatch):
    study, purges = open_study(), []
    Visitor(app).finish_study()
    (participant,) = read_participants()
    monkeypatch.setattr(removal, "purge_deleted_rows", lambda: purges.append(1))
    for _ in range(2):
        assert (
            removal.withdraw_by_private_code(study, participant.withdrawal_code) == participant.id
        )
    assert len(purges) == 1
