"""Completion codes, credit links and payment outcomes of recruited participants."""

from urllib.parse import quote

import pytest

from tests.study_app.support import (
    SQLITE_ONLY,
    Visitor,
    edit_stored_design,
    read_participants,
    read_rows,
    update_participants,
)
from tests.study_app.visitor_actions import SONA, follow_link, open_link, submit_withdrawal

pytestmark = SQLITE_ONLY

CODES = {"finished": "DONE1", "failed_checks": "FAIL2", "screened_out": "OUT3"}
PROLIFIC = {"platform": "prolific", "id_parameter": "id", "codes": CODES}
OTHER_PLATFORM = {
    "platform": "other",
    "links": {"finished": "https://panel.example/done?user={id}"},
}


@pytest.fixture
def read_outcomes(run_seasoning, tmp_path):
    def read_rows_by_id():
        run_seasoning("payments", "test", "--out", tmp_path / "payments.csv")
        return {row["recruiter_id"]: row["outcome"] for row in read_rows(tmp_path / "payments.csv")}

    return read_rows_by_id


@pytest.mark.parametrize(
    ("recruitment", "instruction"),
    [
        (PROLIFIC, "return your submission on Prolific"),
        (SONA, "Contact the researchers through SONA"),
        (OTHER_PLATFORM, "contact the researchers who invited you"),
    ],
)
def test_every_ending_without_code_shows_instruction(
    app, open_study, run_seasoning, recruitment, instruction
):
    open_study(recruitment=recruitment, quota=1)
    pages = [follow_link(open_link(app, 1), "I don’t want to take part")]
    visitor = open_link(app, 2)
    visitor.submit_form()
    pages += [open_link(app, 3).page, submit_withdrawal(visitor)]
    open_link(app, 4).finish_study()
    pages.append(open_link(app, 5).page)
    for command in ("pause", "close"):
        run_seasoning(command, "test")
        pages.append(open_link(app, 5).page)
    assert len({page.heading for page in pages}) == 6
    assert [page.heading for page in pages if instruction not in page.html] == []


def test_final_page_states_that_credit_requires_click(app, open_study):
    open_study(recruitment=SONA)
    page = open_link(app, 1001).finish_study()
    assert "credited only after you click" in page.html
    assert "It is not a completion code" in page.html
    page = open_link(app, 1001).page
    assert "on record that you finished" in page.html
    assert "contact the researchers through SONA" in page.html


@pytest.mark.parametrize("withdrawal_codes", [{}, {"withdrawn": "GONE4"}])
def test_withdrawal_preserves_failed_check_and_screen_out_outcomes(
    app, open_study, read_outcomes, withdrawal_codes
):
    open_study(
        recruitment=PROLIFIC | {"codes": CODES | withdrawal_codes},
        attention_checks=[{"answer": 1}, {"answer": 1}],
        exclude={"failed_checks": 2},
    )
    attentive, careless, screened_out = (open_link(app, name) for name in "abc")
    attentive.finish_study(sweet="1")
    careless.finish_study()
    screened_out.submit_form()
    update_participants({"status": "screened_out"}, recruiter_id="c")

    finisher_code = withdrawal_codes.get("withdrawn", "DONE1")
    for visitor, code in [(attentive, finisher_code), (careless, "FAIL2"), (screened_out, "OUT3")]:
        assert f"cc={code}" in submit_withdrawal(visitor).html
        assert f"cc={code}" in visitor.open_page().html
    assert read_outcomes() == {
        "a": "withdrawn_after_finishing",
        "b": "failed_checks",
        "c": "screened_out",
    }


@pytest.mark.parametrize("recruiter_id", ["dXNlcg==", "a+b/c=", "_x-1", "R:7|é"])
@pytest.mark.parametrize("escape", [False, True])
def test_id_with_punctuation_is_preserved_in_completion_link(app, open_study, recruiter_id, escape):
    open_study(recruitment=OTHER_PLATFORM)
    encoded_id = quote(recruiter_id, safe="")
    visitor = open_link(app, encoded_id if escape else recruiter_id)
    follow_link(visitor, "Withdraw earlier answers")
    follow_link(visitor, "Back to the study")
    visitor.submit_form()
    assert f'user={encoded_id}"' in open_link(app, encoded_id).finish_study().html
    assert [participant.recruiter_id for participant in read_participants()] == [recruiter_id]


def test_stored_sona_link_with_foreign_placeholder_gets_id(app, open_study):
    open_study(recruitment=SONA)
    link = "https://school.example/?survey_code=${e://Field/id}&credit_token=T"
    with edit_stored_design() as design:
        design["spec"]["recruitment"]["links"]["finished"] = link
    page = open_link(app, 1001).finish_study()
    assert 'href="https://school.example/?survey_code=1001&amp;credit_token=T"' in page.html


def test_forget_ids_refuses_while_participants_are_active(
    app, open_study, run_seasoning, advance_clock
):
    open_study(recruitment=SONA)
    visitor, timed_out_visitor = open_link(app, 1001), open_link(app, 1002)
    visitor.advance_to("Piece 1")
    timed_out_visitor.advance_to("Piece 1")
    run_seasoning("close", "test")
    assert "2 participants under way" in run_seasoning("forget-ids", "test", "--yes", fails=True)
    assert "survey_code=1001" in visitor.finish_study().html
    submit_withdrawal(visitor)
    advance_clock(1801)
    assert "2 recruiter IDs" in run_seasoning("forget-ids", "test", "--yes")
    withdrawn = read_participants()[0]
    assert (withdrawn.status_before_withdrawal, withdrawn.page_state, withdrawn.minutes) == (
        None,
        {},
        0,
    )

    run_seasoning("open", "test")
    page = timed_out_visitor.finish_study()
    assert "survey_code" not in page.html
    assert "contact the researchers through SONA" in page.html


def test_study_without_recruitment_mentions_no_credit(app, open_study):
    open_study()
    visitor = Visitor(app)
    pages = (
        visitor.open_page("/s/test/declined"),
        follow_link(visitor, "Back"),
        visitor.finish_study(),
    )
    text = "".join(page.html for page in (*pages, submit_withdrawal(visitor)))
    assert "credit" not in text
    assert "completion code" not in text
