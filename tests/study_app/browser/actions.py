"""Browser actions. Clicks activate their tab, since background tabs render at 1 frame/s."""

import pytest
from playwright.sync_api import expect

PRODUCTION_SERVER = pytest.mark.parametrize("server", ["production"], indirect=True)
FULL_LISTENING = {"min_fraction": 1, "sound_check": False}


def click_and_navigate(page, name="Continue"):
    page.bring_to_front()
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def accept_consent(page, url="/s/test/"):
    page.bring_to_front()
    page.goto(url)
    page.get_by_label("agree to take part").check()
    click_and_navigate(page, "Begin")


def play_to_end(page):
    page.bring_to_front()
    page.locator(".player button").click()
    expect(page.locator(".player button")).to_have_text("Play again", timeout=60_000)


def select_option_in_every_group(page, index=2):
    page.bring_to_front()
    for group in page.locator("fieldset").all():
        if group.is_visible():
            group.locator("label").nth(index).click()


def evaluate_audio(page, expression):
    return page.evaluate(
        f"() => {{ const a = document.querySelector('audio'); return {expression} }}"
    )


def wait_until_playback_position(page, seconds):
    page.wait_for_function(
        "seconds => document.querySelector('audio').currentTime >= seconds", arg=seconds, polling=20
    )
