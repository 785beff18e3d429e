"""The `analyze` command."""

from pathlib import Path
from typing import Any

import click

from analysis.commands import options as shared
from analysis.commands.console import print_summary
from analysis.commands.options import PATH
from analysis.commands.study_store import open_ratings_source


@click.command()
@click.argument("source", type=PATH, required=False)
@click.option("--study", "slug", metavar="SLUG", help="Analyse a stored study instead of a file.")
@shared.output_options
@shared.reading_options
@shared.table_options
@click.option(
    "--survey",
    type=PATH,
    metavar="SCRIPT",
    help="A wide table's PsyToolkit script, for its tracks, scales and answer labels.",
)
@shared.name_list_option("--tracks", metavar="A,B*", help="Only these; * matches anything.")
@shared.name_list_option("--skip-tracks", metavar="A,B*", help="Leave these tracks out.")
@click.option("--by", metavar="COLUMN", multiple=True, help="Test whether these groups differ.")
@click.option(
    "--flag",
    metavar="COLUMN=ANSWER",
    multiple=True,
    help="Also flag participants with this answer.",
)
@click.option("--compare", type=PATH, metavar="SOURCE", help="A second study to test it against.")
@click.option("--compare-targets", type=PATH, help="Its targets.  [default: its own, or the same]")
@shared.name_list_option("--compare-scale-order", help="Its suffixes.  [default: --scale-order]")
@shared.default_option(
    "--permutations",
    type=click.IntRange(99, 999_999),
    default=9999,
    help="Permutations for each test.",
)
def analyze(
    source: Path | None, slug: str | None, out: Path, no_report: bool, **options: Any
) -> None:
    """Describe the ratings, and test them against any targets.

    SOURCE is an export directory, zip or workbook, a long table (participant, track, scale,
    rating) or a wide PsyToolkit table.

    \b
    Examples:
      seasoning analyze --study paper --by device --out results
      seasoning analyze data.csv --survey survey.txt --out results
      seasoning analyze data.csv --targets targets.xlsx --out results \\
          --scale-order salty,sweet,sour,bitter,spicy
    """
    if (source is None) == (slug is None):
        raise click.UsageError("Give either SOURCE or --study SLUG.")
    from analysis import perception
    from analysis.core.progress import display_progress
    from analysis.perception.output import format_summary

    with open_ratings_source(source, slug) as ratings, display_progress() as progress:
        results = perception.analyze(ratings, **options, progress=progress)
        perception.write_results(results, out, report=not no_report, progress=progress)
    print_summary(format_summary(results), out, no_report)
