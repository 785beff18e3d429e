"""External checks of a running site. Sends only GET requests."""

import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from http.cookies import SimpleCookie
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import requests
from pydantic import BaseModel, ValidationError

from analysis.core.errors import InputError, Problem
from study_app.operations.address import SiteAddress, parse_address

TIMEOUT_SECONDS = 25
MAX_BODY_BYTES = 4096
MIN_HSTS_SECONDS = 30 * 24 * 3600
_PRIVATE_PATHS = ("secret_key", "seasoning.db", "instance/secret_key", "instance/seasoning.db")
_SECRET_PATTERN = re.compile(rb"SQLite format 3\0|[0-9a-f]{64}\s*\Z")
_CADDY_LOG = "sudo journalctl -u caddy"
_PUBLIC_URL_REMEDY = (
    "Give the app the HTTPS address that participants use, "
    "with `seasoning deploy` or `serve --public-url`."
)

# Storage check name -> (success message, failure message).
_STORAGE_MESSAGES = {
    "database": (
        "The database accepts writes.",
        "The database rejects writes, so no rating can be saved. "
        "Check that it is running, has free disk space, and is writable by the service.",
    ),
    "audio": (
        "Every study's audio is readable.",
        "Stored audio is missing, or the service may not read it. "
        "Load the study's directory again, as the user that runs the service.",
    ),
    "disk": (
        "The disk has free space.",
        "The instance directory's disk is nearly full, or read-only. "
        "Free at least 500 MB, and check that the service may write there.",
    ),
}


class CheckResult(NamedTuple):
    # None if the check was skipped.
    passed: bool | None
    text: str


class _CheckError(Exception):
    """A failed check. The arguments are sentences: the fault and its remedy."""


class _HealthReport(BaseModel):
    public_url: str
    storage: dict[str, Any]


def _run_check(subject: str, check: Callable[[], str]) -> CheckResult:
    """Call `check`, which returns its success message or raises _CheckError."""
    try:
        return CheckResult(True, check())
    except _CheckError as error:
        return CheckResult(False, " ".join(error.args))
    except requests.RequestException:
        return CheckResult(False, f"{subject} could not be checked: the connection failed. Retry.")


def _check_hsts(response: requests.Response) -> str:
    header = response.headers.get("Strict-Transport-Security", "")
    match = re.search(r'max-age="?(\d{1,15})', header)
    if match is None or int(match[1]) < MIN_HSTS_SECONDS:
        message = "Browsers are not told to keep to HTTPS (HSTS)."
        remedy = "Let the proxy pass Strict-Transport-Security on."
        raise _CheckError(message, remedy, _PUBLIC_URL_REMEDY)
    return "Browsers are told to keep to HTTPS (HSTS)."


