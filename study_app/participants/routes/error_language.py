"""Select the language and strings of an error page, which cannot rely on the database."""

from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from study_app import languages
from study_app.catalog.queries import find_cached_design, find_study
from study_app.database import open_connection


def activate_error_language(slug: str | None, *, may_query: bool) -> None:
    """Use the study's strings if this process has read its design or, with `may_query`, can."""
    design = find_cached_design(slug) if slug else None
    if slug and may_query:
        with suppress(SQLAlchemyError), open_connection() as connection:
            study = find_study(connection, slug)
            design = study.design if study else None
    candidates = design.spec.languages if design else languages.SHIPPED_LANGUAGES
    languages.current_language.set(languages.get_error_page_language(candidates))
    languages.current_study_strings.set(design.strings if design else languages.NO_STUDY_STRINGS)
