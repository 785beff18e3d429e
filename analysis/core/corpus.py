"""The corpus reader. A corpus has a row per segment, with its track, features and tastes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from analysis.core import names
from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.features import count_chroma_bins, group_feature_headers, parse_feature
from analysis.core.formatting import format_list, format_path
from analysis.core.formulas import unescape_formula
from analysis.core.names import TASTES, canonicalize_name, group_names
from analysis.core.tables import Table, numerals, read_table

Requirement = Literal["features", "labels"]
Paths = str | Path | Iterable[str | Path]

# In order of preference. A bare "id" is not among them: it may number the segments.
TRACK_COLUMNS = ("track_id", "trackid", "track-id", "track.id", "fma_id", "song_id", "track")
_MAX_PROBLEMS = 50_000
_SAMPLE_ROW_COUNT = 100


@dataclass(frozen=True, eq=False)
class Corpus:
    """Row-aligned tracks, features, labels, metadata and origins, indexed from 0.

    `tracks` holds the IDs as typed. `features` and `labels` hold floats under canonical names in
    canonical order, with NaN if missing; either may have no columns. `metadata` holds the other
    columns as text under their original headers, with "" for a blank. `origin` gives each row's
    `file` (an index into `paths`) and spreadsheet `row`, for messages. `track_headers` are the
    ID columns. `number_formats` has an empty table per concatenated file, which records its
    delimiter and decimal marks.
    """

    paths: tuple[Path, ...]
    tracks: pd.Series
    features: pd.DataFrame
    labels: pd.DataFrame
    metadata: pd.DataFrame
    origin: pd.DataFrame
    number_formats: tuple[Table, ...]
    track_headers: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.tracks)

    def get_metadata_column(self, name: str) -> pd.Series | None:
        """Return the metadata column that matches `name` in any spelling, or None."""
        header = Table(self.paths[0], self.metadata).find_header(name)
        return None if header is None else self.metadata[header]

    @property
    def is_model_labelled(self) -> pd.Series:
        """Mask of the rows whose labels a model predicted."""
        return self._match_metadata(names.LABEL_SOURCE, "model")

    @property
    def is_synthetic(self) -> pd.Series:
        """Mask of the rows whose audio is synthetic."""
        return self._match_metadata(names.AUDIO_SOURCE, names.SYNTHETIC)

    def _match_metadata(self, name: str, pattern: str) -> pd.Series:
        cells = self.get_metadata_column(name)
        if cells is None:
            return pd.Series(False, index=self.tracks.index)
        return cells.str.contains(pattern, case=False)

    def parse_metadata_numbers(self, name: str) -> pd.Series | None:
        """Return metadata column `name` as floats. Raise `InputError` for each invalid cell."""
        column = self.get_metadata_column(name)
        if column is None:
            return None
        values = np.empty(len(self))
        for file_index, rows in self.origin.groupby("file").indices.items():
            cells = column.iloc[rows].set_axis(self.origin["row"].iloc[rows]).to_frame()
            table = replace(self.number_formats[file_index], frame=cells)
            values[rows] = table.numbers(column.name)
        return pd.Series(values, name=column.name)

    def make_problem(
        self, row: int, message: str, remedy: str, column: str | None = None
    ) -> Problem:
        """Return a `Problem` located at the source file and row of corpus row `row`."""
        file_index, file_row = self.origin.iloc[row].tolist()
        return Problem(message, remedy, self.paths[file_index], file_row, column)


def read_corpus(
    paths: Paths,
    *,
    need: Collection[Requirement] = (),
    track_columns: Sequence[str] = (),
    row_per_track: bool = False,
    track_remedy: str = 'Call it "track".',
) -> Corpus:
    """Read one or more tables as one corpus.

    Tables are concatenated, and equal IDs are one track. If only some have features, the others
    must have a row per track, and their columns (labels, genres) are joined on the track.

    `need` lists the required parts; "labels" means at least one taste. `track_columns` take
    precedence over TRACK_COLUMNS. A table without a track column is rejected with
    `track_remedy`, unless `row_per_track` declares each row a separate track.
    """
    files = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    parts, problems = [], list[Problem]()
    for index, path in enumerate(files):
        try:
            if path.resolve() in {previous_path.resolve() for previous_path in files[:index]}:
                raise InputError(Problem("This file is named twice.", "Name it once.", path))
            # Generated track IDs get published, so they hold the file's name and not its path.
            is_repeated = path.name in {previous_path.name for previous_path in files[:index]}
            id_prefix = format_path(path.name) + f" ({index + 1})" * is_repeated
            remedy = None if row_per_track else track_remedy
            parts.append(_read_file(path, track_columns, remedy, id_prefix))
        except InputError as error:
            problems += error.problems
    raise_problems(problems)
    feature_parts = [part for part in parts if part.features.shape[1]] or parts
    corpus = _concatenate_corpora(feature_parts)
    for part in parts:
        if part not in feature_parts:
            corpus = _join_track_table(corpus, part)
    if "features" in need and not any(column.count() for _, column in corpus.features.items()):
        message = "There are no audio features, which are columns with names like mfcc_mean_01."
        problems.append(Problem(message, "Make them with `seasoning features`.", corpus.paths[0]))
    if "labels" in need and not corpus.labels.count().any():
        message = f"There are no taste labels, which are numbers under {format_list(TASTES)}."
        remedy = "Add at least one such column, or make them with `seasoning label apply`."
        problems.append(Problem(message, remedy, corpus.paths[0]))
    raise_problems(problems)
    return corpus


def _is_numeric_header(header: str) -> bool:
    return canonicalize_name(header) in TASTES or parse_feature(header) is not None


def _read_file(
    path: Path, track_columns: Sequence[str], track_remedy: str | None, id_prefix: str
) -> Corpus:
    candidates = (*track_columns, *TRACK_COLUMNS)
    expected_names = (*candidates, *TASTES, "mfcc_mean_01")
    table = read_table(path, expect=expected_names, numeric=_is_numeric_header)
    if table.frame.empty:
        raise InputError(Problem("The table has no rows.", "Check that it was saved whole.", path))
    track_header = next(filter(None, map(table.find_header, candidates)), None)
    other_headers = table.frame.columns.drop(track_header or [])
    text_headers = list(filterfalse(_is_numeric_header, other_headers))
    problems = []
    if track_header:
        tracks = normalize_track_ids(table.frame[track_header])
        for row in tracks.index[tracks == ""].tolist():
            problems.append(Problem("The track is blank.", "Fill it in.", path, row, track_header))
    else:
        tracks = pd.Series([f"{id_prefix} row {row}" for row in table.frame.index], dtype="str")
        if track_remedy is not None:
            detail = f" (besides features and tastes: {format_list(text_headers)})"
            message = f"No column says which track each row comes from{detail * any(text_headers)}."
            problems.append(Problem(message, track_remedy, path))

    features = group_feature_headers(table.frame.columns)
    labels = {taste: [header] for taste in TASTES if (header := table.find_header(taste))}
    numbers = {}
    for name, headers in (features | labels).items():
        if len(headers) > 1:
            message = f'The columns {format_list(headers)} each mean "{name}".'
            problems.append(Problem(message, "Rename or delete all but one.", path))
        elif len(problems) < _MAX_PROBLEMS:
            try:
                numbers[name] = table.numbers(headers[0]).to_numpy()
            except InputError as error:
                problems += error.problems
    raise_problems(problems)

    texts = table.frame.head(_SAMPLE_ROW_COUNT).select_dtypes(exclude=float)
    cells = texts[list(filter(_is_numeric_header, texts))].to_numpy().ravel()
    marks = table.float_marks | numerals.detect_decimal_marks(cells)
    index = pd.RangeIndex(len(tracks))
    metadata = {header: _unescape_cells(table.frame[header]).array for header in text_headers}
    return Corpus(
        paths=(path,),
        tracks=tracks.set_axis(index).rename("track"),
        features=pd.DataFrame({name: numbers[name] for name in features}, index, copy=False),
        labels=pd.DataFrame({name: numbers[name] for name in labels}, index, copy=False),
        metadata=pd.DataFrame(metadata, index),
        origin=pd.DataFrame({"file": 0, "row": table.frame.index}),
        number_formats=(replace(table, frame=pd.DataFrame(), float_marks=marks),),
        track_headers=(track_header,) if track_header else (),
    )


def normalize_track_ids(cells: pd.Series) -> pd.Series:
    """Return `cells` unescaped and in NFC. macOS file names are in NFD."""
    ids = _unescape_cells(cells)
    return ids if ids.str.isascii().all() else ids.str.normalize("NFC")


def _unescape_cells(cells: pd.Series) -> pd.Series:
    """Remove the apostrophes that escape formulas in tables that this program wrote."""
    return cells.map(unescape_formula) if cells.str.startswith("'").any() else cells


def _concatenate_corpora(parts: list[Corpus]) -> Corpus:
    first_part = parts[0]
    if len(parts) == 1:
        return first_part
    problems, features = [], first_part.features.columns
    for part in parts[1:]:
        if differences := features.symmetric_difference(part.features.columns).tolist():
            has_same_bins = count_chroma_bins(features) == count_chroma_bins(part.features)
            end = (
                f": {format_list(differences, 4)}." if has_same_bins else " and their chroma bins."
            )
            message = f"This table and {first_part.paths[0].name} differ in their features{end}"
            remedy = "Join only tables whose features were made the same way."
            problems.append(Problem(message, remedy, part.paths[0]))
    raise_problems(problems)
    spellings = group_names((name for part in parts for name in part.metadata), canonicalize_name)

    def unify_headers(metadata: pd.DataFrame) -> pd.DataFrame:
        renamed = metadata.rename(columns=lambda header: spellings[canonicalize_name(header)][0])
        return renamed if renamed.columns.is_unique else metadata

    concatenate_rows = partial(pd.concat, ignore_index=True)
    return Corpus(
        paths=tuple(part.paths[0] for part in parts),
        tracks=concatenate_rows(part.tracks for part in parts),
        features=concatenate_rows(part.features for part in parts),
        labels=_sort_taste_columns(concatenate_rows(part.labels for part in parts)),
        metadata=concatenate_rows(unify_headers(part.metadata) for part in parts).fillna(""),
        origin=concatenate_rows(part.origin.assign(file=index) for index, part in enumerate(parts)),
        number_formats=tuple(part.number_formats[0] for part in parts),
        track_headers=tuple(header for part in parts for header in part.track_headers),
    )


def _join_track_table(corpus: Corpus, track_table: Corpus) -> Corpus:
    path = track_table.paths[0]
    existing_keys = {canonicalize_name(header) for header in [*corpus.labels, *corpus.metadata]}
    message_prefix = f"Unlike {corpus.paths[0].name}, this table has no audio features"
    headers = [*track_table.labels, *track_table.metadata]
    if duplicate_headers := [name for name in headers if canonicalize_name(name) in existing_keys]:
        message = f"{message_prefix}, and it repeats the columns {format_list(duplicate_headers)}."
        raise InputError(Problem(message, "Add the features, or delete those columns.", path))
    if (is_duplicate := track_table.tracks.duplicated()).any():
        row = is_duplicate.idxmax()
        message = f'{message_prefix}, and it has track "{track_table.tracks[row]}" twice.'
        raise InputError(track_table.make_problem(row, message, "Keep one row per track."))
    rows = pd.Index(track_table.tracks).get_indexer(corpus.tracks)
    if (rows < 0).all():
        message = f"{message_prefix}, and none of its tracks is in the others."
        raise InputError(Problem(message, "Use the same track IDs in every table.", path))

    def join_columns(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([left, right.reindex(rows).reset_index(drop=True)], axis=1)

    return replace(
        corpus,
        paths=(*corpus.paths, path),
        track_headers=corpus.track_headers + track_table.track_headers,
        labels=_sort_taste_columns(join_columns(corpus.labels, track_table.labels)),
        metadata=join_columns(corpus.metadata, track_table.metadata).fillna(""),
    )


def _sort_taste_columns(labels: pd.DataFrame) -> pd.DataFrame:
    return labels[[taste for taste in TASTES if taste in labels]]
