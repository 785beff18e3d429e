"""Parsers for list-valued genre, mood and keyword cells, and for FMA's genre table."""

import ast
import json
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.core.corpus import Corpus
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.inference import Array
from analysis.core.tables import read_table
from analysis.core.tables.numerals import MISSING

COLUMN_ALIASES = {
    "genre": ("genre", "genres", "genre_top", "genre_id", "genere", "generi"),
    "moods": ("moods", "mood"),
    "description": ("description", "caption", "descrizione"),
    "keywords": ("keywords", "tags"),
}
# Only the most frequent tags are tested, because the number of pairs grows quadratically.
MAX_TAGS = 200
_MISSING_VALUES = MISSING | {"NONE", "NULL"}


@dataclass(frozen=True)
class Tags:
    """`membership` has shape (sample rows, names), with 1 where the row has the tag."""

    names: list[str]
    membership: sparse.csr_array

    def select_frequent(self, min_count: int) -> Tags:
        """Return the tags on at least `min_count` rows, in descending order of frequency."""
        counts = self.membership.sum(axis=0)
        order = np.lexsort((self.names, -counts))[: min(MAX_TAGS, int((counts >= min_count).sum()))]
        return Tags([self.names[index] for index in order], self.membership[:, order])


@dataclass(frozen=True)
class GenreTags:
    """`mapped` is true if a genre table was given. `unknown` lists the genres missing from it."""

    tags: Tags
    mapped: bool
    unknown: list[str]


def find_metadata_column(corpus: Corpus, kind: str) -> pd.Series | None:
    """Return the first non-empty column among the aliases of `kind`, or None."""
    for name in COLUMN_ALIASES[kind]:
        cells = corpus.get_metadata_column(name)
        if cells is not None and not (is_blank := cells.str.upper().isin(_MISSING_VALUES)).all():
            return cells.mask(is_blank, "")
    return None


def split_list(cell: str) -> list[str]:
    """Parse ["a", "b"], ['a', 'b'], or plain text delimited by commas, semicolons or bars."""
    if cell.startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return _normalize_items([str(item) for item in parse(cell)])
        cell = cell[1:-1]
    return _normalize_items([item.strip().strip("\"'“”") for item in re.split("[,;|]", cell)])


def _normalize_items(texts: list[str]) -> list[str]:
    items = (" ".join(unicodedata.normalize("NFKC", text).split()).rstrip(".") for text in texts)
    return [item for item in items if item.upper() not in _MISSING_VALUES]


def read_tags(
    cells: pd.Series, sample_rows: Array, rename: Callable[[str], str | None] = lambda tag: tag
) -> Tags:
    """Give each sample row the tags of all its segments, compared case-insensitively.

    `rename` maps a tag to its final name, or to None to drop it.
    """
    is_included = sample_rows >= 0
    codes, unique_cells = pd.factorize(cells[is_included])
    tags = pd.Series(list(map(split_list, unique_cells))).explode().dropna().map(rename).dropna()
    tag_codes, _ = pd.factorize(tags.map(str.casefold))
    names = tags.groupby(tag_codes).first().tolist()
    row_shape = sample_rows.max() + 1, len(unique_cells)
    row_cells = _build_indicators(sample_rows[is_included], codes, row_shape)
    cell_tags = _build_indicators(tags.index.to_numpy(), tag_codes, (len(unique_cells), len(names)))
    return Tags(names, (row_cells @ cell_tags > 0).astype(float))


def _build_indicators(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def read_genres(cells: pd.Series | None, sample_rows: Array, path: Path | None) -> GenreTags | None:
    """Map genres to their top level in the genre table at `path`, if one is given."""
    top_levels = read_genre_tree(path) if path else {}
    if cells is None:
        return None
    if path is None:
        return GenreTags(read_tags(cells, sample_rows), False, [])
    unknown_genres = set()

    def get_top_level(genre: str) -> str | None:
        if (title := top_levels.get(normalize_id(genre).casefold())) is None:
            unknown_genres.add(genre)
        return title

    tags = read_tags(cells, sample_rows, get_top_level)
    if unknown_genres and not tags.names:
        examples = format_list(sorted(unknown_genres), 4)
        message = f"None of the corpus's genres ({examples}) is in this table."
        remedy = "Leave out --genres to compare the genres as they are written."
        raise InputError(Problem(message, remedy, path))
    return GenreTags(tags, True, sorted(unknown_genres))


def read_genre_tree(path: Path) -> dict[str, str]:
    """Map each ID and case-folded title in FMA's genres.csv to its top-level title."""
    table = read_table(path, expect=("genre_id", "title", "top_level"))
    headers = table.require("genre_id", "title", "top_level")
    rows = list(table.frame[headers].itertuples(name=None))
    titles = {normalize_id(genre_id): title for _, genre_id, title, _ in rows}
    top_levels: dict[str, str] = {}
    problems = []
    for row, genre_id, title, top_id in rows:
        keys = normalize_id(genre_id), title.casefold()
        if not (top_title := titles.get(normalize_id(top_id))):
            message = f'No genre has the ID "{top_id}".'
            remedy = "Give the ID of a top-level genre."
            problems.append(Problem(message, remedy, path, row, headers[2]))
        elif any(top_levels.setdefault(key, top_title) != top_title for key in keys):
            message = f'"{title}" repeats the ID or title of a genre under another top level.'
            problems.append(Problem(message, "Keep one of the two.", path, row))
    if problems:
        raise InputError(*problems)
    return top_levels


def normalize_id(identifier: str) -> str:
    """Strip the zero decimals that pandas or a spreadsheet appended to an integer ID."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", identifier)
