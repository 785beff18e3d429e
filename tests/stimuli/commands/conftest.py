import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

from analysis.core.names import TASTES
from seasoning.cli import main

SAMPLE_RATE = 16_000


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture
def database():
    return "sqlite"


@pytest.fixture(scope="session")
def template_directory(tmp_path_factory):
    """The music, tables and model that the other fixtures copy, so that tests may modify them."""
    directory, time = tmp_path_factory.mktemp("template"), np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    music, features = directory / "músic", directory / "features.csv"
    music.mkdir()
    for index in range(12):
        noise = np.random.default_rng(index).normal(0, 0.003, len(time))
        samples = 0.1 * (1 + time) * np.sin(2 * np.pi * (300 + 250 * index) * time) + noise
        with soundfile.SoundFile(music / f"piece{index:02}.flac", "w", SAMPLE_RATE, 1) as file:
            file.artist, file.title = "Synthetic <b>", f"Tone {index}"
            file.write(samples)
    run_command("features", music, "--out", features, "--segment", 1, "--jobs", 1)
    table = pd.read_csv(features).copy()
    table[list(TASTES)] = np.random.default_rng(0).random((len(table), 5))
    table["sweet"] = table["track"].str[-2:].astype(int) / 11
    table.to_csv(directory / "wide_corpus.csv", index=False)
    # The time to read a table is proportional to its column count.
    table = table.filter(regex="^(?!chroma|tonnetz|mfcc|spectral_contrast)")
    table.to_csv(directory / "corpus.csv", index=False)
    table.drop(columns=list(TASTES)).to_csv(directory / "narrow_features.csv", index=False)
    run_command("label", "train", directory / "corpus.csv", "--out", directory / "model")
    return directory


@pytest.fixture
def music(template_directory, tmp_path):
    """A directory of twelve 3 s tones, with ascending frequencies and a rising amplitude."""
    return shutil.copytree(template_directory / "músic", tmp_path / "músic")


@pytest.fixture
def features(template_directory, music, tmp_path):
    """The feature table of `music`, in 1 s segments."""
    (template_directory / "features.settings.json").copy_into(tmp_path)
    return (template_directory / "features.csv").copy_into(tmp_path)


@pytest.fixture
def corpus(template_directory, music, tmp_path):
    """Ten of the features, with labels: sweet rises with frequency, and the others are random."""
    return (template_directory / "corpus.csv").copy_into(tmp_path)


@pytest.fixture
def narrow_features(template_directory, music, tmp_path):
    """`corpus` without its labels."""
    return (template_directory / "narrow_features.csv").copy_into(tmp_path)


@pytest.fixture
def trained_model(template_directory):
    """A read-only labeller, trained on `corpus`."""
    return template_directory / "model"


@pytest.fixture
def targets(tmp_path):
    path = tmp_path / "targets.csv"
    rows = ["tiramisù,90,10,0,20,0", "=lemon,10,20,90,0,0", "<i>chili,30,10,10,40,90"]
    path.write_text("\n".join(["brano,dolce,amaro,acido,salato,piccante", *rows]), encoding="utf-8")
    return path
