"""Interrupted requests, killed processes and dropped database connections."""

import socket
from urllib.parse import urlencode

import pytest
from flask import Flask, request

from study_app.database import db, open_connection
from study_app.middleware import apply_middleware
from study_app.settings import SiteSettings
from tests.study_app.support import (
    SCALES,
    SQLITE_ONLY,
    Visitor,
    is_serving,
    read_participants,
    run_server,
    wait_until,
)


@SQLITE_ONLY
def test_truncated_post_body_is_not_stored(app, open_study):
    open_study(questions=[{"name": "age", "type": "number", "text": "Age?", "when": "before"}])
    visitor = Visitor(app)
    visitor.open_page()
    form = visitor.submit_form().form
    body = urlencode(form.hidden_fields | {"age": "87"}, doseq=True)
    cookie = visitor.client.get_cookie("participant", path="/s/test/").value
    request_head = (
        f"POST {form.action} HTTP/1.1\r\nHost: localhost\r\nCookie: participant={cookie}\r\n"
        "Connection: close\r\nContent-Type: application/x-www-form-urlencoded\r\n"
    )
    fixed_length_request = f"{request_head}Content-Length: {len(body)}\r\n\r\n{body}"
    chunked_request = f"{request_head}Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}"
    with run_server("--workers", "1") as server:
        for message in (fixed_length_request[:-1], chunked_request[:-1], fixed_length_request):
            assert read_participants()[0].answers == {}
            with socket.create_connection(("127.0.0.1", server.port)) as client:
                client.sendall(message.encode())
                if message != fixed_length_request:
                    client.shutdown(socket.SHUT_WR)
                client.recv(1)
            assert is_serving(server.url)
    assert read_participants()[0].answers == {"age": 87}


@SQLITE_ONLY
def test_workers_exit_when_the_main_process_is_killed(settings):
    with run_server() as server:
        server.kill()
        wait_until(lambda: not is_serving(server.url))
        with run_server("--workers", "1", port=server.port) as restarted_server:
            assert is_serving(restarted_server.url)


@pytest.mark.parametrize("database", ["postgres"])
def test_request_succeeds_after_database_connection_is_terminated(app, open_study, read_export):
    open_study()
    visitor = Visitor(app)
    visitor.advance_to("Piece 1")
    db.engine.dispose()
    with open_connection() as pooled_connection, open_connection() as admin_connection:
        process_id = pooled_connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        pooled_connection.close()
        assert admin_connection.exec_driver_sql(
            f"SELECT pg_terminate_backend({process_id}, 30000)"
        ).scalar()
    assert visitor.submit_form().heading.startswith("Piece 2")
    assert len(read_export("ratings", "--all")) == len(SCALES)


@pytest.mark.parametrize(
    ("peer", "public_url", "header", "expected"),
    [
        ("127.0.0.1", "", "1.1.1.1, 203.0.113.7", "203.0.113.7"),
        ("10.0.0.2", "https://example.org", "2001:db8::1", "2001:db8::1"),
        ("10.0.0.2", "", "203.0.113.7", "10.0.0.2"),
        ("100.128.0.1", "https://example.org", "203.0.113.7", "100.128.0.1"),
        ("127.0.0.1", "", "unknown", "127.0.0.1"),
    ],
)
def test_x_forwarded_for_is_trusted_only_from_proxy(peer, public_url, header, expected, tmp_path):
    app = Flask(__name__)
    app.add_url_rule("/", "address", lambda: request.remote_addr)
    app.wsgi_app = apply_middleware(app.wsgi_app, SiteSettings(tmp_path, "", public_url))
    options = {"headers": {"X-Forwarded-For": header}, "environ_base": {"REMOTE_ADDR": peer}}
    assert app.test_client().get("/", **options).text == expected
