"""Timing of `features`, `label` and `match`, at the usual size and at ten times that size.

python -m benchmarks.music_commands ../shared

The music repeats the paper's clips. The corpora are synthetic and have no audio.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.library_baselines import FEATURE_PATTERN, TASTES
from benchmarks.timing import (
    BaselineCommand,
    BenchmarkCase,
    Command,
    compare_sizes,
    make_baseline,
    run_in_subprocess,
    shared_directory_argument,
)


def write_tables(directory: Path, size_factor: int) -> None:
    import numpy as np
    import pandas as pd

    names = pd.read_csv(directory / "features.csv", nrows=0).filter(regex=FEATURE_PATTERN).columns
    generator = np.random.default_rng(1)
    features = generator.normal(size=(10_000 * size_factor, len(names))).round(5)
    corpus = pd.DataFrame(features, columns=names)
    corpus.insert(0, "track", [f"piece {row // 8}" for row in corpus.index])
    corpus.to_csv(directory / "corpus.csv", index=False)
    corpus[TASTES] = 1 / (1 + np.exp(-features[:, :5] - generator.normal(size=(len(corpus), 5))))
    corpus.head(250 * size_factor).to_csv(directory / "rated.csv", index=False)
    targets = pd.DataFrame(generator.dirichlet([1] * 5, 20), columns=TASTES)
    targets.to_csv(directory / "targets.csv", index_label="track")


def generate_cases(
    shared_directory: Path, directory: Path, size_factor: int
) -> Iterator[BenchmarkCase]:
    (music_directory := directory / "music").mkdir()
    for clip in (shared_directory / "data/paper/audio").iterdir():
        for index in range(size_factor):
            shutil.copyfile(clip, music_directory / f"{index} {clip.name}")
    rated_path, corpus, targets = (
        directory / f"{name}.csv" for name in ("rated", "corpus", "targets")
    )
    model, labelled_path = directory / "labeller", directory / "labelled.csv"
    ridge_model, baseline_output = directory / "ridge", directory / "baseline.csv"

    script = shared_directory / "baselines/features.py"
    command: Command = [sys.executable, script, baseline_output, *music_directory.iterdir()]
    arguments: Command = [music_directory, "--out", directory / "features.csv"]
    yield BenchmarkCase("features", arguments, BaselineCommand("librosa", command))
    run_in_subprocess(write_tables, directory, size_factor)
    baseline = make_baseline("scikit-learn", "train_labeller", rated_path, ridge_model)
    yield BenchmarkCase("label train", [rated_path, "--out", model], baseline)
    baseline = make_baseline("scikit-learn", "apply_labeller", corpus, ridge_model, baseline_output)
    yield BenchmarkCase("label apply", [corpus, "--model", model, "--out", labelled_path], baseline)
    baseline = make_baseline(
        "pandas, SciPy", "match_targets", targets, labelled_path, baseline_output
    )
    for name in ("match --no-report", "match"):
        yield BenchmarkCase(name, [targets, labelled_path, "--out", directory / "study"], baseline)


@click.command(help=__doc__)
@shared_directory_argument
def main(shared_directory: Path) -> None:
    compare_sizes(generate_cases, shared_directory)


if __name__ == "__main__":
    main()
