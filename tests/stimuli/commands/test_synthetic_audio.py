import json
import tomllib

import pandas as pd


def test_audio_source_flag_propagates_from_a_study_directory_to_every_report(
    run_seasoning, music, corpus, targets, tmp_path
):
    features_path, model, labelled = tmp_path / "marked.csv", tmp_path / "model", tmp_path / "l.csv"
    (music / "study.toml").write_text("synthetic_audio = true")
    output = run_seasoning(
        "features", music, "--out", features_path, "--segment", 1, "--mfcc", 1, "--jobs", 1
    )
    assert "36 segments as synthetic" in output
    assert "synthetic" not in run_seasoning("label", "train", corpus, "--out", model)
    run_seasoning("label", "apply", features_path, "--model", model, "--out", labelled)
    assert "learnt from synthetic audio" in run_seasoning(
        "label", "train", labelled, "--out", model
    )

    study, output_path = tmp_path / "study", tmp_path / "transfer"
    run_seasoning("match", targets, labelled, "--runners-up", 0, "--out", study)
    assert "The audio is synthetic" in (study / "report.html").read_text("utf-8")
    assert tomllib.loads((study / "study.toml").read_text("utf-8"))["synthetic_audio"]

    # `transfer` needs corpora that share neither tracks nor feature rows.
    table = pd.read_csv(labelled)
    table["track"] = "other-" + table["track"]
    table[list(table.filter(regex="_(mean|std)_"))] *= 1.5
    table.to_csv(labelled, index=False)
    options = ("--only", "correlation", "--permutations", 199, "--no-report", "--out", output_path)
    output = run_seasoning("transfer", corpus, labelled, *options)
    assert "large corpus has synthetic" in output and "small corpus has synthetic" not in output
    assert "synthetic" in json.loads((output_path / "results.json").read_bytes())["methods"]


def test_features_marks_only_synthetic_tracks(run_seasoning, music, tmp_path):
    def list_synthetic_tracks(*options):
        run_seasoning("features", music, "--out", tmp_path / "f.csv", "--jobs", 1, *options)
        table = pd.read_csv(tmp_path / "f.csv")
        return list(table["track"][table["audio_source"] == "synthetic"])

    (music / "demo/audio").mkdir(parents=True)
    (music / "piece00.flac").rename(music / "demo/audio/piece00.flac")
    (music / "demo/study.toml").write_text("synthetic_audio = true")
    (music / "study.toml").write_text("not TOML")
    assert list_synthetic_tracks() == ["demo/audio/piece00"]
    assert len(list_synthetic_tracks("--synthetic")) == 12
