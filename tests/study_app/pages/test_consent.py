from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, write_study
from tests.study_app.visitor_actions import SONA, follow_link, open_link


def test_changed_consent_blocks_writes_until_accepted(
    app, open_study, run_seasoning, read_export, tmp_path
):
    open_study(recruitment=SONA)
    finisher, visitor = open_link(app, 1), open_link(app, 2)
    finisher.finish_study()
    old_consent_form = visitor.page.form
    rating_form = visitor.advance_to("Piece 2").form
    initial_participants = read_participants()
    run_seasoning("load", write_study(tmp_path / "test", recruitment=SONA, consent="New terms."))

    visitor.post_data("/s/test/listening", rating_form.hidden_fields | {"_listened": "1"})
    assert "New terms." in visitor.submit_form(rating_form).html
    assert "Tick the box" in visitor.submit_form(consent=None).html
    assert "has just changed" in visitor.submit_form(old_consent_form).html
    assert read_participants() == initial_participants
    assert finisher.open_page().heading == "Thank you"

    renewal_form = visitor.page.form
    for _click in range(2):
        assert visitor.submit_form(renewal_form).heading == "Piece 2 of 2"
    visitor.finish_study()
    texts = {row["consent"]: row["text"] for row in read_export("consents")}
    accepted_texts = [texts[row["consent"]] for row in read_export("participants")]
    assert accepted_texts == ["Some terms.", "New terms."]
    assert texts[read_export("participants")[1]["earlier_consents"]] == "Some terms."


def test_consent_renewal_depends_on_participant_language(
    app, open_study, run_seasoning, read_export, tmp_path
):
    open_study(languages=["en", "it"], consent={"en": "Terms.", "it": "Condizioni."})
    english_visitor, italian_visitor = Visitor(app), Visitor(app, Accept_Language="it")
    english_visitor.advance_to("Piece 1")
    italian_visitor.advance_to("Brano 1")
    run_seasoning("load", write_study(tmp_path / "test", consent="Terms."))
    assert english_visitor.submit_form().heading == "Piece 2 of 2"
    assert "consent text has changed" in italian_visitor.submit_form().html
    assert italian_visitor.submit_form().heading == "Piece 1 of 2"
    assert read_export("participants", "--all")[1]["language"] == "en"


@SQLITE_ONLY
def test_participant_can_withdraw_from_renewal_page(app, open_study, run_seasoning, tmp_path):
    open_study()
    visitor = Visitor(app)
    visitor.advance_to("Piece 2")
    run_seasoning("load", write_study(tmp_path / "test", consent="New terms."))
    visitor.open_page()
    form = follow_link(visitor, "Withdraw from the study").find_form("withdraw")
    assert visitor.submit_form(form).heading == "You have withdrawn"
