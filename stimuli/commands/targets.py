"""`seasoning targets`: from food vectors to the targets of a study."""

from pathlib import Path
from typing import Any

import click

from analysis.commands.console import print_text
from analysis.commands.options import PATH
from stimuli.commands.foods import METHOD_CHOICE
from stimuli.food.options import TargetOptions


def _get_report_directory(file: Path) -> Path:
    return file.with_name(f"{file.stem}_report")


def _identify_targets(file: Path) -> list[Path]:
    """Return `file` if it equals the copy in its report. A user's own table has the same header."""
    report_copy = _get_report_directory(file) / "targets.csv"
    if not (file.is_file() and report_copy.is_file()):
        return []
    lines, copied_lines = file.read_bytes().splitlines(), report_copy.read_bytes().splitlines()
    # The copy may have a last column, `unmeasured`.
    shortened_lines = [line.rpartition(b",")[0] for line in copied_lines]
    return [file] if lines in (copied_lines, shortened_lines) else []


@click.command("targets")
@click.argument("recipes", type=PATH, required=False)
@click.option(
    "--foods", type=PATH, required=True, help="A foods.csv, or the authors' food_taste_vectors.csv."
)
@click.option("--out", type=PATH, required=True, help="The table to write (CSV).")
@click.option(
    "--span", metavar="N", type=click.IntRange(2, 200), help="Pick N unlike foods instead."
)
@click.option("--equal-weights", is_flag=True, help="Ignore the weights, as the paper does.")
@click.option("--compare", type=PATH, help="Other targets to report agreement with.")
@click.option("--method", type=METHOD_CHOICE, help="For a foods file that doesn't name its own.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True, help="For intervals.")
@click.option("--no-report", is_flag=True, help="Write only the table.")
def compute_targets(
    foods: Path, out: Path, method: str | None, no_report: bool, **option_values: Any
) -> None:
    """Blend recipes into taste targets, or pick unlike foods.

    RECIPES has the columns dish, ingredient and, if you like, weight. `food-tables` writes our
    recipes for the paper's 20 dishes. The report goes into a directory beside the table.

    \b
    Example:
      seasoning targets recipes.csv --foods foods/foods.csv --out targets.csv
    """
    options = TargetOptions(**option_values)
    if (options.recipes is None) == (options.span is None):
        raise click.UsageError("Give either RECIPES or --span N.")
    from analysis.core.output import OutputCommand, stage_output_file
    from analysis.core.results import collect_provenance, stage_results, to_json_value, write_table
    from stimuli.food.food_table import read_food_table
    from stimuli.food.targets.pipeline import make_targets
    from stimuli.food.targets.summary import format_targets_summary

    food_table = read_food_table(foods, method)
    inputs = [path for path in (*food_table.files, options.recipes, options.compare) if path]
    result = make_targets(food_table, options)
    summary = f"{format_targets_summary(result)}\n\nWrote {out}, by the {food_table.method} method"
    # Identified now, because the report is replaced before the table.
    replaceable_files = _identify_targets(out)
    command = OutputCommand("targets", lambda _: replaceable_files)
    with stage_output_file(out, command, inputs) as staged_file:
        write_table(result.tables["targets"].drop(columns="unmeasured"), staged_file)
        if not no_report:
            from stimuli.food.report import write_targets_report

            directory = _get_report_directory(out)
            provenance = collect_provenance(inputs, options.seed)
            results = {"method": food_table.method, **result.tables, "provenance": provenance}
            content = to_json_value(results)
            with stage_results(directory, "targets", content, result.tables, inputs) as staging:
                write_targets_report(result, provenance, staging)
            summary += f"\nWrote {directory / 'report.html'}"
    print_text(summary)
