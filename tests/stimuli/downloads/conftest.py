import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

from seasoning.cli import main


@pytest.fixture
def mirror(monkeypatch):
    """A loopback HTTP server for `files` (path -> content). None content closes the connection.

    Like Zenodo, it refuses the default User-Agent of `requests`.
    """
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path).removeprefix("/")
            if self.headers["User-Agent"].startswith("python-requests"):
                self.send_error(403)
            elif path not in files:
                self.send_error(404)
            elif files[path] is not None:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(files[path])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def run_fetch(directory, resource="paper", *options):
            url = f"http://127.0.0.1:{server.server_port}/"
            return CliRunner().invoke(
                main, ["fetch", resource, str(directory), "--from", url, *options]
            )

        yield SimpleNamespace(files=files, run_fetch=run_fetch)
        server.shutdown()
