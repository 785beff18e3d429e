"""Paired comparison, forced choice and tasting pages, and the serving sheet, in a browser."""

from playwright.sync_api import expect

from study_app.researcher.accounts import set_password
from tests.study_app.browser.actions import (
    FULL_LISTENING,
    accept_consent,
    click_and_navigate,
    select_option_in_every_group,
)
from tests.study_app.researcher.actions import STUDY
from tests.study_app.setup_caches import use_fast_hashing
from tests.study_app.support import PASSWORD, Visitor, read_participants, update_participants
from tests.study_app.tasting_study import (
    CHOICE,
    PAIRS,
    PICTURE,
    PRACTICE,
    TASTING,
    open_tasting_study,
)

TIMEOUT_MS = 60_000
LIST_PAUSED = "() => [...document.querySelectorAll('audio')].map((audio) => audio.paused)"
# The real error depends on a race within Chromium.
DISPATCH_SEEK_ERROR = """audio => {
  const value = { code: 2, MEDIA_ERR_NETWORK: 2, message: "FFmpegDemuxer: demuxer seek failed" };
  Object.defineProperty(audio, "error", { value, configurable: true });
  audio.dispatchEvent(new Event("error"));
  delete audio.error;
}"""


def play_clip_to_end(page, index):
    page.bring_to_front()
    button = page.locator(".player button").nth(index)
    button.click()
    expect(button).to_have_text("Play again", timeout=TIMEOUT_MS)


def test_paired_comparison_requires_both_clips(page, audit_page, tmp_path, read_export):
    open_tasting_study(tmp_path / "study", [PAIRS], listening=FULL_LISTENING | {"max_plays": 1})
    accept_consent(page)
    click_and_navigate(page)
    buttons = page.locator(".player button")
    play_clip_to_end(page, 0)
    expect(page.get_by_role("status").first).to_have_text(
        "Now listen to the other clip. Plays left: 0"
    )
    page.get_by_role("radio", name="Clip B").check()
    page.get_by_role("button", name="Finish").click(force=True)
    expect(page.get_by_role("button", name="Play Clip B")).to_be_focused()
    audit_page("paired-comparison")

    # Bypassing the script's guard reloads the page with the server's error.
    with page.expect_navigation():
        page.evaluate("document.querySelector('main form').submit()")
    page.get_by_role("link", name="Listen to the audio").click()
    expect(buttons.last).to_be_focused()
    expect(buttons.first).to_be_disabled()

    second_tab = page.context.new_page()
    second_tab.goto("/s/test/")
    play_clip_to_end(second_tab, 1)
    page.bring_to_front()
    expect(buttons.last).to_be_disabled()
    click_and_navigate(page, "Finish")
    (row,) = read_export("paired_comparisons")
    assert (row["chosen_track"], row["plays"]) == (row["second_track"], "2")


def test_one_clip_plays_at_a_time(page, tmp_path):
    open_tasting_study(tmp_path / "study", [PAIRS], seconds=20)
    accept_consent(page)
    click_and_navigate(page)
    buttons = page.locator(".player button")
    buttons.first.click()
    buttons.last.click()
    expect(buttons).to_have_text(["Play", "Pause"])
    assert page.evaluate(LIST_PAUSED) == [True, False]
    second_tab = page.context.new_page()
    second_tab.goto("/s/test/")
    second_tab.locator(".player button").first.click()
    expect(buttons).to_have_text(["Play", "Play"])


def test_playback_resumes_earlier_after_a_seek_error(page, tmp_path):
    open_tasting_study(tmp_path / "study", [PAIRS], seconds=2, listening=FULL_LISTENING)
    accept_consent(page)
    click_and_navigate(page)
    counters = {"listened": 0.6, "heard": 0.3, "plays": 1, "position": 0.6}
    update_participants({"listening": counters})
    page.reload()
    page.locator("audio").first.evaluate(DISPATCH_SEEK_ERROR)
    expect(page.locator(".player button").first).to_have_text("Play")
    play_clip_to_end(page, 0)
    expect(page.locator("[name=_heard]")).to_have_value("1")
    expect(page.locator("[name=_plays]")).to_have_value("1")


