"""Simulated participants, for the demo and benchmarks. Each is stored with `simulated` set."""

import time
from random import Random
from typing import Any

import numpy as np
from sqlalchemy import insert

from study_app.catalog.design import Design
from study_app.catalog.queries import Study, require_study
from study_app.database import begin_write_transaction
from study_app.models import trials
from study_app.pages.base import Page, Simulation
from study_app.participants.counts import StudyCounts, update_counts
from study_app.participants.quality import update_flags
from study_app.participants.records import insert_participant
from study_app.participants.sequences import assign_sequence, assign_stimuli
from study_app.participants.submission import score_trial
from study_app.schema.participant import Participant, Trial

_BATCH_SIZE = 500


def _simulate_trials(
    design: Design, participant: Participant, simulation: Simulation
) -> list[Trial]:
    """Return the block trials only: simulated participants take no practice or checks."""
    pages = [
        page for page in map(design.timeline.__getitem__, participant.page_ids) if page.is_scored
    ]
    answers: dict[Page, dict[str, Any]] = {}
    for task in dict.fromkeys(map(design.get_task, design.blocks.values())):
        if task_pages := [page for page in pages if page.type is task]:
            task_answers = task.simulate_trials(task_pages, participant, simulation)
            answers.update(zip(task_pages, task_answers, strict=True))
    block_trials = []
    for page in pages:
        clips = page.type.list_audio(page, participant)
        duration_s = sum(clip.duration_s for clip in clips)
        timing = duration_s, len(clips), duration_s + simulation.random.uniform(6, 20)
        block_trials.append(score_trial(page, participant, answers[page], timing))
    return block_trials


def _simulate_finisher(
    study: Study, counts: StudyCounts, simulation: Simulation, language: str
) -> tuple[Participant, list[Trial]]:
    design, now = study.design, time.time()
    participant = Participant(
        study_id=study.id,
        status="finished",
        is_counted_in_balance=True,
        simulated=True,
        language=language,
    )
    assign_sequence(design, participant, counts, simulation.random)
    if not participant.stimuli:
        assign_stimuli(design, participant, counts, simulation.random)
    participant.page_id = None
    block_trials = _simulate_trials(design, participant, simulation)
    for page_type in design.page_types.values():
        participant.answers |= page_type.simulate_answers(simulation)
    seconds = 60 + sum(trial.response_s for trial in block_trials)
    participant.answered_at = participant.seen_at = now
    participant.started_at, participant.minutes = now - seconds, seconds / 60
    update_flags(design, participant, block_trials)
    counts.count_assignment(participant, 1)
    counts.count_responses(participant.stratum, block_trials, 1)
    return participant, block_trials


def add_simulated_listeners(slug: str, count: int, *, seed: int) -> None:
    simulation = Simulation(Random(seed), np.random.default_rng(seed))
    for offset in range(0, count, _BATCH_SIZE):
        batch_size, rows = min(_BATCH_SIZE, count - offset), []
        with begin_write_transaction() as connection:
            study = require_study(connection, slug)
            spec = study.design.spec
            is_stratified = "language" in (*spec.balance_by, *spec.quota_by)
            languages = spec.languages if is_stratified else [spec.main_language]
            with update_counts(connection, study, batch_size) as counts:
                for index in range(offset, offset + batch_size):
                    participant, block_trials = _simulate_finisher(
                        study, counts, simulation, languages[index % len(languages)]
                    )
                    insert_participant(connection, participant)
                    rows += [vars(t) | {"participant_id": participant.id} for t in block_trials]
            connection.execute(insert(trials), rows)
