"""Isolation of progress, private codes and credit links between sessions."""

import pytest

from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants
from tests.study_app.visitor_actions import (
    PRIVATE_CODE,
    SONA,
    clone_browser,
    follow_link,
    join_responses,
    open_link,
    submit_withdrawal,
)


@SQLITE_ONLY
@pytest.mark.parametrize("last_heading", ["Thank you", "Piece 2"])
def test_second_id_in_one_browser_cannot_access_first_session(app, open_study, last_heading):
    open_study(recruitment=SONA)
    visitor = open_link(app, 1001)
    visitor.advance_to(last_heading)
    (first_participant,) = read_participants()
    start_index = len(visitor.responses)

    visitor.open_page("/s/test/?id=1002")
    follow_link(visitor, "I don’t want to take part")
    follow_link(visitor, "Back to the study")
    follow_link(visitor, "Withdraw earlier answers")
    assert follow_link(visitor, "Back to the study").form.hidden_fields["_id"] == ["1002"]
    for path in ("", "debrief", "next"):
        assert visitor.open_page(f"/s/test/{path}").heading in ("A study", "Page not found")
    assert "No answers are stored" in submit_withdrawal(visitor).html

    response_text = join_responses(visitor, start_index)
    assert "T0KEN" not in response_text
    assert not PRIVATE_CODE.search(response_text)
    assert read_participants() == [first_participant]


@SQLITE_ONLY
def test_first_id_keeps_session_until_second_consents(app, open_study):
    open_study(recruitment=SONA)
    visitor = open_link(app, 1001)
    visitor.finish_study()
    visitor.open_page("/s/test/?id=1002")
    visitor.open_page("/s/test/?id=1003")
    assert "survey_code=1001" in visitor.open_page("/s/test/?id=1001").html

    visitor.open_page("/s/test/?id=1002")
    visitor.submit_form()
    page = visitor.open_page("/s/test/?id=1001")
    assert page.heading == "You have already taken part"
    assert "T0KEN" not in page.html
    visitor.open_page("/s/test/?id=1002")
    assert "survey_code=1002" in visitor.finish_study().html


@pytest.mark.parametrize("is_typed", [False, True])
def test_guessed_id_reveals_no_secret_and_cannot_withdraw(app, open_study, read_export, is_typed):
    open_study(recruitment=SONA)
    owner = open_link(app, 1001)
    owner.advance_to("Piece 1")
    non_owner = open_link(app, "" if is_typed else 1001)
    if is_typed:
        non_owner.submit_form(_typed_id="1001")
    assert non_owner.page.heading == "Welcome back"
    assert non_owner.submit_form().heading == "Piece 1 of 2"
    assert non_owner.fetch_response(non_owner.page.audio).status_code == 200
    assert "No answers are stored" in submit_withdrawal(non_owner).html

    assert "T0KEN" in owner.finish_study().html
    for path in ("", "?id=1001", "debrief", "declined"):
        assert non_owner.open_page(f"/s/test/{path}").heading == "You have already taken part"
    assert "No answers are stored" in submit_withdrawal(non_owner).html

    (participant,) = read_participants()
    response_text = join_responses(non_owner)
    assert [
        text for text in (participant.key, participant.code, "T0KEN") if text in response_text
    ] == []
    assert not PRIVATE_CODE.search(response_text)
    assert len(read_export()) == 10


def test_only_owner_and_completing_browser_get_credit_link(app, open_study):
    open_study(recruitment=SONA)
    phone = open_link(app, 1001)
    phone.advance_to("Piece 1")
    laptop, non_owner = open_link(app, 1001), open_link(app, 1001)
    last_form = laptop.advance_to("Piece 2").form
    non_owner.submit_form()
    # The response to the first click is lost.
    clone_browser(laptop).submit_form(last_form)
    assert "survey_code=1001" in laptop.submit_form(last_form).html
    assert "contact the researchers" in laptop.page.html
    assert not PRIVATE_CODE.search(join_responses(laptop))
    assert "T0KEN" not in non_owner.submit_form().html
    assert "T0KEN" in phone.open_page().html
    assert PRIVATE_CODE.search(phone.page.html)


