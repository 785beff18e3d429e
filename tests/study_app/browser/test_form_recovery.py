"""Answers survive accidental input, closed tabs, lost connections and missing scripts."""

import pytest
from playwright.sync_api import expect

from tests.study_app.browser.actions import (
    FULL_LISTENING,
    accept_consent,
    click_and_navigate,
    evaluate_audio,
    play_to_end,
    select_option_in_every_group,
    wait_until_playback_position,
)

QUESTIONS = [
    {"name": "age", "type": "number", "text": "Age?"},
    {"name": "plays", "type": "multiple", "text": "Instruments?", "options": ["Oboe", "Harp"]},
    {"name": "town", "type": "text", "text": "Town?", "required": False},
]


def read_browser_storage(page):
    return page.evaluate("Object.values({...localStorage, ...sessionStorage}).join()")


def answer_with_stray_input(page):
    page.get_by_label("Oboe").check()
    age = page.get_by_label("Age?")
    age.click()
    age.press_sequentially("1,5")
    page.mouse.wheel(0, 200)
    age.press("ArrowDown")
    age.press("Enter")
    page.get_by_label("Oboe").press("Enter")
    page.get_by_label("Town?").fill("Padua")


@pytest.mark.parametrize("has_javascript", [True, False])
def test_wheel_enter_and_back_leave_answers_unchanged(
    browser, server, open_study, read_export, has_javascript
):
    open_study(tracks=2, questions=QUESTIONS)
    with browser.new_context(base_url=server.url, java_script_enabled=has_javascript) as context:
        page = context.new_page()
        accept_consent(page)
        if has_javascript:
            click_and_navigate(page)
            expect(page.get_by_role("alert")).to_be_visible()
        else:
            page.get_by_role("button", name="Continue").click()
            expect(page.get_by_label("Age?")).to_be_focused()
        answer_with_stray_input(page)
        click_and_navigate(page)
        page.go_back()
        expect(page.locator("h1")).to_have_text("What to do")
        click_and_navigate(page)
        expect(page.locator("audio")).to_be_visible(visible=not has_javascript)
        select_option_in_every_group(page)
        click_and_navigate(page, "Finish")
    (participant,) = read_export("participants")
    assert [participant[name] for name in ("age", "plays", "town")] == ["1.5", "Oboe", "Padua"]


def test_draft_survives_tab_close_but_not_session_end(page, open_study, advance_clock):
    open_study(questions=QUESTIONS, shared_computer=True)
    page.goto("/s/test/")
    click_and_navigate(page, "Begin")
    page.reload()
    expect(page.get_by_role("alert")).to_have_count(0)
    accept_consent(page)
    page.get_by_label("Town?").fill("Padua")
    page.get_by_label("Harp").check()
    page.get_by_role("link", name="Withdraw").click()
    context = page.context
    page.close()
    page = context.new_page()
    page.goto("/s/test/")
    expect(page.get_by_label("Town?")).to_have_value("Padua")
    expect(page.locator(":checked")).to_have_count(1)

    # After the timeout, a different participant may resume the session.
    advance_clock(1801)
    page.reload()
    click_and_navigate(page)
    expect(page.get_by_label("Town?")).to_have_value("")
    page.get_by_label("Town?").fill("Padua")

    # Closing the browser deletes a session cookie but not localStorage.
    context.clear_cookies()
    page.goto("/s/test/")
    assert read_browser_storage(page) == ""
    accept_consent(page)
    expect(page.get_by_label("Town?")).to_have_value("")


@pytest.mark.parametrize("ending", ["finish", "withdraw"])
def test_study_end_clears_drafts_in_every_tab(page, open_study, ending):
    open_study(tracks=2)
    accept_consent(page)
    click_and_navigate(page)
    stale_tab = page.context.new_page()
    stale_tab.goto("/s/test/")
    select_option_in_every_group(page)
    assert "sweet=3" in read_browser_storage(page)
    if ending == "withdraw":
        page.get_by_role("link", name="Withdraw").click()
    click_and_navigate(page, "Finish" if ending == "finish" else "Delete my answers")
    select_option_in_every_group(stale_tab)
    play_to_end(stale_tab)
    assert read_browser_storage(page) == ""


def test_connection_loss_preserves_ratings_and_playback_state(page, open_study, read_export):
    open_study(tracks=2, seconds=2, listening=FULL_LISTENING | {"max_plays": 1})
    accept_consent(page)
    click_and_navigate(page)
    page.get_by_role("button", name="Play").click()
    wait_until_playback_position(page, 0.2)
    context = page.context
    context.set_offline(True)
    select_option_in_every_group(page, 5)
    expect(page.locator(".player button")).to_have_text("Play again", timeout=30_000)
    page.get_by_role("button", name="Finish").click()
    expect(page.get_by_role("alert")).to_contain_text("check your connection")
    page.close()

    context.set_offline(False)
    page = context.new_page()
    page.goto("/s/test/")
    expect(page.get_by_role("button", name="Play again")).to_be_disabled()
    page.route("**/s/test/", lambda route: route.fulfill(status=502), times=1)
    page.get_by_role("button", name="Finish").click()
    expect(page.get_by_role("alert")).to_contain_text("server couldn’t save")
    click_and_navigate(page, "Try again")
    assert {(row["rating"], row["plays"]) for row in read_export()} == {("6", "1")}


def test_missing_player_script_offers_reload_and_hides_native_controls(page, open_study):
    open_study(listening=FULL_LISTENING)
    accept_consent(page)
    page.route("**/player.js*", lambda route: route.abort(), times=1)
    click_and_navigate(page)
    expect(page.locator("audio")).to_be_hidden()
    select_option_in_every_group(page)
    page.get_by_role("link", name="Reload the page").click()
    play_to_end(page)
    click_and_navigate(page)
    expect(page.locator("h1")).to_have_text("Piece 2 of 2")


def test_unplayable_clip_blocks_rating_and_reports_cause(page, open_study):
    open_study()
    accept_consent(page)
    page.route("**/audio/**", lambda route: route.abort())
    click_and_navigate(page)
    status = page.get_by_role("status")
    expect(status).to_contain_text("Check your connection")
    select_option_in_every_group(page)
    page.get_by_role("button", name="Continue").click(force=True)
    expect(page.locator(".player button")).to_be_focused()

    page.route("**/audio/**", lambda route: route.fulfill(body="no decoder accepts this"))
    page.get_by_role("button", name="Try again").click()
    expect(status).to_contain_text("on this device")
    page.unroute_all()
    play_to_end(page)
    click_and_navigate(page)
    expect(status).to_have_text("Press Play to listen.")
    assert evaluate_audio(page, "a.paused")


def test_double_click_does_not_answer_next_page(page, open_study):
    open_study()
    accept_consent(page)
    click_and_navigate(page)
    label = page.locator("label").first
    label.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator(":checked")).to_have_count(0)
    label.click()
    expect(page.locator(":checked")).to_have_count(1)
