import pytest

from study_app.schema.recruitment import Recruitment, build_recruiting_link, read_link_recruiter_id
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, read_rows

ID = "5f0c1e2d3b4a596877869504"
LINK = f"/s/test/?PROLIFIC_PID={ID}&STUDY_ID=1&SESSION_ID=2"
CODES = {"finished": "DONE1", "failed_checks": "FAIL2", "withdrawn": "GONE3", "declined": "NOPE4"}
PROLIFIC = {"platform": "prolific", "codes": CODES}
TOWN = {"name": "town", "type": "text", "text": "Town?"}


@pytest.fixture
def read_payments(run_seasoning, tmp_path):
    def read_rows_as_tuples():
        run_seasoning("payments", "test", "--out", tmp_path / "payments.csv")
        return [tuple(row.values()) for row in read_rows(tmp_path / "payments.csv")]

    return read_rows_as_tuples


def create_visitor(app, link=LINK):
    visitor = Visitor(app)
    visitor.open_page(link)
    return visitor


@pytest.mark.parametrize(
    ("query", "expected_id"),
    [
        (f"PROLIFIC_PID={ID}", ID),
        (f"prolific_pid={ID.upper()}%20", ID),
        (f"_language=it?PROLIFIC_PID={ID}&STUDY_ID=1", ID),
        (f"PROLIFIC_PID={{{{%PROLIFIC_PID%}}}}?PROLIFIC_PID={ID}", ID),
        ("PROLIFIC_PID={{%PROLIFIC_PID%}}", None),
        ("PROLIFIC_PID==1+1", None),
        ("STUDY_ID=1", None),
    ],
)
def test_recruiter_id_is_parsed_from_query_string(query, expected_id):
    assert read_link_recruiter_id(Recruitment(platform="prolific"), query.encode()) == expected_id


def test_completion_code_appears_last_and_id_is_not_exported(
    app, open_study, read_payments, read_export, tmp_path
):
    open_study(recruitment=PROLIFIC)
    visitor = create_visitor(app)
    assert "https://app.prolific.com/submissions/complete?cc=DONE1" in visitor.finish_study().html
    assert not any(b"DONE1" in response.data for response in visitor.responses[:-1])
    assert read_payments() == [(ID, "finished", "1", "0")]
    assert len(read_export("participants", "--all")) == 1
    assert not any(ID in file.read_text("utf-8") for file in (tmp_path / "export").iterdir())


@SQLITE_ONLY
def test_link_without_id_prompts_for_id(app, open_study):
    open_study(recruitment=PROLIFIC)
    visitor = create_visitor(app, "/s/test/?PROLIFIC_PID={{%PROLIFIC_PID%}}")
    for invalid_id in ("", "none", ID[:-1]):
        assert "Enter your whole participant ID" in visitor.submit_form(_typed_id=invalid_id).html
    assert visitor.submit_form(_typed_id=f" {ID}@email.prolific.com").heading == "What to do"
    assert [participant.recruiter_id for participant in read_participants()] == [ID]


def test_second_device_resumes_without_seeing_answers(app, open_study, run_seasoning, read_export):
    open_study(recruitment=PROLIFIC, questions=[TOWN])
    phone = create_visitor(app)
    phone.advance_to("Piece 2", town="Padova")
    run_seasoning("pause", "test")
    laptop = create_visitor(app)
    assert laptop.page.heading == "Welcome back"
    assert laptop.submit_form().heading == "Piece 2 of 2"
    laptop.finish_study()
    assert not any(b"Padova" in response.data for response in laptop.responses)
    assert phone.submit_form().heading == "Thank you"
    assert len(read_export()) == 10


def test_id_enrolls_once_and_does_not_authorize_withdrawal(app, open_study):
    open_study(recruitment=PROLIFIC)
    consent_visitor = create_visitor(app)
    create_visitor(app).finish_study()
    code = read_participants()[0].withdrawal_code
    for visitor in (create_visitor(app), consent_visitor):
        page = visitor.submit_form() if visitor.page.form else visitor.page
        assert page.heading == "You have already taken part"
        assert code[:4] + "-" not in page.html + visitor.open_page("/s/test/withdraw").html
    assert len(read_participants()) == 1


