"""Dashboard actions for tests, performed through the test client."""

import io
import re
import shutil
from contextlib import chdir
from html import unescape
from pathlib import Path

from study_app.jobs import Job, _run_job
from study_app.settings import get_site_settings
from tests.study_app.support import PASSWORD, Visitor

STUDY = "/dashboard/studies/test/"


def log_in(app, name="lab", password=PASSWORD, visitor=None):
    visitor = visitor or Visitor(app)
    visitor.open_page("/dashboard/")
    visitor.submit_form(name=name, password=password)
    return visitor


def wait_for_job(researcher, url=None):
    """Run the jobs that `defer_jobs` left waiting, and reload `url` (default: the current page)."""
    jobs_directory = get_site_settings().jobs_directory
    for arguments_file in sorted(jobs_directory.glob("*/*/*/job.json")):
        if Job(arguments_file.parent).is_pending:
            with chdir(arguments_file.parent):
                _run_job(jobs_directory / "queue.lock")
    page = researcher.open_page(url or researcher.page.url)
    assert "Working…" not in page.html
    return page


def upload_study(researcher, directory):
    archive = Path(shutil.make_archive(directory, "zip", directory.parent, directory.name))
    form = researcher.open_page("/dashboard/").find_form("upload")
    researcher.submit_form(form, archive=(io.BytesIO(archive.read_bytes()), "-my study.zip"))
    return wait_for_job(researcher)


def get_link(page, text):
    return unescape(re.search(rf'href="([^"]*)">{text}', page.html)[1])
