"""File names, columns and definitions of the export directory. The codebook is built from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from analysis.core.names import canonicalize_name
from analysis.core.quality_rules import FLAG_DEFINITIONS

RATINGS = "ratings.csv"
PARTICIPANTS = "participants.csv"
TRACKS = "tracks.csv"
EXCLUSIONS = "exclusions.csv"
OTHER_TRIALS = "other_trials.csv"
# Only for studies with such blocks. Their page types describe their columns.
CHOICES = "choices.csv"
PAIRED_COMPARISONS = "paired_comparisons.csv"
CONSENTS = "consents.csv"
WORDINGS = "wordings.csv"
CODEBOOK = "codebook.csv"
STUDY = "study.json"
# PsyToolkit format only: the wide table and its column layout.
WIDE = "data.csv"
WIDE_LAYOUT = "data_columns.json"

FLAG_SEPARATOR = ";"
CONDITIONS = ("matched", "random", "adversarial")

_PARTICIPANT_DEFINITION = "Random code of the participant."
_LISTENING_COLUMNS = {
    "listened_s": "Seconds of audio played, replays included.",
    "plays": "Times that the clip was started from its beginning.",
    "response_s": "Seconds from the previous page's answer to this one's, breaks included.",
}
TRIAL_COLUMNS = {
    "participant": _PARTICIPANT_DEFINITION,
    "block": "The block that the trial belongs to.",
    "position": "Position of the trial among all of this participant's, from 1.",
    **_LISTENING_COLUMNS,
}

# participants.csv also has a column per question, and tracks.csv a target column per scale.
COLUMNS = {
    RATINGS: {
        "participant": _PARTICIPANT_DEFINITION,
        "track": "The track, as in tracks.csv.",
        "scale": "The rating scale.",
        "rating": "The point chosen.",
        "position": "Place of the track in this participant's order, from 1.",
        **_LISTENING_COLUMNS,
        "scale_position": "Place of the scale on the page, from 1.",
        "block": TRIAL_COLUMNS["block"],
    },
    PARTICIPANTS: {
        "participant": _PARTICIPANT_DEFINITION,
        "status": "finished, active, left or screened_out.",
        "simulated": "1 for a simulated listener, 0 for a person.",
        "excluded": "1 if excluded (exclusions.csv says why). `analyze` keeps a finisher with 0.",
        "flagged": "1 if there is any flag. A flag removes nobody.",
        "flags": (
            "Separated by semicolons: the name of a question whose answer is flagged, or "
            + "; ".join(f"{flag} ({definition})" for flag, definition in FLAG_DEFINITIONS.items())
            + "."
        ),
        "failed_checks": "Attention checks failed.",
        "headphone_score": "Right answers of 6 in the last headphone test; empty without one.",
        "language": "Language in which the study was taken.",
        "consent": "The consent text accepted, as in consents.csv.",
        "consented_at": "When consent was given and the study began (UTC).",
        "finished_at": "When the last page was stored (UTC).",
        "minutes": "Minutes from consent to the last page answered; empty if unknown.",
        "headphone_attempts": "Attempts at the headphone test; empty without one.",
        "earlier_consents": "Texts accepted before `consent`, in order, separated by semicolons.",
        "reconsented_at": "When `consent` was accepted, if after an earlier text (UTC).",
        "wording_version": "The versions in wordings.csv that they saw, separated by semicolons.",
        "group": "The group that they were assigned to; empty in a study without groups.",
    },
    TRACKS: {
        "track": "The track's name in the study.",
        "label": "Its name for reports.",
        "credit": "Artist, title and licence.",
        "duration_s": "Length in seconds.",
        "loudness_lufs": "Integrated loudness as played (ITU-R BS.1770).",
        "sha256": "Checksum of the audio as played.",
        "condition": "The track's condition. Only in studies with conditions.",
    },
    EXCLUSIONS: {
        "participant": _PARTICIPANT_DEFINITION,
        "reason": "Why they are excluded. A reason from a declared rule begins with 'Rule:'.",
    },
    OTHER_TRIALS: {
        "participant": _PARTICIPANT_DEFINITION,
        "kind": "practice, attention, headphones or sound_check.",
        "number": "Which trial of that kind, from 1. A second headphone test begins at 7.",
        "scale": "The rating scale, or `choice` or `preference` for those tasks' practice.",
        "answer": "The answer given.",
        "correct": "1 if the trial was passed or the expected option chosen, 0 if not; else empty.",
        **_LISTENING_COLUMNS,
        "block": "The block, for a trial of a practice block.",
        "track": "Its track, or both tracks of a pair, separated by a semicolon.",
    },
    CONSENTS: {
        "consent": "Checksum that names this text.",
        "language": "Its language.",
        "text": "The consent text as shown.",
    },
    WORDINGS: {
        "version": "Number of this version of the study's texts, from 1. The last is current.",
        "key": "Which text this is, named as in study.toml.",
        "language": "Its language.",
        "text": "The text as shown.",
        "replaced_at": "When a reload replaced this version (UTC); empty for the current one.",
    },
}

# A question may have one of these names, and then keeps it: see `get_participant_headers`.
RENAMABLE_COLUMNS = (
    *("headphone_attempts", "earlier_consents", "reconsented_at", "wording_version", "group"),
)
SITE_PREFIX = "site:"
ANSWER_PREFIX = "answer:"


def get_participant_headers(names: Iterable[str], question_names: Iterable[str]) -> dict[str, str]:
    """Map the site's column `names` of participants.csv to headers that no question has."""
    used_names = set(map(canonicalize_name, question_names))
    return {name: SITE_PREFIX + name if name in used_names else name for name in names}


def get_answer_flag(question_name: str) -> str:
    """Return the flag that the question's `flag_if` raises, which no built-in flag equals."""
    return ANSWER_PREFIX + question_name if question_name in FLAG_DEFINITIONS else question_name


@dataclass(frozen=True)
class StudyMetadata:
    """Contents of study.json: the settings that an analysis needs in addition to the tables."""

    slug: str
    title: str
    scales: list[str]
    lowest_point: int
    highest_point: int
    tracks_per_participant: int
    min_fraction: float
    synthetic_audio: bool
    # Question name -> number, choice, multiple, text, long_text or likert.
    questions: dict[str, str]
    # Counts of participants omitted from the tables: active, left, screened_out, withdrawn.
    not_exported: dict[str, int]
    format: int = 1
    # Question name -> the answers that flag a participant.
    flag_if: dict[str, list[str]] = field(default_factory=dict)
    groups: list[str] = field(default_factory=list)
    # For each block that is not practice: name, task, groups, tracks, and the task's own keys.
    blocks: list[dict[str, Any]] = field(default_factory=list)
    # For each grid question: name, lowest_point, highest_point, items (name, reverse) and
    # subscales (name, items, score, min_answered). Items and subscales are in `questions` too.
    grids: list[dict[str, Any]] = field(default_factory=list)
