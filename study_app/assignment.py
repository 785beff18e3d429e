"""Balanced selection and ordering of a participant's tracks, as pure functions of counts.

`positions[t, p]` counts the participants assigned track t in serial position p, and
`pairs[t, u]` those assigned both t and u.
"""

import math
from collections.abc import Callable
from random import Random

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int32]


def draw_balanced_tracks(
    positions: Counts,
    pairs: Counts,
    conditions: list[list[int]],
    random: Random,
    arrange_conditions: Callable[[list[int]], list[int]] | None = None,
) -> list[int]:
    """Return the least assigned tracks, ordered into their least used serial positions.

    `conditions` partitions the track indexes. Each condition gets a proportional share of trials.
    `arrange_conditions` turns those shares into the index of each position's condition.
    """
    track_counts, selected = positions.sum(axis=1).tolist(), list[int]()
    shares = _allocate_shares(track_counts, conditions, positions.shape[1], random)
    for tracks, share in zip(conditions, shares, strict=True):
        if share:
            condition_counts = {track: track_counts[track] for track in tracks}
            selected += _select_tracks(condition_counts, pairs, share, selected, random)
    # Shuffling rows and columns makes the choice among equally good orders a random one.
    random.shuffle(selected)
    columns = random.sample(range(len(selected)), len(selected))
    counts = positions[selected][:, columns].astype(np.int64)
    # Squared, so that one overused position costs more than several slightly used ones.
    costs = (counts - counts.min(axis=1, keepdims=True)) ** 2
    if arrange_conditions:
        condition_indexes = {track: n for n, tracks in enumerate(conditions) for track in tracks}
        actual = np.array([condition_indexes[track] for track in selected])
        expected = np.array(arrange_conditions(shares))[columns]
        costs += (costs.sum() + 1) * (actual[:, None] != expected)
    order = [0] * len(selected)
    for column, row in enumerate(solve_linear_assignment(costs.tolist())):
        order[columns[column]] = selected[row]
    return order


def _allocate_shares(
    track_counts: list[int], conditions: list[list[int]], trial_count: int, random: Random
) -> list[int]:
    """Divide `trial_count` by condition size. The least assigned conditions get the remainder."""
    divisions = [divmod(trial_count * len(tracks), len(track_counts)) for tracks in conditions]
    shares = [share for share, _ in divisions]
    loads = {
        n: ((sum(track_counts[t] for t in tracks) + shares[n] + 0.5) / len(tracks), random.random())
        for n, tracks in enumerate(conditions)
        if divisions[n][1]
    }
    for n in sorted(loads, key=loads.__getitem__)[: trial_count - sum(shares)]:
        shares[n] += 1
    return shares


def _select_tracks(
    track_counts: dict[int, int], pairs: Counts, count: int, prior_tracks: list[int], random: Random
) -> list[int]:
    """Return the `count` least assigned tracks, breaking ties by the fewest co-assignments.

    Those are counted with the selected tracks and `prior_tracks`. Fixed tie-breaks would split the
    tracks into groups that share no participant.
    """
    cutoff = sorted(track_counts.values())[count - 1]
    selected = [track for track, n in track_counts.items() if n < cutoff]
    tied = [track for track, n in track_counts.items() if n == cutoff]
    random.shuffle(tied)
    pair_counts = pairs[selected + prior_tracks][:, tied].sum(axis=0, dtype=np.float64)
    while len(selected) < count:
        index = int(pair_counts.argmin())
        selected.append(tied[index])
        pair_counts += pairs[tied[index], tied]
        pair_counts[index] = np.inf
    return selected


def solve_linear_assignment(costs: list[list[int]]) -> list[int]:
    """Return the row matched to each column of the square `costs`, at minimum total cost.

    The Hungarian method by shortest augmenting paths. SciPy has it, but importing SciPy
    would add seconds and much memory to every web worker.
    """
    size = len(costs)
    row_potential, column_potential = [0.0] * size, [0.0] * size
    row_by_column, column_by_row = [-1] * size, [-1] * size
    for new_row in range(size):
        distance, predecessors = [math.inf] * size, [new_row] * size
        unvisited, visited = list(range(size)), []
        row, shortest = new_row, 0.0
        while row >= 0:
            row_costs, base = costs[row], shortest - row_potential[row]
            shortest, column = math.inf, -1
            for candidate in unvisited:
                length = base + row_costs[candidate] - column_potential[candidate]
                if length < distance[candidate]:
                    distance[candidate], predecessors[candidate] = length, row
                length = distance[candidate]
                if length < shortest or (length == shortest and row_by_column[candidate] < 0):
                    shortest, column = length, candidate
            unvisited.remove(column)
            visited.append(column)
            row = row_by_column[column]
        row_potential[new_row] += shortest
        for candidate in visited[:-1]:
            row_potential[row_by_column[candidate]] += shortest - distance[candidate]
            column_potential[candidate] -= shortest - distance[candidate]
        while column >= 0:
            row = row_by_column[column] = predecessors[column]
            column_by_row[row], column = column, column_by_row[row]
    return row_by_column
