"""Options that several commands take."""

import re
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click
from click import Context, Parameter

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)
_RANGE = re.compile(r"(-?\d+(?:\.\d+)?)\s*(?:-|–|,|:|\.\.|to)\s*(-?\d+(?:\.\d+)?)")


def parse_name_list(context: Context, option: Parameter, text: str | None) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(",")) if text else ()
    if not all(names):
        raise click.BadParameter("a name is empty. Separate the names by single commas.")
    return names


def parse_range(context: Context, _: Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    match = _RANGE.fullmatch(text.strip())
    if not match or float(match[1]) >= float(match[2]):
        raise click.BadParameter("give the lowest and the highest rating, as in 0-10.")
    return float(match[1]), float(match[2])


def validate_results_option(context: Context, option: Parameter, out: Path) -> Path:
    from analysis.core.results import validate_results_directory

    command = context.command_path.removeprefix(context.find_root().command_path).strip()
    validate_results_directory(out, command)
    return out


def _combine_options(*options: Decorator) -> Decorator:
    """Return a decorator that adds `options` to a command, in that order in its help."""
    return lambda command: reduce(lambda result, option: option(result), options[::-1], command)


name_list_option = partial(click.option, metavar="A,B,...", callback=parse_name_list)
default_option = partial(click.option, show_default=True)
rating_options = _combine_options(
    name_list_option(
        "--block",
        metavar="NAME",
        help="The block to read, or A,B to pool.  [default: the first rating block, and any that "
        "ask the same]",
    ),
    name_list_option(
        "--scale-order", help="Which scale each suffix of a wide table is, from 1 up."
    ),
    click.option(
        "--range",
        "rating_range",
        metavar="LOW-HIGH",
        callback=parse_range,
        help="The rating scale's ends.  [default: the export's own, or 1-7]",
    ),
)
choice_values_option = click.option(
    "--choice-values",
    type=click.Choice(["positions", "scores"]),
    help="What a PsyToolkit table holds for radio and drop options that have a {score}.",
)
table_options = _combine_options(
    name_list_option(
        "--missing-values",
        help="The table's codes for no answer, or none.  [default: the survey platform's]",
    ),
    choice_values_option,
)
reading_options = _combine_options(
    click.option(
        "--targets", type=PATH, help="A table with a row per track and a column per scale."
    ),
    rating_options,
)
output_options = _combine_options(
    click.option(
        "--out",
        type=PATH,
        required=True,
        callback=validate_results_option,
        help="The directory to write into.",
    ),
    default_option("--seed", type=click.IntRange(0), default=1, help="For the random draws."),
    click.option("--no-report", is_flag=True, help="Write only results.json and the tables."),
)
