"""Upgrade a revision 0002 site that has a scripted participant on every page of every type.

The expected files are that release's export, and the page that it showed each participant.
"""

import csv
import hashlib
import io
import json
import time
import zipfile

import pytest
from sqlalchemy import update

from study_app.app import create_app
from study_app.catalog.queries import require_study
from study_app.database import db, open_connection
from study_app.schema_migration import build_schema
from study_app.site import open_site
from study_app.studies.archive import pack_study
from study_app.studies.loading import load_study
from tests.study_app.migrations.old_site import OLD_BACKUP, create_old_site, open_raw_connection
from tests.study_app.pages.playback import FULL_PLAYBACK
from tests.study_app.support import Visitor, count_beeps, read_overview, read_participants

BACKUP = OLD_BACKUP.with_name("simulated_every_page_0002.zip")
EXPECTED = zipfile.Path(OLD_BACKUP.with_name("simulated_every_page_0002_expected.zip"))
# Later revisions changed the rules behind these columns.
RECOMPUTED_COLUMNS = {"flags", "flagged"}
# Just after the last request that the old site stored.
BACKUP_TIME = 1_800_006_000


@pytest.fixture(params=["database", "backup"])
def upgraded_app(request, settings, run_seasoning, advance_clock):
    advance_clock(BACKUP_TIME - time.time())
    if request.param == "database":
        create_old_site(settings, backup=BACKUP)
    else:
        run_seasoning("restore", BACKUP)
    app = create_app()
    with app.app_context():
        yield app
        db.engine.dispose()


def test_every_row_survives_and_every_participant_resumes(upgraded_app, read_export, advance_clock):
    for name in ("ratings", "other_trials", "participants"):
        expected_rows = list(csv.DictReader(io.StringIO((EXPECTED / f"{name}.csv").read_text())))
        columns = expected_rows[0].keys() - RECOMPUTED_COLUMNS - {"status"}
        for row, expected in zip(read_export(name, "--all"), expected_rows, strict=True):
            assert {key: row[key] for key in columns} == {key: expected[key] for key in columns}

    visitors = []
    for expected in json.loads((EXPECTED / "pages.json").read_text()):
        visitor = Visitor(upgraded_app)
        visitor.client.set_cookie("participant", expected["cookie"], path="/s/test/")
        page = visitor.open_page()
        assert page.heading == expected["heading"]
        # An equal token means that a page which was open during the upgrade is still accepted.
        assert (page.form and page.form.hidden_fields["_page"][0]) == expected["page_token"]
        audio = page.audio and hashlib.sha256(visitor.fetch_response(page.audio).data).hexdigest()
        assert audio == expected["audio_sha256"]
        visitors.append(visitor)

    for visitor in visitors[3::4]:
        while visitor.page.form:
            advance_clock(10)
            is_sound_check = visitor.page.heading == "Sound check"
            answer = (
                count_beeps(visitor.fetch_response(visitor.page.audio).data)
                if is_sound_check
                else 1
            )
            visitor.submit_form(**FULL_PLAYBACK, answer=answer, l=None)
        assert visitor.page.heading == "Thank you"
    usable = [participant for participant in read_participants() if participant.is_usable]
    overview = read_overview()
    assert overview.usable_count == len(usable) > 5
    assert len(read_export("ratings")) == len(usable) * 4 * 2
    for block in overview.blocks:
        assert sum(track.participant_count for track in block.tracks) == 2 * len(usable)


def test_withdrawn_finisher_stays_on_the_payment_list(settings, run_seasoning, tmp_path):
    create_old_site(settings)
    old_participants = build_schema("0002").tables["participant"]
    with open_raw_connection(settings) as connection:
        values = {"status": "withdrawn", "recruiter_id": old_participants.c.code}
        connection.execute(update(old_participants).values(values))
    run_seasoning("payments", "test", "--out", tmp_path / "payments.csv")
    outcomes = [row.split(",")[1] for row in (tmp_path / "payments.csv").read_text().split()[1:]]
    assert set(outcomes) == {"withdrawn_after_finishing", "withdrawn"}
    assert outcomes.count("withdrawn") == 1


def test_reloading_download_adds_no_headphone_training(settings, tmp_path):
    create_old_site(settings, backup=BACKUP)
    with open_site():
        with open_connection() as connection, (tmp_path / "study.zip").open("wb") as stream:
            stored_design = require_study(connection, "test").design
            pack_study(stored_design, stream)
        design = load_study(tmp_path / "study.zip").design
    assert design.spec.listening.practice != stored_design.spec.listening.practice
    assert list(design.timeline) == list(stored_design.timeline)
