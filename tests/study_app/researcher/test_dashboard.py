import io
import json
import re
import time
import zipfile

import pytest
import segno
from sqlalchemy import select

from study_app.app import create_app
from study_app.database import open_connection
from study_app.models import metadata
from study_app.participants.overview import compute_overview
from study_app.participants.simulation import add_simulated_listeners
from study_app.settings import SiteSettings
from tests.study_app.researcher.actions import STUDY, upload_study, wait_for_job
from tests.study_app.support import PASSWORD, SQLITE_ONLY, Visitor, read_participants, write_study


def test_dashboard_uploads_study_and_controls_its_lifecycle(app, researcher, tmp_path):
    page = upload_study(researcher, write_study(tmp_path / "study", colour="<b>red</b>"))
    assert "study.toml, key colour: This key is unknown." in page.html
    assert str(tmp_path) not in page.html
    assert STUDY in upload_study(researcher, write_study(tmp_path / "study")).html
    for action, heading in [("open", "A study"), ("paused", "is paused"), ("closed", "has closed")]:
        researcher.submit_form(researcher.open_page(STUDY).find_form(action))
        assert heading in Visitor(app).open_page().heading

    assert (
        "Enter a number"
        in researcher.submit_form(researcher.page.find_form("quota"), quota="x").html
    )
    assert researcher.submit_form(researcher.page.find_form("quota"), quota="9").find_form(
        "quota"
    ).text_fields == {"quota": "9"}
    assert researcher.submit_form(researcher.page.find_form("copy")).url.endswith("/test-pilot/")
    assert (
        "to confirm" in researcher.submit_form(researcher.page.find_form("delete"), slug="no").html
    )
    assert (
        "test-pilot"
        not in researcher.submit_form(researcher.page.find_form("delete"), slug="test-pilot").html
    )


def test_preview_shows_every_page_without_database_writes(app, open_study, researcher):
    choice_question = {"name": "plays", "type": "choice", "text": "?", "options": ["Yes", "No"]}
    condition = {"question": "plays", "answers": ["Yes"]}
    conditional_question = {
        "name": "what",
        "type": "text",
        "text": "?",
        "when": "after",
        "show_if": condition,
    }
    open_study(questions=[choice_question, conditional_question])

    def read_all_rows():
        with open_connection() as connection:
            return [connection.execute(select(table)).all() for table in metadata.sorted_tables]

    expected_rows = read_all_rows()
    researcher.open_page(STUDY + "preview/")
    assert (
        researcher.fetch_response(researcher.advance_to("Piece 2").audio).mimetype == "audio/flac"
    )
    assert "Choose an answer" in researcher.submit_form(sweet=None).html
    assert researcher.submit_form().heading == "Last questions"
    assert researcher.submit_form().heading == "Thank you"
    assert read_all_rows() == expected_rows


def test_study_page_shows_participant_counts_and_mean_ratings(
    app, open_study, researcher, advance_clock
):
    study = open_study(tracks=2, tracks_per_participant=2)
    Visitor(app).advance_to("Piece 2")
    advance_clock(3600)
    for minutes, sweet in [(2, "7"), (4, "4"), (9, "1")]:
        visitor = Visitor(app)
        visitor.advance_to("What to do")
        advance_clock(60 * minutes - 20)
        visitor.advance_to("Piece 1")
        # Without a fixed response time, the machine's load would decide who is speeding.
        for _ in range(2):
            advance_clock(10)
            visitor.submit_form(sweet=sweet)
        visitor.finish_study()
    Visitor(app).advance_to("What to do")

    with open_connection() as connection:
        summary = compute_overview(connection, study, time.time())
    assert summary.status_counts == {"left": 1, "finished": 3, "active": 1}
    assert [(page.id, count) for page, count in summary.dropout_counts] == [("block_1/2", 1)]
    assert summary.flags == {"straight_lining": 1, "short_listening": 3}
    assert summary.minutes == pytest.approx([3, 4, 6.5], abs=0.2)
    assert [(track.participant_count, track.means) for track in summary.blocks[0].tracks] == [
        (3, [4, 1, 1, 1, 1])
    ] * 2
    text = " ".join(re.sub("<[^>]+>", " ", researcher.open_page(STUDY).html).split())
    for expected_text in (
        "Started 5 Active 1 Left early 1 Finished 3",
        "Piece 2 1",
        "Dish 0 3 4.0 1.0",
    ):
        assert expected_text in text


