"""Double clicks, history navigation, several tabs and several participants in one browser."""

import re

from playwright.sync_api import expect

from tests.study_app.browser.actions import (
    accept_consent,
    click_and_navigate,
    select_option_in_every_group,
)
from tests.study_app.support import Visitor, read_participants
from tests.study_app.visitor_actions import PRIVATE_CODE, SONA


def finish_study(page):
    click_and_navigate(page)
    select_option_in_every_group(page)
    click_and_navigate(page, "Finish")
    expect(page.locator("h1")).to_have_text("Thank you")


def drop_first_response(page, url_pattern):
    """Deliver each POST twice and show the second response, as a double click does."""

    def send_twice(route):
        if route.request.method == "POST":
            route.fetch(max_redirects=0)
        route.continue_()

    page.route(url_pattern, send_twice)


def test_double_clicked_withdrawal_confirms_and_back_does_not_resubmit(page, app, open_study):
    open_study()
    private_code = PRIVATE_CODE.search(Visitor(app).finish_study().html)[0]
    drop_first_response(page, "**/withdraw")
    page.goto("/s/test/withdraw")
    page.get_by_label("Your private code").fill("AAAA")
    click_and_navigate(page, "Delete my answers")
    page.get_by_label("Your private code").fill(private_code)
    click_and_navigate(page, "Delete my answers")
    expect(page.locator("h1")).to_have_text("You have withdrawn")
    page.reload()
    expect(page.locator("h1")).to_have_text("You have withdrawn")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Withdraw from the study")
    assert [participant.status for participant in read_participants()] == ["withdrawn"]


def test_back_and_stale_tab_do_not_expose_previous_session(page, open_study):
    open_study(recruitment=SONA, tracks_per_participant=1)
    accept_consent(page, "/s/test/?id=1001")
    finish_study(page)
    old_tab = page.context.new_page()
    old_tab.goto("/s/test/withdraw")

    page.goto("/s/test/?id=1002")
    page.go_back()
    expect(page.locator("h1")).to_have_text("A study")
    click_and_navigate(old_tab, "Delete my answers")
    expect(old_tab.locator("h1")).to_have_text("This page is out of date")

    accept_consent(page, "/s/test/?id=1002")
    finish_study(page)
    expect(page.get_by_role("link", name="Return to SONA")).to_have_attribute(
        "href", re.compile("survey_code=1002$")
    )
    assert [participant.status for participant in read_participants()] == ["finished", "finished"]


def test_shared_computer_confirms_session_change_and_expires_final_page(
    page, open_study, advance_clock
):
    open_study(shared_computer=True, tracks_per_participant=1)
    accept_consent(page)
    click_and_navigate(page)
    select_option_in_every_group(page)
    click_and_navigate(page, "Start as a new participant")
    page.get_by_role("link", name="Back to the study").click()
    expect(page.locator("input:checked")).to_have_count(5)

    click_and_navigate(page, "Start as a new participant")
    drop_first_response(page, "**/next")
    click_and_navigate(page, "Start as a new participant")
    expect(page.locator("h1")).to_have_text("A study")
    accept_consent(page)
    finish_study(page)

    # The reloaded page refreshes itself when the 30-minute timeout expires.
    advance_clock(1797)
    page.reload()
    expect(page.locator("h1")).to_have_text("A study", timeout=60_000)
    assert [participant.status for participant in read_participants()] == ["active", "finished"]