def test_tasting_loops_music_and_enforces_the_pause(
    page, audit_page, tmp_path, advance_clock, read_export
):
    open_tasting_study(tmp_path / "study", [TASTING], listening=FULL_LISTENING, seats=4)
    page.goto("/s/test/?seat=9")
    page.get_by_label("agree to take part").check()
    click_and_navigate(page, "Begin")
    page.get_by_role("link", name="Your seat number").click()
    expect(page.get_by_label("Your seat number")).to_be_focused()
    page.get_by_label("Your seat number").fill("3")
    for name in ("Begin", "Continue", "Continue"):
        click_and_navigate(page, name)

    reports = []
    page.on("request", lambda request: request.url.endswith("listening") and reports.append(1))
    page.get_by_role("button", name="Play").click()
    has_looped = "() => document.querySelector('[name=_listened]').value > 1.6"
    page.wait_for_function(has_looped, polling=50, timeout=TIMEOUT_MS)
    assert len(reports) == 2, "Only the first pass counts as activity"
    click_and_navigate(page)
    expect(page.get_by_role("alert")).to_contain_text("Choose an answer")
    expect(page.locator(".player button")).to_have_text("Pause")
    select_option_in_every_group(page)
    page.clock.install()
    click_and_navigate(page)

    page.get_by_role("button", name="Continue").click(force=True)
    expect(page.locator(".countdown")).to_be_focused()
    audit_page("pause")
    page.clock.fast_forward(20_000)
    advance_clock(20)
    expect(page.get_by_role("status")).to_have_text("You can go on when ready.")
    click_and_navigate(page)
    expect(page.locator("h1")).to_have_text("Round 2 of 2")
    assert read_participants()[0].seat == 3
    assert [row["plays"] for row in read_export("ratings", "--all")] == ["1"]


def test_silent_trials_and_pause_work_without_javascript(browser, server, tmp_path, advance_clock):
    first_block = PICTURE | {"groups": []}
    blocks = [first_block, first_block | {"name": "again", "pause_seconds": 600}]
    open_tasting_study(tmp_path / "study", blocks, listening=FULL_LISTENING)
    with browser.new_context(base_url=server.url, java_script_enabled=False) as context:
        page = context.new_page()
        accept_consent(page)
        click_and_navigate(page)
        select_option_in_every_group(page)
        click_and_navigate(page)
        click_and_navigate(page)
        expect(page.get_by_role("alert")).to_contain_text("The pause is not over yet")
        advance_clock(600)
        click_and_navigate(page)
        expect(page.locator("h1")).to_have_text("Round 2 of 2")


def test_preview_and_serving_sheet_pass_accessibility_audit(app, page, audit_page, tmp_path):
    blocks = [PRACTICE, PICTURE, CHOICE, TASTING]
    open_tasting_study(tmp_path / "study", blocks, seats=3, quota=9, quota_by=["group"])
    Visitor(app).finish_study(_seat="1")
    with use_fast_hashing():
        set_password("lab", PASSWORD)
    page.goto(STUDY)
    page.get_by_label("Name").fill("lab")
    page.get_by_label("Password").fill(PASSWORD)
    click_and_navigate(page, "Log in")
    audit_page("live-view-with-groups")

    page.get_by_role("link", name="Serving sheet").click()
    Visitor(app).advance_to("Round 4", _seat="2")
    expect(page.locator(".sample strong")).to_have_count(1, timeout=TIMEOUT_MS)
    audit_page("serving-sheet")

    page.goto(STUDY + "preview/?group=label")
    page.goto(STUDY + "preview/3")
    assert page.get_by_alt_text("A red label").evaluate("image => image.naturalWidth") == 600
    audit_page("image-without-audio")
    page.goto(STUDY + "preview/4")
    audit_page("forced-choice")
