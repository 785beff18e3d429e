"""Terminal summary and output directory of a power plan or a precision plan."""

from pathlib import Path

from analysis.core.progress import ProgressCallback, ignore_progress
from analysis.core.report import (
    build_finding_section,
    build_methods_section,
    build_provenance_section,
    write_report,
)
from analysis.core.results import stage_results, to_json_value
from analysis.power.planning import PowerPlan
from analysis.power.precision import PrecisionPlan
from analysis.power.precision_report import present_precision_plan
from analysis.power.report import Presentation, present_power_plan


def _present_plan(plan: PowerPlan | PrecisionPlan) -> Presentation:
    return present_power_plan(plan) if isinstance(plan, PowerPlan) else present_precision_plan(plan)


def format_summary(plan: PowerPlan | PrecisionPlan) -> str:
    presentation = _present_plan(plan)
    finding = presentation.finding
    lines = [f"{presentation.summary_title}: {presentation.subtitle}", *finding.cautions]
    lines += ["", finding.headline, *finding.details, *plan.notes, *presentation.summary_lines]
    return "\n".join(lines)


def write_plan(
    plan: PowerPlan | PrecisionPlan,
    out: Path | str,
    *,
    report: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> None:
    """Write results.json, the tables and, unless `report` is false, report.html and figures."""
    title, subtitle, finding, methods, tables, plan_sections, *_ = _present_plan(plan)
    data = {"finding": to_json_value(finding), **to_json_value(plan), "methods": methods}
    with stage_results(Path(out), "power", data, tables, plan.provenance.paths) as directory:
        if report:
            sections = [build_finding_section(finding, plan.notes), *plan_sections]
            sections += build_methods_section(methods), build_provenance_section(plan.provenance)
            write_report(
                directory, title=title, subtitle=subtitle, sections=sections, progress=progress
            )


# A public name for the same writer.
write_precision_plan = write_plan
