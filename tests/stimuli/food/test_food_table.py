import pandas as pd
import pytest

from tests.stimuli.food.support import run_targets


def test_method_option_applies_to_table_without_method_column(cli):
    header = "food,group,sweet,bitter,sour,salty,spicy\n"
    recipes = cli.write_file("r.csv", "dish,ingredient,weight\nsoup,water,99\nsoup,salt,1\n")
    command = ("targets", recipes, "--out", "t.csv", "--method", "dose", "--no-report", "--foods")
    profile = cli.write_file("p.csv", header + "salt,,0.1,0,0,0.9,0\n")
    assert "paper method's" in cli.get_error(*command, profile)
    cli.run_command(
        *command, cli.write_file("own.csv", header + "salt,,0,0,0,0.99,0\nhoney,,0.8,0,0,0,0\n")
    )
    assert pd.read_csv("t.csv").at[0, "salty"] == pytest.approx(0.99 / 1.99)


def test_released_vectors_are_matched_by_id_or_catalog_name(cli):
    cli.write_file(
        "food_taste_vectors.csv",
        "food_id,sweet,bitter,sour,salty,spicy,umami\n4,0.5,0,0,0.2,0,0.3\n9,0,0,0,0,0,0\n",
    )
    by_id = run_targets(cli, "dish,ingredient\nX,4\n", "food_taste_vectors.csv")
    assert by_id.loc["X"].tolist() == [0.5, 0, 0, 0.5, 0]
    cli.write_file("foodb_foods.csv", "id,name,food_group\n4,Kiwi,Fruits\n9,Air,\n")
    assert run_targets(cli, "dish,ingredient\nX,kiwi\n", "food_taste_vectors.csv").equals(by_id)
    cli.write_file("recipes.csv", "dish,ingredient\nX,Air\n")
    command = ("targets", "recipes.csv", "--foods", "food_taste_vectors.csv", "--out", "u.csv")
    assert '"Air" has no vector' in cli.get_error(*command)
