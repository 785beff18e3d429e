from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants
from tests.study_app.visitor_actions import (
    PRIVATE_CODE,
    SONA,
    clone_browser,
    follow_link,
    open_link,
    submit_withdrawal,
)


@pytest.mark.parametrize("is_same_browser", [True, False])
def test_repeated_submissions_all_confirm_withdrawal(app, open_study, is_same_browser):
    open_study()
    owner = Visitor(app)
    private_code = PRIVATE_CODE.search(owner.finish_study().html)[0]
    visitor = owner if is_same_browser else Visitor(app)
    form = visitor.open_page("/s/test/withdraw").find_form("withdraw")
    clones = [clone_browser(visitor) for _ in range(4)]
    with ThreadPoolExecutor(len(clones)) as pool:
        pages = list(pool.map(lambda clone: clone.submit_form(form, code=private_code), clones))
    pages += [visitor.submit_form(form, code=private_code), visitor.open_page(visitor.page.url)]
    assert {page.heading for page in pages} == {"You have withdrawn"}
    assert visitor.open_page().heading == ("You have withdrawn" if is_same_browser else "A study")


@SQLITE_ONLY
def test_receipt_is_bound_to_browser_and_preserves_its_session(app, open_study):
    open_study(recruitment=SONA)
    private_code = PRIVATE_CODE.search(open_link(app, 1001).finish_study().html)[0]
    visitor = open_link(app, 1002)
    visitor.advance_to("Piece 2")
    page = submit_withdrawal(visitor, code=private_code)
    assert "survey_code=1001" in page.html
    assert visitor.open_page().heading == "Piece 2 of 2"
    for url in (page.url, "/s/test/withdrawn", "/s/test/withdrawn?receipt=é.1.2"):
        assert Visitor(app).open_page(url).heading == "A study"


def test_commands_accept_the_private_code(app, open_study, run_seasoning):
    open_study()
    Visitor(app).finish_study()
    private_code = PRIVATE_CODE.search(Visitor(app).finish_study().html)[0]
    run_seasoning("exclude", "test", private_code.replace("-", " "), "--reason", "Asked by mail")
    assert [participant.exclusion for participant in read_participants()] == [None, "Asked by mail"]
    run_seasoning("erase", "test", private_code.lower(), "--yes")
    assert [participant.status for participant in read_participants()] == ["finished", "withdrawn"]
    assert "already erased" in run_seasoning("erase", "test", private_code, "--yes", fails=True)
    assert "private code" in run_seasoning("erase", "test", "AAAA", "--yes", fails=True)


@SQLITE_ONLY
def test_withdrawal_pages_keep_selected_language(app, open_study, run_seasoning):
    open_study(languages=["en", "it"])
    private_code = PRIVATE_CODE.search(Visitor(app).finish_study().html)[0]
    visitor = Visitor(app, Accept_Language="en")
    visitor.open_page("/s/test/?_language=it")
    pages = [follow_link(visitor, "Ritira risposte"), follow_link(visitor, "Torna allo studio")]
    run_seasoning("close", "test")
    pages += [visitor.submit_form(), follow_link(visitor, "Ritira risposte")]
    for code in ("AAAA", private_code):
        pages.append(visitor.submit_form(visitor.page.find_form("withdraw"), code=code))
    pages.append(visitor.open_page(visitor.page.url))
    assert read_participants()[0].status == "withdrawn"
    assert [page.heading for page in pages if '<html lang="it">' not in page.html] == []


@SQLITE_ONLY
def test_error_pages_keep_language_and_link_to_study(app, open_study):
    open_study(languages=["en", "it"], recruitment=SONA)
    visitor = Visitor(app, Accept_Language="en")
    consent_form = visitor.open_page("/s/test/?id=1001&_language=it").form

    without_cookies = Visitor(app, Accept_Language="en")
    assert without_cookies.submit_form(consent_form).status == 400
    assert follow_link(without_cookies, "Torna allo studio").form.hidden_fields["_id"] == ["1001"]

    form = visitor.advance_to("Brano 1").form
    for status, send_request in [
        (404, lambda: visitor.open_page("/s/test/missing")),
        (405, lambda: visitor.open_page("/s/test/listening")),
        (413, lambda: visitor.submit_form(form, padding="x" * 600_000)),
    ]:
        assert send_request().status == status
        assert follow_link(visitor, "Torna allo studio").heading == "Brano 1 di 2"


@SQLITE_ONLY
@pytest.mark.parametrize("url", ["/missing", "/s/missing/"])
def test_error_page_outside_study_links_to_start_page(app, url):
    visitor = Visitor(app)
    assert visitor.open_page(url).status == 404
    assert follow_link(visitor, "Go to the start page").heading == "Sonic Seasoning"
