"""Validation of what was read, and assembly of the dataset. All problems are raised together."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem, raise_problems
from analysis.core.formatting import format_list
from analysis.core.inference import Array
from analysis.core.names import canonicalize_name
from analysis.perception import study
from analysis.perception.blocks import BlockSelection
from analysis.perception.participants import (
    get_column,
    get_group_header,
    get_natural_sort_key,
    is_yes,
)
from analysis.perception.ratings import Ratings
from analysis.perception.sources import spellings, unvalidated
from analysis.perception.sources.cleaning import (
    IP_ADDRESS,
    NO_CODES,
    blank_outlying_codes,
    drop_identifying_columns,
)
from analysis.perception.sources.screening import find_marked_participants
from analysis.perception.sources.tracks import TrackTable, read_targets, read_track_metadata
from analysis.perception.sources.unvalidated import TIMING_COLUMNS, UnvalidatedRatings
from analysis.perception.study import (
    EXCLUDED,
    NO_RATINGS,
    OTHER_BLOCKS,
    RatingDataset,
    ReadOptions,
    is_site_export,
)

DEFAULT_RANGE = (1, 7)
_MIN_RATERS_PER_POINT = 3
# PsyToolkit's file names, Prolific's and MTurk's IDs, and email and IP addresses.
_IDENTIFYING_ID = re.compile(
    rf"s\.[\w-]{{20,}}(\.txt)?|[0-9a-f]{{24}}|A[0-9A-Z]{{11,20}}|[^@\s]+@\S+\.\S+|{IP_ADDRESS}"
)
# The analysis holds dense arrays of participants by tracks, and of tracks by tracks.
MAX_TRACKS = 5000
MAX_SCALES = 200
MAX_PARTICIPANT_TRACK_PAIRS = 50_000_000


def _encode_names(names: pd.Series, sort_key: Callable[[str], Any]) -> tuple[Array, Array]:
    """Return each row's index into the sorted distinct `names`, and those names."""
    codes, unique_names = pd.factorize(names)
    sorted_names = pd.Index(sorted(unique_names.tolist(), key=sort_key))
    return sorted_names.get_indexer(unique_names)[codes], sorted_names.to_numpy(dtype=object)


def _sort_participants(participant: Array, cell: Array, values: Array) -> Array:
    """Return the participant indices, sorted by (`cell`, `values`). Ties are interchangeable."""
    order = np.lexsort((cell, participant))
    pairs = np.column_stack([cell, values])[order].astype(">f8")
    records = [part.tobytes() for part in np.split(pairs, np.bincount(participant).cumsum()[:-1])]
    return np.array(sorted(range(len(records)), key=records.__getitem__))


def encode_ratings(raw_data: UnvalidatedRatings, rows: pd.DataFrame) -> Ratings:
    participant, participants = _encode_names(rows["participant"], str)
    track, tracks = _encode_names(rows["track"], get_natural_sort_key)
    scale, scales = _encode_names(rows["scale"], raw_data.scales.index)
    # Resampling uses the participant index, which must not depend on IDs or row order.
    values = rows["rating"].to_numpy()
    scale_rank = np.argsort(np.lexsort((scales, np.array(list(map(canonicalize_name, scales))))))
    by_ratings = _sort_participants(participant, track * len(scales) + scale_rank[scale], values)
    participant, participants = np.argsort(by_ratings)[participant], participants[by_ratings]

    key = pd.Series((participant * len(tracks) + track) * len(scales) + scale, index=rows.index)
    if (is_repeat := key.duplicated().to_numpy()).any():
        first_rows = pd.Series(key.index[~is_repeat], index=key[~is_repeat])
        for index, row in zip(np.flatnonzero(is_repeat), key.index[is_repeat], strict=True):
            message = (
                f'A duplicate: this participant\'s rating of "{tracks[track[index]]}" for '
                f"{scales[scale[index]]} is also in row {first_rows[key.iloc[index]]}."
            )
            raw_data.problems.append(Problem(message, "Keep one of them.", raw_data.path, row))
    order = np.argsort(key.to_numpy(), kind="stable")
    columns = (column[order] for column in (participant, track, scale, values))
    return Ratings(participants, tracks, scales, *columns)


def _infer_range(raw_data: UnvalidatedRatings, rows: pd.DataFrame) -> tuple[int, int]:
    """Return DEFAULT_RANGE, extended upwards if 8, 9 and later points are each in common use."""
    low, high = DEFAULT_RANGE
    outside_rows = rows[~rows["rating"].between(low, high)]
    rater_counts = outside_rows.groupby("rating")["participant"].nunique()
    common_points = set(rater_counts.index[rater_counts >= _MIN_RATERS_PER_POINT])
    if not {high + 1, high + 2} <= common_points:
        return low, high
    while high + 1 in common_points:
        high += 1
    low = 0 if 0 in common_points and high % 10 == 0 else low
    raw_data.notes.append(f"The ratings were taken to run from {low} to {high}; --range sets that.")
    return low, high


