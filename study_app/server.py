"""The Granian WSGI server, with a concurrency limit that slow clients cannot exhaust."""

import multiprocessing
import os
import socket
import threading
import time
from collections.abc import Iterable
from functools import partial
from io import BytesIO
from queue import SimpleQueue
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.log import LogLevels
from werkzeug.wsgi import get_content_length

from analysis.core.errors import InputError, Problem
from study_app.catalog.queries import list_studies
from study_app.database import complete_pending_purge, open_connection
from study_app.participants.routes.address_limit import AddressTags, create_address_tags
from study_app.researcher.accounts import list_account_names
from study_app.settings import SiteSettings
from study_app.site import open_site

# Above 1, so that an upload or download does not block participants.
THREADS_PER_WORKER = 4
# Started on demand. Threads beyond THREADS_PER_WORKER wait for a request body or a slot.
MAX_WAITING_THREADS = 256
PURGE_RETRY_SECONDS = 2


def limit_concurrency(app: WSGIApplication, max_buffered_bytes: int) -> WSGIApplication:
    """Run `app` in at most `THREADS_PER_WORKER` threads, each after buffering its request body.

    A body over `max_buffered_bytes` is streamed to `app`, which accepts one only after a login.
    """
    # Unlike a semaphore, a queue wakes waiting threads in FIFO order.
    slots = SimpleQueue[None]()
    for _ in range(THREADS_PER_WORKER):
        slots.put(None)

    def handle_request(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if 0 < (length := get_content_length(environ) or 0) <= max_buffered_bytes:
            environ["wsgi.input"] = BytesIO(environ["wsgi.input"].read(length))
        slots.get()
        try:
            return app(environ, start_response)
        finally:
            slots.put(None)

    return handle_request


def _load_worker_app(address_tags: AddressTags) -> WSGIApplication:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    from study_app.app import MAX_REQUEST_BYTES, create_app

    app = create_app(address_tags=address_tags)
    threading.Thread(target=_retry_purges, args=(app,), daemon=True).start()
    return limit_concurrency(app, MAX_REQUEST_BYTES)


def _exit_with_parent() -> None:
    """Exit when the parent dies, releasing the port. Acknowledged pages are already committed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _retry_purges(app: Flask) -> None:
    with app.app_context():
        while True:
            time.sleep(PURGE_RETRY_SECONDS)
            complete_pending_purge()


class Server:
    def __init__(self, host: str, port: int, worker_count: int) -> None:
        self.settings = SiteSettings.from_environment()
        self.port, self.worker_count = port, worker_count
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            # Test the port first: Granian would silently share it with another Granian.
            socket.create_server(address[:2], family=family).close()
        except OSError as error:
            message = f"Can't listen on {host}, port {port}: {error.strerror}."
            raise InputError(Problem(message, "Choose another port with --port.")) from error
        self.host = str(address[0])
        local_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        url_host = f"[{local_host}]" if ":" in local_host else local_host
        self.url = self.settings.public_url or f"http://{url_host}:{port}"

    def list_startup_lines(self) -> list[str]:
        with open_site(self.settings), open_connection() as connection:
            lines = [
                f"{study.slug} ({study.state}): {self.url}/s/{study.slug}/"
                for study in list_studies(connection)
            ]
            lines.append(f"Dashboard: {self.url}/dashboard/")
            if not list_account_names():
                lines.append("To log in, first create an account: seasoning account NAME")
        return [*lines, "Press Ctrl+C to stop."]

    def serve_forever(self) -> None:
        os.environ.update(self.settings.to_environment())
        Granian(
            "study_app.app:create_app",
            interface=Interfaces.WSGI,
            address=self.host,
            port=self.port,
            workers=self.worker_count,
            blocking_threads=MAX_WAITING_THREADS,
            http=HTTPModes.http1,
            websockets=False,
            backlog=4096,
            backpressure_timeout=10_000,
            respawn_failed_workers=True,
            workers_kill_timeout=5,
            # An access log would contain IP addresses and recruiter IDs.
            log_access=False,
            log_level=LogLevels.error,
        ).serve(target_loader=partial(_load_worker_app, create_address_tags()), wrap_loader=False)
