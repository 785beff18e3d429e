"""`check-site` against the real app, behind a proxy with one injected fault."""

import shutil
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest
from click.testing import CliRunner
from werkzeug import Request, Response
from werkzeug.serving import make_server
from werkzeug.utils import redirect

from seasoning.cli import main
from study_app import health
from study_app.app import create_app
from tests.study_app.support import find_free_port


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture(scope="module")
def certificate_directory(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    directory = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out cert"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *extension], cwd=directory, check=True, capture_output=True)
    return directory


@contextmanager
def serve_handler(handler, context=None):
    server = make_server("127.0.0.1", 0, Request.application(handler), ssl_context=context)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server.port
    finally:
        server.shutdown()


class ProxiedSite:
    def __init__(self, settings, certificate_directory, stack):
        self.certificate_file = certificate_directory / "cert"
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate_file, certificate_directory / "key")
        https_port = stack.enter_context(serve_handler(self.handle_https, context))
        self.url = f"https://127.0.0.1:{https_port}/lab"
        self.http_port = stack.enter_context(
            serve_handler(lambda request: self.handle_http(request))
        )
        self.app = create_app(replace(settings, public_url=self.url))
        self.handle_http = lambda request: redirect(
            self.url.removesuffix("/lab") + request.path, 308
        )
        self.rewrite_header, self.responses_by_path = lambda header, value: value, {}

    def handle_https(self, request):
        if request.path in self.responses_by_path:
            return self.responses_by_path[request.path]
        response = Response.from_app(self.app, request.environ, buffered=True)
        response.headers[:] = [
            (name, self.rewrite_header(name, value)) for name, value in response.headers
        ]
        return response

    def list_failures(self, url=None, trust_certificate=True):
        options = ["--http-port", str(self.http_port)]
        options += ["--ca-file", str(self.certificate_file)] if trust_certificate else []
        arguments = ["check-site", url or self.url, *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        failures = [line for line in result.stderr.splitlines() if line.startswith("FAILED")]
        assert (result.exit_code != 0) == bool(failures)
        return failures

    def get_single_failure(self, *arguments, **options):
        (failure,) = self.list_failures(*arguments, **options)
        return failure


@pytest.fixture
def site(settings, certificate_directory, monkeypatch):
    monkeypatch.setattr(health, "MIN_FREE_BYTES", 1)
    with ExitStack() as stack:
        yield ProxiedSite(settings, certificate_directory, stack)


def test_healthy_site_without_studies_passes(site):
    assert site.list_failures() == site.list_failures(f"{site.url}/s/pilot/") == []


@pytest.mark.parametrize(
    ("header", "old_text", "new_text", "expected_message"),
    [
        ("Strict-Transport-Security", "31536000", "0", "HSTS"),
        ("Set-Cookie", "; Secure", "", "lack Secure."),
        ("Set-Cookie", "; HttpOnly", "", "lack HttpOnly."),
        ("Set-Cookie", "Lax", "Strict", "lack SameSite=Lax."),
        ("Set-Cookie", "/lab", "", "lack Path=/lab/dashboard."),
        ("Set-Cookie", "researcher", "other", "sets no cookie"),
        ("Content-Type", "audio/wav", "application/octet-stream", "with the type"),
        ("Content-Range", "0-1", "0-9", "not sent in ranges"),
    ],
)
def test_rewritten_header_fails_its_check(site, header, old_text, new_text, expected_message):
    site.rewrite_header = lambda name, value: (
        value.replace(old_text, new_text) if name == header else value
    )
    assert expected_message in site.get_single_failure()


@pytest.mark.parametrize(
    ("path", "response", "expected_message"),
    [
        ("/lab/healthz/audio", Response(b"RIFF", mimetype="audio/wav"), "not sent in ranges"),
        ("/instance/secret_key", Response("0a" * 32), "Anyone can download"),
        ("/lab/seasoning.db", Response(b"SQLite format 3\0" + bytes(9000)), "Anyone can download"),
        ("/lab/healthz/site", Response("", 502), "the app does not"),
        ("/lab/healthz/site", Response("<h1>Welcome</h1>"), "is not at"),
        ("/lab/healthz/site", Response("[]"), "is not at"),
        ("/lab/healthz/site", redirect("/new/healthz/site"), "redirects to '/new'"),
    ],
)
def test_unexpected_response_fails_its_check(site, path, response, expected_message):
    site.responses_by_path[path] = response
    assert expected_message in site.get_single_failure()


@pytest.mark.parametrize(
    ("check_name", "expected_message"),
    [
        ("_is_database_writable", "rejects writes"),
        ("_has_all_audio", "is missing"),
        ("_has_free_space", "full"),
    ],
)
def test_storage_fault_fails_its_check(site, check_name, expected_message, monkeypatch):
    monkeypatch.setattr(health, check_name, lambda: False)
    assert expected_message in site.get_single_failure()


def test_pending_storage_check_fails(site, monkeypatch):
    monkeypatch.setattr(health, "_check_storage", dict)
    assert "still checking" in site.get_single_failure()


def test_mismatched_public_url_fails(site, settings):
    site.app = create_app(replace(settings, public_url="https://example.org/lab"))
    assert "'https://example.org/lab'" in site.get_single_failure()


def test_https_faults_have_distinct_messages(site):
    assert "certificate is not trusted" in site.get_single_failure(trust_certificate=False)
    assert "no working HTTPS" in site.get_single_failure(f"127.0.0.1:{site.http_port}")
    assert "Nothing answers" in site.get_single_failure(f"127.0.0.1:{find_free_port()}")
    site.handle_http = site.handle_https
    assert "does not redirect" in site.get_single_failure()
    assert "has no HTTPS" in site.list_failures(f"http://127.0.0.1:{site.http_port}/lab")[0]
    site.http_port = find_free_port()
    assert "to redirect" in site.get_single_failure()


def test_invalid_ca_file_is_rejected(site, run_seasoning):
    assert "not a certificate" in run_seasoning(
        "check-site", site.url, "--ca-file", __file__, fails=True
    )
