"""The backup file format and its verification.

A backup is a zip of `secret_key`, `audio/`, `tables/NAME.jsonl` and a manifest, which holds the
schema revision, each table's columns and every other member's SHA-256. A table is JSON Lines,
one array per row; JSON columns are copied as their stored text, which preserves key order.
"""

import hashlib
import json
import re
import zipfile
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel
from sqlalchemy import JSON, Connection, LargeBinary, Table, Text, cast, func, select

from analysis.core.errors import InputError, Problem
from study_app.schema_migration import list_revisions

FORMAT_VERSION = 1
MANIFEST_MEMBER = "sonic-seasoning-backup.json"
SECRET_KEY_MEMBER = "secret_key"
AUDIO_MEMBER_PATTERN = re.compile(r"audio/[0-9a-f]{64}\.[a-z0-9]{1,5}")
MAX_MANIFEST_BYTES = 50_000_000
BATCH_ROWS = 2000

# What zipfile and pydantic raise for corrupt data.
_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class BackupVersion(BaseModel):
    """The manifest fields common to all format versions, which identify a newer backup."""

    format: int
    revision: str


class TableManifest(BaseModel):
    columns: list[str]
    rows: int


class BackupManifest(BackupVersion):
    # The field names are stored in backups.
    made_at: str
    tables: dict[str, TableManifest] = {}
    checksums: dict[str, str] = {}
    # Slugs of the studies whose audio was missing or corrupt at backup time.
    lacking_audio: list[str] = []

    @property
    def audio_members(self) -> list[str]:
        return [name for name in self.checksums if AUDIO_MEMBER_PATTERN.fullmatch(name)]


def get_table_member(table: str) -> str:
    return f"tables/{table}.jsonl"


def is_backup(file: Path) -> bool:
    with suppress(*_CORRUPTION_ERRORS), zipfile.ZipFile(file) as archive:
        return MANIFEST_MEMBER in archive.namelist()
    return False


def create_corruption_error(file: Path, reason: str) -> InputError:
    remedy = "Copy it again, or use another backup. Nothing was changed."
    return InputError(Problem(f"This backup is damaged: {reason}.", remedy, file))


class Backup(NamedTuple):
    file: Path
    archive: zipfile.ZipFile
    manifest: BackupManifest


@contextmanager
def open_verified_backup(file: Path) -> Iterator[Backup]:
    """Open `file`, after checking its version, its members and their checksums."""
    with file.open("rb") as stream:
        if not is_backup(file):
            message = "This is not a backup of Sonic Seasoning, or it is truncated."
            raise InputError(Problem(message, "Name a file that `seasoning backup` wrote.", file))
        with zipfile.ZipFile(stream) as archive:
            try:
                manifest = _verify_archive(archive, file)
            except _CORRUPTION_ERRORS as error:
                raise create_corruption_error(file, "part of it can't be read") from error
            yield Backup(file, archive, manifest)


def _verify_archive(archive: zipfile.ZipFile, file: Path) -> BackupManifest:
    with archive.open(MANIFEST_MEMBER) as stream:
        text = stream.read(MAX_MANIFEST_BYTES)
    version = BackupVersion.model_validate_json(text)
    if version.format > FORMAT_VERSION or version.revision not in list_revisions():
        message = "This backup was made by a later version of Sonic Seasoning."
        raise InputError(Problem(message, "Upgrade Sonic Seasoning, then restore it.", file))
    manifest = BackupManifest.model_validate_json(text)
    table_members = map(get_table_member, manifest.tables)
    expected_names = {SECRET_KEY_MEMBER, *table_members, *manifest.audio_members}
    actual_names = set(archive.namelist()) - {MANIFEST_MEMBER}
    if unexpected_names := actual_names - expected_names:
        raise create_corruption_error(file, f"{min(unexpected_names)!r} is not a backup member")
    for name in sorted(expected_names):
        if name not in actual_names:
            raise create_corruption_error(file, f"{name} is missing")
        with archive.open(name) as stream:
            checksum = hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]
        is_misnamed = AUDIO_MEMBER_PATTERN.fullmatch(name) and Path(name).stem != checksum
        if is_misnamed or checksum != manifest.checksums.get(name):
            raise create_corruption_error(file, f"{name} does not match its checksum")
    if not re.fullmatch(rb"[ -~]{16,}", archive.read(SECRET_KEY_MEMBER)):
        raise create_corruption_error(file, "its secret key is invalid")
    return manifest


def dump_table(connection: Connection, table: Table) -> Iterator[bytes]:
    """Yield the rows of `table` as complete lines, in batches of `BATCH_ROWS`."""
    columns = (cast(c, Text) if isinstance(c.type, JSON) else c for c in table.columns)
    query = select(*columns).order_by(*table.primary_key).execution_options(yield_per=BATCH_ROWS)
    encoder = json.JSONEncoder(separators=(",", ":"), default=lambda data: b64encode(data).decode())
    with connection.execute(query) as result:
        for batch in result.partitions():
            yield "".join([encoder.encode(tuple(row)) + "\n" for row in batch]).encode("ascii")


def load_table(
    connection: Connection, table: Table, columns: list[str], lines: Iterable[bytes]
) -> int:
    """Insert `lines` into the `columns` of `table`, and return its row count."""
    rows = _decode_rows(table, columns, lines)
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(map(quote, columns))})"
    if connection.dialect.name == "postgresql":
        with connection.connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        # COPY does not advance the ID sequence.
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(select(func.setval(sequence, func.max(column))))
    else:
        statement = f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})"
        for batch in batched(rows, BATCH_ROWS, strict=False):
            connection.exec_driver_sql(statement, list(batch))
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def _decode_rows(table: Table, columns: list[str], lines: Iterable[bytes]) -> Iterator[Any]:
    binary_indices = [i for i, c in enumerate(columns) if isinstance(table.c[c].type, LargeBinary)]
    for line in lines:
        row = json.loads(line)
        for index in binary_indices:
            row[index] = None if row[index] is None else b64decode(row[index])
        yield tuple(row)
