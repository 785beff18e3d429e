from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from stimuli.matching.search import select_segments

METRICS = st.sampled_from(["euclidean", "cosine", "mahalanobis"])


def generate_problem(seed, metric, piece_count=6, shares=False):
    rng = np.random.default_rng(seed)
    targets, labels = (rng.dirichlet([1] * 5, n) if shares else rng.random((n, 5)) for n in (3, 30))
    tracks = pd.Series(rng.permutation(30) % piece_count).astype(str)
    inverse = {"VI": np.linalg.pinv(np.cov(labels.T), 1e-9)} if metric == "mahalanobis" else {}
    return targets, labels, tracks, pd.DataFrame(cdist(labels, targets, metric, **inverse))


def enumerate_assignment_costs(by_piece):
    return [
        by_piece[list(assignment), range(3)].sum()
        for assignment in permutations(range(len(by_piece)), 3)
    ]


@given(st.integers(0, 10**6), METRICS, st.booleans())
def test_matches_equal_brute_force(seed, metric, shares):
    targets, labels, tracks, distances = generate_problem(seed, metric, shares=shares)
    choices = select_segments(targets, labels, tracks, metric=metric)
    assert tracks[choices["row"]].is_unique
    np.testing.assert_allclose(choices["distance"], distances.to_numpy()[choices["row"], range(3)])
    min_total = min(enumerate_assignment_costs(distances.groupby(tracks).min().to_numpy()))
    assert choices["distance"].sum() == pytest.approx(min_total)
    independent_choices = select_segments(targets, labels, tracks, metric=metric, independent=True)
    assert independent_choices["row"].tolist() == distances.idxmin().tolist()
    assert (independent_choices["rank"] == 1).all()


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_controls_and_runners_up_use_distinct_optimal_pieces(seed):
    targets, labels, tracks, distances = generate_problem(seed, "euclidean", piece_count=12)
    choices = select_segments(
        targets, labels, tracks, controls=["random", "adversarial"], runners_up=2, seed=seed
    )
    tracks_by_condition = {
        name: list(tracks[rows["row"]]) for name, rows in choices.groupby("condition")
    }
    study_tracks = (
        tracks_by_condition["matched"]
        + tracks_by_condition["random"]
        + tracks_by_condition["adversarial"]
    )
    assert len(set(study_tracks)) == 9
    assert choices["row"][:3].tolist() == select_segments(targets, labels, tracks)["row"].tolist()
    farthest = distances.groupby(tracks).max().drop(tracks_by_condition["matched"]).to_numpy()
    total = choices.query("condition == 'adversarial'")["distance"].sum()
    assert total == pytest.approx(max(enumerate_assignment_costs(farthest)))
    unused_distances = distances.groupby(tracks).min().drop(study_tracks)
    assert tracks_by_condition["runner-up"] == [
        track for n in range(3) for track in unused_distances[n].nsmallest(2).index
    ]


def test_random_controls_are_seeded_and_uniform_over_pieces():
    targets, labels, tracks, _ = generate_problem(0, "euclidean", piece_count=10)

    def draw_random_control(seed):
        return tracks[
            select_segments(targets, labels, tracks, controls=["random"], seed=seed)["row"][3]
        ]

    assert draw_random_control(5) == draw_random_control(5)
    counts = pd.Series(map(draw_random_control, range(210))).value_counts()
    assert len(counts) == 7 and counts.min() > 15
