"""Render the participant's pages. The researcher's preview uses the same code."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Literal

from flask import current_app, request
from markupsafe import Markup, escape
from werkzeug import Response
from werkzeug.datastructures import MultiDict

from study_app import languages
from study_app.catalog.design import Design
from study_app.languages import gettext as _
from study_app.pages.fields import render_blank_field
from study_app.participants import submission
from study_app.participants.quality import COMPLETED_OUTCOMES, get_earned_outcome
from study_app.participants.routes.cookies import SEAT_COOKIE
from study_app.participants.submission import SubmissionResult, get_current_page
from study_app.schema.participant import Participant
from study_app.schema.recruitment import PLATFORM_NAMES, Outcome, get_completion_redirect

# "completing_session": resumed by recruiter ID, and submitted the last page.
# "recruiter_id": knows only the ID, which may have been guessed.
type Access = Literal["owner", "completing_session", "recruiter_id"]


@lru_cache
def _format_player_messages(cache_key: Hashable) -> Markup:
    """Return player.js's texts as JSON. `cache_key` is `languages.get_cache_key()`."""
    messages = {
        "play": _("Play"),
        "pause": _("Pause"),
        "playAgain": _("Play again"),
        "retry": _("Try again"),
        "loading": _("Loading…"),
        "required": _("Listen before you go on."),
        "optional": _("Press Play to listen."),
        "ready": _("You can go on when ready."),
        "playsLeft": _("Plays left:"),
        "networkError": _("The audio didn’t play. Check your connection."),
        "deviceError": _(
            "The audio didn’t play on this device. Connect speakers or headphones, "
            "or try another browser."
        ),
        "refused": _("The audio didn’t play: the browser blocked it."),
    }
    return escape(json.dumps(messages, ensure_ascii=False))


@dataclass(frozen=True)
class PageRenderer:
    design: Design
    language: str
    # The URL path to which forms are posted, and the prefix of the other pages' paths.
    path: str
    csrf_token: str = ""
    # In a preview, its links: "dashboard", "previous" and "next".
    preview: Mapping[str, str] | None = None

    def activate_language(self) -> None:
        languages.current_language.set(self.language)
        languages.current_study_strings.set(self.design.strings)

    def render_template(
        self, name: str, status: int = 200, *, keep_draft: bool = False, **values: Any
    ) -> Response:
        """Without `keep_draft`, the browser may delete its unsent answers to other pages."""
        self.activate_language()
        spec = self.design.spec
        platform = spec.recruitment and PLATFORM_NAMES.get(spec.recruitment.platform)
        values = {"errors": {}, "form": {}, "platform": platform} | values
        values["storage_prefix"] = f"{self.preview['dashboard'] if self.preview else self.path} "
        if self.preview:
            primary = languages.get_primary_subtag(self.language)
            is_translated = primary in languages.INTERFACE_LANGUAGES
            values["preview_language"] = primary if is_translated else "en"
        # On a shared computer, any page may be in front of the next participant.
        is_progress = "page" in values or "ending" in values
        values["discards_drafts"] = not keep_draft and (is_progress or spec.shared_computer)
        html = current_app.jinja_env.get_template(name).render(vars(self), spec=spec, **values)
        return Response(html, status, content_type="text/html; charset=utf-8")

    def render_notice(self, reason: str, status: int = 200, **values: Any) -> Response:
        name = "participant/notice.html"
        return self.render_template(name, status, keep_draft=True, reason=reason, **values)

    def render_consent(self, **values: Any) -> Response:
        consent = self.design.consent
        checksum = consent.checksums[self.language]
        if "seat_field" not in values:
            self.activate_language()
            seat = request.args.get("seat") or request.cookies.get(SEAT_COOKIE, "")
            values["seat_field"] = consent.bind_seat_field(MultiDict({"_seat": seat}))
        return self.render_template(consent.template, checksum=checksum, **values)

    def render_page(
        self, result: SubmissionResult, token: str, media_url: str, **values: Any
    ) -> Response:
        """Render the current page of `result.participant`, with any errors of `result`."""
        self.activate_language()
        participant = result.participant
        page = get_current_page(self.design, participant)
        if result.form is None:
            fields = page.type.build_fields(page, participant).items()
            form = [render_blank_field(name, field) for name, field in fields]
        else:
            form = [field.render() for field in result.form]
        players, clips = [], page.type.list_audio(page, participant)
        for index, suffix in enumerate(submission.list_player_suffixes(clips)):
            url = f"{media_url}?clip={index}" if index else media_url
            state = (participant.listening.get(n + suffix) or 0 for n in submission.PLAYER_LIMITS)
            players.append({"url": url, "suffix": suffix, "state": " ".join(map(str, state))})
        return self.render_template(
            page.type.template,
            participant=participant,
            page=page,
            token=token,
            errors=result.errors,
            labels={field.name: field.label for field in form},
            field_html=[field.html for field in form],
            has_slider=any(field.is_slider for field in form),
            players=players,
            images=page.type.list_images(page, participant),
            media_url=media_url,
            playback=page.type.get_playback(page),
            player_messages=_format_player_messages(languages.get_cache_key()),
            **page.type.get_template_values(page, participant),
            **values,
        )

    def render_ending(
        self, participant: Participant, access: Access = "owner", **values: Any
    ) -> Response:
        self.activate_language()
        earned = get_earned_outcome(self.design, participant)
        is_withdrawn = participant.status == "withdrawn"
        # In order of precedence. Withdrawal never hides failed checks or a screen-out, and
        # `finished` is the fallback for every participant who completed all pages.
        outcomes: list[Outcome] = [earned] if earned and earned != "finished" else []
        if is_withdrawn:
            outcomes.append("withdrawn")
        if earned in COMPLETED_OUTCOMES:
            outcomes.append("finished")
        redirect, is_withheld = None, False
        if recruitment := self.design.spec.recruitment:
            redirect = get_completion_redirect(recruitment, outcomes, participant.recruiter_id)
            # Only Prolific's IDs are known to be unguessable.
            is_guessable = access == "recruiter_id" and recruitment.platform != "prolific"
            is_withheld = is_guessable and redirect is not None
        page_types = self.design.page_types.values()
        reasons = (page_type.explain_screen_out(participant) for page_type in page_types)
        ending = {
            "access": access,
            "is_withdrawn": is_withdrawn,
            "is_completed": earned in COMPLETED_OUTCOMES,
            "completion_redirect": None if is_withheld else redirect,
            "is_redirect_withheld": is_withheld,
            "private_code": participant.withdrawal_code if access == "owner" else None,
            "screen_out_reason": next(filter(None, reasons), None),
        }
        return self.render_template("participant/ending.html", ending=ending, **values)

    def render_declined(self, recruiter_id: str | None) -> Response:
        recruitment = self.design.spec.recruitment
        redirect = recruitment and get_completion_redirect(recruitment, ["declined"], recruiter_id)
        name = "participant/declined.html"
        return self.render_template(name, completion_redirect=redirect, recruiter_id=recruiter_id)

    def render_debrief(self, participant: Participant) -> Response:
        names = {name for trial in chain(*participant.stimuli.values()) for name in trial}
        # Sorted, so that the order doesn't reveal which piece is which.
        credits = sorted({self.design.tracks_by_name[name].credit for name in names} - {""})
        return self.render_template("participant/debrief.html", credits=credits)
