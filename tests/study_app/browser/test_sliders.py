from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.study_app.browser.actions import accept_consent, click_and_navigate

RATING = {"scales": ["valence", "arousal"], "points": 101, "first_point": 0}
RATING |= {"anchors": {"valence": ["Sad", "Happy"]}}
HUNGER = {"name": "hunger", "type": "likert", "text": "Hungry?", "points": 21, "intro": "Now you."}


def test_slider_starts_unset_and_accepts_keyboard_click_and_text_input(
    open_study, page, read_export
):
    welcome = {"text": "Welcome.", "before": "questions", "file": "audio/secret0.wav"}
    open_study(tracks=2, rating=RATING, questions=[HUNGER], info_pages=[welcome])
    accept_consent(page)
    assert Axe().run(page).violations_count == 0
    click_and_navigate(page)
    page.get_by_role("textbox").fill("21")
    expect(page.get_by_role("slider")).to_have_value("21")
    assert Axe().run(page).violations_count == 0
    click_and_navigate(page)
    click_and_navigate(page)
    click_and_navigate(page, "Finish")
    expect(page.locator(".errors li")).to_have_count(2)
    assert Axe().run(page).violations_count == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    valence = page.get_by_role("slider").first
    expect(valence).to_have_attribute("aria-valuetext", "No answer yet")
    valence.press("Home")
    valence.press("ArrowRight")
    page.locator(".line").last.click()
    expect(page.get_by_role("textbox").last).to_have_value("50")
    click_and_navigate(page, "Finish")
    assert [row["rating"] for row in read_export()] == ["1", "50"]
    assert read_export("participants")[0]["hunger"] == "21"


def test_slider_follows_pointer_position_and_ignores_scrolling(open_study, page):
    open_study(tracks=2, rating=RATING | {"scales": ["valence", *"abcdefg"]})
    accept_consent(page)
    click_and_navigate(page)
    slider_track, number_field = page.locator(".line").nth(1), page.get_by_role("textbox").nth(1)
    cdp_session = page.context.new_cdp_session(page)

    def get_coordinates(value):
        slider_track.scroll_into_view_if_needed()
        box = slider_track.bounding_box()
        return box["x"] + 14 + (box["width"] - 28) * value / 100, box["y"] + box["height"] / 2

    def dispatch_swipe(value, delta_x, delta_y):
        x, y = get_coordinates(value)
        for step in range(9):
            point = {"x": x + delta_x * step / 8, "y": y + delta_y * step / 8}
            event_type = "touchMove" if step else "touchStart"
            cdp_session.send(
                "Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [point]}
            )
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    for value in (47, 0, 100, 53):
        number_field.fill("")
        page.mouse.click(*get_coordinates(value))
        expect(number_field).to_have_value(str(value))
    cdp_session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    dispatch_swipe(20, 0, 0)
    expect(number_field).to_have_value("20")
    dispatch_swipe(20, get_coordinates(70)[0] - get_coordinates(20)[0], 0)
    expect(number_field).to_have_value("70")
    initial_scroll_y = page.evaluate("scrollY")
    dispatch_swipe(10, 12, -150)
    page.wait_for_function("top => scrollY > top", arg=initial_scroll_y)
    expect(number_field).to_have_value("70")
