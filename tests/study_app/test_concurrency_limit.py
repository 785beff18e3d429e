"""Request bodies that arrive slowly, against the real server."""

import socket
import urllib.request
from contextlib import ExitStack
from urllib.parse import urlencode

from study_app.server import THREADS_PER_WORKER
from tests.study_app.support import (
    SQLITE_ONLY,
    Visitor,
    create_proxy_app,
    read_participants,
    run_server,
)

pytestmark = SQLITE_ONLY


def begin_post(port, path, length, cookie=""):
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    headers = f"Host: 127.0.0.1\r\nCookie: {cookie}\r\nContent-Length: {length}\r\n"
    headers += "Content-Type: application/x-www-form-urlencoded\r\n"
    connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n".encode())
    return connection


def test_stalled_bodies_do_not_block_requests_and_slow_post_is_stored(app, open_study):
    open_study(questions=[{"name": "age", "type": "number", "text": "Age?"}])
    slow_visitor = Visitor(app)
    body = urlencode(
        slow_visitor.advance_to("About you").form.hidden_fields | {"age": 87}, doseq=True
    ).encode()
    cookie = f"participant={slow_visitor.client.get_cookie('participant', path='/s/test/').value}"
    with run_server("--workers", "1") as server, ExitStack() as stack:
        connection = stack.enter_context(begin_post(server.port, "/s/test/", len(body), cookie))
        connection.sendall(body[:-1])
        for path in ("/s/test/", "/dashboard/login", "/dashboard/upload", "/unknown"):
            for length in (5000, 10**9) * THREADS_PER_WORKER:
                stack.enter_context(begin_post(server.port, path, length))
        urllib.request.urlopen(f"{server.url}/s/test/", timeout=30).close()
        Visitor(create_proxy_app(server.url)).finish_study()
        connection.sendall(body[-1:])
        assert connection.recv(12) == b"HTTP/1.1 303"
    assert [participant.answers["age"] for participant in read_participants()] == [87, 30]
