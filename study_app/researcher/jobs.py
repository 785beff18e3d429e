"""Views that start export and analysis jobs and show their status."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask_login import current_user
from werkzeug import Response

from study_app.jobs import OUTPUT_DIRECTORY, Job, create_job, get_start_lock, list_jobs
from study_app.researcher.studies import find_latest_report, get_study_or_404
from study_app.settings import get_site_settings

blueprint = Blueprint("jobs", __name__)


def create_account_job(owner: str, kind: str) -> Job:
    return create_job(get_site_settings(), owner, kind, current_user.name) or abort(429)


def find_requested_job(slug: str, kind: str) -> Job | None:
    """Return the job that the `job` parameter names or, by default, the account's latest."""
    jobs = list_jobs(get_site_settings(), slug, kind)
    if "job" in request.args:
        return next((job for job in jobs if job.name == request.args["job"]), None)
    return next((job for job in jobs if job.account == current_user.name), None)


@blueprint.post("/studies/<slug:slug>/<any(analysis, export):kind>")
def start_job(slug: str, kind: str) -> Response:
    get_study_or_404(slug)
    arguments = ["analyze", "--study", slug]
    if kind == "export":
        requested_format = request.form.get("format")
        file_format = requested_format if requested_format in ("xlsx", "psytoolkit") else "zip"
        arguments = ["export", slug, "--format", file_format, *["--all"] * ("all" in request.form)]
    arguments += ["--out", OUTPUT_DIRECTORY]
    with get_start_lock(get_site_settings()):
        # The second request of a double click reuses the first one's job.
        jobs = list_jobs(get_site_settings(), slug, kind)
        pending_jobs = (job for job in jobs if job.is_pending and job.account == current_user.name)
        if (job := next((job for job in pending_jobs if job.arguments == arguments), None)) is None:
            job = create_account_job(slug, kind)
            job.start_command(get_site_settings(), *arguments)
    return redirect(url_for(".show_status", slug=slug, kind=kind, job=job.name), 303)


@blueprint.get("/studies/<slug:slug>/<any(analysis, export):kind>")
def show_status(slug: str, kind: str) -> str:
    return render_template(
        "researcher/job.html",
        study=get_study_or_404(slug),
        kind=kind,
        job=find_requested_job(slug, kind),
        last_report=find_latest_report(slug) if kind == "analysis" else None,
    )
