"""Take a study as a participant would. The preview's state lives in the researcher's session."""

import time
from dataclasses import replace
from random import Random

from flask import Blueprint, abort, redirect, request, session, url_for
from flask_wtf.csrf import generate_csrf
from werkzeug import Response

from study_app.audio_responses import send_page_media
from study_app.catalog.queries import Study
from study_app.languages import current_language
from study_app.participants.routes.rendering import PageRenderer
from study_app.participants.sequences import assign_sequence, assign_stimuli
from study_app.participants.submission import SubmissionResult, get_current_page, submit_page
from study_app.researcher.studies import get_study_or_404
from study_app.schema.participant import Participant, generate_seed

blueprint = Blueprint("preview", __name__, url_prefix="/studies/<slug:slug>/preview")

_EXAMPLE_ID = "preview"


def _load_participant(study: Study, number: int) -> Participant:
    """Return the previewing participant, on page `number`. The consent page, 0, starts anew."""
    design, state = study.design, session.get("preview", {})
    values = state.get("participant", {}) if state.get("slug") == study.slug else {}
    groups, languages = list(design.trial_counts), design.spec.languages
    # A reload can remove the group or the language of a preview in progress.
    if number == 0 or values.get("group") not in groups or values.get("language") not in languages:
        language = request.values.get("_language", current_language.get())
        group = request.values.get("group", values.get("group"))
        values = {
            "seed": generate_seed(),
            "language": language if language in languages else languages[0],
            "group": group if group in groups else groups[0],
        }
        session["preview"] = {"slug": study.slug, "participant": values}
    participant = Participant(study_id=study.id, withdrawal_code="X" * 16, **values)
    random = Random(participant.seed)
    assign_sequence(design, participant, None, random, [participant.group])
    if not participant.stimuli:
        assign_stimuli(design, participant, None, random)
    participant.page_id = dict(enumerate(participant.page_ids, 1)).get(number)
    return participant


def _store_participant(study: Study, participant: Participant) -> None:
    """Store only the answers that later pages depend on, since the session is a cookie."""
    page_types = study.design.page_types.values()
    names = {name for page_type in page_types for name in page_type.list_branching_answers()}
    values = {
        name: getattr(participant, name) for name in ("seed", "language", "group", "page_state")
    }
    values["answers"] = {name: participant.answers[name] for name in names & {*participant.answers}}
    session["preview"] = {"slug": study.slug, "participant": values}


def _find_adjacent_number(study: Study, participant: Participant, number: int, step: int) -> int:
    """Return the page number before or after `number`, past any block page that is skipped.

    Other skipped pages stay reachable, since other answers would display them.
    """
    pages = dict(enumerate((study.design.timeline[id] for id in participant.page_ids), 1))
    number += step
    while (page := pages.get(number)) and page.block and page.type.is_skipped(page, participant):
        number += step
    return number


@blueprint.route("/", methods=["GET", "POST"], defaults={"number": 0})
@blueprint.route("/<int:number>", methods=["GET", "POST"])
def show_page(slug: str, number: int) -> Response:
    """Consent is `number` 0. The thank-you page and the debrief follow the timeline."""
    study = get_study_or_404(slug)
    design, participant = study.design, _load_participant(study, number)
    ending_number = len(participant.page_ids) + 1
    if number > ending_number + 1:
        abort(404)
    links = {"dashboard": url_for("dashboard.studies.show_study", slug=slug)}
    for name, step in (("previous", -1), ("next", 1)):
        adjacent_number = _find_adjacent_number(study, participant, number, step)
        if 0 <= adjacent_number <= ending_number + 1:
            links[name] = url_for(".show_page", slug=slug, number=adjacent_number)
    path = url_for(".show_page", slug=slug, number=number)
    renderer = PageRenderer(design, participant.language, path, generate_csrf(), links)
    if number == 0:
        if request.method == "POST":
            return redirect(links["next"], 303)
        recruiter_id = design.spec.recruitment and _EXAMPLE_ID
        return renderer.render_consent(recruiter_id=recruiter_id, preview_group=participant.group)
    if number == ending_number:
        return renderer.render_ending(replace(participant, status="finished"))
    if number > ending_number:
        return renderer.render_debrief(participant)

    result = SubmissionResult(participant)
    if request.method == "POST":
        renderer.activate_language()
        result = submit_page(design, participant, request.form, time.time())
        # form.js resends a form whose response is no redirect, so this must change nothing.
        if result.participant.status == "screened_out":
            return renderer.render_ending(result.participant)
        if not result.errors:
            _store_participant(study, result.participant)
            next_number = result.participant.page_index + 1
            return redirect(url_for(".show_page", slug=slug, number=next_number), 303)
    attempt_index = get_current_page(design, participant).type.get_attempt_index(participant)
    token = f"{participant.seed}-{number}-{attempt_index}"
    media_url = url_for(".send_media", slug=slug, number=number, version=token)
    return renderer.render_page(result, token, media_url)


@blueprint.get("/<int:number>/audio/<version>")
def send_media(slug: str, number: int, version: str) -> Response:
    """`version` only keeps the browser from reusing another preview's audio."""
    study = get_study_or_404(slug)
    participant = _load_participant(study, number or abort(404))
    page = study.design.timeline.get(str(participant.page_id)) or abort(404)
    return send_page_media(page, participant)
