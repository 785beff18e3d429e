"""The intermediate representation that every reader returns, and the readers' shared checks."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.export_schema import StudyMetadata
from analysis.core.formatting import format_list
from analysis.core.names import select_names
from analysis.core.tables import Table
from analysis.perception.blocks import BlockSelection
from analysis.perception.study import ReadOptions

TIMING_COLUMNS = ["listened_s", "response_s"]


@dataclass
class UnvalidatedRatings:
    """The contents of a source before validation.

    `rows` has participant, track, scale, rating, column and TIMING_COLUMNS, indexed by file row.
    `participant_table` (text) and `drop_reasons` are keyed by participant.
    """

    path: Path
    rows: pd.DataFrame
    participant_table: pd.DataFrame
    scales: list[str]
    tracks: Table | None = None
    facts: StudyMetadata | None = None
    drop_reasons: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Participant -> file row. Only a wide table has these.
    row_numbers: dict[str, int] = field(default_factory=dict)
    # Removed by --tracks or --skip-tracks.
    omitted_tracks: list[str] = field(default_factory=list)
    blocks: BlockSelection | None = None

    def __post_init__(self) -> None:
        self.title, self.files = f"Ratings in {self.path.name}", [self.path]

    @property
    def question_types(self) -> dict[str, str]:
        return self.facts.questions if self.facts else {}


def parse_column(table: Table, header: str | None, problems: list[Problem]) -> pd.Series:
    """Parse the column `header` as floats. Invalid cells become NaN and are added to `problems`."""
    if header is not None:
        try:
            return table.numbers(header)
        except InputError as error:
            problems += error.problems
            invalid_rows = [problem.row for problem in error.problems]
            cells = table.frame[[header]].drop(index=invalid_rows, errors="ignore")
            if len(cells) < len(table.frame):
                valid_table = Table(table.path, cells, table.delimiter)
                return parse_column(valid_table, header, problems).reindex(table.frame.index)
    return pd.Series(np.nan, index=table.frame.index)


def match_patterns(patterns: Iterable[str], names: Collection[str]) -> set[str]:
    return {name for pattern in patterns for name in select_names(pattern, names)}


def select_tracks(
    names: list[str], options: ReadOptions, notes: list[str], problems: list[Problem]
) -> list[str]:
    """Return the `names` that match --tracks and do not match --skip-tracks."""
    problems += [
        Problem(f'No rated track is called "{pattern}".', "Check --tracks and --skip-tracks.")
        for pattern in (*options.tracks, *options.skip_tracks)
        if not select_names(pattern, names)
    ]
    matches = match_patterns(options.tracks, names) if options.tracks else set(names)
    skipped_names = matches & match_patterns(options.skip_tracks, names)
    selected_names = [name for name in names if name in matches and name not in skipped_names]
    if options.tracks:
        notes.append(f"On request, the only tracks read are {format_list(selected_names, 100)}.")
    if skipped_list := format_list([name for name in names if name in skipped_names], 100):
        notes.append(f"Skipped on request: {skipped_list}.")
    return selected_names


def find_duplicates(names: pd.Series, kind: str, path: Path) -> list[Problem]:
    """Return a problem for each row of `names` that duplicates an earlier row."""
    first_rows = pd.Series(names.index, index=names).groupby(level=0).first()
    remedy = "Keep one of the rows."
    return [
        Problem(f"This {kind} is also in row {first_rows[name]}.", remedy, path, row)
        for row, name in names[names.duplicated()].items()
    ]
