"""Storing, opening, copying and deleting studies. Commands and the dashboard both call these."""

import re
import secrets
from dataclasses import replace

from sqlalchemy import Connection, delete, func, insert, select, update

from analysis.core.errors import InputError, Problem
from analysis.core.study_files import SLUG_PATTERN, SLUG_REMEDY
from study_app.catalog.audio_store import delete_unused_audio, get_audio_lock
from study_app.catalog.design import Design
from study_app.catalog.queries import State, Study, find_study, require_study
from study_app.database import begin_write_transaction, purge_deleted_rows
from study_app.deletions import record_deletion
from study_app.jobs import discard_jobs
from study_app.models import consents, participants, studies
from study_app.participants.recounting import rebuild_counts
from study_app.schema.spec import MAX_QUOTA
from study_app.settings import get_site_settings
from study_app.studies.review import find_opening_problems


def get_design_columns(design: Design) -> dict[str, object]:
    return {"design": design.model_dump(mode="json"), "revision": secrets.token_hex(8)}


def record_consents(connection: Connection, study: Study) -> None:
    """Insert the consent texts not yet stored. Exports list every version by checksum."""
    query = select(consents.c.checksum).where(consents.c.study_id == study.id)
    stored_checksums = set(connection.scalars(query))
    for language, checksum in study.design.consent.checksums.items():
        if checksum not in stored_checksums:
            text = study.design.consent.get_text(language)
            row = {"study_id": study.id, "checksum": checksum, "language": language, "text": text}
            connection.execute(insert(consents), row)


def add_study(connection: Connection, design: Design, quota: int | None) -> Study:
    slug = design.spec.slug
    row = {"slug": slug, "state": "draft", "quota": quota, **get_design_columns(design)}
    study_id = connection.execute(insert(studies).returning(studies.c.id), row).scalar_one()
    study = Study(study_id, slug, "draft", quota, design)
    rebuild_counts(connection, study)
    record_consents(connection, study)
    return study


def update_state(connection: Connection, study: Study, state: State) -> Study:
    """Raise InputError if `state` is "open" and the study has placeholders or missing strings."""
    if state == "open" != study.state and (problems := find_opening_problems(study.design)):
        raise InputError(*problems)
    connection.execute(update(studies).where(studies.c.id == study.id), {"state": state})
    return replace(study, state=state)


def set_state(slug: str, state: State) -> Study:
    with begin_write_transaction() as connection:
        return update_state(connection, require_study(connection, slug), state)


def set_quota(slug: str, quota: int | None) -> None:
    if quota is not None and not 1 <= quota <= MAX_QUOTA:
        raise InputError(Problem(f"The quota must be from 1 to {MAX_QUOTA:,} finishers."))
    with begin_write_transaction() as connection:
        study = require_study(connection, slug)
        connection.execute(update(studies).where(studies.c.id == study.id), {"quota": quota})


def copy_study(slug: str, new_slug: str, *, exist_ok: bool = False) -> Study:
    """Add a draft with the same design and no participants.

    With `exist_ok`, return the study at `new_slug` if it already is exactly that.
    """
    if not re.fullmatch(SLUG_PATTERN, new_slug):
        raise InputError(Problem(f"{new_slug!r} can't name a study.", SLUG_REMEDY))
    with get_audio_lock(), begin_write_transaction() as connection:
        study = require_study(connection, slug)
        keys = study.design.model_dump()
        keys["spec"]["slug"] = new_slug
        if existing_study := find_study(connection, new_slug):
            is_copy = existing_study.id != study.id and existing_study.design.model_dump() == keys
            if exist_ok and is_copy and existing_study.state == "draft":
                return existing_study
            raise InputError(Problem(f"{new_slug} already exists.", "Choose another name."))
        return add_study(connection, Design(**keys), study.design.spec.quota)


def delete_study(slug: str, *, missing_ok: bool = False) -> int:
    """Delete the study `slug` with all its responses, and return its participant count."""
    with get_audio_lock():
        with begin_write_transaction() as connection:
            if missing_ok and not find_study(connection, slug):
                return 0
            study = require_study(connection, slug)
            if study.state == "open":
                raise InputError(Problem(f"{slug} is open.", "Close it before deleting it."))
            count_query = select(func.count()).where(participants.c.study_id == study.id)
            participant_count = connection.execute(count_query).scalar_one()
            connection.execute(delete(studies).where(studies.c.id == study.id))
            record_deletion(connection, "study", slug)
        delete_unused_audio(study.design.list_media_files())
    discard_jobs(get_site_settings(), slug)
    purge_deleted_rows()
    return participant_count
