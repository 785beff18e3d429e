"""The public result of a transfer analysis, and its output directory."""

from pathlib import Path
from typing import Any

from analysis.core.progress import ProgressCallback, ignore_progress
from analysis.core.report import (
    build_finding_section,
    build_methods_section,
    build_provenance_section,
    write_report,
)
from analysis.core.results import stage_results, to_json_value
from analysis.transfer import findings
from analysis.transfer.sections.base import CorpusComparison
from analysis.transfer.sections.correlation import Correlations


class TransferResults(CorpusComparison):
    """`get_section` returns the result of any analysis, by its class in `sections`."""

    @property
    def correlations(self) -> Correlations | None:
        return self.get_section(Correlations)


def write_results(
    results: TransferResults,
    out: Path | str,
    *,
    report: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Write results.json, the tables and, unless `report` is false, report.html and figures."""
    finding, methods = findings.build_finding(results), findings.describe_methods(results)
    data: dict[str, Any] = {"finding": finding}
    for name in ("method", "tastes", "corpora", "features", "overlap", "permutations"):
        data[name] = getattr(results, name)
    data["rows_in_both"] = results.overlap.identical_rows
    tables = {}
    for section in results.sections:
        tables.update({name: table for name, table in section.tables.items() if len(table)})
        for key, entry in section.json_entries.items():
            data[key] = data[key] | entry if key in data else entry
    data = to_json_value(data | {"methods": methods, "provenance": results.provenance})
    with stage_results(Path(out), "transfer", data, tables, results.provenance.paths) as directory:
        if report:
            sections = [build_finding_section(finding)]
            for section in results.sections:
                sections += section.build_report_sections()
            sections += build_methods_section(methods), build_provenance_section(results.provenance)
            title, subtitle = findings.TITLE, findings.describe_corpora(results)
            write_report(
                directory, title=title, subtitle=subtitle, sections=sections, progress=progress
            )
