"""The stored records: a participant's progress, and an answered trial."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from analysis.core.export_schema import FLAG_SEPARATOR
from study_app.counterbalancing import Levels
from study_app.schema.blocks import Stimuli

Status = Literal["active", "finished", "screened_out", "withdrawn"]
Answer = str | int | float | list[str]

# No 0, 1, I, L, O or U: participants copy these codes by hand.
_CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"


def _generate_code(length: int) -> str:
    number, base = secrets.randbits(128), len(_CODE_ALPHABET)
    return "".join(_CODE_ALPHABET[number // base**index % base] for index in range(length))


def generate_session_key() -> str:
    return secrets.token_hex(16)


def generate_seed() -> int:
    return secrets.randbits(63)


def split_flags(stored_flags: str) -> list[str]:
    return stored_flags.split(FLAG_SEPARATOR) if stored_flags else []


def get_boot_time() -> float:
    """Return the wall-clock time at the monotonic clock's zero. It changes with a clock step."""
    return time.time() - time.monotonic()


@dataclass(kw_only=True)
class Participant:
    id: int = 0
    study_id: int
    status: Status = "active"
    # Their own sequence of timeline pages, and the current one, which is None once finished.
    page_ids: list[str] = field(default_factory=list)
    page_id: str | None = None
    group: str | None = None
    # Their group and rows of Latin squares, as the balance counts them.
    levels: Levels = field(default_factory=dict)
    # In a lab, where they sit.
    seat: int | None = None
    # The subset of participants within which their stimuli are balanced.
    stratum: str = ""
    # By block name. Empty until the first block page, so that early drop-outs reserve nothing.
    stimuli: dict[str, Stimuli] = field(default_factory=dict)
    is_counted_in_balance: bool = False
    stored_trial_count: int = 0
    # Values that page types keep between pages, such as the number of failed checks.
    page_state: dict[str, Any] = field(default_factory=dict)
    simulated: bool = False
    started_at: float = 0.0
    # When the last page was stored, which is when the current one could first be displayed.
    answered_at: float = 0.0
    seen_at: float = 0.0
    minutes: float = 0.0
    flags: str = ""
    exclusion: str | None = None
    # The value of their session cookie.
    key: str = field(default_factory=generate_session_key)
    # Their identifier in exports. The letter keeps spreadsheets from parsing it as a number.
    code: str | None = field(default_factory=lambda: "P" + _generate_code(10))
    withdrawal_code: str | None = field(default_factory=lambda: _generate_code(16))
    recruiter_id: str | None = None
    language: str
    consent: str = ""
    # Seeds their random orders and the answers to their listening checks. Never sent to them.
    seed: int = field(default_factory=generate_seed)
    # The player's counters on the current page.
    listening: dict[str, float] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    # Median response_s over the block trials; None until finished. Input of the speeding flag.
    median_response_s: float | None = None
    # Browser key of the session, resumed by recruiter ID, that submitted the last page.
    completing_key: str | None = None
    # SHA-256 of the private code, set on erasure so that a repeated withdrawal is recognised.
    withdrawal_code_hash: str | None = None
    # Kept only for recruited participants, whose payment depends on it.
    status_before_withdrawal: Status | None = None
    # Checksums of the texts accepted before `consent`, and when `consent` was accepted after them.
    earlier_consents: list[str] = field(default_factory=list)
    reconsented_at: float | None = None
    boot_time: float = field(default_factory=get_boot_time)
    # The `page_index` at which the server's clock was last found to have stepped back.
    clock_step_page: int | None = None

    @property
    def page_index(self) -> int:
        return len(self.page_ids) if self.page_id is None else self.page_ids.index(self.page_id)

    @property
    def flag_names(self) -> list[str]:
        return split_flags(self.flags)

    @property
    def is_usable(self) -> bool:
        return self.status == "finished" and self.exclusion is None

    def get_reported_status(self, inactivity_cutoff: float) -> str:
        """Return `status`, or "left" if active but last seen before `inactivity_cutoff`."""
        has_timed_out = self.status == "active" and self.seen_at < inactivity_cutoff
        return "left" if has_timed_out else self.status

    def update_page_state(self, **values: Any) -> None:
        """Replace `page_state` with an updated copy, since copies of the record share it."""
        self.page_state = self.page_state | values


@dataclass
class Trial:
    # Index in the participant's order of stored trials, from 1.
    position: int
    page_type: str
    # See `PageType.get_trial_number`.
    number: int
    # None outside the blocks: for practice and checks.
    block: str | None
    stimuli: list[str]
    # By field name, in the order displayed.
    answers: dict[str, Any]
    listened_s: float
    plays: int
    response_s: float
    correct: bool | None = None
    # How the trial was presented, such as the sample served or the order of options.
    details: dict[str, Any] = field(default_factory=dict)
