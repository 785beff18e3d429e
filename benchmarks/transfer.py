"""`transfer` against scikit-learn's forests, and the corpus reader against pandas.

python -m benchmarks.transfer ../shared

The corpora are synthetic: the paper's size, and eleven times its tracks, which makes 500 MB.
The baseline times 2 forests and scales to 150.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import click

from benchmarks.timing import (
    SEASONING,
    Command,
    measure_command,
    print_row,
    print_table,
    shared_directory_argument,
)

PAPER_TRACK_COUNT = 5878
READ_COUNT = 21
_READ_SCRIPT = (
    "import sys, time, pandas; from analysis.core.corpus import read_corpus; "
    "start = time.perf_counter(); {}(sys.argv[1]); print(time.perf_counter() - start)"
)


def run_timing_script(*arguments: str | Path) -> float:
    """Run Python with `arguments`, and return the duration that it prints."""
    return float(subprocess.check_output([sys.executable, *arguments]))


def compare_readers(file: Path) -> None:
    """Time both readers alternately, each read in a new process."""
    readers = ("pandas.read_csv", "read_corpus")
    rounds = [
        [run_timing_script("-c", _READ_SCRIPT.format(reader), file) for reader in readers]
        for _ in range(READ_COUNT)
    ]
    pandas_seconds, corpus_seconds = map(median, zip(*rounds, strict=True))
    print(f"\nReading {file.stat().st_size / 1e6:.0f} MB takes {corpus_seconds:.2f} s,", end=" ")
    print(f"and pandas {pandas_seconds:.2f} s: {corpus_seconds / pandas_seconds:.2f}× its time.")


@click.command(help=__doc__)
@shared_directory_argument
def main(shared_directory: Path) -> None:
    print_table(["`transfer`", "Seconds", "Speed against the forests", "MB"])
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        small_path, large_path = directory / "small.csv", directory / "large.csv"
        generator_script = shared_directory / "tools/make_corpora.py"
        generate_command: Command = [sys.executable, generator_script, directory]
        command = [*SEASONING, "transfer", small_path, large_path, "--out", directory / "out"]
        os.environ["NUMBA_CACHE_DIR"] = str(directory / "numba")

        subprocess.run(generate_command, check=True)
        forest_seconds = run_timing_script(shared_directory / "baselines/forest.py", large_path)
        print_row("scikit-learn's forests", f"{forest_seconds:.1f}", "", "")
        for name, options in {
            "`--only importance`, on its first run, which compiles": ["--only=importance"],
            "`--only importance`": ["--only=importance"],
            "`--only importance --method paper`": ["--only=importance", "--method=paper"],
            "Everything, with the report": [],
        }.items():
            seconds, peak_mb = measure_command([*command, *options])
            print_row(name, f"{seconds:.1f}", f"{forest_seconds / seconds:.0f}×", f"{peak_mb:,.0f}")

        subprocess.run([*generate_command, f"--tracks={11 * PAPER_TRACK_COUNT}"], check=True)
        seconds, peak_mb = measure_command(command)
        print_row("Everything, eleven times the rows", f"{seconds:.1f}", "", f"{peak_mb:,.0f}")
        compare_readers(large_path)


if __name__ == "__main__":
    main()
