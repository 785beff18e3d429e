"""Replaces a site's data with a backup, atomically."""

import os
import shutil
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from sqlalchemy import Connection, MetaData, inspect, select
from sqlalchemy.exc import DBAPIError

from analysis.core.errors import InputError, Problem
from analysis.core.staging import write_private_file
from study_app.catalog.audio_store import get_audio_lock
from study_app.catalog.design import Design
from study_app.database import db, describe_database_error, purge_deleted_rows
from study_app.models import metadata, studies
from study_app.operations import backup_file, reconciliation
from study_app.operations.backup import write_automatic_backup
from study_app.operations.backup_file import Backup, create_corruption_error, load_table
from study_app.operations.reconciliation import SiteState, read_site_state, reapply_decisions
from study_app.operations.server_locks import is_server_running
from study_app.participants.recounting import rebuild_missing_counts
from study_app.schema_migration import begin_schema_change, migrate_schema
from study_app.settings import SiteSettings, get_site_settings


def restore_backup(
    backup: Backup, *, replace: bool, confirm: Callable[[str], None]
) -> tuple[SiteState, Path | None]:
    """Replace the open site's data from `backup`, atomically.

    `confirm` receives a description of the changes before the commit, and may raise. Returns the
    restored state, and the backup of the replaced data if there were any.
    """
    settings = get_site_settings()
    with get_audio_lock(), settings.get_setup_lock():
        if is_server_running(settings):
            remedy = "Stop it (Ctrl+C, or: sudo systemctl stop seasoning), then restore."
            raise InputError(Problem("The server is running.", remedy, settings.instance))
        try:
            previous_backup, state, audio_names = _replace_site_data(backup, replace, confirm)
        except (DBAPIError, db.engine.dialect.loaded_dbapi.Error, OSError) as error:
            message = f"Restoring failed: {describe_database_error(error)}."
            remedy = "Nothing was changed. Free disk space, or use a new instance and database."
            raise InputError(Problem(message, remedy, backup.file)) from error
        # Delete the replaced data's jobs, audio and rows.
        shutil.rmtree(settings.jobs_directory, ignore_errors=True)
        for file in settings.audio_directory.glob("*"):
            is_stored_audio = backup_file.AUDIO_MEMBER_PATTERN.fullmatch(f"audio/{file.name}")
            if is_stored_audio and file.name not in audio_names:
                with suppress(OSError):
                    file.unlink()
        purge_deleted_rows()
    return state, previous_backup


def require_instance_owner(settings: SiteSettings) -> None:
    """Reject root on another user's instance: the server could not read the restored files."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    if is_root and settings.secret_key_file.exists() and settings.secret_key_file.stat().st_uid:
        remedy = "Run the command as that user, not as root."
        raise InputError(Problem("This site belongs to another user.", remedy, settings.instance))


def _replace_site_data(
    backup: Backup, replace: bool, confirm: Callable[[str], None]
) -> tuple[Path | None, SiteState, set[str]]:
    """Replace the database and files from `backup`. Roll back file changes if the commit fails."""
    settings, secret_key = get_site_settings(), backup.archive.read(backup_file.SECRET_KEY_MEMBER)
    with ExitStack() as signal_stack, ExitStack() as rollback:
        with begin_schema_change() as connection, ExitStack() as precommit_rollback:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql(f"LOCK TABLE {', '.join(metadata.tables)}")
            reconciliation.record_participant_deletions(connection)
            previous_state, previous_backup = read_site_state(connection), None
            is_same_site = secret_key.decode() == settings.read_secret_key()
            has_data = bool(previous_state.study_states or previous_state.accounts)
            if has_data and replace:
                previous_backup = write_automatic_backup(connection, "before-restore")
                precommit_rollback.callback(previous_backup.unlink)
            try:
                _rebuild_database(connection, backup)
                decisions = reapply_decisions(connection, previous_state, is_same_site=is_same_site)
                audio_names = _list_referenced_audio(connection, backup)
            except (ValueError, TypeError, LookupError, OverflowError) as error:
                raise create_corruption_error(backup.file, "its tables can't be read") from error
            restored_state = read_site_state(connection)
            if has_data or decisions:
                confirm(_describe_changes(previous_state, restored_state, decisions))
            if has_data and not replace:
                remedy = "Add --replace to replace them with the backup. They are backed up first."
                message = "This site has studies or accounts."
                raise InputError(Problem(message, remedy, settings.instance))
            for name in backup.manifest.audio_members:
                target = settings.audio_directory / Path(name).name
                if not target.exists():
                    rollback.callback(target.unlink, missing_ok=True)
                write_private_file(target, backup.archive.read(name))
            # SIGINT during the commit would roll back the files but not the database.
            interrupt_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal_stack.callback(signal.signal, signal.SIGINT, interrupt_handler)
            old_key = settings.secret_key_file.read_bytes()
            write_private_file(settings.secret_key_file, secret_key)
            rollback.callback(write_private_file, settings.secret_key_file, old_key)
            # A commit can succeed without acknowledgement, so keep `previous_backup` from here on.
            precommit_rollback.pop_all()
        rollback.pop_all()
    return previous_backup, restored_state, audio_names


def _describe_changes(before: SiteState, after: SiteState, decisions: list[str]) -> str:
    added_lines = reconciliation.describe_missing_data(after, before)
    dropped_lines = reconciliation.describe_missing_data(before, after)
    sections = {
        "The restore brings back:": added_lines or ["nothing that is missing"],
        "It drops:": dropped_lines or ["no study, participant or account"],
        "Decisions made since the backup:": decisions,
    }
    return "\n".join("\n- ".join([title, *lines]) for title, lines in sections.items() if lines)


def _rebuild_database(connection: Connection, backup: Backup) -> None:
    """Create the schema at the backup's revision, load its rows, and migrate to the latest."""
    metadata.drop_all(connection)
    connection.exec_driver_sql("DROP TABLE alembic_version")
    # A shared database may contain other applications' tables.
    foreign_names = {*inspect(connection).get_table_names(), "alembic_version"}
    migrate_schema(connection, backup.manifest.revision)
    schema = MetaData()
    schema.reflect(connection, only=lambda name, _: name not in foreign_names)
    if set(schema.tables) != set(backup.manifest.tables):
        raise create_corruption_error(backup.file, "its tables do not match its schema revision")
    for table in schema.sorted_tables:
        expected = backup.manifest.tables[table.name]
        if sorted(expected.columns) != sorted(table.c.keys()):
            raise create_corruption_error(backup.file, f"the table {table.name} has other columns")
        with backup.archive.open(backup_file.get_table_member(table.name)) as lines:
            if load_table(connection, table, expected.columns, lines) != expected.rows:
                raise create_corruption_error(backup.file, f"the table {table.name} is incomplete")
    migrate_schema(connection)
    rebuild_missing_counts(connection)


def _list_referenced_audio(connection: Connection, backup: Backup) -> set[str]:
    file_names, manifest = set(), backup.manifest
    for slug, design in connection.execute(select(studies.c.slug, studies.c.design)).all():
        for audio in Design.model_validate(design).list_media_files():
            member = f"audio/{audio.file_name}"
            if not backup_file.AUDIO_MEMBER_PATTERN.fullmatch(member):
                raise create_corruption_error(backup.file, f"{slug} names a file outside audio/")
            if member not in manifest.checksums and slug not in manifest.lacking_audio:
                raise create_corruption_error(backup.file, f"audio of {slug} is missing")
            file_names.add(audio.file_name)
    return file_names
