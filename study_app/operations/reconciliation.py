"""Reapplies post-backup deletions, exclusions and state changes to a restored database."""

import time
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from analysis.core.formatting import format_count, format_list
from study_app.catalog.queries import Study, list_studies
from study_app.deletions import hash_name, record_deletion
from study_app.models import accounts, deletions, participants, studies, trials
from study_app.participants.records import SELECT_PARTICIPANTS, build_participant, save_participant
from study_app.participants.removal import clear_recruiter_ids, erase_participant_data

# (kind, name checksum) pairs.
type _TombstoneKeys = set[tuple[str, str]]


class SiteState(NamedTuple):
    """The data that a restore compares. Participants are indexed by the immutable (slug, key)."""

    study_states: dict[str, str]
    participants: dict[tuple[str, str], Row[Any]]
    accounts: dict[str, dict[str, Any]]
    deletions: list[dict[str, Any]]


def read_site_state(connection: Connection) -> SiteState:
    columns = participants.c
    trial_count = select(func.count()).where(trials.c.participant_id == columns.id)
    query = select(studies.c.slug, columns.key, columns.status, columns.exclusion)
    query = query.add_columns(trial_count.label("trial_count")).join_from(participants, studies)
    state_rows = connection.execute(select(studies.c.slug, studies.c.state))
    return SiteState(
        {row.slug: row.state for row in state_rows},
        {(row.slug, row.key): row for row in connection.execute(query)},
        {row.name: row._asdict() for row in connection.execute(select(accounts))},
        [row._asdict() for row in connection.execute(select(deletions))],
    )


def record_participant_deletions(connection: Connection) -> None:
    """Record withdrawals and deleted recruiter IDs as tombstones, which survive the restore."""
    rows = connection.execute(select(deletions))
    tombstone_keys = {(row.kind, row.name_checksum) for row in rows}
    for study in list_studies(connection):
        query = select(participants.c.key).where(participants.c.study_id == study.id)
        for key in connection.scalars(query.where(participants.c.status == "withdrawn")).all():
            if ("participant", hash_name(key)) not in tombstone_keys:
                record_deletion(connection, "participant", key)
        if study.design.spec.recruitment:
            for key in connection.scalars(query.where(participants.c.recruiter_id.is_(None))).all():
                if ("recruiter_id", hash_name(key)) not in tombstone_keys:
                    record_deletion(connection, "recruiter_id", key)


def reapply_decisions(
    connection: Connection, previous_state: SiteState, *, is_same_site: bool
) -> list[str]:
    """Apply the decisions in `previous_state` to the restored database, and describe each.

    Participant keys are random, so they match across sites. Slugs and account names match only
    if `is_same_site`.
    """
    restored_tokens = set(connection.scalars(select(deletions.c.token)))
    tombstones = [row for row in previous_state.deletions if row["token"] not in restored_tokens]
    if not is_same_site:
        tombstones = [row for row in tombstones if row["kind"] not in ("study", "account")]
    tombstone_keys = {(row["kind"], row["name_checksum"]) for row in tombstones}
    lines = []
    for study in list_studies(connection):
        if ("study", hash_name(study.slug)) in tombstone_keys:
            connection.execute(delete(studies).where(studies.c.id == study.id))
            lines.append(f"{study.slug} stays deleted. To recover it, restore into a new instance.")
            continue
        lines += _reapply_to_participants(connection, study, previous_state, tombstone_keys)
        state = previous_state.study_states.get(study.slug)
        if is_same_site and state in ("paused", "closed") and study.state not in (state, "closed"):
            connection.execute(update(studies).where(studies.c.id == study.id), {"state": state})
            lines.append(f"{study.slug} stays {state}.")
    if is_same_site:
        lines += _reapply_to_accounts(connection, previous_state, tombstone_keys)
    if tombstones:
        connection.execute(insert(deletions), tombstones)
    return lines


def _reapply_to_participants(
    connection: Connection, study: Study, previous_state: SiteState, tombstone_keys: _TombstoneKeys
) -> list[str]:
    withdrawal_count, exclusion_count, has_deleted_ids = 0, 0, False
    query = SELECT_PARTICIPANTS.where(participants.c.study_id == study.id)
    for participant in map(build_participant, connection.execute(query).all()):
        checksum = hash_name(participant.key)
        row = previous_state.participants.get((study.slug, participant.key))
        if participant.recruiter_id is not None:
            has_deleted_ids |= ("recruiter_id", checksum) in tombstone_keys
        if participant.status != "withdrawn" and ("participant", checksum) in tombstone_keys:
            erase_participant_data(connection, study, participant)
            withdrawal_count += 1
        elif row and row.status == participant.status and row.exclusion != participant.exclusion:
            updated_participant = replace(participant, exclusion=row.exclusion)
            save_participant(connection, study, participant, updated_participant, time.time())
            exclusion_count += 1
    changes = [format_count(withdrawal_count, "withdrawal")] if withdrawal_count else []
    if exclusion_count:
        changes.append(f"{format_count(exclusion_count, 'decision')} on exclusion")
    if has_deleted_ids:
        id_count = clear_recruiter_ids(connection, study)
        changes.append(f"the deletion of {format_count(id_count, 'recruiter ID')}")
    return [f"{study.slug} keeps {format_list(changes)}."] if changes else []


def _reapply_to_accounts(
    connection: Connection, previous_state: SiteState, tombstone_keys: _TombstoneKeys
) -> list[str]:
    """Keep the accounts, passwords and sessions of `previous_state`, and its removals."""
    lines = []
    for name in connection.scalars(select(accounts.c.name)).all():
        if name in previous_state.accounts or ("account", hash_name(name)) in tombstone_keys:
            connection.execute(delete(accounts).where(accounts.c.name == name))
            if name not in previous_state.accounts:
                lines.append(f"The account {name} stays removed.")
    if previous_state.accounts:
        connection.execute(insert(accounts), list(previous_state.accounts.values()))
    return lines


def describe_missing_data(state: SiteState, baseline: SiteState) -> list[str]:
    """Describe the studies, participants, trials and accounts of `state` that `baseline` lacks."""
    participant_counts, trial_counts = Counter[str](), Counter[str]()
    for (slug, key), row in state.participants.items():
        if baseline_row := baseline.participants.get((slug, key)):
            trial_counts[slug] += max(0, row.trial_count - baseline_row.trial_count)
        elif row.status != "withdrawn":
            participant_counts[slug] += 1
    lines = []
    for slug in sorted(state.study_states):
        participant_text = format_count(participant_counts[slug], "participant")
        if slug not in baseline.study_states:
            lines.append(f"the study {slug}, with {participant_text}")
            continue
        if participant_counts[slug]:
            lines.append(f"{participant_text} of {slug}")
        if trial_counts[slug]:
            trial_text = format_count(trial_counts[slug], "trial")
            lines.append(f"{trial_text} of {slug} by participants who remain")
    missing_accounts = sorted(state.accounts.keys() - baseline.accounts.keys())
    return lines + [f"the account {name}" for name in missing_accounts]
