"""Background jobs: commands run one at a time in low-priority subprocesses.

A job is a directory: `job.json` holds its arguments, `account` the account that started it,
`events.jsonl` its progress, errors and result, `log.txt` its output and `exit` its exit code.
Run as a module, this file acquires the queue lock and runs the job in the working directory.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from analysis.core.progress import EVENT_FILE_VARIABLE
from study_app.settings import SiteSettings

# Subdirectory of a job for the command's output.
OUTPUT_DIRECTORY = "out"
# Subdirectory for the uploaded file, if the job has one.
INPUT_DIRECTORY = "input"
# Finished jobs retained per account, owner and kind, besides the latest successful one.
MAX_FINISHED_JOBS = 5
MAX_PENDING_JOBS = 8
# A job whose runner has not started within this time has the status "failed".
START_TIMEOUT_SECONDS = 60

_JOB_NAME_GLOB = "[0-9]*-*"
_EVENT_FILE = "events.jsonl"


@dataclass(frozen=True)
class Job:
    directory: Path

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def input_directory(self) -> Path:
        return self.directory / INPUT_DIRECTORY

    @property
    def output_directory(self) -> Path:
        return self.directory / OUTPUT_DIRECTORY

    @property
    def account(self) -> str:
        """The name of the account that started the job; empty if a command did."""
        return self._read_file("account")

    @property
    def arguments(self) -> list[str]:
        return json.loads(self._read_file("job.json") or "[]")

    @property
    def result(self) -> dict[str, Any]:
        return self._read_event("result") or {}

    @property
    def needs_confirmation(self) -> bool:
        return self.result.get("needs_confirmation", False)

    @property
    def status(self) -> Literal["waiting", "running", "done", "failed"]:
        # The runner writes `exit` before releasing its lock, so test the lock first.
        is_alive = self._is_alive()
        if (self.directory / "exit").exists():
            # On Windows, a job discarded while running keeps its directory but loses job.json.
            is_retained = (self.directory / "job.json").exists()
            return "done" if is_retained and self._read_file("exit") == "0" else "failed"
        if not is_alive:
            return "failed"
        return "running" if (self.directory / "log.txt").exists() else "waiting"

    @property
    def is_pending(self) -> bool:
        return self.status in ("waiting", "running")

    @property
    def started_at(self) -> float:
        return int(self.directory.name.partition("-")[0]) / 1000

    @property
    def errors(self) -> list[str]:
        """The command's error messages or, after a crash, the lines of its output."""
        return self._read_event("errors") or self._read_file("log.txt").splitlines()

    @property
    def progress(self) -> dict[str, Any] | None:
        """The latest `stage`, `completed_count` and `total_count`."""
        return self._read_event("progress")

    def _read_event(self, name: str) -> Any:
        """Return the value of the latest event called `name`, or None."""
        # A line without its newline is still being written.
        lines = self._read_file(_EVENT_FILE).split("\n")[:-1]
        return next((event[name] for event in map(json.loads, lines[::-1]) if name in event), None)

    def _read_file(self, name: str) -> str:
        """Read the file `name`, or return "" if absent: another process can discard the job."""
        try:
            return (self.directory / name).read_text("utf-8", "replace")
        except FileNotFoundError:
            return ""

    def _is_alive(self) -> bool:
        if not (self.directory / "claimed").exists():
            return time.time() - self.started_at < START_TIMEOUT_SECONDS
        try:
            with FileLock(self.directory / "alive.lock", timeout=0):
                return False
        except Timeout:
            return True

    def start_command(self, settings: SiteSettings, *arguments: str) -> subprocess.Popen[bytes]:
        """Run `seasoning ARGUMENTS` in the job's directory, and return the runner process."""
        (self.directory / "job.json").write_text(json.dumps(arguments), "utf-8")
        package_parent = str(Path(__file__).resolve().parents[1])
        search_path = os.pathsep.join(filter(None, [package_parent, os.environ.get("PYTHONPATH")]))
        variables = {"PYTHONUTF8": "1", "PYTHONPATH": search_path, EVENT_FILE_VARIABLE: _EVENT_FILE}
        runner = subprocess.Popen(
            [sys.executable, "-m", __name__, str(settings.jobs_directory / "queue.lock")],
            cwd=self.directory,
            env=os.environ | variables | settings.to_environment(),
            stdin=subprocess.DEVNULL,
            creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
        )
        threading.Thread(target=runner.wait, daemon=True).start()
        # Discard this account's oldest finished jobs, except the latest successful one.
        jobs = _list_jobs_in(self.directory.parent)
        finished_jobs = [job for job in jobs if job.account == self.account and not job.is_pending]
        last_success = next((job for job in finished_jobs if job.status == "done"), None)
        for job in finished_jobs[MAX_FINISHED_JOBS:]:
            if job != last_success:
                job.delete_files()
        return runner

    def delete_files(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


def get_work_directory(settings: SiteSettings, owner: str) -> Path:
    """Return the directory of all working copies of `owner`'s data, which a withdrawal deletes."""
    return settings.jobs_directory / f"of-{owner}"


def _list_jobs_in(directory: Path) -> list[Job]:
    return [Job(path) for path in sorted(directory.glob(_JOB_NAME_GLOB), reverse=True)]


def list_jobs(settings: SiteSettings, owner: str, kind: str) -> list[Job]:
    """List jobs, newest first. `owner` is a study's slug, or "_site" for uploads."""
    return _list_jobs_in(get_work_directory(settings, owner) / kind)


def get_start_lock(settings: SiteSettings) -> FileLock:
    """Return the lock that makes checking for a duplicate job and starting one atomic."""
    return FileLock(settings.jobs_directory / "start.lock")


def create_job(settings: SiteSettings, owner: str, kind: str, account: str = "") -> Job | None:
    """Create a job's directory. Return None if `MAX_PENDING_JOBS` jobs are pending."""
    directories = settings.jobs_directory.glob(f"*/[!.]*/{_JOB_NAME_GLOB}")
    if sum(Job(directory).is_pending for directory in directories) >= MAX_PENDING_JOBS:
        return None
    name = f"{round(time.time() * 1000)}-{secrets.token_hex(4)}"
    directory = get_work_directory(settings, owner) / kind / name
    directory.mkdir(parents=True)
    (directory / "account").write_text(account, "utf-8")
    return Job(directory)


def discard_jobs(settings: SiteSettings, owner: str) -> None:
    shutil.rmtree(get_work_directory(settings, owner), ignore_errors=True)


def _run_job(queue_lock_file: str) -> None:
    # Paths are relative to the job's directory, so a discarded job cannot recreate it.
    arguments = json.loads(Path("job.json").read_text("utf-8"))
    with FileLock("alive.lock"):
        Path("claimed").touch()
        with FileLock(queue_lock_file), Path("log.txt").open("wb") as log:
            command = [sys.executable, "-m", "seasoning", *arguments]
            exit_code = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
        if exit_code or not Job(Path()).needs_confirmation:
            shutil.rmtree(INPUT_DIRECTORY, ignore_errors=True)
        Path("exit.partial").write_bytes(str(exit_code).encode())
        Path("exit.partial").replace("exit")


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        _run_job(sys.argv[1])
    except FileNotFoundError:
        sys.exit(1)
