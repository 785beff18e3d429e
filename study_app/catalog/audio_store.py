"""The instance's audio store: copies without metadata tags, each named by its checksum."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from analysis.core.errors import InputError, Problem
from analysis.core.output import compute_checksum
from analysis.core.staging import write_private_file
from study_app.catalog.queries import list_studies
from study_app.database import open_connection
from study_app.schema.media import MediaFile
from study_app.settings import get_site_settings


def get_audio_lock() -> FileLock:
    """Return the lock held while audio is added, deleted or backed up."""
    return FileLock(get_site_settings().instance / "audio.lock")


def get_audio_path(audio: MediaFile) -> Path:
    return get_site_settings().audio_directory / audio.file_name


def is_intact(directory: Path, audio: MediaFile) -> bool:
    file = directory / audio.file_name
    return file.is_file() and compute_checksum(file) == audio.sha256


def store_audio(directory: Path, audio: MediaFile, data: bytes) -> bool:
    """Write `data` to `directory` unless an intact copy exists. Return whether the file is new."""
    is_new = not (directory / audio.file_name).exists()
    if not is_intact(directory, audio):
        write_private_file(directory / audio.file_name, data)
    return is_new


def delete_unused_audio(candidates: Iterable[MediaFile]) -> None:
    """Delete the `candidates` that no study references. The caller holds the audio lock."""
    with open_connection() as connection:
        studies = list_studies(connection)
    used_names = {audio.file_name for study in studies for audio in study.design.list_media_files()}
    for audio in candidates:
        if audio.file_name not in used_names:
            get_audio_path(audio).unlink(missing_ok=True)


def resolve_study_file(directory: Path, name: str) -> Path:
    """Resolve the relative path `name`, which must stay inside `directory`.

    Separators, letter case and Unicode normalization may differ between operating systems.
    """
    relative_path = PureWindowsPath(name)
    outside_problem = Problem(f"{name!r} is outside the study directory.", "Copy it there.")
    if not relative_path.parts:
        raise InputError(Problem("No file is named.", "Give its relative path."))
    if relative_path.anchor or ".." in relative_path.parts:
        raise InputError(outside_problem)
    path = directory
    for part in relative_path.parts:
        entries = {entry.name: entry for entry in path.iterdir()} if path.is_dir() else {}
        matches = [
            entry for key, entry in entries.items() if _normalize_name(key) == _normalize_name(part)
        ]
        if part not in entries and len(matches) != 1:
            raise InputError(Problem(f"The file {name!r} is missing.", "Check its name."))
        path = entries.get(part) or matches[0]
        if not path.resolve().is_relative_to(directory.resolve()):
            raise InputError(outside_problem)
    if not path.is_file():
        raise InputError(Problem(f"{name!r} is not a file.", "Name a file."))
    return path


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
