import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from analysis.core.names import TASTES


def test_train_accepts_missing_labels_and_apply_adds_predictions(
    run_seasoning, corpus, features, tmp_path
):
    table = pd.read_csv(corpus)
    model = tmp_path / "model"
    output_path = tmp_path / "labelled.parquet"
    expected_labels = table["sweet"].copy()
    table.loc[12:17, "sweet"], table.loc[9:, "spicy"] = np.nan, np.nan
    table.to_csv(corpus, index=False)
    output = run_seasoning("label", "train", corpus, "--out", model)
    assert "only for sweet" in output and "no labels for spicy" in output
    assert pd.read_csv(model / "validation.csv")["tracks"].tolist() == [10, 12, 12, 12]
    assert {file.suffix for file in model.iterdir()} == {".json", ".csv"}

    run_seasoning("label", "apply", features, "--model", model, "--out", output_path)
    labelled = pd.read_parquet(output_path)
    assert labelled["sweet"].corr(expected_labels) > 0.95
    assert set(labelled["label_source"]) == {"model-labelled"}
    pd.testing.assert_frame_equal(
        labelled[pd.read_csv(features).columns], pd.read_csv(features), check_dtype=False
    )

    run_seasoning("label", "apply", corpus, "--model", model, "--out", tmp_path / "both.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "both.csv")["given_sweet"], table["sweet"])


def test_train_accepts_labels_in_a_separate_table(run_seasoning, corpus, narrow_features, tmp_path):
    pd.read_csv(corpus).groupby("track")[["sweet"]].mean().to_csv(tmp_path / "tastes.csv")
    output = run_seasoning(
        "label", "train", narrow_features, tmp_path / "tastes.csv", "--out", tmp_path / "model"
    )
    assert "was clearly better than predicting the mean for sweet." in output


def test_label_rejects_missing_labels_incompatible_features_and_invalid_models(
    run_seasoning, corpus, features, narrow_features, music, tmp_path
):
    model = tmp_path / "model"
    output_path = tmp_path / "out.csv"
    six_bin_table = tmp_path / "six.csv"
    assert "no taste labels" in run_seasoning(
        "label", "train", narrow_features, "--out", model, fails=True
    )
    run_seasoning(
        "features", music, "--out", six_bin_table, "--chroma", 6, "--mfcc", 1, "--jobs", 1
    )
    pd.read_csv(six_bin_table).copy().assign(sweet=range(12)).to_csv(six_bin_table, index=False)
    run_seasoning("label", "train", six_bin_table, "--out", model, "--folds", 2)

    def get_error_output(table):
        return run_seasoning(
            "label", "apply", table, "--model", model, "--out", output_path, fails=True
        )

    assert "--chroma 6" in get_error_output(features)
    pd.read_csv(six_bin_table).drop(columns="rmse_std_01").to_csv(corpus, index=False)
    assert "lacks: rmse_std_01" in get_error_output(corpus)
    saved_model = json.loads((model / "labeller.json").read_text())
    for invalid_json in (
        "[]",
        "{",
        json.dumps(saved_model | {"model": saved_model["model"] | {"sd": [1]}}),
    ):
        (model / "labeller.json").write_text(invalid_json)
        assert "not a labeller" in get_error_output(six_bin_table)
    assert not output_path.exists()


def test_train_on_an_export_omits_excluded_participants(run_seasoning, music, tmp_path):
    export = tmp_path / "export"
    export.mkdir()
    rows = [
        (participant, f"piece{n:02}", "sweet", 1 + n // 2)
        for participant in "ab"
        for n in range(12)
    ]
    rows += [("c", f"piece{n:02}", "sweet", 7) for n in range(12)]
    columns = ["participant", "track", "scale", "rating"]
    pd.DataFrame(rows, columns=columns).to_csv(export / "ratings.csv", index=False)
    (export / "exclusions.csv").write_text("participant,reason\nc,inattentive\n")
    command = ("label", "train", export, "--out", tmp_path / "model")
    assert "--audio" in run_seasoning(*command, fails=True)
    assert "2 listeners" in run_seasoning(*command, "--audio", music)
    stored_labels = pd.read_csv(tmp_path / "model/held_out.csv")["given_sweet"]
    np.testing.assert_allclose(stored_labels, np.arange(12) // 2 / 6)


@pytest.fixture
def tiny_ast(tmp_path):
    """An AST checkpoint with random weights and a 0.3 s input window."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    shape = {"num_mel_bins": 32, "max_length": 32}
    size = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    config = transformers.ASTConfig(num_attention_heads=2, num_labels=9, **shape, **size)
    transformers.ASTForAudioClassification(config).save_pretrained(tmp_path / "base")
    transformers.ASTFeatureExtractor(**shape).save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def test_transformer_learns_and_scores_whole_segments(run_seasoning, tiny_ast, tmp_path):
    music, generator = tmp_path / "music", np.random.default_rng(0)
    music.mkdir()
    tones = [0.2 * np.sin(np.arange(16000) * (0.1 + n / 200)) for n in range(7)]
    noises = list(generator.normal(0, 0.1, (7, 16000)))
    for n, samples in enumerate(tones[:6] + noises[:6]):
        soundfile.write(music / f"piece{n:02}.wav", samples, 16000)
    rows = pd.DataFrame({"track": [f"piece{n:02}" for n in range(12)], "start": 0, "end": 1})
    rows[list(TASTES)] = generator.random((12, 5))
    rows["sweet"], rows.loc[::3, "sour"] = [0.1] * 6 + [0.9] * 6, np.nan
    rows.to_csv(tmp_path / "rated.csv", index=False)
    model, output_path = tmp_path / "model", tmp_path / "out.csv"
    options = ("--backend", "ast", "--base", tiny_ast, "--learning-rate", 0.005, "--folds", 3)
    run_seasoning(
        "label", "train", tmp_path / "rated.csv", "--audio", music, "--out", model, *options
    )
    sweet = pd.read_csv(model / "validation.csv").iloc[0]
    assert sweet["rmse"] < 0.8 * sweet["baseline_rmse"]
    assert {file.suffix for file in model.iterdir()} == {".json", ".csv", ".safetensors"}

    # Both start with the same tone, which is longer than the network's window.
    low, high = tones[6], noises[6]
    for name, parts in {"low": [low, low, low], "rising": [low, high, high]}.items():
        soundfile.write(tmp_path / f"{name}.wav", np.concatenate(parts), 16000)
    (tmp_path / "new.csv").write_text("track,file\nrising,rising.wav\nlow,low.wav\n")
    run_seasoning("label", "apply", tmp_path / "new.csv", "--model", model, "--out", output_path)
    rising, steady = pd.read_csv(output_path)["sweet"]
    assert steady < 0.3 and rising > steady + 0.3


def test_train_rejects_pickled_weights(run_seasoning, tiny_ast, corpus, tmp_path):
    import torch
    from safetensors.torch import load_file

    torch.save(load_file(tiny_ast / "model.safetensors"), tiny_ast / "pytorch_model.bin")
    (tiny_ast / "model.safetensors").unlink()
    options = ("--backend", "ast", "--base", tiny_ast, "--out", tmp_path / "model")
    assert "can't be loaded" in run_seasoning("label", "train", corpus, *options, fails=True)


def test_train_lists_labelled_tracks_without_features(
    run_seasoning, corpus, narrow_features, tmp_path
):
    tastes = pd.read_csv(corpus).groupby("track")[["sweet"]].mean()
    tastes.rename(index={"piece03": "peice03"}).to_csv(tmp_path / "tastes.csv")
    output = run_seasoning(
        "label", "train", narrow_features, tmp_path / "tastes.csv", "--out", tmp_path / "m"
    )
    assert "1 labelled track with no features under that name: peice03" in output


def test_model_for_92_columns_can_be_trained_on_148(
    run_seasoning, template_directory, music, tmp_path
):
    model = tmp_path / "model"
    narrow_table = tmp_path / "92.csv"
    feature_options = ("--chroma", 6, "--mfcc", 10)
    run_seasoning(
        "features", music, "--out", narrow_table, "--segment", 1, "--jobs", 1, *feature_options
    )
    apply_command = ("label", "apply", narrow_table, "--out", tmp_path / "out.csv")
    corpus = template_directory / "wide_corpus.csv"
    run_seasoning("label", "train", corpus, "--out", model, "--folds", 2)
    message = run_seasoning(*apply_command, "--model", model, fails=True)
    assert "train again with --chroma 6 --mfcc 10" in message
    assert "56 features" in run_seasoning(
        "label", "train", corpus, "--out", model, "--folds", 2, *feature_options
    )
    run_seasoning(*apply_command, "--model", model)
    assert pd.read_csv(tmp_path / "out.csv")["sweet"].corr(pd.read_csv(corpus)["sweet"]) > 0.95


def test_apply_parses_decimal_commas_in_numeric_columns(
    run_seasoning, corpus, trained_model, tmp_path
):
    excel_path, output_path = tmp_path / "excel.csv", tmp_path / "out.csv"
    table = pd.read_csv(corpus).copy().assign(end=12.345, bpm=117.454, genres="21,38")
    table.to_csv(excel_path, sep=";", decimal=",", index=False)
    run_seasoning("label", "apply", excel_path, "--model", trained_model, "--out", output_path)
    assert pd.read_csv(output_path).loc[0, ["end", "bpm", "genres"]].tolist() == [
        12.345,
        117.454,
        "21,38",
    ]
    table.assign(end="1.230").to_csv(excel_path, sep=";", decimal=",", index=False)
    output = run_seasoning(
        "label", "apply", excel_path, "--model", trained_model, "--out", output_path, fails=True
    )
    assert "could have decimals or mean 1230" in output


def test_float16_base_is_trained_in_float32(run_seasoning, tiny_ast, corpus, tmp_path):
    from safetensors.numpy import load_file
    from transformers import ASTForAudioClassification

    ASTForAudioClassification.from_pretrained(tiny_ast).half().save_pretrained(tiny_ast)
    model, options = tmp_path / "model", ("--backend", "ast", "--epochs", 1, "--folds", 2)
    run_seasoning("label", "train", corpus, *options, "--base", tiny_ast, "--out", model)
    for weights in load_file(model / "model.safetensors").values():
        assert weights.dtype == np.float32 and np.isfinite(weights).all()
    for file in model.iterdir():
        assert tmp_path.name.encode() not in file.read_bytes(), file.name


def test_train_reports_no_improvement_with_fewer_than_10_tracks(run_seasoning, corpus, tmp_path):
    pd.read_csv(corpus).head(27).to_csv(corpus, index=False)
    summary = run_seasoning("label", "train", corpus, "--out", tmp_path / "model")
    assert "fewer than 10 labelled tracks" in summary and "clearly better" not in summary


def test_apply_reproduces_the_labels_of_a_stored_format_1_model(run_seasoning, tmp_path):
    model = Path(__file__).with_name("data") / "labeller_format_1.json"
    features = tmp_path / "f.csv"
    rows = ["a,0.13,-0.13,0.64", "b,0.1,,0.36", "c,40,0.95,-0.7", "d,-1.27,-0.62,0.04"]
    features.write_text("\n".join(["track,zcr_mean_01,rmse_mean_01,mfcc_mean_01", *rows]))
    run_seasoning("label", "apply", features, "--model", model, "--out", tmp_path / "out.csv")
    expected = [
        [0.5556364487512483, 0.5773557414929813],
        [0.5462059835579085, 0.545823529183115],
        [0.8, 0.34],
        [0.2591615854806888, 0.5663203149448889],
    ]
    labels = pd.read_csv(tmp_path / "out.csv")[["sweet", "sour"]]
    np.testing.assert_allclose(labels, expected, rtol=1e-12)
