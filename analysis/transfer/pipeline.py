"""Read and prepare two corpora, and compute the selected sections."""

from collections.abc import Collection, Sequence
from pathlib import Path

from analysis.core.corpus import Corpus, Paths, read_corpus
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_list
from analysis.core.inference import NotEstimableError
from analysis.core.names import canonicalize_name
from analysis.core.progress import ProgressCallback, ignore_progress, track_progress
from analysis.core.results import collect_provenance
from analysis.transfer import samples, tags
from analysis.transfer.overlap import separate_corpora
from analysis.transfer.results import TransferResults
from analysis.transfer.sections import PARTS, SECTIONS
from analysis.transfer.sections.base import SectionInputs, SkippedSection

METHODS = ("default", "paper")


def transfer(
    small: Paths,
    large: Paths,
    *,
    genres: str | Path | None = None,
    method: str = "default",
    only: Collection[str] = PARTS,
    track_columns: Sequence[str] = (),
    row_per_track: Collection[str] = (),
    permutations: int = 1999,
    seed: int = 1,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> TransferResults:
    """Compare the `small` corpus with the `large` one, each given as one file or several.

    `genres` is the path of FMA's genres.csv. `row_per_track` names the corpora, "small" or
    "large", that have no track column and one track per row. Invalid input raises InputError.
    """
    parts, as_paper = _validate_choices(method, only), method == "paper"
    files = {"small": small, "large": large}
    corpora = _read_corpora(files, track_columns, row_per_track, progress)
    features = samples.select_shared_features(*corpora, as_paper=as_paper)
    tastes = samples.list_tastes(*corpora)
    prepared = [
        samples.prepare_corpus(name, corpus, features.compared, tastes, as_paper=as_paper)
        for name, corpus in zip(files, corpora, strict=True)
    ]
    modelled = [corpus.sample for corpus in prepared]
    if as_paper:
        modelled = samples.add_key_and_tempo(corpora, prepared)
    disjoint, overlap = separate_corpora(corpora, prepared, as_paper=as_paper, seed=seed)
    if not samples.list_usable_tastes(*disjoint):
        failures = samples.find_unusable_tastes(*disjoint).values()
        reasons = " ".join(failure.reason for failure in failures)
        if any(overlap.removed.values()):
            reasons += f" Each track that is in both ({overlap.tracks:,}) counts for only one."
        message = f"No taste can be compared with {corpora[0].paths[0].name}. {reasons}"
        raise InputError(Problem(message, "Label more tracks.", corpora[1].paths[0]))

    tree_path = Path(genres) if genres and "text" in parts else None
    input_paths = [*corpora[0].paths, *corpora[1].paths, *([tree_path] if tree_path else [])]
    kinds = tags.COLUMN_ALIASES if "text" in parts else {}
    metadata = {kind: tags.find_metadata_column(corpora[1], kind) for kind in kinds}
    del corpora  # Releases the tables' memory before the sections run.
    inputs = SectionInputs(
        disjoint=disjoint,
        modelled=modelled,
        large=prepared[1],
        metadata=metadata,
        genre_tags=tags.read_genres(metadata.get("genre"), prepared[1].sample_rows, tree_path),
        parts=parts,
        as_paper=as_paper,
        permutations=permutations,
        seed=seed,
        jobs=jobs,
        progress=progress,
    )
    summaries = {corpus.sample.name: corpus.summary for corpus in prepared}
    description = method, tastes, summaries, features, overlap, permutations
    results = TransferResults(*description, collect_provenance(input_paths, seed), sections=[])
    for section in (section_type(results) for section_type in SECTIONS):
        if not section.part or section.part in parts:
            try:
                section.compute_result(inputs)
            except NotEstimableError as error:
                section = SkippedSection(section, str(error))
            results.sections.append(section)
    return results


def _validate_choices(method: str, only: Collection[str]) -> list[str]:
    """Return the parts that `only` selects. Raise InputError for an unknown `method` or part."""
    parts = [only] if isinstance(only, str) else list(only)
    problems = [
        Problem(f'There is no {kind} "{name}".', f"Choose from {format_list(choices)}.")
        for kind, names, choices in (("method", [method], METHODS), ("analysis", parts, PARTS))
        for name in names
        if name not in choices
    ]
    if problems:
        raise InputError(*problems)
    return parts or list(PARTS)


def _read_corpora(
    files: dict[str, Paths],
    track_columns: Sequence[str],
    row_per_track: Collection[str],
    progress: ProgressCallback,
) -> list[Corpus]:
    corpora, problems = [], list[Problem]()
    for name, paths in track_progress(files.items(), len(files), "Reading the corpora", progress):
        remedy = f"Name it with --track-column NAME, or add --row-per-track {name}"
        try:
            corpus = read_corpus(
                paths,
                need=("features", "labels"),
                track_columns=track_columns,
                row_per_track=name in row_per_track,
                track_remedy=f"{remedy} if every row is a different track.",
            )
            corpora.append(corpus)
        except InputError as error:
            problems += error.problems
    headers = {canonicalize_name(header) for corpus in corpora for header in corpus.track_headers}
    unused_columns = [name for name in track_columns if canonicalize_name(name) not in headers]
    if unused_columns and not problems:
        message = f"No table takes its tracks from a column {format_list(unused_columns)}."
        problems.append(Problem(message, "Check --track-column.", corpora[1].paths[0]))
    if problems:
        raise InputError(*problems)
    return corpora
