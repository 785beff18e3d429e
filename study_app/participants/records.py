"""Read and save participants. Every change goes through `save_participant`, for the counts."""

from dataclasses import fields
from random import Random
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, insert, select, update

from analysis.core.quality_rules import REASON_SEPARATOR
from study_app.catalog.queries import STUDY_COLUMNS, Study, build_study
from study_app.models import participants, studies, trials
from study_app.participants import quality, sequences
from study_app.participants.counts import StudyCounts, update_counts
from study_app.schema.participant import Participant, Trial

_FIELDS = [field.name for field in fields(Participant)]
SELECT_PARTICIPANTS = select(*(participants.c[name] for name in _FIELDS))

_SELECT_WITH_STUDY = select(*STUDY_COLUMNS, *SELECT_PARTICIPANTS.selected_columns)
_HAS_SLUG = studies.c.slug == bindparam("slug")
_HAS_KEY = (participants.c.study_id == studies.c.id) & (participants.c.key == bindparam("key"))
_SELECT_BY_KEY = _SELECT_WITH_STUDY.outerjoin_from(studies, participants, _HAS_KEY).where(_HAS_SLUG)
# An inner join, since PostgreSQL can't lock the optional side of an outer one.
_LOCK_BY_KEY = _SELECT_WITH_STUDY.where(_HAS_SLUG, _HAS_KEY).with_for_update(of=participants)
_INSERT = insert(participants)
_UPDATE = update(participants).where(participants.c.id == bindparam("participant"))
_INSERT_TRIAL = insert(trials)
SELECT_BLOCK_TRIALS = (
    select(*(trials.c[field.name] for field in fields(Trial)))
    .where(trials.c.block.is_not(None))
    .order_by(trials.c.participant_id, trials.c.position)
)
_SELECT_OWN_TRIALS = SELECT_BLOCK_TRIALS.where(trials.c.participant_id == bindparam("participant"))
_LOCK_TIMED_OUT = (
    select(*participants.c["id", "stratum", "levels", "stimuli"])
    .filter_by(study_id=bindparam("study"), status="active", is_counted_in_balance=True)
    .where(participants.c.seen_at < bindparam("cutoff"), participants.c.id != bindparam("own_id"))
    # A locked row is being saved, so its participant has not timed out.
    .with_for_update(skip_locked=True)
)


def get_inactivity_cutoff(study: Study, now: float) -> float:
    return now - 60 * study.design.spec.abandon_after_minutes


def build_participant(row: Row[Any] | tuple[Any, ...]) -> Participant:
    return Participant(**dict(zip(_FIELDS, row, strict=True)))


def find_study_and_participant(
    connection: Connection, slug: str, key: str, *, lock: bool = False
) -> tuple[Study | None, Participant | None]:
    """Find the study and the participant with `key` in one query. With `lock`, both or neither."""
    query = _LOCK_BY_KEY if lock else _SELECT_BY_KEY
    row = connection.execute(query, {"slug": slug, "key": key}).first()
    if row is None:
        return None, None
    column_count = len(STUDY_COLUMNS)
    participant = None if row[column_count] is None else build_participant(row[column_count:])
    return build_study(connection, *row[:column_count]), participant


def find_participant(
    connection: Connection, study: Study, *, lock: bool = False, **columns: str | int
) -> Participant | None:
    query: Select[Any] = SELECT_PARTICIPANTS.filter_by(study_id=study.id, **columns)
    row = connection.execute(query.with_for_update() if lock else query).first()
    return build_participant(row) if row else None


def insert_participant(connection: Connection, participant: Participant) -> None:
    columns = {name: value for name, value in vars(participant).items() if name != "id"}
    participant.id = connection.execute(_INSERT, columns).inserted_primary_key[0]  # type: ignore[index]


def enroll_participant(
    connection: Connection, study: Study, participant: Participant, open_groups: list[str | None]
) -> None:
    """Assign a new participant to one of `open_groups` and to their pages, and store them."""
    design, random = study.design, Random(f"{participant.seed} sequence")
    if sequences.has_initial_assignment(design):
        with update_counts(connection, study) as counts:
            _release_timed_out_participants(connection, study, counts, participant)
            sequences.assign_sequence(design, participant, counts, random, open_groups)
            counts.count_assignment(participant, 1)
        participant.is_counted_in_balance = bool(participant.levels or participant.stimuli)
    else:
        sequences.assign_sequence(design, participant, None, random)
    insert_participant(connection, participant)


def insert_trial(connection: Connection, participant: Participant, trial: Trial) -> None:
    connection.execute(_INSERT_TRIAL, vars(trial) | {"participant_id": participant.id})


def read_block_trials(connection: Connection, participant: Participant) -> list[Trial]:
    rows = connection.execute(_SELECT_OWN_TRIALS, {"participant": participant.id})
    return [Trial(*row) for row in rows]


def save_participant(
    connection: Connection, study: Study, before: Participant, after: Participant, now: float
) -> None:
    """Store the change from `before` (locked by the caller) to `after`, which this completes.

    It assigns stimuli at the first block page, and applies flags and the exclusion rules.
    """
    design, has_finished = study.design, "finished" in (before.status, after.status)
    block_trials = read_block_trials(connection, before) if has_finished else []
    if after.status != "withdrawn":
        quality.update_flags(design, after, block_trials)
    if before.status == "active" and after.status == "finished":
        reasons = (after.exclusion, quality.get_rule_exclusion(design, after))
        after.exclusion = REASON_SEPARATOR.join(filter(None, reasons)) or None

    cutoff, is_active = get_inactivity_cutoff(study, now), after.status == "active"
    is_in_block = is_active and design.timeline[str(after.page_id)].block is not None
    needs_stimuli = is_in_block and not after.stimuli
    may_finish = is_active and after.exclusion is None and after.seen_at >= cutoff
    has_assignment = needs_stimuli or bool(after.stimuli or after.levels)
    after.is_counted_in_balance = after.is_usable or (may_finish and has_assignment)
    changes_balance = needs_stimuli or after.is_counted_in_balance != before.is_counted_in_balance
    usable_increment = after.is_usable - before.is_usable
    if changes_balance or usable_increment:
        with update_counts(connection, study, usable_increment) as counts:
            if changes_balance and before.is_counted_in_balance:
                counts.count_assignment(before, -1)
            if needs_stimuli:
                _release_timed_out_participants(connection, study, counts, after)
                sequences.assign_stimuli(design, after, counts, Random(after.seed))
            if changes_balance and after.is_counted_in_balance:
                counts.count_assignment(after, 1)
            if usable_increment:
                counts.count_responses(before.stratum, block_trials, usable_increment)

    old_values = vars(before)
    if changes := {name: value for name, value in vars(after).items() if value != old_values[name]}:
        connection.execute(_UPDATE, changes | {"participant": before.id})


def _release_timed_out_participants(
    connection: Connection, study: Study, counts: StudyCounts, arrival: Participant
) -> None:
    """Stop counting everyone who has timed out, except `arrival`, whose counts the caller sets."""
    cutoff = get_inactivity_cutoff(study, arrival.seen_at)
    parameters = {"study": study.id, "cutoff": cutoff, "own_id": arrival.id}
    if rows := connection.execute(_LOCK_TIMED_OUT, parameters).all():
        for row in rows:
            counts.count_assignment(row, -1)
        changes = [{"participant": row.id, "is_counted_in_balance": False} for row in rows]
        connection.execute(_UPDATE, changes)
