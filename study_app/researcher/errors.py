"""The dashboard's error handlers. Each links or redirects to a page that exists."""

import threading
from contextlib import suppress

from flask import flash, redirect, render_template, request, url_for
from werkzeug import Response
from werkzeug.exceptions import ClientDisconnected, HTTPException, NotFound
from werkzeug.wsgi import LimitedStream

from analysis.core.errors import InputError
from study_app.catalog.queries import find_study
from study_app.database import open_connection
from study_app.languages import gettext as _
from study_app.participants.records import find_participant
from study_app.researcher.navigation import get_home_url, get_referring_url

_CHUNK_BYTES = 1 << 20
# A slow client can occupy the reading thread, so only one per worker discards a body.
_discard_lock = threading.Lock()


def discard_request_body() -> None:
    """Drain the request body, or a browser that is still sending gets a connection reset."""
    if request.content_length and _discard_lock.acquire(blocking=False):
        try:
            stream = LimitedStream(request.input_stream, request.content_length)
            with suppress(ClientDisconnected):
                while stream.read(_CHUNK_BYTES):
                    pass
        finally:
            _discard_lock.release()


def _find_nearest_page() -> tuple[str, str | None]:
    """Return the URL of the request's participant, study or list, and a message if one is gone."""
    view_args = request.view_args or {}
    slug, code = view_args.get("slug"), view_args.get("code")
    if slug is None:
        return get_home_url(), None
    with open_connection() as connection:
        study = find_study(connection, slug)
        participant = find_participant(connection, study, code=code) if study and code else None
    if study is None:
        return get_home_url(), _("There is no such study. It may have been deleted.")
    if code is None:
        return url_for("dashboard.studies.show_study", slug=slug), None
    if participant is None:
        message = _("There is no such participant. They may have withdrawn or been erased.")
        return url_for("dashboard.participants.show_participants", slug=slug), message
    return url_for("dashboard.participants.show_participant", slug=slug, code=code), None


def handle_input_error(error: InputError) -> Response:
    url, message = _find_nearest_page()
    flash(message or str(error), "error")
    return redirect(url, 303)


def handle_http_error(error: HTTPException) -> Response:
    """Render the error page. Only a 404 queries the database, which may be what failed."""
    if error.code == 413:
        discard_request_body()
    back_url, message = get_referring_url(), None
    if isinstance(error, NotFound):
        back_url, message = _find_nearest_page()
        if message is None and error.description != NotFound.description:
            message = error.description
    response = error.get_response()
    values = {"code": error.code, "message": message, "back_url": back_url}
    response.set_data(render_template("researcher/error.html", **values))
    return response
