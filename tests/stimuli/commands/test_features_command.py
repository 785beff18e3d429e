import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

from analysis.core.corpus import read_corpus
from stimuli.audio.corpus.table import read_table_settings
from stimuli.audio.features import extraction


def test_features_writes_the_table_and_its_settings(run_seasoning, music, features, tmp_path):
    table = pd.read_csv(features)
    assert table.shape == (36, 152)
    assert table.iloc[4, :4].tolist() == ["piece01", "músic/piece01.flac", 1, 2]
    assert read_table_settings(features)["features"]["segment_s"] == 1

    parquet_path = tmp_path / "short.parquet"
    run_seasoning(
        "features",
        music,
        "--out",
        parquet_path,
        "--chroma",
        6,
        "--mfcc",
        10,
        "--bpm-key",
        "--jobs",
        1,
    )
    corpus = read_corpus(parquet_path)
    assert corpus.features.shape == (12, 92)
    assert list(corpus.metadata) == ["file", "start", "end", "bpm", "key", "mode"]
    assert set(corpus.parse_metadata_numbers("end")) == {3}
    assert read_table_settings(parquet_path)["features"]["chroma_bins"] == 6


def test_features_skips_and_lists_invalid_files(run_seasoning, music, tmp_path):
    (music / "empty.mp3").touch()
    (music / "text.wav").write_text("not audio at all")
    (music / "fake.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(50))
    (music / "gone.ogg").symlink_to("nowhere")
    (music / "cut.flac").write_bytes((music / "piece00.flac").read_bytes()[:30000])
    soundfile.write(music / "silent.wav", np.zeros(8000), 8000)
    soundfile.write(music / "nan.wav", np.full(8000, np.nan), 8000, "FLOAT")
    soundfile.write(music / "=pause.wav", np.pad(np.sin(np.arange(8000)) / 2, (16000, 0)), 8000)
    output_path = tmp_path / "out.csv"
    output = run_seasoning("features", music, "--out", output_path, "--segment", 1, "--jobs", 1)
    skipped = json.loads((tmp_path / "out.settings.json").read_text())["skipped"]
    assert [name.split(".")[0] for name in skipped] == "cut empty fake gone nan silent text".split()  # noqa: SIM905
    assert all(name in output for name in skipped) and "2 silent segments" in output
    assert pd.read_csv(output_path).iloc[0, [0, 2]].tolist() == ["'=pause", 2]
    assert read_corpus(output_path).tracks[0] == "=pause"


def test_features_writes_nothing_for_invalid_input(run_seasoning, music, tmp_path):
    invalid_directory, output_path = tmp_path / "bad", tmp_path / "out" / "table.csv"
    assert "no such directory" in run_seasoning(
        "features", invalid_directory, "--out", output_path, fails=True
    )
    invalid_directory.mkdir()
    assert "no MP3" in run_seasoning(
        "features", invalid_directory, "--out", output_path, fails=True
    )
    (invalid_directory / "a.mp3").touch()
    assert "a.mp3: The file is empty" in run_seasoning(
        "features", invalid_directory, "--out", output_path, fails=True
    )
    assert ".parquet" in run_seasoning(
        "features", music, "--out", output_path.with_suffix(".xlsx"), fails=True
    )
    assert not output_path.parent.exists()


def test_features_resumes_with_only_new_or_changed_files(
    run_seasoning, music, features, tmp_path, monkeypatch
):
    measured_stems, original_measure, output_path = (
        [],
        extraction.measure_file,
        tmp_path / "again.csv",
    )

    def measure_until_interrupted(path, settings):
        measured_stems.append(path.stem)
        if len(measured_stems) == 6:
            raise KeyboardInterrupt
        return original_measure(path, settings)

    def list_remeasured_files(*options):
        previous_count = len(measured_stems)
        run_seasoning(
            "features", music, "--out", output_path, "--jobs", 1, "--segment", 1, *options
        )
        return measured_stems[previous_count:]

    monkeypatch.setattr(extraction, "measure_file", measure_until_interrupted)
    run_seasoning("features", music, "--out", output_path, "--jobs", 1, "--segment", 1, fails=True)
    assert not output_path.exists()
    journal = tmp_path / ".again.csv.progress"
    journal.write_bytes(journal.read_bytes()[:-100])
    assert len(list_remeasured_files()) == 8
    assert output_path.read_bytes() == features.read_bytes()

    shutil.copyfile(music / "piece00.flac", music / "piece01.flac")
    (music / "piece02.flac").unlink()
    assert list_remeasured_files() == ["piece01"]
    assert pd.read_csv(output_path)["track"].nunique() == 11
    output_path.unlink()
    assert len(list_remeasured_files()) == 11
    assert len(list_remeasured_files("--mfcc", 5)) == 11


def test_two_processes_give_the_same_table(run_seasoning, music, features, tmp_path):
    run_seasoning("features", music, "--out", tmp_path / "two.csv", "--segment", 1, "--jobs", 2)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "two.csv"), pd.read_csv(features), atol=1e-5
    )


