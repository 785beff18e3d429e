"""Servers to benchmark: the paper's study with simulated participants, and the baseline app."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.timing import SEASONING, Command, wait_for_peak_memory
from study_app.settings import SiteSettings

ACCOUNT, PASSWORD = "bench", "for this benchmark"
START_TIMEOUT_SECONDS = 300


@dataclass
class RunningServer:
    url: str
    start_seconds: float
    # Set when the server has stopped.
    peak_mb: float = float("nan")


def write_paper_study(shared_directory: Path, directory: Path, size_factor: int = 1) -> Path:
    """Copy the paper's study without listening requirements, each track `size_factor` times."""
    shutil.copytree(shared_directory / "data/paper", directory, copy_function=shutil.copyfile)
    text = (directory / "study.toml").read_text("utf-8").replace("check = true", "check = false")
    (directory / "study.toml").write_text(text.replace("fraction = 1.0", "fraction = 0"), "utf-8")
    header, *rows = (directory / "tracks.csv").read_text("utf-8").splitlines()
    repeated_rows = [f"{index}_{line}" for index in range(size_factor) for line in rows]
    (directory / "tracks.csv").write_text("\n".join([header, *repeated_rows]), "utf-8")
    return directory


def create_site(
    directory: Path, shared_directory: Path, stored_count: int, database: str = ""
) -> SiteSettings:
    from study_app.participants.simulation import add_simulated_listeners
    from study_app.researcher.accounts import set_password
    from study_app.site import open_site
    from study_app.studies.lifecycle import set_state
    from study_app.studies.loading import load_study

    settings = SiteSettings(
        directory / "instance", database or f"sqlite:///{directory}/instance/seasoning.db"
    )
    with open_site(settings):
        set_state(load_study(write_paper_study(shared_directory, directory / "study")).slug, "open")
        add_simulated_listeners("paper", stored_count, seed=1)
        set_password(ACCOUNT, PASSWORD)
    return settings


@contextmanager
def run_server(command: Command, environment: dict[str, str], slug: str) -> Iterator[RunningServer]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, start = f"http://127.0.0.1:{port}/s/{slug}/", time.perf_counter()
    process = subprocess.Popen(
        [*command, "--port", str(port)], env=os.environ | environment, stdout=subprocess.DEVNULL
    )
    server = RunningServer(url, 0)
    try:
        while not server.start_seconds:
            if time.perf_counter() - start > START_TIMEOUT_SECONDS:
                raise SystemExit(f"{command} did not start.")
            time.sleep(0.02)
            with suppress(OSError), build_opener(ProxyHandler({})).open(url):
                server.start_seconds = time.perf_counter() - start
        yield server
    finally:
        process.terminate()
        server.peak_mb = wait_for_peak_memory(process)


def run_site_server(settings: SiteSettings) -> AbstractContextManager[RunningServer]:
    return run_server([*SEASONING, "serve", "--workers=2"], settings.to_environment(), "paper")


def run_baseline_server(
    shared_directory: Path, directory: Path
) -> AbstractContextManager[RunningServer]:
    environment = {"DATABASE_URL": f"sqlite:///{directory / 'plain.db'}", "SECRET_KEY": PASSWORD}
    environment["PYTHONPATH"] = str(shared_directory / "baselines")
    subprocess.run([sys.executable, "-m", "plain_app"], env=os.environ | environment, check=True)
    options = ["--interface=wsgi", "--workers=2", "--blocking-threads=1", "plain_app:app"]
    return run_server([sys.executable, "-m", "granian", *options], environment, "plain")
