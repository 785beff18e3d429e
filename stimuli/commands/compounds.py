"""`seasoning compounds`: the tastes of molecules."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from analysis.commands.console import print_text
from analysis.commands.options import PATH
from analysis.core.formatting import format_count
from analysis.core.output import OutputCommand, identify_by_prefix, stage_output_file
from analysis.core.progress import display_progress
from stimuli.extras import require_extra

if TYPE_CHECKING:
    import pandas as pd

MODEL_HELP = (
    "A file from `compounds train`, the authors' predictions (JSON), "
    "or a transformer's directory or hub name, such as FartLabs/FART_Augmented."
)


@click.group("compounds")
def group_compound_commands() -> None:
    """Train a model of molecules' tastes, or apply one.

    Example: seasoning compounds train fart/fart_train.csv --out tastes.json
    """


@group_compound_commands.command("train")
@click.argument("table_path", metavar="TABLE", type=PATH)
@click.option("--out", type=PATH, required=True, help="The model file to write (JSON).")
@click.option("--test", type=PATH, help="Other labelled molecules to score the model on.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=1, show_default=True)
def train_compound_model(table_path: Path, out: Path, test: Path | None, seed: int) -> None:
    """Train the light model on labelled SMILES.

    TABLE has the columns smiles and taste (bitter, sour, sweet, umami or undefined), or is one of
    FART's splits.

    \b
    Example:
      seasoning compounds train fart/fart_train.csv --test fart/fart_val.csv --out tastes.json
    """
    require_extra("food", purpose="Training")
    from stimuli.food.compounds import light_model, training

    command = OutputCommand("compounds train", identify_by_prefix(light_model.FILE_PREFIX))
    rows, invalid_rows = training.read_labelled_molecules(table_path)
    test_set = training.read_labelled_molecules(test) if test else None
    inputs = [table_path, test]
    with stage_output_file(out, command, inputs) as file, display_progress() as progress:
        model = training.train_model(rows, seed, progress)
        model.write_json(file)
    print_text(f"Trained on {format_count(len(rows), 'molecule')}.")
    _print_excluded_rows(invalid_rows, table_path)
    if test and test_set:
        test_rows, invalid_rows = test_set
        new_rows = training.drop_training_molecules(test_rows, rows)
        overlap_text = f"{len(test_rows) - len(new_rows):,} of its molecules occur in training"
        print_text(f"{test.name}: {overlap_text} and are set aside.")
        if len(new_rows):
            with model:
                accuracy, macro_f1 = training.evaluate_model(model, new_rows)
            metrics = f"accuracy {accuracy:.3f}, macro F1 {macro_f1:.3f}"
            print_text(f"On the other {len(new_rows):,}: {metrics}.")
        _print_excluded_rows(invalid_rows, test)
    print_text(f"Wrote {out}")


@group_compound_commands.command("predict")
@click.argument("table_path", metavar="TABLE", type=PATH)
@click.option("--model", metavar="MODEL", required=True, help=MODEL_HELP)
@click.option("--out", type=PATH, required=True, help="The table to write (CSV).")
def predict_compound_tastes(table_path: Path, model: str, out: Path) -> None:
    """Add five taste probabilities to a table of SMILES.

    Rows that can't be scored are listed, and their probabilities stay blank.

    \b
    Example:
      seasoning compounds predict molecules.csv --model tastes.json --out scored.csv
    """
    from stimuli.food.compounds import loading, predictions

    identify_files = partial(predictions.identify_predictions, table_path)
    command = OutputCommand("compounds predict", identify_files)
    inputs = [table_path, Path(model)]
    with stage_output_file(out, command, inputs) as file, display_progress() as progress:
        with loading.load_model(model, progress) as scorer:
            cells, scores = predictions.predict_table(table_path, scorer)
        predictions.write_predictions(cells, scores, file)
    invalid_rows = scores[scores["problem"] != ""]
    print_text(f"Scored {len(scores) - len(invalid_rows):,} of {format_count(len(scores), 'row')}.")
    _print_excluded_rows(invalid_rows, table_path)
    print_text(f"Wrote {out}")


def _print_excluded_rows(rows: pd.DataFrame, table_path: Path) -> None:
    for problem, problem_rows in rows.groupby("problem"):
        lines = [f"  row {row}: {smiles[:80]!r}" for row, smiles in problem_rows["smiles"].items()]
        heading = f"{table_path.name}: {format_count(len(lines), 'row')} left out, {problem}:"
        print_text("\n".join([heading, *lines]))
