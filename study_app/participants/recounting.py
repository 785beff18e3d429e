"""Recompute a study's counts from its participants and trials."""

from itertools import groupby

from sqlalchemy import Connection, delete, func, insert, select

from study_app import models
from study_app.catalog.queries import Study, list_studies
from study_app.models import FINISHED, participants, study_counts
from study_app.participants.counts import update_counts
from study_app.participants.records import SELECT_BLOCK_TRIALS
from study_app.schema.participant import Trial


def rebuild_counts(connection: Connection, study: Study) -> None:
    """Recompute `study`'s counts. The caller prevents changes to its participants meanwhile."""
    for table in (study_counts, models.assignment_counts, models.response_totals):
        connection.execute(delete(table).filter_by(study_id=study.id))
    columns = participants.c
    is_usable = columns.study_id == study.id, FINISHED, columns.exclusion.is_(None)
    usable_count = connection.scalar(select(func.count()).where(*is_usable))
    connection.execute(insert(study_counts), {"study_id": study.id, "usable_count": usable_count})
    assignments = select(columns.stratum, columns.levels, columns.stimuli)
    assignments = assignments.filter_by(study_id=study.id, is_counted_in_balance=True)
    responses = SELECT_BLOCK_TRIALS.add_columns(columns.id, columns.stratum).join(participants)
    with update_counts(connection, study) as counts:
        for row in connection.execute(assignments):
            counts.count_assignment(row, 1)
        trial_rows = connection.execute(responses.where(*is_usable))
        for (_id, stratum), rows in groupby(trial_rows, lambda row: row[-2:]):
            counts.count_responses(stratum, [Trial(*row[:-2]) for row in rows], 1)


def rebuild_missing_counts(connection: Connection) -> None:
    """Rebuild the counts that a migration discarded instead of converting."""
    counted_ids = set(connection.scalars(select(study_counts.c.study_id)))
    for study in list_studies(connection):
        if study.id not in counted_ids:
            rebuild_counts(connection, study)
