"""A training set from a study's mean ratings and its clips."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count, format_list, format_path
from analysis.core.formulas import unescape_formula
from analysis.core.names import TASTES, canonicalize_name
from analysis.core.progress import ProgressCallback
from analysis.core.study_files import TRACKS_FILE
from analysis.core.tables import read_table
from analysis.perception.participants import count_simulated_participants
from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions
from stimuli.audio.corpus.library import MusicLibrary
from stimuli.audio.features.extraction import measure_files
from stimuli.audio.features.settings import FeatureSettings
from stimuli.audio.labelling.examples import TrainingSet
from stimuli.audio.labelling.validation import SegmentInputs
from stimuli.audio.sound import MAX_CLIP_MINUTES

_WHOLE_CLIP_S = MAX_CLIP_MINUTES * 60 + 1.0
# Measuring fewer clips than this takes less time than starting a worker process.
_CLIPS_PER_WORKER = 30


def read_rated_clips(
    source: Path, read_options: ReadOptions, audio_directory: Path | None, audio_store: Path
) -> TrainingSet:
    """Label each track with its mean ratings, rescaled from the rating range to 0–1.

    `audio_store` is the site's audio directory, which contains the clips as they were served.
    """
    study = read_study(source, read_options)
    ratings, (low, high) = study.ratings, study.rating_range
    scales = [canonicalize_name(scale) for scale in ratings.scales]
    means = pd.DataFrame((ratings.cells.means - low) / (high - low), columns=scales)
    labels = means[[taste for taste in TASTES if taste in scales]]
    if labels.empty:
        message = f"None of the scales is a taste: they are {format_list(ratings.scales)}."
        remedy = f"Use a study that rates {format_list(TASTES)}."
        raise InputError(Problem(message, " ".join([remedy, *study.describe_cautions()]), source))
    is_silent = pd.Index(ratings.tracks).isin(study.silent_tracks)
    if (labels := labels[~is_silent].dropna(how="all")).empty:
        message, remedy = "None of the rated tracks has audio.", "Use ratings of music."
        raise InputError(Problem(message, " ".join([remedy, *study.describe_cautions()]), source))
    tracks = pd.Series(ratings.tracks)[labels.index]
    clips = _find_clips(list(tracks), source, audio_directory, audio_store)
    locations = {"path": clips, "start": 0.0, "end": _WHOLE_CLIP_S, "may_end_early": True}
    count = format_count(len(ratings.participants), "listener")
    notes = [f"It learnt from the mean ratings of {count}, rescaled from {low:g}–{high:g} to 0–1."]
    notes += study.describe_cautions()
    if silent_tracks := format_list(study.silent_tracks):
        notes.append(f"Tracks without audio were left out: {silent_tracks}.")
    if simulated_count := count_simulated_participants(study, ratings):
        notes.append(f"They include {format_count(simulated_count, 'simulated listener')}.")
    if study.facts and study.facts.synthetic_audio:
        notes.append("It learnt from synthetic audio.")
    segments = SegmentInputs(pd.factorize(pd.Series(clips))[0], pd.DataFrame(locations))
    return TrainingSet(tracks, segments, labels, study.files, notes)


def _read_track_column(directory: Path, column: str) -> dict[str, str]:
    """Return `column` of tracks.csv in `directory` by track, or {} if either is missing."""
    if not (directory / TRACKS_FILE).is_file():
        return {}
    table = read_table(directory / TRACKS_FILE, expect=("track", column))
    headers = [table.find_header("track"), table.find_header(column)]
    return dict(table.frame[headers].map(unescape_formula).to_numpy()) if all(headers) else {}


def _find_clips(tracks: list[str], source: Path, audio: Path | None, store: Path) -> list[Path]:
    """Return each track's clip from the audio `store`, the directory `audio` or beside `source`."""
    source_directory = source if source.is_dir() else source.parent
    directory = audio or source_directory
    stored_clips = {path.stem: path for path in store.glob("*")}
    checksums = _read_track_column(source_directory, "sha256")
    files = _read_track_column(directory, "file")
    library = MusicLibrary(directory, tracks, files.values()) if audio or files else None
    clips = {
        track: stored_clips.get(checksums.get(track, ""))
        or (library and library.find_file(track, files.get(track, "")))
        for track in tracks
    }
    if missing_tracks := [track for track, clip in clips.items() if not clip]:
        message = f"The clips of {format_list(missing_tracks)} were not found."
        remedy = "Give --audio the study directory, or a directory of clips named as the tracks."
        raise InputError(Problem(message, remedy, directory))
    return [clip for clip in clips.values() if clip]


def extract_clip_features(
    examples: TrainingSet, settings: FeatureSettings, progress: ProgressCallback
) -> TrainingSet:
    """Replace the audio inputs of `examples` with the features of each whole clip."""
    paths = examples.segments.inputs["path"]
    files = {format_path(path): path for path in paths}
    whole_clip_settings = replace(settings, segment_s=_WHOLE_CLIP_S)
    worker_count = min(cpu_count(), len(files) // _CLIPS_PER_WORKER)
    results = dict(measure_files(files, whole_clip_settings, worker_count, progress))
    if problems := [Problem(row.error, "", path) for path, row in results.items() if row.error]:
        raise InputError(*problems)
    rows = np.array([results[format_path(path)].values[0] for path in paths], float)
    features = pd.DataFrame(rows, columns=settings.names)
    return replace(examples, segments=replace(examples.segments, inputs=features))
