"""The third stage of loading: store a design, and adapt the participants of the one it replaces."""

import time
from collections.abc import Callable
from dataclasses import replace
from random import Random

from sqlalchemy import Connection, bindparam, delete, select, update

from analysis.core.errors import InputError, Problem
from study_app.catalog.design import Design
from study_app.catalog.queries import Study, find_study
from study_app.catalog.wording import archive_wording, collect_texts
from study_app.database import begin_write_transaction
from study_app.deletions import record_deletion
from study_app.jobs import discard_jobs
from study_app.models import participants, past_wordings, studies, trials
from study_app.participants import records
from study_app.participants.counts import update_counts
from study_app.participants.recounting import rebuild_counts
from study_app.participants.sequences import assign_sequence
from study_app.schema.participant import generate_seed
from study_app.settings import get_site_settings
from study_app.studies.lifecycle import add_study, get_design_columns, record_consents, update_state
from study_app.studies.reload_plan import ReloadPlan, plan_reload

# Called before a stored study is changed. It raises to prevent the change.
type PlanCheck = Callable[[ReloadPlan], None]


class ConfirmationRequiredError(InputError):
    """The reload in `plan` was not applied, and would be if the researcher confirmed it."""

    def __init__(self, plan: ReloadPlan) -> None:
        lines = [*plan.list_warnings(), *plan.list_consequences(), *plan.list_changes()]
        super().__init__(Problem("\n".join(lines)))
        self.plan = plan


def require_confirmation(plan: ReloadPlan) -> None:
    if plan.needs_confirmation:
        raise ConfirmationRequiredError(plan)


def publish_design(
    design: Design, *, should_open: bool = False, check_plan: PlanCheck = require_confirmation
) -> Study:
    """Store `design` under its slug in one transaction. The caller holds the audio lock."""
    with begin_write_transaction() as connection:
        if stored := find_study(connection, design.spec.slug):
            # Block responses to the old design until the commit; SQLite has one writer anyway.
            # Row locks would not do: a waiting statement keeps its snapshot of the revision.
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql("LOCK TABLE participant IN EXCLUSIVE MODE")
            plan = plan_reload(connection, stored, design)
            check_plan(plan)
            study = _apply_reload(connection, plan)
        else:
            study = add_study(connection, design, design.spec.quota)
        return update_state(connection, study, "open") if should_open else study


def _apply_reload(connection: Connection, plan: ReloadPlan) -> Study:
    stored, design = plan.stored, plan.design
    if plan.is_unrelated or not plan.participant_count:
        connection.execute(delete(past_wordings).filter_by(study_id=stored.id))
    elif collect_texts(stored.design) != collect_texts(design):
        archive_wording(connection, stored)
    if plan.is_unrelated and plan.participant_count:
        record_deletion(connection, "study", stored.slug)
    # A quota set from the dashboard holds until the file's quota changes.
    keeps_quota = design.spec.quota == stored.design.spec.quota and not plan.is_unrelated
    study = replace(stored, design=design, quota=stored.quota if keeps_quota else design.spec.quota)
    if plan.design_changes:
        _restart_participants(connection, plan)
        rebuild_counts(connection, study)
        _assign_sequences(connection, study)
    if plan.has_changes:
        _convert_answers(connection, plan)
    columns = {"quota": study.quota, **get_design_columns(design)}
    connection.execute(update(studies).where(studies.c.id == study.id), columns)
    record_consents(connection, study)
    return study


def _convert_answers(connection: Connection, plan: ReloadPlan) -> None:
    """Screened-out participants outlast a design change, so their answers are converted too."""
    changed_keys = [change.key or "" for change in plan.design_changes]
    query = select(participants.c.id, participants.c.answers).filter_by(study_id=plan.stored.id)
    changed_rows = []
    for participant_id, old_answers in connection.execute(query):
        answers = {} if plan.is_unrelated else old_answers
        for name, page_type in plan.design.page_types.items():
            previous = plan.stored.design.page_types[name]
            answers = page_type.convert_answers(previous, changed_keys, answers)
        if answers != old_answers:
            changed_rows.append({"participant_id": participant_id, "answers": answers})
    if changed_rows:
        has_id = participants.c.id == bindparam("participant_id")
        connection.execute(update(participants).where(has_id), changed_rows)


def _assign_sequences(connection: Connection, study: Study) -> None:
    """Give each restarted participant a group and pages of the new design."""
    query = records.SELECT_PARTICIPANTS.filter_by(study_id=study.id, status="active")
    cutoff = records.get_inactivity_cutoff(study, time.time())
    with update_counts(connection, study) as counts:
        for participant in map(records.build_participant, connection.execute(query).all()):
            # The bare seed draws their stimuli, which must be independent of their group.
            random = Random(f"{participant.seed} sequence")
            assign_sequence(study.design, participant, counts, random)
            may_finish = participant.exclusion is None and participant.seen_at >= cutoff
            if may_finish and (participant.levels or participant.stimuli):
                participant.is_counted_in_balance = True
                counts.count_assignment(participant, 1)
            connection.execute(update(participants).filter_by(id=participant.id), vars(participant))


def _restart_participants(connection: Connection, plan: ReloadPlan) -> None:
    """Delete simulated listeners, and send active participants back to the first page."""
    is_in_study = participants.c.study_id == plan.stored.id
    connection.execute(delete(participants).where(is_in_study, participants.c.simulated))
    active_ids = select(participants.c.id).where(is_in_study, participants.c.status == "active")
    columns: dict[str, object] = {"flags": ""}
    columns |= {"answers": {}, "listening": {}, "page_state": {}}
    columns |= {"is_counted_in_balance": False, "stored_trial_count": 0, "clock_step_page": None}
    if plan.is_unrelated:
        # Their consent was to another study, even if its text was the same.
        columns |= {"consent": "", "earlier_consents": [], "reconsented_at": None}
    connection.execute(delete(trials).where(trials.c.participant_id.in_(active_ids)))
    for participant_id in connection.scalars(active_ids).all():
        # A new seed invalidates the pages that they still have open.
        statement = update(participants).where(participants.c.id == participant_id)
        connection.execute(statement, columns | {"seed": generate_seed()})
    # Stored exports and reports hold the deleted answers.
    discard_jobs(get_site_settings(), plan.stored.slug)
