"""--by masks group names that may be a participant's free text or identifier."""

import numpy as np
import pandas as pd
import pytest

from tests.analysis.perception.support import read_results_json, run_cli, simulate_tables

pytestmark = pytest.mark.usefixtures("reduce_resamples", "skip_pdf")

COLUMNS = {
    "q1": np.repeat(["Padua", "Zed Alpha", "Zed Beta", "Zed Gamma"], [11, 2, 2, 1]),
    "q2": 4101 + 37 * np.arange(16),
    "language": np.repeat(["en", "it"], [13, 3]),
}


def test_shareable_outputs_mask_rare_text_and_identifying_numbers(tmp_path):
    ratings, _ = simulate_tables(16, 4, 1, tracks_per_participant=4)
    participants = pd.DataFrame(COLUMNS, index=ratings["participant"].unique())
    ratings.join(participants, on="participant").to_csv(tmp_path / "data.csv", index=False)
    options = [argument for column in COLUMNS for argument in ("--by", column)]
    output_directory = tmp_path / "out"
    cli_result = run_cli(
        "analyze", tmp_path / "data.csv", *options, "--permutations", 99, "--out", output_directory
    )
    for text in (
        cli_result.stdout,
        *((output_directory / name).read_text() for name in ("report.html", "results.json")),
    ):
        assert "Zed " not in text and "q1: Padua" in text

    groups = read_results_json(output_directory)["groups"]
    assert groups["q2"]["sizes"] == {"q2: above the median": 8, "q2: the median or below": 8}
    assert groups["language"]["sizes"] == {"language: en": 13, "language: it": 3}
    answers = (
        pd.read_csv(output_directory / "sample.csv").query("question == 'q1'")["answer"].tolist()
    )
    for answer in ("Zed Alpha", "Zed Beta"):
        assert groups["q1"]["sizes"][f"q1: (answer {answers.index(answer) + 1} in sample.csv)"] == 2
