"""Uploads, exports and analyses, with several accounts and tabs."""

import io
import json
import re
import zipfile
from html import unescape

from study_app.jobs import list_jobs
from study_app.participants.simulation import add_simulated_listeners
from study_app.researcher.accounts import set_password
from tests.study_app.researcher.actions import STUDY, get_link, log_in, upload_study, wait_for_job
from tests.study_app.support import PASSWORD, SQLITE_ONLY, Visitor, read_participants, write_study

pytestmark = SQLITE_ONLY


def test_each_export_job_has_a_separate_download_url(app, open_study, researcher, run_seasoning):
    open_study()
    add_simulated_listeners("test", 3, seed=1)
    run_seasoning("exclude", "test", read_participants()[0].code, "--reason", "A colleague")
    set_password("colleague", PASSWORD)
    colleague_visitor = log_in(app, "colleague")
    form = researcher.open_page(STUDY).find_form("export")
    usable_url = researcher.submit_form(form, all=None, format="zip").url
    assert researcher.submit_form(form, all=None, format="zip").url == usable_url
    all_url = colleague_visitor.submit_form(
        colleague_visitor.open_page(STUDY).find_form("export"), format="zip"
    ).url
    wait_for_job(researcher, all_url)

    def download_export(url):
        response = researcher.fetch_response(url)
        rows = zipfile.ZipFile(io.BytesIO(response.data)).read("participants.csv").splitlines()
        return response.headers["Content-Disposition"].partition("=")[2], len(rows) - 1

    links = [get_link(wait_for_job(researcher, url), "Download") for url in (usable_url, all_url)]
    assert [download_export(url) for url in (*links, STUDY + "export/file")] == [
        ("test-export.zip", 2),
        ("test-export-all.zip", 3),
        ("test-export.zip", 2),
    ]


def test_analysis_report_links_its_files_and_persists_until_data_change(
    open_study, researcher, run_seasoning, settings
):
    open_study(tracks=8)
    add_simulated_listeners("test", 12, seed=1)
    run_seasoning("exclude", "test", read_participants()[0].code, "--reason", "A colleague")
    form = researcher.open_page(STUDY).find_form("analysis")
    researcher.submit_form(form)
    report_url = get_link(wait_for_job(researcher), "Read the report")
    report = researcher.fetch_response(STUDY + "analysis/report")
    assert "simulated" in report.text
    assert "A colleague" not in report.text
    assert "A colleague" in researcher.fetch_response(STUDY + "analysis/files/left_out.csv").text
    assert "script-src" not in report.headers["Content-Security-Policy"]
    archive = zipfile.ZipFile(io.BytesIO(researcher.fetch_response(STUDY + "analysis/files").data))
    assert json.loads(archive.read("results.json"))["n_participants"] == 11

    body, _, file_list = researcher.open_page(report_url).html.partition('<section id="files">')
    links = dict(re.findall(r'<a href="([^"]*/files/[^"]*)">(.*?)</a>', body))
    assert {"profiles.csv", "results.json"} < set(links.values())
    unlinked_text = re.sub(r"<a .*?</a>|<[^>]*>", "", body)
    assert not re.findall(r"figures/\w+\.pdf", unlinked_text)
    assert ".svg</a>" in file_list
    (job,) = list_jobs(settings, "test", "analysis")
    for url, name in links.items():
        assert (
            researcher.fetch_response(unescape(url)).data
            == (job.directory / "out" / name).read_bytes()
        )
    assert researcher.fetch_response(STUDY + "analysis/files/../job.json").status_code == 404

    status_url = researcher.submit_form(form).url
    assert get_link(researcher.page, "Report of") == report_url
    list_jobs(settings, "test", "analysis")[0].delete_files()
    assert get_link(researcher.open_page(status_url), "Report of") == report_url
    assert researcher.fetch_response(report_url).status_code == 200

    run_seasoning("include", "test", read_participants()[0].code)
    assert researcher.fetch_response(STUDY + "analysis/report").status_code == 404


def test_job_page_shows_latest_complete_progress_event(open_study, researcher, settings):
    open_study()
    url = researcher.submit_form(researcher.open_page(STUDY).find_form("export")).url
    (job,) = list_jobs(settings, "test", "export")
    events = [{"stage": "Writing", "completed_count": count, "total_count": 9} for count in (1, 4)]
    lines = "".join(json.dumps({"progress": event}) + "\n" for event in events)
    (job.directory / "events.jsonl").write_text(lines + '{"progress": {"sta', "utf-8")
    assert "Writing: 4 of 9" in researcher.open_page(url).html


def test_upload_requires_confirmation_to_replace_study(
    app, open_study, researcher, settings, tmp_path
):
    open_study()
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    unrelated_directory = write_study(
        tmp_path / "other", title="<Film>", consent="Other rules.", seconds=0.6
    )
    page = upload_study(researcher, unrelated_directory)
    for expected in ("a different study?", "&lt;Film&gt;", "1 unfinished", "has other audio"):
        assert expected in page.html
    for _ in range(2):
        assert "is as it was" in researcher.submit_form(page.find_form("cancel")).html
    assert visitor.open_page().heading.startswith("Piece 1")

    form = upload_study(researcher, unrelated_directory).find_form("confirm")
    assert researcher.submit_form(form).url == researcher.submit_form(form).url
    assert "Go to the study" in wait_for_job(researcher).html
    assert "Loaded test" in researcher.page.html
    assert "Other rules." in visitor.open_page().html
    assert not list(settings.jobs_directory.rglob("*.zip"))


def test_confirmation_is_invalid_after_stored_design_changes(
    app, open_study, researcher, run_seasoning, tmp_path
):
    open_study()
    page = upload_study(researcher, write_study(tmp_path / "uploaded", title="A listening test"))
    assert "Update test?" in page.html
    run_seasoning("load", write_study(tmp_path / "edited", consent="A colleague’s terms."))
    researcher.submit_form(page.find_form("confirm"))
    assert "The consent text changes" in wait_for_job(researcher).html
    assert Visitor(app).open_page().heading == "A study"
