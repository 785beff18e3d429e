"""Commands on one participant, identified by export code, private code or recruiter ID."""

import click

from analysis.core.formatting import format_count
from study_app.commands.site import define_study_command


@define_study_command("exclude")
@click.argument("participant")
@click.option("--reason", required=True, help="For the export and left_out.csv, not the report.")
def exclude_participant(slug: str, participant: str, reason: str) -> None:
    """Exclude a participant from analyses, keeping their answers.

    Example: seasoning exclude my-study P7K2M9XQ4TB --reason "A member of the lab"
    """
    from study_app.participants import removal

    removal.exclude_participant(slug, participant, reason)
    click.echo(f"Excluded {participant}.")


@define_study_command("include")
@click.argument("participant")
def include_participant(slug: str, participant: str) -> None:
    """Undo an exclusion.

    Example: seasoning include my-study P7K2M9XQ4TB
    """
    from study_app.participants import removal

    removal.include_participant(slug, participant)
    click.echo(f"Included {participant}.")


@define_study_command("erase")
@click.argument("participant")
@click.confirmation_option(prompt="Delete their answers for good?")
def erase_participant(slug: str, participant: str) -> None:
    """Delete a participant's answers, as if they had withdrawn.

    PARTICIPANT is their code in exports, their private code or their recruiter ID.

    Example: seasoning erase my-study P7K2M9XQ4TB
    """
    from study_app.participants import removal

    removal.erase_participant(slug, participant)
    click.echo(f"Erased the answers of {participant}.")


@define_study_command("forget-ids")
@click.confirmation_option(prompt="Delete the recruiter IDs, and so the payment list, for good?")
def delete_recruiter_ids(slug: str) -> None:
    """Delete a closed study's recruiter IDs, once all are paid.

    Example: seasoning forget-ids my-study
    """
    from study_app.participants import removal

    click.echo(f"Deleted {format_count(removal.forget_recruiter_ids(slug), 'recruiter ID')}.")
