"""Properties of the blocks' assignment algorithms, without a database."""

from collections import Counter
from itertools import combinations, groupby, product
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from study_app.catalog.design import Design
from study_app.counterbalancing import LevelDrawer, count_latin_rows
from study_app.schema.media import Track


def build_block(conditions, **keys):
    """Return a block with a track, named by its index, for each of `conditions`."""
    tracks = [Track(name=str(index), condition=name) for index, name in enumerate(conditions)]
    block = {"tracks": [track.name for track in tracks]} | keys
    spec = {"slug": "test", "title": "A study", "consent": "Terms.", "blocks": [block]}
    return Design(spec=spec, tracks=tracks).blocks["block_1"]


def assign_participants(block, count, seed):
    """Yield the levels and the track indexes of each trial, for `count` participants in turn."""
    counts, random, level_counts = np.zeros(block.count_shape, np.int32), Random(seed), {}
    for _ in range(count):
        drawer = LevelDrawer(random, lambda name, size: level_counts.setdefault(name, [0] * size))
        block.draw_levels(drawer)
        for name, (index, _size) in drawer.levels.items():
            level_counts[name][index] += 1
        stimuli = block.draw_stimuli(counts, drawer.levels, random)
        block.count_stimuli(counts, stimuli, 1)
        yield drawer.levels, [tuple(map(int, trial)) for trial in stimuli]


@given(st.integers(2, 5), st.integers(1, 3), st.data(), st.sampled_from(["interleaved", "grouped"]))
def test_each_condition_is_equally_often_in_each_position(condition_count, size, data, order):
    conditions = list("abcde"[:condition_count]) * size
    trial_count = condition_count * data.draw(st.integers(1, size))
    block = build_block(conditions, per_participant=trial_count, condition_order=order)
    assignments = assign_participants(block, 2 * count_latin_rows(condition_count), seed=size)
    orders = [[index for (index,) in trials] for _levels, trials in assignments]
    cells = Counter((p, conditions[index]) for order in orders for p, index in enumerate(order))
    assert len(cells) == trial_count * condition_count
    assert len(set(cells.values())) == 1
    assert np.ptp(np.bincount(np.ravel(orders), minlength=len(conditions))) <= 1
    if order == "grouped":
        assert {len([*groupby(o, conditions.__getitem__)]) for o in orders} == {condition_count}


def test_rare_condition_is_not_tied_to_early_positions():
    block = build_block(["control", *["music"] * 5])
    positions = [trials.index((0,)) for _levels, trials in assign_participants(block, 12, seed=1)]
    assert Counter(positions) == dict.fromkeys(range(6), 2)


@pytest.mark.parametrize("conditions", ["ab", "abc", "abcd", "aabb", "aaa"])
@pytest.mark.parametrize("cycle_count", [1, 3])
def test_samples_are_crossed_with_conditions(conditions, cycle_count):
    samples = ["417", "862", "093", "550"][: len(conditions)]
    block = build_block(conditions, samples=samples)
    participant_count = cycle_count * count_latin_rows(len(set(conditions)))
    participant_count *= 3 if conditions == "aaa" else 1
    cells = Counter(
        (block.get_sample(levels, position, [str(index)]), conditions[index])
        for levels, trials in assign_participants(block, participant_count, seed=1)
        for position, (index,) in enumerate(trials)
    )
    assert cells.keys() == set(product(samples, conditions))
    assert len(set(cells.values())) == 1


@given(st.lists(st.integers(2, 6), min_size=1, max_size=3), st.data(), st.integers(1, 30))
def test_pairs_and_sides_are_balanced(pool_sizes, data, participant_count):
    pools = [f"pool {index}" for index, size in enumerate(pool_sizes) for _ in range(size)]
    all_pairs = [(a, b) for a, b in combinations(range(len(pools)), 2) if pools[a] == pools[b]]
    trial_count = data.draw(st.integers(1, len(all_pairs)))
    keys = {"task": "paired_comparison", "pair_by": "condition", "per_participant": trial_count}
    counts = Counter()
    for _levels, trials in assign_participants(build_block(pools, **keys), participant_count, 1):
        assert len({frozenset(pair) for pair in trials}) == trial_count
        counts.update(trials)
    pair_counts = [counts[a, b] + counts[b, a] for a, b in all_pairs]
    assert sum(pair_counts) == participant_count * trial_count
    assert np.ptp(pair_counts) <= 1
    assert all(abs(counts[a, b] - counts[b, a]) <= 1 for a, b in all_pairs)


def test_sparse_pairs_use_every_track_and_side_evenly():
    block = build_block([""] * 200, task="paired_comparison", per_participant=20)
    pairs = np.array([p for _levels, trials in assign_participants(block, 40, 1) for p in trials])
    assert len({frozenset(pair) for pair in pairs.tolist()}) == 800
    first_counts, second_counts = (np.bincount(side, minlength=200) for side in pairs.T)
    assert np.ptp(first_counts + second_counts) <= 2
    assert np.abs(first_counts - second_counts).max() <= 3
