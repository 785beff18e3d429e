"""The context of a participant's request: study, participant, session and language."""

import math
import time
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlencode

from flask import abort, request
from sqlalchemy import Connection
from werkzeug import Response

from study_app.catalog.queries import Study, find_study
from study_app.database import open_connection
from study_app.languages import current_study_strings, get_request_language
from study_app.participants import records
from study_app.participants.records import find_participant, find_study_and_participant
from study_app.participants.routes import cookies, tokens
from study_app.participants.routes.admission import check_continuation
from study_app.participants.routes.cookies import SESSION_COOKIE, BrowserSession, read_session
from study_app.participants.routes.rendering import Access, PageRenderer
from study_app.schema.participant import Participant
from study_app.schema.recruitment import read_link_recruiter_id
from study_app.schema.spec import StudySpec


@dataclass
class ParticipantRequest:
    study: Study
    # The participant whom `session` owns or has resumed.
    participant: Participant | None
    session: BrowserSession
    now: float = field(default_factory=lambda: time.time())

    def __post_init__(self) -> None:
        current_study_strings.set(self.study.design.strings)

    @classmethod
    def find(
        cls, connection: Connection, slug: str, cookie: str = SESSION_COOKIE, *, lock: bool = False
    ) -> Self:
        session = read_session(cookie)
        if session.resumed_id:
            study = find_study(connection, slug) or abort(404)
            columns = {"recruiter_id": session.resumed_id}
            return cls(study, find_participant(connection, study, lock=lock, **columns), session)
        match, participant = find_study_and_participant(connection, slug, session.key, lock=lock)
        return cls(match or find_study(connection, slug) or abort(404), participant, session)

    @classmethod
    def load(cls, slug: str) -> Self:
        with open_connection() as connection:
            return cls.find(connection, slug)

    @property
    def spec(self) -> StudySpec:
        return self.study.design.spec

    @property
    def inactivity_cutoff(self) -> float:
        return records.get_inactivity_cutoff(self.study, self.now)

    @property
    def path(self) -> str:
        return cookies.get_study_path(self.study.slug)

    @property
    def link_recruiter_id(self) -> str | None:
        recruitment = self.spec.recruitment
        return read_link_recruiter_id(recruitment, request.query_string) if recruitment else None

    @property
    def is_other_participants_link(self) -> bool:
        """Whether the URL carries a recruiter ID that differs from the session's."""
        participant = self.participant
        return bool(participant and self.link_recruiter_id not in (None, participant.recruiter_id))

    @property
    def has_timed_out(self) -> bool:
        return self.participant is not None and self.participant.seen_at < self.inactivity_cutoff

    @property
    def is_unattended(self) -> bool:
        """Whether the participant has timed out on a shared computer, so anyone may be asking."""
        return self.spec.shared_computer and self.has_timed_out

    @property
    def access(self) -> Access:
        """How the request identifies `participant`. Only the owner is shown the private code."""
        if not (self.session.resumed_id or self.is_unattended or self.is_other_participants_link):
            return "owner"
        has_completed = self.participant and self.participant.completing_key == self.session.key
        return "completing_session" if has_completed else "recruiter_id"

    @property
    def private_code(self) -> str | None:
        participant = self.participant
        return participant.withdrawal_code if participant and self.access == "owner" else None

    @property
    def language(self) -> str:
        participant = None if self.is_other_participants_link else self.participant
        if participant and participant.language in self.spec.languages:
            return participant.language
        return get_request_language(self.spec.languages)

    @property
    def renderer(self) -> PageRenderer:
        csrf_token = tokens.create_csrf_token(self.session.key)
        return PageRenderer(self.study.design, self.language, self.path, csrf_token)

    @property
    def has_outdated_consent(self) -> bool:
        checksum = self.study.design.consent.checksums[self.language]
        return self.participant is not None and self.participant.consent != checksum

    @property
    def timeout_seconds(self) -> int:
        return math.ceil(60 * self.spec.abandon_after_minutes)

    def may_continue(self, connection: Connection) -> bool:
        """Whether `participant` is active and admitted. The result holds until the commit."""
        participant = self.participant
        if participant is None or participant.status != "active" or self.is_unattended:
            return False
        return not check_continuation(connection, self.study, participant, self.now, lock=True)

    def save_participant(self, connection: Connection, updated: Participant) -> None:
        """Replace `participant`, which must have been read with a lock, by `updated`."""
        assert self.participant
        records.save_participant(connection, self.study, self.participant, updated, self.now)

    def redirect(self, location: str = "", **query: str | None) -> Response:
        """Redirect to `location` under the study's path, omitting empty values of `query`."""
        encoded = urlencode({name: value for name, value in query.items() if value})
        return Response(b"", 303, {"Location": self.path + location + (encoded and f"?{encoded}")})

    def expire_if_shared(self, response: Response, min_seconds: int = 0) -> Response:
        """On a shared computer, make the page navigate to the study's link at the timeout."""
        if self.spec.shared_computer:
            seconds = self.timeout_seconds
            if self.participant and not self.is_unattended:
                seconds = math.ceil(self.participant.seen_at - self.inactivity_cutoff)
            response.headers["Refresh"] = f"{max(seconds + 1, min_seconds)}; url={self.path}"
        return response
