from math import log

import numpy as np
import pandas as pd
import pytest

from tests.stimuli.food.support import WORKED_EXAMPLE, get_vector


def test_paper_method_matches_worked_example(cli):
    # In mg/100 g: A 99, B the median of 9, 2 and 700, sodium 9, proteins 99, capsaicin 9.
    # In units of ln 10: sweet 0.4 × 2; bitter, sour and umami 0.4 × 0.25 each; salty 1;
    # umami 2 more; spicy 1. With umami in salty: 0.8, 0.1, 0.1, 3.1 and 1, which sum to 5.1.
    expected = np.array([0.8, 0.1, 0.1, 3.1, 1]) / 5.1
    assert get_vector(cli.run_scored_foods(WORKED_EXAMPLE), "Broth") == pytest.approx(expected)
    assert pd.read_csv("out/unused.csv")[["what", "rows"]].to_numpy().tolist() == [["IU", 1]]
    expected = np.array([4, 0.5, 0.5, 2, 0.5]) / 7.5
    reweighted = cli.run_scored_foods(WORKED_EXAMPLE, "--alpha", 2, "--beta", 0.5)
    assert get_vector(reweighted, "Broth") == pytest.approx(expected)


def test_explain_prints_share_per_compound(cli):
    cli.run_scored_foods(WORKED_EXAMPLE)
    salty = cli.run_command("explain", "broth", "--foods", "out").split("\n\n")[1].split()
    assert " ".join(salty) == (
        "salty 0.61 65% Proteins, 99 mg/100 g 32% Sodium, 9 mg/100 g 3% B, 9 mg/100 g"
    )
    assert '"Broth"' in cli.get_error("explain", "brot", "--foods", "out")


def test_contributions_beyond_top_ten_are_summed(cli):
    cli.run_scored_foods(
        "".join(f"Mix,c{index},{index},mg/100g,0,0,1,0,0\n" for index in range(1, 14))
    )
    rows = pd.read_csv("out/contributions.csv")
    assert rows["compound"].tolist() == [
        *(f"c{index}" for index in range(13, 3, -1)),
        "(all others)",
    ]
    assert rows["share"].iloc[-1] == pytest.approx(log(24) / np.log(np.arange(2, 15)).sum())


def test_food_without_usable_data_has_no_vector(cli):
    foods = cli.run_scored_foods(
        "Good,A,1,%,0,0,1,0,0\nBlank,A,,%,0,0,1,0,0\nZero,A,0,%,0,0,1,0,0\nDull,B,1,%,0,0,0,0,1\n"
        "Unscored,C,1,%,,,,,\nImpossible,A,101,%,0,0,1,0,0\n"
    )
    assert foods.index.tolist() == ["Good"]
    assert len(pd.read_csv("out/foods_without_data.csv")) == 5
