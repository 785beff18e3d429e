import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import f_oneway

from stimuli.food.equation import find_best_ratio
from tests.stimuli.food.support import GROUPED_HEADER, WORKED_EXAMPLE, read_report_text


def run_sweep(cli, sweet, sodium, groups):
    rows = "".join(
        f"f{index},g{group},A,{a},mg/100g,0,0,1,0,0\nf{index},g{group},Sodium,{b},mg/100g,,,,,\n"
        for index, (group, a, b) in enumerate(zip(groups, sweet, sodium, strict=True))
    )
    cli.run_command(
        "foods", cli.write_file("f.csv", GROUPED_HEADER + rows), "--sweep", "--out", "out"
    )
    return json.loads(Path("out/results.json").read_bytes()), read_report_text("out/report.html")


def test_sweep_objective_matches_anova_reference(cli):
    rng = np.random.default_rng(1)
    sweet, sodium, groups = rng.uniform(1, 99, 12), rng.uniform(1, 99, 12), np.arange(12) % 3
    rows = "".join(
        f"f{index},g{group},A,{a},mg/100g,0,0,1,0,0\nf{index},g{group},Sodium,{b},mg/100g,,,,,\n"
        for index, (group, a, b) in enumerate(zip(groups, sweet, sodium, strict=True))
    )
    cli.run_foods(cli.write_file("grouped.csv", GROUPED_HEADER + rows), "--sweep")
    curve = pd.read_csv("out/sweep.csv", index_col="ratio")
    assert curve.index.tolist() == pytest.approx([index / 5 for index in range(16)])
    # The vectors lie on a line, where the index is the F of a one-way ANOVA.
    share = 0.4 * np.log1p(sweet) / (0.4 * np.log1p(sweet) + np.log1p(sodium))
    index = f_oneway(*(share[groups == group] for group in range(3))).statistic
    assert curve.at[0.4, "objective"] == pytest.approx(index + 10 * 2 * share.std(ddof=1) / 5)
    cli.run_scored_foods(WORKED_EXAMPLE)
    assert "two food groups" in cli.get_error("foods", "flat.csv", "--sweep", "--out", "x")


def test_sweep_with_empty_term_reports_no_best_ratio(cli):
    rows = "".join(
        f"f{index},g{index % 2},c{index},3,%,0.{index},0,0.1,0,0\n" for index in range(1, 8)
    )
    cli.write_file("f.csv", GROUPED_HEADER + rows)
    assert "one term is empty" in cli.run_command(
        "foods", "f.csv", "--sweep", "--out", "o", "--no-report"
    )


def test_sweep_scores_every_ratio_on_same_foods(cli):
    sweet, sodium = np.random.default_rng(1).uniform(1, 99, (2, 18))
    sodium[12:], groups = 0, np.arange(18) % 3
    results, report = run_sweep(cli, sweet, sodium, groups)
    curve = pd.DataFrame(results["sweep"]).set_index("ratio")
    assert curve["foods"].tolist() == [12] * 16 and "the same 12 foods" in report
    share = (2 * np.log1p(sweet) / (2 * np.log1p(sweet) + np.log1p(sodium)))[:12]
    expected = f_oneway(*(share[groups[:12] == group] for group in range(3))).statistic
    assert curve.at[2, "calinski_harabasz"] == pytest.approx(expected)


def test_maximum_at_grid_edge_is_not_reported_as_best(cli):
    # The second group's wider variation shrinks as its vectors approach pure sweetness.
    results, report = run_sweep(cli, [1, 1.1, 1.2, 1e2, 1e3, 1e4], [99] * 6, [0, 0, 0, 1, 1, 1])
    assert max(results["sweep"], key=lambda row: row["objective"])["ratio"] == 3
    assert results["best_ratio"] is None
    assert "highest at 3, the edge" in report and "best" not in report


@pytest.mark.parametrize(
    ("objective", "expected"),
    [([1, 3, 2], 0.2), ([3, 2, 1], None), ([1, 3, 3], None), ([2, 2, 2], None)],
)
def test_find_best_ratio_requires_interior_maximum(objective, expected):
    curve = pd.DataFrame({"ratio": [0, 0.2, 0.4], "objective": objective})
    assert find_best_ratio(curve) == expected
