"""The first stage of loading: validate a study's keys and tracks. It reads no media or database."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from analysis.core.errors import Problem
from analysis.core.study_files import TRACKS_FILE
from analysis.core.tables import Table
from study_app.catalog.design import Design
from study_app.schema.keys import (
    AudioFile,
    Contradiction,
    Text,
    find_duplicates,
    find_values,
    format_key,
)
from study_app.schema.recruitment import Recruitment, fill_recruiter_id
from study_app.schema.spec import StudySpec
from study_app.studies.block_checks import check_blocks, check_groups
from study_app.studies.spec_parsing import ParsedSpec, parse_spec
from study_app.studies.track_parsing import parse_tracks

_EXAMPLE_ID = "EXAMPLEID"
# Other tools' placeholders: ${e://Field/id}, {{%PID%}}, [id], <id>, %ID%, also percent-encoded.
_FOREIGN_PLACEHOLDER = re.compile(
    rf"[{{}}<>]|%7[BbDd]|=\[|=%5[Bb]|=\$|=%[A-Za-z_]{{3,}}%|\${_EXAMPLE_ID}"
)


class MediaReference(NamedTuple):
    """A media file's name, and the cell of tracks.csv or key of study.toml that gives it."""

    name: str
    file: Path
    row: int | None = None
    # With a `row`, this is the track's name.
    key: str | None = None
    column: str | None = None


@dataclass(frozen=True)
class ValidatedStudy:
    """The result of validation. With `problems`, the other fields are incomplete."""

    # Without audio. None if too few keys are valid to build it.
    design: Design | None
    # The tracks' audio and images, and then each `AudioFile` key.
    media_references: list[MediaReference]
    problems: list[Problem]


def validate_study(
    keys: dict[str, object] | None, track_table: Table | None, spec_file: Path
) -> ValidatedStudy:
    """Validate study.toml's `keys`, whose problems name `spec_file`. None is a missing input."""
    spec, problems, invalid_keys = ParsedSpec() if keys is None else parse_spec(keys, spec_file)
    scales = []
    # The blocks decide which columns are targets.
    if spec and "blocks" not in invalid_keys:
        scales = Design(spec=spec, tracks=[]).list_target_scales(invalid_keys)
    rows, track_problems = (
        parse_tracks(track_table, scales, _list_unrated_tracks(spec)) if track_table else ([], [])
    )
    references = [
        MediaReference(name, track_table.path, row.row, row.track.name, column)
        for row in rows
        for column, name in row.files.items()
        if track_table
    ]
    if spec is None:
        return ValidatedStudy(None, references, problems + track_problems)
    design = Design(spec=spec, tracks=[row.track for row in rows])
    invalid_keys = invalid_keys if rows else invalid_keys | {TRACKS_FILE}
    problems = problems + [
        Problem(message, file=spec_file, key=key)
        for key, message, dependencies in dict.fromkeys(_find_contradictions(design))
        if invalid_keys.isdisjoint(dependencies)
    ]
    references += [
        MediaReference(name, spec_file, key=format_key(path))
        for path, name in find_values(spec, AudioFile)
    ]
    return ValidatedStudy(design, references, problems + track_problems)


def _list_unrated_tracks(spec: StudySpec | None) -> set[str]:
    """Return the tracks that are in [[blocks]], but in none whose task has targets."""
    if spec is None:
        return set()
    design = Design(spec=spec, tracks=[])
    rated_names = {
        name
        for block in design.scored_blocks
        if design.get_task(block).get_target_scales()
        for name in block.spec.tracks
    }
    return {name for block in spec.blocks for name in block.tracks} - rated_names


def _find_contradictions(design: Design) -> Iterator[Contradiction]:
    """Find keys that are each valid, but contradict one another or the tracks."""
    yield from _check_languages(design.spec)
    yield from check_groups(design)
    yield from check_blocks(design)
    for page_type in design.page_types.values():
        yield from page_type.find_contradictions()
    if design.spec.recruitment:
        yield from _check_recruitment(design.spec.recruitment)


def _check_languages(spec: StudySpec) -> Iterator[Contradiction]:
    for language in find_duplicates(spec.languages):
        yield Contradiction("languages", f"{language!r} is listed twice. Remove one.")
    for path, text in find_values(spec, Text):
        if isinstance(text, dict) and set(text) != set(spec.languages):
            actual, expected = ", ".join(text), ", ".join(spec.languages)
            message = f"This text is given in {actual}, but `languages` lists {expected}."
            yield Contradiction(format_key(path), f"{message} Make them agree.", ("languages",))


def _check_recruitment(recruitment: Recruitment) -> Iterator[Contradiction]:
    if recruitment.platform != "other" and "finished" not in recruitment.codes | recruitment.links:
        key = "codes" if recruitment.platform == "prolific" else "links"
        message = "Those who finish could not be credited. Add `finished`."
        yield Contradiction(f"recruitment.{key}", message)
    for outcome, link in recruitment.links.items():
        key, filled_link = f"recruitment.links.{outcome}", fill_recruiter_id(link, _EXAMPLE_ID)
        survey_code = re.search("[?&]survey_code=([^&#]*)", filled_link)
        is_sona_credit = recruitment.platform == "sona" and outcome == "finished"
        has_id = survey_code[1] == _EXAMPLE_ID if survey_code else _EXAMPLE_ID in filled_link
        if not has_id and (survey_code or is_sona_credit or "webstudy_credit" in link):
            message = "This link lacks the ID, so it would credit nobody. Write `survey_code={id}`."
            yield Contradiction(key, message)
        elif _FOREIGN_PLACEHOLDER.search(filled_link):
            message = "This link has a placeholder that would not be filled."
            yield Contradiction(key, f"{message} Write `{{id}}` for the ID.")
    for key, values in (("codes", recruitment.codes), ("links", recruitment.links)):
        if list(values.values()).count(values.get("declined", "")) > 1:
            message = "Anyone can see this without taking part. Give declining one of its own."
            yield Contradiction(f"recruitment.{key}.declined", message)
