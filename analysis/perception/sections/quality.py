"""The participants: their answers to questions, and who was analysed, excluded or flagged."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from analysis.core import formatting
from analysis.core import quality_rules as rules
from analysis.core.formatting import NO_VALUE, format_count, format_list, format_path
from analysis.core.report import Block, Paragraph, TableBlock
from analysis.core.results import NOT_IN_JSON
from analysis.perception.flags import FlagCount, find_flags
from analysis.perception.participants import build_sample_table
from analysis.perception.rendering import Columns, format_full_list, tabulate_rows
from analysis.perception.results import AnalysisInputs, AnalysisSection, Results, Tables
from analysis.perception.selection import OUTCOME_PHRASES, SampleCounts, count_sample


def _format_answer(row: Mapping[str, Any]) -> str:
    if row["answer"]:
        return row["answer"]
    digits = 1 if row["min"] % 1 or row["max"] % 1 else 0
    mean, sd, median = (formatting.format_number(row[name], 1) for name in ("mean", "sd", "median"))
    bounds = formatting.format_interval(row["min"], row["max"], digits)
    return f"mean {mean}, SD {sd}, median {median}, range {bounds}"


class SampleSection(AnalysisSection):
    """`sample` masks possible free text. `unmasked_sample` quotes it, and is only in CSV."""

    title = "Sample"
    report_part = "participants"

    sample: pd.DataFrame
    unmasked_sample: pd.DataFrame = field(metadata=NOT_IN_JSON, repr=False)

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> SampleSection:
        build_table = partial(build_sample_table, inputs.study, inputs.participants)
        return cls(build_table(is_masked=True), build_table(is_masked=False))

    def build_tables(self, results: Results) -> Tables:
        return {"sample": self.unmasked_sample}

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        if (table := self.sample).empty:
            yield Paragraph("The source says nothing more about the listeners.")
            return
        columns: Columns = {
            "Question": lambda row: row["question"].replace("_", " "),
            "Answer": _format_answer,
            "n": "n",
            "%": "percent",
        }
        caption = f"The {results.n_participants:,} analysed"
        yield tabulate_rows(caption, table, columns, text_columns=["Answer"], is_collapsed=False)


# The flags whose definitions do not contain their names.
_NAMED_FLAGS = rules.IDENTICAL_RATINGS, rules.STRAIGHT_LINING, rules.SPEEDING, rules.SHORT_LISTENING


@dataclass(frozen=True)
class Quality:
    """`checks` names the flags for which the source has data; `flag_counts` has a row for each.

    `left_out` and `flags` have a row per participant and cause, so they are written only as CSV.
    """

    sample: SampleCounts
    not_exported: dict[str, int]
    checks: list[str]
    flag_counts: list[FlagCount]
    n_flagged: int
    left_out: pd.DataFrame = field(metadata=NOT_IN_JSON)
    flags: pd.DataFrame = field(metadata=NOT_IN_JSON)


def _format_flag(flag: str) -> str:
    return "straight-lining" if flag == rules.STRAIGHT_LINING else flag.replace("_", " ")


def _capitalize_first_letter(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]


def _format_listeners(counts: SampleCounts) -> str:
    """Return the analysed count, as in "50 listeners" or "1 real and 49 simulated listeners"."""
    real_count = counts.analysed - counts.simulated
    if not counts.simulated:
        return format_count(real_count, "listener")
    simulated = format_count(counts.simulated, "simulated listener")
    return f"{real_count:,} real and {simulated}" if real_count else simulated


def describe_sample(counts: SampleCounts) -> Iterable[str]:
    """Yield the methods sentences that lead from `counts.started` to `counts.analysed`."""
    if counts.test_responses:
        yield f"We removed {format_count(counts.test_responses, 'preview, test or spam response')}."
    origin = "who began the study" if counts.covers_everyone else "in the data"
    if counts.started == counts.analysed:
        yield f"No participant {origin} was left out."
        return
    participants = format_count(counts.started, "participant")
    if counts.simulated:
        participants += " (simulated ones included)"
    clauses = [
        f"{count:,} {OUTCOME_PHRASES[outcome][count != 1]}"
        for outcome, count in counts.not_analysed.items()
    ]
    if excluded_count := sum(counts.excluded.values()):
        causes = ", ".join(f"{count:,} {cause}" for cause, count in counts.excluded.items())
        detail = f"({causes})" if len(counts.excluded) > 1 else next(iter(counts.excluded))
        verb = "was" if excluded_count == 1 else "were"
        clauses.append(f"{excluded_count:,} {verb} excluded {detail}")
    yield f"Of the {participants} {origin}, {format_list(clauses)}, leaving {counts.analysed:,}."


def describe_read_options(results: Results) -> Iterable[str]:
    """Name each option that selected or recoded the ratings."""
    options = results.options.read_options
    if patterns := format_full_list(options.tracks):
        yield f"Only the tracks matching {patterns} were selected."
    if patterns := format_full_list(options.skip_tracks):
        yield f"The tracks matching {patterns} were skipped."
    if tracks := results.omitted_tracks:
        yield f"This left out {format_count(len(tracks), 'track')}: {format_list(tracks, 100)}."
    if options.survey and options.survey in results.provenance.paths:
        yield f"The table was read by the script {format_path(options.survey.name)}."
    if scales := format_full_list(options.scale_order):
        yield f"The scales were given in the order {scales}."
    if options.rating_range:
        low, high = options.rating_range
        yield f"The rating scale was declared to run from {low:g} to {high:g}."
    if options.choice_values:
        yield f"Stored choices were read as {options.choice_values}."
    if codes := format_full_list(options.missing_values):
        yield f"Values of {codes} were read as missing."
    if options.targets:
        yield f"Targets were read from {format_path(options.targets.name)}."


def _build_counts_block(counts: SampleCounts) -> TableBlock:
    rows = [("Began the study" if counts.covers_everyone else "In the data", counts.started)]
    for outcome, count in counts.not_analysed.items():
        rows.append((_capitalize_first_letter(OUTCOME_PHRASES[outcome][1]), count))
    rows += [(f"Excluded {cause}", count) for cause, count in counts.excluded.items()]
    simulated = f" ({counts.simulated:,} simulated)" if counts.simulated else ""
    rows.append((f"Analysed{simulated}", counts.analysed))
    cells = [[label, f"{count:,}"] for label, count in rows]
    return TableBlock("Who was analysed", ["Participants", "n"], cells, is_collapsed=False)


class QualitySection(AnalysisSection):
    title = "Data quality"
    report_part = "participants"
    summary_part = "participants"

    quality: Quality

    @classmethod
    def compute_result(cls, inputs: AnalysisInputs, results: Results) -> QualitySection:
        study = inputs.study
        # The site's flags also span all conditions.
        flags, flag_counts = find_flags(study, inputs.all_condition_ratings, inputs.options.flag)
        quality = Quality(
            sample=count_sample(study, inputs.ratings, inputs.left_out),
            not_exported=study.facts.not_exported if study.facts else {},
            checks=[row.flag for row in flag_counts],
            flag_counts=flag_counts,
            n_flagged=flags["participant"].nunique(),
            left_out=inputs.left_out,
            flags=flags,
        )
        return cls(quality)

    def build_tables(self, results: Results) -> Tables:
        return {"left_out": self.quality.left_out, "flags": self.quality.flags}

    def describe_left_out(self) -> list[str]:
        """Return the report's note under the finding, if any participant was left out."""
        count = self.quality.sample.started - self.quality.sample.analysed
        participants = format_count(count, "participant")
        return [f"Left out: {participants}, counted by reason under {self.title}."] if count else []

    def describe_methods(self, results: Results) -> Iterable[str]:
        quality = self.quality
        track_noun = "synthetic track" if results.synthetic_audio else "track"
        yield from describe_sample(quality.sample)
        yield (
            f"We analysed {format_count(results.n_ratings, 'rating')} by "
            f"{_format_listeners(quality.sample)} of {format_count(results.n_tracks, track_noun)}"
            f"{' in the matched condition' * results.has_conditions} on "
            f"{format_count(len(results.scales), 'scale')} ({format_full_list(results.scales)})"
            f"{results.range_phrase}."
        )
        if results.study.blocks:
            yield from results.study.blocks.describe_selection()
        if raised_flags := [row for row in quality.flag_counts if row.n]:
            clauses = "; ".join(
                f"{row.n:,} {row.definition}"
                + f" ({_format_flag(row.flag)})" * (row.flag in _NAMED_FLAGS)
                for row in raised_flags
            )
            has_overlap = sum(row.n for row in raised_flags) > quality.n_flagged
            note = ", counted under each flag that applies" * has_overlap
            listeners = format_count(quality.n_flagged, "listener")
            yield f"We flagged but kept {listeners}{note}: {clauses}."
        yield from describe_read_options(results)

    def format_summary(self, results: Results) -> Iterable[str]:
        quality = self.quality
        if quality.sample.has_omissions:
            reference = " See left_out.csv." if len(quality.left_out) else ""
            yield " ".join(describe_sample(quality.sample)) + reference
        if quality.n_flagged:
            yield f"Flagged and kept: {quality.n_flagged:,}. See flags.csv."

    def build_report_blocks(self, results: Results) -> Iterable[Block]:
        quality, counts = self.quality, self.quality.sample
        if counts.started > counts.analysed:
            yield _build_counts_block(counts)
        else:
            yield Paragraph("No participant was left out.")
        if counts.test_responses:
            responses = format_count(counts.test_responses, "preview, test or spam response")
            yield Paragraph(f"Removed first, and not counted as participants: {responses}.")
        checks = [(row.flag, f"{row.n:,}", f"{row.definition}.") for row in quality.flag_counts]
        # These two apply to every study, so the report states when the source lacks their data.
        for flag in (rules.SPEEDING, rules.SHORT_LISTENING):
            if flag not in quality.checks:
                checks.append((flag, NO_VALUE, "Not recorded in this source."))
        rows = [
            [_capitalize_first_letter(_format_flag(flag)), count, _capitalize_first_letter(rule)]
            for flag, count, rule in checks
        ]
        listeners = format_count(quality.n_flagged, "listener")
        yield Paragraph(f"Flagged and kept: {listeners}. A flag removes nobody.")
        yield TableBlock("The checks", ["Flag", "n", "Rule"], rows, ["Rule"], is_collapsed=False)
        note = "This report names no participant. left_out.csv and flags.csv list them."
        yield Paragraph(note, "aside")