class SiteChecker:
    def __init__(self, address: SiteAddress, ca_file: Path | None, http_port: int | None) -> None:
        self.address, self.http_port = address, http_port
        self.verify: str | bool = str(ca_file) if ca_file else True
        if ca_file:
            try:
                ssl.create_default_context(cafile=ca_file)
            except OSError as error:
                remedy = "Name the authority's root certificate, in PEM form."
                raise InputError(Problem("This is not a certificate.", remedy, ca_file)) from error

    def run_checks(self) -> Iterator[CheckResult]:
        try:
            response, body = self._fetch_url(f"{self.address.url}/healthz/site")
            report = _HealthReport.model_validate_json(body)
        except requests.RequestException as error:
            yield CheckResult(False, self._describe_connection_error(error))
            yield CheckResult(None, "Nothing else can be checked until the site is reached.")
            return
        except ValidationError:
            yield CheckResult(False, self._describe_unexpected_response(response))
            yield CheckResult(None, "Nothing else can be checked until the app answers.")
            return
        yield CheckResult(True, f"Sonic Seasoning answers at {self.address.url}/")
        if self.address.scheme == "https":
            yield CheckResult(True, "HTTPS works, with a trusted certificate.")
            if self.address.port and not self.http_port:
                yield CheckResult(None, "The redirect from HTTP: with this port, give --http-port.")
            else:
                yield _run_check("The redirect", self._check_redirect)
            yield _run_check("HSTS", lambda: _check_hsts(response))
        else:
            message = "This address has no HTTPS, so answers and passwords travel unencrypted."
            yield CheckResult(False, f"{message} Run `seasoning deploy` before you invite anyone.")
        yield _run_check("The public URL", lambda: self._check_public_url(report.public_url))
        yield _run_check("The cookies", self._check_cookies)
        yield _run_check("Audio", self._check_audio_ranges)
        if report.storage:
            for name, (success_message, failure_message) in _STORAGE_MESSAGES.items():
                passed = report.storage.get(name) is True
                yield CheckResult(passed, success_message if passed else failure_message)
        else:
            yield CheckResult(False, "The site is still checking its storage. Retry in a minute.")
        yield _run_check("The privacy of the instance directory", self._check_file_exposure)

    def _fetch_url(self, url: str, **headers: str) -> tuple[requests.Response, bytes]:
        """Return the response, and the first `MAX_BODY_BYTES` of its body."""
        options: dict[str, Any] = {"headers": headers, "verify": self.verify, "stream": True}
        with requests.Session() as session:
            # Bypass any HTTP proxy for a loopback address.
            session.trust_env = not self.address.is_local
            response = session.get(url, timeout=TIMEOUT_SECONDS, allow_redirects=False, **options)
            with response:
                return response, b"".join(islice(response.iter_content(), MAX_BODY_BYTES))

    def _describe_connection_error(self, error: requests.RequestException) -> str:
        host = self.address.host
        if reason := re.search(r"certificate verify failed: (.*?)\.? \(_ssl", str(error)):
            message = f"The certificate is not trusted ({reason[1]}). Browsers will show a warning."
            return f"{message} See: {_CADDY_LOG}. For a private authority, add --ca-file."
        if isinstance(error, requests.exceptions.SSLError):
            hint = "A new certificate can take a minute, and needs ports 80 and 443 open to all."
            return f"{host} answers, but has no working HTTPS. {hint} See: {_CADDY_LOG}"
        if "NameResolutionError" in str(error):
            return f"The name {host} is unknown. Check it, and that DNS points it at the server."
        remedy = "Check that Caddy runs (systemctl status caddy), and the firewall allows the port."
        return f"Nothing answers at {self.address.origin}. {remedy}"

    def _describe_unexpected_response(self, response: requests.Response) -> str:
        if response.status_code >= 500:
            message = f"The proxy answers, but the app does not (HTTP {response.status_code})."
            return f"{message} See: sudo journalctl -u seasoning"
        if location := response.headers.get("Location"):
            base_url = location.removesuffix("/healthz/site")
            return f"This address redirects to {base_url!r}. Check and share that one instead."
        message = f"Sonic Seasoning is not at {self.address.url}/ (HTTP {response.status_code})."
        return f"{message} Check the address and sub-path, and that the proxy passes /healthz/ on."

    def _check_redirect(self) -> str:
        http_address = replace(self.address, scheme="http", port=self.http_port)
        try:
            response, _ = self._fetch_url(f"{http_address.url}/healthz")
        except requests.RequestException as error:
            remedy = "Open that port in the firewall, for links typed without https://."
            message = f"Nothing answers at {http_address.origin} to redirect."
            raise _CheckError(message, remedy) from error
        location = response.headers.get("Location", "").replace(":443/", "/", 1)
        if not 300 < response.status_code < 400 or location != f"{self.address.url}/healthz":
            message = f"Plain HTTP does not redirect to the same page at {self.address.url}/."
            remedy = "Have the proxy redirect it, as the Caddyfile from `seasoning deploy` does."
            raise _CheckError(message, remedy)
        return "Plain HTTP redirects to HTTPS."

    def _check_public_url(self, public_url: str) -> str:
        with suppress(InputError):
            if parse_address(public_url) == self.address:
                return "The public URL matches, so share links lead here."
        fault = f"has the public URL {public_url!r}" if public_url else "has no public URL"
        message = f"The app {fault}, so share links may lead elsewhere."
        raise _CheckError(message, _PUBLIC_URL_REMEDY)

    def _check_cookies(self) -> str:
        path = f"{self.address.path}/dashboard"
        response, _ = self._fetch_url(f"{self.address.origin}{path}/login")
        headers = response.raw.headers.getlist("Set-Cookie")
        jars = [SimpleCookie(header) for header in headers if header.startswith("researcher=")]
        cookie = next((jar["researcher"] for jar in jars if "researcher" in jar), None)
        if cookie is None:
            remedy = "Let the proxy pass that page and its Set-Cookie header on, uncached."
            message = f"{path}/login sets no cookie (HTTP {response.status_code})."
            raise _CheckError(message, remedy)
        attributes = {
            "Secure": cookie["secure"],
            "HttpOnly": cookie["httponly"],
            # With Strict, a participant arriving from a recruiter's site would lose their session.
            "SameSite=Lax": cookie["samesite"].lower() == "lax",
            f"Path={path}": cookie["path"] == path,
        }
        if missing_names := [name for name, is_set in attributes.items() if not is_set]:
            remedy = f"Keep the proxy from rewriting them. {_PUBLIC_URL_REMEDY}"
            raise _CheckError(f"Cookies lack {', '.join(missing_names)}. {remedy}")
        return "Cookies are Secure, HttpOnly and SameSite=Lax, and have the right path."

    def _check_audio_ranges(self) -> str:
        response, body = self._fetch_url(f"{self.address.url}/healthz/audio", Range="bytes=0-1")
        has_range = response.headers.get("Content-Range", "").startswith("bytes 0-1/")
        if not (response.status_code == 206 and has_range and body == b"RI"):
            raise _CheckError(
                f"Audio is not sent in ranges (HTTP {response.status_code}), so iPhones will play "
                "nothing. Let the proxy pass Range headers on, and not compress audio."
            )
        if (content_type := response.headers.get("Content-Type", "")) != "audio/wav":
            message = f"Audio arrives with the type {content_type!r}, which Safari will not play."
            raise _CheckError(f"{message} Keep the proxy from changing Content-Type.")
        return "Audio is sent in ranges and with its type, as Safari needs."

    def _check_file_exposure(self) -> str:
        base_urls = dict.fromkeys([self.address.url, self.address.origin])
        urls = [f"{base_url}/{path}" for base_url in base_urls for path in _PRIVATE_PATHS]
        if exposed_urls := [url for url in urls if _SECRET_PATTERN.match(self._fetch_url(url)[1])]:
            remedy = "Stop serving that directory now, and tell your privacy officer."
            raise _CheckError(f"Anyone can download {' and '.join(exposed_urls)}.", remedy)
        return "The database and the secret key can't be downloaded from the usual paths."
