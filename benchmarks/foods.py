"""The food commands, at a tenth of FooDB's and FART's size and at their whole size.

    python -m benchmarks.foods ../shared

The synthetic Content.csv repeats the rows of the real subset, spread at random over all its foods
and over 3,000 or 30,000 compounds, each a different molecule: a real one plus a numbered methane.
"""

import csv
import shutil
from collections.abc import Iterator
from pathlib import Path
from random import Random

import click

from benchmarks.timing import (
    PYTHON_BASELINE,
    BenchmarkCase,
    Command,
    compare_sizes,
    make_baseline,
    run_in_subprocess,
    shared_directory_argument,
)

_COMPOUND_COUNT = 70_477


def write_dump(
    subset_directory: Path, directory: Path, row_count: int, measured_count: int
) -> None:
    import numpy as np
    import pandas as pd

    for name in ("Food", "Nutrient", "Flavor", "CompoundsFlavor"):
        shutil.copyfile(subset_directory / f"{name}.csv", directory / f"{name}.csv")
    foods, compounds, content = (
        pd.read_csv(subset_directory / name, dtype=str, keep_default_na=False)
        for name in ("Food.csv", "Compound.csv", "Content.csv.gz")
    )
    copies = compounds.sample(_COMPOUND_COUNT - len(compounds), replace=True, random_state=1)
    # Equal SMILES are scored once, so append a methane with a unique atom label to each copy.
    copies["cas_number"] += [f".[CH4:{label}]" for label in range(1, len(copies) + 1)]
    copies["id"] = np.arange(len(copies)) + 10**6
    compounds = pd.concat([compounds, copies])
    compounds.to_csv(directory / "Compound.csv", index=False)
    ids = compounds["id"].head(measured_count).astype(str)
    rng = np.random.default_rng(1)
    is_compound = content["source_type"] == "Compound"
    for start in range(0, row_count, len(content)):
        content["food_id"] = rng.choice(foods["id"], len(content))
        content.loc[is_compound, "source_id"] = rng.choice(ids, is_compound.sum())
        chunk = content.head(row_count - start)
        chunk.to_csv(directory / "Content.csv", index=False, header=not start, mode="a")


def write_sample(table: Path, row_count: int, file: Path) -> Path:
    header, *lines = table.read_text("utf-8").splitlines()
    file.write_text("\n".join([header, *Random(1).sample(lines, row_count)]), "utf-8")
    return file


def write_recipes(foods: Path, dish_count: int, file: Path) -> Path:
    with foods.open(encoding="utf-8", newline="") as stream:
        names = [row["food"] for row in csv.DictReader(stream) if row["sweet"]]
    random = Random(1)
    rows = [
        (f"dish {index}", name) for index in range(dish_count) for name in random.sample(names, 6)
    ]
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("dish", "ingredient"), *rows])
    return file


def generate_cases(
    shared_directory: Path, directory: Path, size_factor: int
) -> Iterator[BenchmarkCase]:
    model, forest = directory / "model.json", directory / "forest"
    output_directory, baseline_output = directory / "out", directory / "baseline.csv"
    training_split = shared_directory / "data/fart/fart_train.csv"
    molecules = write_sample(training_split, 1050 * size_factor, directory / "molecules.csv")
    label = "RDKit, a random forest"
    baseline = make_baseline(label, "train_compounds", molecules, forest)
    yield BenchmarkCase("compounds train", [molecules, "--out", model], baseline)
    arguments: Command = [molecules, "--model", model, "--out", directory / "scored.csv"]
    baseline = make_baseline(label, "predict_compounds", molecules, forest, baseline_output)
    yield BenchmarkCase("compounds predict", arguments, baseline)

    (dump := directory / "foodb").mkdir()
    subset = shared_directory / "data/foodb"
    run_in_subprocess(write_dump, subset, dump, 510_000 * size_factor, 3000 * size_factor)
    label = "`pandas.read_csv` alone"
    baseline = make_baseline(label, "read_csv", dump / "Content.csv")
    yield BenchmarkCase("foods --method dose", [dump, "--out", output_directory], baseline)
    for name in ("foods --sweep", "foods"):
        yield BenchmarkCase(name, [dump, "--out", output_directory, "--model", model], baseline)

    foods = output_directory / "foods.csv"
    baseline = make_baseline(label, "read_csv", foods)
    yield BenchmarkCase("explain", ["grapefruit", "--foods", output_directory], baseline)
    yield BenchmarkCase("food-tables", [directory / "rules"], PYTHON_BASELINE)
    recipes = write_recipes(foods, 20 * size_factor, directory / "recipes.csv")
    arguments = [recipes, "--foods", foods, "--out", directory / "targets.csv"]
    baseline = make_baseline("pandas", "blend_recipes", recipes, foods, baseline_output)
    for name in ("targets --no-report", "targets"):
        yield BenchmarkCase(name, arguments, baseline)


@click.command(help=__doc__)
@shared_directory_argument
def main(shared_directory: Path) -> None:
    compare_sizes(generate_cases, shared_directory)


if __name__ == "__main__":
    main()
