"""Readers for a wide table whose columns are defined by a survey script or an export's layout."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from analysis.core import export_schema as schema
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import join_options, match_names
from analysis.core.study_files import WideColumn, WideLayout
from analysis.core.tables import Table
from analysis.core.text import read_text
from analysis.perception.participants import parse_numbers
from analysis.perception.sources.export import read_export
from analysis.perception.sources.unvalidated import TIMING_COLUMNS, UnvalidatedRatings, parse_column
from analysis.perception.sources.wide import WideResponses, check_scale_order
from analysis.psytoolkit import layout
from analysis.psytoolkit.questions import ConvertedQuestion, convert_question
from analysis.psytoolkit.script import read_script
from analysis.psytoolkit.task import RatingTask, find_task

# (label, item) -> the stored values that mean no rating.
_OptOuts = dict[tuple[str, int], tuple[float, ...]]
# Columns that `export --format psytoolkit` may add.
_EXPORT_COLUMNS = ("simulated", "excluded", layout.HEADPHONE_SCORE)
_STANDARD_COLUMNS = ("participant", "endcode", *layout.TIME_COLUMNS, *_EXPORT_COLUMNS)
_MAX_LAYOUT_MB = 20


def _read_ratings(
    responses: WideResponses, columns: list[WideColumn], lowest_point: int, opt_outs: _OptOuts
) -> UnvalidatedRatings:
    table = responses.table
    headers = layout.find_headers(columns, table.named_headers)
    tracks = list(dict.fromkeys(column.track for column in columns if column.track))
    selected_tracks = set(responses.select_tracks(tracks))
    columns = [column for column in columns if column.track in selected_tracks]
    if missing_columns := [c for c in columns if (c.label, c.item) not in headers]:
        items = format_list((f"{c.label} (item {c.item})" for c in missing_columns), 6)
        message = f"The table has no column for {items}."
        remedy = "Check that it comes from this very survey, or use --skip-tracks."
        raise InputError(Problem(message, remedy, table.path))
    cells = {}
    for column in columns:
        header = headers[column.label, column.item]
        if len(set(column.written)) < len(column.written):
            message = "Several options have one score, so the table does not say which was chosen."
            remedy = "Analyse the scores themselves, with --scale-order in place of --survey."
            raise InputError(Problem(message, remedy, table.path, column=header))
        values = parse_column(responses.finished, header, responses.problems).dropna()
        values = values[~values.isin(opt_outs.get((column.label, column.item), ()))]
        decoder = {round(value, 6): n for n, value in enumerate(column.written, lowest_point)}
        points = values.round(6).map(decoder) if decoder else values
        responses.problems.extend(
            Problem(f"{value:g} is no answer to this item.", "Correct it.", table.path, row, header)
            for row, value in values[points.isna()].items()
        )
        cells[str(column.track), str(column.scale), header] = points.dropna()
    scales = list(dict.fromkeys(str(column.scale) for column in columns))
    raw_data = responses.build_ratings(cells, pd.DataFrame(index=table.frame.index), scales)
    raw_data.omitted_tracks = [track for track in tracks if track not in selected_tracks]
    return raw_data


def _decode_answers(
    table: Table, question: ConvertedQuestion, headers: layout.HeaderByItem
) -> pd.Series | None:
    """Return the answers to `question` as option labels, leaving unknown values unchanged."""
    if any((column.label, column.item) not in headers for column in question.columns):
        return None
    cells = [table.frame[headers[column.label, column.item]] for column in question.columns]
    keys, options = question.keys, question.keys.get("options", [])
    if keys["type"] == "multiple":
        selections = zip(*(parse_numbers(column) > 0 for column in cells), strict=True)
        answers = (join_options(compress(options, row)) for row in selections)
        return pd.Series(list(answers), index=table.frame.index, dtype=str)
    first_point = keys.get("first_point", 1)
    labels = dict(enumerate(options, first_point))
    if keys["type"] == "likert":
        labels = {point: f"{point} ({label})" for point, label in labels.items()}
    labels_by_value: dict[float, list[str]] = {}
    for value, label in zip(question.columns[0].written or labels, labels.values(), strict=False):
        labels_by_value.setdefault(round(value, 6), []).append(label)
    # Options that share a score cannot be told apart.
    text_by_value = {value: " or ".join(texts) for value, texts in labels_by_value.items()}
    if not text_by_value:
        return cells[0]
    label_cells = parse_numbers(cells[0]).round(6).map(text_by_value)
    return label_cells.astype(object).fillna(cells[0]).astype(str)


def _describe_task(
    task: RatingTask, names: dict[str, str], tracks: set[str], labels: list[str], script: Path
) -> list[str]:
    """Return notes on how `tracks` were read, and on the unread audio questions in `labels`."""
    items = {names[scale]: item for scale, item in task.scales.items()}
    trials = [trial for trial in task.tracks if trial.name in tracks]
    line = next(iter(task.scales.values())).question.line
    reworded_tracks = format_list((trial.name for trial in trials if task.is_reworded(trial)), 50)
    lists_by_template = {
        "Practice trials, left out: {}.": format_list(trial.name for trial in task.practice),
        "Read as tracks, though their labels may mean practice: {}. If they do, use "
        "--skip-tracks.": format_list(trial.name for trial in trials if trial.has_practice_label),
        f"Analysed with the other tracks, though worded differently from line {line}: {{}}. If "
        "they ask something else, use --skip-tracks.": reworded_tracks,
        "Questions about audio that are not such ratings, left out: {}.": format_list(labels),
        "Read as the point that people chose, and not as the position or the reversed or rescaled "
        "score in the file: {}.": format_list(name for name in items if items[name].stored_values),
        "Options were read as ordered points, by {{score}} or else as listed: {}.": format_list(
            name for name, item in items.items() if item.is_possibly_unordered
        ),
    }
    return [
        f"From {script.name}: each track was rated from {task.points[0]} to {task.points[-1]} on "
        f"{format_list(names.values(), 30)}.",
        *(template.format(text) for template, text in lists_by_template.items() if text),
    ]


def read_with_script(responses: WideResponses, path: Path) -> UnvalidatedRatings:
    table, options, script = responses.table, responses.options, read_script(path)
    encoding = options.choice_values or layout.infer_choice_values(script, table)
    encoding = encoding or layout.POSITIONS
    layout.set_choice_values(script, encoding)
    task = find_task(script, without_audio=True)
    if task is None:
        message = "No question in this script rates a clip."
        raise InputError(Problem(message, "Use --scale-order in place of --survey.", path))
    check_scale_order(order := options.scale_order)
    if order and len(order) != len(task.scales):
        message = f"The script's scales are {format_list(task.scales, 30)}."
        remedy = "Give each one name in --scale-order, or omit it."
        raise InputError(Problem(message, remedy, path))
    names = dict(zip(task.scales, order or task.scales, strict=False))
    trial_questions = {question for trial in task.trials for question in trial.questions}
    questionnaire = [q for q in script.questions if q not in trial_questions and not q.audio]
    used_names = {"status", "excluded", "simulated", "flags", "flagged", "minutes", "participant"}
    questions = [item for q in questionnaire for item in convert_question(q, used_names)]
    columns = [
        column.model_copy(update={"scale": names.get(column.scale or "")})
        for column in layout.build_script_columns(script, task, questions)
    ]
    headers = layout.find_headers(columns, table.named_headers)
    items = [item for trial in task.tracks for item in trial.ratings.values()]
    opt_outs = {(item.question.label, item.number): item.opt_outs for item in items}
    raw_data = _read_ratings(responses, columns, task.points[0], opt_outs)
    for trial in task.tracks:
        if trial.has_variable_audio and trial.name not in raw_data.omitted_tracks:
            message = f'A variable chooses the clip of "{trial.name}", so it is not one track.'
            remedy = "Make a long table with a row for each clip heard, or use --skip-tracks."
            raw_data.problems.append(Problem(f"Line {trial.line}: {message}", remedy, path))
    if layout.get_scored_choices(script):
        raw_data.notes.append(f"The table's radio and drop answers were read as {encoding}.")
    if any(opt_outs.values()):
        raw_data.notes.append('Answers such as "Don\'t know" were read as no rating.')

    answers = {item.keys["name"]: _decode_answers(table, item, headers) for item in questions}
    for name in ("minutes", *_EXPORT_COLUMNS):
        source = "TIME_total" if name == "minutes" else name
        if name not in answers and (header := table.find_header(source)):
            answers[name] = table.frame[header]
    answers = {name: cells for name, cells in answers.items() if cells is not None}
    frame = pd.DataFrame(answers, table.frame.index)
    row_numbers = raw_data.row_numbers
    raw_data.participant_table = frame.loc[list(row_numbers.values())].set_axis(list(row_numbers))
    # Short text and numbers get no type, so their answers are checked for identifiers.
    all_keys = [question.keys for question in questions]
    typed_keys = [keys for keys in all_keys if "options" in keys or keys["type"] == "long_text"]
    raw_data.facts = schema.StudyMetadata(
        slug="",
        title=raw_data.title,
        scales=raw_data.scales,
        lowest_point=task.points[0],
        highest_point=task.points[-1],
        tracks_per_participant=len(task.tracks),
        min_fraction=0,
        synthetic_audio=False,
        questions={keys["name"]: keys["type"] for keys in typed_keys},
        not_exported={},
    )
    rating_questions = {item.question for trial in task.trials for item in trial.ratings.values()}
    audio_questions = (item for item in script.questions if item.audio or item in trial_questions)
    unread_questions = (item for item in audio_questions if item not in rating_questions)
    unread_labels = [question.label for question in unread_questions if question.type != "info"]
    raw_data.notes += _describe_task(task, names, set(raw_data.rows["track"]), unread_labels, path)
    # A script that was edited after data collection may have lost a track.
    expected_headers = {*headers.values(), *map(table.find_header, _STANDARD_COLUMNS)}
    extra_headers = [header for header in table.named_headers if header not in expected_headers]
    if extra_text := format_list(extra_headers):
        raw_data.notes.append(f"Columns that the script doesn't have, left out: {extra_text}.")
    raw_data.files.append(path)
    return raw_data


def read_with_layout(responses: WideResponses) -> UnvalidatedRatings | None:
    """Read the ratings from an export's data.csv, and everything else from its directory.

    Return None for any other table, or if --scale-order differs from the export's order.
    """
    table, options = responses.table, responses.options
    file = table.path.with_name(schema.WIDE_LAYOUT)
    if table.path.name != schema.WIDE or not file.is_file():
        return None
    try:
        columns = WideLayout.model_validate_json(read_text(file, limit_mb=_MAX_LAYOUT_MB)).columns
    except ValidationError as error:
        message, remedy = f"This does not describe {schema.WIDE}.", "Export the study again."
        raise InputError(Problem(message, remedy, file)) from error
    export = read_export(table.path.parent, replace(options, scale_order=()))
    if export.facts is None:
        return None
    scales = match_names(options.scale_order, export.facts.scales)
    selection = export.blocks
    if list(map(scales.get, options.scale_order)) not in ([], export.facts.scales):
        if selection and selection.is_partial:
            message = "This study's blocks differ, so one order of scales does not describe it."
            raise InputError(Problem(message, "Use --block in place of --scale-order.", table.path))
        return None
    if selection:
        # A column names its block only if its track is rated in several.
        tracks, names = selection.tracks, (None, *selection.names)
        columns = [column for column in columns if column.track in tracks and column.block in names]
    raw_data = _read_ratings(responses, columns, export.facts.lowest_point, {})
    keys = ["participant", "track"]
    timing = export.rows.drop_duplicates(keys).set_index(keys)[TIMING_COLUMNS]
    timing = timing.rename(index=unescape_formula, level="track")
    raw_data.rows = raw_data.rows.drop(columns=TIMING_COLUMNS).join(timing, on=keys)
    raw_data.title, raw_data.facts, raw_data.tracks = export.title, export.facts, export.tracks
    raw_data.participant_table, raw_data.scales = export.participant_table, export.scales
    raw_data.files, raw_data.blocks = raw_data.files + export.files, selection
    if "status" in export.participant_table:
        raw_data.drop_reasons = export.drop_reasons
    return raw_data