@pytest.mark.filterwarnings("ignore:Port .* is already in use")
def test_dask_cluster_gives_the_same_table(run_seasoning, music, features, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(extraction, "_CONNECT_TIMEOUT_S", 30)
    output_path = tmp_path / "cluster.csv"
    cluster_options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path,
    }
    # The workers are threads, but tasks and results are still serialised over TCP.
    cluster_options |= {"processes": False, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **cluster_options) as cluster:
        address = cluster.scheduler_address
        run_seasoning(
            "features", music, "--out", output_path, "--segment", 1, "--scheduler", address
        )
        with cluster.get_client() as client:
            task_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(task_counts) == 2 and min(task_counts.values()) > 0
    pd.testing.assert_frame_equal(pd.read_csv(output_path), pd.read_csv(features), atol=1e-5)

    monkeypatch.setattr(extraction, "_CONNECT_TIMEOUT_S", 0.2)
    output = run_seasoning(
        "features", music, "--out", tmp_path / "x.csv", "--scheduler", address, fails=True
    )
    assert "No Dask scheduler responds" in output


_ASCII_LOCALE_SCRIPT = """
import sys
from pathlib import Path
from stimuli import demo
from stimuli.audio.corpus.table import read_table_settings
from seasoning.cli import main

music, model, table, relative, out = sys.argv[1:]
main(["features", music, "--out", table, "--segment=1", "--jobs=1"], standalone_mode=False)
assert read_table_settings(Path(table))
main(["label", "apply", relative, "--model", model, "--out", out], standalone_mode=False)
demo._write_clip(Path(table).with_suffix(".mp3"), dict.fromkeys(demo.TASTES, 50), 1)
"""


def test_non_ascii_paths_work_in_an_ascii_locale(trained_model, music, corpus, tmp_path):
    ascii_environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    table, output_path = tmp_path / "é.parquet", tmp_path / "away/out.csv"
    rows = pd.read_csv(corpus)
    rows.copy().assign(file="músic/" + rows["track"] + ".flac").to_csv(corpus, index=False)
    command = [
        sys.executable,
        "-c",
        _ASCII_LOCALE_SCRIPT,
        music,
        trained_model,
        table,
        corpus,
        output_path,
    ]
    subprocess.run(command, env=os.environ | ascii_environment, check=True)
    assert pd.read_parquet(table)["file"].equals(rows["file"])
    assert pd.read_csv(output_path)["file"].equals("../" + rows["file"])


def test_features_lists_files_in_unsupported_formats(run_seasoning, music, tmp_path):
    for name in ("old.WMA", "cover.jpg"):
        (music / name).write_bytes(b"not read")
    output = run_seasoning("features", music, "--out", tmp_path / "f.csv", "--jobs", 1)
    assert "Skipped 1 file" in output and "old.WMA: This format is not supported" in output
