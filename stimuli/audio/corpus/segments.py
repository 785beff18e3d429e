"""The audio file and time span of each row of a corpus."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.corpus import Corpus
from analysis.core.errors import MAX_DISPLAYED_PROBLEMS, InputError, Problem
from stimuli.audio.corpus.library import MusicLibrary
from stimuli.audio.corpus.locations import AudioLocations

# The paper's segment length, used for tables without an end column.
_DEFAULT_SEGMENT_S = 30.0
START_COLUMNS = ("start", "start_s", "start_time", "start_sec", "offset", "chunk_start")
END_COLUMNS = ("end", "end_s", "end_time", "end_sec", "chunk_end")
_SEGMENT_NUMBER_COLUMNS = ("chunk", "chunk_id", "chunk_index", "chunk_idx", "segment", "segment_id")


@dataclass(frozen=True)
class SegmentTimes:
    """Each row's span in seconds, NaN where unknown. `note` describes any inference."""

    start: pd.Series
    end: pd.Series
    has_end_column: bool
    note: str = ""


def _parse_first_column(corpus: Corpus, names: tuple[str, ...]) -> pd.Series | None:
    columns = map(corpus.parse_metadata_numbers, names)
    return next((column for column in columns if column is not None), None)


def read_segment_times(corpus: Corpus) -> SegmentTimes:
    start, note = _parse_first_column(corpus, START_COLUMNS), ""
    end = _parse_first_column(corpus, END_COLUMNS)
    if start is None:
        start, note = _infer_starts(corpus)
        end = None
    default_end = start + _DEFAULT_SEGMENT_S
    is_invalid = (start < 0) | (False if end is None else end <= start)
    if is_invalid.any():
        texts = (
            "The segment's start is negative, or is not before its end.",
            "Give both in seconds.",
        )
        rows = np.flatnonzero(is_invalid)[: MAX_DISPLAYED_PROBLEMS + 1]
        raise InputError(*(corpus.make_problem(row, *texts, str(start.name)) for row in rows))
    filled_end = default_end if end is None else end.fillna(default_end)
    return SegmentTimes(start, filled_end, end is not None, note)


def _infer_starts(corpus: Corpus) -> tuple[pd.Series, str]:
    prefix = "The corpus has no start column, so"
    for name in _SEGMENT_NUMBER_COLUMNS:
        cells = corpus.get_metadata_column(name)
        if cells is not None and cells.str.fullmatch(r"\d{1,6}").all():
            segment_numbers = cells.astype(int)
            # Numbers that increase across the whole table give no offset within a track.
            if segment_numbers.groupby(corpus.tracks).min().median() <= 1:
                note = f'{prefix} "{cells.name}" is taken to count 30 s segments.'
                return (segment_numbers - min(segment_numbers.min(), 1)) * _DEFAULT_SEGMENT_S, note
    run_counts = (corpus.tracks != corpus.tracks.shift()).groupby(corpus.tracks).transform("sum")
    if (run_counts > 1).any():
        note = f"{prefix} the segments' times are unknown: its rows are not in order of track."
        return pd.Series(np.nan, index=corpus.tracks.index), note
    note = f"{prefix} each track's rows are taken to be its 30 s segments, in order from 0 s."
    return corpus.tracks.groupby(corpus.tracks).cumcount() * _DEFAULT_SEGMENT_S, note


class AudioFinder:
    """Locates a row's audio in `directory` if there is one, or else by its `file` cell."""

    def __init__(self, corpus: Corpus, directory: Path | None) -> None:
        self._corpus, self._file_cells = corpus, corpus.get_metadata_column("file")
        files = () if self._file_cells is None else self._file_cells.unique()
        self._library = directory and MusicLibrary(directory, corpus.tracks.unique(), files)
        self._locations = [AudioLocations(path) for path in corpus.paths]

    def find_file(self, row: int) -> Path | None:
        file = "" if self._file_cells is None else self._file_cells[row]
        if self._library:
            return self._library.find_file(self._corpus.tracks[row], file)
        return self._locations[self._corpus.origin["file"][row]].resolve_cell(file)


def locate_segments(corpus: Corpus, rows: np.ndarray, audio_directory: Path | None) -> pd.DataFrame:
    """Return the transformer's inputs for `rows`: `path`, `start`, `end`, `may_end_early`."""
    finder, times = AudioFinder(corpus, audio_directory), read_segment_times(corpus)
    if times.start.iloc[rows].isna().any():
        message = "The transformer needs the start time of every segment."
        raise InputError(
            Problem(message, "Give every row a start.", corpus.paths[0], None, "start")
        )
    paths = pd.Series([finder.find_file(row) for row in rows], index=rows)
    missing_tracks = corpus.tracks[paths.index[paths.isna()]].drop_duplicates()
    remedy = "Name its directory with --audio."
    if problems := [
        corpus.make_problem(row, f'The audio of "{track}" was not found.', remedy)
        for row, track in missing_tracks.head(MAX_DISPLAYED_PROBLEMS + 1).items()
    ]:
        raise InputError(*problems)
    spans = {"start": times.start[rows], "end": times.end[rows]}
    return pd.DataFrame({"path": paths, **spans, "may_end_early": not times.has_end_column})
