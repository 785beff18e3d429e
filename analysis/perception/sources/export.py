"""Reader for an export directory, zip or workbook. Only the ratings table is required."""

import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from analysis.core import export_schema as schema
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.formulas import unescape_formula
from analysis.core.names import canonicalize_name, find_name, match_names
from analysis.core.tables import Table, list_sheet_names, read_table
from analysis.core.text import check_unpacked_size, decode_text, read_text
from analysis.perception.blocks import BlockFacts
from analysis.perception.participants import get_column, is_yes
from analysis.perception.sources import blocks
from analysis.perception.sources.long import read_long_table
from analysis.perception.sources.unvalidated import UnvalidatedRatings, find_duplicates
from analysis.perception.study import EXCLUDED, ReadOptions

_METADATA_FILES = (schema.PARTICIPANTS, schema.TRACKS, schema.EXCLUSIONS, schema.STUDY)
_TRIAL_FILES = (schema.RATINGS, schema.OTHER_TRIALS)
_MAX_STUDY_JSON_MB = 5

# Key of study.json -> (type, default). The keys that the analysis does not use are not validated.
_STUDY_JSON_FIELDS: dict[str, Any] = {
    "title": str,
    "scales": (list[str], []),
    "synthetic_audio": (bool, False),
    "questions": (dict[str, str], {}),
    "not_exported": (dict[str, int], {}),
    "flag_if": (dict[str, list[Any]], {}),
    "groups": (list[str], []),
    "blocks": (list[dict[str, Any]], []),
    "grids": (list[dict[str, Any]], []),
    "format": (Any, 1),
    **dict.fromkeys(("lowest_point", "highest_point"), int | float),
    **dict.fromkeys(("slug", "tracks_per_participant", "min_fraction"), (Any, None)),
}


def find_sheets(path: Path) -> dict[str, str]:
    """Map the names of an export's tables to the sheets of the workbook `path` that hold them."""
    names = [Path(name).stem for name in (schema.RATINGS, *_METADATA_FILES)]
    return match_names(names, list_sheet_names(path))


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def resolve_source(source: Path) -> Path:
    """Return the directory of an export's ratings.csv, or the zip or workbook in a directory."""
    # ratings.csv alone does not identify unfinished or excluded participants.
    if source.name == schema.RATINGS and source.with_name(schema.PARTICIPANTS).is_file():
        source = source.parent
    if not source.is_dir() or (source / schema.RATINGS).exists():
        return source
    # Excel's lock files and macOS's resource forks have the same suffix as the file itself.
    paths = [path for path in sorted(source.iterdir()) if not path.name.startswith((".", "~$"))]
    workbooks = [path for path in paths if path.suffix.lower() == ".xlsx" and path.is_file()]
    exports = [path for path in workbooks if "ratings" in find_sheets(path)]
    exports = sorted([*exports, *filter(_is_zip, paths)])
    if len(exports) > 1:
        message = f"This directory contains {format_list(path.name for path in exports)}."
        raise InputError(Problem(message, "Name the one to read.", source))
    return exports[0] if exports else source


def is_export(source: Path) -> bool:
    """Return whether `source` is a directory, a zip, or a workbook with several export sheets."""
    return source.is_dir() or _is_zip(source) or find_sheets(source).keys() > {"ratings"}


