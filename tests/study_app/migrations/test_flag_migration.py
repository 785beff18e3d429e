from dataclasses import replace

from sqlalchemy import delete, select, update

from study_app.catalog.queries import list_studies
from study_app.database import open_connection
from study_app.participants.quality import update_flags
from study_app.participants.records import read_block_trials
from study_app.schema_migration import build_schema
from study_app.site import open_site
from tests.study_app.migrations.old_site import create_old_site, open_raw_connection
from tests.study_app.support import SCALES, read_participants


def test_migration_recomputes_flags_of_finished_participants(settings):
    create_old_site(settings)
    old_participants, old_trials = (
        build_schema("0002").tables[name] for name in ("participant", "trial")
    )
    with open_raw_connection(settings) as connection:
        query = select(old_participants.c.id).filter_by(status="finished").order_by("id")
        tied_id, constant_id, *_ = connection.scalars(query)
        changes = {
            tied_id: {"answers": dict.fromkeys(SCALES, 4), "listened_s": 60},
            constant_id: {"answers": dict.fromkeys(SCALES, 4), "listened_s": 0},
        }
        for participant_id, values in changes.items():
            connection.execute(update(old_trials).filter_by(participant_id=participant_id), values)
            connection.execute(
                update(old_participants).filter_by(id=participant_id),
                {"flags": "identical_ratings"},
            )
        # Too few ratings for equal ones to be flagged.
        connection.execute(
            delete(old_trials).filter_by(participant_id=tied_id).where(old_trials.c.number > 1)
        )
        exclusions = connection.scalars(select(old_participants.c.exclusion).order_by("id")).all()

    with open_site(), open_connection() as connection:
        (study,) = list_studies(connection)
        participants_by_id = {participant.id: participant for participant in read_participants()}
        assert [participant.exclusion for participant in participants_by_id.values()] == exclusions
        assert participants_by_id[tied_id].flags == ""
        assert (
            participants_by_id[constant_id].flags
            == "identical_ratings;straight_lining;short_listening"
        )
        for participant in participants_by_id.values():
            if participant.status != "finished":
                continue
            expected = replace(participant, median_response_s=None)
            update_flags(study.design, expected, read_block_trials(connection, participant))
            assert participant == expected


def test_migration_prefixes_question_flags_with_reserved_names(settings):
    create_old_site(settings)
    with open_raw_connection(settings) as connection:
        old_participants = build_schema("0002").tables["participant"]
        connection.execute(update(old_participants), {"flags": "speeding;no_speeding"})
    with open_site():
        flags = {tuple(participant.flags.split(";")[:2]) for participant in read_participants()}
    assert flags == {("answer:speeding", "no_speeding")}
