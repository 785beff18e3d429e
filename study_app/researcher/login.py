"""Login with device cookies, logout, and the dashboard's language selection."""

import secrets
from dataclasses import dataclass

import flask
from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_login import UserMixin, current_user, login_user
from flask_wtf import FlaskForm
from itsdangerous import BadData, URLSafeSerializer
from werkzeug import Response
from wtforms import PasswordField, StringField
from wtforms.validators import InputRequired, Length

from study_app.languages import INTERFACE_LANGUAGES
from study_app.languages import gettext as _
from study_app.participants.routes.cookies import set_cookie
from study_app.researcher import accounts, navigation
from study_app.researcher.accounts import check_login, hash_account_name, normalize_account_name
from study_app.researcher.errors import discard_request_body
from study_app.researcher.navigation import get_home_url, get_referring_url, validate_page_url

blueprint = Blueprint("login", __name__)

_REPORT_ENDPOINT = "dashboard.downloads.send_report"


# A device cookie proves an earlier login to an account. It grants no access, only a separate
# limit on failed logins.
_COOKIE_MAX_AGE_SECONDS = 400 * 24 * 3600


def _get_cookie_name(name: str) -> str:
    return f"browser_{hash_account_name(name)[:12]}"


def _create_serializer(name: str) -> URLSafeSerializer:
    return URLSafeSerializer(
        str(flask.current_app.secret_key), salt=f"browser {hash_account_name(name)}"
    )


def get_browser_id(name: str) -> str | None:
    """Return this browser's ID for the account `name`, or None if it never logged in to it."""
    try:
        return _create_serializer(name).loads(request.cookies.get(_get_cookie_name(name), ""))
    except BadData:
        return None


@dataclass
class Researcher(UserMixin):
    id: str
    name: str


def load_researcher(session_key: str) -> Researcher | None:
    name = accounts.find_account_name(session_key)
    return Researcher(session_key, name) if name else None


class LoginForm(FlaskForm):
    name = StringField(validators=[InputRequired(), Length(max=100)])
    password = PasswordField(validators=[InputRequired(), Length(max=1000)])


def redirect_to_login() -> Response:
    """Redirect an unauthenticated request, storing the URL to return to after login."""
    if request.endpoint == "dashboard.login.log_out":
        session.pop("next", None)
    elif request.method == "POST":
        discard_request_body()
        session["next"] = get_referring_url()
        session["has_lost_form"] = True
    elif request.blueprint == "dashboard.downloads" and request.endpoint != _REPORT_ENDPOINT:
        # A redirect to a download would leave the login form on the screen.
        session["next"] = get_referring_url()
    elif not navigation.is_live_refresh():
        session["next"] = navigation.get_current_url()
    return redirect(url_for("dashboard.login.log_in"), 303)


def _redirect_after_login(name: str) -> Response:
    if session.pop("has_lost_form", False):
        flask.flash(_("You were logged out, so nothing was changed. Please do it again."), "error")
    session.pop("next", None)
    response = redirect(validate_page_url(request.form.get("next", "")) or get_home_url(), 303)
    value = _create_serializer(name).dumps(get_browser_id(name) or secrets.token_hex(8))
    set_cookie(response, get_home_url(), _get_cookie_name(name), value, _COOKIE_MAX_AGE_SECONDS)
    return response


@blueprint.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    form = LoginForm()
    error, status = "", 200
    if request.method == "POST":
        name, is_valid = form.data["name"] or "", form.validate()
        error, status = _("The name or the password is wrong."), 401
        if "csrf_token" in form.errors:
            # A login rotates the CSRF token, which invalidates a double click or another tab.
            if current_user.is_authenticated and current_user.name == normalize_account_name(name):
                return _redirect_after_login(name)
            error, status = _("The form had expired. Allow cookies, and log in again."), 400
        password, browser_id = form.data["password"], get_browser_id(name)
        try:
            session_key = is_valid and check_login(name, password, browser_id)
        except accounts.LoginRateLimitError:
            error, status = _("Too many attempts. Try again in 15 minutes."), 429
        else:
            if session_key:
                session.pop("csrf_token", None)
                login_user(load_researcher(session_key))
                return _redirect_after_login(name)
    # A form field, so that each tab returns to its own URL.
    next_url = request.form.get("next") or session.get("next") or ""
    values = {"form": form, "error": error, "next_url": next_url}
    return render_template("researcher/login.html", **values), status


@blueprint.post("/logout")
def log_out() -> ResponseReturnValue:
    accounts.end_sessions(current_user.name)
    language = session.get("language")
    session.clear()
    session["language"] = language
    return redirect(url_for(".log_in"), 303)


@blueprint.post("/language")
def choose_language() -> ResponseReturnValue:
    if request.form.get("language") in INTERFACE_LANGUAGES:
        session["language"] = request.form["language"]
    return redirect(validate_page_url(request.form.get("page", "")) or get_home_url(), 303)
