import pytest

from analysis.core.errors import InputError
from stimuli.matching.inputs import read_credits, read_targets


@pytest.fixture
def write_table(tmp_path):
    def write_csv(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return tmp_path / "table.csv"

    return write_csv


def test_read_targets_normalizes_spaces_and_unicode_in_names(write_table):
    targets = read_targets(write_table("dish,sweet\npanna\xa0cotta,1\nte\u0300,0\n"), ["sweet"])
    assert targets["sweet"].to_dict() == {"panna cotta": 1, "tè": 0}


def test_read_credits_normalizes_track_names_like_the_corpus(write_table):
    rows = "Brano;Autore\nte\u0300;A\n007;B\n007;\nNA;C\nNA;C\n'-x;D\n"
    assert read_credits(write_table(rows)) == {"tè": "A", "007": "B", "NA": "C", "-x": "D"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("track,artista,autore\na,A,B\n", 'could mean "artista" or "autore"'),
        ("track,artist\na,A\na,B\n", 'row 3, column track: "a" has another credit'),
    ],
)
def test_read_credits_rejects_conflicting_credits(write_table, text, message):
    with pytest.raises(InputError, match=message):
        read_credits(write_table(text))
