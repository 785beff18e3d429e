"""Lookup of targets, labels, conditions and loudness in a table of tracks, by track name."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.export_schema import CONDITIONS
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.inference import Array
from analysis.core.names import TASTES, canonicalize_name, match_names
from analysis.core.tables import Table
from analysis.perception.sources.unvalidated import find_duplicates, parse_column
from analysis.perception.study import RatingDataset

_SKIP_REMEDY = "To analyse the rest without it, use --skip-tracks."
_BLANK_CONDITION = "unlabelled"


@dataclass(frozen=True)
class TrackTable:
    """A table with a row per track. `is_explicit` is true for the file given as --targets.

    is_from_site       an export's table, in which any text is a condition
    has_other_targets  its target columns were written for the scales of another block
    """

    table: Table
    names: pd.Series
    is_explicit: bool = False
    is_from_site: bool = False
    has_other_targets: bool = False

    @classmethod
    def from_table(cls, table: Table, *, is_explicit: bool = False) -> TrackTable:
        """Take the track names from the column `track`, or else from the first column."""
        names = table.frame[table.find_header("track") or table.frame.columns[0]]
        return cls(table, names.map(unescape_formula), is_explicit)

    @classmethod
    def from_study(cls, study: RatingDataset) -> TrackTable:
        cells = np.where(np.isnan(study.targets), "", study.targets.astype(str))
        frame = pd.DataFrame(cells, columns=study.ratings.scales)
        frame.insert(0, "(track)", study.ratings.tracks)
        return cls.from_table(Table(study.files[-1], frame, None))

    def locate_error(self, error: InputError) -> InputError:
        """Return a name-matching `error` with this table's path."""
        return InputError(*(replace(problem, file=self.table.path) for problem in error.problems))

    def drop_tracks(self, tracks: Collection[str]) -> TrackTable:
        """Return a copy in which no other track can match the rows named exactly as `tracks`."""
        return replace(self, names=self.names.mask(self.names.isin(tracks), ""))

    def blank_text_columns(self, scales: Sequence[str]) -> TrackTable:
        """Return a copy without the text of columns that only share their name with a scale."""
        headers = self.table.find_headers(scales).values()
        problems_by_header: dict[str, list[Problem]] = {header: [] for header in headers}
        for header, problems in problems_by_header.items():
            parse_column(self.table, header, problems)
        blanks = {header: "" for header, problems in problems_by_header.items() if problems}
        return replace(self, table=replace(self.table, frame=self.table.frame.assign(**blanks)))

    def find_blank_tracks(self, tracks: Sequence[str], names: Sequence[str]) -> list[str]:
        """Return the `tracks` whose row is blank in all columns of `names`, if there are any."""
        headers = list(self.table.find_headers(names).values())
        is_blank = (self.table.frame[headers] == "").all(axis=1)
        return [track for track, row in self.find_rows(tracks).items() if headers and is_blank[row]]

    def find_rows(self, tracks: Iterable[str]) -> dict[str, int]:
        """Map `tracks` one-to-one to rows, omitting those that have none. An exact name wins."""
        rows = {name: row for row, name in self.names[::-1].items() if name}
        try:
            return {track: rows[name] for track, name in match_names(tracks, rows).items()}
        except InputError as error:
            raise self.locate_error(error) from error

    def select_values(self, column: pd.Series, tracks: Sequence[str]) -> pd.Series:
        return column.reindex(list(map(self.find_rows(tracks).get, tracks))).set_axis(tracks)

    def has_targets(self, scales: Sequence[str]) -> bool:
        headers = self.table.find_headers(set(scales)).values()
        return any((self.table.frame[header] != "").any() for header in headers)


