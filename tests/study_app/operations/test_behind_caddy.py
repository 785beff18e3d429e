"""Runs the generated Caddyfile and the unit's ExecStart command on loopback."""

import io
import os
import random
import re
import shlex
import socket
import ssl
import subprocess
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlencode, urljoin

import pytest
import requests
from werkzeug import Response

from study_app.server import THREADS_PER_WORKER
from tests.study_app.support import (
    PASSWORD,
    ROOT,
    Visitor,
    find_free_port,
    is_serving,
    kill_server,
    wait_until,
    write_study,
)

pytestmark = pytest.mark.skipif(os.name == "nt", reason="deploy sets up a Linux server")
INSTANCE_NAME = '100%41 "our" site?'


@pytest.fixture
def database():
    return "sqlite"


class RemoteVisitor(Visitor):
    def __init__(self, origin, ca_file):
        self.origin, self.page, self.session = origin, None, requests.Session()
        self.session.verify, self.session.trust_env = str(ca_file), False

    def _send_request(self, method, url, **options):
        url = urljoin(self.origin, url)
        response = self.session.request(method, url, allow_redirects=False, timeout=30, **options)
        return Response(response.content, response.status_code, dict(response.headers))


@contextmanager
def run_process(command, log, **options):
    with log.open("wb") as stream:
        options |= {"stdout": stream, "stderr": stream, "start_new_session": True}
        process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        kill_server(process)


def run_unit(file, log):
    lines = [line.partition("=") for line in file.read_text("utf-8").splitlines()]
    values = [(key, value.replace("%%", "%")) for key, _, value in lines]
    variables = dict(
        shlex.split(raw_value)[0].split("=", 1) for key, raw_value in values if key == "Environment"
    )
    variables["PYTHONPATH"] += os.pathsep + str(ROOT / "tests/subprocess_site")
    return run_process(shlex.split(dict(values)["ExecStart"]), log, env=variables, cwd="/")


def run_caddy(file, http_port, log):
    options = f"\n{{\nadmin off\ndefault_bind 127.0.0.1\nhttp_port {http_port}\n"
    file.write_text(file.read_text("utf-8").replace("\n{\n", options, 1), "utf-8")
    return run_process(["caddy", "run", "--config", file], log)


def is_reachable(visitor, url):
    with suppress(OSError):
        return visitor.open_page(url).status == 200


def start_slow_post(port, ca_file, path):
    tcp_socket = socket.create_connection(("127.0.0.1", port))
    tls_socket = ssl.create_default_context(cafile=ca_file).wrap_socket(
        tcp_socket, server_hostname="localhost"
    )
    tls_socket.sendall(
        f"POST {path} HTTP/1.1\r\nHost: localhost:{port}\r\nContent-Length: 5000\r\n"
        f"Cookie: participant={'0' * 32}\r\n"
        "Content-Type: application/x-www-form-urlencoded\r\n\r\nsweet=1".encode()
    )
    return tls_socket


def send_interrupted_post(visitor, form, port, ca_file):
    """Every field arrives, but the body is one byte shorter than Content-Length."""
    body = urlencode(form.hidden_fields | dict.fromkeys(form.choices, "1"), doseq=True)
    cookies = "; ".join(f"{cookie.name}={cookie.value}" for cookie in visitor.session.cookies)
    tcp_socket = socket.create_connection(("127.0.0.1", port))
    context = ssl.create_default_context(cafile=ca_file)
    with context.wrap_socket(tcp_socket, server_hostname="localhost") as client:
        client.sendall(
            f"POST {form.action} HTTP/1.1\r\nHost: localhost:{port}\r\nCookie: {cookies}\r\n"
            f"Content-Length: {len(body) + 1}\r\nReferer: https://localhost:{port}/\r\n"
            f"Content-Type: application/x-www-form-urlencoded\r\n\r\n{body}".encode()
        )
        client.shutdown(socket.SHUT_WR)
        while client.recv(4096):
            pass


