import shutil
from pathlib import Path

import pandas as pd
import pytest

USER_NAME = "tester7q"
FEATURE_OPTIONS = ("--chroma", 6, "--mfcc", 1, "--jobs", 1)


@pytest.fixture(autouse=True)
def set_user_name(monkeypatch):
    monkeypatch.setenv("LOGNAME", USER_NAME)


def move_directory(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    return source.rename(destination)


def assert_no_private_text(directory, *texts):
    """Includes hidden files, because researchers publish whole directories."""
    for file in filter(Path.is_file, directory.rglob("*")):
        content = file.read_bytes()
        if file.suffix == ".parquet":
            content += pd.read_parquet(file).to_csv().encode()
        assert not [text for text in texts if text.encode() in content], file


@pytest.mark.parametrize(
    ("music_path", "suffix"),
    [(f"media/{USER_NAME}/disk", "csv"), (USER_NAME, "parquet"), ("home/other7q/music", "csv")],
)
def test_unrelated_music_directory_is_aliased_and_still_resolves(
    run_seasoning, music, trained_model, targets, tmp_path, monkeypatch, music_path, suffix
):
    music, public_directory = move_directory(music, tmp_path / music_path), tmp_path / "public"
    features = public_directory / f"a/features.{suffix}"
    corpus = public_directory / f"b/c/corpus.{suffix}"
    monkeypatch.chdir(tmp_path)
    command = ("features", music, "--out", features, *FEATURE_OPTIONS)
    run_seasoning(*command)
    assert "Kept the results of 12 files" in run_seasoning(*command)
    monkeypatch.chdir(public_directory)
    run_seasoning("label", "apply", features, "--model", trained_model, "--out", corpus)
    run_seasoning("label", "train", corpus, "--out", public_directory / "model", "--folds", 2)
    run_seasoning("match", targets, corpus, "--out", public_directory / "study")
    assert len(list((public_directory / "study/audio").iterdir())) == 3
    assert_no_private_text(public_directory, "7q/", USER_NAME, tmp_path.name)

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-computer"))
    assert "--audio" in run_seasoning("match", targets, corpus, "--out", "copy", "--no-report")
    run_seasoning("match", targets, corpus, "--out", "copy", "--no-report", "--audio", music)
    assert (public_directory / "copy/tracks.csv").read_bytes() == (
        public_directory / "study/tracks.csv"
    ).read_bytes()


def test_relative_paths_resolve_after_moving_the_project(
    run_seasoning, music, trained_model, targets, tmp_path, monkeypatch
):
    project = tmp_path / USER_NAME / "project"
    move_directory(music, project / "data/music")
    monkeypatch.chdir(project)
    run_seasoning("features", "data/music", "--out", "tables/features.csv", *FEATURE_OPTIONS)
    run_seasoning(
        "label", "apply", "tables/features.csv", "--model", trained_model, "--out", "corpus.csv"
    )
    assert pd.read_csv("corpus.csv")["file"][0] == "data/music/piece00.flac"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-computer"))
    move_directory(project, tmp_path / "moved")
    run_seasoning("match", targets, "moved/corpus.csv", "--out", "study", "--no-report")
    assert (tmp_path / "study/tracks.csv").exists()


def test_absolute_paths_are_resolved_but_not_written(
    run_seasoning, music, corpus, trained_model, targets, tmp_path
):
    music = move_directory(music, tmp_path / USER_NAME / "music")
    public_directory = tmp_path / "public"
    table = pd.read_csv(corpus)
    table["file"] = [str(music / f"{track}.flac") for track in table["track"]]
    table.to_csv(corpus, index=False)
    run_seasoning(
        "label", "apply", corpus, "--model", trained_model, "--out", public_directory / "corpus.csv"
    )
    for index, source in enumerate([corpus, public_directory / "corpus.csv"]):
        run_seasoning(
            "match", targets, source, "--out", public_directory / f"study{index}", "--no-report"
        )
        assert (public_directory / f"study{index}/tracks.csv").exists()

    shutil.rmtree(music)
    table.loc[:2, "file"] = rf"C:\Users\{USER_NAME}\Music\piece00.flac"
    table.to_csv(corpus, index=False)
    run_seasoning(
        "label",
        "apply",
        corpus,
        "--model",
        trained_model,
        "--out",
        public_directory / "missing.csv",
    )
    table.drop(columns="track").to_csv(corpus, index=False)
    run_seasoning(
        "label",
        "apply",
        corpus,
        "--model",
        trained_model,
        "--out",
        public_directory / "trackless.csv",
    )
    assert_no_private_text(public_directory, USER_NAME, tmp_path.name)
