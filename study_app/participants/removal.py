"""Participant exclusion, which is reversible, and permanent erasure."""

import hashlib
import math
import re
import time
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, delete, select, update

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count
from study_app.catalog.queries import Study, require_study
from study_app.database import begin_write_transaction, purge_deleted_rows
from study_app.jobs import discard_jobs
from study_app.models import participants, trials
from study_app.participants.records import find_participant, get_inactivity_cutoff, save_participant
from study_app.schema.participant import Participant
from study_app.settings import get_site_settings

MAX_REASON_LENGTH = 500


def _hash_private_code(private_code: str) -> str:
    return hashlib.sha256(private_code.encode()).hexdigest()


def find_by_private_code(
    connection: Connection, study: Study, text: str, *, lock: bool
) -> Participant | None:
    """Find by private code, used or not, ignoring case and separators in `text`."""
    private_code = re.sub("[^0-9A-Z]", "", text.upper())
    return find_participant(
        connection, study, lock=lock, withdrawal_code=private_code
    ) or find_participant(
        connection, study, status="withdrawn", withdrawal_code_hash=_hash_private_code(private_code)
    )


def find_by_identifier(
    connection: Connection, study: Study, name: str, *, lock: bool
) -> Participant | None:
    """Find a participant by the code in exports, by recruiter ID or by private code."""
    name = name.strip().replace("\0", "")
    return (
        find_participant(connection, study, lock=lock, code=name.upper())
        or find_participant(connection, study, lock=lock, recruiter_id=name)
        or find_participant(connection, study, lock=lock, recruiter_id=name.lower())
        or find_by_private_code(connection, study, name, lock=lock)
    )


def _require_participant(connection: Connection, study: Study, name: str) -> Participant:
    participant = find_by_identifier(connection, study, name, lock=True)
    if participant is None:
        remedy = (
            "Give their code from participants.csv or the dashboard, their private code "
            "or their recruiter ID."
        )
        raise InputError(Problem(f"{study.slug} has no participant {name!r}.", remedy))
    if participant.status == "withdrawn":
        raise InputError(Problem(f"The answers of participant {name!r} are already erased."))
    return participant


def _set_exclusion(slug: str, name: str, reason: str | None) -> None:
    with begin_write_transaction() as connection:
        study = require_study(connection, slug)
        participant = _require_participant(connection, study, name)
        updated = replace(participant, exclusion=reason)
        save_participant(connection, study, participant, updated, time.time())
    # Stored exports and reports no longer reflect the exclusions.
    discard_jobs(get_site_settings(), slug)


def exclude_participant(slug: str, name: str, reason: str) -> None:
    reason = " ".join(reason.replace("\0", "").split())
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        message = f"An exclusion needs a reason of 1 to {MAX_REASON_LENGTH} characters."
        raise InputError(Problem(message))
    _set_exclusion(slug, name, reason)


def include_participant(slug: str, name: str) -> None:
    _set_exclusion(slug, name, None)


def erase_participant_data(connection: Connection, study: Study, participant: Participant) -> None:
    """Delete all data of `participant` (locked by the caller) except the payment data."""
    if participant.status == "withdrawn":
        return
    private_code = participant.withdrawal_code
    tombstone = Participant(
        id=participant.id,
        study_id=study.id,
        status="withdrawn",
        key=participant.key,
        code=None,
        withdrawal_code=None,
        withdrawal_code_hash=private_code and _hash_private_code(private_code),
        language=participant.language,
        seed=0,
        boot_time=0,
        simulated=participant.simulated,
    )
    if participant.recruiter_id is not None:
        page_types = study.design.page_types.values()
        payment_keys = {key for page_type in page_types for key in page_type.payment_state_keys}
        state = participant.page_state
        tombstone.page_state = {key: state[key] for key in state if key in payment_keys}
        tombstone.recruiter_id = participant.recruiter_id
        tombstone.status_before_withdrawal = participant.status
        tombstone.minutes = math.ceil(participant.minutes)
    save_participant(connection, study, participant, tombstone, time.time())
    connection.execute(delete(trials).where(trials.c.participant_id == participant.id))


def _delete_remaining_copies(slug: str) -> None:
    """Delete the stored exports and reports of `slug`, and the database's copies of old rows."""
    discard_jobs(get_site_settings(), slug)
    purge_deleted_rows()


def erase_participant(slug: str, name: str) -> None:
    with begin_write_transaction() as connection:
        study = require_study(connection, slug)
        erase_participant_data(connection, study, _require_participant(connection, study, name))
    _delete_remaining_copies(slug)


def withdraw_by_private_code(study: Study, private_code: str) -> int | None:
    """Erase the code's participant and return their row ID, or None if unknown. Idempotent."""
    with begin_write_transaction() as connection:
        participant = find_by_private_code(connection, study, private_code, lock=True)
        if participant is None:
            return None
        erase_participant_data(connection, study, participant)
    # A used code must not rebuild the database or discard the reports again.
    if participant.status != "withdrawn":
        _delete_remaining_copies(study.slug)
    return participant.id


def clear_recruiter_ids(connection: Connection, study: Study) -> int:
    """Delete the IDs and withdrawn participants' payment data. Return the number of IDs."""
    recruited = update(participants).filter_by(study_id=study.id)
    recruited = recruited.where(participants.c.recruiter_id.is_not(None))
    defaults: dict[str, Any] = {"status_before_withdrawal": None, "minutes": 0, "page_state": {}}
    connection.execute(recruited.filter_by(status="withdrawn"), defaults)
    return connection.execute(recruited, {"recruiter_id": None}).rowcount


def forget_recruiter_ids(slug: str) -> int:
    """Delete the recruiter IDs of the closed study `slug`, and return their count."""
    with begin_write_transaction() as connection:
        study = require_study(connection, slug)
        if study.state != "closed":
            message = "The IDs are still needed to admit each participant only once."
            raise InputError(Problem(message, f"Close {slug} first."))
        cutoff, columns = get_inactivity_cutoff(study, time.time()), participants.c
        query = select(columns.seen_at).filter_by(study_id=study.id, status="active")
        query = query.where(columns.recruiter_id.is_not(None), columns.seen_at >= cutoff)
        if seen_times := connection.scalars(query).all():
            delay = format_count(max(1, math.ceil((max(seen_times) - cutoff) / 60)), "minute")
            message = (
                f"{slug} has {format_count(len(seen_times), 'participant')} under way, "
                "whose recruiter IDs are needed for credit and payment."
            )
            remedy = f"Try again when they have finished or have been inactive for another {delay}."
            raise InputError(Problem(message, remedy))
        id_count = clear_recruiter_ids(connection, study)
    purge_deleted_rows()
    return id_count
