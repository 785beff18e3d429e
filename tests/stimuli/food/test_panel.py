import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.core.names import TASTES
from stimuli.food.panel import compute_agreement


def test_agreement_matches_scipy_spearman_and_bootstrap():
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=60).astype(float)
    y = x + rng.integers(6, size=60)
    (row,) = compute_agreement(
        pd.DataFrame({"sour": x}), pd.DataFrame({"sour": y}), seed=1
    ).itertuples()
    assert row.rho == pytest.approx(stats.spearmanr(x, y).statistic)
    reference = stats.bootstrap(
        (x, y),
        lambda a, b, axis: stats.spearmanrho(a, b, axis=axis).statistic,
        paired=True,
        method="percentile",
        n_resamples=1500,
        rng=rng,
    )
    assert (row.low, row.high) == pytest.approx(tuple(reference.confidence_interval), abs=0.03)


def test_intervals_rarely_exclude_zero_for_independent_data():
    rng = np.random.default_rng(0)

    def draw_random_tastes():
        return pd.DataFrame(rng.random((30, 5)), columns=list(TASTES))

    rows = pd.concat(
        [
            compute_agreement(draw_random_tastes(), draw_random_tastes(), seed=seed)
            for seed in range(20)
        ]
    )
    assert ((rows["low"] > 0) | (rows["high"] < 0)).mean() <= 0.12


def test_panel_rows_are_matched_by_name_and_averaged(cli):
    rows = "".join(f"f{index},Sucrose,{index},%\n" for index in range(1, 6)) + "f6,Sodium,1,%\n"
    cli.write_file("panel.csv", "food,sweet\nF1,1\nf2,0\nf2,4\nf3,3\nf4,4\nfive,5\nf6,9\nother,1\n")
    cli.write_file("names.csv", "panel,food\nfive,absent | f5\n")
    cli.run_dose_foods(rows, "--panel", "panel.csv", "--names", "names.csv")
    agreements = pd.read_csv("out/panel.csv", index_col="foods")
    assert pd.read_csv("out/panel_unmatched.csv")["name"].tolist() == ["other"]
    assert agreements["n"].to_dict() == {"measured": 5, "all": 6}
    assert agreements["rho"].tolist() == pytest.approx([1, 1 - 6 * 30 / (6 * 35)])


def test_dose_method_correlates_with_real_panel(cli, real_data):
    extract, panel = (
        real_data / "foodb/food_compound_smiles.csv",
        real_data / "panel/svt_subset.csv",
    )
    cli.run_foods(extract, "--method", "dose", "--panel", panel)
    agreements = pd.read_csv("out/panel.csv", index_col=["foods", "taste"]).loc["measured"]
    assert agreements.at["sweet", "n"] >= 40
    assert agreements.at["sweet", "rho"] >= 0.55
    assert agreements.at["salty", "n"] >= 30
    assert agreements.at["salty", "rho"] >= 0.5
    cli.run_command("food-tables", "own")
    paper = real_data / "paper/tracks.csv"
    arguments = ("own/recipes.csv", "--foods", "out", "--out", "t.csv", "--no-report")
    assert "n = 20" in cli.run_command("targets", *arguments, "--compare", paper)
