import time

import pytest
from sqlalchemy import insert, select

from study_app.database import begin_write_transaction, open_connection
from study_app.models import accounts, login_attempts
from study_app.researcher.accounts import MAX_FAILURES_PER_MINUTE, set_password
from tests.study_app.researcher.actions import STUDY, get_link, log_in
from tests.study_app.support import PASSWORD, SQLITE_ONLY, Visitor, read_participants


def iterate_researcher_routes(app):
    """Yield (method, URL) for every non-public route, with valid arguments."""
    values = {"slug": "test", "code": read_participants()[0].code, "number": 1, "name": "x"}
    values |= {"state": "closed", "kind": "export", "path": "x", "version": "x"}
    for rule in app.url_map.iter_rules():
        blueprint = rule.endpoint.partition(".")[0]
        is_public = blueprint in ("participant", "health", "static", "show_home_page")
        if not is_public and rule.endpoint != "dashboard.login.log_in":
            url = rule.build({name: values[name] for name in rule.arguments})[1]
            yield from ((method, url) for method in rule.methods - {"OPTIONS"})


def test_every_researcher_route_requires_login_and_csrf_token(app, open_study, researcher):
    open_study()
    visitor = Visitor(app)
    visitor.finish_study()
    token = visitor.open_page("/dashboard/").form.hidden_fields
    routes = list(iterate_researcher_routes(app))
    assert len(routes) > 30
    for method, url in routes:
        response = visitor._send_request(method, url, data=token)
        assert (response.status_code, response.location) == (303, "/dashboard/login"), url
        if method == "POST":
            assert researcher.post_data(url, token).status == 400, url


def test_no_default_account_exists_and_passwords_are_hashed(app, run_seasoning):
    assert "no accounts" in run_seasoning("account")
    assert log_in(app, "admin", "admin").page.status == 401
    assert "too short" in run_seasoning(
        "account", "lab", "--password-stdin", input="short\n", fails=True
    )
    run_seasoning("account", "Lab", input=f"{PASSWORD}\n{PASSWORD}\n")
    with open_connection() as connection:
        assert connection.scalar(select(accounts.c.password_hash)).startswith("scrypt:")
    assert log_in(app).page.heading == "Studies"


@pytest.mark.parametrize("name", ["lab", "nobody"])
def test_login_rate_limit_applies_to_existing_and_unknown_names(
    app, researcher, advance_clock, name
):
    assert [log_in(app, name, "a guess").page.status for _ in range(6)] == [401] * 5 + [429]
    assert log_in(app, name).page.status == 429
    advance_clock(16 * 60)
    assert log_in(app, name).page.status == (200 if name == "lab" else 401)


def test_session_ends_on_logout_password_change_removal_or_expiry(
    app, researcher, run_seasoning, advance_clock
):
    cookie = researcher.client.get_cookie("researcher", path="/dashboard")
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    researcher.submit_form(researcher.page.find_form("logout"))
    researcher.client.set_cookie("researcher", cookie.value, path="/dashboard")
    assert researcher.open_page("/dashboard/").heading == "Log in"
    for end_session in (
        lambda: run_seasoning("account", "lab", "--password-stdin", input=PASSWORD),
        lambda: advance_clock(13 * 3600),
        lambda: run_seasoning("account", "lab", "--remove"),
    ):
        visitor = log_in(app)
        assert visitor.page.heading == "Studies"
        end_session()
        assert visitor.open_page("/dashboard/").heading == "Log in"


def test_device_cookie_prevents_lockout_by_other_browsers(app, researcher):
    set_password("colleague", PASSWORD)
    colleague_visitor = log_in(app, "colleague")
    for visitor in (researcher, colleague_visitor):
        visitor.submit_form(visitor.page.find_form("logout"))
    statuses = [log_in(app, "lab", "a guess", colleague_visitor).page.status for _ in range(6)]
    assert statuses == [401] * 5 + [429]
    with begin_write_transaction() as connection:
        row = {"name_checksum": "another name", "at": time.time()}
        connection.execute(insert(login_attempts), [row] * MAX_FAILURES_PER_MINUTE)

    assert log_in(app, "Lab", visitor=researcher).page.heading == "Studies"
    assert log_in(app).page.status == 429


@SQLITE_ONLY
def test_device_cookie_has_a_separate_rate_limit(app, researcher):
    researcher.submit_form(researcher.page.find_form("logout"))
    statuses = [log_in(app, "lab", "a guess", researcher).page.status for _ in range(6)]
    assert statuses == [401] * 5 + [429]
    assert log_in(app).page.heading == "Studies"
    set_password("lab", PASSWORD)
    assert log_in(app, visitor=researcher).page.heading == "Studies"


@SQLITE_ONLY
def test_login_redirects_each_tab_to_its_previous_url(app, open_study, researcher, advance_clock):
    open_study()
    advance_clock(13 * 3600)
    first_url = STUDY + "participants/?show=flagged"
    first_form, second_form = researcher.open_page(first_url).form, researcher.open_page(STUDY).form
    researcher.submit_form(first_form, name="lab", password="a mistake")
    assert researcher.submit_form(name="lab", password=PASSWORD).url == first_url
    assert researcher.submit_form(second_form, name="lab", password=PASSWORD).url == STUDY


@SQLITE_ONLY
@pytest.mark.parametrize("url", ["//elsewhere.invalid/", "/dashboard/..//elsewhere.invalid", "/s/"])
def test_login_ignores_next_url_outside_dashboard(app, researcher, url):
    visitor = Visitor(app)
    visitor.open_page("/dashboard/")
    assert visitor.submit_form(name="lab", password=PASSWORD, next=url).url == "/dashboard/"


@SQLITE_ONLY
def test_post_after_session_expiry_reports_that_nothing_changed(
    app, open_study, researcher, advance_clock
):
    open_study()
    form = researcher.open_page(STUDY).find_form("closed")
    advance_clock(13 * 3600)
    assert "nothing was changed" in researcher.submit_form(form).html
    page = researcher.submit_form(name="lab", password=PASSWORD)
    assert page.url == STUDY and "do it again" in page.html and "Close the study" in page.html
    page = researcher.submit_form(form)
    assert (page.status, get_link(page, "Go back")) == (400, STUDY)


@SQLITE_ONLY
def test_expired_login_form_is_rendered_again(app, researcher, advance_clock):
    visitor = Visitor(app)
    visitor.open_page("/dashboard/")
    advance_clock(13 * 3600)
    assert "had expired" in visitor.submit_form(name="lab", password=PASSWORD).html
    assert visitor.submit_form(name="lab", password=PASSWORD).heading == "Studies"
