"""The display names of a corpus's pieces, and their selection by `--skip`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from analysis.core.corpus import Corpus
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import canonicalize_name, select_names
from stimuli.audio.corpus.credits import CREDIT_KEYS, format_credit, read_tags
from stimuli.audio.corpus.segments import AudioFinder


def format_piece_name(track: str, credit: str) -> str:
    return f"{credit} [{track}]" if credit else track


class PieceCatalog:
    """`credit_lines`, by track, override the corpus's columns, which override the audio's tags."""

    def __init__(self, corpus: Corpus, finder: AudioFinder, credit_lines: dict[str, str]) -> None:
        self._corpus, self._finder, self._credit_lines = corpus, finder, credit_lines
        columns = {canonicalize_name(header): cells for header, cells in corpus.metadata.items()}
        self._columns = {key: columns[key] for key in CREDIT_KEYS if key in columns}

    def get_credit(self, row: int, path: Path | None) -> str:
        if credit := self._credit_lines.get(self._corpus.tracks[row]):
            return credit
        cells = {key: cell for key, column in self._columns.items() if (cell := column[row])}
        return format_credit((read_tags(path) if path else {}) | cells)

    def select_tracks(self, patterns: Sequence[str]) -> list[str]:
        """Return the tracks that `patterns` name. Raise InputError if a pattern names none."""
        matches = {pattern: self._match_pattern(unescape_formula(pattern)) for pattern in patterns}
        if unmatched_patterns := [pattern for pattern, tracks in matches.items() if not tracks]:
            message = f"No track is called {format_list(unmatched_patterns)}."
            remedy = "Give --skip a name from the report's Piece column."
            raise InputError(Problem(message, remedy, self._corpus.paths[0]))
        return sorted({track for tracks in matches.values() for track in tracks})

    def _match_pattern(self, pattern: str) -> list[str]:
        tracks = self._corpus.tracks.unique().tolist()
        # Track names are tried first, because credits require reading every file's tags.
        if (pattern in tracks or "*" in pattern) and (names := select_names(pattern, tracks)):
            return names
        names = select_names(pattern, self._tracks_by_name)
        return [track for name in names for track in self._tracks_by_name[name]]

    @cached_property
    def _tracks_by_name(self) -> dict[str, set[str]]:
        """Tracks by display name. A track name takes precedence over an equal credit."""
        tracks = self._corpus.tracks
        rows = tracks.to_frame().assign(**self._columns).drop_duplicates()
        tracks_by_name = defaultdict(set)
        for row, track in rows["track"].items():
            credit = self.get_credit(row, self._finder.find_file(row))
            for name in filter(None, (credit, format_piece_name(track, credit))):
                tracks_by_name[name].add(track)
        return dict(tracks_by_name) | {track: {track} for track in rows["track"]}
