from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.stats import chisquare

from study_app.assignment import draw_balanced_tracks, solve_linear_assignment


def simulate_assignment(
    track_count, tracks_per_participant, participant_count, seed, conditions=None
):
    positions, pairs = (
        np.zeros((track_count, tracks_per_participant), np.int32),
        np.zeros((track_count, track_count), np.int32),
    )
    random, orders = Random(seed), []
    for _ in range(participant_count):
        orders.append(
            draw_balanced_tracks(positions, pairs, conditions or [list(range(track_count))], random)
        )
        positions[orders[-1], range(tracks_per_participant)] += 1
        pairs[np.ix_(orders[-1], orders[-1])] += 1
    return orders, positions, pairs


@pytest.mark.parametrize("seed", range(20))
def test_paper_design_is_balanced(seed):
    _, positions, pairs = simulate_assignment(20, 10, 49, seed)
    assert set(positions.sum(axis=1)) == {24, 25}
    assert np.ptp(positions, axis=1).max() <= 2
    assert pairs.min() >= 6


@given(st.data(), st.integers(1, 24), st.integers(1, 60), st.integers(0, 1000))
def test_any_design_is_balanced(data, track_count, participant_count, seed):
    tracks_per_participant = data.draw(st.integers(1, track_count))
    orders, positions, _ = simulate_assignment(
        track_count, tracks_per_participant, participant_count, seed
    )
    assert all(len(set(order)) == tracks_per_participant for order in orders)
    assert np.ptp(positions.sum(axis=1)) <= 1
    assert np.ptp(positions, axis=1).max() <= 2


@given(st.lists(st.integers(1, 8), min_size=2, max_size=3), st.data(), st.integers(1, 60))
def test_conditions_are_balanced_within_each_participant(sizes, data, participant_count):
    track_count = sum(sizes)
    tracks_per_participant = data.draw(st.integers(1, track_count))
    conditions = [
        indexes.tolist() for indexes in np.split(np.arange(track_count), np.cumsum(sizes)[:-1])
    ]
    orders, positions, _ = simulate_assignment(
        track_count, tracks_per_participant, participant_count, 1, conditions
    )
    for condition in conditions:
        expected_count = tracks_per_participant * len(condition) / track_count
        assert all(abs(len(set(order) & set(condition)) - expected_count) < 1 for order in orders)
        assert np.ptp(positions[condition].sum(axis=1)) <= 1
    assert np.ptp(positions.sum(axis=1)) <= (1 if len(set(sizes)) == 1 else 2)


def test_first_participant_order_is_uniformly_random():
    orders = Counter(tuple(simulate_assignment(4, 3, 1, seed)[0][0]) for seed in range(2400))
    assert len(orders) == 24
    assert chisquare(list(orders.values())).pvalue > 0.001


@given(st.integers(1, 14), st.sampled_from([2, 5, 1000]), st.integers(0, 10_000))
def test_matching_cost_equals_scipy_optimum(size, max_cost, seed):
    costs = np.random.default_rng(seed).integers(0, max_cost, (size, size))
    rows = solve_linear_assignment(costs.tolist())
    assert sorted(rows) == list(range(size))
    assert costs[rows, range(size)].sum() == costs[linear_sum_assignment(costs)].sum()
