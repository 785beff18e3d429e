"""A music directory: its audio files and their track names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from re import Pattern
from unicodedata import normalize

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_path
from analysis.core.toml import read_toml

_SUPPORTED_SUFFIX = re.compile(r"\.(mp3|wav|flac|ogg|oga|opus|m4a|aiff?)")
_UNSUPPORTED_SUFFIX = re.compile(r"\.(wma|aac|mp4|webm|ape|wv|m4p|caf|mka|au)")


def list_music_files(directory: Path) -> dict[str, Path]:
    """Return the files by track: the relative path, without its suffix unless two collide."""
    root, remedy = directory.resolve(), "Name the music directory."
    if not root.is_dir():
        message = "This is not a directory." if root.exists() else "There is no such directory."
        raise InputError(Problem(message, remedy, directory))
    files = [path.relative_to(root) for path in _walk_directory(root, {root}, _SUPPORTED_SUFFIX)]
    if not files:
        message = "There is no MP3, WAV, FLAC, OGG, M4A or AIFF file here or in any subdirectory."
        raise InputError(Problem(message, remedy, directory))
    stems = {file: file.with_suffix("") for file in sorted(files)}
    name_counts = Counter([*files, *stems.values()])
    return {
        format_path((file if name_counts[stem] > 1 else stem).as_posix()): root / file
        for file, stem in stems.items()
    }


def list_unsupported_files(directory: Path) -> list[Path]:
    """Return the audio files in formats that are not supported."""
    root = directory.resolve()
    return sorted(_walk_directory(root, {root}, _UNSUPPORTED_SUFFIX))


def find_synthetic_tracks(files: Mapping[str, Path]) -> set[str]:
    """Return the tracks under a study directory that sets `synthetic_audio`, such as the demo's."""
    directories = {directory for path in files.values() for directory in path.parents}
    studies = set(filter(_is_synthetic_study, directories))
    return {track for track, path in files.items() if studies.intersection(path.parents)}


def _is_synthetic_study(directory: Path) -> bool:
    with suppress(InputError):
        return read_toml(directory / "study.toml").get("synthetic_audio") is True
    return False


def _walk_directory(directory: Path, ancestors: set[Path], suffix: Pattern[str]) -> Iterable[Path]:
    """Yield files that match `suffix`. Skip hidden files, such as "._a.mp3", and symlink cycles."""
    for path in directory.iterdir():
        if path.name.startswith("."):
            continue
        if not path.info.is_dir():
            if suffix.fullmatch(path.suffix.lower()):
                yield path
        elif (resolved_path := path.resolve()) not in ancestors:
            yield from _walk_directory(path, ancestors | {resolved_path}, suffix)


def _split_path(name: str) -> tuple[str, ...]:
    """Split `name` into parts that compare equal across operating systems.

    Leading zeros are dropped, because FMA pads its track numbers: 2 is 000/000002.mp3.
    """
    path = PureWindowsPath(normalize("NFC", name).casefold())
    stem = path.stem if _SUPPORTED_SUFFIX.fullmatch(path.suffix) else path.name
    return (*path.parts[:-1], stem.lstrip("0") if stem.isdecimal() else stem)


def _find_shared_suffixes(names: Iterable[str]) -> set[tuple[str, ...]]:
    """Return the trailing parts that two or more `names` share: "x" could be "a/x" or "b/x"."""
    paths = {_split_path(name) for name in set(names)}
    counts = Counter(parts[start:] for parts in paths for start in range(len(parts)))
    return {suffix for suffix, count in counts.items() if count > 1}


class MusicLibrary:
    """An index of a music directory, which may have moved since the table was written."""

    def __init__(self, directory: Path, tracks: Iterable[str], files: Iterable[str] = ()) -> None:
        """Index `directory` for a table whose cells are `tracks` and `files`."""
        paths = list_music_files(directory)
        self._files_by_track = {normalize("NFC", name): path for name, path in paths.items()}
        tracks = {normalize("NFC", track) for track in tracks}
        self._ambiguous_suffixes = _find_shared_suffixes(tracks) | _find_shared_suffixes(files)
        self._files_by_stem = defaultdict(list)
        for name, path in self._files_by_track.items():
            # A file that matches one track exactly is not a candidate for any other.
            if name not in tracks:
                self._files_by_stem[_split_path(name)[-1]].append((_split_path(name), path))

    def find_file(self, track: str, file: str = "") -> Path | None:
        """Return the only file whose path is a suffix of `file` or `track`, or the reverse."""
        if exact_match := self._files_by_track.get(normalize("NFC", track)):
            return exact_match
        for query in map(_split_path, filter(None, (file, track))):
            matches = [
                path
                for parts, path in self._files_by_stem[query[-1]]
                if parts[-len(query) :] == query
                or (query[-len(parts) :] == parts and parts not in self._ambiguous_suffixes)
            ]
            if len(matches) == 1:
                return matches[0]
        return None
