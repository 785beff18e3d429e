"""The features' values and speed per core against librosa, and matching against brute force.

    python -m benchmarks.music ../shared [--music DIR] [--excerpts 4]

The other music is by default Debian's wesnoth-1.16-music. The labels are synthetic.
"""

import os

# One core means one thread, for the baseline too.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import runpy
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from benchmarks.timing import (
    DIRECTORY,
    SEASONING,
    measure_command,
    print_row,
    print_table,
    shared_directory_argument,
)

WESNOTH_MUSIC_DIRECTORY = "/usr/share/games/wesnoth/1.16/data/core/music"


def measure_cpu_time(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def write_noise(file: Path, minutes: int) -> None:
    import numpy as np
    import soundfile

    file.parent.mkdir()
    generator = np.random.default_rng(1)
    with soundfile.SoundFile(file, "w", 44100, 2) as sound:
        for _ in range(minutes * 60):
            sound.write(generator.integers(-3000, 3000, (44100, 2), np.int16))


def benchmark_features_command(music_directory: Path, temporary_directory: Path) -> None:
    print_table(["`features`, start to finish", "Seconds", "Against one core", "Peak MB"])
    for minutes in (1, 2, 60):
        write_noise(temporary_directory / f"{minutes}" / "noise.wav", minutes)
    cases = {
        "Warming up": (temporary_directory / "1", 1),
        "The other music, one core": (music_directory, 1),
        "The other music, two cores": (music_directory, 2),
        "A synthetic file of 2 minutes": (temporary_directory / "2", 1),
        "A synthetic file of an hour": (temporary_directory / "60", 1),
    }
    durations = []
    for index, (name, (directory, jobs)) in enumerate(cases.items()):
        options = ["--out", str(temporary_directory / f"{index}.csv"), "--jobs", str(jobs)]
        seconds, peak_mb = measure_command([*SEASONING, "features", directory, *options])
        durations.append(seconds)
        speedup, memory = (
            (f"{durations[1] / seconds:.2f}×", "") if jobs == 2 else ("", f"{peak_mb:.0f}")
        )
        if index:
            print_row(name, f"{seconds:.1f}", speedup, memory)


def write_excerpts(
    music_directory: Path, excerpt_count: int, temporary_directory: Path
) -> dict[str, list[Path]]:
    """Write seconds 30 to 60 of `excerpt_count` pieces in each format."""
    import soundfile

    from stimuli.audio.corpus.library import list_music_files

    pieces = [
        path
        for path in list_music_files(music_directory).values()
        if soundfile.info(path).duration > 60
    ]
    files_by_label: dict[str, list[Path]] = {}
    for index, piece in enumerate(pieces[:excerpt_count]):
        rate = soundfile.info(piece).samplerate
        samples = soundfile.read(piece, 60 * rate, always_2d=True)[0][30 * rate :].clip(-1, 1)
        for file_format in ("MP3", "OGG", "FLAC", "WAV"):
            path = temporary_directory / f"{index}.{file_format.lower()}"
            files_by_label.setdefault(f"Other music, 30 s, {file_format}", []).append(path)
            with soundfile.SoundFile(path, "w", rate, samples.shape[1]) as file:
                # The Vorbis encoder fails on large buffers, so write one second at a time.
                for start in range(0, len(samples), rate):
                    file.write(samples[start : start + rate])
    return files_by_label


def benchmark_features_per_core(
    shared_directory: Path, files_by_label: dict[str, list[Path]]
) -> None:
    import numpy as np

    from stimuli.audio.features.measuring import measure_file
    from stimuli.audio.features.settings import FeatureSettings

    baseline = runpy.run_path(str(shared_directory / "baselines/features.py"))["describe"]
    settings = FeatureSettings()
    print_table(["CPU time a file, warm", "Files", "librosa, ms", "Ours, ms", "Speed", "Worst gap"])
    for name, files in files_by_label.items():
        baseline(files[0]), measure_file(files[0], settings)
        baseline_ms = product_ms = 0.0
        expected_rows, actual_rows = [], []
        for file in files:
            seconds, features = measure_cpu_time(partial(baseline, file))
            baseline_ms += 1000 * seconds / len(files)
            expected_rows.append([features[feature] for feature in settings.names])
            seconds, measurement = measure_cpu_time(partial(measure_file, file, settings))
            product_ms += 1000 * seconds / len(files)
            actual_rows.append(measurement.values[0])
        expected, actual = np.array(expected_rows), np.array(actual_rows)
        max_error = (abs(actual - expected) / np.maximum(abs(expected), expected.std(axis=0))).max()
        speeds = f"{baseline_ms:.0f}", f"{product_ms:.0f}", f"{baseline_ms / product_ms:.1f}×"
        print_row(name, str(len(files)), *speeds, f"{max_error:.4%}")


def benchmark_matching(segment_count: int = 500_000) -> None:
    import numpy as np
    import pandas as pd
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    from stimuli.matching.search import select_segments

    generator = np.random.default_rng(1)
    targets, labels = generator.random((20, 5)), generator.random((segment_count, 5))
    tracks = pd.Series(generator.integers(segment_count // 8, size=segment_count)).astype(str)

    def match_by_brute_force(metric: str) -> float:
        inverse = {"VI": np.linalg.pinv(np.cov(labels.T))} if metric == "mahalanobis" else {}
        distances = pd.DataFrame(cdist(labels, targets, metric, **inverse))
        costs = distances.groupby(tracks).min().to_numpy().T
        return costs[linear_sum_assignment(costs)].sum()

    print_table([f"20 targets, {segment_count:,} segments", "SciPy, s", "Ours, s", "Same total"])
    for metric in ("euclidean", "cosine", "mahalanobis"):
        baseline_time, expected_total = measure_cpu_time(partial(match_by_brute_force, metric))
        product_time, actual = measure_cpu_time(
            partial(select_segments, targets, labels, tracks, metric=metric, runners_up=2)
        )
        is_equal = np.isclose(actual["distance"][:20].sum(), expected_total, rtol=1e-9)
        print_row(
            metric, f"{baseline_time:.2f}", f"{product_time:.2f}", "yes" if is_equal else "NO"
        )


@click.command(help=__doc__)
@shared_directory_argument
@click.option(
    "--music",
    "music_directory",
    type=DIRECTORY,
    default=WESNOTH_MUSIC_DIRECTORY,
    help="Other music, a few hours of it.",
)
@click.option(
    "--excerpts",
    "excerpt_count",
    default=4,
    show_default=True,
    help="Pieces to compare in each format.",
)
def main(shared_directory: Path, music_directory: Path, excerpt_count: int) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        # Run first, because a child's peak memory starts at its parent's size.
        benchmark_features_command(music_directory, Path(temporary_directory))
        from stimuli.audio.formats.streaming import suppress_decoder_warnings

        clips = sorted((shared_directory / "data/paper/audio").iterdir())
        with suppress_decoder_warnings():
            excerpts = write_excerpts(music_directory, excerpt_count, Path(temporary_directory))
            files_by_label = {"The paper's clips, 15 s, MP3": clips, **excerpts}
            benchmark_features_per_core(shared_directory, files_by_label)
    benchmark_matching()


if __name__ == "__main__":
    main()
