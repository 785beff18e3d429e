"""The balance of groups, orders and samples, and the stored counts behind it."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from random import Random

import pytest
from sqlalchemy import select

from study_app.catalog.queries import require_study
from study_app.database import begin_write_transaction
from study_app.models import assignment_counts, response_totals, study_counts
from study_app.participants.recounting import rebuild_counts
from study_app.participants.removal import (
    erase_participant,
    exclude_participant,
    include_participant,
)
from study_app.participants.simulation import add_simulated_listeners
from study_app.studies.loading import load_study
from tests.study_app.blocks.designs import list_pages, write_design
from tests.study_app.support import SQLITE_ONLY, Visitor, read_participants

TRACKS = {"a": {"condition": "calm"}, "b": {"condition": "loud"}, "c": {"condition": "loud"}}
DESIGN = {
    "groups": ["x", "y"],
    "languages": ["en", "it"],
    "block_order": "counterbalanced",
    "abandon_after_minutes": 10,
    "blocks": [
        {"name": "tasting", "tracks": ["a", "b"], "samples": ["417", "862"], "scales": ["sweet"]},
        {"name": "pairs", "task": "paired_comparison", "tracks": [*"abc"], "per_participant": 1},
    ],
}


@pytest.fixture
def open_design(app, tmp_path):
    """A function that loads and opens `DESIGN`, with its keywords as further keys."""
    return lambda **keys: load_study(
        write_design(tmp_path / "study", DESIGN | keys, TRACKS), should_open=True
    )


def enroll_visitor(app, language="en"):
    visitor = Visitor(app, Accept_Language=language)
    visitor.open_page()
    if visitor.page.form:
        visitor.submit_form()
    return visitor


def list_factor_levels(study):
    """Return each participant's group, first block, first tasting track and first sample."""
    page = study.design.timeline["tasting/1"]
    return [
        (p.group, p.page_ids[1], page.get_stimuli(p)[0], page.get_sample(p))
        for p in read_participants()
    ]


def assert_counts_equal_rebuild():
    def read_counts():
        tables = (assignment_counts, response_totals)
        rows = [{r for r in connection.execute(select(t)) if any(r.counts)} for t in tables]
        return rows, connection.execute(select(study_counts)).all()

    with begin_write_transaction() as connection:
        running_counts = read_counts()
        savepoint = connection.begin_nested()
        rebuild_counts(connection, require_study(connection, "test"))
        assert read_counts() == running_counts
        savepoint.rollback()


@pytest.mark.parametrize(
    ("database", "balance_by"), [("sqlite", ["language"]), ("postgres", ["group", "language"])]
)
def test_counts_equal_a_rebuild_after_any_events(app, open_design, advance_clock, balance_by):
    random = Random(len(balance_by))
    open_design(balance_by=balance_by, groups=["x", "z"])
    visitors = [enroll_visitor(app) for _ in range(3)]
    open_design(balance_by=balance_by)
    events = ["enroll", "answer", "finish", "wait", "exclude", "include", "erase", "reload"]
    for event in random.sample(events, 40, counts=[11, 8, 8, 4, 3, 2, 3, 1]):
        visitor = random.choice(visitors)
        participants = [p for p in read_participants() if p.code]
        code = random.choice(participants).code
        if event == "enroll":
            visitors.append(enroll_visitor(app, random.choice(["en", "it"])))
        elif event == "answer" and visitor.open_page().form:
            visitor.submit_form()
        elif event == "finish":
            list_pages(visitor)
        elif event == "wait":
            advance_clock(601)
        elif event == "exclude":
            exclude_participant("test", code, "A pilot")
        elif event == "include":
            include_participant("test", next((p.code for p in participants if p.exclusion), code))
        elif event == "erase":
            erase_participant("test", code)
        elif event == "reload":
            open_design(balance_by=balance_by, title="A study!")
        assert_counts_equal_rebuild()
    assert {p.status for p in read_participants()} == {"active", "finished", "withdrawn"}


def test_concurrent_arrivals_cross_every_factor(app, open_design):
    study = open_design(quota=8, quota_by=["group"])
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: enroll_visitor(app), range(20)))
    rows = list_factor_levels(study)
    assert len(rows) == 16
    assert set(Counter(row[:3] for row in rows).values()) == {2}
    assert set(Counter((row[0], *row[2:]) for row in rows).values()) == {2}
    assert_counts_equal_rebuild()


@SQLITE_ONLY
@pytest.mark.parametrize("balance_by", [["group"], []])
def test_no_two_factors_are_confounded(open_design, balance_by):
    study = open_design(balance_by=balance_by)
    add_simulated_listeners("test", 16, seed=1)
    rows = list_factor_levels(study)
    for first, second in combinations(range(4), 2):
        assert set(Counter((row[first], row[second]) for row in rows).values()) == {4}


@SQLITE_ONLY
@pytest.mark.parametrize("keys", [{"tracks": [*"abc"]}, {"tracks": [*"abc"], "shuffle": False}])
def test_samples_meet_every_track_and_position(open_design, keys):
    study = open_design(groups=[], blocks=[keys | {"samples": ["1", "2", "3"]}])
    add_simulated_listeners("test", 36, seed=1)
    pages = [page for page in study.design.timeline.values() if page.is_scored]
    trials = [(p, page) for p in read_participants() for page in pages]
    by_track = Counter((page.get_sample(p), *page.get_stimuli(p)) for p, page in trials)
    by_position = Counter((page.get_sample(p), page.number) for p, page in trials)
    assert [*by_track.values(), *by_position.values()] == [12] * 18


@SQLITE_ONLY
def test_a_dropout_is_replaced_in_the_same_cell(app, open_design, advance_clock):
    study = open_design(quota=4)
    for visitor in [enroll_visitor(app) for _ in range(4)][:3]:
        list_pages(visitor)
    assert enroll_visitor(app).page.form is None
    advance_clock(601)
    enroll_visitor(app)
    dropout, replacement = list_factor_levels(study)[3:]
    assert replacement == dropout


@SQLITE_ONLY
def test_quota_and_groups_are_kept_per_language(app, open_design):
    open_design(quota=2, quota_by=["language"], balance_by=["language"])
    for language in ("en", "it", "en", "en", "it", "it"):
        enroll_visitor(app, language)
    cells = sorted((p.language, p.group) for p in read_participants())
    assert cells == [("en", "x"), ("en", "y"), ("it", "x"), ("it", "y")]


@SQLITE_ONLY
def test_random_assignment_ignores_the_counts(open_design):
    study = open_design(assignment="random")
    add_simulated_listeners("test", 120, seed=1)
    rows = list_factor_levels(study)
    assert len(set(rows)) == 16
    assert any(rows[index][0] == rows[index + 1][0] for index in range(0, 120, 2))
    assert_counts_equal_rebuild()


@SQLITE_ONLY
def test_pair_across_never_pairs_equal_values(open_design):
    pair = {"task": "paired_comparison", "tracks": [*"abc"], "pair_across": "condition"}
    open_design(groups=[], blocks=[pair | {"per_participant": 1}])
    add_simulated_listeners("test", 8, seed=1)
    pairs = Counter("".join(p.stimuli["block_1"][0]) for p in read_participants())
    assert pairs == dict.fromkeys(["ab", "ba", "ac", "ca"], 2)
