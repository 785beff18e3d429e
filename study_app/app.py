"""The Flask application factory."""

import mimetypes
import re
from contextlib import suppress
from datetime import timedelta
from urllib.parse import urlencode

from flask import Flask, render_template, request
from werkzeug import Response
from werkzeug.exceptions import HTTPException
from werkzeug.routing import BaseConverter

from analysis.core.study_files import SLUG_PATTERN
from study_app import health, languages
from study_app.middleware import apply_middleware
from study_app.operations.server_locks import acquire_server_lock
from study_app.participants.routes import address_limit
from study_app.participants.routes import views as participant_views
from study_app.participants.routes.cookies import get_study_path
from study_app.participants.routes.error_language import activate_error_language
from study_app.researcher.dashboard import register_dashboard
from study_app.settings import SiteSettings
from study_app.site import create_site
from study_app.templating import prepare_templates

MAX_REQUEST_BYTES = 500_000
SESSION_LIFETIME_HOURS = 12
_STUDY_PATH = re.compile(f"/s/({SLUG_PATTERN})/(.*)")


class SlugConverter(BaseConverter):
    regex = SLUG_PATTERN


class CodeConverter(BaseConverter):
    regex = "[0-9A-Z]{1,40}"


def create_app(
    settings: SiteSettings | None = None, address_tags: address_limit.AddressTags | None = None
) -> Flask:
    """Create the application. A server's worker processes must share `address_tags`."""
    settings = settings or SiteSettings.from_environment()
    app = create_site(settings)
    acquire_server_lock(app, settings)
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_PARTS=5000,
        SEND_FILE_MAX_AGE_DEFAULT=timedelta(days=365),
        SESSION_COOKIE_NAME="researcher",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.uses_https,
        PERMANENT_SESSION_LIFETIME=timedelta(hours=SESSION_LIFETIME_HOURS),
        WRITE_LOCK_FILE=settings.instance / "write.lock",
        WTF_CSRF_TIME_LIMIT=None,
    )
    app.config[address_limit.CONFIG_KEY] = address_tags or address_limit.create_address_tags()
    # Windows reads MIME types from its registry, where they are often wrong.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    mimetypes.add_type("image/svg+xml", ".svg")
    app.url_map.converters.update(slug=SlugConverter, code=CodeConverter)
    prepare_templates(app)
    app.register_blueprint(participant_views.blueprint)
    register_dashboard(app)
    app.add_url_rule("/", view_func=show_home_page)
    app.register_blueprint(health.blueprint)
    app.register_error_handler(HTTPException, render_error_page)
    app.teardown_request(reset_study_strings)
    app.wsgi_app = apply_middleware(app.wsgi_app, settings)  # type: ignore[method-assign,assignment]
    return app


def reset_study_strings(_error: BaseException | None) -> None:
    """A worker's threads keep their context variables from one request to the next."""
    languages.current_study_strings.set(languages.NO_STUDY_STRINGS)


def show_home_page() -> str:
    languages.current_language.set(languages.get_preferred_language(languages.SHIPPED_LANGUAGES))
    return render_template("home.html")


def _get_study_url(error: HTTPException) -> str | None:
    """Return the URL of the failed request's study, with any recruiter ID and language."""
    match = _STUDY_PATH.match(request.path)
    if match is None or (error.code == 404 and not match[2]):
        return None
    query = {}
    # Parsing the request body may be what failed.
    with suppress(HTTPException):
        query = {key: value for key in ("_id", "_language") if (value := request.values.get(key))}
    return get_study_path(match[1]) + (f"?{urlencode(query)}" if query else "")


def render_error_page(error: HTTPException) -> Response:
    match = _STUDY_PATH.match(request.path)
    # Any other status means that the server is overloaded or failing.
    activate_error_language(match[1] if match else None, may_query=(error.code or 500) < 429)
    study_url, response = _get_study_url(error), error.get_response()
    response.set_data(render_template("error.html", code=error.code, study_url=study_url))
    return response
