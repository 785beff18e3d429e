"""Feature extraction from a music directory to a table, in local processes or on Dask."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count, format_path
from analysis.core.names import AUDIO_SOURCE, SYNTHETIC
from analysis.core.progress import ProgressCallback, track_progress
from stimuli.audio.corpus import library
from stimuli.audio.corpus.locations import AudioLocations
from stimuli.audio.corpus.table import validate_table_path, write_corpus
from stimuli.audio.features.journal import FeatureJournal
from stimuli.audio.features.measuring import FileFeatures, measure_file
from stimuli.audio.features.settings import CONSTANTS, KEYS, FeatureSettings
from stimuli.extras import require_extra

if TYPE_CHECKING:
    import pandas as pd

_CONNECT_TIMEOUT_S = 10
_MAX_LISTED_FILES = 50


def extract_features(
    music_directory: Path,
    output_path: Path,
    settings: FeatureSettings,
    progress: ProgressCallback,
    *,
    synthetic: bool,
    jobs: int | None,
    scheduler: str | None,
) -> list[str]:
    """Write the feature table, and return the summary's lines. `synthetic` marks every row."""
    validate_table_path(output_path, "features")
    files, root = library.list_music_files(music_directory), music_directory.resolve()
    journal = FeatureJournal(output_path, settings)
    locations = AudioLocations(output_path)
    file_cells = {track: locations.format_cell(path, root) for track, path in files.items()}
    keys = {track: journal.build_key(path, file_cells[track]) for track, path in files.items()}
    results = journal.restore_entries(keys)
    pending_files = {track: path for track, path in files.items() if track not in results}
    with _connect_to_cluster(scheduler) if scheduler is not None else nullcontext():
        worker_count = -1 if scheduler else min(jobs or cpu_count(), len(pending_files))
        for track, features in measure_files(pending_files, settings, worker_count, progress):
            results[track] = features
            # Errors are not journalled, because they may be transient, as with an unmounted disk.
            if not features.error:
                journal.append_entry(keys[track], features)

    errors = {path: results[track].error for track, path in files.items() if results[track].error}
    for path in library.list_unsupported_files(music_directory):
        errors[path] = "This format is not supported. Convert it to FLAC."
    skipped = {format_path(path.relative_to(root).as_posix()): errors[path] for path in errors}
    results = {track: results[track] for track in files if not results[track].error}
    if not results:
        raise InputError(*(Problem(skipped[name], "", music_directory / name) for name in skipped))
    table = _build_table(results, file_cells, settings)
    synthetic_tracks = set(files) if synthetic else library.find_synthetic_tracks(files)
    if (is_synthetic := table["track"].isin(synthetic_tracks)).any():
        table.insert(4, AUDIO_SOURCE, np.where(is_synthetic, SYNTHETIC, ""))
    stored_settings = {"features": asdict(settings) | CONSTANTS, "skipped": skipped}
    write_corpus(table, output_path, stored_settings, "features")
    journal.mark_finished()

    silent_count = sum(features.silent_segment_count for features in results.values())
    counts = [
        (f"Measured {{}} of {format_count(len(results), 'file')}.", len(table), "segment"),
        ("Kept the results of {} from an earlier run.", len(files) - len(pending_files), "file"),
        ("Left out {}.", silent_count, "silent segment"),
        ("Marked {} as synthetic audio.", is_synthetic.sum(), "segment"),
        ("Skipped {}:", len(skipped), "file"),
    ]
    lines = [text.format(format_count(count, noun)) for text, count, noun in counts if count]
    lines += [f"- {name}: {message}" for name, message in skipped.items()][:_MAX_LISTED_FILES]
    if len(skipped) > _MAX_LISTED_FILES:
        lines.append("- and more. The table's settings list them all.")
    return lines


def measure_files(
    files: dict[str, Path], settings: FeatureSettings, worker_count: int, progress: ProgressCallback
) -> Iterator[tuple[str, FileFeatures]]:
    """Yield `(track, features)` as completed. Start the largest files first to balance load."""
    sizes = {track: path.stat().st_size if path.is_file() else 0 for track, path in files.items()}
    tracks = sorted(files, key=lambda track: -sizes[track])
    parallel = Parallel(worker_count or 1, return_as="generator_unordered", batch_size=1)
    measure_track = delayed(lambda track, path: (track, measure_file(path, settings)))
    results = parallel(measure_track(track, files[track]) for track in tracks)
    return track_progress(results, len(files), "Measuring files", progress)


@contextmanager
def _connect_to_cluster(address: str) -> Iterator[None]:
    require_extra("cluster", purpose="Running on a cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        message = f"No Dask scheduler responds at {address}."
        remedy = "Give the address that `dask scheduler` printed, as in tcp://HOST:8786."
        raise InputError(Problem(message, remedy)) from error
    with client, parallel_config("dask"):
        if not client.nthreads():
            message = f"The scheduler at {address} has no workers."
            raise InputError(Problem(message, "Start some with `dask worker`."))
        yield


def _build_table(
    results: Mapping[str, FileFeatures], file_cells: Mapping[str, str], settings: FeatureSettings
) -> pd.DataFrame:
    import pandas as pd

    rows = [(track, file_cells[track], *span) for track in results for span in results[track].spans]
    locations = pd.DataFrame(rows, columns=["track", "file", "start", "end"])
    columns = settings.names + ["bpm", "key"] * settings.bpm_and_key
    values = np.concatenate([features.values for features in results.values()])
    table = pd.concat([locations, pd.DataFrame(values, columns=columns, copy=False)], axis=1)
    if settings.bpm_and_key:
        table[["key", "mode"]] = [KEYS[int(key_index)] for key_index in table["key"]]
    return table