def validate_range(
    raw_data: UnvalidatedRatings, rows: pd.DataFrame, options: ReadOptions
) -> tuple[float, float]:
    """Return the rating range, and add a problem to `raw_data` for each rating outside it."""
    facts = raw_data.facts
    study_range = (facts.lowest_point, facts.highest_point) if facts else None
    low, high = options.rating_range or study_range or _infer_range(raw_data, rows)
    is_invalid = ~rows["rating"].between(low, high)
    remedy = "Correct it, or empty the cell."
    if study_range and not options.rating_range:
        is_invalid |= rows["rating"] % 1 != 0
    else:
        remedy += " If the scale is different, say so, as in --range 0-10."
    if not is_site_export(facts):
        remedy += " If it means no answer, name it with --missing-values."
    for row, rating, header in rows.loc[is_invalid, ["rating", "column"]].itertuples():
        message = f"{rating:g} is not on the scale from {low:g} to {high:g}."
        raw_data.problems.append(Problem(message, remedy, raw_data.path, row, header))
    return low, high


def _check_dimensions(raw_data: UnvalidatedRatings, rows: pd.DataFrame) -> None:
    participant_count, track_count, scale_count = rows[["participant", "track", "scale"]].nunique()
    has_excess_pairs = participant_count * track_count > MAX_PARTICIPANT_TRACK_PAIRS
    if track_count > MAX_TRACKS or scale_count > MAX_SCALES or has_excess_pairs:
        message = (
            f"There are {participant_count:,} participants, {track_count:,} tracks and "
            f"{scale_count:,} scales; the limits are {MAX_TRACKS:,} tracks, {MAX_SCALES} scales "
            f"and {MAX_PARTICIPANT_TRACK_PAIRS:,} for participants times tracks."
        )
        remedy = "Check that each column holds what its header says, or split the table."
        raise InputError(Problem(message, remedy, raw_data.path))


def _describe_empty_sample(raw_data: UnvalidatedRatings, drop_reasons: dict[str, str]) -> Problem:
    message = "There are no ratings from anyone who finished and is not excluded."
    if raw_data.blocks and raw_data.blocks.is_partial:
        message = f"In {format_list(raw_data.blocks.names)}, t{message[1:]}"
        return Problem(message, "Collect some first, or choose another --block.", raw_data.path)
    if raw_data.facts:
        return Problem(message, "Collect some first.", raw_data.path)
    counts = Counter(reason.rstrip(".").lower() for reason in drop_reasons.values())
    if summary := format_list(f"{count:,} ({reason})" for reason, count in counts.items()):
        message += f" Left out: {summary}."
    return Problem(message, "Collect some first, or check the file.", raw_data.path)


def _narrow_export_tracks(
    table: TrackTable, selection: BlockSelection, scales: list[str]
) -> TrackTable:
    """Return an export's `table` without the tracks of practice and of unselected blocks."""
    table = replace(table, is_from_site=True)
    if selection.selected[0] != selection.first_rating_block:
        # The site reads targets for the scales of the first rating block only.
        table = replace(table.blank_text_columns(scales), has_other_targets=True)
    declared_tracks = {track for block in selection.blocks for track in block.tracks}
    # After tracks were renamed in the tables, study.json no longer identifies them.
    is_current = declared_tracks <= set(table.names)
    return table.drop_tracks(set(table.names) - selection.tracks) if is_current else table


