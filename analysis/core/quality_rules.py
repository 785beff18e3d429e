"""The rules that flag or exclude a participant, shared by the site and the analysis."""

import re
from collections.abc import Collection, Iterable

FAILED_CHECK = "failed_check"
FAILED_HEADPHONE_TEST = "failed_headphone_test"
REPEATED_SOUND_CHECK = "repeated_sound_check"
IDENTICAL_RATINGS = "identical_ratings"
STRAIGHT_LINING = "straight_lining"
SPEEDING = "speeding"
SHORT_LISTENING = "short_listening"

# Below these rating counts, equal ratings are plausible answers: the listener heard no difference.
MIN_IDENTICAL_RATINGS = 20
MIN_STRAIGHT_LINING_RATINGS = 10
# One miss is usually a muted phone; more suggest guessing.
MIN_SOUND_CHECK_MISSES = 2

# Each definition completes the sentence "The participant ...".
FLAG_DEFINITIONS = {
    FAILED_CHECK: "failed an attention check",
    FAILED_HEADPHONE_TEST: "failed the headphone test",
    REPEATED_SOUND_CHECK: f"failed the sound check {MIN_SOUND_CHECK_MISSES} or more times",
    IDENTICAL_RATINGS: f"gave {MIN_IDENTICAL_RATINGS} or more ratings, all the same",
    STRAIGHT_LINING: (
        f"gave {MIN_STRAIGHT_LINING_RATINGS} or more ratings, with one value for 90% of them or "
        "the same value on all of 3 or more scales for 80% of the tracks"
    ),
    SPEEDING: "had a median time per track under a third of the sample's",
    SHORT_LISTENING: "heard less than half of the clip for a quarter or more of the tracks",
}


def get_speeding_threshold(sample_median: float) -> float:
    """Return the time below which a participant is speeding, from the counted sample's median."""
    return sample_median / 3


# A stored exclusion is the researcher's typed reason, or RULE_PREFIX and the reasons from the
# study's [exclude] rules, or both in that order. All parts are joined by REASON_SEPARATOR.
RULE_PREFIX = "Rule: "
REASON_SEPARATOR = "; "
FAILED_CHECKS_REASON = "failed {failed_count} of {check_count} checks"
HEADPHONE_REASON = "failed the headphone test"
IDENTICAL_REASON = "gave identical ratings"
TOO_FAST_REASON = "finished in under {minutes:g} minutes"
ANSWER_REASON = "answer to {question}"

# Each cause completes the sentence "We excluded 3 ...".
IDENTICAL_CAUSE = "for giving the same rating throughout"
RESEARCHER_CAUSE = "by the researchers' decision"


def format_rule_exclusion(reasons: Iterable[str]) -> str | None:
    joined_reasons = REASON_SEPARATOR.join(reasons)
    return RULE_PREFIX + joined_reasons if joined_reasons else None


def _get_rule_cause(reason: str, question_names: Collection[str]) -> str | None:
    if re.fullmatch(r"failed \d+ of \d+ checks", reason):
        return "for failing attention checks"
    if match := re.fullmatch(r"finished in (under [\d.e+-]+ minutes)", reason):
        return f"for finishing in {match[1]}"
    causes = {HEADPHONE_REASON: "for failing the headphone test", IDENTICAL_REASON: IDENTICAL_CAUSE}
    for name in question_names:
        causes[ANSWER_REASON.format(question=name)] = f"for their answer to “{name}”"
    return causes.get(reason)


def get_exclusion_causes(exclusion: str, question_names: Collection[str]) -> list[str]:
    """Return the causes of a stored `exclusion` in fixed phrases that contain no typed text."""
    typed_reason, prefix, rule_reasons = exclusion.rpartition(RULE_PREFIX)
    reasons = rule_reasons.split(REASON_SEPARATOR)
    causes = [_get_rule_cause(reason, question_names) for reason in reasons]
    if not prefix or None in causes:
        return [RESEARCHER_CAUSE]
    return [*filter(None, causes), *([RESEARCHER_CAUSE] if typed_reason else [])]
