"""Commands for a study's lifecycle."""

import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from analysis.commands.options import PATH
from analysis.core.formatting import format_count
from analysis.core.progress import display_progress, write_event
from analysis.core.staging import stage_new_directory
from study_app.commands.site import define_study_command, open_command_site
from study_app.commands.template_option import TEMPLATE_EPILOG, add_template_option

if TYPE_CHECKING:
    from study_app.catalog.queries import Study
    from study_app.participants.overview import Overview
    from study_app.studies.reload_plan import ReloadPlan


@click.command("new", epilog=TEMPLATE_EPILOG)
@click.argument("directory", metavar="DIR", type=PATH)
@add_template_option
def create_study_directory(directory: Path, template_name: str | None) -> None:
    """Write a commented study directory to start from.

    With --template, it is a whole study with synthetic audio, which runs as it is.

    Example: seasoning new my-study --template tasting
    """
    from analysis.core.study_files import STUDY_FILE, make_slug
    from study_app.studies import STARTER_DIRECTORY

    slug = make_slug(directory.resolve().name) or "my-study"
    if template_name:
        from study_app.studies.design_templates.writing import write_template_study

        write_template_study(template_name, directory, slug)
        click.echo(
            f"Wrote {directory} from the template {template_name}, with synthetic audio.\n"
            f"To try it, run: seasoning load {directory} --open\n"
            "Before you recruit, replace its clips, and the consent text in study.toml."
        )
        return
    spec_text = (STARTER_DIRECTORY / STUDY_FILE).read_text("utf-8").replace("my-study", slug)
    with stage_new_directory(directory) as path:
        shutil.copytree(STARTER_DIRECTORY, path, dirs_exist_ok=True, copy_function=shutil.copyfile)
        (path / "audio").mkdir()
        (path / STUDY_FILE).write_text(spec_text, "utf-8")
    click.echo(f"Wrote {directory}. Put your clips in its audio directory, list them in")
    click.echo(f"tracks.csv, edit study.toml, and run: seasoning load {directory}")


@click.command("load")
@click.argument("source", metavar="DIR", type=PATH)
@click.option("--open", "should_open", is_flag=True, help="Start collecting at once.")
@click.option(
    "--yes", is_flag=True, help="Replace a different study, or rewritten labels, without asking."
)
# For upload jobs: report a change that needs confirmation as the result, without prompting.
@click.option("--defer-confirmation", is_flag=True, hidden=True)
@click.option("--confirmed-checksum", default="", hidden=True)
@open_command_site()
def load_study_directory(
    source: Path, should_open: bool, yes: bool, defer_confirmation: bool, confirmed_checksum: str
) -> None:
    """Check a study directory, or a zip of one, and store it.

    A new study is a draft until it is opened. Loading it again updates it, but once it has
    ratings only its wording can change. A different study under the same slug replaces it only
    if you confirm.

    Example: seasoning load my-study --open
    """
    from study_app.studies.loading import load_study
    from study_app.studies.publishing import ConfirmationRequiredError
    from study_app.studies.review import describe_study

    change_lines: list[str] = []

    def check_plan(plan: ReloadPlan) -> None:
        is_live_upload = defer_confirmation and plan.stored.state != "draft" and plan.has_changes
        is_confirmed = yes or confirmed_checksum == plan.stored_checksum
        if (plan.needs_confirmation or is_live_upload) and not is_confirmed:
            raise ConfirmationRequiredError(plan)
        change_lines.extend([*plan.list_changes(), *plan.list_consequences()])

    def store_study() -> Study:
        with display_progress() as progress:
            return load_study(source, progress, should_open=should_open, check_plan=check_plan)

    try:
        study = store_study()
    except ConfirmationRequiredError as error:
        if defer_confirmation:
            write_event("result", error.plan.to_dict())
            return
        if not sys.stdin.isatty():
            message = f"{error}\nNothing was loaded. To go ahead, add --yes."
            raise click.ClickException(message) from error
        click.confirm(f"{error}\nGo ahead?", abort=True)
        confirmed_checksum = error.plan.stored_checksum
        study = store_study()
    summary = [*describe_study(study), *change_lines]
    if study.state == "open":
        summary.append(f"It is open, at /s/{study.slug}/.")
    elif study.state == "draft":
        summary.append("It is a draft: nobody can take it until you open it.")
    click.echo("\n".join(summary))
    write_event("result", {"slug": study.slug, "summary": summary})


