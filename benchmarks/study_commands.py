"""Timing of the study management commands, with 490 and 4,900 simulated participants.

python -m benchmarks.study_commands ../shared
"""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from benchmarks.sites import create_site, run_site_server, write_paper_study
from benchmarks.timing import (
    PYTHON_BASELINE,
    BaselineCommand,
    BenchmarkCase,
    Command,
    compare_sizes,
    make_baseline,
    run_in_subprocess,
    shared_directory_argument,
)


def write_psytoolkit_script(file: Path, clips: list[Path]) -> Path:
    trial = "l: clip{0}\nt: scale taste\na: {1}\nq: Rate this piece.\n- sweet\n- bitter\n- sour\n"
    scale = "scale: taste\n" + "".join(f"- {point}\n" for point in range(1, 8))
    trials = (trial.format(index, clip.name) for index, clip in enumerate(clips))
    file.write_text("\n".join([scale, *trials]), "utf-8")
    return file


def generate_setup_cases(
    shared_directory: Path, directory: Path, size_factor: int
) -> Iterator[BenchmarkCase]:
    os.environ.update(SEASONING_INSTANCE=str(directory / "new"), DATABASE_URL="")
    yield BenchmarkCase("--help", [], PYTHON_BASELINE, run_count=5)
    yield BenchmarkCase("new", [directory / "starter"], PYTHON_BASELINE)
    arguments: Command = ["listen.localhost", "--out", directory / "deploy"]
    yield BenchmarkCase("deploy", arguments, PYTHON_BASELINE)
    study = write_paper_study(shared_directory, directory / "tracks", size_factor)
    baseline = make_baseline("soundfile, pyloudnorm", "measure_loudness", study)
    yield BenchmarkCase("load", [study], baseline)
    for clip in list((study / "audio").iterdir()):
        for index in range(1, size_factor):
            clip.with_stem(f"{clip.stem}_{index}").hardlink_to(clip)
    clips = sorted((study / "audio").iterdir())
    script = write_psytoolkit_script(study / "audio/survey.txt", clips)
    yield BenchmarkCase("import-psytoolkit", [script, "--out", directory / "in"], PYTHON_BASELINE)


def generate_site_cases(
    shared_directory: Path, directory: Path, size_factor: int
) -> Iterator[BenchmarkCase]:
    site = run_in_subprocess(create_site, directory, shared_directory, 490 * size_factor)
    os.environ.update(site.to_environment())
    database, output_directory = site.instance / "seasoning.db", directory / "out"
    for layout in ("csv", "xlsx", "psytoolkit"):
        baseline = make_baseline("pandas", "export_ratings", database, output_directory, layout)
        name = f"export --format {layout}"
        yield BenchmarkCase(name, ["paper", "--out", output_directory], baseline)
    backup, archive = directory / "backup.zip", directory / "zipped"
    baseline = make_baseline("Zipping the directory", "zip_instance", site.instance, archive)
    yield BenchmarkCase("backup", ["--out", backup], baseline)
    with run_site_server(site) as server:
        # The server has no HTTPS, so the command runs every check and then exits with 1.
        address = server.url.removesuffix("s/paper/")
        yield BenchmarkCase("check-site", [address], PYTHON_BASELINE, exit_code=1)

    with closing(sqlite3.connect(database)) as connection:
        (code,) = connection.execute("SELECT code FROM participant").fetchone()
    flask_command: Command = [sys.executable, shared_directory / "baselines/plain_app.py"]
    baseline = BaselineCommand("The bare Flask app starting", flask_command)
    for name, *arguments in (
        ["status"],
        ["account"],
        ["payments", "paper", f"--out={directory / 'payments.csv'}"],
        ["quota", "paper", "100"],
        ["pause", "paper"],
        ["open", "paper"],
        ["copy", "paper", "pilot"],
        ["exclude", "paper", code, "--reason=To time it"],
        ["include", "paper", code],
        ["erase", "paper", code, "--yes"],
        ["close", "paper"],
        ["forget-ids", "paper", "--yes"],
        ["delete", "paper", "--yes"],
    ):
        yield BenchmarkCase(name, arguments, baseline)

    os.environ.update(SEASONING_INSTANCE=str(directory / "restored"), DATABASE_URL="")
    archive = archive.with_suffix(".zip")
    baseline = make_baseline("Unzipping it", "unzip_instance", archive, directory / "unzipped")
    yield BenchmarkCase("restore", [backup], baseline)


@click.command(help=__doc__)
@shared_directory_argument
def main(shared_directory: Path) -> None:
    compare_sizes(generate_setup_cases, shared_directory)
    compare_sizes(generate_site_cases, shared_directory)


if __name__ == "__main__":
    main()
