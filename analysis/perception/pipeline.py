"""Read a study and compute every registered section."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis.core.formatting import format_list
from analysis.core.inference import try_estimate
from analysis.core.progress import ProgressCallback, ignore_progress
from analysis.core.results import collect_provenance
from analysis.perception import sections
from analysis.perception.participants import count_simulated_participants
from analysis.perception.results import AnalysisInputs, AnalysisOptions, Results
from analysis.perception.selection import find_main_tracks
from analysis.perception.sources import read_study
from analysis.perception.statistics import alignment
from analysis.perception.study import ReadOptions

DEFAULT_SEED = 1


def analyze(
    source: Path | str,
    *,
    targets: Path | str | None = None,
    survey: Path | str | None = None,
    scale_order: Sequence[str] = (),
    rating_range: tuple[float, float] | None = None,
    tracks: Sequence[str] = (),
    skip_tracks: Sequence[str] = (),
    choice_values: str | None = None,
    missing_values: Sequence[str] = (),
    block: str | Sequence[str] = (),
    by: Sequence[str] = (),
    flag: Sequence[str] = (),
    compare: Path | str | None = None,
    compare_targets: Path | str | None = None,
    compare_scale_order: Sequence[str] = (),
    permutations: int = alignment.PERMUTATIONS,
    seed: int = DEFAULT_SEED,
    progress: ProgressCallback = ignore_progress,
) -> Results:
    """Analyse an export directory or workbook, a long table or a wide PsyToolkit table.

    The arguments are the options of `seasoning analyze`. Bad input raises `InputError`.
    Nothing is written: pass the results to `write_results`.
    """
    read_options = ReadOptions(
        Path(targets) if targets else None,
        tuple(scale_order),
        rating_range,
        tuple(tracks),
        tuple(skip_tracks),
        Path(survey) if survey else None,
        choice_values=choice_values,
        missing_values=tuple(missing_values),
        block=(block,) if isinstance(block, str) else tuple(block),
    )
    progress("Reading", 0, 1)
    study, compared_results = read_study(Path(source), read_options), None
    options = AnalysisOptions(read_options, permutations, seed, tuple(by), tuple(flag))
    inputs = AnalysisInputs(study, options, progress)
    if compare:
        read_options = replace(
            read_options,
            targets=Path(compare_targets) if compare_targets else None,
            scale_order=tuple(compare_scale_order or scale_order),
            survey=None if compare_scale_order else read_options.survey,
            is_block_optional=True,
        )
        compared_study = read_study(Path(compare), read_options, study)
        options = AnalysisOptions(read_options, permutations, seed, include_sensitivity=False)
        compared_results = run_sections(AnalysisInputs(compared_study, options, progress))
    return run_sections(inputs, compared_results)


def run_sections(inputs: AnalysisInputs, compared_results: Results | None = None) -> Results:
    """Compute the applicable sections of `sections.SECTIONS`, in order."""
    study, ratings = inputs.study, inputs.ratings
    results = Results(
        title=study.title,
        slug=study.facts.slug if study.facts else None,
        simulated_participants=count_simulated_participants(study, ratings),
        synthetic_audio=bool(study.facts and study.facts.synthetic_audio),
        n_participants=len(ratings.participants),
        n_tracks=int(ratings.rated_tracks.sum()),
        n_ratings=len(ratings.value),
        scales=list(ratings.scales),
        rating_range=study.rating_range,
        has_targets=bool(np.isfinite(study.targets).any()),
        notes=study.notes,
        provenance=collect_provenance(study.files, inputs.options.seed),
        omitted_tracks=study.omitted_tracks,
        has_conditions=not find_main_tracks(study).all(),
        study=study,
        track_labels=study.tracks["label"][ratings.rated_tracks],
        ratings=ratings,
        options=inputs.options,
        compared_results=compared_results,
        sections={},
    )
    for index, section_type in enumerate(sections.SECTIONS):
        section = None
        if section_type.is_applicable(inputs, results):
            inputs.progress(section_type.title, index, len(sections.SECTIONS))
            section = try_estimate(section_type.compute_result, inputs, results)
        results = replace(results, sections={**results.sections, section_type: section})
    notes = [note for section in results.computed_sections for note in section.notes]
    if tracks := format_list(study.silent_tracks, 100):
        notes.append(f"Trials without audio were analysed as tracks: {tracks}.")
    return replace(results, notes=study.notes + notes)
