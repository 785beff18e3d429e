import hashlib
import re
import shutil
from random import Random

from playwright.sync_api import expect

from tests.study_app.browser.actions import (
    FULL_LISTENING,
    PRODUCTION_SERVER,
    accept_consent,
    click_and_navigate,
    evaluate_audio,
    play_to_end,
    select_option_in_every_group,
    wait_until_playback_position,
)
from tests.study_app.support import OPTIONAL_LISTENING, SCALES, count_beeps, wait_until


@PRODUCTION_SERVER
def test_paper_study_with_real_clips_exports_selected_ratings(
    page, real_data, tmp_path, run_seasoning, read_export
):
    directory = shutil.copytree(
        real_data / "paper", tmp_path / "paper", copy_function=shutil.copyfile
    )
    text = (directory / "study.toml").read_text("utf-8")
    (directory / "study.toml").write_text(
        text.replace("fraction = 1.0", "fraction = 0.02"), "utf-8"
    )
    run_seasoning("load", directory, "--open")
    names_by_checksum = {row["sha256"]: row["track"] for row in read_export("tracks", slug="paper")}

    def fetch_current_clip():
        return page.request.get(evaluate_audio(page, "a.src")).body()

    accept_consent(page, "/s/paper/")
    page.get_by_label("How old are you?").fill("34")
    select_option_in_every_group(page, 1)
    click_and_navigate(page)
    click_and_navigate(page)
    play_to_end(page)
    page.get_by_label(str(count_beeps(fetch_current_clip()))).check()
    click_and_navigate(page)
    expected_rows, random = [], Random(1)
    for position in range(1, 11):
        expect(page.locator("h1")).to_have_text(f"Piece {position} of 10")
        expect(page.locator(":checked")).to_have_count(0)
        page.get_by_role("button", name="Play").click()
        track = names_by_checksum[hashlib.sha256(fetch_current_clip()).hexdigest()]
        for scale in SCALES:
            rating = str(random.randint(1, 7))
            page.get_by_role("group", name=scale).get_by_text(rating, exact=True).click()
            expected_rows.append((track, scale, rating, str(position)))
        click_and_navigate(page, "Continue" if position < 10 else "Finish")
    expect(page.locator("h1")).to_have_text("Thank you")

    rows = read_export(slug="paper")
    assert [
        (row["track"], row["scale"], row["rating"], row["position"]) for row in rows
    ] == expected_rows
    assert all(0.29 <= float(row["listened_s"]) <= float(row["response_s"]) for row in rows)
    assert {row["plays"] for row in rows} == {"1"}
    (participant,) = read_export("participants", slug="paper")
    assert (participant["age"], participant["gender"], participant["device"]) == (
        "34",
        "Female",
        "Device speakers",
    )


def test_study_can_be_completed_by_keyboard(page, open_study, read_export):
    open_study(tracks=2, listening=FULL_LISTENING)

    def press_keys(*keys, navigates=False):
        for key in keys:
            page.keyboard.press(key)
        if navigates:
            with page.expect_navigation():
                page.keyboard.press("Enter")

    page.goto("/s/test/")
    press_keys("Tab", "Tab", navigates=True)
    expect(page.get_by_role("alert")).to_be_focused()
    press_keys("Tab", "Enter", "Space", "Tab", navigates=True)
    press_keys("Tab", navigates=True)
    press_keys("Tab", "Space")
    expect(page.locator(".player button")).to_have_text("Play again")
    for step_count in range(5):
        press_keys("Tab", "Space", *["ArrowRight"] * step_count)
    press_keys("Tab", navigates=True)
    assert [row["rating"] for row in read_export()] == list("12345")


def test_seeking_and_playback_rate_do_not_count_as_listening(page, open_study):
    open_study(seconds=60, listening=FULL_LISTENING)
    accept_consent(page)
    click_and_navigate(page)
    select_option_in_every_group(page)
    page.get_by_role("button", name="Play").click()
    wait_until_playback_position(page, 0.3)
    evaluate_audio(page, "[a.currentTime = 59.9, a.playbackRate = 16]")
    listened_field = page.locator("[name=_listened]")
    listened_seconds = float(listened_field.input_value())
    wait_until(lambda: float(listened_field.input_value()) > listened_seconds + 0.5)
    assert evaluate_audio(page, "a.currentTime < 30 && a.playbackRate == 1 && !a.ended")
    page.get_by_role("button", name="Continue").click(force=True)
    expect(page.locator(".player button")).to_be_focused()
    assert float(page.locator("[name=_heard]").input_value()) < 0.5


