"""The server's throughput for each task, with 20 and 200 tracks, against a bare Flask app.

python -m benchmarks.designs ../shared
"""

import os
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import click
import tomlkit

from benchmarks.server import run_load_test
from benchmarks.sites import run_baseline_server, run_site_server, write_paper_study
from benchmarks.timing import SEASONING, print_row, print_table, shared_directory_argument
from study_app.settings import SiteSettings

PARTICIPANT_COUNT, CONCURRENCY = 160, 16
BLOCKS: dict[str, dict[str, Any]] = {
    "Rating": {"task": "rating"},
    "Forced choice": {"task": "forced_choice", "options": ["sweet", "sour", "salty", "bitter"]},
    "Paired comparison": {"task": "paired_comparison"},
}


def create_design_site(
    directory: Path, shared_directory: Path, block: dict[str, Any], size_factor: int
) -> SiteSettings:
    """Open the paper's study with two groups, and ten trials of `block` as its only block."""
    study_directory = write_paper_study(shared_directory, directory / "study", size_factor)
    study_file = study_directory / "study.toml"
    spec = tomllib.loads(study_file.read_text("utf-8"))
    rows = (study_directory / "tracks.csv").read_text("utf-8").splitlines()[1:]
    block = block | {"name": "trials", "tracks": [row.split(",")[0] for row in rows]}
    block["per_participant"] = spec.pop("tracks_per_participant")
    spec |= {"groups": ["first", "second"], "blocks": [block]}
    study_file.write_text(tomlkit.dumps(spec), "utf-8")
    site = SiteSettings(directory / "instance", f"sqlite:///{directory}/instance/seasoning.db")
    command = [*SEASONING, "load", study_directory, "--open"]
    subprocess.run(command, env=os.environ | site.to_environment(), check=True, capture_output=True)
    return site


def measure_server(shared_directory: Path, url: str) -> list[str]:
    run_load_test(shared_directory, url, CONCURRENCY, CONCURRENCY)
    result = run_load_test(shared_directory, url, PARTICIPANT_COUNT, CONCURRENCY)
    return [f"{result['finished_per_s']:.1f}", f"{result['p99_ms']:.0f}", f"{result['errors']}"]


@click.command(help=__doc__)
@shared_directory_argument
def main(shared_directory: Path) -> None:
    print_table(["Task", "Tracks", "Finishers/s", "p99, ms", "Errors"])
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        with run_baseline_server(shared_directory, root) as server:
            print_row("Baseline", "20", *measure_server(shared_directory, server.url))
        for name, block in BLOCKS.items():
            for size_factor in (1, 10):
                directory = root / f"{block['task']}_{size_factor}"
                site = create_design_site(directory, shared_directory, block, size_factor)
                with run_site_server(site) as server:
                    cells = measure_server(shared_directory, server.url)
                print_row(name, str(20 * size_factor), *cells)


if __name__ == "__main__":
    main()
