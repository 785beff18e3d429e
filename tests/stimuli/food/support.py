import html
import re
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from analysis.core.names import TASTES
from seasoning.cli import main
from stimuli.food.compounds import CLASSES

PREDICT_COMMAND = ("compounds", "predict", "molecules.csv", "--out", "scored.csv", "--model")
FLAT_HEADER = "food,compound,amount,unit,bitter,sour,sweet,umami,undefined\n"
GROUPED_HEADER = "food,group,compound,amount,unit,bitter,sour,sweet,umami,undefined\n"
WORKED_EXAMPLE = (
    "Broth,A,0.099,g/100 g,0,0,1,0,0\n"
    "Broth,B,90,mg/kg,0.25,0.25,0,0.25,0.25\n"
    "Broth,B,20,ug/g,0.25,0.25,0,0.25,0.25\n"
    "Broth,B,700,mg/100 g fresh weight,0.25,0.25,0,0.25,0.25\n"
    "Broth,Sodium,90,mg/l,,,,,\n"
    "Broth,Proteins,99,mg/100g,,,,,\n"
    "Broth,Capsaicin,90000,ppb,0,0,0,0,1\n"
    "Broth,A,500,IU,0,0,1,0,0\n"
)
FOODS_CSV = (
    "food,group,sweet,bitter,sour,salty,spicy\n"
    "Honey,A,1,0,0,0,0\nLemon,A,0.2,0,0.8,0,0\nSalt,B,0,0,0,1,0\nNothing,B,,,,,\n"
)


class FoodCli:
    """Runs commands in-process, in the working directory."""

    def invoke_command(self, *arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def run_command(self, *arguments):
        """Assert that the command succeeds, and return its stdout."""
        result = self.invoke_command(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def get_error(self, *arguments):
        """Assert that the command fails without creating a file, and return its stderr."""
        paths_before = set(Path().rglob("*"))
        result = self.invoke_command(*arguments)
        assert result.exit_code != 0
        assert set(Path().rglob("*")) == paths_before
        return result.stderr

    def write_file(self, name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    def run_foods(self, source, *options):
        self.run_command("foods", source, "--out", "out", "--no-report", *options)
        return pd.read_csv("out/foods.csv", index_col="food", keep_default_na=False)

    def run_scored_foods(self, rows, *options):
        """Run `foods` on a flat table whose `rows` include class probabilities."""
        return self.run_foods(self.write_file("flat.csv", FLAT_HEADER + rows), *options)

    def run_dose_foods(self, rows, *options):
        source = self.write_file("flat.csv", "food,compound,amount,unit\n" + rows)
        return self.run_foods(source, "--method", "dose", *options)


def get_vector(foods, name):
    return foods.loc[name, list(TASTES)].tolist()


def run_targets(cli, recipes, foods, *options):
    cli.write_file("recipes.csv", recipes)
    cli.run_command(
        "targets", "recipes.csv", "--foods", foods, "--out", "t.csv", "--no-report", *options
    )
    table = pd.read_csv("t.csv", index_col="track")
    assert tuple(table) == TASTES
    return table


def run_prediction(cli, smiles, model):
    pd.DataFrame({"smiles": smiles, "change": "-1.5"}).to_csv("in.csv", index=False)
    output = cli.run_command("compounds", "predict", "in.csv", "--model", model, "--out", "out.csv")
    table = pd.read_csv("out.csv")
    assert list(table) == ["smiles", "change", *CLASSES]
    assert table["smiles"].fillna("").tolist() == smiles
    assert (table["change"] == -1.5).all()
    return table[list(CLASSES)], output


def read_report_text(path):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", Path(path).read_text("utf-8"))).split())
