"""Recruiter IDs and completion links for platforms such as Prolific and SONA."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import parse_qsl, quote

from analysis.core.study_files import StrictModel
from study_app.schema.keys import require_pattern

type Outcome = Literal["finished", "failed_checks", "screened_out", "withdrawn", "declined"]
type Link = Annotated[
    str, require_pattern(r"https?://[^\s/]+\S*", "Give an address that begins https://.")
]
type Code = Annotated[str, require_pattern(r"[\w-]{1,100}", "Use letters, digits and hyphens.")]

PLATFORM_NAMES = {"prolific": "Prolific", "sona": "SONA"}
_PROLIFIC_COMPLETION_URL = "https://app.prolific.com/submissions/complete?cc={code}"
_PLACEHOLDERS = {"prolific": "{{%PROLIFIC_PID%}}", "sona": "%SURVEY_CODE%"}
# Covers base64 and e-mail addresses. Unreplaced placeholders contain one of {}[]<>%$#.
_ID_PATTERN = re.compile(r"[\w+/-][\w.@+/=:|~*!-]{0,199}")
# Participants who are asked for their Prolific ID often paste their Prolific address.
_TYPED_ID_PATTERNS = {
    "prolific": r"(\w{24})(@email\.prolific\.com)?",
    "sona": r"(\d+)",
    "other": "(.+)",
}
# SONA provides its completion link with XXXX where the code belongs.
_ID_IN_LINK = re.compile(r"\{id\}|%SURVEY_CODE%|(?<==)XXXX(?=&|$)")
_SURVEY_CODE_VALUE = re.compile(r"(?<=[?&]survey_code=)[^&#]*")


class Recruitment(StrictModel):
    platform: Literal["prolific", "sona", "other"]
    id_parameter: Code | None = None
    codes: dict[Outcome, Code] = {}
    links: dict[Outcome, Link] = {}

    @property
    def parameter(self) -> str:
        return self.id_parameter or ("PROLIFIC_PID" if self.platform == "prolific" else "id")


@dataclass(frozen=True)
class CompletionRedirect:
    code: str | None
    link: str | None


def normalize_recruiter_id(recruitment: Recruitment, text: str) -> str | None:
    """Return the ID in `text`, or None if invalid, such as an unreplaced placeholder."""
    text = text.strip().lower() if recruitment.platform == "prolific" else text.strip()
    return text if _ID_PATTERN.fullmatch(text) else None


def read_form_recruiter_id(recruitment: Recruitment, form: Mapping[str, str]) -> str | None:
    """Read the ID in `form`. A typed ID must match the platform's format, to avoid collisions."""
    if "_typed_id" not in form:
        return normalize_recruiter_id(recruitment, form.get("_id", ""))
    typed_id = normalize_recruiter_id(recruitment, form["_typed_id"]) or ""
    match = re.fullmatch(_TYPED_ID_PATTERNS[recruitment.platform], typed_id)
    return match[1] if match else None


def read_link_recruiter_id(recruitment: Recruitment, query: bytes) -> str | None:
    """Read the recruiter ID from `query`. The site's own links pass it as `_id`."""
    # A platform that appends its parameters to a link that has some leaves a second "?".
    text = query.decode(errors="replace").replace("?", "&")
    if recruitment.platform == "other":
        # An ID has no spaces, so "+" is an unescaped base64 character.
        text = text.replace("+", "%2B")
    names = (recruitment.parameter.lower(), "_id")
    values = (value for name, value in parse_qsl(text) if name.lower() in names)
    ids = (normalize_recruiter_id(recruitment, value) for value in values)
    return next(filter(None, ids), None)


def build_recruiting_link(recruitment: Recruitment, link: str) -> str:
    """Return `link` with the query parameter and placeholder that the platform fills in."""
    return f"{link}?{recruitment.parameter}={_PLACEHOLDERS.get(recruitment.platform, '{ID}')}"


def fill_recruiter_id(link: str, recruiter_id: str) -> str:
    """Replace each supported ID placeholder in `link` with `recruiter_id`."""
    return _ID_IN_LINK.sub(quote(recruiter_id, safe=""), link)


def get_completion_redirect(
    recruitment: Recruitment, outcomes: Sequence[Outcome], recruiter_id: str | None
) -> CompletionRedirect | None:
    """Return the code and link of the first of `outcomes` that has either."""
    configured = recruitment.codes | recruitment.links
    outcome = next((outcome for outcome in outcomes if outcome in configured), None)
    if outcome is None:
        return None
    code, link = recruitment.codes.get(outcome), recruitment.links.get(outcome)
    if link and recruitment.platform == "sona":
        # A stored design may have a placeholder that `load` refuses.
        link = _SURVEY_CODE_VALUE.sub("{id}", link)
    if link and _ID_IN_LINK.search(link):
        # Without an ID, the link would credit nobody.
        link = fill_recruiter_id(link, recruiter_id) if recruiter_id else None
    if not link and code and recruitment.platform == "prolific":
        link = _PROLIFIC_COMPLETION_URL.format(code=code)
    return CompletionRedirect(code, link) if code or link else None
