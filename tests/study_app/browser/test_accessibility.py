"""WCAG audits of every page at 320 and 1200 px. SEASONING_SCREENSHOTS names an output directory."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from study_app.participants.simulation import add_simulated_listeners
from study_app.researcher.accounts import set_password
from study_app.studies.lifecycle import set_state
from tests.study_app.browser.actions import (
    accept_consent,
    click_and_navigate,
    select_option_in_every_group,
)
from tests.study_app.pages.playback import FULL_PLAYBACK
from tests.study_app.setup_caches import use_fast_hashing
from tests.study_app.support import (
    PASSWORD,
    Visitor,
    count_beeps,
    inject_database_error,
    read_participants,
    update_participants,
    write_study,
    write_tone,
)

PLAYS_CONDITION = {"question": "plays", "answers": ["Yes"]}
QUESTIONS = [
    {"name": "age", "type": "number", "text": "How old are you?"},
    {"name": "plays", "type": "choice", "text": "Do you play music?", "options": ["Yes", "No"]},
    {
        "name": "what",
        "type": "multiple",
        "text": "What?",
        "options": ["Piano", "Oboe"],
        "show_if": PLAYS_CONDITION,
    },
    {"name": "hunger", "type": "likert", "text": "How hungry?", "low": "Full", "high": "Starving"},
    {"name": "town", "type": "text", "text": "Where do you live?", "required": False},
    {
        "name": "fun",
        "type": "likert",
        "text": "Was it fun?",
        "options": ["No", "A little", "A lot"],
        "when": "after",
    },
    {"name": "story", "type": "long_text", "text": "Anything else?", "when": "after"},
]


def submit_after_listening(visitor, advance_clock):
    """Submit the current page after a complete playback, passing the sound check."""
    advance_clock(10)
    if visitor.page.heading == "Sound check":
        return visitor.submit_form(
            answer=count_beeps(visitor.fetch_response(visitor.page.audio).data), **FULL_PLAYBACK
        )
    return visitor.submit_form(**FULL_PLAYBACK)


def test_participant_pages_pass_accessibility_audit(
    app, page, audit_page, open_study, advance_clock, tmp_path
):
    write_tone(tmp_path / "test/practice.wav")
    open_study(
        languages=["en", "it"],
        questions=QUESTIONS,
        listening={
            "min_fraction": 0,
            "headphone_test": True,
            "headphone_attempts": 1,
            "practice": ["practice.wav"],
            "max_plays": 2,
        },
        attention_checks=[{"answer": 2}],
        shared_computer=True,
        recruitment={"platform": "prolific", "codes": {"finished": "C1A2B3D4"}},
    )

    for name, url in [
        ("home", "/"),
        ("not-found", "/x"),
        ("declined", "/s/test/declined"),
        ("consent", "/s/test/"),
    ]:
        page.goto(url)
        audit_page(name)
    click_and_navigate(page, "Begin")
    audit_page("consent-errors")
    accept_consent(page, "/s/test/?PROLIFIC_PID=abc")
    page.get_by_label("Yes", exact=True).check()
    click_and_navigate(page)
    audit_page("question-errors")

    # A test client with the browser's session answers the pages between the audits.
    visitor = Visitor(app)
    (cookie,) = page.context.cookies()
    visitor.client.set_cookie(cookie["name"], cookie["value"], path=cookie["path"])
    visitor.open_page()
    audited_names = set()
    while submit_after_listening(visitor, advance_clock).heading != "Last questions":
        name = re.sub(r" \d+ of \d+", "", visitor.page.heading).lower().replace(" ", "-")
        if name not in audited_names:
            audited_names.add(name)
            page.goto("/s/test/")
            audit_page(name)
    assert len(audited_names) == 8
    advance_clock(1801)
    page.goto("/s/test/")
    audit_page("resume")
    click_and_navigate(page)
    audit_page("last-questions")
    select_option_in_every_group(page)
    page.get_by_label("Anything else?").fill("No")
    with inject_database_error("commit"):
        page.get_by_role("button", name="Finish").click()
        expect(page.get_by_role("alert")).to_be_visible()
        audit_page("send-error")
        with page.expect_navigation():
            page.locator("form").first.evaluate("form => form.submit()")
        expect(page.locator("h1")).to_have_text("This page was not saved yet")
        audit_page("retry")
    visitor.finish_study()
    for name, path in [("thanks", ""), ("debrief", "debrief"), ("withdraw", "withdraw")]:
        page.goto(f"/s/test/{path}")
        audit_page(name)
    for status in ("screened_out", "withdrawn"):
        update_participants({"status": status})
        page.goto("/s/test/")
        audit_page(status)
    set_state("test", "closed")
    page.context.clear_cookies()
    page.goto("/s/test/")
    audit_page("closed")


@pytest.mark.parametrize(
    ("language", "rating"),
    [
        ("en", {}),
        ("it", {}),
        ("en", {"points": 11, "first_point": 0}),
        (
            "it",
            {
                "point_labels": [
                    "Per niente",
                    "Pochissimo",
                    "Poco",
                    "Moderatamente",
                    "Abbastanza",
                    "Molto",
                    "Moltissimo",
                ]
            },
        ),
    ],
)
def test_rating_labels_are_visible_and_meet_target_size(
    page, audit_page, open_study, language, rating
):
    open_study(languages=[language], rating=rating)
    page.goto("/s/test/")
    page.get_by_role("checkbox").check()
    for _ in range(3):
        with page.expect_navigation():
            page.locator("[type=submit]").click()
    audit_page(f"rating-errors-{language}-{len(rating)}")
    labels = page.locator("fieldset").first.locator("label").all()
    assert len(labels) == rating.get("points", 7)
    for label in labels:
        box = label.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 320
        assert box["width"] >= 24
        assert box["height"] >= 44
        label.click(position={"x": box["width"] / 2, "y": 3})
        expect(label.locator("input")).to_be_checked()


def test_researcher_pages_pass_accessibility_audit(
    app, page, audit_page, open_study, advance_clock, tmp_path
):
    recruitment = {"platform": "prolific", "codes": {"finished": "C1A2B3D4"}}
    open_study(
        tracks=8,
        questions=QUESTIONS,
        quota=50,
        recruitment=recruitment,
    )
    add_simulated_listeners("test", 12, seed=1)
    Visitor(app).advance_to("Piece 2", _typed_id="a" * 24)
    Visitor(app).finish_study(_typed_id="b" * 24, sweet="1")
    advance_clock(1801)
    with use_fast_hashing():
        set_password("lab", PASSWORD)
    page.clock.install()
    study_url = "/dashboard/studies/test/"

    page.goto("/dashboard/")
    for password in ("a wrong guess", PASSWORD):
        audit_page("login")
        page.get_by_label("Name").fill("lab")
        page.get_by_label("Password").fill(password)
        click_and_navigate(page, "Log in")
    audit_page("studies")
    invalid_directory = write_study(tmp_path / "faulty", titel="A typo", tracks_per_participant=9)
    page.get_by_label("Zipped study folder").set_input_files(
        shutil.make_archive(invalid_directory, "zip", invalid_directory)
    )
    click_and_navigate(page, "Upload and check")
    audit_page("working")
    expect(page.get_by_text("The study was not loaded")).to_be_visible(timeout=120_000)
    audit_page("upload-problems")

    page.goto(study_url)
    audit_page("study")
    Visitor(app).finish_study(_typed_id="c" * 24)
    page.clock.fast_forward(5000)
    expect(page.locator(".figures")).to_contain_text("14 / 50", timeout=30_000)
    click_and_navigate(page, "Excel workbook")
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("link", name="Download the export").click(timeout=120_000)
    assert download.value.suggested_filename == "test.xlsx"
    audit_page("export")
    set_state("test", "closed")
    participant_path = "participants/" + read_participants()[-1].code
    for name, url in [
        ("closed-study", ""),
        ("participants", "participants/"),
        ("participant", participant_path),
        ("preview", "preview/3"),
    ]:
        page.goto(study_url + url)
        audit_page(name)
    page.goto(study_url)
    click_and_navigate(page, "Italiano")
    page.goto(study_url)
    audit_page("study-it")
