"""Writes the site's database, audio and secret key to one zip file."""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from analysis.core.errors import InputError, Problem
from analysis.core.output import OutputCommand, stage_output_file
from analysis.core.staging import stage_internal_file
from study_app.catalog.audio_store import get_audio_lock, get_audio_path, is_intact
from study_app.database import begin_snapshot, describe_database_error
from study_app.operations import backup_file
from study_app.operations.backup_file import BackupManifest, TableManifest, dump_table
from study_app.schema.media import MediaFile
from study_app.schema_migration import build_schema, get_stored_revision
from study_app.settings import get_site_settings

_BACKUP_COMMAND = OutputCommand(
    "backup", lambda file: [file] if file.is_file() and backup_file.is_backup(file) else []
)


def create_backup(file: Path) -> BackupManifest:
    """Write a consistent snapshot of the site to `file`, without blocking participants."""
    with ExitStack() as lock_stack:
        lock_stack.enter_context(get_audio_lock())
        try:
            with stage_output_file(file, _BACKUP_COMMAND) as path, begin_snapshot() as connection:
                return _write_backup(connection, path, on_audio_copied=lock_stack.close)
        except DBAPIError as error:
            message = f"The database can't be read: {describe_database_error(error)}."
            raise InputError(Problem(message, "Keep your earlier backups, and retry.")) from error


def write_automatic_backup(connection: Connection, prefix: str) -> Path:
    """Back up the site into its own instance directory, inside the caller's write transaction."""
    name = f"{prefix}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.zip"
    file = get_site_settings().backup_directory / name
    with stage_internal_file(file) as staged_file:
        _write_backup(connection, staged_file)
    return file


def _write_backup(
    connection: Connection, file: Path, on_audio_copied: Callable[[], None] = lambda: None
) -> BackupManifest:
    """Write `file` with mode 0600, and flush it to disk."""
    revision = str(get_stored_revision(connection))
    created_at = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    version = backup_file.FORMAT_VERSION
    manifest = BackupManifest(format=version, revision=revision, made_at=created_at)
    schema, secret_key = build_schema(revision), get_site_settings().read_secret_key().encode()
    study = schema.tables["study"]
    file.touch(mode=0o600)
    with file.open("wb") as stream:
        archive = ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False)
        with archive:
            _add_member(archive, manifest, backup_file.SECRET_KEY_MEMBER, [secret_key])
            _add_audio(archive, manifest, connection.execute(select(*study.c["slug", "design"])))
            on_audio_copied()
            for table in schema.sorted_tables:
                name = backup_file.get_table_member(table.name)
                row_count = _add_member(archive, manifest, name, dump_table(connection, table))
                manifest.tables[table.name] = TableManifest(columns=table.c.keys(), rows=row_count)
            archive.writestr(backup_file.MANIFEST_MEMBER, manifest.model_dump_json(indent=1))
        stream.flush()
        os.fsync(stream.fileno())
    return manifest


def _find_media_files(value: Any) -> Iterator[MediaFile]:
    """Search a design's raw JSON, which before a migration may not validate as a `Design`."""
    if isinstance(value, dict) and {"sha256", "suffix", "source_sha256"} <= value.keys():
        yield MediaFile.model_validate(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_media_files(item)


def _add_audio(archive: ZipFile, manifest: BackupManifest, studies: Iterable[Any]) -> None:
    """Copy the audio of `studies`, (slug, design) rows. Record lost files in `manifest`."""
    for slug, design in studies:
        for audio in _find_media_files(design):
            if (name := f"audio/{audio.file_name}") in manifest.checksums:
                continue
            if is_intact(get_site_settings().audio_directory, audio):
                archive.write(get_audio_path(audio), name, ZIP_STORED)
                manifest.checksums[name] = audio.sha256
            elif slug not in manifest.lacking_audio:
                manifest.lacking_audio.append(slug)


def _add_member(
    archive: ZipFile, manifest: BackupManifest, name: str, blocks: Iterable[bytes]
) -> int:
    """Write `blocks` as the member `name`, record its checksum and return its line count."""
    checksum, line_count = hashlib.sha256(), 0
    with archive.open(name, "w", force_zip64=True) as member:
        for block in blocks:
            member.write(block)
            checksum.update(block)
            line_count += block.count(b"\n")
    manifest.checksums[name] = checksum.hexdigest()
    return line_count
