import json

import pandas as pd
import pytest

from tests.stimuli.food.support import get_vector


def test_rule_tables_and_nutrient_json_override_defaults(cli, foodb):
    cli.run_command("food-tables", "own")
    cli.write_file("own/descriptors.csv", "descriptor,taste\npeppermint,spicy\n")
    entries = [("Carbohydrate", "unflavored"), ("Proteins", "Sour")]
    cli.write_file(
        "n.json", json.dumps([{"nutrient": index, "flavor": flavor} for index, flavor in entries])
    )
    foods = cli.run_foods(
        foodb, "--model", "released.json", "--tables", "own", "--nutrients", "n.json"
    )
    assert get_vector(foods, "Mint") == pytest.approx([0, 0, 0.4 / 1.4, 0, 1 / 1.4])
    assert get_vector(foods, "Berry") == pytest.approx([0, 0.4 / 1.4, 1 / 1.4, 0, 0])
    cli.write_file("own/minerals.csv", "mineral,taste\nIron,metallic\n")
    assert "minerals.csv, row 2" in cli.get_error("foods", foodb, "--tables", "own", "--out", "x")


@pytest.mark.parametrize("name", ["descriptors.xlsx", "Descriptors.CSV", "descriptors.txt"])
def test_rule_override_is_found_in_any_supported_format(cli, foodb, name):
    cli.run_command("food-tables", "own")
    default_table = (foodb.parent / "own/descriptors.csv").rename("packaged.csv")
    override = pd.DataFrame({"descriptor": ["peppermint"], "taste": ["piccante"]})
    if name.endswith(".xlsx"):
        override.to_excel(f"own/{name}", index=False)
    else:
        override.to_csv(f"own/{name}", sep="\t", encoding="utf-16", index=False)
    foods = cli.run_foods(foodb, "--model", "released.json", "--tables", "own")
    assert get_vector(foods, "Mint") == pytest.approx([0, 0, 0.4 / 1.4, 0, 1 / 1.4])
    default_table.rename("own/descriptors.tsv")
    message = cli.get_error("foods", foodb, "--tables", "own", "--out", "x")
    assert name in message and "descriptors.tsv" in message


def test_tastant_override_is_applied_and_validated(cli):
    header = "substance,names,taste,threshold,part_of\n"
    cli.write_file("own/tastants.csv", header + "Zing,zingy | z,sour,10,\n")
    assert cli.run_dose_foods("X,Zingy,100,mg/100g\n", "--tables", "own").at["X", "sour"] == 0.5
    cli.write_file(
        "own/tastants.csv", header + "A,,umami,1,\nB,,sour,0,\nC,,sour,1,D\nE,a,sour,1,\n"
    )
    message = cli.get_error("foods", "flat.csv", "--tables", "own", "--out", "x")
    assert all(f"row {row}" in message for row in range(2, 6))
