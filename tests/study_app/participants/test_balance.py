"""Track balance under enrollment, timeout, exclusion and withdrawal."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from random import Random

import numpy as np

from study_app.participants.removal import (
    erase_participant,
    exclude_participant,
    include_participant,
)
from study_app.participants.simulation import add_simulated_listeners
from tests.study_app.support import (
    SCALES,
    SQLITE_ONLY,
    Visitor,
    read_assigned_tracks,
    read_balance_counts,
    read_overview,
    read_participants,
    write_study,
)


def count_usable_listeners():
    return Counter(track for order in read_assigned_tracks(is_usable=True) for track in order)


def get_count_range(counts, track_count):
    return np.ptp([counts[track] for track in range(track_count)])


def test_concurrent_enrollments_are_balanced(app, open_study):
    open_study(tracks=20)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: Visitor(app).advance_to("Piece 1"), range(49)))
    orders = read_assigned_tracks()
    assert set(Counter(track for order in orders for track in order).values()) == {24, 25}
    assert len({pair for order in orders for pair in combinations(sorted(order), 2)}) == 190
    position_counts = Counter(
        position_and_track for order in orders for position_and_track in enumerate(order)
    )
    assert (
        max(
            np.ptp([position_counts[position, track] for position in range(10)])
            for track in range(20)
        )
        <= 2
    )


@SQLITE_ONLY
def test_later_participants_compensate_for_dropouts(app, open_study, advance_clock):
    open_study(tracks=8, abandon_after_minutes=10)
    dropout_indexes = set(Random(1).sample(range(30), 9))
    for index in range(30):
        Visitor(app).advance_to("Piece 2" if index in dropout_indexes else "Thank you")
    advance_clock(601)
    for _ in range(20):
        Visitor(app).finish_study()
    assert count_usable_listeners().total() == 164
    assert get_count_range(count_usable_listeners(), 8) <= 1


def test_returning_participant_keeps_assigned_tracks(app, open_study, advance_clock):
    open_study()
    returning_visitor = Visitor(app)
    returning_visitor.advance_to("Piece 2")
    Visitor(app).finish_study()
    advance_clock(3600)
    Visitor(app).finish_study()
    returning_visitor.finish_study()
    returning_tracks, _, replacement_tracks = read_assigned_tracks()
    assert set(replacement_tracks) == set(returning_tracks)
    Visitor(app).finish_study()
    assert count_usable_listeners() == dict.fromkeys(range(4), 2)


def test_excluded_and_withdrawn_participants_are_replaced(app, open_study, run_seasoning):
    open_study(tracks=8, tracks_per_participant=2)
    for _ in range(4):
        Visitor(app).finish_study()
    excluded, erased, *_ = read_participants()
    run_seasoning("exclude", "test", excluded.code, "--reason", "A colleague")
    run_seasoning("erase", "test", erased.code, "--yes")
    for _ in range(2):
        Visitor(app).finish_study()
    assert count_usable_listeners() == dict.fromkeys(range(8), 1)


@SQLITE_ONLY
def test_each_participant_gets_every_condition(app, run_seasoning, tmp_path):
    directory = write_study(tmp_path / "study", tracks=12, tracks_per_participant=3)
    header, *rows = (directory / "tracks.csv").read_text().splitlines()
    conditions = ["matched", "Random", "adversarial"] * 4
    rows = [f"{row},{condition}" for row, condition in zip(rows, conditions, strict=True)]
    (directory / "tracks.csv").write_text("\n".join([f"{header},condition", *rows]))
    run_seasoning("load", directory, "--open")
    for _ in range(8):
        Visitor(app).finish_study()
    assert all({track % 3 for track in order} == {0, 1, 2} for order in read_assigned_tracks())
    assert count_usable_listeners() == dict.fromkeys(range(12), 2)


@SQLITE_ONLY
def test_random_assignment_does_not_balance(app, open_study):
    open_study(tracks=20, assignment="random")
    add_simulated_listeners("test", 49, seed=1)
    assert get_count_range(count_usable_listeners(), 20) > 3
    assert all(len(set(order)) == 10 for order in read_assigned_tracks())


def test_stored_counts_equal_recount_after_random_actions(
    app, open_study, advance_clock, read_export
):
    open_study(tracks=6, exclude={"faster_than_minutes": 1})
    add_simulated_listeners("test", 3, seed=1)
    random, visitors = Random(7), []
    for _ in range(160):
        codes = [participant.code for participant in read_participants() if participant.code]
        active_visitors = [visitor for visitor in visitors if visitor.page.form]
        action = random.choices(
            ["arrive", "answer", "wait", "exclude", "include", "erase"], [3, 12, 1, 2, 2, 1]
        )[0]
        if action == "answer" and active_visitors:
            random.choice(active_visitors).submit_form(sweet=random.choice("115"))
        elif action == "wait":
            advance_clock(2000)
        elif action == "exclude":
            exclude_participant("test", random.choice(codes), "Why not")
        elif action in ("include", "erase") and len(codes) > 1:
            {"include": include_participant, "erase": erase_participant}[action](
                "test", random.choice(codes)
            )
        else:
            visitors.append(Visitor(app))
            visitors[-1].advance_to("What to do")

    positions, pairs, sums = np.zeros((6, 3)), np.zeros((6, 6)), np.zeros((6, 5))
    assert read_assigned_tracks(is_usable=True, is_counted=False) == []
    assert read_assigned_tracks(is_excluded=True, is_counted=True) == []
    for order in read_assigned_tracks(is_counted=True):
        positions[order, range(3)] += 1
        pairs[np.ix_(order, order)] += 1
    assert read_balance_counts() == (positions.tolist(), pairs.tolist())

    for row in read_export():
        sums[int(row["track"][-1]), SCALES.index(row["scale"])] += int(row["rating"])
    overview = read_overview()
    assert overview.usable_count == len(read_export("participants")) > 3
    listener_counts = [count_usable_listeners()[track] for track in range(6)]
    assert [track.participant_count for track in overview.blocks[0].tracks] == listener_counts
    assert [track.means for track in overview.blocks[0].tracks] == [
        (track_sums / count).tolist() if count else []
        for track_sums, count in zip(sums, listener_counts, strict=True)
    ]
