"""The quota and the per-address limit."""

import http.client
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from werkzeug import Response

from tests.study_app.support import SQLITE_ONLY, ParsedPage, Visitor, read_participants, run_server


def enroll_from(app, address):
    visitor = Visitor(app)
    visitor.client.environ_base["REMOTE_ADDR"] = address
    visitor.open_page()
    visitor.submit_form()
    return visitor


def test_concurrent_enrollments_do_not_exceed_quota(app, open_study):
    open_study(quota=3)
    visitors = [Visitor(app) for _ in range(12)]
    for visitor in visitors:
        visitor.open_page()
    with ThreadPoolExecutor(len(visitors)) as pool:
        headings = list(pool.map(lambda visitor: visitor.submit_form().heading, visitors))
    assert headings.count("What to do") == len(read_participants()) == 3
    assert headings.count("This study has all the participants it needs for now") == 9


def test_timed_out_participant_needs_free_quota_slot(
    app, open_study, advance_clock, run_seasoning, read_export
):
    open_study(quota=1)
    returning_visitor, new_visitor = Visitor(app), Visitor(app)
    rating_form = returning_visitor.advance_to("Piece 2").form
    assert new_visitor.open_page().form is None
    advance_clock(1801)
    new_visitor.open_page()
    new_visitor.advance_to("Piece 1")
    assert "away for too long" in returning_visitor.submit_form(rating_form).html
    assert len(read_export("ratings", "--all")) == 5

    run_seasoning("exclude", "test", read_participants()[1].code, "--reason", "A colleague")
    assert returning_visitor.submit_form(rating_form).heading == "Thank you"
    new_visitor.finish_study()
    assert len(read_export("participants")) == 1


@SQLITE_ONLY
@pytest.mark.parametrize(
    ("address_pattern", "other_address"),
    [
        ("192.0.2.1", "192.0.2.2"),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2"),
        ("2001:db8:0:1::{}", "2001:db8:0:2::1"),
    ],
)
def test_one_address_is_limited_to_half_of_max_under_way(
    app, open_study, settings, address_pattern, other_address
):
    open_study(max_under_way=10)
    visitors = [enroll_from(app, address_pattern.format(index)) for index in range(7)]
    assert [visitor.page.status for visitor in visitors] == [200] * 5 + [429] * 2
    assert enroll_from(app, other_address).page.status == 200

    visitors[0].finish_study()
    assert enroll_from(app, address_pattern.format(9)).page.status == 200
    files = [file for file in settings.instance.rglob("*") if file.is_file()]
    assert not any(other_address.encode() in file.read_bytes() for file in files)


def enroll_over_http(port, source_address):
    """Return the status of a consent POST, sent on a new connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port, source_address=(source_address, 0))
    connection.request("GET", "/s/test/")
    response = connection.getresponse()
    form = ParsedPage("", Response(response.read())).form
    headers = {
        "Cookie": response.headers["Set-Cookie"].partition(";")[0],
        "Content-Type": "application/x-www-form-urlencoded",
    }
    connection.request(
        "POST", "/s/test/", urlencode(form.hidden_fields | form.choices, True), headers
    )
    status = connection.getresponse().status
    connection.close()
    return status


@SQLITE_ONLY
def test_worker_processes_share_the_address_limit(open_study):
    open_study(max_under_way=40)
    with run_server("--workers", "2") as server:
        statuses = [enroll_over_http(server.port, "127.0.0.1") for _ in range(40)]
        assert statuses == [303] * 20 + [429] * 20
        assert enroll_over_http(server.port, "127.0.0.2") == 303
