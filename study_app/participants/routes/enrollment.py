"""Enrollment, consent renewal, and resumption by recruiter ID."""

from contextlib import suppress
from dataclasses import replace

from flask import request
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError
from werkzeug import Response

from study_app.database import begin_write_transaction, open_connection
from study_app.languages import current_language
from study_app.languages import gettext as _
from study_app.participants.records import enroll_participant, find_participant, save_participant
from study_app.participants.routes import admission, cookies, tokens
from study_app.participants.routes.address_limit import record_client_address
from study_app.participants.routes.admission import check_continuation
from study_app.participants.routes.cookies import BrowserSession, write_session
from study_app.participants.routes.participant_request import ParticipantRequest
from study_app.schema.participant import Participant, generate_session_key
from study_app.schema.recruitment import read_form_recruiter_id

RETRY_SECONDS = 60
# A short `abandon_after_minutes` must not interrupt someone who is reading the consent text.
MIN_LANDING_PAGE_SECONDS = 1800


def render_landing_page(context: ParticipantRequest) -> Response:
    """Render the page for a request without a matching participant. Performs no database write.

    A session that has a participant is replaced, so that their pages become unreachable.
    """
    study, recruiter_id = context.study, context.link_recruiter_id
    needs_session = context.participant is not None or not context.session.key
    session = BrowserSession(generate_session_key()) if needs_session else context.session
    anonymous_context = ParticipantRequest(study, None, session)
    with open_connection() as connection:
        has_suspended_session = cookies.read_session(cookies.SUSPENDED_SESSION_COOKIE).key
        if context.participant is None and recruiter_id and has_suspended_session:
            suspended = context.find(connection, study.slug, cookies.SUSPENDED_SESSION_COOKIE)
            if suspended.participant and suspended.participant.recruiter_id == recruiter_id:
                return write_session(context.redirect(), study, suspended.session)
        response = _render_for_recruiter_id(connection, anonymous_context, recruiter_id)
    if recruiter_id:
        anonymous_context.expire_if_shared(response, MIN_LANDING_PAGE_SECONDS)
    if not needs_session:
        return response
    is_suspended = context.participant is not None and not context.spec.shared_computer
    suspended_session = context.session if is_suspended else None
    return write_session(response, study, session, suspended_session)


def _render_for_recruiter_id(
    connection: Connection, context: ParticipantRequest, recruiter_id: str | None
) -> Response:
    study, renderer = context.study, context.renderer
    participant = recruiter_id and find_participant(connection, study, recruiter_id=recruiter_id)
    if not participant:
        refusal = admission.check_enrollment(connection, study, context.now, renderer.language)
    elif participant.status == "active":
        refusal = check_continuation(connection, study, participant, context.now)
    else:
        return renderer.render_ending(participant, access="recruiter_id")
    if refusal:
        return renderer.render_notice(refusal, recruiter_id=recruiter_id)
    if participant:
        return renderer.render_template("participant/resume.html", recruiter_id=recruiter_id)
    return renderer.render_consent(recruiter_id=recruiter_id)


def submit_landing_form(slug: str) -> Response:
    """Process the consent form or the resume form."""
    # On PostgreSQL both requests of a double click can reach the insert, so retry once.
    with suppress(IntegrityError), begin_write_transaction() as connection:
        return _submit_landing_form(connection, slug)
    with begin_write_transaction() as connection:
        return _submit_landing_form(connection, slug)


