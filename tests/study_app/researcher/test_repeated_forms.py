"""Duplicate form submissions, and submissions from stale pages."""

from concurrent.futures import ThreadPoolExecutor

from tests.study_app.researcher.actions import STUDY, get_link, log_in
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants


def test_concurrent_duplicate_submissions_both_report_success(
    app, open_study, researcher, run_seasoning
):
    open_study(recruitment={"platform": "other"})
    Visitor(app).finish_study(_typed_id="1001")
    participant_url = STUDY + "participants/" + read_participants()[0].code
    visitors = [researcher, log_in(app)]
    for url, action, fields, expected in [
        (participant_url, "exclude", {}, "Excluded."),
        (participant_url, "include", {}, "Included again."),
        (participant_url, "erase", {}, "Their answers are deleted."),
        (STUDY, "copy", {}, "This is the copy"),
        (STUDY, "paused", {}, "The study is paused."),
        (STUDY, "closed", {}, "The study is closed."),
        (STUDY, "forget-ids", {}, "The recruiter IDs are deleted."),
        (STUDY, "delete", {"slug": "test"}, "The study is deleted."),
        ("/dashboard/", "logout", {}, "Log in"),
    ]:
        forms = [visitor.open_page(url).find_form(action) for visitor in visitors]
        with ThreadPoolExecutor(2) as pool:
            requests = zip(visitors, forms, strict=True)
            futures = [
                pool.submit(visitor.submit_form, form, **fields) for visitor, form in requests
            ]
        for page in (future.result() for future in futures):
            assert page.status == 200 and expected in page.html, action
            assert '<p class="errors" role="alert">' not in page.html, action
    assert run_seasoning("status").startswith("test-pilot (draft)")


@SQLITE_ONLY
def test_copy_rejects_slug_of_different_study(open_study, researcher, run_seasoning, tmp_path):
    open_study()
    open_study(slug="other", title="Another")
    form = researcher.open_page(STUDY).find_form("copy")
    researcher.submit_form(form)
    run_seasoning("open", "test-pilot")
    for slug in ("test", "other", "test-pilot"):
        assert "already exists" in researcher.submit_form(form, slug=slug).html


@SQLITE_ONLY
def test_submission_from_stale_page_reports_the_change(app, open_study, researcher, run_seasoning):
    open_study()
    Visitor(app).finish_study()
    participant = read_participants()[0]
    participant_page = researcher.open_page(
        STUDY + f"participants/?find={participant.withdrawal_code.lower()}"
    )
    study_page = researcher.open_page(STUDY)
    assert participant_page.heading == participant.code

    run_seasoning("erase", "test", participant.code, "--yes")
    page = researcher.submit_form(participant_page.find_form("exclude"))
    assert page.heading == "Participants" and "may have withdrawn" in page.html
    assert (
        get_link(researcher.open_page(participant_page.url), "Go back") == STUDY + "participants/"
    )
    assert (
        "has withdrawn"
        in researcher.open_page(f"{page.url}?find={participant.withdrawal_code}").html
    )

    run_seasoning("close", "test")
    assert "changed meanwhile" in researcher.submit_form(study_page.find_form("paused")).html
    assert "(closed)" in run_seasoning("status")

    run_seasoning("delete", "test", "--yes")
    for action in ("quota", "copy", "closed", "analysis"):
        assert "may have been deleted" in researcher.submit_form(study_page.find_form(action)).html


@SQLITE_ONLY
def test_error_pages_link_back_in_session_language(open_study, researcher):
    open_study()
    assert researcher.open_page(STUDY.rstrip("/")).heading == "A study"
    researcher.submit_form(researcher.page.find_form("language"), language="it")
    for url in ("/dashboard/nothing", STUDY + "copy", "/dashboard/upload/1-a"):
        page = researcher.open_page(url)
        assert page.status == 404 and 'lang="it"' in page.html and 'href="/dashboard/"' in page.html