def test_dashboard_finds_excludes_includes_and_erases_participant(
    app, open_study, researcher, read_export
):
    open_study()
    add_simulated_listeners("test", 51, seed=1)
    code = read_participants()[0].code
    assert code not in researcher.open_page(STUDY + "participants/").html
    assert code in researcher.open_page(STUDY + "participants/?page=2").html
    page = researcher.open_page(STUDY + f"participants/?find={code.lower()}")
    assert "A simulated listener" in page.html
    assert f'<a href="{STUDY}participants/">Participants</a>' in page.html
    assert (
        "&lt;i&gt;Late" in researcher.submit_form(page.find_form("exclude"), reason="<i>Late").html
    )
    assert len(read_export("participants")) == 50
    researcher.submit_form(researcher.page.find_form("include"))
    assert len(read_export("participants")) == 51
    assert (
        "to confirm" in researcher.submit_form(researcher.page.find_form("erase"), sure=None).html
    )
    researcher.submit_form(researcher.page.find_form("erase"))
    assert researcher.open_page(page.url).status == 404


def test_export_jobs_omit_excluded_participants(
    app, open_study, researcher, run_seasoning, tmp_path
):
    open_study(tracks=8)
    add_simulated_listeners("test", 20, seed=1)
    run_seasoning("exclude", "test", read_participants()[0].code, "--reason", "A colleague")
    researcher.submit_form(researcher.open_page(STUDY).find_form("export"), all=None, format="zip")
    assert "Download the export" in wait_for_job(researcher).html
    archive = zipfile.ZipFile(io.BytesIO(researcher.fetch_response(STUDY + "export/file").data))
    assert len(archive.read("ratings.csv").splitlines()) == 1 + 19 * 4 * 5
    researcher.submit_form(
        researcher.open_page(STUDY).find_form("export"), all=None, format="psytoolkit"
    )
    wait_for_job(researcher)
    archive = zipfile.ZipFile(io.BytesIO(researcher.fetch_response(STUDY + "export/file").data))
    assert len(archive.read("data.csv").splitlines()) == 1 + 19
    run_seasoning(
        "analyze", "--study", "test", "--permutations", 99, "--no-report", "--out", tmp_path
    )
    assert json.loads((tmp_path / "results.json").read_bytes())["n_participants"] == 19


@SQLITE_ONLY
def test_links_and_cookies_derive_from_public_url(researcher, open_study, settings):
    open_study()
    public_url = "https://lab.example/music"
    app = create_app(SiteSettings(settings.instance, settings.database_url, public_url))
    visitor = Visitor(app)
    visitor.open_page("/music/dashboard/")
    visitor.submit_form(name="lab", password=PASSWORD)
    assert f'value="{public_url}/s/test/"' in visitor.open_page("/music" + STUDY).html
    expected = io.BytesIO()
    segno.make_qr(f"{public_url}/s/test/").save(expected, kind="svg", scale=8, light="white")
    assert visitor.fetch_response("/music" + STUDY + "qr.svg").data == expected.getvalue()

    visitor.open_page("/music/s/test/")
    assert visitor.advance_to("Piece 1").audio.startswith("/music/s/test/")
    assert all(
        url.startswith("/music/") for url in re.findall(r'(?:href|src)="(.*?)"', visitor.page.html)
    )
    visitor.finish_study()
    assert visitor.client.get_cookie("participant", path="/music/s/test/").secure
    assert visitor.client.get_cookie("researcher", path="/music/dashboard").secure


@SQLITE_ONLY
def test_study_page_explains_why_quota_blocks_enrollment(app, open_study, researcher):
    open_study(quota=1)
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    assert "hold the quota’s last places" in researcher.open_page(STUDY).html
    visitor.finish_study()
    assert "The quota is reached" in researcher.open_page(STUDY).html
