"""Load a study directory or its zip: validate the keys, ingest the media, publish the design."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback, ignore_progress
from analysis.core.staging import create_temporary_directory
from study_app.catalog.audio_store import delete_unused_audio, get_audio_lock
from study_app.catalog.queries import Study, find_study
from study_app.database import open_connection
from study_app.settings import get_site_settings
from study_app.studies import publishing
from study_app.studies.archive import unpack_study
from study_app.studies.directory_reader import validate_directory
from study_app.studies.ingestion import MediaIngester
from study_app.translations.table_reader import read_translations


def load_study(
    source: Path,
    progress: ProgressCallback = ignore_progress,
    *,
    should_open: bool = False,
    check_plan: publishing.PlanCheck = publishing.require_confirmation,
) -> Study:
    """Validate and store a study: a new one as a draft, an existing one in its current state."""
    if not source.exists():
        raise InputError(Problem("There is no such directory.", "Check its name.", source))
    if not source.is_dir():
        with _open_archive(source) as directory:
            return load_study(directory, progress, should_open=should_open, check_plan=check_plan)
    validated_study = validate_directory(source)
    translations, problems = read_translations(source)
    validated_study = replace(validated_study, problems=validated_study.problems + problems)
    ingester = MediaIngester(source, progress)
    with get_audio_lock():
        with open_connection() as connection:
            stored_study = validated_study.design and find_study(
                connection, validated_study.design.spec.slug
            )
        previous = stored_study.design if stored_study else None
        previous_files = previous.list_media_files() if previous else []
        try:
            ingested = ingester.ingest_study(validated_study, previous)
            design = ingested.replace_fields(translations=translations)
            return publishing.publish_design(design, should_open=should_open, check_plan=check_plan)
        finally:
            delete_unused_audio(ingester.added_files + previous_files)


@contextmanager
def _open_archive(archive: Path) -> Iterator[Path]:
    """Yield the unpacked study directory, and strip its temporary path from errors."""
    with create_temporary_directory(get_site_settings().instance) as temporary_directory:
        try:
            yield unpack_study(archive, temporary_directory)
        except publishing.ConfirmationRequiredError:
            raise
        except InputError as error:
            problems = [replace(p, file=Path(p.file).name) if p.file else p for p in error.problems]
            raise InputError(*problems) from error
