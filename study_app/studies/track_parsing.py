"""Parse a study's tracks.csv."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from analysis.core import export_schema
from analysis.core.errors import InputError, Problem
from analysis.core.formulas import unescape_formula
from analysis.core.names import canonicalize_name, normalize_name, replace_unicode_spaces
from analysis.core.study_files import MAX_TRACKS
from analysis.core.tables import Table
from study_app.schema.keys import SPELLING_REMEDY, find_spelling_variants
from study_app.schema.media import NO_AUDIO, Track

MAX_NAME_LENGTH = 200
_FILE_NAME = re.compile(r".*\.[a-z]{3,4}")


class TrackRow(NamedTuple):
    row: int
    # The names of its media files, by column: "file" and "image".
    files: dict[str, str]
    track: Track


def parse_tracks(
    table: Table, scales: list[str], unrated_names: Collection[str] = ()
) -> tuple[list[TrackRow], list[Problem]]:
    """Return every row, including invalid ones so that their audio is checked, and the problems.

    Tracks in `unrated_names`, and those without audio, may have blank targets.
    """
    file, problems = table.path, list[Problem]()
    try:
        name_header, file_header = table.require("track", "file")
    except InputError as error:
        return [], list(error.problems)
    if not 1 <= len(table.frame) <= MAX_TRACKS:
        message = f"There are {len(table.frame):,} tracks."
        return [], [Problem(message, f"List 1 to {MAX_TRACKS:,}, one to a row.", file)]
    is_silent = table.frame[file_header].str.lower() == NO_AUDIO
    is_optional = is_silent | table.frame[name_header].isin(unrated_names)
    targets = _parse_targets(table, scales, is_optional, problems)
    headers = {name: table.find_header(name) for name in ("label", "credit", "condition")}
    image_header = table.find_header("image")
    image_cells = set(table.frame[image_header].str.lower() if image_header else ())
    # A column of that name with values, but no file name, is text like any other.
    if image_cells - {"", NO_AUDIO} and not any(map(_FILE_NAME.fullmatch, image_cells)):
        image_header = None
    reserved = {*export_schema.COLUMNS[export_schema.TRACKS], "file", image_header and "image"}
    non_target_headers = table.frame.columns.drop(list(table.find_headers(scales).values()))
    extra_headers = [h for h in non_target_headers if canonicalize_name(h) not in reserved]

    rows, first_rows = [], dict[str, int]()
    for row, cells in table.frame.map(unescape_formula).to_dict("index").items():
        name = replace_unicode_spaces(cells[name_header])
        if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
            remedy = f"Give it a name of 1 to {MAX_NAME_LENGTH} characters, on one line."
            problems.append(Problem("This track has no usable name.", remedy, file, row, "track"))
        elif (first_row := first_rows.setdefault(normalize_name(name), row)) != row:
            message = f"The track {name!r} is a duplicate of row {first_row}."
            problems.append(Problem(message, "Rename one.", file, row, "track"))
        details = {key: cells[header] for key, header in headers.items() if header}
        if condition := " ".join(normalize_name(details.get("condition", "")).split()):
            is_control = condition.lower() in export_schema.CONDITIONS
            details["condition"] = condition.lower() if is_control else condition
        details |= {
            "name": name,
            "targets": {scale: values[row] for scale, values in targets.items()},
            "other_columns": {unescape_formula(header): cells[header] for header in extra_headers},
        }
        details["is_silent"] = bool(is_silent[row])
        files = {} if details["is_silent"] else {"file": cells[file_header]}
        if image_header and cells[image_header].lower() not in ("", NO_AUDIO):
            files["image"] = cells[image_header]
        rows.append(TrackRow(row, files, Track(**details)))
    for first, second in find_spelling_variants(row.track.condition for row in rows):
        row = next(row.row for row in rows if row.track.condition == second)
        message = f"There are conditions called {first!r} and {second!r}."
        problems.append(Problem(message, SPELLING_REMEDY, file, row, "condition"))
    return rows, problems


def _parse_targets(
    table: Table, scales: list[str], is_optional: Any, problems: list[Problem]
) -> dict[str, Any]:
    """Return targets by scale and row, and extend `problems`. Empty columns mean no targets."""
    headers = table.find_headers(scales)
    if not any((table.frame[header] != "").any() for header in headers.values()):
        return {}
    may_be_blank = is_optional & (table.frame[list(headers.values())] == "").all(axis=1)
    remedy = "Give every track a target on every scale, or give no targets."
    targets = {}
    for scale in scales:
        if (header := headers.get(scale)) is None:
            problems.append(Problem("This column is missing.", remedy, table.path, column=scale))
            continue
        try:
            numbers = table.numbers(header)
            is_missing = numbers.isna()
            targets[scale] = numbers.astype(object).where(~is_missing, None).to_dict()
        except InputError as error:
            problems += error.problems
            is_missing = table.frame[header] == ""
        problems += [
            Problem("The target is missing.", remedy, table.path, row, header)
            for row in is_missing.index[is_missing & ~may_be_blank]
        ]
    return targets
