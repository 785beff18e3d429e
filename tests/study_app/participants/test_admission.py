from study_app.studies.loading import load_study
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants, write_study


@SQLITE_ONLY
def test_draft_study_rejects_enrollment(app, tmp_path):
    load_study(write_study(tmp_path / "study"))
    page = Visitor(app).open_page()
    assert (page.heading, page.forms) == ("This study is not open yet", [])
    assert Visitor(app).open_page("/s/other/").status == 404


def test_pause_rejects_only_new_participants(app, open_study, run_seasoning, advance_clock):
    open_study()
    active_visitor, consent_visitor = Visitor(app), Visitor(app)
    active_visitor.advance_to("Piece 1")
    consent_visitor.open_page()
    run_seasoning("pause", "test")
    advance_clock(3600)
    assert consent_visitor.submit_form().heading == "This study is paused"
    active_visitor.finish_study()
    run_seasoning("open", "test")
    Visitor(app).finish_study()
    assert len(read_participants()) == 2


def test_close_lets_active_but_not_timed_out_participants_finish(
    app, open_study, run_seasoning, advance_clock, read_export
):
    open_study()
    timed_out_visitor, active_visitor = Visitor(app), Visitor(app)
    timed_out_visitor.advance_to("Piece 2")
    advance_clock(3600)
    active_visitor.advance_to("Piece 1")
    run_seasoning("close", "test")
    assert (
        Visitor(app).open_page().heading
        == timed_out_visitor.submit_form().heading
        == "This study has closed"
    )
    active_visitor.finish_study()
    assert len(read_export("participants")) == 1


def test_quota_counts_usable_finishers(app, open_study, run_seasoning):
    open_study(tracks=8, quota=2, exclude={"identical_ratings": True})
    Visitor(app).finish_study(sweet="1")
    Visitor(app).finish_study()
    Visitor(app).finish_study()
    assert "all the participants it needs" in Visitor(app).open_page().heading

    code = read_participants()[-1].code
    run_seasoning("exclude", "test", code, "--reason", "A colleague")
    assert Visitor(app).open_page().form
    run_seasoning("include", "test", code)
    assert not Visitor(app).open_page().form
    run_seasoning("quota", "test", 0)
    assert Visitor(app).open_page().form


@SQLITE_ONLY
def test_default_limit_admits_120_participants_from_one_address(app, open_study):
    open_study()
    for _ in range(120):
        Visitor(app).advance_to("What to do")
    assert len(read_participants()) == 120


def test_enrollment_is_rate_limited_until_window_expires(app, open_study, advance_clock):
    open_study(max_under_way=3)
    Visitor(app).finish_study()
    for _ in range(3):
        Visitor(app).advance_to("What to do")
    visitor = Visitor(app)
    consent_form = visitor.open_page().form
    assert visitor.submit_form().status == 429
    advance_clock(601)
    assert visitor.submit_form(consent_form).heading == "What to do"
