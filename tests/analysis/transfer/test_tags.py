import numpy as np
import pandas as pd
import pytest

from analysis.core.errors import InputError
from analysis.transfer import tags
from analysis.transfer.tags import read_genres


@pytest.mark.parametrize(
    "cell", ["a b, c", '["a b", "c"]', "['a b', 'c']", "[a b, c]", " a  b;c; ", "a b|ｃ.|None"]
)
def test_split_list_accepts_common_delimiters(cell):
    assert tags.split_list(cell) == ["a b", "c"]


def test_fma_genres_map_to_their_top_level_by_title_or_id(real_data):
    tree_path = real_data / "fma/genres.csv"
    assert len(set(tags.read_genre_tree(tree_path).values())) == 16
    cells = pd.Series(["punk, Indie-Rock", "[25, 181]", "Drum & Bass", "21.0", "Polka Dots"])
    genres = read_genres(cells, np.arange(5), tree_path)
    assert (genres.tags.names, genres.unknown) == (
        ["Rock", "Electronic", "Hip-Hop"],
        ["Polka Dots"],
    )
    assert genres.tags.membership.toarray().tolist() == [
        [1, 0, 0],
        [1, 1, 0],
        [0, 1, 0],
        [0, 0, 1],
        [0, 0, 0],
    ]
    with pytest.raises(InputError, match=r"None of the corpus's genres \(Polka Dots\)"):
        read_genres(cells[4:], np.arange(1), tree_path)


def test_invalid_genre_table_is_rejected_with_row_numbers(tmp_path):
    (tmp_path / "g.csv").write_text("genre_id,title,top_level\n1,A,1\n2,B,9\n3,C,3\n4,a,3\n")
    with pytest.raises(
        InputError, match=r'(?s)row 3, column top_level: No genre has the ID "9".*row 5'
    ):
        tags.read_genre_tree(tmp_path / "g.csv")


@pytest.mark.parametrize("cells", [["[]", ""], ["Polka", ""]])
def test_read_tags_accepts_cells_that_yield_no_tag(cells):
    result = tags.read_tags(pd.Series(cells), np.arange(2), lambda tag: None)
    assert (result.names, result.membership.shape) == ([], (2, 0))
    assert result.select_frequent(1).names == []
