"""Compute the effect of submitting a participant's current page, without database access."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from study_app.catalog.design import Design
from study_app.languages import gettext as _
from study_app.pages.base import Answers, Page
from study_app.pages.fields import FormData, bind_fields
from study_app.pages.practice import PracticePage
from study_app.pages.task import Task
from study_app.schema.blocks import SAMPLE
from study_app.schema.media import Audio
from study_app.schema.participant import Participant, Trial, get_boot_time

# The maximum of each counter that a player reports: seconds played, the share of the clip reached,
# starts from the beginning, and the position in seconds within the current play.
PLAYER_LIMITS = {"listened": 1e6, "heard": 1.0, "plays": 1e4, "position": 1e6}


@dataclass(frozen=True)
class SubmissionResult:
    """With `errors`, nothing is to be stored and the bound `form` is displayed again."""

    participant: Participant
    trial: Trial | None = None
    errors: dict[str, str] = field(default_factory=dict)
    form: Any = None


# Smaller differences are drift between the wall clock and the monotonic clock.
MIN_CLOCK_STEP_SECONDS = 1.0
# A longer implied pause means that `boot_time` came from another machine, by way of a backup.
MAX_MONOTONIC_IDLE_SECONDS = 6 * 3600


def correct_clock_step(participant: Participant, now: float) -> Participant:
    """Shift the stored timestamps by any backward step of the clock since they were written.

    The monotonic clock measures the step exactly. After a reboot, only a timestamp in the future
    reveals one, and gives a lower bound. Either way `clock_step_page` records the page.
    """
    corrected = replace(participant, boot_time=get_boot_time())
    idle_seconds = now - max(participant.started_at, participant.answered_at, participant.seen_at)
    measured_step = participant.boot_time - corrected.boot_time
    if idle_seconds + measured_step > MAX_MONOTONIC_IDLE_SECONDS:
        measured_step = 0.0
    if (step_seconds := max(measured_step, -idle_seconds)) >= MIN_CLOCK_STEP_SECONDS:
        corrected.clock_step_page = participant.page_index
        corrected.started_at -= step_seconds
        corrected.answered_at -= step_seconds
        corrected.seen_at -= step_seconds
    return corrected


def get_current_page(design: Design, participant: Participant) -> Page:
    return design.timeline[str(participant.page_id)]


def list_player_suffixes(clips: list[Audio]) -> list[str]:
    """Return what each clip's player appends to the names of its counters."""
    return [str(index + 1) if index else "" for index in range(len(clips))]


def _parse_counter(text: str | None, limit: float) -> float:
    try:
        value = float(text or 0)
    except ValueError:
        return 0.0
    return min(value, limit) if 0 <= value < math.inf else 0.0


def record_listening(
    design: Design, participant: Participant, form_data: FormData, now: float
) -> Participant:
    """Return a copy of `participant` with the players' reports in `form_data` merged in.

    Reports can arrive late, twice or from two tabs, so only `position` can decrease.
    """
    page, participant = get_current_page(design, participant), correct_clock_step(participant, now)
    stored, merged = participant.listening, dict[str, float]()
    for suffix in list_player_suffixes(page.type.list_audio(page, participant)):
        reported = {
            name + suffix: _parse_counter(form_data.get(f"_{name}{suffix}"), limit)
            for name, limit in PLAYER_LIMITS.items()
        }
        merged |= {name: max(value, stored.get(name, 0.0)) for name, value in reported.items()}
        is_latest = reported[f"listened{suffix}"] == merged[f"listened{suffix}"]
        merged[f"position{suffix}"] = (reported if is_latest else stored)[f"position{suffix}"]
    participant.listening, participant.seen_at = merged, now
    return participant


def submit_page(
    design: Design, participant: Participant, form_data: FormData, now: float
) -> SubmissionResult:
    page = get_current_page(design, participant)
    participant = record_listening(design, participant, form_data, now)
    form = bind_fields(page.type.build_fields(page, participant), form_data)
    answers: Answers = {}
    errors = {}
    for form_field in form:
        if page.type.is_field_active(form_field.name, participant.answers | answers):
            if not form_field.validate(form):
                errors[form_field.name] = form_field.errors[0]
            elif form_field.data is not None:
                answers[form_field.name] = form_field.data

    clips = page.type.list_audio(page, participant) if page.is_trial else []
    counters = {
        name: [participant.listening[name + suffix] for suffix in list_player_suffixes(clips)]
        for name in PLAYER_LIMITS
    }
    durations = [clip.duration_s for clip in clips]
    response_s = max(0.0, now - participant.answered_at)
    if participant.clock_step_page == participant.page_index:
        # `response_s` may be too low, so the players' reports raise it, by one play each at most.
        heard_s = max(response_s, math.sumprod(counters["heard"], durations))
        participant.started_at -= heard_s - response_s
        response_s = heard_s
    fraction = page.type.get_playback(page).min_fraction
    if min(counters["heard"], default=1) < fraction or response_s < fraction * sum(durations):
        errors = {"_play": _("Listen to the audio before you go on.")} | errors
    if response_s < page.type.get_min_seconds(page):
        errors["_wait"] = _("The pause is not over yet. Wait, then go on.")
    if errors:
        return SubmissionResult(participant, errors=errors, form=form)

    if not page.is_trial:
        participant.answers = participant.answers | answers
    # After the answers are merged, since they decide which pages are skipped.
    later_pages = (design.timeline[id] for id in participant.page_ids[participant.page_index + 1 :])
    next_id = next((p.id for p in later_pages if not p.type.is_skipped(p, participant)), None)
    participant.page_id, participant.status = next_id, "active" if next_id else "finished"
    participant.answered_at = now
    participant.minutes = max(0.0, now - participant.started_at) / 60
    participant.listening = {}
    if not page.is_trial:
        return SubmissionResult(participant)
    listened_s, plays = min(sum(counters["listened"]), response_s), int(sum(counters["plays"]))
    trial = score_trial(page, participant, answers, (listened_s, plays, response_s))
    return SubmissionResult(participant, trial)


def score_trial(
    page: Page, participant: Participant, answers: Answers, timing: tuple[float, int, float]
) -> Trial:
    """Return the next trial of `participant`, whom the page type updates with its result.

    `timing` is `(listened_s, plays, response_s)`.
    """
    listened_s, plays, response_s = timing
    participant.stored_trial_count += 1
    trial = Trial(
        position=participant.stored_trial_count,
        page_type=page.type.name,
        number=page.type.get_trial_number(page, participant),
        block=page.block.name if page.block else None,
        stimuli=page.get_stimuli(participant),
        answers=answers,
        listened_s=round(listened_s, 2),
        plays=plays,
        response_s=round(response_s, 2),
    )
    if sample := page.get_sample(participant):
        trial.details[SAMPLE] = sample
    page.type.apply_trial(page, participant, trial)
    if page.block and page.block.spec.practice:
        # With no block, a trial is outside the counts, the flags and the analysis.
        assert isinstance(page.type, Task)
        trial.answers = page.type.format_answers(page.block, answers)
        trial.page_type, trial.block, trial.details["block"] = PracticePage.name, None, trial.block
    return trial
