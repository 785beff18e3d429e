import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.transfer.sections.genres import Genres
from analysis.transfer.tags import read_genres
from tests.analysis.transfer.support import make_sample


def compare_cells(sample, cells, as_paper=False):
    genre_tags = read_genres(pd.Series(cells), np.arange(len(cells)), None)
    genres = Genres(results=None)
    genres.compare_genres(sample, genre_tags, as_paper)
    return genres


def test_track_weight_is_divided_by_default_and_repeated_by_the_paper_method():
    y = np.random.default_rng(0).normal(size=41)
    cells = ["Rock"] * 10 + ["rock, Jazz"] * 10 + ["Jazz"] * 10 + ["Pop"] * 10 + [""]
    default, paper = (
        compare_cells(make_sample(y[:, None], y), cells, as_paper) for as_paper in (False, True)
    )
    assert default.tests["sweet"].n == 40
    assert (default.summary["with_several"], default.summary["without_genre"]) == (10, 1)
    rock = default.profiles.set_index("genre").loc["Rock", "sweet"]
    assert rock == pytest.approx(np.average(y[:20], weights=[1] * 10 + [0.5] * 10))
    assert stats.kruskal(y[:20], y[10:30], y[30:40])[0] == pytest.approx(paper.tests["sweet"].H)


def test_linkage_matches_r(run_r):
    y = np.random.default_rng(0).normal(size=(60, 3)) * [1, 10, 100]
    genres = compare_cells(make_sample(y, y), [f"g{row // 10}" for row in range(60)])
    means = y.reshape(6, 10, 3).mean(axis=1)
    assert genres.linkage[:, 2] == pytest.approx(
        run_r("cat(hclust(dist(scale(m)), 'ward.D2')$height)", m=means)
    )