@SQLITE_ONLY
@pytest.mark.parametrize("has_other_participant", [False, True])
def test_duplicate_consent_submission_keeps_session_ownership(
    app, open_study, has_other_participant
):
    open_study(recruitment=SONA)
    visitor = open_link(app, 1001)
    consent_form = visitor.page.form
    if has_other_participant:
        visitor.open_page("/s/test/?id=1002")
        visitor.submit_form()
    clone_browser(visitor).submit_form(consent_form)
    visitor.submit_form(consent_form)
    page = visitor.finish_study()
    assert "survey_code=1001" in page.html
    assert PRIVATE_CODE.search(page.html)


@SQLITE_ONLY
@pytest.mark.parametrize("suffix", [".", ".0", ".00", ".ff", ".zz", ".31303031.31"])
def test_malformed_cookie_gets_consent_page(app, open_study, suffix):
    open_study(recruitment=SONA)
    visitor = Visitor(app)
    visitor.client.set_cookie("participant", "a" * 32 + suffix, path="/s/test/")
    assert visitor.open_page().heading == "A study"


def test_timed_out_tab_on_shared_computer_stores_nothing(app, open_study, advance_clock):
    open_study(shared_computer=True)
    visitor = Visitor(app)
    consent_form = visitor.open_page().form
    rating_form = visitor.advance_to("Piece 2").form
    withdrawal_form = visitor.open_page("/s/test/withdraw").find_form("withdraw")
    initial_participants, start_index = read_participants(), len(visitor.responses)
    advance_clock(1801)

    visitor.post_data("/s/test/listening", rating_form.hidden_fields | {"_listened": "1"})
    for form in (rating_form, consent_form, withdrawal_form):
        assert visitor.submit_form(form).heading == "Welcome back"
    for path in ("withdraw", "next?later"):
        visitor.open_page(f"/s/test/{path}")
    assert not PRIVATE_CODE.search(join_responses(visitor, start_index))
    assert read_participants() == initial_participants

    visitor.submit_form(visitor.open_page().find_form("next"))
    visitor.finish_study()
    assert [participant.status for participant in read_participants()] == ["active", "finished"]


@SQLITE_ONLY
@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_final_pages_expire_on_shared_computer(app, open_study, advance_clock, is_withdrawn):
    open_study(shared_computer=True, recruitment=SONA)
    visitor = open_link(app, 1001)
    visitor.finish_study()
    page = submit_withdrawal(visitor) if is_withdrawn else visitor.page
    assert "T0KEN" in visitor.open_page(page.url).html
    seconds, url = visitor.page.response.headers["Refresh"].split("; url=")
    assert (int(seconds), url) == (pytest.approx(1800, abs=60), "/s/test/")

    advance_clock(int(seconds) + 1)
    start_index = len(visitor.responses)
    for url in ("/s/test/withdraw", "/s/test/debrief", page.url):
        visitor.open_page(url)
    assert visitor.page.heading == "A study"
    assert "T0KEN" not in join_responses(visitor, start_index)
    assert not PRIVATE_CODE.search(join_responses(visitor, start_index))


@SQLITE_ONLY
def test_decline_on_shared_computer_leads_to_blank_consent_form(app, open_study):
    open_study(shared_computer=True, recruitment=SONA)
    visitor = open_link(app, 1001)
    follow_link(visitor, "I don’t want to take part")
    assert "_typed_id" in follow_link(visitor, "Start as a new participant").form.text_fields


def test_new_session_needs_confirmation_and_private_code_resumes_previous(
    app, open_study, read_export
):
    open_study(shared_computer=True, quota=2)
    visitor = Visitor(app)
    page = visitor.submit_form(visitor.advance_to("Piece 2").find_form("next"))
    assert page.heading == "End this session?"
    assert not PRIVATE_CODE.search(page.html)
    assert follow_link(visitor, "Back to the study").heading == "Piece 2 of 2"

    visitor.submit_form(visitor.page.find_form("next"))
    private_code = PRIVATE_CODE.search(follow_link(visitor, "This is my session").html)[0]
    confirmation_form = visitor.page.find_form("next")
    for _click in range(2):
        assert visitor.submit_form(confirmation_form).heading == "A study"
    other_code = PRIVATE_CODE.search(visitor.finish_study().html)[0]

    # The ended session no longer counts towards the quota.
    assert visitor.submit_form(visitor.page.find_form("next")).heading == "A study"
    code_form = follow_link(visitor, "Continue an unfinished session").find_form("continue")
    assert "No unfinished session" in visitor.submit_form(code_form, code=other_code).html
    assert visitor.submit_form(code_form, code=private_code.lower()).heading == "Piece 2 of 2"
    assert private_code in visitor.finish_study().html
    assert len(read_export("participants")) == 2
