"""Merging of the variant spellings of a track or scale name, and detection of misspelt ones."""

from difflib import get_close_matches

import numpy as np
import pandas as pd

from analysis.core import names as matching
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count, format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import canonicalize_name, find_name, group_names, normalize_name
from analysis.perception.ratings import Ratings
from analysis.perception.sources.tracks import TrackTable
from analysis.perception.sources.unvalidated import UnvalidatedRatings


def _are_rated_together(rows: pd.DataFrame, column: str, spellings: list[str]) -> bool:
    """Return whether participants commonly rated two of `spellings`, which makes them distinct."""
    rows = rows[rows[column].isin(spellings)]
    other_column = "scale" if column == "track" else "track"
    overlap_count = rows.duplicated(["participant", other_column]).sum()
    return bool(overlap_count > rows[column].value_counts().min() / 2)


def _rename_values(rows: pd.DataFrame, column: str, names: dict[str, str]) -> pd.DataFrame:
    if all(old == new for old, new in names.items()):
        return rows
    return rows.assign(**{column: rows[column].map(names).to_numpy()})


def unify_scales(raw_data: UnvalidatedRatings, rows: pd.DataFrame) -> pd.DataFrame:
    """Rename each scale in `rows` to its first spelling in `raw_data.scales`.

    Names that differ only in case or spacing, or that mean one taste, are one scale unless they
    are rated together.
    """
    rated_scales = set(rows["scale"].unique())
    names = {}
    for spellings in group_names(raw_data.scales, matching.get_scale_key).values():
        variants = [name for name in spellings if name in rated_scales]
        is_distinct = len(variants) > 1 and _are_rated_together(rows, "scale", variants)
        for name in variants:
            equivalents = (s for s in spellings if normalize_name(s) == normalize_name(name))
            names[name] = next(equivalents) if is_distinct else spellings[0]
    return _rename_values(rows, "scale", names)


def unify_tracks(
    raw_data: UnvalidatedRatings, rows: pd.DataFrame, track_table: TrackTable | None
) -> pd.DataFrame:
    """Rename each track in `rows` to its spelling in `track_table`.

    Spellings are merged only if participants rate several tracks, but not two of these.
    """
    normal_names = {name: normalize_name(unescape_formula(name)) for name in rows["track"].unique()}
    rows = _rename_values(rows, "track", normal_names)
    if track_table is None:
        return rows
    listed_names = group_names(track_table.names[track_table.names != ""], canonicalize_name)

    def find_listed_name(name: str) -> str:
        try:
            return find_name(name, listed_names.get(canonicalize_name(name), [])) or name
        except InputError as error:
            raise track_table.locate_error(error) from error

    names: dict[str, str] = {}
    for listed_name, spellings in group_names(normal_names.values(), find_listed_name).items():
        if len(spellings) > 1:
            is_between_subjects = rows.groupby("participant")["track"].nunique().max() == 1
            if is_between_subjects or _are_rated_together(rows, "track", spellings):
                names |= {name: name for name in spellings}
                continue
            raw_data.notes.append(f"Read as one track, {listed_name}: {format_list(spellings)}.")
        names |= dict.fromkeys(spellings, listed_name)
    return _rename_values(rows, "track", names)


def find_misspelt_scales(raw_data: UnvalidatedRatings, rows: pd.DataFrame) -> list[Problem]:
    """Return a problem for each rare scale that has one rating or resembles a common scale."""
    counts = rows["scale"].value_counts()
    is_common = counts >= counts.max() / 10
    by_key = {canonicalize_name(name): name for name in counts.index[is_common]}
    problems = []
    for name in rows["scale"].unique():
        matches = [by_key[key] for key in get_close_matches(canonicalize_name(name), by_key, 1)]
        if not is_common[name] and (matches or counts[name] == 1):
            message = f'The scale "{name}" has only {format_count(counts[name], "rating")}.'
            remedy = f'Is it "{matches[0]}"? Correct it.' if matches else "Correct or delete it."
            row = rows.index[rows["scale"] == name][0]
            problems.append(Problem(message, remedy, raw_data.path, row))
    return problems


def find_misspelt_tracks(raw_data: UnvalidatedRatings, ratings: Ratings) -> list[Problem]:
    """Return a problem for each rare track whose name is a variant of a common track's."""
    counts = np.bincount(ratings.track_index)
    track_by_key: dict[str, int] = {}
    problems = []
    for track in np.argsort(-counts, kind="stable").tolist():
        name = ratings.tracks[track]
        main_index = track_by_key.setdefault(canonicalize_name(name).rstrip("."), track)
        if main_index == track or counts[track] > counts[main_index] / 2:
            continue
        # If a participant rated both on one scale, they are distinct tracks.
        is_either = np.isin(ratings.track_index, [main_index, track])
        cells = ratings.participant_index * len(ratings.scales) + ratings.scale_index
        if pd.Index(cells[is_either]).is_unique:
            message = f'The track "{name}" has only {format_count(counts[track], "rating")}.'
            main_name = ratings.tracks[main_index]
            remedy = f'Is it "{main_name}"? Correct it, or give it a distinct name.'
            rows = raw_data.rows.index[raw_data.rows["track"] == name]
            problems.append(Problem(message, remedy, raw_data.path, next(iter(rows), None)))
    return problems
