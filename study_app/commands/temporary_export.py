"""A stored study's export for one analysis, which a withdrawal meanwhile deletes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from analysis.core.errors import InputError, Problem
from analysis.core.staging import create_temporary_directory
from study_app.catalog.queries import require_study
from study_app.database import open_connection
from study_app.export import write_export
from study_app.jobs import get_work_directory
from study_app.site import open_site


@contextmanager
def open_temporary_export(slug: str) -> Iterator[Path]:
    with open_site() as settings:
        with open_connection() as connection:
            work_directory = get_work_directory(settings, require_study(connection, slug).slug)
        work_directory.mkdir(exist_ok=True)
        with create_temporary_directory(work_directory) as temporary_directory:
            try:
                write_export(slug, temporary_directory / "export")
                yield temporary_directory / "export"
            except (FileNotFoundError, InputError) as error:
                if temporary_directory.exists():
                    raise
                message = (
                    f"A participant of {slug} withdrew, or was excluded or included, meanwhile."
                )
                raise InputError(Problem(message, "Run the command again.")) from error
