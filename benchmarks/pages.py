"""The response time of each main page for sequential requests, against a bare Flask app.

python -m benchmarks.pages ../shared

The stored participants are simulated.
"""

import re
import runpy
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urljoin

import click
import requests

from benchmarks.sites import (
    ACCOUNT,
    PASSWORD,
    create_site,
    run_baseline_server,
    run_server,
    run_site_server,
)
from benchmarks.timing import SEASONING, print_table, run_in_subprocess, shared_directory_argument

VISIT_COUNT = 20
STORED_COUNTS = (490, 4900, 50_000)
DASHBOARD_PATHS = {
    "Dashboard: log-in page": "login",
    "Dashboard: studies": "",
    "Dashboard: live view": "studies/paper/",
    "Dashboard: participants": "studies/paper/participants/",
    "Dashboard: preview": "studies/paper/preview/3",
}


class PageTimer:
    def __init__(self, shared_directory: Path) -> None:
        self.parse_form = runpy.run_path(str(shared_directory / "tools/crowd.py"))["FirstForm"]
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def time_request(
        self, session: requests.Session, url: str, form: Any = None
    ) -> tuple[str, float]:
        start = time.perf_counter()
        response = session.request("POST" if form else "GET", url, data=form, allow_redirects=False)
        seconds = time.perf_counter() - start
        if response.status_code not in ((302, 303) if form else (200,)):
            raise SystemExit(f"{url} answered {response.status_code}.")
        return response.content.decode(errors="replace"), seconds

    def complete_study(self, url: str) -> None:
        session, name = _create_session(), "Consent"
        while True:
            html, seconds = self.time_request(session, url)
            form = self.parse_form(html)
            name = "Thanks" if form.action is None else "Rating" if "<audio" in html else name
            self.seconds[name].append(seconds)
            if form.action is None:
                return
            if audio := re.search('<audio[^>]* src="([^"]+)', html):
                self.seconds["Audio"].append(self.time_request(session, urljoin(url, audio[1]))[1])
            answers = form.fixed | {field: values[0] for field, values in form.choices.items()}
            self.seconds[f"{name}, sent"].append(self.time_request(session, url, answers)[1])
            name = "Questions, instructions"

    def visit_dashboard(self, url: str) -> None:
        session, base_url = _create_session(), urljoin(url, "/dashboard/")
        form = self.parse_form(self.time_request(session, base_url + "login")[0]).fixed
        credentials = {"name": ACCOUNT, "password": PASSWORD}
        self.time_request(session, base_url + "login", form | credentials)
        list_path = DASHBOARD_PATHS["Dashboard: participants"]
        code = re.findall("<code>(P\\w+)", self.time_request(session, base_url + list_path)[0])[0]
        paths = DASHBOARD_PATHS | {"Dashboard: one participant": list_path + code}
        for name, path in paths.items():
            for _ in range(VISIT_COUNT):
                self.seconds[name].append(self.time_request(session, base_url + path)[1])

    def format_median_times(self) -> dict[str, str]:
        return {name: f"{1000 * median(seconds):.1f}" for name, seconds in self.seconds.items()}


def _create_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    return session


def measure_site(
    shared_directory: Path, directory: Path, stored_count: int | None
) -> dict[str, str]:
    """Return a table column for `stored_count` stored participants; for None, the baseline's."""
    timer = PageTimer(shared_directory)
    if stored_count is None:
        server_context = run_baseline_server(shared_directory, directory)
    else:
        site_directory = directory / str(stored_count)
        site = run_in_subprocess(create_site, site_directory, shared_directory, stored_count)
        server_context = run_site_server(site)
    with server_context as server:
        for _ in range(VISIT_COUNT):
            timer.complete_study(server.url)
        if stored_count is not None:
            timer.visit_dashboard(server.url)
    return timer.format_median_times() | {
        "`serve`, to its first page": f"{1000 * server.start_seconds:,.0f}",
        "The server's MB": f"{server.peak_mb:.0f}",
    }


@click.command(help=__doc__)
@shared_directory_argument
def main(shared_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        columns = [
            measure_site(shared_directory, Path(temporary_directory), stored_count)
            for stored_count in (*STORED_COUNTS, None)
        ]
        print_table(
            ["Page, ms", *(f"{count:,} stored" for count in STORED_COUNTS), "Baseline"],
            ([name, *(cells.get(name, "") for cells in columns)] for name in columns[0]),
        )
        environment = {"SEASONING_INSTANCE": f"{temporary_directory}/demo", "DATABASE_URL": ""}
        with run_server([*SEASONING, "demo"], environment, "demo") as demo:
            print(f"\n`demo` builds, analyses and serves in {demo.start_seconds:.1f} s", end=" ")
        print(f"and {demo.peak_mb:.0f} MB.")


if __name__ == "__main__":
    main()
