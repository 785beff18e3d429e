"""Link navigation and session helpers for a `Visitor`."""

import html
import re

from tests.study_app.support import Visitor

CREDIT_LINK = "https://school.example/webstudy_credit.aspx?credit_token=T0KEN&survey_code={id}"
SONA = {"platform": "sona", "links": {"finished": CREDIT_LINK}}
PRIVATE_CODE = re.compile(r"\b[0-9A-Z]{4}(?:-[0-9A-Z]{4}){3}\b")


def open_link(app, recruiter_id, parameter="id"):
    visitor = Visitor(app)
    visitor.open_page(f"/s/test/?{parameter}={recruiter_id}")
    return visitor


def follow_link(visitor, text):
    match = re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}', visitor.page.html)
    assert match, f"No link {text!r} on {visitor.page.heading!r}"
    return visitor.open_page(html.unescape(match[1]))


def submit_withdrawal(visitor, **fields):
    return visitor.submit_form(
        visitor.open_page("/s/test/withdraw").find_form("withdraw"), **fields
    )


def join_responses(visitor, start_index=0):
    """Return the headers and bodies of the visitor's responses from `start_index` on."""
    return "".join(
        f"{response.headers}{response.text}" for response in visitor.responses[start_index:]
    )


def get_session_cookie(visitor):
    return visitor.client.get_cookie("participant", path="/s/test/")


def clone_browser(visitor):
    """Return a visitor with the same session cookie, whose responses the original never gets."""
    clone = Visitor(visitor.client.application)
    clone.client.set_cookie("participant", get_session_cookie(visitor).value, path="/s/test/")
    return clone
