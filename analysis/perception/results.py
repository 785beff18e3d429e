"""The section interface: a section's inputs, its base class, and the `Results` of all sections."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, dataclass_transform

import pandas as pd

from analysis.core.formatting import format_count
from analysis.core.inference import Array, Unavailable, try_estimate
from analysis.core.progress import ProgressCallback
from analysis.core.report import Block
from analysis.core.results import NOT_IN_JSON, Finding, Provenance
from analysis.perception.participants import build_group_masks, find_question_header
from analysis.perception.ratings import PairedProfiles, Ratings, build_paired_profiles
from analysis.perception.selection import select_ratings
from analysis.perception.statistics import bootstrap
from analysis.perception.statistics.alignment import generate_permutations
from analysis.perception.statistics.descriptives import build_distribution_table
from analysis.perception.study import RatingDataset, ReadOptions


@dataclass(frozen=True)
class AnalysisOptions:
    """Options of `analyze`. `by` and `flag` hold the values of --by and --flag."""

    read_options: ReadOptions
    permutations: int
    seed: int
    by: Sequence[str] = ()
    flag: Sequence[str] = ()
    include_sensitivity: bool = True


class AnalysisInputs:
    """A study after participant selection. Each cached property is computed on first use.

    ratings                the included participants' ratings of the main tracks
    all_condition_ratings  their ratings of the tracks in every condition
    left_out               participant, reason
    """

    def __init__(
        self, study: RatingDataset, options: AnalysisOptions, progress: ProgressCallback
    ) -> None:
        self.study, self.options, self.progress = study, options, progress
        self.ratings, self.all_condition_ratings, self.left_out = select_ratings(study)
        self.participants = pd.Index(self.ratings.participants)

    @cached_property
    def group_masks(self) -> dict[str, dict[str, Array]]:
        """A mask over `participants` for each group of each --by column."""
        headers = [find_question_header(self.study, name, "--by") for name in self.options.by]
        return {name: build_group_masks(self.study, name, self.participants) for name in headers}

    @cached_property
    def profiles(self) -> PairedProfiles | Unavailable:
        return try_estimate(build_paired_profiles, self.ratings.cells, self.study.targets)

    @cached_property
    def track_permutations(self) -> Array:
        """The permutations of the tracks in `profiles`, shared by all permutation tests."""
        track_count = len(self.profiles.tracks) if isinstance(self.profiles, PairedProfiles) else 0
        return generate_permutations(track_count, self.options.permutations, self.options.seed)

    @cached_property
    def bootstrap_errors(self) -> Array | Unavailable:
        resample_count, seed = bootstrap.RESAMPLES, self.options.seed
        return try_estimate(bootstrap.compute_resampling_errors, self.ratings, resample_count, seed)

    def try_estimator[T](self, estimator: Callable[[PairedProfiles], T]) -> T | Unavailable:
        """Apply `estimator` to `profiles`, or return the reason why either is unavailable."""
        profiles = self.profiles
        return profiles if isinstance(profiles, Unavailable) else try_estimate(estimator, profiles)


# The parts of the report and of the summary, in order. Within a part, registry order applies.
ReportPart = Literal["effects", "tests", "descriptives", "checks", "participants"]
SummaryPart = Literal["estimates", "repeats", "participants"]
Tables = dict[str, pd.DataFrame]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
@dataclass(frozen=True)
class AnalysisSection(ABC):
    """One analysis: its result, and its contribution to every output.

    Every subclass becomes a frozen dataclass. Each field is an attribute of `Results` and a key of
    results.json, unless its metadata is NOT_IN_JSON. Only `compute_result` is required.

    title  the heading above the blocks of `build_report_blocks`
    notes  sentences to append to `Results.notes`
    """

    title: ClassVar[str] = ""
    report_part: ClassVar[ReportPart] = "effects"
    summary_part: ClassVar[SummaryPart] = "estimates"
    notes: Sequence[str] = field(default=(), kw_only=True, metadata=NOT_IN_JSON)

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True)(cls)

    @classmethod
    def is_applicable(cls, inputs: AnalysisInputs, results: Results) -> bool:
        """Return False to omit the section from all text and tables. Its fields are then None."""
        return True

    @classmethod
    @abstractmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> Self:
        """Run the analysis. `results` holds only the sections registered before this one.

        On `NotEstimableError`, every field is `Unavailable` and the report gives the reason.
        """

    def build_tables(self, results: Results) -> Tables:
        """Return CSV tables by file stem, which must differ from those of an export's files.

        The default is a table for each field that is a frame.
        """
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, pd.DataFrame)}

    def build_headlines(self, results: Results) -> Iterable[str]:
        """Return sentences for the finding's headline."""
        return []

    def describe_findings(self, results: Results) -> Iterable[str]:
        """Return items for the finding's details."""
        return []

    def describe_methods(self, results: Results) -> Iterable[str]:
        """Return sentences for the methods paragraph, on only the tests that were run."""
        return []

    def describe_unavailable(self, results: Results) -> Iterable[str]:
        """Return summary lines with the reason for each main result that is `Unavailable`."""
        return []

    def format_summary(self, results: Results) -> Iterable[str]:
        """Return lines for `summary_part` of the printed summary."""
        return []

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        """Return the report section's blocks. Import matplotlib here, not at module level."""
        return []


