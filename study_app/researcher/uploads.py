"""Study uploads. A job loads the zip file, or reports its changes for confirmation."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from werkzeug import Response
from werkzeug.utils import secure_filename

from study_app.jobs import INPUT_DIRECTORY, Job, get_start_lock, list_jobs
from study_app.languages import gettext as _
from study_app.researcher.jobs import create_account_job
from study_app.researcher.navigation import get_home_url
from study_app.settings import get_site_settings

blueprint = Blueprint("uploads", __name__, url_prefix="/upload")

# No slug begins with an underscore.
_JOB_OWNER, _JOB_KIND = "_site", "upload"
# In a confirmed job's directory: the name of the job that applies the upload.
_SUCCESSOR_FILE = "successor"


def _find_job(name: str) -> Job | None:
    jobs = list_jobs(get_site_settings(), _JOB_OWNER, _JOB_KIND)
    return next((job for job in jobs if job.name == name), None)


def _require_job(name: str) -> Job:
    message = _("This upload is no longer kept. Upload the study again.")
    return _find_job(name) or abort(404, message)


def _get_successor_name(job: Job) -> str | None:
    file = job.directory / _SUCCESSOR_FILE
    return file.read_text("utf-8") if file.exists() else None


def _redirect_to_job(name: str) -> Response:
    return redirect(url_for(".show_status", name=name), 303)


def _start_loading(job: Job, *options: str) -> Response:
    (archive,) = job.input_directory.iterdir()
    source = f"{INPUT_DIRECTORY}/{archive.name}"
    job.start_command(get_site_settings(), "load", source, "--defer-confirmation", *options)
    return _redirect_to_job(job.name)


@blueprint.post("")
def receive_upload() -> Response:
    file = request.files.get("archive")
    if not file:
        flash(_("Choose a zip file first."), "error")
        return redirect(get_home_url(), 303)
    job = create_account_job(_JOB_OWNER, _JOB_KIND)
    job.input_directory.mkdir()
    file.save(job.input_directory / (secure_filename(file.filename or "")[-100:] or "study.zip"))
    return _start_loading(job)


@blueprint.get("/<name>")
def show_status(name: str) -> str | Response:
    job = _require_job(name)
    if successor_name := _get_successor_name(job):
        return _redirect_to_job(successor_name)
    return render_template("researcher/upload.html", job=job)


@blueprint.post("/<name>/confirm")
def confirm_upload(name: str) -> Response:
    with get_start_lock(get_site_settings()):
        job = _require_job(name)
        if job.status != "done" or not job.needs_confirmation or _get_successor_name(job):
            return _redirect_to_job(name)
        checksum = job.result["stored_checksum"]
        successor = create_account_job(_JOB_OWNER, _JOB_KIND)
        job.input_directory.rename(successor.input_directory)
        (job.directory / _SUCCESSOR_FILE).write_text(successor.name, "utf-8")
        return _start_loading(successor, "--confirmed-checksum", checksum)


@blueprint.post("/<name>/cancel")
def cancel_upload(name: str) -> Response:
    with get_start_lock(get_site_settings()):
        if job := _find_job(name):
            if not job.needs_confirmation or _get_successor_name(job):
                flash(_("The upload was already confirmed."), "error")
                return _redirect_to_job(name)
            job.delete_files()
    flash(_("The upload is discarded. The study is as it was."))
    return redirect(get_home_url(), 303)
