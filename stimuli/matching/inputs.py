"""The inputs of a matching: its options, targets and credits."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.core.corpus import normalize_track_ids
from analysis.core.errors import InputError, Problem
from analysis.core.formulas import unescape_formula
from analysis.core.names import TASTES, normalize_name
from analysis.core.study_files import MAX_TRACKS
from analysis.core.tables import read_table
from stimuli.audio.corpus.credits import CREDIT_KEYS, format_credit

ScaleRange = tuple[float, float]

_NAME_COLUMNS = ("track", "target", "dish", "food", "name", "alimento")
# Leaves room for a condition suffix within the length limit of a study's track names.
_MAX_NAME_LENGTH = 180


@dataclass(frozen=True)
class MatchOptions:
    metric: str = "euclidean"
    independent: bool = False
    controls: tuple[str, ...] = ()
    runners_up: int = 2
    tastes: tuple[str, ...] = TASTES
    target_range: ScaleRange | None = None
    corpus_range: ScaleRange | None = None
    skip: tuple[str, ...] = ()
    seed: int = 1


def read_targets(path: Path, tastes: Sequence[str]) -> pd.DataFrame:
    """Return `label`, `tastes` and any other complete taste columns, indexed by target name."""
    table = read_table(path, expect=("track", *tastes))
    headers = table.require(*tastes)
    if not 1 <= len(table.frame) <= MAX_TRACKS:
        message = f"There are {len(table.frame):,} targets."
        raise InputError(Problem(message, f"List 1 to {MAX_TRACKS:,}, one to a row.", path))
    name_headers = filter(None, map(table.find_header, _NAME_COLUMNS))
    name_header = next(name_headers, None) or table.require("track")[0]
    names = normalize_track_ids(table.frame[name_header]).map(normalize_name)
    problems, first_rows = [], dict[str, int]()
    for row, name in names.items():
        if not 0 < len(name) <= _MAX_NAME_LENGTH or not name.isprintable():
            message = "This target has no usable name."
            remedy = f"Give it a name of 1 to {_MAX_NAME_LENGTH} characters, on one line."
            problems.append(Problem(message, remedy, path, row, name_header))
        elif (first_row := first_rows.setdefault(name, row)) != row:
            message = f'The target "{name}" is also in row {first_row}.'
            problems.append(Problem(message, "Rename one.", path, row, name_header))
    labels = table.frame[table.find_header("label") or name_header].map(unescape_formula)
    columns = {"label": labels.mask(labels == "", names)}
    for taste, header in zip(tastes, headers, strict=True):
        try:
            columns[taste] = values = table.numbers(header)
            for row in values.index[values.isna()]:
                remedy = "Fill it in; 0 is none."
                problems.append(Problem("The value is missing.", remedy, path, row, header))
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    for taste in (taste for taste in TASTES if taste not in tastes):
        with suppress(InputError):
            if (values := table.numbers(table.require(taste)[0])).notna().all():
                columns[taste] = values
    return pd.DataFrame(columns).set_axis(list(names))


def read_credits(path: Path) -> dict[str, str]:
    table = read_table(path, expect=("track", "track_id", "credit", "artist", "title", "license"))
    track_header = table.find_header("track_id") or table.require("track")[0]
    headers = {name: header for name in CREDIT_KEYS if (header := table.find_header(name))}
    cells = {name: table.frame[header].to_dict() for name, header in headers.items()}
    credit_lines, problems = dict[str, str](), []
    for row, track in normalize_track_ids(table.frame[track_header]).items():
        line = format_credit({name: unescape_formula(cells[name][row]) for name in cells})
        if track and line and credit_lines.setdefault(track, line) != line:
            message = f'"{track}" has another credit in an earlier row.'
            problems.append(Problem(message, "Join the two in one row.", path, row, track_header))
    if problems:
        raise InputError(*problems)
    if not credit_lines:
        remedy = 'Add a column "credit", or "artist", "title" and "license".'
        raise InputError(Problem("There are no credits.", remedy, path))
    return credit_lines
