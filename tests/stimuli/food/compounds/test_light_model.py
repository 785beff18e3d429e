import gzip
import json
import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

from stimuli.food.compounds import CLASSES
from tests.stimuli.food.support import PREDICT_COMMAND, FoodCli, run_prediction

INVALID_SMILES = ["C1CC", "C is for caffeine", "", "CCé", "C(C)(C)(C)(C)C"]


@pytest.fixture(scope="module")
def light_model(tmp_path_factory):
    """The path of a model trained on synthetic labels: acids are sour and amines bitter."""
    cli, directory = FoodCli(), tmp_path_factory.mktemp("model")
    rows = [f"{'C' * index}(=O)O,sour\n{'C' * index}N,Bitter\n" for index in range(2, 42, 2)]
    with chdir(directory):
        table = cli.write_file("train.csv", "smiles,taste\n" + "".join(rows) + "C1CC,sour\n")
        output = cli.run_command("compounds", "train", table, "--test", table, "--out", "m.json")
    assert "row 42: 'C1CC'" in output
    assert "40 of its molecules occur in training" in output
    return directory / "m.json"


def test_stored_model_of_feature_version_2_gives_its_original_predictions(cli):
    """The model was trained for 6 rounds on 80 synthetic molecules with random labels."""
    data_directory = Path(__file__).with_name("data")
    content = gzip.decompress((data_directory / "version_2_model.json.gz").read_bytes())
    Path("model.json").write_bytes(content)
    expected = pd.read_csv(data_directory / "version_2_predictions.csv")
    scores, _ = run_prediction(cli, expected["smiles"].tolist(), "model.json")
    assert scores.to_numpy() == pytest.approx(expected[list(CLASSES)].to_numpy(), abs=1e-9)


def test_light_model_predicts_classes_and_skips_invalid_smiles(cli, light_model):
    scores, output = run_prediction(
        cli, ["CCCCCN", *INVALID_SMILES, "CCCCC(=O)O", "CCCCCN"], light_model
    )
    assert scores.iloc[1:6].isna().all(axis=None)
    assert scores.dropna().idxmax(axis=1).tolist() == ["bitter", "sour", "bitter"]
    assert scores.dropna().sum(axis=1).tolist() == pytest.approx([1, 1, 1])
    assert "Scored 3 of 8" in output
    assert all(f"row {row}:" in output for row in range(3, 8))


def test_prefetching_in_small_batches_gives_identical_vectors(cli, foodb, light_model, monkeypatch):
    expected = cli.run_foods(foodb, "--model", light_model)
    assert expected.at["Mint", "bitter"] != expected.at["Berry", "bitter"]
    monkeypatch.setattr("stimuli.food.compounds.models.CHUNK_SIZE", 1)
    monkeypatch.setattr("stimuli.food.foodb._BLOCK_BYTES", 128)
    pd.testing.assert_frame_equal(cli.run_foods(foodb, "--model", light_model), expected)


def test_foods_reports_invalid_smiles_as_unused(cli, light_model):
    cli.write_file("f.csv", "food,compound,amount,unit,smiles\nX,A,1,%,CCCC(=O)O\nX,B,1,%,C1CC\n")
    assert cli.run_foods("f.csv", "--model", light_model).at["X", "sour"] > 0.9
    assert pd.read_csv("out/unused.csv").to_numpy().tolist() == [["invalid SMILES", "B", 1]]


def test_predict_rejects_corrupt_unrecognised_and_missing_models(cli, light_model):
    cli.write_file("molecules.csv", "smiles\nCCO\n")
    command = PREDICT_COMMAND
    content = json.loads(Path(light_model).read_bytes())
    cli.write_file("cut.json", json.dumps(content | {"trees": content["trees"][:-900]}))
    assert "damaged" in cli.get_error(*command, "cut.json")
    Path("pickle").write_bytes(b"\x80\x04K\x01.")
    for name in (
        "pickle",
        cli.write_file("list.json", "[1]"),
        cli.write_file("odd.json", '{"a": {}}'),
    ):
        assert "neither a model" in cli.get_error(*command, name)
    assert "no such model" in cli.get_error(*command, "models/tastes.json")


def test_train_names_missing_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert 'pip install ".[food]"' in cli.get_error("compounds", "train", "a.csv", "--out", "m")


def test_training_and_workers_report_missing_openmp_runtime(
    cli, light_model, tmp_path, monkeypatch, capfd
):
    cli.write_file("mock/lightgbm.py", "raise OSError('Library not loaded: @rpath/libomp.dylib')")
    # Worker processes inherit sys.path.
    monkeypatch.syspath_prepend(tmp_path / "mock")
    monkeypatch.delitem(sys.modules, "lightgbm")
    table = shutil.copy(light_model.with_name("train.csv"), "molecules.csv")
    train_command = ("compounds", "train", table, "--out", "model.json")
    for arguments in (train_command, (*PREDICT_COMMAND, light_model)):
        result = cli.invoke_command(*arguments)
        assert result.exit_code == 1
        assert "brew install libomp" in result.stderr
        assert "Traceback" not in result.stderr + capfd.readouterr().err


def test_light_model_accuracy_on_fart_splits(cli, real_data):
    train, test = (real_data / f"fart/fart_{name}.csv" for name in ("train", "val"))
    output = cli.run_command("compounds", "train", train, "--test", test, "--out", "m.json")
    accuracy, macro_f1 = map(float, re.findall(r"0\.\d{3}", output))
    assert accuracy >= 0.895
    assert macro_f1 >= 0.78
