"""Labeller training, its model directory and its summary."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_interval, format_list, format_number
from analysis.core.names import TASTES
from analysis.core.progress import ProgressCallback
from analysis.core.results import collect_provenance, stage_results, to_json_value
from stimuli.audio.labelling.examples import TrainingSet
from stimuli.audio.labelling.validation import Labeller, cross_validate, score_predictions

MODEL_FILE = "labeller.json"
MODEL_FORMAT_VERSION = 1
_MIN_TRAINING_TRACKS = 6
# With fewer tracks, the bootstrap interval of the gain too often excludes 0 for random labels.
_MIN_TESTABLE_TRACKS = 10


def train_labeller(
    labeller: Labeller,
    backend: str,
    examples: TrainingSet,
    output_directory: Path,
    fold_count: int,
    seed: int,
    progress: ProgressCallback,
) -> dict[str, Any]:
    """Cross-validate, fit on all `examples`, write `output_directory`, and return the metadata."""
    if output_directory.is_file():
        remedy = "Name a directory for the model."
        raise InputError(Problem("This is a file.", remedy, output_directory))
    track_counts = examples.labels.notna().groupby(examples.segments.piece_ids).any().sum()
    has_variance = examples.labels.max() > examples.labels.min()
    tastes = list(examples.labels.columns[(track_counts >= _MIN_TRAINING_TRACKS) & has_variance])
    minimum = f"on {_MIN_TRAINING_TRACKS} tracks or more"
    if not tastes:
        message = f"No taste has labels that vary {minimum}."
        raise InputError(Problem(message, "Label more tracks.", examples.files[0]))
    notes = list(examples.notes)
    if omitted := format_list(taste for taste in TASTES if taste not in tastes):
        notes += [f"It gives no labels for {omitted}: a taste needs labels that vary, {minimum}."]
    has_label = examples.labels[tastes].notna().any(axis=1).to_numpy()
    segments, labels = examples.segments[has_label], examples.labels[tastes].to_numpy()[has_label]
    fold_count = min(fold_count, len(pd.unique(segments.piece_ids)))
    predicted, baselines = cross_validate(labeller, segments, labels, fold_count, seed, progress)
    scores = score_predictions(tastes, segments.piece_ids, labels, predicted, baselines, seed)
    labeller.fit_model(segments, labels, progress)

    columns = {"track": examples.tracks.to_numpy()[has_label]}
    for taste, observed, predictions in zip(tastes, labels.T, predicted.T, strict=True):
        columns |= {f"given_{taste}": observed, f"model_labelled_{taste}": predictions}
    validation = to_json_value(scores)
    metadata = {"backend": backend, "folds": fold_count, "validation": validation, "notes": notes}
    results = metadata | {"provenance": to_json_value(collect_provenance(examples.files, seed))}
    tables = {"validation": scores, "held_out": pd.DataFrame(columns)}
    model = {"format": MODEL_FORMAT_VERSION, "tastes": tastes, "about": metadata}
    with stage_results(output_directory, "label train", results, tables, examples.files) as staging:
        model["model"] = labeller.save_parameters(staging)
        (staging / MODEL_FILE).write_text(json.dumps(model) + "\n", encoding="utf-8")
    return metadata


def _describe_validation(scores: Sequence[Mapping[str, Any]]) -> str:
    testable_rows = [row for row in scores if row["tracks"] >= _MIN_TESTABLE_TRACKS]
    improved_tastes = [row["taste"] for row in testable_rows if (row["gain_low"] or 0) > 0]
    prefix, sentences = "On tracks that it had not heard, the labeller was", []
    comparison = "better than predicting the mean"
    if improved_tastes:
        scope = "for" if len(improved_tastes) == len(scores) else "only for"
        sentences.append(f"{prefix} clearly {comparison} {scope} {format_list(improved_tastes)}.")
    elif testable_rows:
        sentences.append(f"{prefix} not clearly {comparison} for any taste.")
    if untestable := format_list(row["taste"] for row in scores if row not in testable_rows):
        prefix = f"With fewer than {_MIN_TESTABLE_TRACKS} labelled tracks, it is unknown whether"
        sentences.append(f"{prefix} the labeller is {comparison} for {untestable}.")
    return " ".join(sentences)


def format_training_summary(metadata: Mapping[str, Any]) -> list[str]:
    format_row = "{:<8}{:>7}{:>9}{:>14}{:>7}  {}".format
    table = pd.DataFrame(metadata["validation"]).astype({"r_low": float, "r_high": float})
    lines = [format_row("Taste", "Tracks", "RMSE", "RMSE of mean", "r", "95% interval")]
    for row in table.itertuples():
        errors = (format_number(row.rmse, 3), format_number(row.baseline_rmse, 3))
        correlation = format_number(row.r), format_interval(row.r_low, row.r_high)
        lines.append(format_row(row.taste, row.tracks, *errors, *correlation))
    return [*lines, "", *format_notes(metadata)]


def format_notes(metadata: Mapping[str, Any]) -> list[str]:
    return [_describe_validation(metadata["validation"]), *map(str, metadata["notes"])]
