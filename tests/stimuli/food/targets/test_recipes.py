from pathlib import Path

import pytest

from analysis.core.names import TASTES
from tests.stimuli.food.support import (
    FOODS_CSV,
    run_targets,
)


@pytest.fixture
def stub_report(monkeypatch):
    """Skip report.html and its figures. The tables of the report directory are still written."""
    monkeypatch.setattr("stimuli.food.report.write_targets_report", lambda *_: None)


def test_targets_are_weighted_means_of_ingredients(cli):
    recipes = (
        "dish,ingredient,weight\nZest,honey,1\nBrine,Salt,\nzest,lime | LEMON,3\nBrine,Lemon,\n"
    )
    table = run_targets(cli, recipes, cli.write_file("foods.csv", FOODS_CSV))
    assert table.index.tolist() == ["Zest", "Brine"]
    assert table.to_numpy().tolist() == [[0.4, 0, 0.6, 0, 0], [0.1, 0, 0.4, 0.5, 0]]
    table = run_targets(cli, recipes, "foods.csv", "--equal-weights")
    assert table.loc["Zest"].tolist() == [0.6, 0, 0.4, 0, 0]


def test_weight_header_alias_is_accepted_and_mixed_units_rejected(cli):
    recipes = "dish,ingredient,Amount (g),unit\nX,Honey,3,g\nX,Salt,1,g\n"
    assert (
        run_targets(cli, recipes, cli.write_file("foods.csv", FOODS_CSV)).at["X", "sweet"] == 0.75
    )
    cli.write_file("r.csv", recipes + "X,Lemon,1,tsp\n")
    assert "row 4" in cli.get_error("targets", "r.csv", "--foods", "foods.csv", "--out", "u.csv")


def test_ambiguous_weight_header_fails_and_unrecognised_header_warns(cli):
    foods = cli.write_file("foods.csv", FOODS_CSV)
    recipes = "dish,ingredient,Weight source,Peso (g)\nX,Honey,book,3\nX,Salt,,1\n"
    assert run_targets(cli, recipes, foods).at["X", "sweet"] == 0.75
    command = ("targets", "r.csv", "--foods", foods, "--out", "u.csv", "--no-report")
    cli.write_file("r.csv", "piatto;ingrediente;Quantità;Peso (g)\nX;Lemon;2;200\nX;Salt;1;5\n")
    assert '"Quantità" and "Peso (g)" could each' in cli.get_error(*command)
    cli.write_file("r.csv", "piatto;ingrediente;Q.tà\nX;Lemon;200\nX;Salt;5\n")
    assert "count equally" in cli.run_command(*command)
    assert "count equally" not in cli.run_command(*command, "--equal-weights")


def test_report_recipes_round_trip_to_same_targets(cli, stub_report):
    cli.write_file("r.csv", "dish,ingredient,weight\nX,Honey,3\nX,Salt,1\n")
    cli.run_command(
        "targets", "r.csv", "--foods", cli.write_file("foods.csv", FOODS_CSV), "--out", "first.csv"
    )
    report_recipes = Path("first_report/recipes.csv").read_text("utf-8")
    assert run_targets(cli, report_recipes, "foods.csv").at["X", "sweet"] == 0.75


def test_dose_target_equals_intensity_of_mixed_concentrations(cli):
    foods = cli.run_dose_foods(
        "Salt,Sodium,39000,mg/100g\nCarrot,Sugars,5,%\nCarrot,Sodium,50,mg/100g\n"
        "Same soup,Sodium,205,mg/100g\nSame soup,Sugars,1,%\n"
    )
    recipes = "dish,ingredient,weight\nSoup,water,795\nSoup,Carrot,200\nSoup,Salt,5\n"
    soup = run_targets(cli, recipes, "out/foods.csv").loc["Soup"]
    assert soup.tolist() == pytest.approx(foods.loc["Same soup", list(TASTES)].tolist())
    assert soup["salty"] > 0.5


def test_recipe_errors_are_reported_together(cli):
    cli.write_file("foods.csv", FOODS_CSV)
    rows = "A,Lemmon,1\nA,Salt,\nB,Nothing,-1\nC,Salt,0\nD,water,1\nD,Salt,0\n"
    cli.write_file("r.csv", "dish,ingredient,weight\n" + rows)
    message = cli.get_error("targets", "r.csv", "--foods", "foods.csv", "--out", "t.csv")
    for fragment in (
        'names are "Lemon"',
        "is missing",
        '"Nothing" has no',
        "negative",
        "weights are all 0",
        '"D" is only water',
    ):
        assert fragment in message
    command = ("targets", "--span", 2, "--foods", "foods.csv", "--out")
    assert "replace this input" in cli.get_error(*command, "foods.csv")
    assert "paper method's" in cli.get_error(*command, "t.csv", "--method", "dose")


def test_unknown_ingredient_is_reported_once_with_cause_and_rows(cli):
    cli.run_dose_foods("Hazelnut,Sugars,4,%\nDate,Sugars,60,%\nSalt,Glycine,1,%\n")
    rows = "A,Salt,1\nA,Cake,some\nB,salt,-1\nB,,1\nC,SALT,1\n"
    recipes = cli.write_file("r.csv", "dish,ingredient,weight\n" + rows)
    count, sodium, *other_problems = cli.get_error(
        "targets", recipes, "--foods", "out", "--out", "t.csv"
    ).split("\n- ")
    assert "5 problems" in count
    assert all(fragment in sodium for fragment in ("row 2", "rows 4 and 6", "without taste data"))
    for fragment in ("no food has that name", '"some"', "negative", "No ingredient"):
        assert sum(fragment in line for line in other_problems) == 1
    assert "without taste data" in cli.get_error("explain", "salt", "--foods", "out")


def test_targets_without_manifest_are_replaced_only_if_unedited(cli, stub_report):
    cli.write_file("r.csv", "dish,ingredient\nX,Honey\n")
    arguments = (
        "targets",
        "r.csv",
        "--foods",
        cli.write_file("foods.csv", FOODS_CSV),
        "--out",
        "t.csv",
    )
    for _ in range(2):
        cli.run_command(*arguments)
        Path(".seasoning-output.json").unlink()
    cli.write_file("t.csv", Path("t.csv").read_text().replace("X", "Y"))
    assert "not written by" in cli.get_error(*arguments)
