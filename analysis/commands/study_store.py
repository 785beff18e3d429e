"""Access to stored studies for commands below `study_app`, which the CLI injects."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import click

from analysis.core.errors import InputError, Problem


class StudyStore(Protocol):
    def open_temporary_export(self, slug: str) -> AbstractContextManager[Path]: ...

    def get_audio_directory(self) -> Path: ...

    def read_starter_spec(self) -> str: ...


def get_study_store() -> StudyStore:
    return click.get_current_context().obj


@contextmanager
def open_ratings_source(source: Path | None, slug: str | None) -> Iterator[Path]:
    """Yield `source`, or a temporary export of study `slug` whose path no error message shows."""
    if source is not None:
        if not source.exists() and re.fullmatch(r"[\w-]+", str(source)):
            remedy = f"Check the name, or for a stored study give --study {source}."
            raise InputError(Problem("There is no such file or directory.", remedy, source))
        yield source
        return
    with get_study_store().open_temporary_export(str(slug)) as export_directory:
        try:
            yield export_directory
        except InputError as error:
            problems = [
                replace(problem, file=f"Study {slug}", row=None, column=None)
                if Path(problem.file or "").is_relative_to(export_directory)
                else problem
                for problem in error.problems
            ]
            raise InputError(*dict.fromkeys(problems)) from error
