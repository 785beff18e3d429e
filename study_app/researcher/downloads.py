"""Downloads: exports, reports, the payment list, the study directory and the QR code."""

import io
import re
import tempfile
import zipfile
from pathlib import Path
from typing import IO

import segno
from flask import Blueprint, abort, render_template, request, send_file, url_for
from markupsafe import escape
from werkzeug import Response

from analysis.core.staging import list_files
from study_app.export.files import write_payments
from study_app.jobs import Job
from study_app.languages import gettext as _
from study_app.researcher.jobs import find_requested_job
from study_app.researcher.studies import find_latest_report, get_participation_url, get_study_or_404
from study_app.settings import get_site_settings
from study_app.studies import STARTER_DIRECTORY
from study_app.studies.archive import pack_study

blueprint = Blueprint("downloads", __name__)

_REPORT_FILE = "report.html"
# A report is one file with its styles and figures inline, and no script.
_REPORT_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}


# Elements that can't contain a link, then any other tag.
_MARKUP_PATTERN = r"<(style|svg|title|a|summary)\b.*?</\1>|<[^>]*>"


def _add_links(html: str, slug: str, job: Job) -> str:
    """Convert the file names in the report `html` to download links, and add navigation."""
    names = [name for name in _list_output_files(job) if name != _REPORT_FILE]
    file_urls = {n: url_for(".send_analysis_file", slug=slug, name=n, job=job.name) for n in names}

    def render_link(match: re.Match[str]) -> str:
        name = match[2]
        return f'<a href="{escape(file_urls[name])}">{name}</a>' if name else match[0]

    name_pattern = "|".join(map(re.escape, file_urls))
    pattern = rf"{_MARKUP_PATTERN}|(?<![\w./-])({name_pattern})(?![\w-])"
    html = re.sub(pattern, render_link, html, flags=re.DOTALL)
    zip_url = url_for(".send_analysis_archive", slug=slug, job=job.name)
    links = render_template("researcher/_report_files.html", file_urls=file_urls, zip_url=zip_url)
    study_url = url_for("dashboard.studies.show_study", slug=slug)
    back_link = f'<p><a href="{escape(study_url)}">Back to the study</a></p>'
    html = html.replace("</header>", f"{back_link}</header>", 1)
    return html.replace("</main>", f"{links}</main>", 1)


def _require_success(job: Job | None) -> Job:
    if job is None or job.status != "done":
        abort(404, _("There is no current result. Start it again from the study’s page."))
    return job


def _require_analysis(slug: str) -> Job:
    if "job" in request.args:
        return _require_success(find_requested_job(slug, "analysis"))
    return _require_success(find_latest_report(slug))


def _list_output_files(job: Job) -> list[str]:
    return [name for name in list_files(job.output_directory) if not name.startswith(".")]


def _send_attachment(source: Path | IO[bytes], name: str) -> Response:
    if not isinstance(source, Path):
        source.seek(0)
    response = send_file(source, as_attachment=True, download_name=name, etag=False, max_age=0)
    response.headers["Cache-Control"] = "no-store"
    return response


def _send_zipped_directory(directory: Path, name: str) -> Response:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(directory.rglob("[!.]*")):
            archive.write(file, file.relative_to(directory))
    return _send_attachment(stream, name)


@blueprint.get("/studies/<slug:slug>/export/file")
def send_export(slug: str) -> Response:
    job = _require_success(find_requested_job(slug, "export"))
    directory, file_names = job.output_directory, _list_output_files(job)
    # The file name distinguishes an export made with --all.
    name_suffix = "-all" if "--all" in job.arguments else ""
    if len(file_names) > 1:
        return _send_zipped_directory(directory, f"{slug}-psytoolkit{name_suffix}.zip")
    file = directory / file_names[0]
    return _send_attachment(file, f"{file.stem}{name_suffix}{file.suffix}")


@blueprint.get("/studies/<slug:slug>/analysis/report")
def send_report(slug: str) -> Response:
    job = _require_analysis(slug)
    html = _add_links((job.output_directory / _REPORT_FILE).read_text("utf-8"), slug, job)
    return Response(html, headers=_REPORT_HEADERS, mimetype="text/html")


@blueprint.get("/studies/<slug:slug>/analysis/files")
def send_analysis_archive(slug: str) -> Response:
    return _send_zipped_directory(_require_analysis(slug).output_directory, f"{slug}-analysis.zip")


@blueprint.get("/studies/<slug:slug>/analysis/files/<path:name>")
def send_analysis_file(slug: str, name: str) -> Response:
    job = _require_analysis(slug)
    if name not in _list_output_files(job):
        abort(404)
    return _send_attachment(job.output_directory / name, Path(name).name)


@blueprint.get("/starter.zip")
def send_starter_study() -> Response:
    return _send_zipped_directory(STARTER_DIRECTORY, "my-study.zip")


@blueprint.get("/studies/<slug:slug>/payments.csv")
def send_payments(slug: str) -> Response:
    stream = io.BytesIO()
    write_payments(get_study_or_404(slug).slug, stream)
    return _send_attachment(stream, f"{slug}-payments.csv")


@blueprint.get("/studies/<slug:slug>/folder.zip")
def send_study_archive(slug: str) -> Response:
    design = get_study_or_404(slug).design
    stream = tempfile.TemporaryFile(dir=get_site_settings().instance)  # noqa: SIM115 (sending closes it)
    pack_study(design, stream)
    return _send_attachment(stream, f"{slug}.zip")


@blueprint.get("/studies/<slug:slug>/qr.svg")
def send_qr_code(slug: str) -> Response:
    stream, url = io.BytesIO(), get_participation_url(get_study_or_404(slug))
    segno.make_qr(url).save(stream, kind="svg", scale=8, light="white")
    return Response(stream.getvalue(), mimetype="image/svg+xml")
