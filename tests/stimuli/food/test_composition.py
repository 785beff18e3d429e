import gzip

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stimuli.food.composition import compute_median_amounts
from tests.stimuli.food.support import FLAT_HEADER


def test_molar_amounts_are_converted_by_molar_mass():
    rows = pd.DataFrame({"food": 0, "substance": [0, 1], "amount": 1000.0})
    rows["unit"] = pd.Categorical(["uM", "uM"])
    amounts, unused = compute_median_amounts(rows, pd.Series(["CCO", ""]))
    assert amounts["amount"].tolist() == pytest.approx([4.607], abs=1e-3)
    assert unused.total() == 1


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.floats(0, 1e5)), min_size=1))
def test_median_amounts_match_two_column_groupby(cells):
    rows = pd.DataFrame(cells, columns=["food", "substance", "amount"])
    rows["unit"] = pd.Categorical(["mg/100g"] * len(rows))
    amounts, _ = compute_median_amounts(rows, pd.Series([""] * 3))
    expected = rows.groupby(["food", "substance"])["amount"].median().reset_index()
    assert amounts[list(expected)].to_numpy() == pytest.approx(expected.to_numpy())


def test_flat_table_errors_are_reported_together(cli):
    rows = "X,A,-1,%,0,0,1,0,0\nX,B,1,%,0,0,80,0,0\nY,A,1,%,1,0,1,0,0\n"
    cli.write_file("bad.csv", FLAT_HEADER + rows)
    message = cli.get_error("foods", "bad.csv", "--out", "out")
    for location in ("row 2, column amount", "row 3, column sweet", "row 4, column bitter"):
        assert location in message
    cli.write_file("bare.csv", "food,compound,amount,unit,smiles\nX,A,1,%,CCO\n")
    assert "--model" in cli.get_error("foods", "bare.csv", "--out", "out")


def test_gzipped_flat_table_is_accepted_but_archive_is_rejected(cli, tmp_path):
    compressed = gzip.compress(b"food,compound,amount,unit\nCola,Sucrose,10,%\n")
    (tmp_path / "flat.csv.gz").write_bytes(compressed)
    assert cli.run_foods("flat.csv.gz", "--method", "dose").at["Cola", "sweet"] == pytest.approx(
        0.5
    )
    (tmp_path / "dump.tar.gz").write_bytes(compressed)
    assert "an archive" in cli.get_error("foods", "dump.tar.gz", "--out", "x")