def _submit_landing_form(connection: Connection, slug: str) -> Response:
    context = ParticipantRequest.find(connection, slug, lock=True)
    study, recruitment = context.study, context.spec.recruitment
    recruiter_id = read_form_recruiter_id(recruitment, request.form) if recruitment else None
    is_resume_form = "_consent_text" not in request.form
    has_recruiter_id = recruiter_id is not None or "_typed_id" in request.form
    is_same_id = context.participant and context.participant.recruiter_id == recruiter_id
    if context.participant and (is_same_id or not has_recruiter_id):
        if is_resume_form:
            return resume_participant(connection, context, context.participant)
        return _renew_consent(connection, context, context.participant)

    # The key is taken if another tab has enrolled. A derived one is the same for a double click.
    key = context.session.key
    if context.participant:
        key = tokens.sign_message(f"key {key} {recruiter_id}")
    participant = None
    if recruiter_id:
        participant = find_participant(connection, study, lock=True, recruiter_id=recruiter_id)
    if participant is None and not is_resume_form:
        context.participant = None
        return _enroll_participant(connection, context, key, recruiter_id)
    if participant and participant.key == key:
        return write_session(context.redirect(), study, BrowserSession(key))
    if participant and participant.status == "active" and is_resume_form:
        response = resume_participant(connection, context, participant)
        return write_session(response, study, BrowserSession(key, recruiter_id))
    return context.redirect(_id=recruiter_id, _language=request.form.get("_language"))


def resume_participant(
    connection: Connection, context: ParticipantRequest, participant: Participant
) -> Response:
    """Reset the timeout of `participant` (locked by the caller) if admitted, and redirect."""
    study, now = context.study, context.now
    is_active = participant.status == "active"
    if is_active and not check_continuation(connection, study, participant, now, lock=True):
        save_participant(connection, study, participant, replace(participant, seen_at=now), now)
    return context.redirect()


def _renew_consent(
    connection: Connection, context: ParticipantRequest, participant: Participant
) -> Response:
    study, now = context.study, context.now
    if not (context.has_outdated_consent and context.may_continue(connection)):
        return context.redirect()
    current_language.set(context.language)
    if errors := study.design.consent.find_errors(request.form, context.language):
        return context.renderer.render_consent(is_renewal=True, keep_draft=True, errors=errors)
    renewed = replace(
        participant,
        consent=study.design.consent.checksums[context.language],
        # `consent` is blank after the study was replaced by an unrelated one.
        earlier_consents=[*participant.earlier_consents, *filter(None, [participant.consent])],
        reconsented_at=now,
        language=context.language,
        seen_at=now,
    )
    context.save_participant(connection, renewed)
    return context.redirect()


def _enroll_participant(
    connection: Connection, context: ParticipantRequest, key: str, recruiter_id: str | None
) -> Response:
    study, renderer, now = context.study, context.renderer, context.now
    open_groups = admission.reserve_enrollment(connection, study, now, renderer.language)
    if not open_groups:
        # The next GET explains the refusal, or finds that a double click took the last slot.
        return context.redirect(_id=recruiter_id, _language=renderer.language)
    current_language.set(renderer.language)
    errors = {}
    if context.spec.recruitment and recruiter_id is None:
        errors["_typed_id"] = _("Enter your whole participant ID, exactly as you were given it.")
    seat_field = study.design.consent.bind_seat_field(request.form)
    if seat_field and not seat_field.validate(None):
        errors[seat_field.name] = seat_field.errors[0]
    if errors := errors | study.design.consent.find_errors(request.form, context.language):
        values = {"errors": errors, "form": request.form, "seat_field": seat_field}
        response = renderer.render_consent(recruiter_id=recruiter_id, **values)
        return context.expire_if_shared(response, MIN_LANDING_PAGE_SECONDS)
    if admission.is_rate_limited(connection, study, now):
        response = renderer.render_notice("crowded", 429, recruiter_id=recruiter_id)
        response.headers["Retry-After"] = str(RETRY_SECONDS)
        return context.expire_if_shared(response, MIN_LANDING_PAGE_SECONDS)
    participant = Participant(
        study_id=study.id,
        seat=seat_field.data if seat_field else None,
        key=key,
        recruiter_id=recruiter_id,
        language=renderer.language,
        consent=study.design.consent.checksums[renderer.language],
    )
    participant.started_at = participant.answered_at = participant.seen_at = now
    enroll_participant(connection, study, participant, open_groups)
    record_client_address(participant.id)
    response = write_session(context.redirect(), study, BrowserSession(key))
    if seat := participant.seat:
        max_age = cookies.COOKIE_MAX_AGE_SECONDS
        cookies.set_cookie(response, context.path, cookies.SEAT_COOKIE, str(seat), max_age)
    return response
