"""The serving sheet's data: each participant's tasting samples, and their progress through them."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from study_app.catalog.design import Design
from study_app.catalog.queries import Study
from study_app.models import participants
from study_app.participants import records
from study_app.schema.participant import Participant

# An ended session stays on the sheet for this long, unless its seat is taken again.
ENDED_SESSION_SECONDS = 3 * 3600


class ServingSession(NamedTuple):
    """Has no group, block or track, so that the experimenter stays blind to the condition."""

    code: str
    status: str
    minutes_since_start: int
    idle_minutes: int
    # The sample codes in serving order, and how many of their trials are answered.
    samples: list[str]
    answered_count: int
    # Both are "" unless `status` is "active".
    current_sample: str
    next_sample: str


class ServingRow(NamedTuple):
    seat: int | None
    # The latest to start comes first. Empty for a vacant seat.
    sessions: list[ServingSession]


def _build_session(
    design: Design, participant: Participant, now: float, cutoff: float
) -> ServingSession:
    pages = map(design.timeline.get, participant.page_ids if participant.stimuli else ())
    samples = {
        index: sample
        for index, page in enumerate(pages)
        if page and (sample := page.get_sample(participant))
    }
    status, page_index = participant.get_reported_status(cutoff), participant.page_index
    pending_samples = samples if status == "active" else {}
    return ServingSession(
        code=participant.code or "",
        status=status,
        minutes_since_start=int(max(0, now - participant.started_at) // 60),
        idle_minutes=int(max(0, now - participant.seen_at) // 60),
        samples=list(samples.values()),
        answered_count=sum(index < page_index for index in samples),
        current_sample=pending_samples.get(page_index, ""),
        next_sample=next((s for index, s in pending_samples.items() if index > page_index), ""),
    )


def read_serving_rows(connection: Connection, study: Study, now: float) -> list[ServingRow]:
    """Return a row for every seat in order, then one for each active participant without a seat.

    A seat's sessions are all that are active there, and its latest one whatever its status.
    """
    columns, design = participants.c, study.design
    cutoff, seat_count = records.get_inactivity_cutoff(study, now), design.consent.spec.seats or 0
    query = records.SELECT_PARTICIPANTS.filter_by(study_id=study.id)
    queries = [query.filter_by(status="active").where(columns.seen_at >= cutoff)]
    if seat_count:
        latest_ids = select(func.max(columns.id)).filter_by(study_id=study.id)
        latest_ids = latest_ids.where(columns.seat.is_not(None)).group_by(columns.seat)
        is_recent = columns.seen_at >= now - ENDED_SESSION_SECONDS
        queries.append(query.where(columns.id.in_(latest_ids), is_recent))
    rows_by_id = {row.id: row for statement in queries for row in connection.execute(statement)}

    sessions_by_seat: dict[int, list[ServingSession]] = {n: [] for n in range(1, seat_count + 1)}
    unseated_rows = []
    for _participant_id, row in sorted(rows_by_id.items()):
        session = _build_session(design, records.build_participant(row), now, cutoff)
        if row.seat:
            sessions_by_seat.setdefault(row.seat, []).insert(0, session)
        else:
            unseated_rows.append(ServingRow(None, [session]))
    return [*map(ServingRow._make, sorted(sessions_by_seat.items())), *unseated_rows]
