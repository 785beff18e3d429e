"""A table's `file` cells: paths that locate the audio and are safe to publish.

A cell is a path relative to the table where that discloses nothing outside the project. Otherwise
it starts with a random alias, which only this user's state directory maps to the real directory.
"""

import getpass
import os
import secrets
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

import platformdirs

from analysis.core.formatting import format_path
from analysis.core.staging import write_private_file

_HOME_PARENTS = ("home", "users")


class AudioLocations:
    """Converts between audio paths and the `file` cells of the table at `table_path`."""

    def __init__(self, table_path: Path) -> None:
        self._table_directory = table_path.resolve().parent
        self._prefixes: dict[Path, str] = {}

    def resolve_cell(self, cell: str) -> Path | None:
        """Return the existing file that `cell` names, which may also be an absolute path."""
        path = self._table_directory / _convert_to_path(cell)
        alias, _, remainder = cell.partition("/")
        if alias in self._alias_directories and not path.is_file():
            path = self._alias_directories[alias] / _convert_to_path(remainder)
        return path if cell and path.is_file() else None

    def format_cell(self, path: Path, music_directory: Path) -> str:
        """Return the cell for `path`, which is under the absolute `music_directory`."""
        if music_directory not in self._prefixes:
            prefix = self._find_publishable_path(music_directory)
            self._prefixes[music_directory] = prefix or self._register_alias(music_directory)
        remainder = path.relative_to(music_directory).as_posix()
        return format_path(str(PurePosixPath(self._prefixes[music_directory], remainder)))

    def convert_cell(self, cell: str, track: str, source: AudioLocations) -> str:
        """Return the cell for the file that `cell` names in the table of `source`."""
        path = _convert_to_path(cell)
        if not path.is_absolute():
            if (foreign_path := PureWindowsPath(cell)).root:
                # An absolute path of another operating system. `--audio` can match its end.
                return "/".join(foreign_path.parts[-_count_track_parts(foreign_path, track) :])
            path = Path(os.path.normpath(source._table_directory / path))
            if source._table_directory == self._table_directory or not path.is_file():
                return cell
        depth = _count_track_parts(PureWindowsPath(cell), track)
        return self.format_cell(path, path.parents[depth - 1]) if path.name else cell

    def _find_publishable_path(self, music_directory: Path) -> str | None:
        """Return the path from the table to `music_directory`, or None if it is private."""
        if music_directory.anchor != self._table_directory.anchor:
            return None
        path = music_directory.relative_to(self._table_directory, walk_up=True)
        names = [name.casefold() for name in path.parts if name != ".."]
        is_in_project = len(names) <= 1 or any(
            music_directory.is_relative_to(root) and self._table_directory.is_relative_to(root)
            for root in (self._table_directory, Path.cwd())
        )
        reveals_absolute_path = len(names) == len(music_directory.parents)
        has_home = any(parent in _HOME_PARENTS for parent in names[:-1])
        has_user_name = any(user_name in name for name in names for user_name in _get_user_names())
        is_publishable = is_in_project and not (reveals_absolute_path or has_home or has_user_name)
        return path.as_posix() if is_publishable else None

    @cached_property
    def _alias_directories(self) -> dict[str, Path]:
        files = sorted(_get_alias_store().glob("music-" + "[0-9a-f]" * 8))
        return {file.name: Path(os.fsdecode(file.read_bytes())) for file in files}

    def _register_alias(self, music_directory: Path) -> str:
        for alias, directory in self._alias_directories.items():
            if directory == music_directory:
                return alias
        # Random, because a hash of the path would confirm a guessed user name.
        alias = f"music-{secrets.token_hex(4)}"
        # With a read-only home directory the table is still valid; `match` asks for `--audio`.
        with suppress(OSError):
            write_private_file(_get_alias_store() / alias, os.fsencode(music_directory))
        return alias


def _get_alias_store() -> Path:
    return platformdirs.user_state_path("sonic-seasoning", appauthor=False) / "music-directories"


def _get_user_names() -> set[str]:
    names = {Path("~").expanduser().name}
    with suppress(OSError):
        names.add(getpass.getuser())
    return {name.casefold() for name in names if name}


def _convert_to_path(cell: str) -> Path:
    """Convert through UTF-8 bytes, since the locale's encoding may lack the cell's characters."""
    return Path(os.fsdecode(cell.encode()))


def _count_track_parts(path: PureWindowsPath, track: str) -> int:
    """Return how many trailing parts of `path` the name `track` already discloses; at least 1."""
    directories = PureWindowsPath(track).parts[:-1]
    return len(directories) + 1 if path.parts[-1 - len(directories) : -1] == directories else 1
