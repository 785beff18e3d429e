"""The command that creates, lists and removes dashboard accounts."""

import sys

import click

from study_app.commands.site import open_command_site


@click.command("account")
@click.argument("name", required=False)
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")
@click.option("--remove", is_flag=True, help="Remove the account.")
@open_command_site()
def manage_account(name: str | None, password_stdin: bool, remove: bool) -> None:
    """Create a dashboard account, or reset its password.

    Without NAME, lists the accounts. Every account can see and change every study.

    Example: seasoning account lab
    """
    from study_app.researcher import accounts

    if name is None:
        click.echo("\n".join(accounts.list_account_names()) or "There are no accounts.")
    elif remove:
        accounts.remove_account(name)
        click.echo(f"Removed {name}.")
    else:
        if password_stdin:
            password = sys.stdin.readline().rstrip("\r\n")
        else:
            password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
        accounts.set_password(name, password)
        click.echo(f"{name} can log in at /dashboard/.")
