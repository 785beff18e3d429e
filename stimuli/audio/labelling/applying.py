"""Loading a saved labeller without executing stored code, and labelling a corpus with it."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.corpus import Corpus, read_corpus
from analysis.core.errors import InputError, Problem
from analysis.core.features import count_chroma_bins
from analysis.core.formatting import format_list
from analysis.core.names import LABEL_SOURCE, MODEL_LABELLED, TASTES, canonicalize_name
from analysis.core.progress import ProgressCallback
from analysis.core.text import read_text
from stimuli.audio.corpus.locations import AudioLocations
from stimuli.audio.corpus.segments import END_COLUMNS, START_COLUMNS, locate_segments
from stimuli.audio.corpus.table import read_table_settings, validate_table_path, write_corpus
from stimuli.audio.labelling.ridge import RidgeLabeller
from stimuli.audio.labelling.training import MODEL_FILE, MODEL_FORMAT_VERSION, format_notes
from stimuli.audio.labelling.validation import SegmentInputs
from stimuli.extras import require_extra

_NUMBER_PATTERN = r"(-?(0|[1-9]\d{0,14})(\.\d+)?)?"
_NUMERIC_COLUMNS = (*START_COLUMNS, *END_COLUMNS, "bpm")


@dataclass(frozen=True)
class SavedLabeller:
    labeller: Any
    tastes: list[str]
    metadata: dict[str, Any]
    notes: list[str]


def load_labeller(path: Path) -> SavedLabeller:
    model_file = path / MODEL_FILE if path.is_dir() else path
    text = read_text(model_file)
    try:
        document = json.loads(text)
        tastes, metadata = list(document["tastes"]), dict(document["about"])
        if document["format"] != MODEL_FORMAT_VERSION or not set(tastes) <= set(TASTES):
            raise ValueError(document["format"])
        notes = format_notes(metadata)
        if metadata["backend"] == "features":
            labeller: Any = RidgeLabeller.load_parameters(document["model"], len(tastes))
        else:
            require_extra("neural", purpose="This labeller")
            from stimuli.audio.labelling.transformer import AstLabeller

            directory = model_file.parent.resolve()
            labeller = AstLabeller.load_parameters(directory, document["model"], len(tastes))
        return SavedLabeller(labeller, tastes, metadata, notes)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        message = "This is not a labeller that this version can read."
        remedy = "Name the directory that `seasoning label train` wrote, or train it again."
        raise InputError(Problem(message, remedy, model_file)) from error


def apply_labeller(
    paths: list[Path],
    model: SavedLabeller,
    out: Path,
    audio: Path | None,
    progress: ProgressCallback,
) -> int:
    """Write the labelled corpus to `out`, and return the labelled row count."""
    validate_table_path(out, "label apply", paths)
    uses_audio = not isinstance(model.labeller, RidgeLabeller)
    corpus = read_corpus(paths, need=[] if uses_audio else ["features"], row_per_track=True)
    if uses_audio:
        inputs = locate_segments(corpus, np.arange(len(corpus)), audio)
    else:
        inputs = _require_features(corpus, model.labeller.feature_names)
    segments = SegmentInputs(corpus.tracks.factorize()[0], inputs)
    labels = pd.DataFrame(model.labeller.predict_labels(segments, progress), columns=model.tastes)
    description = {key: model.metadata[key] for key in ("backend", "validation")}
    settings = read_table_settings(paths[0]) | {"labeller": description | {"notes": model.notes}}
    table = _build_labelled_table(corpus, labels, out)
    write_corpus(table, out, settings, "label apply")
    return len(labels.dropna())


def _require_features(corpus: Corpus, required_features: list[str]) -> pd.DataFrame:
    features = corpus.features.dropna(axis=1, how="all")
    table_bins = count_chroma_bins(features)
    for family, expected_bins in count_chroma_bins(required_features).items():
        if (bins := table_bins.get(family, expected_bins)) != expected_bins:
            mfcc_count = sum(name.startswith("mfcc_mean") for name in features)
            options = f"--chroma 6 --mfcc {mfcc_count}" if mfcc_count else "--chroma 6"
            message = f"The model expects {expected_bins} chroma bins and this table has {bins}."
            remedy = f"extract the features with --chroma {expected_bins}"
            remedy += f", or train again with {options}" if bins == 6 else ""
            remedy = f"The bins are not comparable: {remedy}."
            raise InputError(Problem(message, remedy, corpus.paths[0]))
    if missing := [name for name in required_features if name not in features]:
        message = f"The model needs features that this table lacks: {format_list(missing, 4)}."
        remedy = "Extract the features with the settings of the training table."
        raise InputError(Problem(message, remedy, corpus.paths[0]))
    return features


def _build_labelled_table(corpus: Corpus, labels: pd.DataFrame, output_path: Path) -> pd.DataFrame:
    """Add `labels` to the corpus. Existing labels that are not a model's get the prefix given_."""
    columns = {header: _parse_metadata_column(corpus, header) for header in corpus.metadata}
    existing_labels = corpus.labels
    if (label_sources := corpus.get_metadata_column(LABEL_SOURCE)) is not None:
        existing_labels = existing_labels.mask(label_sources == MODEL_LABELLED, axis=0)
        del columns[label_sources.name]
    columns |= dict(existing_labels.dropna(axis=1, how="all").add_prefix("given_").items())
    if (file_cells := corpus.get_metadata_column("file")) is not None:
        columns[file_cells.name] = _convert_file_cells(output_path, file_cells, corpus)
    track_header = "track_id" if "track" in map(canonicalize_name, columns) else "track"
    metadata = pd.DataFrame({track_header: corpus.tracks, **columns})
    labels = labels.assign(**{LABEL_SOURCE: MODEL_LABELLED})
    return pd.concat([metadata, labels, corpus.features], axis=1)


def _parse_metadata_column(corpus: Corpus, header: str) -> pd.Series:
    cells = corpus.metadata[header]
    # A comma is a decimal mark only in numeric columns. Elsewhere 21,38 may list genre IDs.
    if canonicalize_name(header) in _NUMERIC_COLUMNS and cells.str.fullmatch(r"[\d.,]*").all():
        return corpus.parse_metadata_numbers(header)
    is_number = cells.str.fullmatch(_NUMBER_PATTERN).all() and (cells != "").any()
    return pd.to_numeric(cells) if is_number else cells


def _convert_file_cells(output_path: Path, cells: pd.Series, corpus: Corpus) -> list[str]:
    """Return `cells` as publishable paths that locate the same audio from `output_path`."""
    convert_cell = cache(AudioLocations(output_path).convert_cell)
    locations = [AudioLocations(path) for path in corpus.paths]
    sources = (locations[index] for index in corpus.origin["file"])
    return list(map(convert_cell, cells, corpus.tracks, sources, strict=True))
