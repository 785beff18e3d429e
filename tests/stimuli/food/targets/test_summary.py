import re
from pathlib import Path

import pandas as pd
import pytest

from analysis.core.names import TASTES
from stimuli.food.food_table import read_food_table
from stimuli.food.options import TargetOptions
from stimuli.food.targets.pipeline import make_targets
from stimuli.food.targets.summary import format_methods_paragraph
from tests.stimuli.food.support import (
    FOODS_CSV,
    read_report_text,
)


def test_summary_lists_contributions_and_unmeasured_tastes(cli):
    cli.run_dose_foods(
        "Water,Sucrose,10,%\nSyrup,Sucrose,50,%\nLemon,L-Ascorbic acid,50,mg/100g\n"
        "Lime,Citric acid,0,%\n"
    )
    rows = "Ade,water,50\nAde,syrup,10\nAde,lemon,20\nAde,lime,15\nAde,Ice | plain water,5\n"
    recipes = cli.write_file("r.csv", "dish,ingredient,weight\n" + rows)
    output = cli.run_command("targets", recipes, "--foods", "out", "--out", "t.csv")
    # Water and syrup each bring half of a dose of 1, whose intensity is 0.5.
    contributions = pd.read_csv("t_report/recipes.csv")
    assert contributions["sweet"].tolist() == pytest.approx([0.25, 0.25, 0, 0, 0])
    assert contributions[list(TASTES)].sum().tolist() == pytest.approx(
        pd.read_csv("t.csv").loc[0, list(TASTES)].tolist()
    )
    assert "Water (50%) 0.25 ? ? ? ?" in " ".join(output.split())
    report = Path("t_report/report.html").read_text(encoding="utf-8")
    for text in (output, report):
        assert "Syrup (10%)" in text
        assert "Ice as plain water (5%)" in text
        assert "has sweet 0.50, unlike the plain drink" in text
        assert "Did you mean" in text and "plain water" in text
        assert "vitamin C was measured in Water, Syrup and Lemon, so sour" in text
    assert "recognition thresholds" in report
    assert "weighted by their shares" in report
    assert '"plain water"' in cli.run_command("explain", "water", "--foods", "out")
    assert "tastes of nothing" in cli.run_command("explain", "plain water", "--foods", "out")
    assert "For a dish" in cli.get_error("explain", "Ade", "--foods", "out")


def test_methods_paragraph_omits_equation_for_user_table(cli):
    food_table = read_food_table(Path(cli.write_file("foods.csv", FOODS_CSV)))
    recipes = Path(cli.write_file("r.csv", "dish,ingredient\nX,Honey\nX,Salt\n"))
    result = make_targets(food_table, TargetOptions(recipes))
    paragraph = format_methods_paragraph(result, "1.0", 1)
    assert "weighted equally" in paragraph
    assert "equation 1" not in paragraph


@pytest.mark.parametrize("method", ["paper", "dose"])
def test_unmeasured_taste_is_marked_and_measured_zero_is_not(cli, method):
    cli.run_scored_foods(
        "Chili,Sucrose,5,%,0,0,1,0,0\nPear,Sucrose,9,%,0,0,1,0,0\nPear,Capsaicin,0,%,0,0,0,0,1\n"
        "Pepper,Capsaicin,2,mg/100g,0,0,0,0,1\n",
        *("--method", method),
    )
    rows = "salsa,Chili,1\nsalsa,Pear,1\njuice,Pear,1\njuice,Chili,0\nhot,Pepper,1\nhot,Chili,1\n"
    recipes = cli.write_file("r.csv", "dish,ingredient,weight\n" + rows)
    output = cli.run_command("targets", recipes, "--foods", "out", "--out", "t.csv")
    spicy = {line.split()[0]: line.split()[-1] for line in output.splitlines() if line}
    assert (spicy["salsa"], spicy["juice"]) == ("?", "0.00")
    assert re.fullmatch(r"0\.\d\d\?", spicy["hot"])
    report = read_report_text("t_report/report.html")
    assert re.search(r" salsa [\d.]+ \? \? \? \? juice [\d.]+ \? \? \? 0.00 hot", report)
    for text in (output, report):
        assert (
            "in Chili, so spicy may be too low. It is unknown, and written as 0, for salsa." in text
        )
    assert "spicy in 2;" in report
    unmeasured = pd.read_csv("t_report/targets.csv")["unmeasured"]
    assert unmeasured.str.contains("spicy").tolist() == [True, False, True]
    span = ("targets", "--span", 2, "--foods", "out", "--out", "s.csv", "--no-report")
    assert "so bitter may be too low. It is unknown" in cli.run_command(*span)


def test_zero_in_released_vectors_is_marked_unmeasured(cli):
    foods = cli.write_file(
        "v.csv", "food_id,sweet,bitter,sour,salty,spicy,umami\n4,.4,.1,.1,.2,0,.2\n"
    )
    recipes = cli.write_file("r.csv", "dish,ingredient\nsalsa,4\n")
    output = cli.run_command("targets", recipes, "--foods", foods, "--out", "t.csv", "--no-report")
    assert "salsa 0.40 0.10 0.10 0.40 ?" in " ".join(output.split())
