"""The `export` and `payments` commands."""

from pathlib import Path
from typing import Any

import click

from analysis.commands.options import PATH
from analysis.core.formatting import format_count
from analysis.core.output import OutputCommand, identify_by_prefix, stage_output_file
from analysis.core.progress import display_progress
from study_app.commands.site import define_study_command

_PAYMENTS_COMMAND = OutputCommand(
    "payments", identify_by_prefix(b"recruiter_id,outcome,minutes,failed_checks\r\n")
)


@define_study_command("export")
@click.option(
    "--out", metavar="DIR", required=True, type=PATH, help="A directory, or a .xlsx or .zip file."
)
@click.option("--all", "everyone", is_flag=True, help="Add the unfinished and the excluded.")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "zip", "xlsx", "psytoolkit"], case_sensitive=False),
    help="CSV files, a zip of them, one workbook, or the CSV files with PsyToolkit's data.csv.  "
    "[default: csv, or as --out ends]",
)
@click.option(
    "--headers",
    type=click.Choice(["colon", "underscore", "bare"]),
    help="In data.csv: age:1, age_1 or age.  [default: as imported, or underscore]",
)
def export_study(slug: str, out: Path, **options: Any) -> None:
    """Write a study's ratings, participants, tracks and codebook.

    Example: seasoning export my-study --out my-export
    """
    if options["headers"] and options["file_format"] != "psytoolkit":
        raise click.UsageError("--headers requires --format psytoolkit.")
    from study_app.export import write_export

    with display_progress() as progress:
        participant_count = write_export(slug, out, progress=progress, **options)
    click.echo(f"Wrote {format_count(participant_count, 'participant')} to {out}.")


@define_study_command("payments")
@click.option("--out", "file", metavar="FILE", required=True, type=PATH, help="Where to write.")
def export_payments(slug: str, file: Path) -> None:
    """Write each recruiter ID's outcome, minutes and failed checks.

    Visitors who decline consent are not stored, so they have no row.

    Example: seasoning payments my-study --out payments.csv
    """
    from study_app.export.files import write_payments

    with stage_output_file(file, _PAYMENTS_COMMAND) as path, path.open("wb") as stream:
        write_payments(slug, stream)
    click.echo(f"Wrote {file}. It omits visitors who declined consent, who are not stored.")
