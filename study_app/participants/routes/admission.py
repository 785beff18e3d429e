"""Admission checks for new and timed-out participants: study state, quota and rate limit."""

from itertools import product
from typing import Literal

from sqlalchemy import Connection, bindparam, func, select

from study_app.catalog.queries import Study
from study_app.models import FINISHED, participants, study_counts
from study_app.participants.counts import lock_counts
from study_app.participants.records import get_inactivity_cutoff
from study_app.participants.routes.address_limit import count_from_client_address
from study_app.schema.participant import Participant

# "reserved": the quota is not met, but active participants reserve all its remaining slots.
type RefusalReason = Literal["draft", "paused", "closed", "full", "reserved"]

RATE_LIMIT_WINDOW_SECONDS = 600
MIN_ADDRESS_SHARE = 3

_IS_ACTIVE = participants.c.study_id == bindparam("study"), participants.c.status == "active"
_IS_RECENT_START = (
    *_IS_ACTIVE,
    participants.c.is_counted_in_balance.in_([False, True]),  # lets the index reach started_at
    participants.c.started_at > bindparam("since"),
)
_RECENT_START_COUNT = select(func.count()).where(*_IS_RECENT_START)
_RECENT_START_IDS = select(participants.c.id).where(*_IS_RECENT_START)
_RESERVED_COUNT = select(func.count()).where(
    *_IS_ACTIVE, participants.c.exclusion.is_(None), participants.c.seen_at >= bindparam("cutoff")
)
# One statement, so that a participant who finishes meanwhile is counted exactly once.
_QUOTA_COUNTS = select(study_counts.c.usable_count, _RESERVED_COUNT.scalar_subquery()).where(
    study_counts.c.study_id == bindparam("study")
)


def _count_by_cell(
    connection: Connection, study: Study, cutoff: float
) -> dict[tuple[str | None, ...], list[int]]:
    """Count usable and in-progress participants by their values of `quota_by`."""
    columns = participants.c
    keys = [columns[name] for name in study.design.spec.quota_by]
    query = select(columns.status, func.count(), *keys).group_by(columns.status, *keys)
    query = query.where(columns.study_id == study.id, columns.exclusion.is_(None))
    # One statement for consistency, in two parts so that each can use its own index.
    active_query = query.where(columns.status == "active", columns.seen_at >= cutoff)
    counts: dict[tuple[str | None, ...], list[int]] = {}
    for status, count, *cell in connection.execute(query.where(FINISHED).union_all(active_query)):
        counts.setdefault(tuple(cell), [0, 0])[status == "active"] = count
    return counts


def check_quotas(
    connection: Connection, study: Study, now: float, languages: list[str], lock: bool = False
) -> dict[tuple[str, str | None], RefusalReason | None]:
    """Return, for each of `languages` and each group, why its quota admits nobody."""
    spec, cutoff = study.design.spec, get_inactivity_cutoff(study, now)
    refusals: dict[tuple[str, str | None], RefusalReason | None]
    refusals = dict.fromkeys(product(languages, study.design.trial_counts))
    if study.quota is None:
        return refusals
    if lock:
        lock_counts(connection, study)
    if spec.quota_by:
        counts = _count_by_cell(connection, study, cutoff)
    else:
        row = connection.execute(_QUOTA_COUNTS, {"study": study.id, "cutoff": cutoff}).one()
        counts = {(): list(row)}
    for language, group in refusals:
        cell = tuple(language if name == "language" else group for name in spec.quota_by)
        usable_count, reserved_count = counts.get(cell, [0, 0])
        if usable_count + reserved_count >= study.quota:
            refusals[language, group] = "full" if usable_count >= study.quota else "reserved"
    return refusals


def check_enrollment(
    connection: Connection, study: Study, now: float, language: str | None = None
) -> RefusalReason | None:
    """Return why a new participant is refused, in `language` or else in every language."""
    if study.state != "open":
        return study.state
    languages = [language] if language else study.design.spec.languages
    reasons = set(check_quotas(connection, study, now, languages).values())
    return None if None in reasons else "reserved" if "reserved" in reasons else "full"


def reserve_enrollment(
    connection: Connection, study: Study, now: float, language: str
) -> list[str | None]:
    """Return the groups that admit a new participant until the commit: [None] without groups."""
    if study.state != "open":
        return []
    refusals = check_quotas(connection, study, now, [language], lock=True)
    return [group for (_language, group), reason in refusals.items() if reason is None]


def check_continuation(
    connection: Connection, study: Study, participant: Participant, now: float, lock: bool = False
) -> RefusalReason | None:
    """Return why an active participant is refused, which happens only after they timed out."""
    if participant.seen_at >= get_inactivity_cutoff(study, now):
        return None
    if study.state == "closed":
        return "closed"
    if participant.exclusion is not None:
        return None
    refusals = check_quotas(connection, study, now, [participant.language], lock)
    return refusals[participant.language, participant.group]


def is_rate_limited(connection: Connection, study: Study, now: float) -> bool:
    """Whether recent unfinished starts reach `max_under_way`, or half of it from this address."""
    total_limit = study.design.spec.max_under_way
    address_limit = max(total_limit // 2, MIN_ADDRESS_SHARE)
    parameters = {"study": study.id, "since": now - RATE_LIMIT_WINDOW_SECONDS}
    start_count = connection.execute(_RECENT_START_COUNT, parameters).scalar_one()
    if start_count >= total_limit:
        return True
    if start_count < address_limit:
        return False
    participant_ids = connection.scalars(_RECENT_START_IDS, parameters)
    return count_from_client_address(participant_ids) >= address_limit
