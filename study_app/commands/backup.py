"""The `backup` and `restore` commands."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click

from analysis.commands.options import PATH
from analysis.core.errors import InputError, Problem
from analysis.core.formatting import format_count
from study_app.commands.site import open_command_site


def _format_counts(study_count: int, participant_count: int) -> str:
    studies = format_count(study_count, "study", "studies")
    return f"{studies} and {format_count(participant_count, 'participant')}"


def _warn_of_missing_audio(slugs: list[str]) -> None:
    for slug in slugs:
        message = f"the backup lacks audio of {slug}, which was missing or damaged on the site."
        remedy = "Load that study's directory again to put it back."
        click.echo(f"Warning: {message} {remedy}", err=True)


@click.command("backup")
@click.option("--out", "file", metavar="FILE", required=True, type=PATH, help="Where to write.")
def write_backup(file: Path) -> None:
    """Save the database, the audio and the secret key in one file.

    Participants can continue meanwhile. The file holds every answer, so keep it private.

    Example: seasoning backup --out site-backup.zip
    """
    from study_app.operations.backup import create_backup
    from study_app.settings import SiteSettings

    # Opening a missing instance would create it, and the backup would be empty.
    if not (settings := SiteSettings.from_environment()).secret_key_file.exists():
        remedy = "Run this in the site's directory, or name its instance in SEASONING_INSTANCE."
        raise InputError(Problem("There is no site here to back up.", remedy, settings.instance))
    with open_command_site():
        manifest = create_backup(file)
    count_text = _format_counts(manifest.tables["study"].rows, manifest.tables["participant"].rows)
    click.echo(f"Saved {count_text} in {file}. Keep a copy on another computer.")
    _warn_of_missing_audio(manifest.lacking_audio)


@click.command("restore")
@click.argument("file", type=PATH)
@click.option("--replace", is_flag=True, help="Replace what the site holds, after backing it up.")
def restore_site(file: Path, replace: bool) -> None:
    """Bring a site back from a backup, on either database.

    Stop the server first. It lists what returns and what is dropped, and keeps the withdrawals,
    deletions, exclusions and closures since the backup. If the file is damaged, nothing changes.

    Example: seasoning restore site-backup.zip
    """
    from study_app.operations.backup_file import open_verified_backup
    from study_app.operations.restore import require_instance_owner, restore_backup
    from study_app.settings import SiteSettings
    from study_app.site import open_site

    settings = SiteSettings.from_environment()

    def confirm_changes(changes: str) -> None:
        click.echo(changes)
        if replace and sys.stdin.isatty():
            click.confirm("Restore the backup?", abort=True)

    with open_verified_backup(file) as backup, ExitStack() as stack:
        require_instance_owner(settings)
        try:
            stack.enter_context(open_site(settings))
        except InputError as error:
            remedy = "If it is beyond repair, restore into a new instance directory and database."
            problem = Problem("The site can't be opened.", remedy)
            raise InputError(*error.problems, problem) from error
        state, previous_backup = restore_backup(backup, replace=replace, confirm=confirm_changes)
    count_text = _format_counts(len(state.study_states), len(state.participants))
    click.echo(f"Restored {count_text} into {settings.instance}.")
    if previous_backup:
        click.echo(f"The site's previous data are in {previous_backup}.")
    else:
        made_at = backup.manifest.made_at
        click.echo(f"Run `erase` for each withdrawal from the old site after {made_at}.")
    _warn_of_missing_audio(backup.manifest.lacking_audio)
