"""The keys of study.toml that belong to no page type. docs/study-file.md documents all keys."""

from typing import Annotated, Literal

from pydantic import Field

from analysis.core.study_files import SLUG_PATTERN, SLUG_REMEDY, StrictModel, WideLayout
from study_app.schema.blocks import BlockSpec
from study_app.schema.keys import Identifier, Text, require_pattern
from study_app.schema.recruitment import Recruitment

MAX_TRIALS_PER_PARTICIPANT = 200
MAX_QUOTA = 10_000_000
# Like every `Text`, these may change once responses exist.
UNLOCKED_KEYS = (
    *("languages", "quota", "quota_by", "abandon_after_minutes", "max_under_way"),
    *("shared_computer", "synthetic_audio", "recruitment", "psytoolkit"),
)

type Slug = Annotated[str, require_pattern(SLUG_PATTERN, SLUG_REMEDY)]
type Language = Annotated[
    str,
    require_pattern(
        "[a-z]{2,3}(-[A-Z][a-z]{3})?(-([A-Z]{2}|[0-9]{3}))?",
        'Use a language code such as "en", "pt-BR" or "zh-Hant", in that letter case.',
    ),
]


class Listening(StrictModel):
    min_fraction: float = Field(default=1.0, ge=0, le=1)
    max_plays: int | None = Field(default=None, ge=1, le=100)
    normalize_lufs: float | None = Field(default=None, ge=-50, le=-5)


class ExclusionRules(StrictModel):
    faster_than_minutes: float | None = Field(default=None, gt=0)


class StudySpec(StrictModel):
    """A page type subclasses this, and its sections, to add keys."""

    slug: Slug
    title: Text
    debrief: Text | None = None
    languages: list[Language] = Field(default=["en"], min_length=1, max_length=12)
    synthetic_audio: bool = False
    tracks_per_participant: int | None = Field(default=None, ge=1, le=MAX_TRIALS_PER_PARTICIPANT)
    assignment: Literal["balanced", "random"] = "balanced"
    groups: list[Identifier] = Field(default=[], max_length=50)
    block_order: Literal["fixed", "shuffled", "counterbalanced"] = "fixed"
    balance_by: list[Literal["group", "language"]] = ["group"]
    abandon_after_minutes: float = Field(default=30.0, gt=0)
    quota: int | None = Field(default=None, ge=1, le=MAX_QUOTA)
    quota_by: list[Literal["group", "language"]] = []
    max_under_way: int = Field(default=2000, ge=1, le=1_000_000)
    shared_computer: bool = False
    listening: Listening = Listening()
    blocks: list[BlockSpec] = Field(default=[], max_length=MAX_TRIALS_PER_PARTICIPANT)
    exclude: ExclusionRules = ExclusionRules()
    recruitment: Recruitment | None = None
    psytoolkit: WideLayout = WideLayout()

    @property
    def main_language(self) -> str:
        return self.languages[0]
