"""Routes that switch participants in one browser, for `shared_computer = true`."""

import math
from dataclasses import replace

from flask import Blueprint, abort, request
from werkzeug import Response

from study_app.database import begin_write_transaction
from study_app.languages import current_language
from study_app.languages import gettext as _
from study_app.participants.removal import find_by_private_code
from study_app.participants.routes.cookies import BrowserSession, write_session
from study_app.participants.routes.enrollment import resume_participant
from study_app.participants.routes.participant_request import ParticipantRequest
from study_app.schema.participant import generate_session_key

blueprint = Blueprint("shared_computer", __name__)

_CODE_FORM = "participant/resume_by_code.html"


def _require_shared_computer(context: ParticipantRequest) -> ParticipantRequest:
    return context if context.spec.shared_computer else abort(404)


def _is_in_progress(context: ParticipantRequest) -> bool:
    participant = context.participant
    return participant is not None and participant.status == "active" and not context.is_unattended


@blueprint.get("/next")
def confirm_next_participant(slug: str) -> Response:
    context = _require_shared_computer(ParticipantRequest.load(slug))
    if not _is_in_progress(context):
        return context.redirect()
    values = {"private_code": context.private_code, "shows_code": "later" in request.args}
    template = "participant/next_participant.html"
    response = context.renderer.render_template(template, 200, keep_draft=True, **values)
    return context.expire_if_shared(response)


@blueprint.post("/next")
def start_next_participant(slug: str) -> Response:
    with begin_write_transaction() as connection:
        context = _require_shared_computer(ParticipantRequest.find(connection, slug, lock=True))
        if context.participant and _is_in_progress(context):
            if "confirmed" not in request.form:
                return context.redirect("next")
            # Time them out now, which frees their tracks and their quota slot.
            seen_at = math.floor(context.inactivity_cutoff) - 1
            context.save_participant(connection, replace(context.participant, seen_at=seen_at))
    return write_session(context.redirect(), context.study, BrowserSession(generate_session_key()))


@blueprint.get("/continue")
def show_code_form(slug: str) -> Response:
    context = _require_shared_computer(ParticipantRequest.load(slug))
    if not context.session.key:
        return context.redirect()
    return context.renderer.render_template(_CODE_FORM, recruiter_id=context.link_recruiter_id)


@blueprint.post("/continue")
def resume_by_private_code(slug: str) -> Response:
    with begin_write_transaction() as connection:
        context = _require_shared_computer(ParticipantRequest.find(connection, slug))
        private_code = request.form.get("code", "")
        participant = find_by_private_code(connection, context.study, private_code, lock=True)
        if participant and participant.status == "active":
            response = resume_participant(connection, context, participant)
            return write_session(response, context.study, BrowserSession(participant.key))
    current_language.set(context.language)
    errors = {"code": _("No unfinished session has this code.")}
    return context.renderer.render_template(_CODE_FORM, errors=errors, form=request.form)
