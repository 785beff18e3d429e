"""`seasoning foods`, and the commands that explain and adjust what it computes."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from analysis.commands.console import print_summary, print_text
from analysis.commands.options import PATH, output_options
from analysis.core.progress import display_progress
from stimuli.commands.compounds import MODEL_HELP
from stimuli.food.options import ALPHA, BETA, METHODS, FoodOptions

METHOD_CHOICE = click.Choice(METHODS)


def _validate_weight(context: click.Context, option: click.Parameter, value: float) -> float:
    if not 0 <= value <= 1000:
        raise click.BadParameter("give a number from 0 to 1000.")
    return value


_weight_option = partial(click.option, show_default=True, callback=_validate_weight)


@click.command("foods")
@click.argument("source", type=PATH)
@output_options
@click.option("--model", metavar="MODEL", help=f"{MODEL_HELP} The dose method needs none.")
@click.option(
    "--method",
    type=METHOD_CHOICE,
    default="paper",
    show_default=True,
    help="The paper's equation 1, or intensities from amount over threshold.",
)
@_weight_option("--alpha", default=ALPHA, help="Compounds' weight.")
@_weight_option("--beta", default=BETA, help="Nutrients' weight.")
@click.option("--sweep", is_flag=True, help="Also run the paper's search for alpha/beta.")
@click.option("--panel", type=PATH, help="A human panel's ratings, to report agreement with.")
@click.option("--names", type=PATH, help="A table of `panel` names and the `food` that each means.")
@click.option("--tables", type=PATH, help="A directory of your own rules; see `food-tables`.")
@click.option("--nutrients", type=PATH, help="A nutrient table, or the authors' JSON.")
def compute_foods(
    source: Path,
    out: Path,
    no_report: bool,
    model: str | None,
    panel: Path | None,
    names: Path | None,
    tables: Path | None,
    nutrients: Path | None,
    **option_values: Any,
) -> None:
    """Compute a taste vector for each food from its chemistry.

    SOURCE is FooDB's unpacked CSV directory, or a table with the columns food, compound, amount,
    unit and smiles. A table that also has bitter, sour, sweet, umami and undefined needs no model.

    \b
    Example:
      seasoning foods foodb_2020_04_07_csv --model tastes.json --out foods
    """
    from analysis.core.results import collect_provenance, stage_results, to_json_value
    from stimuli.food import pipeline
    from stimuli.food.compounds.loading import load_model
    from stimuli.food.panel import read_panel
    from stimuli.food.rules import load_rules
    from stimuli.food.summary import format_foods_summary

    options = FoodOptions(**option_values)
    weights = options.alpha, options.beta
    if options.method == "dose" and (options.sweep or weights != (ALPHA, BETA)):
        raise click.UsageError("--alpha, --beta and --sweep belong to the paper's method.")
    if names and not panel:
        raise click.UsageError("--names goes with --panel.")
    if not any(weights):
        raise click.UsageError("--alpha and --beta can't both be 0.")
    rules = load_rules(tables, nutrients)
    ratings = read_panel(panel, names) if panel else None
    model = model if options.method == "paper" else None
    with (
        display_progress() as progress,
        load_model(model, progress) if model else nullcontext() as scorer,
    ):
        composition = pipeline.read_source(source, rules, scorer, progress)
        # Compute checksums and import the report now, while the model scores in the background.
        inputs = [*composition.files, *rules.files, *(ratings.files if ratings else [])]
        inputs += [Path(model)] if model and Path(model).is_file() else []
        provenance = collect_provenance(inputs, options.seed)
        if not no_report:
            from stimuli.food.report import write_foods_report
        result = pipeline.compute_food_vectors(composition, rules, options, scorer, ratings)
    results = result.build_results() | {"model": model and Path(model).name}
    results["provenance"] = provenance
    with stage_results(out, "foods", to_json_value(results), result.tables, inputs) as directory:
        if not no_report:
            write_foods_report(result, provenance, directory)
    summary = f"{format_foods_summary(result)}\n\nThe vectors are in {out / 'foods.csv'}"
    print_summary(summary, out, no_report)


@click.command("explain")
@click.argument("food")
@click.option(
    "--foods", "foods_path", type=PATH, required=True, help="The directory that `foods` wrote."
)
def print_explanation(food: str, foods_path: Path) -> None:
    """Show which compounds make a food taste as it does.

    \b
    Example:
      seasoning explain grapefruit --foods foods
    """
    from stimuli.food.explanation import explain_food

    print_text(explain_food(food, foods_path))


@click.command("food-tables")
@click.argument("directory", metavar="DIR", type=PATH)
def copy_food_tables(directory: Path) -> None:
    """Copy the taste rules and our recipes, for you to edit.

    \b
    Example:
      seasoning food-tables my-tables
    """
    from stimuli.food.rules import copy_tables

    copy_tables(directory)
    print_text(
        f"Wrote {directory}. Give it to `foods` with --tables, and its recipes.csv to `targets`."
    )
