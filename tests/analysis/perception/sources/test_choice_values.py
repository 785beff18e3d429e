"""PsyToolkit's {score} on radio and drop options."""

import pandas as pd
import pytest

from analysis.core.errors import InputError
from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions

LABELS = ["Very", "Somewhat", "Slightly", "Not at all"]


def read_survey(tmp_path, scores, values, kind="radio", question="", answers=None, **options):
    """`values` are the table's cells for the tracks a and b, one row for each pair."""
    items = "".join(
        f"- {{score={score}}} {label}\n"
        for score, label in zip(scores, [*LABELS, "Pass"], strict=False)
    )
    trials = [f"l: {name}\nt: {kind}\na: {name}.mp3\nq: How sweet?\n{items}" for name in "ab"]
    (tmp_path / "survey.txt").write_text("\n".join([question, *trials]))
    table = pd.DataFrame(values, columns=["a_1", "b_1"]).assign(**answers or {})
    table.to_csv(tmp_path / "data.csv", index=False)
    return read_study(tmp_path / "data.csv", ReadOptions(survey=tmp_path / "survey.txt", **options))


def get_means(study):
    return study.ratings.cells.means[:, 0].tolist()


@pytest.mark.parametrize("kind", ["radio", "drop"])
def test_table_that_fits_positions_and_scores_needs_the_option(tmp_path, kind):
    survey = (tmp_path, [4, 3, 2, 1], [(1, 4), (2, 4)], kind)
    with pytest.raises(InputError, match=r'position of "Very".*--choice-values'):
        read_survey(*survey)
    assert get_means(read_survey(*survey, choice_values="positions")) == [3.5, 1]
    assert get_means(read_survey(*survey, choice_values="scores")) == [1.5, 4]


@pytest.mark.parametrize(
    ("scores", "values", "expected"),
    [
        ([3, 2, 1, 0], [(1, 4), (2, 4)], [2.5, 0]),
        ([3, 2, 1, 0], [(3, 0), (2, 0)], [2.5, 0]),
        ([30, 20, 10, 0], [(30, 0), (20, 0)], [3.5, 1]),
        ([1, 2, 3, 4], [(1, 4), (2, 4)], [1.5, 4]),
        ([4, 3, 2, 1, 99], [(4, 1), (99, 1), (3, 1)], [3.5, 1]),
    ],
    ids=["positions", "scores", "spaced scores", "identical", "missing code"],
)
def test_unambiguous_table_is_read(tmp_path, scores, values, expected):
    assert get_means(read_survey(tmp_path, scores, values)) == expected


def test_shared_score_is_rejected_in_a_rating(tmp_path):
    with pytest.raises(InputError, match="Several options have one score"):
        read_survey(tmp_path, [1, 1, 0, 0], [(1, 0), (0, 0)])


def test_scored_question_is_decoded_to_option_labels(tmp_path):
    question = "l: plays\nt: radio\nq: Do you?\n- {score=1} Yes\n- {score=0} No\n- {score=0} Once\n"
    values = [(1, 4), (2, 4)]
    study = read_survey(tmp_path, [1, 2, 3, 4], values, "radio", question, {"plays_1": [1, 0]})
    assert list(study.participant_table["plays"]) == ["Yes", "No or Once"]
