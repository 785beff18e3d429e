"""The output of a matching: tables and, if the audio was found, clips and a study.toml."""

import math
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit
from joblib import cpu_count

from analysis.core.errors import InputError, Problem
from analysis.core.progress import ProgressCallback, track_progress
from analysis.core.results import stage_results, to_json_value, write_table
from analysis.core.study_files import STUDY_FILE, TRACKS_FILE, make_slug
from analysis.core.toml import read_toml
from stimuli.audio.clips.cutting import ClipMeasurement, cut_clips
from stimuli.matching.findings import collect_notes, describe_methods, format_headline
from stimuli.matching.pipeline import Matching
from stimuli.matching.search import RUNNER_UP

_DEFAULT_LUFS, _MIN_LUFS = -23, -50
# Gain moves blocks across the loudness gate, so a clip's maximum loudness is an estimate.
_LOUDNESS_MARGIN_LU = 0.5
# As in the paper.
_TRACKS_PER_PARTICIPANT = 10


def write_matching(
    matching: Matching, directory: Path, starter: str, report: bool, progress: ProgressCallback
) -> None:
    """Write the output to `directory`, and add the clips and study settings to `matching`.

    `starter` is the template of a new study.toml. An existing study.toml is not modified.
    """
    choices = matching.choices
    choices["clip"] = _build_clip_names(matching, previews=report)
    inputs = [*matching.provenance.paths, *choices["path"].dropna(), *directory.glob(STUDY_FILE)]
    results: dict[str, Any] = {}
    with stage_results(directory, "match", results, {}, inputs) as staging_directory:
        if matching.has_audio:
            measurements = _cut_all_clips(matching, staging_directory, progress)
            if matching.may_end_early:
                ends = choices["start"] + measurements["duration_s"]
                choices["end"] = ends.fillna(choices["end"])
            _apply_study_settings(matching, directory / STUDY_FILE, measurements["max_lufs"].min())
            if not (directory / STUDY_FILE).exists():
                text = _render_study_file(starter, matching, directory)
                (staging_directory / STUDY_FILE).write_text(text, encoding="utf-8")
        tables = _build_tables(matching)
        for name, table in tables.items():
            write_table(table, staging_directory / name)
        results |= to_json_value(_build_results(matching, tables["matches.csv"]))
        if report:
            from stimuli.matching.report import write_match_report

            write_match_report(matching, staging_directory)


def _build_tables(matching: Matching) -> dict[str, pd.DataFrame]:
    tracks = matching.tracks
    rows = matching.choices.drop(columns=["path", "clip", "synthetic"])
    tables = {"matches.csv": rows.loc[tracks.index], "runners_up.csv": rows.drop(tracks.index)}
    if not matching.has_audio:
        columns = ["source", "start", "end", "credit", "track"]
        return tables | {"needed.csv": tracks.loc[tracks["path"].isna(), columns]}
    names = tracks[["track", "clip"]].rename(columns={"clip": "file"})
    # Each track, including a control, has its target's values as entered.
    targets = matching.targets.loc[tracks["target"]].set_axis(tracks.index)
    condition = ["condition"] if matching.options.controls else []
    metadata = tracks[["credit", *condition, "source", "start", "end", "compatibility"]]
    return tables | {TRACKS_FILE: pd.concat([names, targets, metadata], axis=1)}


def _build_results(matching: Matching, matches: pd.DataFrame) -> dict[str, Any]:
    return {
        "finding": format_headline(matching),
        "mean_compatibility": matching.matched["compatibility"].mean(),
        "chance_compatibility": matching.chance_compatibility,
        "scaling": matching.scale_description,
        "model_labelled": matching.model_labelled_count > 0,
        "synthetic_audio": matching.synthetic_audio,
        "normalize_lufs": matching.normalize_lufs,
        "skipped": matching.skipped_tracks,
        "notes": collect_notes(matching),
        "options": matching.options,
        "matches": matches,
        "methods": describe_methods(matching),
        "provenance": matching.provenance,
    }


