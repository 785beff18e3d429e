"""Overwrite protection: `--out` replaces only unmodified files that the same command wrote.

A hidden manifest in each output directory records the command and checksum of every file
written.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import filterfalse
from pathlib import Path

from analysis.core import staging
from analysis.core.errors import Problem, raise_problems

MANIFEST_FILE = ".seasoning-output.json"
_WHOLE_DIRECTORY = "."


@dataclass(frozen=True)
class _ManifestEntry:
    command: str
    # The file that `--out` named, or "." for the directory.
    output: str
    sha256: str


@dataclass(frozen=True)
class OutputCommand:
    """A command that writes to `--out`.

    `identify_files` takes the `--out` path and returns the files whose own content shows that
    this command wrote them. It serves output that has no manifest, such as a copy.
    """

    name: str
    identify_files: Callable[[Path], Iterable[Path]] = lambda out: ()


def identify_by_prefix(prefix: bytes) -> Callable[[Path], list[Path]]:
    """Return an `identify_files` for a single file that starts with `prefix`."""

    def identify_files(file: Path) -> list[Path]:
        if not file.is_file():
            return []
        with file.open("rb") as stream:
            return [file] if stream.read(len(prefix)) == prefix else []

    return identify_files


def compute_checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _read_manifest(directory: Path) -> dict[str, _ManifestEntry]:
    """Return the entries of files that exist in `directory`. An invalid manifest has none."""
    with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
        entries = json.loads((directory / MANIFEST_FILE).read_bytes())
        return {
            name: _ManifestEntry(**entry)
            for name, entry in entries.items()
            if (directory / name).is_file()
            and (directory / name).resolve().is_relative_to(directory.resolve())
        }
    return {}


class _Destination:
    """The files at one `--out` path, and which of them `command` may replace."""

    def __init__(
        self, directory: Path, output: str, command: OutputCommand, inputs: Iterable[Path | None]
    ) -> None:
        self.directory, self.output, self.command = directory, output, command
        self.inputs = {path.resolve() for path in inputs if path}
        self.manifest = _read_manifest(directory)
        owners = {name: (entry.command, entry.output) for name, entry in self.manifest.items()}
        self.owned_names = {name for name in owners if owners[name] == (command.name, output)}
        if not self.owned_names:
            files = (file for file in command.identify_files(directory / output) if file.is_file())
            names = {file.relative_to(directory).as_posix() for file in files}
            self.owned_names = names - self.manifest.keys()

    def find_conflict(self, name: str) -> str | None:
        """Return the reason that the file `name` may not be replaced, or None if it may."""
        file, entry = self.directory / name, self.manifest.get(name)
        if not file.exists(follow_symlinks=False):
            return None
        if file.resolve() in self.inputs:
            return "The output would replace this input."
        if file.is_dir():
            return "This is a directory, and the output is a file."
        if entry and entry.command != self.command.name:
            return f"`{self.command.name}` would replace this output of `{entry.command}`."
        if name not in self.owned_names:
            is_empty = file.is_file() and not file.stat().st_size
            return None if is_empty else f"This file was not written by `{self.command.name}`."
        if entry and entry.sha256 != compute_checksum(file):
            return f"This file was edited after `{self.command.name}` wrote it."
        return None

    def require_replaceable(self, names: Iterable[str]) -> None:
        remedy = "Give another path with --out, or move this one away."
        conflicts = {self.directory / name: self.find_conflict(name) for name in names}
        raise_problems([Problem(text, remedy, file) for file, text in conflicts.items() if text])

    def publish_output(self, staging_directory: Path) -> None:
        names = staging.list_files(staging_directory)
        self.require_replaceable(names)
        obsolete_names = set(filterfalse(self.find_conflict, self.owned_names.difference(names)))
        manifest = {name: self.manifest[name] for name in self.manifest.keys() - obsolete_names}
        for name in names:
            checksum = compute_checksum(staging_directory / name)
            manifest[name] = _ManifestEntry(self.command.name, self.output, checksum)
        text = json.dumps({name: asdict(manifest[name]) for name in sorted(manifest)}, indent=1)
        (staging_directory / MANIFEST_FILE).write_text(text + "\n", "ascii")
        staging.publish_files(staging_directory, self.directory, obsolete_names)


@contextmanager
def stage_output_directory(
    directory: Path,
    command: OutputCommand,
    inputs: Iterable[Path | None] = (),
    output: str = _WHOLE_DIRECTORY,
) -> Iterator[Path]:
    """Yield a staging directory whose files enter `directory` if the block succeeds.

    Files of the command's previous run for `output` that this run does not write are deleted.
    """
    # A run that was killed before `directory` existed staged its files in an ancestor.
    for parent in directory.absolute().parents:
        staging.remove_orphaned_files(parent)
    with staging.open_staging_directory(directory, output) as staging_directory:
        yield staging_directory
        # Concurrent commands share the manifest. The lock creates `directory`.
        with staging.hold_transient_lock(directory / f"{MANIFEST_FILE}.lock"):
            _Destination(directory, output, command, inputs).publish_output(staging_directory)


@contextmanager
def stage_output_file(
    file: Path, command: OutputCommand, inputs: Iterable[Path | None] = ()
) -> Iterator[Path]:
    """Yield a path that becomes `file` if the block succeeds, with any files written beside it."""
    inputs = list(inputs)
    validate_output_file(file, command, inputs)
    with stage_output_directory(file.parent, command, inputs, file.name) as staging_directory:
        yield staging_directory / file.name


def validate_output_file(
    file: Path, command: OutputCommand, inputs: Iterable[Path | None] = ()
) -> None:
    """Raise InputError before long work if `stage_output_file` would refuse `file` after it."""
    _Destination(file.parent, file.name, command, inputs).require_replaceable([file.name])


def validate_output_directory(directory: Path, command: OutputCommand, name: str) -> None:
    """Raise InputError before long work if the file `name` in `directory` may not be replaced."""
    _Destination(directory, _WHOLE_DIRECTORY, command, ()).require_replaceable([name])
