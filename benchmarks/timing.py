"""Timing of whole commands, and Markdown table output.

Peak memory is measured on Unix only. A child's peak starts at its parent's size, so the parent
must stay small.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import click

Command = Sequence[str | Path]

SEASONING: list[str | Path] = [sys.executable, Path(__file__).parents[1] / "manage.py"]
DIRECTORY = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
# The directory of data/, baselines/ and tools/.
shared_directory_argument = click.argument("shared_directory", type=DIRECTORY)


class CommandMeasurement(NamedTuple):
    seconds: float
    peak_mb: float


class BaselineCommand(NamedTuple):
    label: str
    command: Command


@dataclass(frozen=True)
class BenchmarkCase:
    """Times `seasoning NAME ARGUMENTS`. `run_count` may exceed 1 only for a repeatable command."""

    name: str
    arguments: Command
    baseline: BaselineCommand
    run_count: int = 1
    exit_code: int = 0


def wait_for_peak_memory(process: subprocess.Popen[bytes]) -> float:
    """Wait for `process`, and return the largest peak RSS among it and its children, in MB."""
    if sys.platform == "win32":
        process.wait()
        return float("nan")
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure_command(command: Command, run_count: int = 1, exit_code: int = 0) -> CommandMeasurement:
    """Run `command` `run_count` times, and return the run with the median wall time."""
    measurements = []
    for _ in range(run_count):
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=log, stderr=log)
            peak_mb = wait_for_peak_memory(process)
            measurements.append(CommandMeasurement(time.perf_counter() - start, peak_mb))
            if process.returncode != exit_code:
                log.seek(0)
                raise SystemExit(f"{command} failed:\n{log.read().decode(errors='replace')}")
    return statistics.median_low(measurements)


def run_in_subprocess[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a child process, to keep this process's memory small."""
    with ProcessPoolExecutor(1) as executor:
        return executor.submit(function, *arguments).result()


def make_baseline(label: str, function_name: str, *arguments: str | Path) -> BaselineCommand:
    """Return the command that calls `function_name` of library_baselines.py."""
    script = Path(__file__).with_name("library_baselines.py")
    return BaselineCommand(label, (sys.executable, script, function_name, *arguments))


PYTHON_BASELINE = make_baseline("Python starting", "do_nothing")


def compare_sizes(
    generate_cases: Callable[[Path, Path, int], Iterable[BenchmarkCase]], shared_directory: Path
) -> None:
    """Time the cases of `generate_cases` at size factors 1 and 10, and print a table."""
    rows: dict[str, list[str]] = {}
    for size_factor in (1, 10):
        baselines: dict[Command, CommandMeasurement] = {}
        with tempfile.TemporaryDirectory() as temporary_directory:
            for case in generate_cases(shared_directory, Path(temporary_directory), size_factor):
                click.echo(f"{case.name}, size {size_factor}", err=True)
                command = [*SEASONING, *case.name.split(), *case.arguments]
                seconds, peak_mb = measure_command(command, case.run_count, case.exit_code)
                if (key := tuple(case.baseline.command)) not in baselines:
                    baselines[key] = measure_command(key, case.run_count)
                cells = rows.setdefault(case.name, [f"`{case.name}`", case.baseline.label])
                cells += [f"{seconds:.2f}", f"{seconds / baselines[key].seconds:.2f}×"]
                if size_factor == 10:
                    cells += [f"{peak_mb:,.0f}", f"{baselines[key].peak_mb:,.0f}"]
    header = ["Command", "Baseline", "Usual, s", "Share", "Tenfold, s", "Share", "MB", "Its MB"]
    print_table(header, rows.values(), text_column_count=2)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]] = (), text_column_count: int = 1
) -> None:
    print()
    print_row(*header)
    print(f"|{'---|' * text_column_count}{'--:|' * (len(header) - text_column_count)}")
    for cells in rows:
        print_row(*cells)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
