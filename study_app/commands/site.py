"""The site context shared by commands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from analysis.core.errors import InputError, Problem


@contextmanager
def open_command_site() -> Iterator[None]:
    """Open the site, and report database failures as InputError. Also usable as a decorator."""
    from sqlalchemy.exc import OperationalError

    from study_app.database import describe_database_error
    from study_app.site import open_site

    try:
        with open_site():
            yield
    except OperationalError as error:
        message = f"The database failed: {describe_database_error(error)}."
        remedy = "Check the free disk space and the database server, then try again."
        raise InputError(Problem(message, remedy)) from error


def define_study_command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Return a decorator for a command that takes SLUG first, and runs with the site open."""
    add_slug = click.argument("slug")
    return lambda function: click.command(name)(add_slug(open_command_site()(function)))
