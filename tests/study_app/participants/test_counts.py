import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from study_app.catalog.queries import require_study
from study_app.database import begin_write_transaction
from study_app.models import assignment_counts, response_totals, study_counts
from study_app.participants.counts import MatrixStore
from study_app.participants.recounting import rebuild_counts
from study_app.participants.removal import exclude_participant
from study_app.participants.simulation import add_simulated_listeners
from tests.study_app.support import (
    SQLITE_ONLY,
    Visitor,
    read_assigned_tracks,
    read_overview,
    read_participants,
    update_participants,
)


def test_strata_are_balanced_separately(app, open_study):
    open_study(tracks=6, tracks_per_participant=2)
    for index in range(6):
        visitor = Visitor(app)
        visitor.advance_to("What to do")
        update_participants({"stratum": "ab"[index % 2]}, id=read_participants()[-1].id)
        visitor.finish_study()
    for start in (0, 1):
        tracks = [track for order in read_assigned_tracks()[start::2] for track in order]
        assert sorted(tracks) == list(range(6))
    assert [track.participant_count for track in read_overview().blocks[0].tracks] == [2] * 6


def test_rebuilt_counts_equal_the_running_counts(app, open_study):
    blocks = [{"tracks": ["dish2", "dish0"]}, {"tracks": ["dish1", "dish3"], "per_participant": 1}]
    open_study(blocks=blocks, tracks_per_participant=None)
    add_simulated_listeners("test", 5, seed=1)
    Visitor(app).advance_to("Piece 2")
    exclude_participant("test", read_participants()[0].code, "A pilot")
    tables = (study_counts, assignment_counts, response_totals)
    with begin_write_transaction() as connection:
        expected = [set(connection.execute(select(table))) for table in tables]
        rebuild_counts(connection, require_study(connection, "test"))
        assert [set(connection.execute(select(table))) for table in tables] == expected
    assert list(map(len, expected)) == [1, 2, 2]


@SQLITE_ONLY
def test_matrix_store_round_trips_matrices_of_many_chunks(app, open_study):
    study, shape = open_study(), (70, 90)
    expected = {(stratum, name): np.zeros(shape) for stratum in ("", "a") for name in "xy"}
    cells = st.tuples(st.sampled_from(list(expected)), st.integers(0, 69), st.integers(0, 89))

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.tuples(cells, st.sampled_from([-1, 1])), max_size=6))
    def check_increments(increments):
        with begin_write_transaction() as connection:
            store = MatrixStore(connection, assignment_counts, study.id)
            for (key, row, column), increment in increments:
                store.get_matrix(*key, shape)[row, column] += increment
                expected[key][row, column] += increment
            store.save_changes()
            store = MatrixStore(connection, assignment_counts, study.id)
            for key, matrix in expected.items():
                np.testing.assert_array_equal(store.get_matrix(*key, shape), matrix)

    check_increments()
