"""Tombstones of deliberate deletions, which a restore reapplies."""

import hashlib
import secrets
from typing import Literal

from sqlalchemy import Connection, insert

from study_app.models import deletions

DeletionKind = Literal["study", "account", "participant", "recruiter_id"]


def hash_name(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()


def record_deletion(connection: Connection, kind: DeletionKind, name: str) -> None:
    """Insert a tombstone for `name`: a study's slug, an account's name or a participant's key."""
    row = {"token": secrets.token_hex(16), "kind": kind, "name_checksum": hash_name(name)}
    connection.execute(insert(deletions), row)
