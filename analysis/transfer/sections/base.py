"""The base class of a section, with its inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from analysis.core.progress import track_progress
from analysis.core.report import Block, Paragraph, Section
from analysis.core.results import Provenance
from analysis.transfer import samples
from analysis.transfer.held_out import HeldOutFits, fit_held_out
from analysis.transfer.overlap import Overlap
from analysis.transfer.resampling import TransferOptions
from analysis.transfer.tags import GenreTags


@dataclass(frozen=True)
class SectionInputs(TransferOptions):
    """Data and options for `compute_result`. Lists are ordered small corpus, large corpus.

    `disjoint` samples share no labelled track; `modelled` samples keep the shared tracks and,
    with `as_paper`, add key and tempo. `metadata` has the large corpus's cells by key of
    `tags.COLUMN_ALIASES`.
    """

    disjoint: list[samples.CorpusSample]
    modelled: list[samples.CorpusSample]
    large: samples.PreparedCorpus
    metadata: dict[str, pd.Series | None]
    genre_tags: GenreTags | None
    parts: list[str]

    @cached_property
    def held_out(self) -> HeldOutFits:
        return self._fit_held_out(self.disjoint)

    @cached_property
    def held_out_without_spectral(self) -> HeldOutFits:
        return self._fit_held_out([sample.drop_spectral_features() for sample in self.disjoint])

    def _fit_held_out(self, pair: list[samples.CorpusSample]) -> HeldOutFits:
        """Return no fits unless the default method runs a transfer test on enough features."""
        is_tested = not self.as_paper and {"correlation", "importance"} & set(self.parts)
        if not is_tested or len(pair[0].features) < samples.MIN_FEATURES:
            return {}
        tastes = samples.list_usable_tastes(*pair)
        steps = track_progress(tastes, len(tastes), "Predicting held-out tracks", self.progress)
        return {taste: {s.name: fit_held_out(s, taste, self) for s in pair} for taste in steps}


@dataclass(frozen=True)
class CorpusComparison:
    """Description of both corpora, and the computed `sections` in registry order."""

    method: str
    tastes: list[str]
    corpora: dict[str, samples.CorpusSummary]
    features: samples.FeatureSelection
    overlap: Overlap
    permutations: int
    provenance: Provenance
    sections: list[TransferSection]

    @property
    def as_paper(self) -> bool:
        return self.method == "paper"

    @property
    def unit(self) -> str:
        return "segment" if self.as_paper else "track"

    def list_sections[T](self, section_type: type[T]) -> list[T]:
        return [section for section in self.sections if isinstance(section, section_type)]

    def get_section[T](self, section_type: type[T]) -> T | None:
        """Return the section of `section_type`, or None if it was not selected or was skipped."""
        return next(iter(self.list_sections(section_type)), None)


class TransferSection:
    """One analysis. `compute_result` fills in the attributes that apply; all are optional."""

    # The `--only` value that selects the section. A section without one always runs.
    part: ClassVar[str] = ""
    # Report heading, and results.json entries, if `compute_result` raises NotEstimableError.
    title: ClassVar[str] = ""
    skipped_entries: ClassVar[dict[str, Any]] = {}

    def __init__(self, results: CorpusComparison) -> None:
        self.results = results
        # Dicts that several sections put under one key of results.json are merged.
        self.json_entries: dict[str, Any] = {}
        self.tables: dict[str, pd.DataFrame] = {}
        # The first of all sections' findings is the headline, which the caveats directly follow.
        self.findings: list[str] = []
        self.caveats: list[str] = []
        self.methods: list[str] = []
        # Lines at the start and at the end of the terminal summary.
        self.exclusions: list[str] = []
        self.summary_lines: list[str] = []
        # Results without spectral features, for the robustness section.
        self.ablation_blocks: list[Block] = []

    def compute_result(self, inputs: SectionInputs) -> None:
        """Run the analysis. `results.sections` has the earlier sections only."""

    def build_report_sections(self) -> list[Section]:
        """Return report sections. Import matplotlib lazily, so that `--no-report` skips it."""
        return []


class SkippedSection(TransferSection):
    """Placeholder for a `section` whose `compute_result` raised NotEstimableError with `reason`."""

    def __init__(self, section: TransferSection, reason: str) -> None:
        super().__init__(section.results)
        self.heading, self.reason = section.title, reason
        self.json_entries = section.skipped_entries | {"skipped": {self.heading.lower(): reason}}

    def build_report_sections(self) -> list[Section]:
        return [Section(self.heading, [Paragraph(f"Skipped. {self.reason}")])]
