"""The command that builds and serves the demo."""

import secrets
import shutil
import tempfile
import textwrap
from pathlib import Path

import click

from analysis.core.errors import InputError, Problem
from study_app.commands.template_option import TEMPLATE_EPILOG, TEMPLATE_LIST, add_template_option

SLUG = ACCOUNT = "demo"
SIMULATED_PARTICIPANT_COUNT = 49
# A multiple of every template's number of groups and orders.
TEMPLATE_PARTICIPANT_COUNT = 48


class AnalysisFailedError(click.ClickException):
    """`analyze` exited with an error, as it does for a design that has no analysis."""


@click.command("demo", epilog=TEMPLATE_EPILOG)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(1, 65535))
@add_template_option
def run_demo(port: int, template_name: str | None) -> None:
    """Serve a study with synthetic audio and simulated listeners.

    It downloads nothing, and keeps the responses from earlier runs. With --template, it serves
    another design.

    Example: seasoning demo
    """
    from study_app.researcher.accounts import set_password
    from study_app.server import Server
    from study_app.site import open_site

    server = Server("127.0.0.1", port, worker_count=2)
    password = secrets.token_urlsafe(12)
    slug = f"{SLUG}-{template_name}" if template_name else SLUG
    simulated_count = TEMPLATE_PARTICIPANT_COUNT if template_name else SIMULATED_PARTICIPANT_COUNT
    with open_site():
        _store_study(slug, template_name, simulated_count)
        set_password(ACCOUNT, password)
        try:
            report_line = f"Read the report  {_write_report(slug).as_uri()}"
        except AnalysisFailedError as error:
            if not template_name:
                raise
            reason_lines = textwrap.wrap(error.message, 60)
            report_line = "No report        " + f"\n{' ' * 19}".join(reason_lines)
    if template_name:
        click.echo(f"\nTo edit this design, run: seasoning new DIR --template {template_name}")
    else:
        click.echo(f"\nFor another design, run: seasoning demo --template NAME\n{TEMPLATE_LIST}")
    click.echo(
        f"\nThe demo's audio is synthetic, and its first {simulated_count} listeners are "
        "simulated.\n\n"
        f"  Take the study   {server.url}/s/{slug}/\n"
        f"  {report_line}\n"
        f"  Dashboard        {server.url}/dashboard/  (name: {ACCOUNT}, password: {password})\n\n"
        "Press Ctrl+C to stop."
    )
    server.serve_forever()


def _store_study(slug: str, template_name: str | None, simulated_count: int) -> None:
    from study_app.catalog.queries import find_study
    from study_app.database import open_connection
    from study_app.participants.simulation import add_simulated_listeners
    from study_app.studies.lifecycle import set_state

    with open_connection() as connection:
        stored_study = find_study(connection, slug)
    if stored_study and not stored_study.design.spec.synthetic_audio:
        remedy = "Set SEASONING_INSTANCE to another directory to run the demo."
        raise InputError(Problem(f"This site has another study with the slug {slug}.", remedy))
    if stored_study is None or stored_study.state == "draft":
        from stimuli.demo import write_demo_study
        from study_app.studies.design_templates.writing import write_template_study
        from study_app.studies.loading import load_study

        click.echo("Synthesising the clips...")
        with tempfile.TemporaryDirectory() as temporary_directory:
            study_directory = Path(temporary_directory) / slug
            if template_name:
                write_template_study(template_name, study_directory, slug)
            else:
                write_demo_study(study_directory)
            load_study(study_directory)
        add_simulated_listeners(slug, simulated_count, seed=1)
        set_state(slug, "open")


def _write_report(slug: str) -> Path:
    """Run the analysis as a job, so that the dashboard lists it and this process stays light."""
    from sqlalchemy import select

    from study_app.database import open_connection
    from study_app.jobs import OUTPUT_DIRECTORY, create_job
    from study_app.models import participants, studies
    from study_app.settings import get_site_settings

    click.echo("Analysing the responses...")
    settings = get_site_settings()
    if not (job := create_job(settings, slug, "analysis")):
        raise click.ClickException("The job queue is full. Try again later.")
    job.start_command(settings, "analyze", "--study", slug, "--out", OUTPUT_DIRECTORY).wait()
    if job.status != "done":
        raise AnalysisFailedError("\n".join(job.errors))
    query = select(participants.c.id).join(studies).where(studies.c.slug == slug)
    with open_connection() as connection:
        has_real_participants = connection.scalar(query.where(~participants.c.simulated).limit(1))
    # An exclusion or withdrawal discards all jobs. A report on simulated data alone may persist.
    if has_real_participants:
        return job.output_directory / "report.html"
    directory = settings.instance / f"{slug}-report"
    return shutil.copytree(job.output_directory, directory, dirs_exist_ok=True) / "report.html"