def assemble_study(
    raw_data: UnvalidatedRatings,
    options: ReadOptions,
    explicit_targets: TrackTable | None,
    fallback_targets: TrackTable | None,
) -> RatingDataset:
    rows, participant_table = raw_data.rows, raw_data.participant_table
    notes, problems, omitted_tracks = raw_data.notes, raw_data.problems, raw_data.omitted_tracks
    excluded_ids = participant_table.index[is_yes(get_column(participant_table, "excluded"))]
    drop_reasons = find_marked_participants(raw_data) | dict.fromkeys(excluded_ids, EXCLUDED)
    drop_reasons |= raw_data.drop_reasons
    rows = rows[rows["rating"].notna() & ~rows["participant"].isin(list(drop_reasons))]
    unrated_ids = participant_table.index.difference([*rows["participant"].unique(), *drop_reasons])
    drop_reasons |= dict.fromkeys(unrated_ids, NO_RATINGS)
    if selection := raw_data.blocks:
        groups = get_column(participant_table, get_group_header(raw_data.facts))[unrated_ids]
        drop_reasons |= dict.fromkeys(
            unrated_ids[groups.isin(selection.omitted_groups)], OTHER_BLOCKS
        )
    _check_dimensions(raw_data, rows)
    rows = spellings.unify_scales(raw_data, rows)

    rated_scales = list(rows["scale"].unique())
    source_tracks = TrackTable.from_table(raw_data.tracks) if raw_data.tracks else None
    if selection and source_tracks:
        source_tracks = _narrow_export_tracks(source_tracks, selection, rated_scales)
    candidates = (t for t in (source_tracks, fallback_targets) if t and t.has_targets(rated_scales))
    target_table = explicit_targets or next(candidates, None)
    is_fallback = target_table is fallback_targets
    # The wide reader has already omitted tracks. Their target rows must not match another track.
    target_table = target_table and target_table.drop_tracks(omitted_tracks)
    rows = spellings.unify_tracks(raw_data, rows, target_table or source_tracks)
    if not raw_data.row_numbers and (options.tracks or options.skip_tracks):
        names = list(rows["track"].unique())
        selected_tracks = unvalidated.select_tracks(names, options, notes, problems)
        omitted_tracks = list(set(names).difference(selected_tracks))
        rows = rows[rows["track"].isin(selected_tracks)]
        target_table = target_table and target_table.drop_tracks(omitted_tracks)
    if rows.empty:
        raise InputError(*problems or [_describe_empty_sample(raw_data, drop_reasons)])

    silent_tracks, untargeted_tracks = list[str](), list[str]()
    if selection and source_tracks:
        names = list(rows["track"].unique())
        silent_tracks = source_tracks.find_blank_tracks(names, ["duration_s", "sha256"])
        if target_table and target_table.is_from_site:
            # A control without audio needs no targets, and nor does a further block's track.
            optional_tracks = names if len(selection.blocks) > 1 else silent_tracks
            untargeted_tracks = target_table.find_blank_tracks(optional_tracks, rated_scales)
            target_table = target_table.drop_tracks(untargeted_tracks)
        if len(untargeted_tracks) == len(names):
            target_table, untargeted_tracks = None, []
        rows = rows[~rows["track"].isin(untargeted_tracks)]

    tables = [t.drop_tracks(omitted_tracks) for t in (source_tracks, explicit_targets) if t]
    ratings = encode_ratings(raw_data, rows)
    tracks, scales = list(ratings.tracks), list(ratings.scales)
    track_metadata = read_track_metadata(tables, tracks, bool(target_table), problems, notes)
    targets = np.full((len(tracks), len(scales)), np.nan)
    if target_table:
        targets = read_targets(target_table, tracks, scales, problems)
        unrated_tracks = target_table.names[~target_table.names.isin([*tracks, ""])]
        if selection and selection.is_partial:
            unrated_tracks = unrated_tracks[unrated_tracks.isin(selection.tracks)]
        if len(unrated_tracks) and not (options.tracks or options.skip_tracks):
            notes.append(f"Tracks with a target but no ratings: {format_list(unrated_tracks, 50)}.")
        if blank_scales := format_list(ratings.scales[np.isnan(targets).all(axis=0)], 50):
            notes.append(f"Scales without targets are only described: {blank_scales}.")
        if is_fallback:
            notes.append("This source has no targets of its own and uses the first study's.")
    rating_range = validate_range(raw_data, rows, options)
    problems += spellings.find_misspelt_scales(raw_data, rows)
    # Target rows, wide columns and study.json already confirm the track names.
    if not (target_table or raw_data.row_numbers or raw_data.facts):
        problems += spellings.find_misspelt_tracks(raw_data, ratings)
    raise_problems(problems)

    # An identifying ID is replaced by its row in the source.
    first_rows = raw_data.rows["participant"].drop_duplicates()
    row_numbers = raw_data.row_numbers or dict(zip(first_rows, first_rows.index, strict=True))
    aliases = {
        name: f"row {row_numbers[name]}" if name in row_numbers else f"ID ending in {name[-6:]}"
        for name in filter(_IDENTIFYING_ID.fullmatch, [*participant_table.index, *drop_reasons])
    }
    has_timing, keys = rows[TIMING_COLUMNS].notna().any(axis=1), ["participant", "track"]
    trials = rows.loc[has_timing, keys + TIMING_COLUMNS].drop_duplicates(keys)
    participant_table = drop_identifying_columns(participant_table, raw_data.facts)
    if not study.is_site_export(raw_data.facts) and options.missing_values != NO_CODES:
        participant_table = blank_outlying_codes(participant_table, notes)
    participants = np.array([aliases.get(name, name) for name in ratings.participants], object)
    reasons = [(aliases.get(name, name), reason) for name, reason in drop_reasons.items()]
    reasons.sort(key=lambda row: get_natural_sort_key(row[0]))
    return RatingDataset(
        title=raw_data.title,
        ratings=replace(ratings, participants=participants),
        targets=targets,
        rating_range=rating_range,
        tracks=track_metadata,
        participant_table=participant_table.rename(index=aliases),
        trials=trials.assign(participant=trials["participant"].map(lambda n: aliases.get(n, n))),
        left_out=pd.DataFrame(reasons, columns=["participant", "reason"]),
        facts=raw_data.facts,
        notes=notes,
        files=raw_data.files + ([explicit_targets.table.path] if explicit_targets else []),
        omitted_tracks=sorted(omitted_tracks, key=get_natural_sort_key),
        blocks=selection,
        silent_tracks=[track for track in tracks if track in silent_tracks],
        untargeted_tracks=sorted(untargeted_tracks, key=get_natural_sort_key),
    )
