"""The dashboard's blueprint, which applies the login and CSRF checks to every researcher route."""

import time
from typing import Any, Never

from flask import Blueprint, Flask, Request, abort, request, session
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask_login import LoginManager, current_user
from flask_wtf.csrf import generate_csrf, validate_csrf
from werkzeug import Response
from werkzeug.exceptions import HTTPException
from wtforms import ValidationError

from analysis.core.errors import InputError
from study_app.languages import INTERFACE_LANGUAGES, current_language, get_preferred_language
from study_app.researcher import (
    downloads,
    jobs,
    login,
    participants,
    preview,
    serving,
    studies,
    uploads,
)
from study_app.researcher.errors import handle_http_error, handle_input_error
from study_app.researcher.navigation import get_current_url, is_live_refresh
from study_app.studies.archive import MAX_UPLOAD_BYTES

URL_PREFIX = "/dashboard"
_TIME_FORMAT = "%Y-%m-%d %H:%M UTC"

blueprint = Blueprint("dashboard", __name__, url_prefix=URL_PREFIX)
for module in (login, studies, participants, serving, jobs, uploads, downloads, preview):
    blueprint.register_blueprint(module.blueprint)
blueprint.register_error_handler(InputError, handle_input_error)
blueprint.register_error_handler(HTTPException, handle_http_error)


class DashboardSessionInterface(SecureCookieSessionInterface):
    """Sessions for dashboard requests only. Participants have a separate cookie."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return super().open_session(app, request) if request.path.startswith(URL_PREFIX) else None

    def get_cookie_path(self, app: Flask) -> str:
        return request.script_root + URL_PREFIX


def register_dashboard(app: Flask) -> None:
    app.session_interface = DashboardSessionInterface()
    LoginManager(app, add_context_processor=False).user_loader(login.load_researcher)
    app.register_blueprint(blueprint)


@blueprint.before_request
def authorize_request() -> Response | None:
    current_language.set(session.get("language") or get_preferred_language())
    if request.endpoint == "dashboard.login.log_in":
        # Its form validates the CSRF token itself.
        return None
    if not current_user.is_authenticated:
        return login.redirect_to_login()
    if request.endpoint == "dashboard.uploads.receive_upload":
        request.max_content_length = MAX_UPLOAD_BYTES
    if request.method == "POST":
        try:
            validate_csrf(request.form.get("csrf_token"))
        except ValidationError:
            abort(400)
    return None


@blueprint.get("/<path:path>")
def reject_unknown_path(path: str) -> Never:
    """Raise 404 inside the blueprint, whose error handlers do not receive routing errors."""
    abort(404)


@blueprint.context_processor
def get_template_context() -> dict[str, Any]:
    return {
        "csrf_token": generate_csrf(),
        "researcher": current_user,
        "current_url": get_current_url(),
        "is_live_refresh": is_live_refresh(),
        "interface_languages": INTERFACE_LANGUAGES,
        "format_utc_time": lambda seconds: time.strftime(_TIME_FORMAT, time.gmtime(seconds)),
    }