class _ExportFiles:
    """The files of the export at `path`. A zip is read into `members`, never extracted to disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.members = _read_zip_members(path) if _is_zip(path) else None
        self.is_workbook = self.members is None and not path.is_dir()

    def has_file(self, name: str) -> bool:
        return (self.path / name).exists() if self.members is None else name in self.members

    def read_table(self, name: str) -> Table | None:
        """Return the table of the file `name`, or None if the export lacks it."""
        headers = schema.COLUMNS.get(name, ("key", "value"))
        if self.is_workbook:
            sheet = find_name(Path(name).stem, list_sheet_names(self.path))
            return read_table(self.path, expect=headers, sheet=sheet) if sheet else None
        if not self.has_file(name):
            return None
        content = self.members[name] if self.members else None
        table = read_table(self.path / name, expect=headers, content=content)
        return table if name in _TRIAL_FILES else _unescape_cells(table)

    def read_study_json(self) -> Any:
        """Return the parsed study.json or `study` sheet, or None if the export lacks it."""
        if self.is_workbook:
            if sheet := self.read_table(schema.STUDY):
                key, value = sheet.require("key", "value")
                # A value too long for one cell continues in further rows.
                texts = sheet.frame.groupby(key, sort=False)[value].agg("".join)
                return {name: json.loads(text) for name, text in texts.items()}
        elif self.has_file(schema.STUDY):
            path = self.path / schema.STUDY
            if self.members:
                return json.loads(decode_text(self.members[schema.STUDY], path))
            return json.loads(read_text(path, limit_mb=_MAX_STUDY_JSON_MB))
        return None


def _read_zip_members(source: Path) -> dict[str, bytes]:
    remedy = "Unpack it, and name the directory or the table in it."
    try:
        with zipfile.ZipFile(source) as archive:
            entries = [(PurePosixPath(entry.filename).name, entry) for entry in archive.infolist()]
            entries = [pair for pair in entries if pair[0] in _TRIAL_FILES + _METADATA_FILES]
            if [name for name, _ in entries].count(schema.RATINGS) != 1:
                raise InputError(Problem("This zip is not one export.", remedy, source))
            check_unpacked_size(source, sum(entry.file_size for _, entry in entries))
            members = {name: archive.read(entry) for name, entry in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        message = "This zip is damaged or has a password."
        raise InputError(Problem(message, remedy, source)) from error
    json_size = len(members.get(schema.STUDY, b""))
    check_unpacked_size(source / schema.STUDY, json_size, _MAX_STUDY_JSON_MB * 1_000_000)
    return members


def _unescape_cells(table: Table) -> Table:
    """Remove the formula-escaping apostrophe from all cells except participant and track names."""
    frame = table.frame.copy()
    for header in frame:
        if canonicalize_name(header) not in ("participant", "track"):
            frame[header] = frame[header].map(unescape_formula)
    return replace(table, frame=frame)


def _read_facts(files: _ExportFiles) -> tuple[schema.StudyMetadata | None, list[BlockFacts]]:
    path = files.path if files.is_workbook else files.path / schema.STUDY
    remedy = "Export the study again, or remove this description of it."
    try:
        document = files.read_study_json()
    except (ValueError, RecursionError) as error:
        raise InputError(Problem(f"This is not valid JSON ({error}).", remedy, path)) from error
    if document is None:
        return None, []
    if not isinstance(document, dict):
        raise InputError(Problem("This does not describe a study.", remedy, path))
    # Imported here because a plain table's analysis does not need it.
    from pydantic import TypeAdapter, ValidationError, create_model

    model = create_model("StudyJson", **_STUDY_JSON_FIELDS)
    try:
        fields = model.model_validate({"title": files.path.resolve().stem} | document, strict=True)
    except ValidationError as error:
        keys = dict.fromkeys(str(details["loc"][0]) for details in error.errors())
        message = "This key is missing or has the wrong type."
        raise InputError(*(Problem(message, remedy, path, key=key) for key in keys)) from error
    facts = schema.StudyMetadata(**dict(fields))
    if facts.format != schema.StudyMetadata.format:
        message = "This export has a newer format than this version reads."
        raise InputError(Problem(message, "Update Sonic Seasoning.", path, key="format"))
    try:
        block_facts = TypeAdapter(list[BlockFacts]).validate_python(facts.blocks)
    except ValidationError as error:
        message = "A block lacks a key, or has one of the wrong type."
        raise InputError(Problem(message, remedy, path, key="blocks")) from error
    return facts, block_facts


def _read_selected_ratings(files: _ExportFiles, options: ReadOptions) -> UnvalidatedRatings:
    """Read the selected blocks' ratings. The result's `facts` give those blocks' scales."""
    source, selection, notes = files.path, None, list[str]()
    facts, block_facts = _read_facts(files)
    if facts and block_facts:
        selection = blocks.select_blocks(block_facts, facts.groups, options, source)
        first = selection.selected[0]
        low, high = first.rating_range
        facts = replace(facts, scales=first.scales, lowest_point=low, highest_point=high)
    ratings = files.read_table(schema.RATINGS)
    if ratings is None:
        message = f"This directory has no {schema.RATINGS}, and no exported workbook or zip."
        remedy = "Name a directory written by `seasoning export`, or the ratings table itself."
        raise InputError(Problem(message, remedy, source))
    if selection:
        ratings = blocks.select_declared_rows(ratings, selection)
    else:
        ratings, notes = blocks.select_undeclared_rows(ratings, options)
    raw_data = read_long_table(ratings, options)
    raw_data.facts, raw_data.blocks = facts, selection
    raw_data.notes += notes
    return raw_data


def read_export(source: Path, options: ReadOptions) -> UnvalidatedRatings:
    files = _ExportFiles(source)
    raw_data = _read_selected_ratings(files, options)
    raw_data.title = f"Ratings in {source.resolve().name}"
    if facts := raw_data.facts:
        raw_data.title, raw_data.scales = facts.title, [*facts.scales, *raw_data.scales]
    raw_data.tracks = files.read_table(schema.TRACKS) or raw_data.tracks

    if table := files.read_table(schema.PARTICIPANTS):
        (key,) = table.require("participant")
        named_rows = table.frame.loc[table.frame[key] != "", table.named_headers]
        raw_data.problems += find_duplicates(named_rows[key], "participant", table.path)
        # Restore the question names, by which study.json gives types such as free text.
        question_names = {table.find_header(name): name for name in raw_data.question_types}
        answers = named_rows.drop_duplicates(key).set_index(key).rename(columns=question_names)
        if count := len(raw_data.participant_table.index.difference(answers.index)):
            raw_data.notes.append(f"Participants with ratings but no row of their own: {count}.")
        extra_columns = raw_data.participant_table.drop(columns=answers.columns, errors="ignore")
        answers = answers.join(extra_columns, how="outer").fillna("")
        # `failed_checks` is also 0 if the study had no attention checks.
        has_failures = is_yes(get_column(answers, "failed_checks")).any()
        trials = None if has_failures else files.read_table(schema.OTHER_TRIALS)
        if trials and "attention" not in set(get_column(trials.frame, "kind")):
            answers = answers.drop(columns=table.find_header("failed_checks") or [])
        raw_data.participant_table = answers
    if exclusions := files.read_table(schema.EXCLUSIONS):
        (key,), reason = exclusions.require("participant"), exclusions.find_header("reason")
        raw_data.drop_reasons = {
            row[key]: f"{EXCLUDED} {row.get(reason, '')}".strip()
            for row in exclusions.frame.to_dict("records")
        }
    paths = [source / name for name in (schema.RATINGS, *_METADATA_FILES)]
    raw_data.files = list(filter(Path.exists, paths)) if source.is_dir() else [source]
    return raw_data
