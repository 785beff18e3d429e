"""A study directory's file names, limits, slugs and wide layout, which all packages use."""

import re
import unicodedata
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

STUDY_FILE = "study.toml"
TRACKS_FILE = "tracks.csv"
MAX_TRACKS = 1000
MAX_POINTS = 1001
# A scale with more points than this is a slider.
MAX_BUTTONS = 11
# A text must fit in one cell of an exported workbook.
MAX_TEXT_LENGTH = 30_000
SLUG_PATTERN = r"[a-z0-9][a-z0-9_-]{0,59}"
SLUG_REMEDY = "Use up to 60 lower-case letters, digits, hyphens or underscores."
# Prefix of the placeholder consent text of a new or imported study.
CONSENT_PLACEHOLDER = "REPLACE THIS"

# age_1 and grid_2; age:1 and grid:2; age and grid_2.
HeaderStyle = Literal["underscore", "colon", "bare"]


def make_slug(name: str) -> str:
    """Return `name` as a slug, which is empty if `name` has no Latin letter or digit."""
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return re.sub("[^a-z0-9_]+", "-", ascii_name).strip("-_")[:60]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class WideColumn(StrictModel):
    """A column of PsyToolkit's wide table. Item 0 has no suffix; with no source it is blank."""

    label: str
    item: int = Field(default=1, ge=0)
    track: str | None = None
    practice: int | None = None
    scale: str | None = None
    question: str | None = None
    # Set if the track is in several blocks, or with `response`.
    block: str | None = None
    # Identifies a response that is no rating, in terms that the block's task defines.
    response: str | None = None
    # For a multiple-choice question: the option that this column encodes as 1 or 0.
    option: int | None = None
    # Whether the column holds the participant's random code instead of a recruiter ID.
    participant: bool = False
    # The value written for each point, from the lowest, if it differs from the point.
    written: list[float] = []


class WideLayout(StrictModel):
    headers: HeaderStyle = "underscore"
    columns: list[WideColumn] = []
