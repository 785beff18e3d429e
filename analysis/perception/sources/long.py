"""Reader for a long table: a row per rating, or a row per trial and a column per scale."""

import pandas as pd

from analysis.core import export_schema
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.names import TASTES, canonicalize_name
from analysis.core.tables import Table
from analysis.perception.sources.unvalidated import TIMING_COLUMNS, UnvalidatedRatings, parse_column
from analysis.perception.study import ReadOptions

COLUMNS = ("participant", "track", "scale", "rating")
_TRACK_COLUMNS = ("label", "condition", "loudness_lufs", "duration_s")


def _select_constant_columns(frame: pd.DataFrame, key: str, headers: list[str]) -> pd.DataFrame:
    """Return the first row per value of `key`, with the `headers` that are constant within each."""
    is_constant = frame.groupby(key, sort=False)[headers].nunique().le(1).all()
    return frame[[key, *is_constant.index[is_constant]]].drop_duplicates(key)


def _find_rating_columns(table: Table, options: ReadOptions) -> list[str]:
    if table.find_header("scale"):
        return table.require(*COLUMNS)[3:]
    if rating := table.find_header("rating"):
        return [rating]
    if options.scale_order:
        return table.require(*options.scale_order)
    if tastes := table.find_headers((*TASTES, "umami")).values():
        return [header for header in table.frame.columns if header in tastes]
    message = 'There are no columns "scale" and "rating".'
    remedy = "Add them or, if each scale has a column, name those with --scale-order."
    raise InputError(Problem(message, remedy, table.path))


def find_dropped_participants(table: Table, drop_reasons: pd.Series) -> dict[str, str]:
    """Return the reason for each participant whose rows all have one in `drop_reasons`."""
    (header,) = table.require("participant")
    participants, is_dropped = table.frame[header], drop_reasons != ""
    is_dropped &= ~participants.isin(participants[~is_dropped].unique())
    return dict(zip(participants[is_dropped], drop_reasons[is_dropped], strict=True))


def read_long_table(table: Table, options: ReadOptions) -> UnvalidatedRatings:
    frame, problems = table.frame, list[Problem]()
    participant, track = table.require("participant", "track")
    rating_columns, scale = _find_rating_columns(table, options), table.find_header("scale")
    keys = [participant, track, *([scale] if scale else [])]
    is_blank = frame[keys] == ""
    remedy = "Fill it in or delete the row."
    for header in keys:
        for row in frame.index[is_blank[header]]:
            problems.append(Problem("This cell is empty.", remedy, table.path, row, header))

    timing = {
        name: parse_column(table, table.find_header(name), problems) for name in TIMING_COLUMNS
    }
    only_scale = options.scale_order[0] if len(options.scale_order) == 1 else None
    rows = pd.concat(
        pd.DataFrame({"participant": frame[participant], "track": frame[track]} | timing).assign(
            scale=frame[scale] if scale else only_scale or header,
            rating=parse_column(table, header, problems),
            column=header,
        )[~is_blank.any(axis=1)]
        for header in rating_columns
    )
    # Another program's `block` may describe the participant.
    standard_names = export_schema.COLUMNS[export_schema.RATINGS].keys() - {"block"}
    extra_headers = [h for h in table.named_headers if canonicalize_name(h) not in standard_names]
    extra_headers = [header for header in extra_headers if header not in rating_columns]
    track_headers = [name for name in extra_headers if canonicalize_name(name) in _TRACK_COLUMNS]
    track_metadata = _select_constant_columns(frame, track, track_headers)
    answers = _select_constant_columns(frame, participant, extra_headers).set_index(participant)
    scales = list(rows["scale"].unique())
    raw_data = UnvalidatedRatings(table.path, rows, answers, scales, problems=problems)
    if track_metadata.shape[1] > 1:
        raw_data.tracks = Table(table.path, track_metadata, table.delimiter)
    # These may include a scale that is not a taste, or is misspelt.
    unread_headers = [h for h in extra_headers if h not in answers and h not in track_metadata]
    if unread_headers and not (scale or table.find_header("rating") or options.scale_order):
        text = format_list(unread_headers, 30)
        raw_data.notes.append(f"Columns not read as ratings: {text}. To choose, use --scale-order.")
    if not problems and (blank_count := int(rows["rating"].isna().sum())):
        raw_data.notes.append(f"Blank ratings, treated as missing: {blank_count:,}.")
    return raw_data