def test_replay_limit_and_draft_survive_reload(page, open_study, read_export):
    open_study(seconds=2, listening=FULL_LISTENING | {"max_plays": 2})
    accept_consent(page)
    click_and_navigate(page)
    select_option_in_every_group(page, 3)
    page.get_by_role("button", name="Play").click()
    wait_until_playback_position(page, 0.6)
    page.reload()
    expect(page.locator(":checked")).to_have_count(5)
    play_to_end(page)
    expect(page.get_by_role("status")).to_contain_text("Plays left: 1")
    page.get_by_role("button", name="Play again").click()
    expect(page.get_by_role("button", name="Play again")).to_be_disabled(timeout=30_000)

    # Wait for the last playback report: 2 plays, at position 0.
    final_state = re.compile(r'data-state="\S+ 1.0 2.0 0"')
    wait_until(lambda: final_state.search(page.request.get("/s/test/").text()))
    other_tab = page.context.new_page()
    other_tab.goto("/s/test/")
    for tab in (other_tab, page):
        tab.reload()
        tab.get_by_role("button", name="Play again").click(force=True)
        assert evaluate_audio(tab, "a.paused")
    click_and_navigate(page)
    row = read_export("ratings", "--all")[0]
    assert (row["rating"], row["plays"]) == ("4", "2")
    assert 3.5 < float(row["listened_s"]) < 4.5


def test_play_is_called_in_click_handler_and_rejection_offers_retry(page, open_study):
    open_study(listening=FULL_LISTENING)
    page.add_init_script("""
        const play = HTMLMediaElement.prototype.play;
        let refused = false;
        HTMLMediaElement.prototype.play = function () {
            if (refused && window.event?.type === "click") return play.call(this);
            refused = true;
            return Promise.reject(new DOMException("No", "NotAllowedError"));
        };
        window.AudioContext = undefined;  // the iOS mute switch silences Web Audio
    """)
    accept_consent(page)
    click_and_navigate(page)
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".player button")).to_have_text("Try again")
    play_to_end(page)


def test_failed_or_stalled_download_offers_retry(page, open_study):
    open_study(listening=FULL_LISTENING)
    page.clock.install()
    page.route("**/audio/**", lambda route: route.abort())
    accept_consent(page)
    click_and_navigate(page)
    expect(page.get_by_role("status")).to_contain_text("didn’t play")
    page.route("**/audio/**", lambda route: None)
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("status")).to_contain_text("Loading")
    page.clock.fast_forward(9000)
    expect(page.locator(".player button")).to_have_text("Try again")
    page.unroute_all(behavior="ignoreErrors")
    play_to_end(page)


def test_delayed_clip_plays_without_second_request(page, open_study):
    open_study(listening=FULL_LISTENING)
    page.clock.install()
    pending_routes = []
    page.route("**/audio/**", lambda route: pending_routes.append(route))
    accept_consent(page)
    with page.expect_navigation(wait_until="domcontentloaded"):
        page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_role("status")).to_contain_text("Loading")
    page.clock.fast_forward(9000)
    expect(page.locator(".player button")).to_have_text("Try again")
    pending_routes[0].continue_()
    expect(page.locator(".player button")).to_have_text("Play")
    play_to_end(page)
    assert len(pending_routes) == 1


def test_tabs_share_replay_limit(page, open_study):
    open_study(listening=FULL_LISTENING | {"max_plays": 1})
    accept_consent(page)
    click_and_navigate(page)
    other_tab = page.context.new_page()
    other_tab.goto("/s/test/")
    play_to_end(page)
    expect(other_tab.get_by_role("button", name="Play again")).to_be_disabled()


def test_back_double_click_and_second_tab_store_no_duplicates(page, open_study, read_export):
    open_study(tracks=6)
    accept_consent(page)
    click_and_navigate(page)
    stale_tab = page.context.new_page()
    stale_tab.goto("/s/test/")
    select_option_in_every_group(page, 1)
    page.get_by_role("button", name="Continue").dblclick()
    expect(page.locator("h1")).to_have_text("Piece 2 of 3")
    page.go_back()
    expect(page.locator("h1")).to_have_text("Piece 2 of 3")
    expect(page.locator(":checked")).to_have_count(0)
    select_option_in_every_group(stale_tab, 6)
    click_and_navigate(stale_tab)
    expect(stale_tab.locator("h1")).to_have_text("Piece 2 of 3")
    assert [row["rating"] for row in read_export("ratings", "--all")] == ["2"] * 5


def test_conditional_question_follows_its_trigger_answer(page, open_study, read_export):
    trigger_question = {
        "name": "plays",
        "type": "choice",
        "text": "Do you play?",
        "options": ["Yes", "No"],
    }
    condition = {"question": "plays", "answers": ["Yes"]}
    conditional_question = {
        "name": "what",
        "type": "text",
        "text": "Which instrument?",
        "show_if": condition,
    }
    open_study(questions=[trigger_question, conditional_question], listening=OPTIONAL_LISTENING)
    accept_consent(page)
    expect(page.get_by_label("Which instrument?")).to_be_hidden()
    page.get_by_label("Yes", exact=True).check()
    page.get_by_label("Which instrument?").fill("Oboe")
    page.get_by_label("No", exact=True).check()
    expect(page.get_by_label("Which instrument?")).to_be_hidden()
    click_and_navigate(page)
    assert read_export("participants", "--all")[0]["what"] == ""