@dataclass(frozen=True)
class Results:
    """The result of `analyze`. Each section's fields are also attributes, as in results.json.

    A value that the data cannot give is `Unavailable`; one that does not apply is None. If
    `has_conditions`, the counts and all sections except `conditions` describe the matched tracks.

    omitted_tracks    rated tracks that --tracks or --skip-tracks removed
    compared_results  the results of the --compare study
    sections          by class, in registry order: the instance, `Unavailable` or None
    """

    title: str
    slug: str | None
    simulated_participants: int
    synthetic_audio: bool
    n_participants: int
    n_tracks: int
    n_ratings: int
    scales: list[str]
    rating_range: tuple[float, float]
    has_targets: bool
    notes: list[str]
    provenance: Provenance
    omitted_tracks: list[str]
    has_conditions: bool = field(metadata=NOT_IN_JSON)
    study: RatingDataset = field(metadata=NOT_IN_JSON, repr=False)
    track_labels: pd.Series = field(metadata=NOT_IN_JSON, repr=False)
    ratings: Ratings = field(metadata=NOT_IN_JSON, repr=False)
    options: AnalysisOptions = field(metadata=NOT_IN_JSON, repr=False)
    compared_results: Results | None = field(metadata=NOT_IN_JSON, repr=False)
    sections: Mapping[type[AnalysisSection], Any] = field(metadata=NOT_IN_JSON)

    def __getattr__(self, name: str) -> Any:
        # pickle and copy look up special methods before the instance has any fields.
        if name.startswith("__") or name not in self.section_fields:
            raise AttributeError(f"Results has no attribute {name!r}")
        return self.section_fields[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.section_fields]

    def get_section[S: AnalysisSection](self, section_type: type[S]) -> S:
        """Return the instance of `section_type`, which must have been computed."""
        return self.sections[section_type]

    @property
    def computed_sections(self) -> list[AnalysisSection]:
        return [item for item in self.sections.values() if isinstance(item, AnalysisSection)]

    @cached_property
    def section_fields(self) -> dict[str, Any]:
        """Each section's fields. All fields of an `Unavailable` or None section have that value."""
        return {
            section_field.name: getattr(section, section_field.name, section)
            for section_type, section in self.sections.items()
            for section_field in fields(section_type)
            if section_field.metadata != NOT_IN_JSON
        }

    @cached_property
    def finding(self) -> Finding:
        sections = self.computed_sections
        headline = " ".join(text for section in sections for text in section.build_headlines(self))
        details = [text for section in sections for text in section.describe_findings(self)]
        return Finding(headline, details, list(self._describe_cautions()))

    @cached_property
    def methods(self) -> str:
        """The methods paragraph."""
        sections = self.computed_sections
        sentences = [text for section in sections for text in section.describe_methods(self)]
        version = self.provenance.versions["sonic-seasoning"]
        sentences.append(f"Analyses used Sonic Seasoning {version} (seed {self.provenance.seed}).")
        return " ".join(sentences)

    @property
    def size_phrase(self) -> str:
        """The counts, and the slug, which distinguishes a pilot from a study of the same title."""
        condition = " in the matched condition" * self.has_conditions
        return (
            f"{format_count(self.n_participants, 'listener')}, "
            f"{format_count(self.n_tracks, 'track')}{condition}, "
            f"{format_count(len(self.scales), 'scale')}, {format_count(self.n_ratings, 'rating')}"
            f"{f' (study: {self.slug})' if self.slug else ''}"
        )

    @cached_property
    def range_phrase(self) -> str:
        """As in " from 1 to 7", or empty if an end is unused: most tables declare no range."""
        low, high = self.rating_range
        counts = build_distribution_table(self.ratings, low, high).groupby("rating")["n"].sum()
        return f" from {low:g} to {high:g}" if counts.iloc[[0, -1]].all() else ""

    def _describe_cautions(self) -> Iterable[str]:
        listeners = format_count(self.n_participants, "listener")
        if self.simulated_participants:
            yield (
                f"Simulated data: {self.simulated_participants:,} of the {listeners} are "
                "simulated, not people. This shows how the analysis works and is not evidence."
            )
        if self.synthetic_audio:
            yield "The audio is synthetic: the clips were generated, not recorded."
        yield from self.study.describe_cautions()
        if self.n_participants < bootstrap.MIN_LISTENERS:
            yield f"With only {listeners}, nothing here says how other people hear these tracks."
        if compared := self.compared_results:
            yield from (f"In the compared study: {text}" for text in compared.finding.cautions)
