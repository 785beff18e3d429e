"""Study builders, stored-state accessors, a form-aware HTTP client and test servers."""

import csv
import io
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pytest
import soundfile
import tomli_w
from flask import Flask
from sqlalchemy import event, select, update
from sqlalchemy.exc import OperationalError
from werkzeug.middleware.http_proxy import ProxyMiddleware
from werkzeug.serving import make_server

from study_app.catalog.queries import require_study
from study_app.database import begin_write_transaction, db, open_connection
from study_app.models import participants, studies
from study_app.participants.counts import StudyCounts
from study_app.participants.overview import compute_overview
from study_app.participants.records import SELECT_PARTICIPANTS, build_participant

SCALES = ["sweet", "bitter", "sour", "salty", "spicy"]
OPTIONAL_LISTENING = {"min_fraction": 0, "sound_check": False}
QUICK_ANALYSIS = ["--no-report", "--permutations", 99]
PASSWORD = "a long test password"
ROOT = Path(__file__).parents[2]
# For tests in which the database backend plays no part.
SQLITE_ONLY = pytest.mark.parametrize("database", ["sqlite"])


def write_tone(file, pitch=440.0, seconds=0.5, level=0.1):
    file.parent.mkdir(parents=True, exist_ok=True)
    sample_times = np.arange(round(16000 * seconds)) / 16000
    soundfile.write(file, level * np.sin(2 * np.pi * pitch * sample_times), 16000)


