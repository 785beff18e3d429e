"""Atomic writes: content is staged in a temporary directory, then renamed to its destination."""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from analysis.core.errors import InputError, Problem

_TEMPORARY_PREFIX = ".partial-"
_TEMPORARY_NAME = re.compile(r"\.partial-[0-9a-f]{8}(\.lock)?")
_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


@contextmanager
def hold_transient_lock(lock_file: Path, *, blocking: bool = True) -> Iterator[None]:
    """Hold an inter-process lock, and delete `lock_file` on release."""
    # Imported here because it loads asyncio, which `--help` does not need.
    from filelock import FileLock

    with FileLock(lock_file, blocking=blocking):
        try:
            yield
        finally:
            with suppress(OSError):
                lock_file.unlink()


def remove_orphaned_files(directory: Path) -> None:
    """Delete the temporary files in `directory` whose process was killed, releasing their lock."""
    matches = directory.glob(f"{_TEMPORARY_PREFIX}*")
    for path in {path.with_suffix("") for path in matches if _TEMPORARY_NAME.fullmatch(path.name)}:
        # filelock's Timeout is an OSError.
        with suppress(OSError), hold_transient_lock(path.with_suffix(".lock"), blocking=False):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a private directory in `parent`. After a SIGKILL, the next call there deletes it."""
    remove_orphaned_files(parent)
    directory = parent / f"{_TEMPORARY_PREFIX}{secrets.token_hex(4)}"
    with hold_transient_lock(directory.with_suffix(".lock")):
        directory.mkdir(mode=0o700)
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def report_write_errors(destination: Path) -> Iterator[None]:
    """Raise InputError against `destination` if the disk is full or a staged file can't be made."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_SPACE_ERRNOS and _TEMPORARY_PREFIX not in str(error.filename):
            raise
        message = f"The output could not be written: {os.strerror(error.errno or errno.EIO)}."
        remedy = "Check the free space and the permissions there."
        raise InputError(Problem(message, remedy, destination)) from error


@contextmanager
def open_staging_directory(directory: Path, output: str = ".") -> Iterator[Path]:
    """Yield an empty directory on the file system of `directory`, which need not exist yet.

    A failure to write there is reported against `directory / output`, the path that the user named.
    """
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not ancestor.is_dir():
        raise InputError(Problem("This is a file.", "Name a directory to write into.", ancestor))
    with report_write_errors(directory / output), create_temporary_directory(ancestor) as parent:
        (parent / "new").mkdir()
        yield parent / "new"


def publish_files(
    staging_directory: Path, directory: Path, obsolete_names: Iterable[str] = ()
) -> None:
    """Move the staged files into `directory` and delete `obsolete_names` there, or change nothing.

    Every old file leaves before any new one arrives, so not even a SIGKILL mixes two runs' files.
    """
    staged_names = list_files(staging_directory)
    old_names = sorted({*staged_names, *obsolete_names}, reverse=True)
    subdirectories = [path for path in sorted(staging_directory.rglob("*")) if path.is_dir()]
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as rollback:
        try:
            for index, name in enumerate(old_names):
                if (target := directory / name).exists(follow_symlinks=False):
                    old_file = target.replace(staging_directory.with_name(f"old-{index}"))
                    rollback.callback(old_file.replace, target)
            for subdirectory in subdirectories:
                if not (target := directory / subdirectory.relative_to(staging_directory)).is_dir():
                    target.mkdir()
                    rollback.callback(target.rmdir)
            for name in staged_names:
                (staging_directory / name).replace(target := directory / name)
                rollback.callback(target.unlink)
        except OSError as error:
            message = f"This could not be replaced ({error.strerror}), so nothing was changed."
            remedy = "Close any program that has it open, and run the command again."
            raise InputError(Problem(message, remedy, target)) from error
        rollback.pop_all()
    for name in set(old_names).difference(staged_names):
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):
                (directory / parent).rmdir()


def list_files(directory: Path) -> list[str]:
    """Return the sorted POSIX paths, relative to `directory`, of all files under it."""
    files = (path for path in directory.rglob("*") if path.is_file())
    return sorted(file.relative_to(directory).as_posix() for file in files)


@contextmanager
def stage_new_directory(directory: Path) -> Iterator[Path]:
    """Yield a staging directory that fills `directory`, which must be absent or empty."""
    remove_orphaned_files(directory)
    if directory.is_dir() and any(directory.iterdir()):
        raise InputError(Problem("This directory is not empty.", "Name a new one.", directory))
    with open_staging_directory(directory) as staging_directory:
        yield staging_directory
        publish_files(staging_directory, directory)


@contextmanager
def stage_internal_file(file: Path) -> Iterator[Path]:
    """Yield a path that atomically replaces `file`. Not for a path that the user names."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with open_staging_directory(file.parent) as staging_directory:
        yield staging_directory / file.name
        (staging_directory / file.name).replace(file)


def write_private_file(file: Path, data: bytes) -> None:
    """Write `data` to `file` atomically, with mode 0600 and an fsync."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with stage_internal_file(file) as staged_file:
        staged_file.touch(mode=0o600)
        with staged_file.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
