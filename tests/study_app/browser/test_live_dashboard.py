"""The dashboard in a browser: live updates, double clicks, session expiry and server restarts."""

import http.client
import os
import shutil

import pytest
from playwright.sync_api import expect

from study_app.researcher.accounts import end_sessions, set_password
from study_app.studies.lifecycle import set_state
from tests.study_app.browser.actions import PRODUCTION_SERVER, click_and_navigate
from tests.study_app.researcher.actions import STUDY
from tests.study_app.setup_caches import use_fast_hashing
from tests.study_app.support import (
    PASSWORD,
    Visitor,
    read_participants,
    serve_in_thread,
)

TIMEOUT_MS = 60_000


def log_in(page):
    page.get_by_label("Name").fill("lab")
    page.get_by_label("Password").fill(PASSWORD)
    click_and_navigate(page, "Log in")


@pytest.fixture
def dashboard(page, open_study):
    """A logged-in tab on the study page, with Playwright's controllable clock."""
    open_study()
    with use_fast_hashing():
        set_password("lab", PASSWORD)
    page.clock.install()
    page.goto(STUDY)
    log_in(page)
    return page


def test_live_view_updates_and_preserves_focus_and_input(app, dashboard, server):
    dashboard.get_by_label("Short name of the copy").fill("half-typed")
    table = dashboard.get_by_role("region", name="Tracks")
    table.focus()
    table.evaluate("element => element.scrollLeft = 40")
    Visitor(app).finish_study()
    set_state("test", "closed")
    dashboard.clock.fast_forward(5000)
    expect(table).to_contain_text("5.0", timeout=TIMEOUT_MS)
    expect(dashboard.locator(".tag")).to_have_text("Closed")
    expect(dashboard.get_by_role("button", name="Pause the study")).to_have_count(0)
    expect(table).to_be_focused()
    assert table.evaluate("element => element.scrollLeft") == 40
    expect(dashboard.get_by_label("Short name of the copy")).to_have_value("half-typed")

    notice = dashboard.get_by_text("The server is not answering")
    server.shutdown()
    dashboard.clock.fast_forward(5000)
    expect(notice).to_be_in_viewport(timeout=TIMEOUT_MS)
    with serve_in_thread(app, server.port):
        dashboard.clock.fast_forward(5000)
        expect(notice).to_be_hidden(timeout=TIMEOUT_MS)
        click_and_navigate(dashboard, "Open to participants")
        end_sessions("lab")
        dashboard.clock.fast_forward(5000)
        expect(dashboard.locator("h1")).to_have_text("Log in", timeout=TIMEOUT_MS)
        log_in(dashboard)
        expect(dashboard.locator(".tag")).to_have_text("Open")


def test_double_clicked_actions_report_success(app, dashboard):
    def double_click(name, expected):
        dashboard.get_by_role("button", name=name).dblclick()
        expect(dashboard.get_by_role("status")).to_contain_text(expected, timeout=TIMEOUT_MS)

    Visitor(app).finish_study()
    dashboard.goto(STUDY + "participants/" + read_participants()[0].code)
    dashboard.get_by_label("Delete their answers").check()
    double_click("Erase", "Their answers are deleted.")
    dashboard.go_back()
    expect(dashboard.get_by_role("link", name="Go back")).to_be_visible()
    dashboard.goto(STUDY)
    double_click("Make the copy", "This is the copy")
    dashboard.get_by_label("short name to confirm").fill("test-pilot")
    double_click("Delete the study", "The study is deleted.")


@PRODUCTION_SERVER
def test_upload_after_session_expiry_redirects_to_login(dashboard, server, tmp_path):
    dashboard.goto("/dashboard/")
    archive = shutil.make_archive(tmp_path / "test", "zip", tmp_path / "test")
    dashboard.get_by_label("Zipped study folder").set_input_files(archive)
    end_sessions("lab")
    click_and_navigate(dashboard, "Upload and check")
    expect(dashboard.get_by_text("nothing was changed")).to_be_visible()

    # Without the script, the whole file is sent before the response is read.
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    connection.request("POST", "/dashboard/upload", os.urandom(30_000_000), headers)
    assert connection.getresponse().headers["Location"] == "/dashboard/login"
    connection.close()
