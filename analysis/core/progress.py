"""Progress reporting: on standard error, or as JSON events for a parent process."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Callback arguments: (stage, completed_count, total_count).
ProgressCallback = Callable[[str, int, int], None]

EVENT_FILE_VARIABLE = "SEASONING_EVENT_FILE"
_LOG_INTERVAL_SECONDS = 3


def write_event(name: str, value: object) -> None:
    """Append `{name: value}` as a line of JSON to the file $SEASONING_EVENT_FILE, if set."""
    if event_file := os.environ.get(EVENT_FILE_VARIABLE):
        with Path(event_file).open("a", encoding="utf-8") as stream:
            stream.write(json.dumps({name: value}) + "\n")


def ignore_progress(stage: str, completed_count: int, total_count: int) -> None:
    """Discard a progress report. The default callback."""


def track_progress[T](
    steps: Iterable[T], total_count: int, stage: str, progress: ProgressCallback
) -> Iterator[T]:
    """Yield `steps`, calling `progress` before the first and after each."""
    progress(stage, 0, total_count)
    for completed_count, step in enumerate(steps, 1):
        yield step
        progress(stage, completed_count, total_count)


@contextmanager
def display_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that draws a bar in a terminal, or else logs a throttled line or event."""
    if sys.stderr.isatty():
        from rich import console, progress

        with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task("")
            yield lambda stage, completed_count, total_count: bar.update(
                task, description=stage, completed=completed_count, total=total_count
            )
        return

    last_log_time = time.monotonic()

    def log_progress(stage: str, completed_count: int, total_count: int) -> None:
        nonlocal last_log_time
        if time.monotonic() - last_log_time <= _LOG_INTERVAL_SECONDS:
            return
        last_log_time = time.monotonic()
        if os.environ.get(EVENT_FILE_VARIABLE):
            counts = {"completed_count": completed_count, "total_count": total_count}
            write_event("progress", {"stage": stage, **counts})
        else:
            print(f"{stage}: {completed_count} of {total_count}", file=sys.stderr)

    yield log_progress