def create_large_study_zip(directory):
    """Return a study's zip file that exceeds Caddy's request buffer."""
    write_study(directory, slug="uploaded")
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for file in directory.rglob("*"):
            archive.write(file, file.relative_to(directory))
        archive.writestr("notes.bin", random.Random(0).randbytes(3_000_000))
    return stream.getvalue()


@pytest.mark.parametrize("path", ["", "/lab/listen"])
def test_study_runs_behind_generated_caddy_config(
    path, caddy_directory, deploy, run_seasoning, read_export, tmp_path, monkeypatch
):
    monkeypatch.setenv("SEASONING_INSTANCE", str(tmp_path / INSTANCE_NAME))
    run_seasoning("load", write_study(tmp_path / "test"), "--open")
    run_seasoning("account", "lab", "--password-stdin", input=PASSWORD)
    port, http_port, app_port = find_free_port(), find_free_port(), find_free_port()
    url, log = f"https://localhost:{port}{path}", tmp_path / "caddy.log"
    deploy(f"localhost:{port}{path}", "--port", app_port, "--workers", 1)
    assert (tmp_path / INSTANCE_NAME / "seasoning.db").exists()
    assert not (tmp_path / "out/seasoning.env").exists()
    ca_file = caddy_directory / "pki/authorities/local/root.crt"
    visitor, researcher = RemoteVisitor(url, ca_file), RemoteVisitor(url, ca_file)

    with ExitStack() as stack:
        app = stack.enter_context(
            run_unit(tmp_path / "out/seasoning.service", tmp_path / "app.log")
        )
        stack.enter_context(run_caddy(tmp_path / "out/Caddyfile", http_port, log))
        wait_until(
            lambda: is_serving(f"http://127.0.0.1:{app_port}") and is_reachable(visitor, url)
        )

        report = run_seasoning("check-site", url, "--ca-file", ca_file, "--http-port", http_port)
        assert "ready for participants" in report and "skipped" not in report
        assert read_export("participants", "--all") == []

        with ExitStack() as slow_clients:
            for _ in range(2 * THREADS_PER_WORKER):
                slow_clients.enter_context(start_slow_post(port, ca_file, f"{path}/s/test/"))
            visitor.open_page(f"{path}/s/test/")
            audio = visitor.advance_to("Piece 1").audio
            assert (
                visitor._send_request("GET", audio, headers={"Range": "bytes=0-1"}).status_code
                == 206
            )
            visitor.finish_study()
        interrupted_visitor = RemoteVisitor(url, ca_file)
        interrupted_visitor.open_page(f"{path}/s/test/")
        send_interrupted_post(
            interrupted_visitor, interrupted_visitor.advance_to("Piece 1").form, port, ca_file
        )
        assert interrupted_visitor.open_page(f"{path}/s/test/").heading.startswith("Piece 1")
        (cookie,) = visitor.session.cookies
        assert (cookie.path, cookie.secure) == (f"{path}/s/test/", True)
        assert len(read_export()) == 10

        researcher.open_page(f"{path}/dashboard/")
        form = researcher.submit_form(name="lab", password=PASSWORD).find_form("upload")
        assert (
            f'value="{url}/s/test/"' in researcher.open_page(f"{path}/dashboard/studies/test/").html
        )
        files = {
            name: ("study.zip", create_large_study_zip(tmp_path / "upload"))
            for name in form.text_fields
        }
        assert researcher._send_request(
            "POST", form.action, data=form.hidden_fields, files=files
        ).location
        wait_until(lambda: "uploaded" in researcher.open_page(f"{path}/dashboard/").html)

        kill_server(app)
        wait_until(lambda: not is_serving(f"http://127.0.0.1:{app_port}"))
        expected_log = log.read_text("utf-8")
        page = visitor.open_page(f"{path}/s/test/?PROLIFIC_PID=private")
        assert page.status == 503 and "reload" in page.html
        assert log.read_text("utf-8") == expected_log
    assert not re.search("remote|/s/test|private", expected_log)