def write_study(directory, tracks=4, seconds=0.5, **keys):
    """Write a study of `tracks` sine tones with no required listening time.
    `keys` override the top-level keys of study.toml, and None removes one.
    """
    rows = [["track", "label", "file", "credit", *SCALES]]
    targets = np.random.default_rng(0).integers(0, 100, (tracks, len(SCALES)))
    for index in range(tracks):
        write_tone(directory / f"audio/secret{index}.wav", 300 + 40 * index, seconds)
        rows.append(
            [
                f"dish{index}",
                f"Dish {index}",
                f"audio/secret{index}.wav",
                f"Artist {index}",
                *targets[index],
            ]
        )
    with (directory / "tracks.csv").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    spec = {
        "slug": "test",
        "title": "A study",
        "consent": "Some terms.",
        "listening": OPTIONAL_LISTENING,
    }
    spec |= {"tracks_per_participant": max(1, tracks // 2)} | keys
    spec = {key: value for key, value in spec.items() if value is not None}
    (directory / "study.toml").write_text(tomli_w.dumps(spec), "utf-8")
    return directory


def count_beeps(data):
    samples, rate = soundfile.read(io.BytesIO(data), always_2d=True)
    window = rate // 50
    frames = np.abs(samples[: len(samples) // window * window, 0]).reshape(-1, window).max(axis=1)
    return int((np.diff((frames > frames.max() / 2).astype(int), prepend=0) == 1).sum())


def read_rows(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def read_participants():
    with open_connection() as connection:
        rows = connection.execute(SELECT_PARTICIPANTS.order_by(participants.c.id))
        return [build_participant(row) for row in rows]


def read_assigned_tracks(*, is_usable=None, is_excluded=None, is_counted=None):
    """Return each participant's track indexes in presentation order, by enrollment order.

    Each keyword is an optional filter: finished without exclusion, excluded, counted in the
    balance.
    """
    return [
        [
            int(name.removeprefix("dish"))
            for block in participant.stimuli.values()
            for (name,) in block
        ]
        for participant in read_participants()
        if is_usable in (None, participant.is_usable)
        and is_excluded in (None, participant.exclusion is not None)
        and is_counted in (None, participant.is_counted_in_balance)
    ]


def read_balance_counts():
    """Return the stored counts by (track, position) and by (track, track), as nested lists."""
    with open_connection() as connection:
        study = require_study(connection, "test")
        counts = StudyCounts(connection, study).get_stimulus_counts(
            "", study.design.blocks["block_1"]
        )
    trial_count = study.design.trial_count
    return counts[:, :trial_count].tolist(), counts[:, trial_count:].tolist()


def read_overview():
    """Return the dashboard's figures."""
    with open_connection() as connection:
        return compute_overview(connection, require_study(connection, "test"), time.time())


def update_participants(values, **filters):
    """Set the columns in `values` for the participants whose columns match `filters`."""
    with begin_write_transaction() as connection:
        connection.execute(update(participants).filter_by(**filters), values)


@contextmanager
def edit_stored_design():
    """Yield the only study's design as stored JSON, and store the edits without validation."""
    with begin_write_transaction() as connection:
        design = connection.scalar(select(studies.c.design))
        yield design
        connection.execute(update(studies).values(design=design, revision="edited"))


@contextmanager
def inject_database_error(event_name):
    """Raise a disk error at every SQLAlchemy engine event called `event_name`."""

    def raise_error(*_):
        raise OperationalError("", None, sqlite3.OperationalError("disk I/O error"))

    event.listen(db.engine, event_name, raise_error)
    try:
        yield
    finally:
        event.remove(db.engine, event_name, raise_error)


class ParsedForm:
    def __init__(self, attributes):
        self.action, self.is_optional = attributes.get("action", ""), "data-optional" in attributes
        self.hidden_fields, self.choices, self.text_fields = {}, {}, {}


class ParsedPage(HTMLParser):
    def __init__(self, url, response):
        super().__init__()
        self.url, self.response, self.status = url, response, response.status_code
        self.html = response.get_data(as_text=True)
        self.forms, self.audio, self.heading, self.checked_options, self._tag = [], None, "", [], ""
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        attributes, self._tag = dict(attrs), tag
        name, input_type = attributes.get("name"), attributes.get("type")
        if tag == "form":
            self.forms.append(ParsedForm(attributes))
        elif tag == "audio":
            self.audio = attributes["src"]
        elif tag in ("input", "textarea") and name:
            form = self.forms[-1]
            if input_type == "hidden":
                form.hidden_fields.setdefault(name, []).append(attributes["value"])
            elif input_type in ("radio", "checkbox"):
                form.choices.setdefault(name, []).append(attributes.get("value", "on"))
                self.checked_options += (
                    [(name, attributes["value"])] if "checked" in attributes else []
                )
            else:
                is_number = input_type == "number" or attributes.get("inputmode") == "numeric"
                form.text_fields[name] = attributes.get("value") or ("30" if is_number else "text")

    def handle_data(self, data):
        if self._tag == "h1" and not self.heading:
            self.heading = data.strip()

    @property
    def form(self):
        return next((form for form in self.forms if not form.is_optional), None)

    def find_form(self, action_suffix):
        return next(form for form in self.forms if form.action.endswith(action_suffix))


class Visitor:
    """A test client with its own cookies. `page` is the last page that it loaded."""

    def __init__(self, app, **headers):
        self.client, self.page, self.responses = app.test_client(), None, []
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    def _send_request(self, method, url, **options):
        # A new application context isolates the request from the test's `g`.
        with self.client.application.app_context():
            response = self.client.open(url, method=method, headers=self.headers, **options)
        self.responses.append(response)
        return response

    def fetch_response(self, url, **headers):
        with self.client.application.app_context():
            return self.client.get(url, headers=self.headers | headers)

    def _follow_redirects(self, url, response):
        while response.status_code in (302, 303, 308):
            url = urljoin(url, response.location)
            response = self._send_request("GET", url)
        self.page = ParsedPage(url, response)
        return self.page

    def open_page(self, url="/s/test/"):
        return self._follow_redirects(url, self._send_request("GET", url))

    def post_data(self, url, data):
        return self._follow_redirects(url, self._send_request("POST", url, data=data))

    def submit_form(self, form=None, **answers):
        """Submit `form` with default values and first options, overridden by `answers`.
        An answer of None omits the field.
        """
        form = form or self.page.form
        data = (
            form.hidden_fields
            | form.text_fields
            | {name: values[0] for name, values in form.choices.items()}
        )
        data = {name: value for name, value in (data | answers).items() if value is not None}
        return self.post_data(form.action, data)

    def advance_to(self, heading, **answers):
        """Submit pages with `answers` until the page heading starts with `heading`."""
        if self.page is None:
            self.open_page()
        for _ in range(80):
            if self.page.heading.startswith(heading):
                return self.page
            assert self.page.form, f"No form on page {self.page.heading!r}"
            self.submit_form(**answers)
        raise AssertionError(f"{heading!r} not reached; the last page was {self.page.heading!r}")

    def finish_study(self, **answers):
        return self.advance_to("Thank you", **({"sweet": "5"} | answers))


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Condition not met within {seconds} s"
        time.sleep(0.02)
    return result


def is_serving(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/healthz", timeout=5):
        return True
    return False


@contextmanager
def run_server(*arguments, port=None, command="serve", **options):
    """Run `command` in a new process group. Yield its leader, with `url` and `port` set."""
    port = port or find_free_port()
    command_line = [
        sys.executable,
        str(ROOT / "manage.py"),
        command,
        "--port",
        str(port),
        *arguments,
    ]
    process = subprocess.Popen(command_line, start_new_session=True, **options)
    process.url, process.port = f"http://127.0.0.1:{port}", port
    try:
        wait_until(lambda: process.poll() is not None or is_serving(process.url))
        assert process.poll() is None, "The server did not start"
        yield process
    finally:
        kill_server(process)


@contextmanager
def serve_in_thread(app, port=0):
    """Serve `app` over HTTP from this process. Yield the server, with `url` and `port` set."""
    server = make_server("127.0.0.1", port, app, threaded=True)
    server.url = f"http://127.0.0.1:{server.port}"
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()


def kill_server(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def create_proxy_app(url):
    """Return an app that proxies participant requests to the server at `url`."""
    app = Flask(__name__)
    app.wsgi_app = ProxyMiddleware(app.wsgi_app, {"/s/": {"target": url}}, timeout=60)
    return app
