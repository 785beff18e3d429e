"""Tracks and scales whose names differ only in case or accents."""

import pandas as pd
import pytest

from analysis.core.errors import InputError
from analysis.perception.sources import read_study
from analysis.perception.study import ReadOptions

TRACKS = ["かき", "かぎ", "má", "mà", "ma", "CM", "Cm"]


def build_ratings(tracks=TRACKS, scales=("joy", "calm")):
    """Each track's rating on the first scale is its position in `tracks`."""
    rows = [
        (f"p{participant}", track, scale, 8 - position if scale_index else position)
        for participant in range(4)
        for position, track in enumerate(tracks, 1)
        for scale_index, scale in enumerate(scales)
    ]
    return pd.DataFrame(rows, columns=["participant", "track", "scale", "rating"])


def read_ratings(tmp_path, ratings, layout="long", targets=None, **options):
    if layout == "wide":
        scales = tuple(ratings["scale"].unique())
        headers = ratings["track"] + "_" + ratings["scale"].map(lambda s: str(scales.index(s) + 1))
        ratings = (
            ratings.assign(header=headers)
            .pivot(index="participant", columns="header", values="rating")
            .reset_index()
        )
        options["scale_order"] = scales
    ratings.to_csv(tmp_path / "data.csv", index=False)
    if targets:
        options["targets"] = tmp_path / "targets.csv"
        pd.DataFrame(targets).to_csv(options["targets"], index=False)
    return read_study(tmp_path / "data.csv", ReadOptions(**options))


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_track_options_prefer_exact_name(tmp_path, layout):
    study = read_ratings(tmp_path, build_ratings(), layout, skip_tracks=("かき", "Cm"))
    assert set(study.ratings.tracks) == set(TRACKS) - {"かき", "Cm"}
    assert set(study.omitted_tracks) == {"かき", "Cm"}
    study = read_ratings(tmp_path, build_ratings(), layout, tracks=("má", "C*"))
    assert set(study.ratings.tracks) == {"má", "CM", "Cm"}
    with pytest.raises(InputError, match='"cm" is ambiguous'):
        read_ratings(tmp_path, build_ratings(), layout, tracks=("cm",))


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_similar_tracks_and_scales_keep_their_own_targets(tmp_path, layout):
    targets = {"track": TRACKS, "mà": range(7, 0, -1), "má": range(1, 8)}
    study = read_ratings(tmp_path, build_ratings(scales=("má", "mà")), layout, targets)
    assert study.targets.shape == (7, 2)
    assert (study.targets == study.ratings.cells.means).all()


@pytest.mark.parametrize("layout", ["long", "wide"])
@pytest.mark.parametrize("skip_tracks", [(), ("CM",)])
def test_track_does_not_match_similar_tracks_target(tmp_path, layout, skip_tracks):
    targets = {"track": TRACKS[:-1], "joy": range(6), "calm": range(6)}
    with pytest.raises(InputError, match='"Cm" was rated but has no target'):
        read_ratings(tmp_path, build_ratings(), layout, targets, skip_tracks=skip_tracks)


def test_two_tracks_cannot_share_a_target_in_a_between_subjects_design(tmp_path):
    ratings = build_ratings(["CM", "Cm"])
    ratings["participant"] += ratings["track"]
    with pytest.raises(InputError, match=r'targets.csv: .*"CM" or "Cm"'):
        read_ratings(tmp_path, ratings, targets={"track": ["cm"], "joy": [1], "calm": [2]})


def test_inconsistent_spellings_of_one_track_and_scale_are_merged(tmp_path):
    ratings = build_ratings(["ramen", "soup"], ("sweet", "calm"))
    is_second_batch = ratings["participant"] > "p1"
    ratings[is_second_batch] = ratings[is_second_batch].replace(
        {"ramen": "Ramen", "sweet": "Dolce", "calm": "CALM"}
    )
    targets = {"track": ["ramen", "soup"], "sweet": [1, 2], "calm": [7, 6]}
    study = read_ratings(tmp_path, ratings, targets=targets)
    assert study.ratings.cells.count.tolist() == [[4, 4], [4, 4]]
    assert "Read as one track, ramen: ramen and Ramen." in study.notes


def test_labels_stay_distinct(tmp_path):
    assert read_ratings(tmp_path, build_ratings(["a b", "a_b"])).tracks["label"].is_unique


def test_column_of_unique_values_as_tracks_is_rejected(tmp_path):
    ratings = pd.DataFrame({"participant": range(6000), "track": range(6000), "rating": 1})
    with pytest.raises(InputError, match="the limits are 5,000 tracks"):
        read_ratings(tmp_path, ratings)