@click.command("status")
@click.argument("slug", required=False)
@open_command_site()
def show_status(slug: str | None) -> None:
    """Show the progress of one study, or of all.

    Example: seasoning status my-study
    """
    from study_app.catalog.queries import list_studies, require_study
    from study_app.database import begin_snapshot
    from study_app.participants.overview import compute_overview

    with begin_snapshot() as connection:
        studies = [require_study(connection, slug)] if slug else list_studies(connection)
        for study in studies:
            overview = compute_overview(connection, study, time.time())
            click.echo("\n  ".join(_format_status(study, overview)))
    if not studies:
        click.echo("There are no studies. Store one with: seasoning load DIR")


def _format_quota_scope(quota_keys: tuple[str, ...]) -> str:
    return f" per {' and '.join(quota_keys)}" if quota_keys else ""


def _format_status(study: Study, overview: Overview) -> Iterator[str]:
    """Yield a heading, then the counts by status, by group or language, and by block."""
    heading = f"{study.slug} ({study.state}): "
    heading += format_count(overview.usable_count, "usable finisher")
    if study.quota:
        heading += ", with" if overview.quota_keys else " of"
        heading += f" a quota of {study.quota:,}{_format_quota_scope(overview.quota_keys)}"
    yield heading
    if not overview.started_count:
        return
    counts = {"started": overview.started_count, **overview.status_counts}
    counts |= {"excluded": overview.excluded_count, "simulated": overview.simulated_count}
    yield ", ".join(f"{count} {name}" for name, count in counts.items() if count).replace("_", " ")
    for breakdown in overview.breakdowns:
        quota_text = f" of {breakdown.quota:,}" if breakdown.quota else ""
        for values, cell in breakdown.cells.items():
            name = ", ".join(map(" ".join, zip(breakdown.keys, values, strict=True)))
            unfinished = "".join(
                f", {cell[key]:,} {key}" for key in ("active", "left") if cell[key]
            )
            yield f"{name}: {cell['usable']:,}{quota_text} usable{unfinished}"
    for block in overview.blocks:
        track_counts = [track.participant_count for track in block.tracks]
        prefix = f"block {block.name}: " if len(overview.blocks) > 1 else ""
        unit = block.count_label.lower()
        yield f"{prefix}{min(track_counts)} to {max(track_counts)} {unit} a track"


@define_study_command("open")
def open_study(slug: str) -> None:
    """Start or resume admitting participants.

    Example: seasoning open my-study
    """
    from study_app.studies.lifecycle import set_state
    from study_app.studies.review import list_untranslated_texts

    design = set_state(slug, "open").design
    click.echo("\n".join([*list_untranslated_texts(design), f"{slug} is open, at /s/{slug}/."]))


@define_study_command("pause")
def pause_study(slug: str) -> None:
    """Admit nobody new; anyone who has begun can finish.

    Example: seasoning pause my-study
    """
    from study_app.studies.lifecycle import set_state

    set_state(slug, "paused")
    click.echo(f"{slug} is paused.")


@define_study_command("close")
def close_study(slug: str) -> None:
    """End collection; only those under way now can finish.

    Example: seasoning close my-study
    """
    from study_app.studies.lifecycle import set_state

    set_state(slug, "closed")
    click.echo(f"{slug} is closed.")


@define_study_command("quota")
@click.argument("finisher_count", metavar="FINISHERS", type=click.IntRange(min=0))
def change_quota(slug: str, finisher_count: int) -> None:
    """Stop at a number of usable finishers (0: no limit).

    Participants under way count towards it until they finish or leave. With `quota_by` in
    study.toml, it applies to each group or language.

    Example: seasoning quota my-study 100
    """
    from study_app.catalog.queries import require_study
    from study_app.database import open_connection
    from study_app.participants.overview import list_quota_keys
    from study_app.studies.lifecycle import set_quota

    set_quota(slug, finisher_count or None)
    with open_connection() as connection:
        quota_keys = list_quota_keys(require_study(connection, slug).design.spec)
    message = f"{slug} stops at {finisher_count} usable finishers{_format_quota_scope(quota_keys)}."
    click.echo(message if finisher_count else "No limit.")


@define_study_command("copy")
@click.argument("new_slug")
def duplicate_study(slug: str, new_slug: str) -> None:
    """Copy a study, without its participants, as a new draft.

    Example: seasoning copy my-study my-study-pilot
    """
    from study_app.studies.lifecycle import copy_study

    copy_study(slug, new_slug)
    click.echo(f"{new_slug} is a draft.")


@define_study_command("delete")
@click.confirmation_option(prompt="Delete the study and every answer, for good?")
def remove_study(slug: str) -> None:
    """Delete a study and all its answers, for good.

    Example: seasoning delete my-study-pilot
    """
    from study_app.studies.lifecycle import delete_study

    count_text = format_count(delete_study(slug), "participant")
    click.echo(f"Deleted {slug} and the answers of {count_text}.")
