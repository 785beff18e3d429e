import json
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd
import pytest

from analysis.core.errors import InputError
from analysis.core.output import MANIFEST_FILE
from analysis.core.results import stage_results, to_json_value

TABLE = pd.DataFrame({"=name": ["=1+1", None], "value": [-1.5, np.nan]})


def write_results(directory, tables, figure=None, inputs=()):
    with stage_results(
        directory, "analyze", {"n": 1}, dict.fromkeys(tables, TABLE), inputs
    ) as staging_directory:
        if figure:
            (staging_directory / "figures").mkdir()
            (staging_directory / "figures" / figure).write_text("")


def test_rerun_deletes_only_obsolete_output_files(tmp_path):
    write_results(tmp_path, ["old", "both"], "old.svg")
    (tmp_path / "mine.csv").write_text("")
    write_results(tmp_path, ["both"])
    names = {path.name for path in tmp_path.glob("[!.]*")}
    assert names == {"both.csv", "mine.csv", "results.json"}


def test_edited_manifest_cannot_delete_outside_directory(tmp_path):
    write_results(tmp_path / "out", [])
    (tmp_path / "thesis.txt").write_text("")
    manifest = json.loads((tmp_path / "out" / MANIFEST_FILE).read_text())
    manifest["../thesis.txt"] = manifest["results.json"] | {"sha256": sha256(b"").hexdigest()}
    (tmp_path / "out" / MANIFEST_FILE).write_text(json.dumps(manifest))
    write_results(tmp_path / "out", [])
    assert (tmp_path / "thesis.txt").exists()


def test_input_file_is_never_replaced(tmp_path):
    (tmp_path / "sample.csv").write_text("mine")
    with pytest.raises(InputError, match="replace this input"):
        write_results(tmp_path, ["sample"], inputs=[tmp_path / "sample.csv"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_csv_escapes_formulas_but_not_numbers(tmp_path):
    write_results(tmp_path, ["t"])
    assert (tmp_path / "t.csv").read_text().split() == ["'=name,value", "'=1+1,-1.5", ","]


def test_missing_numbers_become_null():
    @dataclass
    class Result:
        table: pd.DataFrame
        values: np.ndarray

    assert to_json_value(Result(TABLE.tail(1), np.array([np.inf, 2]))) == {
        "table": [{"=name": None, "value": None}],
        "values": [None, 2],
    }
