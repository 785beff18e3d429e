"""`analyze` and `power` against the R scripts that they replace, on simulated ratings.

python -m benchmarks.analysis_speed ../shared
"""

import tempfile
from pathlib import Path

import click

from benchmarks.timing import (
    SEASONING,
    Command,
    measure_command,
    print_row,
    print_table,
    run_in_subprocess,
    shared_directory_argument,
)

# (participant count, track count, run count)
STUDIES = ((49, 20, 3), (490, 20, 3), (4900, 20, 3), (490, 200, 1))


def write_ratings(directory: Path, participant_count: int, track_count: int) -> Path:
    from benchmarks.simulated_ratings import simulate_study, write_export

    return write_export(directory, *simulate_study(participant_count, track_count).build_tables())


def benchmark_analyze(shared_directory: Path, temporary_directory: Path) -> None:
    print_table(
        ["Listeners, tracks", "R, s", "`--no-report`, s", "Share", "Report too, s", "Share", "MB"]
    )
    for participant_count, track_count, run_count in STUDIES:
        directory = temporary_directory / f"{participant_count}-{track_count}"
        run_in_subprocess(write_ratings, directory, participant_count, track_count)
        files = [directory / "ratings.csv", directory / "tracks.csv"]
        r_command: Command = ["Rscript", shared_directory / "baselines/perception.R", *files]
        r_seconds = measure_command(r_command, run_count).seconds
        command: Command = [*SEASONING, "analyze", directory, "--out", temporary_directory / "out"]
        cells = [f"{participant_count:,}, {track_count}", f"{r_seconds:.1f}"]
        for options in (["--no-report"], []):
            seconds, peak_mb = measure_command([*command, *options], run_count)
            cells += [f"{seconds:.1f}", f"{seconds / r_seconds:.2f}×"]
        print_row(*cells, f"{peak_mb:.0f}")


def benchmark_power(shared_directory: Path, temporary_directory: Path) -> None:
    print_table(["`power`", "R, s", "Ours, s", "Speed", "MB"])
    command: Command = [*SEASONING, "power", "--out", temporary_directory / "plan"]
    for participant_count, fit_count in ((49, 1000), (490, 200)):
        r_arguments = [str(participant_count), str(fit_count), "track"]
        r_script = shared_directory / "baselines/power.R"
        r_seconds = measure_command(["Rscript", r_script, *r_arguments]).seconds
        options = ["--assume=paper", "--scales=1", "--jobs=1", "--no-report", "--curve-only"]
        options += [f"--participants={participant_count}", f"--simulations={fit_count}"]
        seconds, peak_mb = measure_command([*command, *options], 3)
        cells = f"{r_seconds:.1f}", f"{seconds:.1f}", f"{r_seconds / seconds:.0f}×"
        label = f"{fit_count:,} fits of {participant_count} listeners, one core"
        print_row(label, *cells, f"{peak_mb:.0f}")
    for core_label, options in {"one core": ["--jobs=1"], "every core": []}.items():
        seconds, peak_mb = measure_command([*command, *options])
        label = f"Its defaults and report, {core_label}"
        print_row(label, "", f"{seconds:.1f}", "", f"{peak_mb:.0f}")


@click.command(help=__doc__)
@shared_directory_argument
def main(shared_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmark_analyze(shared_directory, Path(temporary_directory))
        benchmark_power(shared_directory, Path(temporary_directory))


if __name__ == "__main__":
    main()
