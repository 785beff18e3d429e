"""The study server's throughput under concurrent load, against a bare Flask app.

python -m benchmarks.server ../shared [--postgres URL]
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import click

from benchmarks.sites import create_site, run_baseline_server, run_site_server
from benchmarks.timing import (
    SEASONING,
    measure_command,
    print_row,
    print_table,
    run_in_subprocess,
    shared_directory_argument,
)


def run_load_test(
    shared_directory: Path, url: str, participant_count: int, concurrency: int
) -> dict[str, float]:
    options = [url, f"--people={participant_count}", f"--at-once={concurrency}"]
    return json.loads(
        subprocess.check_output([sys.executable, shared_directory / "tools/crowd.py", *options])
    )


def compare_servers(shared_directory: Path, urls: dict[str, str], round_count: int) -> None:
    round_results = [
        {name: run_load_test(shared_directory, url, 160, 16) for name, url in urls.items()}
        for _ in range(round_count + 1)
    ]
    # The first round warms up.
    rates = {
        name: median(results[name]["finished_per_s"] for results in round_results[1:])
        for name in urls
    }
    print_table(["Server", "Finishers/s, 16 at once", "Speed", "128 at once", "p99, ms", "Errors"])
    for name, url in urls.items():
        peak_load = run_load_test(shared_directory, url, 512, 128)
        error_count = sum(results[name]["errors"] for results in round_results)
        print_row(
            name,
            f"{rates[name]:.1f}",
            f"{rates[name] / rates['Baseline']:.2f}×",
            f"{peak_load['finished_per_s']:.1f}",
            f"{peak_load['p99_ms']:.0f}",
            f"{peak_load['errors'] + error_count:.0f}",
        )


@click.command(help=__doc__)
@shared_directory_argument
@click.option("--stored", "stored_count", default=50_000, show_default=True)
@click.option("--rounds", "round_count", default=5, show_default=True)
@click.option("--postgres", metavar="URL", help="An empty database.")
def main(shared_directory: Path, stored_count: int, round_count: int, postgres: str | None) -> None:
    populated_label = f"SQLite, {stored_count:,} stored"
    site_options = {"SQLite, empty": (0, ""), populated_label: (stored_count, "")}
    if postgres:
        site_options["PostgreSQL, empty"] = (0, postgres)
    with tempfile.TemporaryDirectory() as temporary_directory, ExitStack() as servers:
        directory = Path(temporary_directory)
        sites = {
            name: run_in_subprocess(create_site, directory / str(index), shared_directory, *options)
            for index, (name, options) in enumerate(site_options.items())
        }
        contexts = {"Baseline": run_baseline_server(shared_directory, directory)}
        contexts |= {name: run_site_server(site) for name, site in sites.items()}
        urls = {name: servers.enter_context(context).url for name, context in contexts.items()}
        compare_servers(shared_directory, urls, round_count)
        os.environ.update(sites[populated_label].to_environment())
        seconds, peak_mb = measure_command(
            [*SEASONING, "export", "paper", "--out", directory / "out"]
        )
        print(f"\nExporting the {stored_count:,} takes {seconds:.1f} s and {peak_mb:.0f} MB.")
        with (directory / "out/participants.csv").open(encoding="utf-8") as stream:
            code = next(csv.DictReader(stream))["participant"]
        seconds, peak_mb = measure_command([*SEASONING, "erase", "paper", code, "--yes"])
        print(f"Erasing one of them takes {seconds:.1f} s and {peak_mb:.0f} MB.")


if __name__ == "__main__":
    main()
