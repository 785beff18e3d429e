"""The participant's routes. A single URL renders the page that the stored progress selects."""

from typing import Any

from flask import Blueprint, abort, current_app, render_template, request
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Response

from study_app import languages
from study_app.audio_responses import send_page_media
from study_app.catalog.queries import find_study
from study_app.database import begin_write_transaction, open_connection
from study_app.languages import current_language
from study_app.participants import submission
from study_app.participants.records import find_participant, insert_trial
from study_app.participants.routes import cookies, enrollment, shared_computer, tokens, withdrawal
from study_app.participants.routes.admission import check_continuation
from study_app.participants.routes.error_language import activate_error_language
from study_app.participants.routes.participant_request import ParticipantRequest
from study_app.participants.submission import SubmissionResult, record_listening, submit_page
from study_app.schema.participant import Participant

blueprint = Blueprint("participant", __name__, url_prefix="/s/<slug:slug>")
blueprint.register_blueprint(withdrawal.blueprint)
blueprint.register_blueprint(shared_computer.blueprint)


def _get_study_path() -> str:
    return cookies.get_study_path((request.view_args or {})["slug"])


@blueprint.before_request
def validate_csrf_token() -> Response | None:
    if request.method != "POST":
        return None
    key, token = cookies.read_session().key, request.form.get("csrf_token", "")
    if key and tokens.is_matching_token(token, tokens.create_csrf_token(key)):
        return None
    if not key or request.blueprint != "participant.shared_computer":
        abort(400)
    # These forms replace the key, so the second request of a double click has an old token.
    return Response(b"", 303, {"Location": _get_study_path()})


@blueprint.after_request
def store_page_language(response: Response) -> Response:
    """Store the page's language for error pages, which cannot rely on the database."""
    is_page = response.status_code == 200 and response.mimetype == "text/html"
    if is_page and (language := current_language.get()) != languages.get_last_page_language():
        cookies.set_cookie(response, _get_study_path(), languages.LANGUAGE_COOKIE, language, None)
    return response


@blueprint.errorhandler(SQLAlchemyError)
def render_retry_page(error: SQLAlchemyError) -> tuple[str, int]:
    """Render the submitted answers as hidden fields of a retry form, without the database."""
    current_app.logger.error("The database failed: %s", str(error).splitlines()[0])
    activate_error_language((request.view_args or {})["slug"], may_query=False)
    return render_template("participant/retry.html"), 503


def _render_page(context: ParticipantRequest, result: SubmissionResult, **values: Any) -> Response:
    participant = result.participant
    page = submission.get_current_page(context.study.design, participant)
    token = tokens.create_page_token(page, participant)
    masked_id = tokens.toggle_id_mask(participant.id, token)
    media_url = f"{context.path}audio/{masked_id}/{participant.page_index}/{token}"
    return context.renderer.render_page(result, token, media_url, **values)


def _find_page_submitter(context: ParticipantRequest) -> Participant | None:
    """Return the participant if the form in this request is for the page that they are on."""
    participant = context.participant
    if participant is None or participant.status != "active":
        return None
    page = submission.get_current_page(context.study.design, participant)
    token, expected = request.form.get("_page", ""), tokens.create_page_token(page, participant)
    return participant if tokens.is_matching_token(token, expected) else None


def _is_blocked(connection: Connection, context: ParticipantRequest) -> bool:
    """Whether `show_page` would interpose a page, in which case nothing may be stored."""
    return context.has_outdated_consent or not context.may_continue(connection)


@blueprint.get("/")
def show_page(slug: str) -> Response:
    context = ParticipantRequest.load(slug)
    participant = context.participant
    if participant is None or context.is_other_participants_link:
        return enrollment.render_landing_page(context)
    if participant.status != "active":
        if context.is_unattended:
            return enrollment.render_landing_page(context)
        return context.expire_if_shared(context.renderer.render_ending(participant, context.access))
    if context.has_timed_out:
        with open_connection() as connection:
            refusal = check_continuation(connection, context.study, participant, context.now)
        if refusal:
            return context.renderer.render_notice(refusal, has_timed_out=True)
    if context.is_unattended:
        return context.renderer.render_template("participant/resume.html")
    if context.has_outdated_consent:
        response = context.renderer.render_consent(is_renewal=True, keep_draft=True)
        return context.expire_if_shared(response)
    is_repeated = request.query_string == b"repeated"
    return _render_page(context, SubmissionResult(participant), repeated=is_repeated)


@blueprint.post("/")
def submit_form(slug: str) -> Response:
    if "_page" not in request.form:
        return enrollment.submit_landing_form(slug)
    with begin_write_transaction() as connection:
        context = ParticipantRequest.find(connection, slug, lock=True)
        if (participant := _find_page_submitter(context)) is None:
            return context.redirect("?repeated")
        if _is_blocked(connection, context):
            return context.redirect()
        current_language.set(context.language)
        result = submit_page(context.study.design, participant, request.form, context.now)
        if result.trial:
            insert_trial(connection, participant, result.trial)
        if context.session.resumed_id and result.participant.status != "active":
            result.participant.completing_key = context.session.key
        if not result.errors:
            context.save_participant(connection, result.participant)
    return _render_page(context, result) if result.errors else context.redirect()


@blueprint.post("/listening")
def store_listening(slug: str) -> Response:
    """Record activity and the player's counts, which then survive a reload or another device."""
    with begin_write_transaction() as connection:
        context = ParticipantRequest.find(connection, slug, lock=True)
        participant = _find_page_submitter(context)
        if participant and not _is_blocked(connection, context):
            updated = record_listening(context.study.design, participant, request.form, context.now)
            context.save_participant(connection, updated)
    return Response(status=204)


@blueprint.get(f"/audio/<int(max={tokens.MAX_PARTICIPANT_ID}):masked_id>/<int:page_index>/<token>")
def send_media(slug: str, masked_id: int, page_index: int, token: str) -> Response:
    """Send a page's audio, authorized by `token`: some phones' media players omit cookies."""
    with open_connection() as connection:
        study = find_study(connection, slug) or abort(404)
        participant_id = tokens.toggle_id_mask(masked_id, token)
        participant = find_participant(connection, study, id=participant_id) or abort(404)
    reached_ids = dict(enumerate(participant.page_ids[: participant.page_index + 1]))
    page = study.design.timeline.get(reached_ids.get(page_index, "")) or abort(404)
    if not tokens.is_matching_token(token, tokens.create_page_token(page, participant)):
        abort(404)
    return send_page_media(page, participant)


@blueprint.get("/debrief")
def show_debrief(slug: str) -> Response:
    context = ParticipantRequest.load(slug)
    participant = context.participant
    is_allowed = context.access != "recruiter_id" and not context.is_unattended
    if participant is None or participant.status != "finished" or not is_allowed:
        return context.redirect()
    return context.expire_if_shared(context.renderer.render_debrief(participant))


@blueprint.get("/declined")
def show_declined(slug: str) -> Response:
    context = ParticipantRequest.load(slug)
    if context.participant and not context.is_other_participants_link:
        return context.redirect()
    return context.expire_if_shared(context.renderer.render_declined(context.link_recruiter_id))
