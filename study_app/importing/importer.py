"""Import of a script: writes study.toml, tracks.csv, the audio and the import notes."""

import csv
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import TextWrapper

import tomli_w

from analysis.core import export_schema, study_files
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count, format_list
from analysis.core.formulas import escape_formula
from analysis.core.names import match_names
from analysis.core.staging import stage_new_directory
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE, WideColumn, WideLayout, make_slug
from analysis.core.tables import Table, read_table
from analysis.psytoolkit import layout
from analysis.psytoolkit.layout import TIME_COLUMNS
from analysis.psytoolkit.script import Note, Script, read_script
from study_app.importing.audio_files import copy_audio
from study_app.importing.conversion import ScriptConversion
from study_app.languages import current_language
from study_app.studies.directory_reader import validate_directory

NOTES_FILE = "import-notes.txt"
_CONSENT = f"{study_files.CONSENT_PLACEHOLDER} with your information sheet and consent text."
_HEADER_COMMENT = f"""# Imported from PsyToolkit. {NOTES_FILE} lists what is left to do.
#
# To recruit on a platform, put these lines at the end of this file, without the # signs:
# [recruitment]
# platform = "prolific"
# codes = {{ finished = "YOUR-CODE" }}

"""
_LAYOUT_COMMENT = """
# The columns of `export --format psytoolkit`, so that scripts for the old exports still run.
"""
_WRAPPER = TextWrapper(100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
_GENERAL_REMEDIES = {
    "PsyToolkit keeps the consent text and the title outside the script.": (
        f"Paste them into `consent` and `title` in {STUDY_FILE} before you open the study."
    ),
    "As in PsyToolkit, participants can rate a clip without hearing it.": (
        "To prevent that, set min_fraction = 1.0 and sound_check = true under [listening]."
    ),
    "A script has no targets, so the analysis will only describe the ratings.": (
        f"To test them, add a column for each scale to {TRACKS_FILE}."
    ),
}


@dataclass(frozen=True)
class ImportResult:
    summary: str
    notes: str
    missing_audio: list[str]


def _read_old_export(script: Script, old_export: Path | None) -> Table | None:
    """Read `old_export`, or else a usable export in the script's directory."""
    default_paths = [script.path.with_name(export_schema.WIDE), script.path.with_name("data.xlsx")]
    path = old_export or next(filter(Path.is_file, default_paths), None)
    if path is None:
        return None
    try:
        table = read_table(path, expect=("participant", *TIME_COLUMNS))
        if not layout.find_question_headers(script, table.named_headers):
            message = "None of this table's columns belongs to the script."
            raise InputError(Problem(message, "Name the script's own export with --data.", path))
    except InputError:
        if old_export:
            raise
        return None
    return table


def _choose_choice_values(script: Script, old_table: Table | None, option: str | None) -> None:
    """Set how data.csv stores choices: as `option` says, else as in `old_table`, else as scores."""
    choice_values = option
    if old_table and not option:
        with suppress(layout.AmbiguousChoiceValuesError):
            choice_values = layout.infer_choice_values(script, old_table)
    layout.set_choice_values(script, choice_values or layout.SCORES)
    if choice_values is None:
        message = "data.csv will hold the score of the option chosen."
        remedy = "If your old exports hold its position, import with --choice-values positions."
        script.notes += [Note(q.line, message, remedy) for q in layout.get_scored_choices(script)]


def _build_layout(conversion: ScriptConversion, old_table: Table | None) -> WideLayout:
    """Return data.csv's layout, with the header style, order and extra columns of `old_table`."""
    columns, notes = conversion.columns, conversion.notes
    if old_table is None:
        message = "No old export was found, so data.csv will have headers such as age_1."
        notes.append(Note(0, message, "For age:1 or age, change `headers` under [psytoolkit]."))
        return WideLayout(columns=columns)
    standard_headers = old_table.find_headers(("participant", *TIME_COLUMNS)).values()
    old_headers = [header for header in old_table.named_headers if header not in standard_headers]
    style = layout.detect_header_style(columns, old_headers)
    by_header = dict(zip(layout.build_headers(columns, style), columns, strict=True))
    matches = match_names(old_headers, by_header)
    old_columns = [
        by_header.pop(matches[header]) if header in matches else WideColumn(label=header, item=0)
        for header in old_headers
    ]
    new_columns = [column for column in by_header.values() if column.scale or column.question]
    return WideLayout(headers=style, columns=old_columns + new_columns)


def _format_notes(notes: list[Note]) -> str:
    """Format `notes` as a list, merging equal notes into one entry with all their line numbers."""
    lines: dict[tuple[str, str], dict[int, None]] = {}
    for line, message, remedy in sorted(notes, key=lambda note: note.line):
        lines.setdefault((message, remedy), {})[line] = None
    entries = []
    for (message, remedy), numbers in lines.items():
        location = f"Line{'s' * (len(numbers) > 1)} {format_list(numbers, len(numbers))}: "
        entries.append(_WRAPPER.fill(f"- {'' if 0 in numbers else location}{message} {remedy}"))
    return "\n".join(entries) + "\n"


def import_script(
    script: Path,
    output_directory: Path,
    *,
    audio: Path | None = None,
    old_export: Path | None = None,
    language: str = "en",
    choice_values: str | None = None,
) -> ImportResult:
    current_language.set(language)
    parsed_script = read_script(script)
    old_table = _read_old_export(parsed_script, old_export)
    _choose_choice_values(parsed_script, old_table, choice_values)
    conversion = ScriptConversion(parsed_script)
    conversion.notes += [Note(0, message, remedy) for message, remedy in _GENERAL_REMEDIES.items()]
    wide_layout = _build_layout(conversion, old_table)
    name = output_directory.resolve().name
    keys: dict[str, object] = {"slug": make_slug(name) or "study", "title": name.strip() or "Study"}
    keys |= {"consent": _CONSENT, "languages": [language]}
    keys |= {key: value for key, value in conversion.keys.items() if value}
    text = tomli_w.dumps(keys, multiline_strings=True)
    columns = [column.model_dump(exclude_defaults=True) for column in wide_layout.columns]
    layout_text = tomli_w.dumps(
        {"psytoolkit": {"headers": wide_layout.headers, "columns": columns}}
    )
    with stage_new_directory(output_directory) as staging_directory:
        study_path, tracks_path = staging_directory / STUDY_FILE, staging_directory / TRACKS_FILE
        study_path.write_text(_HEADER_COMMENT + text + _LAYOUT_COMMENT + layout_text, "utf-8")
        with tracks_path.open("w", encoding="utf-8-sig", newline="") as stream:
            rows = [("track", "file"), *conversion.tracks.items()]
            csv.writer(stream).writerows(map(escape_formula, row) for row in rows)
        audio_directories = [*([audio] if audio else []), script.parent]
        missing_audio = copy_audio(conversion, audio_directories, staging_directory)
        conversion.notes += [
            Note(0, "The study won't load yet:", str(replace(problem, file=STUDY_FILE)))
            for problem in validate_directory(study_path.parent).problems
            if problem.file == study_path
        ]
        notes = _format_notes(conversion.notes)
        (staging_directory / NOTES_FILE).write_text(f"Notes on {script.name}\n\n{notes}", "utf-8")
    task = conversion.task
    summary = (
        f"{format_count(len(task.tracks), 'track')} rated from {task.points[0]} to "
        f"{task.points[-1]} on {format_list(task.scales)}, "
        f"{format_count(len(task.practice), 'practice trial')} and "
        f"{format_count(len(conversion.questions), 'question')}"
    )
    return ImportResult(summary, notes, missing_audio)
