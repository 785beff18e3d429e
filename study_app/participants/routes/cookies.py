"""The cookies that associate a browser with a participant of one study."""

import re
from dataclasses import dataclass
from typing import Any

from flask import request
from werkzeug import Response

from study_app.catalog.queries import Study
from study_app.settings import get_site_settings

SESSION_COOKIE = "participant"
# The session that another recruiter ID's link displaced, until that ID enrolls or resumes.
SUSPENDED_SESSION_COOKIE = "previous_participant"
# The seat that was last entered in this browser, which the next participant is offered.
SEAT_COOKIE = "seat"
COOKIE_MAX_AGE_SECONDS = 365 * 24 * 3600
_COOKIE_VALUE = re.compile(r"([0-9a-f]{32})(?:\.((?:[0-9a-f]{2})+))?")


@dataclass(frozen=True)
class BrowserSession:
    """A session owns the participant whose `key` it holds, unless `resumed_id` is set.

    A session resumed by recruiter ID has a key of its own. `resumed_id` needs no signature:
    anyone who knows or guesses an ID may resume it, so such a session is never shown a secret.
    """

    key: str = ""
    resumed_id: str | None = None


def get_study_path(slug: str) -> str:
    return f"{request.script_root}/s/{slug}/"


def read_session(cookie_name: str = SESSION_COOKIE) -> BrowserSession:
    """Return a session with an empty `key` if the cookie is missing or malformed."""
    match = _COOKIE_VALUE.fullmatch(request.cookies.get(cookie_name, ""))
    if match is None:
        return BrowserSession()
    resumed_id = match[2] and bytes.fromhex(match[2]).decode(errors="replace").replace("\0", "")
    return BrowserSession(match[1], resumed_id)


def set_cookie(response: Response, path: str, name: str, value: str, max_age: int | None) -> None:
    # SameSite=Strict would drop the cookie on arrival from a recruiter's site.
    options: dict[str, Any] = {"secure": get_site_settings().uses_https, "samesite": "Lax"}
    response.set_cookie(name, value, max_age, path=path, httponly=True, **options)


def write_session(
    response: Response,
    study: Study,
    session: BrowserSession,
    suspended_session: BrowserSession | None = None,
) -> Response:
    """Store `session` in the browser, and store or delete the suspended session."""
    max_age = None if study.design.spec.shared_computer else COOKIE_MAX_AGE_SECONDS
    for name, stored in ((SESSION_COOKIE, session), (SUSPENDED_SESSION_COOKIE, suspended_session)):
        if stored:
            suffix = f".{stored.resumed_id.encode().hex()}" if stored.resumed_id else ""
            set_cookie(response, get_study_path(study.slug), name, stored.key + suffix, max_age)
        elif name in request.cookies:
            set_cookie(response, get_study_path(study.slug), name, "", max_age=0)
    return response
