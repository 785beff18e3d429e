"""Page progression under repeated, stale, concurrent and failed submissions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.study_app.support import (
    SCALES,
    SQLITE_ONLY,
    Visitor,
    inject_database_error,
    read_assigned_tracks,
    read_participants,
)
from tests.study_app.visitor_actions import clone_browser, get_session_cookie

AGE = {"name": "age", "type": "number", "text": "Age?", "min": 18, "max": 120}


def test_pages_follow_sequence_and_answers_are_exported(app, open_study, read_export):
    open_study(questions=[AGE])
    visitor = Visitor(app)
    headings = [
        visitor.open_page().heading,
        visitor.submit_form().heading,
        visitor.submit_form(age="41").heading,
    ]
    headings.append(visitor.submit_form().heading)
    assert list(visitor.page.form.choices) == SCALES
    assert visitor.page.checked_options == []
    headings.append(visitor.submit_form(**dict(zip(SCALES, "12345", strict=True))).heading)
    headings.append(visitor.submit_form(**dict(zip(SCALES, "76543", strict=True))).heading)

    assert headings == [
        "A study",
        "About you",
        "What to do",
        "Piece 1 of 2",
        "Piece 2 of 2",
        "Thank you",
    ]
    assert visitor.page.forms == []
    first_track, second_track = (f"dish{index}" for index in read_assigned_tracks()[0])
    assert [
        (row["track"], row["position"], row["scale"], row["rating"]) for row in read_export()
    ] == [
        *((first_track, "1", *pair) for pair in zip(SCALES, "12345", strict=True)),
        *((second_track, "2", *pair) for pair in zip(SCALES, "76543", strict=True)),
    ]
    assert read_export("participants")[0]["age"] == "41"


@SQLITE_ONLY
def test_nothing_is_stored_before_consent(app, open_study):
    open_study()
    visitor = Visitor(app)
    visitor.open_page()
    assert visitor.client.head("/s/test/").status_code == 200
    assert "Tick the box" in visitor.submit_form(consent=None).html
    assert "Nothing about you" in visitor.open_page("/s/test/declined").html
    assert read_participants() == []


@SQLITE_ONLY
def test_incomplete_page_is_rendered_again_with_valid_answers(app, open_study, read_export):
    open_study()
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    page = visitor.submit_form(sweet="6", bitter=None, sour="8", salty="2.0", spicy="3")
    assert page.heading == "Piece 1 of 2"
    assert page.checked_options == [("sweet", "6"), ("spicy", "3")]
    assert all(f'href="#f-{scale}"' in page.html for scale in ("bitter", "sour", "salty"))
    assert read_export("ratings", "--all") == []


def test_stale_form_stores_nothing(app, open_study, read_export):
    open_study()
    visitor = Visitor(app)
    consent_form = visitor.open_page().form
    first_form = visitor.advance_to("Piece 1").form
    visitor.submit_form(first_form, sweet="2")
    assert "already been sent" in visitor.submit_form(first_form, sweet="7").html
    assert visitor.submit_form(consent_form).heading == "Piece 2 of 2"
    second_form = visitor.page.form
    visitor.submit_form(second_form, sweet="3")
    assert visitor.submit_form(second_form, sweet="7").heading == "Thank you"
    assert [row["rating"] for row in read_export() if row["scale"] == "sweet"] == ["2", "3"]
    assert len(read_participants()) == 1


def test_concurrent_submissions_store_each_page_once(app, open_study, read_export):
    open_study()
    visitor = Visitor(app)
    visitor.open_page()
    clones = [clone_browser(visitor) for _ in range(6)]
    with ThreadPoolExecutor(len(clones)) as pool:
        while form := visitor.page.form:
            pages = list(pool.map(lambda clone, form=form: clone.submit_form(form), clones))
            assert {page.heading for page in pages} == {visitor.open_page().heading}
    assert len(read_participants()) == 1
    assert len(read_export()) == 10


def test_page_is_accepted_after_three_hours_from_another_address(
    app, open_study, advance_clock, read_export
):
    open_study()
    visitor = Visitor(app)
    visitor.advance_to("Piece 2")
    advance_clock(3 * 3600)
    visitor.client.environ_base["REMOTE_ADDR"] = "127.0.0.9"
    assert visitor.submit_form().heading == "Thank you"
    assert float(read_export()[-1]["response_s"]) == pytest.approx(3 * 3600, abs=60)


@SQLITE_ONLY
def test_session_cookie_is_persistent_http_only_and_same_site_lax(app, open_study):
    open_study()
    visitor = Visitor(app)
    visitor.advance_to("Piece 2")
    cookie = get_session_cookie(visitor)
    assert (cookie.same_site, cookie.http_only) == ("Lax", True)
    assert cookie.max_age > 30 * 24 * 3600
    assert clone_browser(visitor).open_page().heading == "Piece 2 of 2"


@SQLITE_ONLY
def test_form_without_matching_csrf_token_is_rejected(app, open_study):
    open_study()
    visitor, second_visitor = Visitor(app), Visitor(app)
    form = visitor.open_page().form
    assert second_visitor.submit_form(form).status == 400
    second_visitor.open_page()
    assert second_visitor.submit_form(form).status == 400
    assert visitor.submit_form(form, csrf_token=None).status == 400
    assert visitor.submit_form(form, csrf_token="è").status == 400
    assert read_participants() == []


@pytest.mark.parametrize("event_name", ["before_cursor_execute", "commit"])
def test_failed_write_preserves_answers_and_hides_completion_code(
    app, open_study, read_export, event_name
):
    open_study(recruitment={"platform": "prolific", "codes": {"finished": "C0DE42"}})
    visitor = Visitor(app)
    visitor.open_page("/s/test/?PROLIFIC_PID=abc")
    visitor.advance_to("Piece 2")

    with inject_database_error(event_name):
        page = visitor.submit_form(sweet="6")

    assert (page.status, page.heading) == (503, "This page was not saved yet")
    assert not any(b"C0DE42" in response.data for response in visitor.responses)
    assert len(read_export("ratings", "--all")) == 5
    assert "C0DE42" in visitor.submit_form().html
    assert read_export()[5]["rating"] == "6"


@SQLITE_ONLY
def test_oversized_form_is_rejected(app, open_study):
    open_study()
    visitor = Visitor(app)
    visitor.open_page()
    assert visitor.submit_form(padding="x" * 600_000).status == 413
    assert read_participants() == []


def test_shared_computer_separates_consecutive_sessions(
    app, open_study, advance_clock, read_export
):
    open_study(shared_computer=True)
    visitor = Visitor(app)
    abandoned_form = visitor.advance_to("Piece 1").form
    assert get_session_cookie(visitor).max_age is None
    advance_clock(3600)
    assert visitor.open_page().heading == "Welcome back"
    assert visitor.submit_form().heading == "Piece 1 of 2"

    assert visitor.submit_form(visitor.page.find_form("next")).heading == "End this session?"
    assert visitor.submit_form(visitor.page.find_form("next")).heading == "A study"
    visitor.advance_to("Piece 1")
    assert visitor.submit_form(abandoned_form).status == 400
    visitor.open_page()
    visitor.submit_form(visitor.finish_study().find_form("next"))
    visitor.finish_study()
    advance_clock(3600)
    assert visitor.open_page().heading == "A study"
    assert len(read_export("participants")) == 2
