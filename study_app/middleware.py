"""Normalizes each request (sub-path, client address, body length) and adds security headers."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from study_app.settings import SiteSettings

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def _get_client_address(environ: WSGIEnvironment, settings: SiteSettings) -> str:
    """Return the peer's IP address or, if the peer is the site's proxy, the forwarded one."""
    peer_address = environ.get("REMOTE_ADDR", "")
    with suppress(KeyError, ValueError):
        forwarded_address = environ["HTTP_X_FORWARDED_FOR"].rpartition(",")[2].strip()
        peer = ip_address(peer_address)
        if peer.is_loopback or (settings.public_url and peer.is_private):
            return str(ip_address(forwarded_address))
    return peer_address


def apply_middleware(app: WSGIApplication, settings: SiteSettings) -> WSGIApplication:
    prefix = urlsplit(settings.public_url).path
    default_headers = {
        "Content-Security-Policy": CONTENT_SECURITY_POLICY,
        # Back must fetch the current page, and a shared computer must cache no responses.
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }
    if settings.uses_https:
        default_headers["Strict-Transport-Security"] = "max-age=31536000"

    def handle_request(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["REMOTE_ADDR"] = _get_client_address(environ, settings)
        # Granian ends the stream alike for a complete and an interrupted body. Without this key,
        # Werkzeug rejects a body shorter than Content-Length, and reads none of unknown length.
        environ.pop("wsgi.input_terminated", None)
        if prefix:
            # A proxy may or may not have stripped the prefix.
            environ["SCRIPT_NAME"] = prefix
            if (environ["PATH_INFO"] + "/").startswith(prefix + "/"):
                environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(prefix) or "/"
        if settings.uses_https:
            environ["wsgi.url_scheme"] = "https"

        def add_headers(status: str, headers: list[tuple[str, str]], *exc_info: Any) -> Any:
            names = {name for name, _ in headers}
            missing_headers = [item for item in default_headers.items() if item[0] not in names]
            return start_response(status, headers + missing_headers, *exc_info)

        return app(environ, add_headers)

    return handle_request
