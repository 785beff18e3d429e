"""Withdrawal with the private code, from any browser."""

from dataclasses import replace

from flask import Blueprint, request
from werkzeug import Response

from study_app.database import open_connection
from study_app.languages import current_language
from study_app.languages import gettext as _
from study_app.participants.records import find_participant
from study_app.participants.removal import withdraw_by_private_code
from study_app.participants.routes import tokens
from study_app.participants.routes.cookies import BrowserSession, write_session
from study_app.participants.routes.participant_request import ParticipantRequest
from study_app.schema.participant import generate_session_key

blueprint = Blueprint("withdrawal", __name__)


def _render_form(context: ParticipantRequest, errors: dict[str, str]) -> Response:
    response = context.renderer.render_template(
        "participant/withdraw.html",
        keep_draft=True,
        private_code=context.private_code,
        is_resumed=bool(context.participant and context.session.resumed_id),
        recruiter_id=context.link_recruiter_id,
        errors=errors,
        form=request.form,
    )
    return context.expire_if_shared(response)


@blueprint.get("/withdraw")
def show_form(slug: str) -> Response:
    context = ParticipantRequest.load(slug)
    if context.session.key:
        return _render_form(context, {})
    context.session = BrowserSession(generate_session_key())
    return write_session(_render_form(context, {}), context.study, context.session)


@blueprint.post("/withdraw")
def withdraw_participant(slug: str) -> Response:
    context = ParticipantRequest.load(slug)
    if context.is_unattended and "_prefilled" in request.form:
        return context.redirect()
    participant_id = withdraw_by_private_code(context.study, request.form.get("code", ""))
    if participant_id is None:
        current_language.set(context.language)
        error = _(
            "No answers are stored under this code. Check it, unless you have used it before."
        )
        return _render_form(context, {"code": error})
    # A receipt confirms on reload too, without giving this browser the participant's session.
    receipt = tokens.create_withdrawal_receipt(context.session.key, participant_id)
    return context.redirect("withdrawn", receipt=receipt, _language=context.language)


@blueprint.get("/withdrawn")
def show_confirmation(slug: str) -> Response:
    context = ParticipantRequest.load(slug)
    max_age_seconds = context.timeout_seconds if context.spec.shared_computer else None
    receipt = request.args.get("receipt", "")
    participant_id = tokens.read_withdrawal_receipt(context.session.key, receipt, max_age_seconds)
    with open_connection() as connection:
        participant = find_participant(connection, context.study, id=participant_id or 0)
    if participant is None or participant.status != "withdrawn":
        return context.redirect()
    is_own_session = context.participant is None or context.participant.id == participant.id
    response = context.renderer.render_ending(participant, keep_draft=not is_own_session)
    return replace(context, participant=None).expire_if_shared(response)