def _build_clip_names(matching: Matching, *, previews: bool) -> list[str]:
    """Return each choice's clip path, or "". Runners-up are MP3 previews for the report."""
    names, has_audio = [], matching.has_audio
    for number, row in enumerate(matching.choices.itertuples(), 1):
        is_preview = row.condition == RUNNER_UP
        stem = f"{number:03}-{make_slug(row.track)}".rstrip("-")
        name = f"runners_up/{stem}.mp3" if is_preview else f"audio/{stem}.flac"
        names.append(name if has_audio and row.path and (previews or not is_preview) else "")
    return names


def _cut_all_clips(matching: Matching, directory: Path, progress: ProgressCallback) -> pd.DataFrame:
    """Write the clips into `directory`. Return `duration_s` and `max_lufs`, indexed by choice."""
    choices = matching.choices[matching.choices["clip"] != ""]
    spans_by_source: dict[Path, dict[Path, tuple[float, float]]] = defaultdict(dict)
    for source, clip, start, end in choices[["path", "clip", "start", "end"]].to_numpy():
        (directory / clip).parent.mkdir(exist_ok=True)
        spans_by_source[source][directory / clip] = (start, end)
    problems, measurements = list[Problem](), dict[Path, ClipMeasurement]()
    with ThreadPoolExecutor(min(8, cpu_count())) as pool:
        futures = [
            pool.submit(cut_clips, source, clips, may_end_early=matching.may_end_early)
            for source, clips in spans_by_source.items()
        ]
        for future in track_progress(futures, len(futures), "Cutting clips", progress):
            try:
                measurements |= future.result()
            except InputError as error:
                problems += error.problems
    if problems:
        raise InputError(*problems)
    return pd.DataFrame([measurements[directory / clip] for clip in choices["clip"]], choices.index)


def _apply_study_settings(matching: Matching, study_file: Path, max_lufs: float) -> None:
    """Set `matching.normalize_lufs` to the value in `study_file`, or to the value for a new file.

    `max_lufs` is the highest loudness that every clip can reach without distortion.
    """
    safe_lufs = math.floor(max(_MIN_LUFS, min(_DEFAULT_LUFS, max_lufs - _LOUDNESS_MARGIN_LU)))
    notes = matching.notes
    if not study_file.exists():
        matching.normalize_lufs = safe_lufs
        return
    try:
        settings = read_toml(study_file)
    except InputError:
        notes.append(f"Your {STUDY_FILE} is not valid TOML.")
        return
    listening = settings.get("listening")
    value = listening.get("normalize_lufs") if isinstance(listening, dict) else None
    matching.normalize_lufs = lufs = value if isinstance(value, int | float) else None
    if lufs is None or lufs > max_lufs:
        defect = "does not equalise loudness" if lufs is None else "would distort a clip"
        remedy = f"set normalize_lufs = {safe_lufs} under [listening]"
        notes.append(f"Your {STUDY_FILE} {defect}: {remedy}.")
    if matching.synthetic_audio and settings.get("synthetic_audio") is not True:
        notes.append(f"Your {STUDY_FILE} lacks synthetic_audio = true: add it as the first line.")


def _render_study_file(starter: str, matching: Matching, output_directory: Path) -> str:
    condition_count = 1 + len(matching.options.controls)
    balanced_count = math.ceil(_TRACKS_PER_PARTICIPANT / condition_count) * condition_count
    # The starter has this key commented out. Enabling it there keeps its position and comment.
    starter = starter.replace("# tracks_per_participant", "tracks_per_participant")
    study: Any = tomlkit.parse(starter)
    study["slug"] = make_slug(output_directory.resolve().name) or "my-study"
    study["tracks_per_participant"] = min(len(matching.tracks), balanced_count)
    study["listening"]["normalize_lufs"] = matching.normalize_lufs
    study["rating"]["scales"] = list(matching.options.tastes)
    if matching.synthetic_audio:
        study["synthetic_audio"] = True
    return tomlkit.dumps(study)
