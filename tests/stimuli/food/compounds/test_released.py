import json

import pandas as pd

from stimuli.food.compounds import CLASSES
from tests.stimuli.food.support import PREDICT_COMMAND


def test_released_predictions_match_by_id_or_name(cli, foodb):
    cli.write_file("in.csv", "id,name\n4,\n1,cooler\n,Ethanol\n1,Other\n")
    cli.run_command(
        "compounds", "predict", "in.csv", "--model", "released.json", "--out", "out.csv"
    )
    assert pd.read_csv("out.csv")["sour"].fillna(-1).tolist() == [1, 1, 0, -1]


def test_absent_class_has_probability_zero(cli):
    cli.write_file("molecules.csv", "name\nSucrose\n")
    entry = {"name": "Sucrose", "fart_distribution": {"Sweet": 0.75, "Bitter": 0.25}}
    cli.run_command(*PREDICT_COMMAND, cli.write_file("released.json", json.dumps({"1": entry})))
    assert pd.read_csv("scored.csv").loc[0, list(CLASSES)].tolist() == [0.25, 0, 0.75, 0, 0]
    entry["fart_distribution"] = {"Floral": 1}
    assert "neither" in cli.get_error(
        *PREDICT_COMMAND, cli.write_file("other.json", json.dumps({"1": entry}))
    )
