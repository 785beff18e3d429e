"""The matching pipeline: from input tables to selected segments, their audio and credits."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from analysis.core.corpus import Corpus, read_corpus
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count, format_list, format_path
from analysis.core.inference import Array
from analysis.core.results import Provenance, collect_provenance
from analysis.core.study_files import MAX_TRACKS
from stimuli.audio.corpus.segments import AudioFinder, read_segment_times
from stimuli.audio.corpus.table import read_table_settings
from stimuli.matching.catalog import PieceCatalog
from stimuli.matching.inputs import MatchOptions, read_credits, read_targets
from stimuli.matching.scales import InputFiles, TasteSpace, build_taste_space
from stimuli.matching.search import RUNNER_UP, select_segments

# The limit on targets × pieces, whose distance matrix is held in memory.
_MAX_PAIRS = 100_000_000


@dataclass
class Matching:
    """`choices` has a row per match, control and runner-up; its `path` is None without audio."""

    options: MatchOptions
    targets: pd.DataFrame
    choices: pd.DataFrame
    segment_count: int
    piece_count: int
    scale_description: str
    chance_compatibility: float
    # Counted among the searched segments.
    model_labelled_count: int
    skipped_tracks: list[str]
    may_end_early: bool
    # The labeller's validation result and training data, if stored with the corpus.
    labeller_notes: list[str]
    notes: list[str]
    provenance: Provenance
    # The value in the study's study.toml, once `write_matching` has written or read it.
    normalize_lufs: float | None = None

    @property
    def tracks(self) -> pd.DataFrame:
        return self.choices[self.choices["condition"] != RUNNER_UP]

    @property
    def matched(self) -> pd.DataFrame:
        return self.choices[self.choices["condition"] == "matched"]

    @property
    def synthetic_audio(self) -> bool:
        return bool(self.tracks["synthetic"].any())

    @property
    def has_audio(self) -> bool:
        return bool(self.tracks["path"].notna().all())


def match_targets(
    targets_file: Path,
    corpus_files: list[Path],
    options: MatchOptions,
    audio_directory: Path | None,
    credits_file: Path | None,
) -> Matching:
    tastes, files = list(options.tastes), (targets_file, corpus_files[0])
    target_table = read_targets(targets_file, tastes)
    targets, profiles = target_table[["label", *tastes]], target_table.drop(columns="label")
    credit_lines = read_credits(credits_file) if credits_file else {}
    corpus = read_corpus(corpus_files, need=["labels"])
    corpus_labels = corpus.labels.reindex(columns=profiles.columns)
    if unlabelled := format_list(taste for taste in tastes if not corpus_labels[taste].count()):
        remedy = "Label it for them, or name the tastes to match on with --tastes."
        raise InputError(Problem(f"There are no labels for {unlabelled}.", remedy, corpus_files[0]))
    if credit_lines and not corpus.tracks.isin(list(credit_lines)).any():
        remedy = f'Name them as the corpus does, as in "{corpus.tracks[0]}".'
        raise InputError(Problem("None of these tracks is in the corpus.", remedy, credits_file))
    space = build_taste_space(profiles.to_numpy(), corpus_labels.to_numpy(), files, options)
    is_complete = np.isfinite(space.labels).all(axis=1)
    finder = AudioFinder(corpus, audio_directory)
    catalog = PieceCatalog(corpus, finder, credit_lines)
    skipped_tracks = catalog.select_tracks(options.skip)
    is_included = ~corpus.tracks.isin(skipped_tracks).to_numpy()
    rows = np.flatnonzero(is_complete & is_included)
    tracks, labels = corpus.tracks.iloc[rows], space.labels[rows]
    piece_count = tracks.nunique()
    if problems := list(_find_problems(targets.index, space, piece_count, options, files)):
        raise InputError(*problems)
    selection = select_segments(
        space.targets,
        labels,
        tracks,
        metric=options.metric,
        independent=options.independent,
        controls=options.controls,
        runners_up=options.runners_up,
        seed=options.seed,
    )
    selection["row"] = selected_rows = rows[selection["row"]]
    times = read_segment_times(corpus)
    choices = _build_choices_table(selection, targets, corpus, space)
    row_columns = {"start": times.start, "end": times.end, "synthetic": corpus.is_synthetic}
    choices = choices.join(pd.DataFrame(row_columns).loc[selected_rows].reset_index(drop=True))
    if audio_directory and choices["start"][choices["condition"] != RUNNER_UP].hasnans:
        message = "The clips can't be cut, because their offsets in the pieces are unknown."
        remedy = "Give every row its start, in seconds."
        raise InputError(Problem(message, remedy, corpus.paths[0], column="start"))
    paths = [None if np.isnan(times.start[row]) else finder.find_file(row) for row in selected_rows]
    choices["path"] = pd.Series(paths, dtype=object)
    choices["credit"] = list(map(catalog.get_credit, selected_rows, paths, strict=True))

    notes = list(filter(None, [times.note]))
    if incomplete_count := int((~is_complete & is_included).sum()):
        segments = format_count(incomplete_count, "segment")
        notes.append(f"Left out for a missing label, or no taste at all: {segments}.")
    chance_distance = np.mean([cdist([target], labels).mean() for target in space.targets])
    inputs = [targets_file, *corpus_files, *filter(None, [credits_file])]
    return Matching(
        options=options,
        targets=targets,
        choices=choices,
        segment_count=len(rows),
        piece_count=piece_count,
        scale_description=space.explanation,
        chance_compatibility=float(space.compute_compatibility(chance_distance)),
        model_labelled_count=int(corpus.is_model_labelled.iloc[rows].sum()),
        skipped_tracks=skipped_tracks,
        may_end_early=not times.has_end_column,
        labeller_notes=_describe_labellers(corpus, rows),
        notes=notes,
        provenance=collect_provenance(inputs, options.seed),
    )


def _find_problems(
    names: pd.Index, space: TasteSpace, piece_count: int, options: MatchOptions, files: InputFiles
) -> Iterator[Problem]:
    """Yield the reasons why the targets `names` can't be matched among `piece_count` pieces."""
    targets_file, corpus_file = files
    condition_count = 1 + len(options.controls)
    track_count = len(names) * condition_count
    required_count = 1 if options.independent and not options.controls else track_count
    required_count = max(required_count, 2 if options.metric == "mahalanobis" else 1)
    if piece_count < required_count:
        required_text = format_count(required_count, "piece")
        message = f"This needs {required_text} of labelled music, and there are {piece_count}."
        remedy = "Add music, or use fewer targets or controls."
        remedy += "" if options.independent else " With --independent, targets may share a piece."
        yield Problem(message, remedy, corpus_file)
    limit = min(MAX_TRACKS // condition_count, _MAX_PAIRS // max(piece_count, 1))
    if len(names) > limit:
        yield Problem(f"There are {len(names):,} targets.", f"Use {limit:,} at most.", targets_file)
    if options.metric == "cosine" and len(zero_targets := names[~space.targets.any(axis=1)]):
        message = f"--metric cosine is undefined for {format_list(zero_targets)}: every taste is 0."
        yield Problem(message, "Remove it, or use another metric.", targets_file)
    control_names = {f"{name}-{condition}" for name in names for condition in options.controls}
    if collisions := format_list(name for name in names if name in control_names):
        message = f"A control would have the same name as the target {collisions}."
        yield Problem(message, "Rename that target.", targets_file)


def _build_choices_table(
    selection: pd.DataFrame, targets: pd.DataFrame, corpus: Corpus, space: TasteSpace
) -> pd.DataFrame:
    names = pd.Series(targets.index[selection["target"]])
    is_control = ~selection["condition"].isin(["matched", RUNNER_UP])
    target_values = space.targets[selection["target"]]
    source_values = space.labels[selection["row"]]
    distances = np.linalg.norm(target_values - source_values, axis=1)
    columns = {
        "track": names.mask(is_control, names + "-" + selection["condition"]),
        "source": corpus.tracks[selection["row"]].to_numpy(),
        "distance": selection["distance"],
        "compatibility": space.compute_compatibility(distances),
        "condition": selection["condition"],
        "target": names,
        "rank": selection["rank"],
    }
    choices, tastes = pd.DataFrame(columns), targets.columns.drop("label")
    choices["target_" + tastes] = target_values + space.minimum
    choices["source_" + tastes] = source_values + space.minimum
    return choices


def _describe_labellers(corpus: Corpus, rows: Array) -> list[str]:
    """Return each labeller's stored notes, prefixed by its tables unless it labelled all `rows`."""
    file_indices = corpus.origin["file"].iloc[rows]
    is_model_labelled = corpus.is_model_labelled.iloc[rows]
    files_by_note: dict[str, list[str]] = {}
    for index in file_indices[is_model_labelled].unique():
        labeller = read_table_settings(corpus.paths[index]).get("labeller")
        notes = labeller.get("notes") if isinstance(labeller, dict) else None
        if isinstance(notes, list):
            name = format_path(corpus.paths[index].name)
            files_by_note.setdefault(" ".join(map(str, notes)), []).append(name)
    return [
        note if len(names) == file_indices.nunique() else f"For {format_list(names)}: {note}"
        for note, names in files_by_note.items()
    ]
