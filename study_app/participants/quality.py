"""Collect a participant's flags, exclusion and outcome from the study's page types."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from analysis.core import quality_rules as rules
from analysis.core.export_schema import FLAG_SEPARATOR
from analysis.core.rating_patterns import find_short_listeners
from study_app.catalog.design import Design
from study_app.schema.participant import Participant, Trial
from study_app.schema.recruitment import Outcome

COMPLETED_OUTCOMES = ("finished", "failed_checks")

# The order in which flags and reasons are stored. Those that are not listed come first.
_FLAG_RANKS = {flag: rank for rank, flag in enumerate(rules.FLAG_DEFINITIONS, 1)}
_CHECK_REASONS = rules.FAILED_CHECKS_REASON, rules.HEADPHONE_REASON, rules.IDENTICAL_REASON
_REASONS = *_CHECK_REASONS, rules.TOO_FAST_REASON, rules.ANSWER_REASON
_REASON_RANKS = {reason: rank for rank, reason in enumerate(_REASONS, 1)}


def _has_listened_briefly(design: Design, block_trials: Sequence[Trial]) -> bool:
    seconds = []
    for trial in block_trials:
        clips = (design.tracks_by_name[name].audio for name in trial.stimuli)
        # Rounded as in the export, from which the analysis derives the same flag.
        if duration_s := sum(round(clip.duration_s, 3) for clip in clips if clip):
            seconds.append((trial.listened_s, duration_s))
    if not seconds:
        return False
    return find_short_listeners(np.zeros(len(seconds), int), *np.array(seconds).T)[0]


def update_flags(design: Design, participant: Participant, block_trials: Sequence[Trial]) -> None:
    """Set `flags` and `median_response_s`. `block_trials` is empty until `participant` finishes."""
    flags: list[str] = []
    for page_type in design.page_types.values():
        flags += page_type.list_flags(participant, block_trials)
    if block_trials and _has_listened_briefly(design, block_trials):
        flags.append(rules.SHORT_LISTENING)
    participant.flags = FLAG_SEPARATOR.join(sorted(flags, key=lambda f: _FLAG_RANKS.get(f, 0)))
    if block_trials:
        participant.median_response_s = median(trial.response_s for trial in block_trials)


def list_flags(participant: Participant, speeding_thresholds: dict[str | None, float]) -> list[str]:
    """Return all of `participant`'s flags. Speeding depends on the sample, so it is not stored."""
    response_s = participant.median_response_s
    threshold = speeding_thresholds.get(participant.group, 0.0)
    is_speeding = response_s is not None and response_s < threshold
    return participant.flag_names + [rules.SPEEDING] * is_speeding


def get_rule_exclusion(design: Design, participant: Participant) -> str | None:
    """Return the reason for which `[exclude]` excludes a finisher whose flags are up to date."""
    page_types = design.page_types.values()
    reasons = [r for page_type in page_types for r in page_type.list_exclusion_reasons(participant)]
    # After a backward step of the server's clock, `minutes` is only a lower bound.
    is_timed = participant.clock_step_page is None and participant.minutes >= 0
    min_minutes = design.spec.exclude.faster_than_minutes or 0
    if is_timed and participant.minutes < min_minutes:
        reasons.append((rules.TOO_FAST_REASON, {"minutes": min_minutes}))
    reasons.sort(key=lambda reason: _REASON_RANKS.get(reason[0], 0))
    return rules.format_rule_exclusion(template.format(**values) for template, values in reasons)


def get_earned_outcome(design: Design, participant: Participant) -> Outcome | None:
    """Return the outcome regardless of withdrawal, or None if `participant` reached no ending."""
    is_withdrawn = participant.status == "withdrawn"
    status = participant.status_before_withdrawal if is_withdrawn else participant.status
    if status != "finished":
        return None if status == "active" else status
    outcomes = (page_type.get_outcome(participant) for page_type in design.page_types.values())
    return next(filter(None, outcomes), "finished")


def get_payment_outcome(design: Design, participant: Participant, inactivity_cutoff: float) -> str:
    """Return the value of the payment list's `outcome` column."""
    outcome = get_earned_outcome(design, participant)
    if participant.status == "withdrawn" and outcome == "finished":
        return "withdrawn_after_finishing"
    return outcome or participant.get_reported_status(inactivity_cutoff)