def test_two_ids_in_one_browser_enroll_separately(app, open_study):
    open_study(recruitment=PROLIFIC)
    visitor = create_visitor(app)
    second_tab = visitor.open_page("/s/test/?PROLIFIC_PID=second").form
    visitor.open_page(LINK)
    visitor.finish_study()
    assert visitor.submit_form(second_tab).heading == "What to do"
    assert visitor.open_page("/s/test/?PROLIFIC_PID=third").heading == "A study"
    visitor.finish_study()
    statuses_by_id = [
        (participant.recruiter_id, participant.status) for participant in read_participants()
    ]
    assert statuses_by_id == [(ID, "finished"), ("second", "active"), ("third", "finished")]


def test_each_outcome_has_completion_code_and_payment_row(
    app, open_study, read_payments, advance_clock
):
    open_study(recruitment=PROLIFIC, attention_checks=[{"answer": 2}], exclude={"failed_checks": 1})
    assert "cc=NOPE4" in create_visitor(app).open_page("/s/test/declined").html
    careless = create_visitor(app, "/s/test/?PROLIFIC_PID=b")
    assert "cc=FAIL2" in careless.finish_study().html
    withdrawing_visitor = create_visitor(app, "/s/test/?PROLIFIC_PID=a")
    withdrawing_visitor.advance_to("Piece 1")
    advance_clock(150)
    withdrawing_visitor.submit_form()
    assert (
        "cc=GONE3"
        in withdrawing_visitor.submit_form(
            withdrawing_visitor.open_page("/s/test/withdraw").forms[0]
        ).html
    )
    create_visitor(app, "/s/test/?PROLIFIC_PID=c").advance_to("What to do")
    advance_clock(3600)
    assert read_payments() == [
        ("a", "withdrawn", "3", "0"),
        ("b", "failed_checks", "1", "1"),
        ("c", "left", "0", "0"),
    ]
    assert create_visitor(app, "/s/test/?PROLIFIC_PID=a").page.heading == "You have withdrawn"


@SQLITE_ONLY
def test_sona_token_is_hidden_until_completion(app, open_study):
    credit_link = "https://school.example/webstudy_credit.aspx?credit_token=T0KEN&survey_code=XXXX"
    open_study(
        recruitment={"platform": "sona", "id_parameter": "sc", "links": {"finished": credit_link}}
    )
    visitor = create_visitor(app, "/s/test/?sc=30412")
    visitor.open_page("/s/test/declined")
    visitor.open_page("/s/test/?sc=30412")
    assert "credit_token=T0KEN&amp;survey_code=30412" in visitor.finish_study().html
    assert not any(b"T0KEN" in response.data for response in visitor.responses[:-1])
    assert "T0KEN" not in create_visitor(app, "/s/test/?sc=30412").page.html

    visitor.open_page("/s/test/?sc=1")
    assert visitor.open_page("/s/test/?sc=30412").heading == "Thank you"
    assert "T0KEN" in visitor.submit_form(visitor.open_page("/s/test/withdraw").forms[0]).html


@pytest.mark.parametrize("platform", ["prolific", "sona", "other"])
def test_recruiting_link_placeholder_is_not_an_id(platform):
    recruitment = Recruitment(platform=platform)
    assert (
        read_link_recruiter_id(recruitment, build_recruiting_link(recruitment, "").encode()) is None
    )


def test_forget_ids_requires_closed_study(
    app, open_study, run_seasoning, read_payments, read_export
):
    open_study(recruitment=PROLIFIC)
    create_visitor(app).finish_study()
    assert "Close test first" in run_seasoning("forget-ids", "test", "--yes", fails=True)
    run_seasoning("close", "test")
    run_seasoning("forget-ids", "test", "--yes")
    assert read_payments() == []
    assert len(read_export()) == 10
