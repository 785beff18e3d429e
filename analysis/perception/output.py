"""Assemble the sections into results.json, CSV tables, the report and the printed summary."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from analysis.core import report as reporting
from analysis.core.inference import Unavailable
from analysis.core.progress import ProgressCallback, ignore_progress
from analysis.core.report import Paragraph, Section
from analysis.core.results import Provenance, fill_missing_fields, stage_results, to_json_value
from analysis.perception.results import ReportPart, Results, SummaryPart, Tables
from analysis.perception.sections.comparison import SlopeDifference
from analysis.perception.sections.quality import QualitySection
from analysis.perception.statistics.alignment import DistanceTest, MantelTest, ProcrustesTest
from analysis.perception.statistics.slopes import Slope

# The key order of results.json, after the counts and notes. Keys of other sections follow these.
_KEY_ORDER = (
    *("permutation", "mantel", "procrustes", "mixed_model", "pooled_slope", "intervals"),
    *("other_distances", "tracks", "reliability", "noise_ceiling", "quality", "sensitivity"),
    *("loudness", "conditions", "sample", "profiles", "distributions", "provenance", "groups"),
    *("omitted_tracks", "comparison", "slope_differences"),
)
_MAIN_TESTS = {"permutation": DistanceTest, "mantel": MantelTest, "procrustes": ProcrustesTest}


def _list_provenances(results: Results) -> list[Provenance]:
    return [study.provenance for study in (results, results.compared_results) if study]


def _serialize_fields(results: Results) -> dict[str, Any]:
    data, section_data = to_json_value(results), to_json_value(results.section_fields)
    leading_keys = [key for key in data if key not in _KEY_ORDER]
    data |= section_data
    return {key: data[key] for key in (*leading_keys, *_KEY_ORDER, *section_data)}


def serialize_results(results: Results) -> dict[str, Any]:
    """Return the content of results.json. Unavailable main tests keep their keys, as nulls."""
    data = _serialize_fields(results)
    data |= {key: fill_missing_fields(data[key], test) for key, test in _MAIN_TESTS.items()}
    for key, test in (("mixed_model", Slope), ("slope_differences", SlopeDifference)):
        for scale, estimate in (data[key] or {}).items():
            data[key][scale] = fill_missing_fields(estimate, test)
    if results.compared_results:
        data["comparison"]["other"] = _serialize_fields(results.compared_results)
    return {"finding": to_json_value(results.finding), **data, "methods": results.methods}


def build_tables(results: Results) -> Tables:
    """Return every section's CSV tables, by file stem."""
    tables = (section.build_tables(results).items() for section in results.computed_sections)
    return dict(itertools.chain.from_iterable(tables))


def build_report_sections(results: Results) -> Iterable[Section]:
    notes = results.notes + results.get_section(QualitySection).describe_left_out()
    yield reporting.build_finding_section(results.finding, notes)
    parts = get_args(ReportPart)
    for section_type in sorted(results.sections, key=lambda cls: parts.index(cls.report_part)):
        if isinstance(section := results.sections[section_type], Unavailable):
            yield Section(section_type.title, [Paragraph(section.reason)])
        elif section:
            yield Section(section.title, list(section.build_report_blocks(results)))
    yield reporting.build_methods_section(results.methods)
    yield reporting.build_provenance_section(*_list_provenances(results))


def format_summary(results: Results) -> str:
    """Return the text that `seasoning analyze` prints."""
    unavailable_lines: list[str] = []
    parts: dict[SummaryPart, list[str]] = {part: [] for part in get_args(SummaryPart)}
    for section in results.computed_sections:
        parts[section.summary_part] += section.format_summary(results)
        unavailable_lines += section.describe_unavailable(results)
    paragraphs = [
        [f"{results.title}: {results.size_phrase}", *results.finding.cautions],
        [results.finding.headline, *results.finding.details],
        parts["estimates"],
        parts["repeats"],
        unavailable_lines + results.notes + parts["participants"],
    ]
    return re.sub("\n{3,}", "\n\n", "\n\n".join(map("\n".join, paragraphs))).strip()


def write_results(
    results: Results,
    out: Path | str,
    *,
    report: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Write results.json and the tables to the directory `out`; with `report`, also report.html."""
    input_paths = [path for provenance in _list_provenances(results) for path in provenance.paths]
    data, tables = serialize_results(results), build_tables(results)
    with stage_results(Path(out), "analyze", data, tables, input_paths) as staging_directory:
        if report:
            reporting.write_report(
                staging_directory,
                title=results.title,
                subtitle=results.size_phrase,
                sections=build_report_sections(results),
                progress=progress,
            )
