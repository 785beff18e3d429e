from playwright.sync_api import expect

from tests.study_app.browser.actions import accept_consent, click_and_navigate

PLAYS = {"name": "plays", "type": "choice", "text": "Do you play?", "options": ["No", "Yes"]}
GRID = {
    "name": "music habits",
    "type": "grid",
    "text": "How often?",
    "options": ["Never", "Sometimes", "Always"],
    "items": [{"name": "sings", "text": "I sing."}, {"name": "hums", "text": "I hum."}],
    "show_if": {"question": "plays", "answers": ["Yes"]},
}
POLES = {"low": "Sad", "high": "Happy"}
MOOD = {"name": "mood", "type": "likert", "text": "Mood?", "style": "bipolar", "points": 5} | POLES
LINES = {"scales": ["valence", "tension"], "style": "line"} | POLES


def test_grid_is_a_list_on_a_phone_and_a_table_on_a_desktop(
    open_study, page, read_export, audit_page
):
    open_study(tracks=2, questions=[PLAYS, GRID, MOOD])
    accept_consent(page)
    expect(page.get_by_text("How often?")).to_be_hidden()
    page.get_by_label("Yes").check()
    page.get_by_role("radio", name="I sing. Always").check()
    page.get_by_role("radio", name="5 of 5, Happy").check()
    click_and_navigate(page)
    expect(page.locator(".errors li")).to_have_text(["I hum. – Answer this question."])

    audit_page("grid")
    page.set_viewport_size({"width": 1100, "height": 800})
    header = page.locator(".grid-header").get_by_text("Sometimes").bounding_box()
    radio = page.get_by_role("radio", name="I hum. Sometimes").bounding_box()
    assert abs(header["x"] + header["width"] / 2 - radio["x"] - radio["width"] / 2) < 2
    page.locator(".errors a").click()
    page.keyboard.press("ArrowRight")
    click_and_navigate(page)
    (row,) = read_export("participants", "--all")
    assert (row["sings"], row["hums"], row["mood"]) == ("3", "2", "5")


def test_line_starts_unset_shows_no_numbers_and_follows_the_text_direction(
    open_study, page, read_export, audit_page
):
    open_study(tracks=2, rating=LINES)
    accept_consent(page)
    click_and_navigate(page)
    click_and_navigate(page, "Finish")
    audit_page("line")
    valence = page.get_by_role("slider", name="Valence")
    expect(valence).to_have_attribute("aria-valuetext", "No answer yet")
    expect(valence).to_have_accessible_description("Sad Happy")
    page.locator(".errors a").first.click()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")

    page.evaluate("document.documentElement.dir = 'rtl'")
    page.locator(".line").last.click(position={"x": 2, "y": 20})
    assert page.get_by_text("Happy").last.bounding_box()["x"] < 30
    expect(page.get_by_role("textbox")).to_have_count(0)
    assert not any(map(str.isdigit, page.locator("fieldset").last.inner_text()))
    page.reload()
    expect(valence).to_have_value("1")
    click_and_navigate(page, "Finish")
    assert [row["rating"] for row in read_export()] == ["1", "100"]
