"""The `transfer` command."""

from pathlib import Path
from typing import Any

import click

from analysis.commands import options as shared
from analysis.commands.console import print_summary
from analysis.commands.options import PATH


def _parse_parts(context: click.Context, _: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [name.strip().lower() for text in values for name in text.split(",") if name.strip()]


@click.command()
@click.argument("small", type=PATH)
@click.argument("large", type=PATH, nargs=-1, required=True)
@shared.output_options
@click.option("--genres", type=PATH, help="FMA's genres.csv, to map genres to their top level.")
@click.option(
    "--method",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="`paper` makes the authors' choices, for checking their printed numbers.",
)
@click.option(
    "--only",
    metavar="A,B",
    multiple=True,
    callback=_parse_parts,
    help="Some of correlation, importance, latent and text.  [default: all]",
)
@click.option(
    "--track-column",
    "track_columns",
    metavar="NAME",
    multiple=True,
    help="The column of track IDs, if it isn't track or track_id. Repeat it for a second name.",
)
@click.option(
    "--row-per-track",
    type=click.Choice(["small", "large"]),
    multiple=True,
    help="This corpus has no track column, and every row is a different track.",
)
@shared.default_option(
    "--permutations",
    type=click.IntRange(199, 19_999),
    default=1999,
    help="Draws from the null for each test.",
)
@click.option("--jobs", type=click.IntRange(1), help="Cores for the forests.  [default: all]")
def transfer(
    small: Path, large: tuple[Path, ...], out: Path, no_report: bool, **options: Any
) -> None:
    """Test whether audio-taste links carry over between two corpora.

    SMALL and LARGE are tables with a track column, audio features and taste labels. Several LARGE
    files are joined into one corpus.

    \b
    Examples:
      seasoning transfer rated.csv labelled.csv --out results
      seasoning transfer small_processed.csv train_processed.csv \\
          validation_processed.csv --genres genres.csv --method paper --out check
    """
    from analysis import transfer as analysis
    from analysis.core.progress import display_progress
    from analysis.transfer.findings import format_summary

    with display_progress() as progress:
        results = analysis.transfer(small, large, **options, progress=progress)
        analysis.write_results(results, out, report=not no_report, progress=progress)
    print_summary(format_summary(results), out, no_report)
