"""Timeouts, study reloads and a full quota while a page is partly answered."""

from playwright.sync_api import expect

from tests.study_app.browser.actions import (
    accept_consent,
    click_and_navigate,
    select_option_in_every_group,
)
from tests.study_app.support import Visitor, read_participants, write_study

STORY = {"name": "story", "type": "long_text", "text": "Your story"}


def test_typing_extends_session_unless_timed_out(page, open_study, advance_clock, read_export):
    open_study(shared_computer=True, questions=[STORY])
    page.clock.install()
    accept_consent(page)
    advance_clock(29 * 60)
    page.clock.fast_forward("02:00")
    with page.expect_response("**/listening"):
        page.get_by_label("Your story").fill("Mine")
    advance_clock(29 * 60)
    assert read_export("participants", "--all")[0]["status"] == "active"

    advance_clock(2 * 60)
    page.clock.fast_forward("02:00")
    with page.expect_response("**/listening"):
        page.get_by_label("Your story").fill("Another participant's")
    click_and_navigate(page)
    expect(page.locator("main button").first).to_have_text("Start as a new participant")
    click_and_navigate(page, "That was me")
    expect(page.get_by_label("Your story")).to_have_value("")
    assert read_participants()[0].answers == {}


def test_draft_ratings_survive_consent_change_and_full_quota(
    page, app, open_study, run_seasoning, read_export, advance_clock, tmp_path
):
    open_study(tracks=2, quota=1)
    accept_consent(page)
    click_and_navigate(page)
    select_option_in_every_group(page)
    run_seasoning("load", write_study(tmp_path / "test", tracks=2, quota=1, consent="New terms."))
    click_and_navigate(page, "Finish")
    page.get_by_label("agree to take part").check()
    click_and_navigate(page)
    expect(page.locator("input:checked")).to_have_count(5)

    advance_clock(31 * 60)
    Visitor(app).advance_to("Piece")
    click_and_navigate(page, "Finish")
    expect(page.locator("h1")).to_contain_text("all the participants it needs for now")
    advance_clock(31 * 60)
    page.get_by_role("link", name="Try again").click()
    expect(page.locator("input:checked")).to_have_count(5)
    click_and_navigate(page, "Finish")
    assert [row["rating"] for row in read_export()] == ["3"] * 5
