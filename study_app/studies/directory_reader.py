"""Read and validate a study directory, without importing the database or the audio stack."""

from dataclasses import replace
from pathlib import Path

from analysis.core.errors import InputError, Problem
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE
from analysis.core.tables import read_table
from analysis.core.toml import read_toml
from study_app.studies.validation import ValidatedStudy, validate_study


def validate_directory(directory: Path) -> ValidatedStudy:
    """Read and validate study.toml and tracks.csv, collecting the problems of both."""
    spec_file, keys, track_table = directory / STUDY_FILE, None, None
    problems: list[Problem] = []
    try:
        if not spec_file.is_file():
            remedy = "A study has study.toml and tracks.csv; `seasoning new DIR` writes them."
            raise InputError(Problem("This file is missing.", remedy, spec_file))
        keys = read_toml(spec_file)
    except InputError as error:
        problems += error.problems
    try:
        track_table = read_table(directory / TRACKS_FILE, expect=("track", "file"))
    except InputError as error:
        problems += error.problems
    study = validate_study(keys, track_table, spec_file)
    return replace(study, problems=problems + study.problems)
