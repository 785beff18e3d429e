import gzip
import json

import numpy as np
import pytest

from stimuli.food.compounds.molecules import parse_smiles
from stimuli.food.foodb import read_foodb
from tests.stimuli.food.support import get_vector


@pytest.mark.parametrize("is_compressed", [True, False])
def test_foods_reads_plain_and_gzipped_dump(cli, foodb, is_compressed):
    if not is_compressed:
        content = foodb / "Content.csv.gz"
        content.with_suffix("").write_bytes(gzip.decompress(content.read_bytes()))
        content.unlink()
    foods = cli.run_foods(foodb, "--model", "released.json")
    assert foods["group"].to_dict() == {
        "Berry": "Fruits",
        "Pepper": "Herbs and Spices",
        "Mint": "Herbs and Spices",
    }
    assert get_vector(foods, "Berry") == pytest.approx(np.array([2, 0.4, 0, 1, 0]) / 3.4)
    assert get_vector(foods, "Pepper") == pytest.approx([0, 0, 0, 2 / 3, 1 / 3])
    assert get_vector(foods, "Mint") == [0, 0, 1, 0, 0]
    results = json.loads((foodb.parent / "out/results.json").read_bytes())
    assert results["rows"] == 14
    assert sorted(results["unused"].values()) == [1, 1, 1, 1, 2]


def test_corrupt_or_incomplete_dump_is_rejected(cli, foodb):
    content = foodb / "Content.csv.gz"
    command = ("foods", foodb, "--model", "released.json", "--out", "out")
    content.write_bytes(content.read_bytes()[:-30])
    assert "Content.csv.gz: The file is damaged" in cli.get_error(*command)
    cli.write_file("db/Content.csv", "source_id,source_type,food_id,orig_content,orig_unit\n")
    assert "No food contains" in cli.get_error(*command)
    cli.write_file("db/Content.csv", "id,food_id\n1,2\n")
    assert 'no column "orig_unit"' in cli.get_error(*command)
    (foodb / "Food.csv").unlink()
    assert "no Food.csv" in cli.get_error(*command)


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_food_table_saved_by_spreadsheet_is_read(cli, foodb, delimiter):
    def write_food_table(*rows):
        text = "\r\n".join(["ID,Name,Food group", *rows]).replace(",", delimiter)
        (foodb / "Food.csv").write_bytes(text.encode("cp1252"))

    write_food_table("1,Açaí,Fruits", "2,NA,", ",,")
    foods = cli.run_foods(foodb, "--model", "released.json")
    assert foods["group"].to_dict() == {"Açaí": "Fruits", "NA": ""}
    assert get_vector(foods, "NA") == pytest.approx([0, 0, 0, 2 / 3, 1 / 3])
    write_food_table("1,Açaí,Fruits", "1,Pepper,", ",Mint,")
    message = cli.get_error("foods", foodb, "--model", "released.json", "--out", "x")
    assert "row 3, column ID" in message and "row 4, column ID" in message


def test_on_smiles_receives_only_compounds_with_positive_amount(cli, foodb):
    rows = (
        "1,Compound,1,0,%\n2,Compound,1,,%\n3,Compound,1,1,%\n3,Compound,2,1,%\n4,Compound,9,1,%\n"
    )
    cli.write_file(
        "db/Content.csv", "source_id,source_type,food_id,orig_content,orig_unit\n" + rows
    )
    received_smiles = []
    read_foodb(foodb, on_smiles=received_smiles.extend)
    assert received_smiles == ["CCN=C=S"]


def test_read_foodb_accepts_byte_order_mark_and_invalid_utf8(foodb):
    content = b'\xef\xbb\xbf"id","name",cas_number\n1, Caf\xe9ine ,CCO\n3,\xce\xb2-Ionone,\n'
    (foodb / "Compound.csv").write_bytes(content)
    compounds = read_foodb(foodb).substances.head(2)
    assert compounds["name"].tolist() == ["Caf\N{REPLACEMENT CHARACTER}ine", "β-Ionone"]
    assert compounds["descriptors"].tolist() == ["", "pungent|hot"]


def test_read_foodb_accepts_flavour_table_without_rows(foodb):
    (foodb / "CompoundsFlavor.csv").write_text("compound_id,flavor_id\n")
    assert set(read_foodb(foodb).substances["descriptors"]) == {""}


def test_read_foodb_parses_real_subset(real_data):
    composition = read_foodb(real_data / "foodb")
    assert composition.row_count == 112_759
    assert len(composition.foods) == 992
    assert all(map(parse_smiles, composition.substances["smiles"].head(20)))
