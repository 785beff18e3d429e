"""A labeller's training set, and its construction from a labelled corpus."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core import export_schema
from analysis.core.corpus import Corpus, read_corpus
from analysis.core.errors import InputError, Problem
from analysis.core.features import count_chroma_bins, get_feature_family
from analysis.core.formatting import format_count, format_list
from analysis.core.names import canonicalize_name
from analysis.core.tables import list_sheet_names
from stimuli.audio.corpus.segments import locate_segments
from stimuli.audio.features.settings import FeatureSettings
from stimuli.audio.labelling.validation import SegmentInputs


@dataclass(frozen=True)
class TrainingSet:
    tracks: pd.Series
    segments: SegmentInputs
    labels: pd.DataFrame
    files: list[Path]
    notes: list[str]


def is_export(source: Path) -> bool:
    """Return whether `source` is an export: its directory, its ratings.csv or a workbook."""
    if source.is_dir() or source.name == export_schema.RATINGS:
        return True
    sheet_names = list_sheet_names(source) if source.suffix.lower() == ".xlsx" else []
    return "ratings" in map(canonicalize_name, sheet_names)


def read_corpus_examples(paths: list[Path], uses_audio: bool, audio: Path | None) -> TrainingSet:
    """Read the labelled rows. With `uses_audio`, locate their files in the directory `audio`."""
    corpus = read_corpus(paths, need=["labels"] if uses_audio else ["labels", "features"])
    is_usable = corpus.labels.notna().any(axis=1)
    if not uses_audio:
        is_usable &= corpus.features.notna().any(axis=1)
    rows = np.flatnonzero(is_usable)
    if uses_audio:
        inputs = locate_segments(corpus, rows, audio)
    else:
        inputs = corpus.features.iloc[rows].dropna(axis=1, how="all")
    notes = []
    if (is_synthetic := corpus.is_synthetic[rows]).any():
        notes.append(f"It learnt from synthetic audio{_describe_share(is_synthetic)}.")
    if (is_model_labelled := corpus.is_model_labelled[rows]).any():
        share = _describe_share(is_model_labelled)
        caveat = "on which its scores show agreement with a model"
        notes.append(f"It learnt from model-labelled rows{share}, {caveat}.")
    if unmatched := _find_unmatched_tracks(corpus, is_usable):
        count, names = format_count(len(unmatched), "labelled track"), format_list(unmatched, 5)
        notes.append(f"It left out {count} with no features under that name: {names}.")
    tracks = corpus.tracks.iloc[rows]
    segments = SegmentInputs(pd.factorize(tracks, sort=True)[0], inputs)
    return TrainingSet(tracks, segments, corpus.labels.iloc[rows], list(corpus.paths), notes)


def _describe_share(mask: pd.Series) -> str:
    return "" if mask.all() else f" ({mask.sum():,} of {format_count(len(mask), 'segment')})"


def _find_unmatched_tracks(corpus: Corpus, is_usable: pd.Series) -> list[str]:
    """Return the labelled tracks without features, such as those with a misspelt name."""
    label_paths = pd.Series(corpus.paths).drop(corpus.origin["file"].unique())
    tables = [corpus, *map(read_corpus, label_paths)]
    tracks = pd.concat(table.tracks[table.labels.notna().any(axis=1)] for table in tables)
    return list(tracks[~tracks.isin(corpus.tracks[is_usable].unique())].unique())


def select_compatible_features(examples: TrainingSet, settings: FeatureSettings) -> TrainingSet:
    """Keep only the features that have the same meaning in a table extracted with `settings`."""
    inputs = examples.segments.inputs
    bin_counts, bins = count_chroma_bins(inputs), settings.chroma_bins
    shared_features = [
        name
        for name in settings.names
        if name in inputs and bin_counts.get(get_feature_family(name), bins) == bins
    ]
    if not shared_features:
        message = "None of these features is compatible with the given --chroma and --mfcc."
        raise InputError(Problem(message, "Leave out --chroma and --mfcc.", examples.files[0]))
    count = format_count(len(shared_features), "feature")
    note = f"It learnt from the {count} that the two forms share."
    segments = replace(examples.segments, inputs=inputs[shared_features])
    return replace(examples, segments=segments, notes=[*examples.notes, note])
