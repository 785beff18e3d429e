"""A script's wide table: its columns, header styles and encoding of radio and drop answers."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from analysis.core.errors import InputError, Problem
from analysis.core.names import match_names
from analysis.core.study_files import HeaderStyle, WideColumn
from analysis.psytoolkit.questions import ConvertedQuestion, is_recruiter_id_item
from analysis.psytoolkit.rating_items import CHOICE_TYPES, get_positions, get_scores
from analysis.psytoolkit.script import Script, ScriptQuestion
from analysis.psytoolkit.task import RatingTask

# Web workers import this module, and must not load pandas.
if TYPE_CHECKING:
    from analysis.core.tables import Table

HEADER_STYLES: tuple[HeaderStyle, ...] = ("underscore", "colon", "bare")
TIME_COLUMNS = ("TIME_start", "TIME_end", "TIME_total")
# `WideColumn.question` of the built-in headphone test's score. It is a reserved question name.
HEADPHONE_SCORE = "headphone_score"
# (label, item) -> header, for the columns that a table has.
HeaderByItem = dict[tuple[str, int], str]
POSITIONS, SCORES = "positions", "scores"


def build_headers(columns: Sequence[WideColumn], style: HeaderStyle) -> list[str]:
    item_counts = Counter(column.label for column in columns)
    separator = ":" if style == "colon" else "_"
    return [
        column.label
        if not column.item or (style == "bare" and item_counts[column.label] == column.item == 1)
        else f"{column.label}{separator}{column.item}"
        for column in columns
    ]


def detect_header_style(columns: Sequence[WideColumn], table_headers: Iterable[str]) -> HeaderStyle:
    """Return the header style in which the most `columns` occur in `table_headers`."""
    folded_headers = {header.casefold() for header in table_headers}

    def count_matches(style: HeaderStyle) -> int:
        return sum(header.casefold() in folded_headers for header in build_headers(columns, style))

    return max(HEADER_STYLES, key=count_matches)


def find_headers(columns: Sequence[WideColumn], table_headers: Collection[str]) -> HeaderByItem:
    """Map each column's (label, item) to one of `table_headers`, preferring exact matches."""
    free_headers = dict.fromkeys(table_headers)
    header_by_item: HeaderByItem = {}
    # Try the detected style first, because age_2 can be a label as well as an item.
    for style in (detect_header_style(columns, table_headers), *HEADER_STYLES):
        keys = {
            name: (column.label, column.item)
            for column, name in zip(columns, build_headers(columns, style), strict=True)
            if (column.label, column.item) not in header_by_item
        }
        for name, header in match_names(keys, free_headers).items():
            header_by_item[keys[name]] = header
            del free_headers[header]
    return header_by_item


def find_question_headers(script: Script, table_headers: Collection[str]) -> HeaderByItem:
    """Return the headers of the first item of each question of `script`."""
    return find_headers([WideColumn(label=item.label) for item in script.questions], table_headers)


def build_script_columns(
    script: Script, task: RatingTask, questions: Iterable[ConvertedQuestion]
) -> list[WideColumn]:
    """Return the columns in PsyToolkit's order. Unconverted questions keep a blank column."""
    column_by_item = {}
    for number, trial in enumerate(task.trials, 1):
        source: dict[str, object] = {"track": trial.name}
        if number <= len(task.practice):
            source = {"practice": number}
        for scale, rating in trial.ratings.items():
            label, values = rating.question.label, list(rating.stored_values)
            column = WideColumn(label=label, item=rating.number, scale=scale, written=values)
            column_by_item[label, rating.number] = column.model_copy(update=source)
    for converted in questions:
        column_by_item |= {(column.label, column.item): column for column in converted.columns}
    columns = []
    for question in script.questions:
        if question.type in ("info", "jump", "youtube"):
            continue
        items = question.items_or_blank
        for number, item in enumerate(items[:1] if question.type in CHOICE_TYPES else items, 1):
            is_id = is_recruiter_id_item(question, item)
            blank_column = WideColumn(label=question.label, item=number, participant=is_id)
            columns.append(column_by_item.get((question.label, number), blank_column))
    return columns


class AmbiguousChoiceValuesError(InputError):
    """Positions and scores fit the table equally well, but decode it differently."""


def get_scored_choices(script: Script) -> list[ScriptQuestion]:
    """Return the radio and drop questions whose scores differ from their positions."""
    choices = (question for question in script.questions if question.type in CHOICE_TYPES)
    return [choice for choice in choices if get_scores(choice.items) != get_positions(choice)]


def _iterate_values(script: Script, table: Table) -> Iterator[tuple[ScriptQuestion, str, float]]:
    """Yield each distinct number in the columns of scored choices, with its question and header."""
    headers = find_question_headers(script, table.named_headers)
    for question in get_scored_choices(script):
        if header := headers.get((question.label, 1)):
            for cell in table.frame[header].unique():
                with suppress(ValueError):
                    yield question, header, float(cell.replace(",", "."))


def infer_choice_values(script: Script, table: Table) -> str | None:
    """Return POSITIONS or SCORES, whichever fits `table` better; None if they are equivalent."""
    fit_difference, conflict = 0, None
    for question, header, value in _iterate_values(script, table):
        by_position, by_score = (
            dict(zip(values, question.items, strict=True)).get(value)
            for values in (get_positions(question), get_scores(question.items))
        )
        fit_difference += (by_position is not None) - (by_score is not None)
        if by_position and by_score and by_position is not by_score and conflict is None:
            message = (
                f'{value:g} could be the position of "{by_position.text:.60}" or the score of '
                f'"{by_score.text:.60}" ({script.path.name}, line {question.line}).'
            )
            remedy = (
                "Check a response whose answers you know, then add --choice-values positions or "
                "--choice-values scores."
            )
            conflict = Problem(message, remedy, table.path, column=header)
    if fit_difference:
        return POSITIONS if fit_difference > 0 else SCORES
    if conflict:
        raise AmbiguousChoiceValuesError(conflict)
    return None


def set_choice_values(script: Script, choice_values: str) -> None:
    """Record in `script` whether its table holds POSITIONS or SCORES."""
    if choice_values not in (POSITIONS, SCORES):
        message = f'choice_values is "{choice_values}".'
        raise InputError(Problem(message, f'Give "{POSITIONS}" or "{SCORES}".'))
    for question in script.questions:
        question.is_stored_as_score = choice_values == SCORES