def read_targets(
    source: TrackTable, tracks: Sequence[str], scales: Sequence[str], problems: list[Problem]
) -> Array:
    """Return the (tracks, scales) targets. A scale has them for all tracks or for none."""
    table = source.table
    targets = np.full((len(tracks), len(scales)), np.nan)
    rows, headers = source.find_rows(tracks), table.find_headers(scales)
    unlisted_tracks = [track for track in tracks if track not in rows]
    suggestions = list(source.names) if len(unlisted_tracks) <= 50 else []
    for track in unlisted_tracks:
        matches = get_close_matches(track, suggestions, 1)
        remedy = f'Is it "{matches[0]}"? Make the names agree.' if matches else "Add a row for it."
        message = f'The track "{track}" was rated but has no target.'
        problems.append(Problem(message, f"{remedy} {_SKIP_REMEDY}", table.path))
    blank_scales: dict[str, list[str]] = {}
    for index, scale in enumerate(scales):
        problem_count = len(problems)
        values = source.select_values(parse_column(table, headers.get(scale), problems), tracks)
        targets[:, index] = values
        if len(problems) == problem_count and values.notna().any():
            for track in values.index[values.isna()].difference(unlisted_tracks):
                blank_scales.setdefault(track, []).append(scale)
    for track, names in blank_scales.items():
        message = f'The track "{track}" has no target for {format_list(names)}.'
        problems.append(Problem(message, f"Fill it in. {_SKIP_REMEDY}", table.path, rows[track]))
    empty_scales = [s for s in scales if s not in headers or (table.frame[headers[s]] == "").all()]
    if source.has_other_targets:
        return targets
    # An unused column may be meant for a scale that has no targets.
    by_key = {canonicalize_name(name): name for name in table.frame if name not in headers.values()}
    for scale in empty_scales:
        matches = get_close_matches(canonicalize_name(scale), by_key, 1, 0.75)
        candidates = [by_key[key] for key in matches or by_key if matches or key in TASTES]
        if candidates or (source.is_explicit and len(empty_scales) == len(scales)):
            header_list = format_list(candidates or by_key.values())
            remedy = f"The file has {header_list}: make the names agree."
            message = f'There are no targets for the scale "{scale}".'
            problems.append(Problem(message, remedy, table.path))
    return targets


def _read_free_conditions(cells: pd.Series, has_targets: bool, notes: list[str]) -> pd.Series | str:
    """Return the conditions of a site's study, in which any text is one.

    They are used only if one is "matched": the others are then its controls.
    """
    if has_targets and (cells == "matched").any():
        return cells.replace("", _BLANK_CONDITION)
    if cells.nunique() > 1:
        names = format_list(f"“{name}”" for name in cells.unique() if name)
        notes.append(f"Tracks were analysed one by one, and not by their conditions: {names}.")
    return ""


def read_track_metadata(
    sources: list[TrackTable],
    tracks: Sequence[str],
    has_targets: bool,
    problems: list[Problem],
    notes: list[str],
) -> pd.DataFrame:
    """Return label, condition, loudness and duration by track. Later `sources` take precedence."""
    defaults = {"label": tracks, "condition": "", "loudness_lufs": np.nan, "duration_s": np.nan}
    metadata = pd.DataFrame(defaults, index=tracks)
    for source in sources:
        table = source.table
        problems += find_duplicates(source.names[source.names != ""], "track", table.path)
        for name in ("loudness_lufs", "duration_s"):
            values = parse_column(table, table.find_header(name), problems)
            metadata[name] = source.select_values(values, tracks).fillna(metadata[name])
        if header := table.find_header("label"):
            labels = source.select_values(table.frame[header], tracks).fillna("")
            metadata["label"] = labels.mask(labels == "", metadata["label"])
        if not (header := table.find_header("condition")) or (table.frame[header] == "").all():
            continue
        if source.is_from_site:
            cells = source.select_values(table.frame[header], tracks).fillna("")
            if not cells.isin(CONDITIONS).all() or "matched" not in set(cells):
                metadata["condition"] = _read_free_conditions(cells, has_targets, notes)
                continue
        cells = source.select_values(table.frame[header].map(canonicalize_name), tracks).fillna("")
        if not cells.isin(CONDITIONS).any():
            condition_list = format_list(CONDITIONS)
            notes.append(f"The condition column was not used: it has none of {condition_list}.")
            continue
        metadata["condition"] = cells
        rows, remedy = source.find_rows(tracks), f"Use one of {', '.join(CONDITIONS)}."
        for track, value in cells[~cells.isin(CONDITIONS)].items():
            message = f'The track "{track}" has the condition "{value}".'
            problems.append(Problem(message, remedy, table.path, rows.get(track), header))
    # Labels must be unique, even for one dish in two conditions.
    names = metadata.index.to_series()
    labels = metadata["label"].str.replace("_", " ")
    for fallback in (names.str.replace("_", " "), names):
        labels = labels.mask(labels.duplicated(keep=False), fallback)
    return metadata.assign(label=labels)
