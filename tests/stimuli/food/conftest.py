import gzip
import json

import pytest

from stimuli.food.rules import load_rules
from tests.stimuli.food.support import FoodCli


@pytest.fixture(scope="session")
def default_rules():
    return load_rules()


@pytest.fixture
def cli(tmp_path, monkeypatch, default_rules):
    """Runs commands in `tmp_path`, and reuses `default_rules` unless a rule table is overridden."""
    monkeypatch.setattr(
        "stimuli.food.rules.load_rules",
        lambda *overrides: load_rules(*overrides) if any(overrides) else default_rules,
    )
    monkeypatch.chdir(tmp_path)
    return FoodCli()


@pytest.fixture
def foodb(cli, tmp_path):
    """A synthetic dump with FooDB's irregularities in db/, and its predictions in released.json."""
    cli.write_file(
        "db/Food.csv",
        'id,name,description,food_group\n1,Berry,"Two\nlines",Fruits\n2,Pepper,,Herbs and Spices\n'
        "3,Mint,,Herbs and spices\n4,Mystery,,Herbs and Spices\n",
    )
    cli.write_file(
        "db/Compound.csv",
        "id,name,description,cas_number,moldb_smiles\n"
        "1,Ethanol,64-17-5,CCO,LFQSCWFLJHTTHZ-UHFFFAOYSA-N\n2,Sodium,,[Na],\n"
        "3,Biter,,CCN=C=S,\n4,Cooler,,CCCO,\n",
    )
    cli.write_file("db/Nutrient.csv", "id,name\n1,Proteins\n3,Carbohydrate\n38,Energy\n")
    cli.write_file("db/Flavor.csv", "id,name\n1,pungent\n2,peppermint\n3,hot\n")
    cli.write_file("db/CompoundsFlavor.csv", "compound_id,flavor_id\n3,1\n3,3\n4,2\n")
    content = (
        "source_id,source_type,food_id,orig_content,orig_unit,citation,orig_unit_expression\n"
        '1,Compound,1,0,mg/100g,"a\nb",\n1,Compound,1,90,mg/kg,,\n1,Compound,1,500,mg/100 g,,\n'
        "3,Nutrient,1,99,mg/100 g,,\n1,Nutrient,1,9,mg/100 g,,\n38,Nutrient,1,50,kcal/100g,,\n"
        "3,Compound,2,9,mg/100g,,fresh weight\n2,Compound,2,99,mg/100g,,\n"
        "3,Compound,2,5000,mg/100g,,dry weight\n4,Compound,3,9,mg/100g,,\n"
        "1,Compound,4,,,,\n77,Compound,1,5,mg/100g,,\n,Compound,1,5,mg/100g,,\n"
        "1,Compound,99,5,mg/100g,,\n"
    )
    (tmp_path / "db/Content.csv.gz").write_bytes(gzip.compress(content.encode()))
    zeros = dict.fromkeys(["Sweet", "Bitter", "Sour", "Umami", "Undefined"], 0)
    tastes = [
        ("Ethanol", "Bitter"),
        ("Sodium", "Sweet"),
        ("Biter", "Undefined"),
        ("Cooler", "Sour"),
    ]
    entries = {
        str(key): {"name": name, "fart_distribution": zeros | {taste: 1}}
        for key, (name, taste) in enumerate(tastes, 1)
    }
    cli.write_file("released.json", json.dumps(entries))
    return tmp_path / "db"
