"""Views for the study list, a study's live overview, and its lifecycle actions."""

import time
from urllib.parse import urlsplit

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from werkzeug import Response

from analysis.core.errors import InputError, Problem
from study_app.catalog.queries import State, Study, find_study, list_studies
from study_app.database import begin_snapshot, open_connection
from study_app.jobs import Job, list_jobs
from study_app.languages import gettext as _
from study_app.participants.overview import compute_overview, count_statuses
from study_app.participants.removal import forget_recruiter_ids
from study_app.participants.routes.admission import check_enrollment
from study_app.schema.recruitment import build_recruiting_link
from study_app.settings import get_site_settings
from study_app.studies import lifecycle
from study_app.studies.archive import MAX_UPLOAD_BYTES
from study_app.studies.review import find_placeholders
from study_app.translations.strings import find_missing_strings

blueprint = Blueprint("studies", __name__)


def get_study_or_404(slug: str) -> Study:
    with open_connection() as connection:
        return find_study(connection, slug) or abort(404)


def get_participation_url(study: Study) -> str:
    return f"{get_site_settings().public_url or request.url_root.rstrip('/')}/s/{study.slug}/"


def find_latest_report(slug: str) -> Job | None:
    jobs = list_jobs(get_site_settings(), slug, "analysis")
    return next((job for job in jobs if job.status == "done"), None)


def _redirect_to_study(slug: str, message: str) -> Response:
    flash(message)
    return redirect(url_for(".show_study", slug=slug), 303)


@blueprint.get("/")
def show_studies() -> str:
    with open_connection() as connection:
        now = time.time()
        rows = [(s, count_statuses(connection, s, now)) for s in list_studies(connection)]
    return render_template("researcher/studies.html", rows=rows, max_upload_bytes=MAX_UPLOAD_BYTES)


@blueprint.get("/studies/<slug:slug>/")
def show_study(slug: str) -> str:
    with begin_snapshot() as connection:
        study = find_study(connection, slug) or abort(404)
        study_overview = compute_overview(connection, study, time.time())
        refusal_reason = check_enrollment(connection, study, time.time())
    link, recruitment = get_participation_url(study), study.design.spec.recruitment
    return render_template(
        "researcher/study.html",
        study=study,
        overview=study_overview,
        refusal_reason=refusal_reason,
        link=build_recruiting_link(recruitment, link) if recruitment else link,
        is_local_link=urlsplit(link).hostname in ("127.0.0.1", "localhost", "::1"),
        report=find_latest_report(slug),
        placeholder_keys=[problem.key for problem in find_placeholders(study.design)],
        missing_strings=find_missing_strings(
            study.design.spec.languages, study.design.translations
        ),
    )


@blueprint.post("/studies/<slug:slug>/state/<any(open, paused, closed):state>")
def change_state(slug: str, state: State) -> Response:
    stored_state = get_study_or_404(slug).state
    if stored_state not in (state, request.form.get("shown_state", stored_state)):
        message = _("The study’s state had changed meanwhile, so nothing was done.")
        raise InputError(Problem(message))
    lifecycle.set_state(slug, state)
    messages = {
        "open": _("The study is open."),
        "paused": _("The study is paused. Those who have begun can finish."),
        "closed": _("The study is closed. Those who are under way now can finish."),
    }
    return _redirect_to_study(slug, messages[state])


@blueprint.post("/studies/<slug:slug>/quota")
def change_quota(slug: str) -> Response:
    quota = request.form.get("quota", type=int)
    if quota is None and request.form.get("quota", "").strip():
        raise InputError(Problem(_("Enter a number.")))
    lifecycle.set_quota(slug, quota)
    return _redirect_to_study(slug, _("The quota is saved."))


@blueprint.post("/studies/<slug:slug>/copy")
def copy_study(slug: str) -> Response:
    # The second request of a double click finds the existing copy.
    study = lifecycle.copy_study(slug, request.form.get("slug", "").strip().lower(), exist_ok=True)
    return _redirect_to_study(study.slug, _("This is the copy: a draft with no participants."))


@blueprint.post("/studies/<slug:slug>/forget-ids")
def delete_recruiter_ids(slug: str) -> Response:
    if not request.form.get("sure"):
        raise InputError(Problem(_("Tick the box to confirm.")))
    forget_recruiter_ids(slug)
    return _redirect_to_study(slug, _("The recruiter IDs are deleted."))


@blueprint.post("/studies/<slug:slug>/delete")
def delete_study(slug: str) -> Response:
    if request.form.get("slug", "").strip() != slug:
        raise InputError(Problem(_("Type the study’s short name to confirm.")))
    # The second request of a double click finds the study deleted.
    lifecycle.delete_study(slug, missing_ok=True)
    flash(_("The study is deleted."))
    return redirect(url_for(".show_studies"), 303)
