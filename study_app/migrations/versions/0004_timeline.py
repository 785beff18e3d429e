"""Page sequences and page state per participant, trials with blocks and stimuli, stratified counts.

The functions here are frozen copies of how designs compiled to pages at revision 0003. The new
count tables are left empty: the site rebuilds a study's counts when it has none.
"""

from collections.abc import Iterator
from itertools import batched, groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_BATCH_SIZE = 500
# Participant column -> key of `page_state`.
_STATE_KEYS = {
    "failed_checks": "failed_checks",
    "headphones_right": "headphones_correct",
    "headphone_score": "headphone_score",
    "sound_check_misses": "sound_check_misses",
    "failed_headphone_attempts": "failed_headphone_attempts",
}
# Trials of these kinds precede all others. Their numbers continue through repeated attempts.
_PREPARATION_RANKS = {"sound_check": -3, "headphones": -2, "practice": -1}
_FINISHER_INDEXES = {
    "ix_participant_finished": (
        *("minutes", "exclusion", "flags", "simulated", "median_response_s"),
        *("group", "language"),
    ),
    "ix_participant_pace": ("group", "median_response_s", "exclusion"),
}


def upgrade() -> None:
    op.drop_index("ix_participant_study_id_status_holds_tracks_started_at", "participant")
    op.alter_column("participant", "holds_tracks", new_column_name="is_counted_in_balance")
    index_columns = ["study_id", "status", "is_counted_in_balance", "started_at"]
    op.create_index("ix_participant_in_progress", "participant", index_columns)
    for column in (
        sa.Column("page_ids", sa.JSON(), nullable=False, server_default="[]"),
        sa.Column("page_id", sa.Text()),
        sa.Column("group", sa.Text()),
        sa.Column("levels", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("seat", sa.Integer()),
        sa.Column("stratum", sa.Text(), nullable=False, server_default=""),
        sa.Column("stimuli", sa.JSON(), nullable=False, server_default="{}"),
        sa.Column("stored_trial_count", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("page_state", sa.JSON(), nullable=False, server_default="{}"),
    ):
        op.add_column("participant", column)
    op.execute("CREATE TABLE trial_0003 AS SELECT * FROM trial")
    op.create_index("ix_trial_0003", "trial_0003", ["participant_id"])
    op.drop_table("trial")
    op.drop_table("tally")
    trial_table = _create_tables()

    connection = op.get_bind()
    studies = sa.table("study", sa.column("id"), sa.column("design", sa.JSON()))
    for study_id, design in connection.execute(sa.select(studies)).all():
        _convert_participants(connection, study_id, design, trial_table)
        new_design = {"spec": design["spec"], "tracks": design["tracks"]}
        new_design["media"] = dict(_list_media(design))
        connection.execute(sa.update(studies).filter_by(id=study_id), {"design": new_design})
    op.drop_table("trial_0003")
    for name in ("step", "tracks", *_STATE_KEYS):
        op.drop_column("participant", name)
    is_finished = sa.text("status = 'finished'")
    for name, column_names in _FINISHER_INDEXES.items():
        op.drop_index(name, "participant")
        op.create_index(
            name,
            "participant",
            ["study_id", "status", *column_names],
            sqlite_where=is_finished,
            postgresql_where=is_finished,
        )


def _create_key_column(parent: str) -> sa.Column[int]:
    foreign_key = sa.ForeignKey(f"{parent}.id", ondelete="CASCADE")
    return sa.Column(f"{parent}_id", sa.Integer(), foreign_key, primary_key=True)


def _create_tables() -> sa.Table:
    """Create the new tables, and return `trial`."""
    usable_count = sa.Column("usable_count", sa.Integer(), nullable=False)
    op.create_table("study_count", _create_key_column("study"), usable_count)
    for name in ("assignment_count", "response_total"):
        op.create_table(
            name,
            _create_key_column("study"),
            sa.Column("stratum", sa.Text(), primary_key=True),
            sa.Column("block", sa.Text(), primary_key=True),
            sa.Column("chunk", sa.Integer(), primary_key=True),
            sa.Column("counts", sa.LargeBinary(), nullable=False),
        )
    return op.create_table(
        "trial",
        _create_key_column("participant"),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("page_type", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("block", sa.Text()),
        sa.Column("stimuli", sa.JSON(), nullable=False),
        sa.Column("answers", sa.JSON(), nullable=False),
        sa.Column("listened_s", sa.Double(), nullable=False),
        sa.Column("plays", sa.Integer(), nullable=False),
        sa.Column("response_s", sa.Double(), nullable=False),
        sa.Column("correct", sa.Boolean()),
        sa.Column("details", sa.JSON(), nullable=False, server_default="{}"),
        sqlite_with_rowid=False,
    )


def _list_media(design: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    key_formats = {
        "practice_audio": "listening.practice[{}]",
        "attention_audio": "attention_checks[{}].file",
        "info_audio": "info_pages[{}].file",
    }
    for field, key in key_formats.items():
        yield from ((key.format(n), a) for n, a in enumerate(design.get(field, []), 1) if a)
    for beep_count, audio in enumerate(design.get("sound_check_audio", []), 2):
        yield f"sound_check.{beep_count}", audio
    for number, clips in enumerate(design.get("headphone_audio", []), 1):
        yield from ((f"headphones.{number}.{n}", audio) for n, audio in enumerate(clips, 1))
    for kind, audio in design.get("headphone_training_audio", {}).items():
        yield kind.replace("headphone_", "headphones."), audio


def _list_track_page_ids(design: dict[str, Any]) -> list[str]:
    """Return the ID of each track page in order, which is "BLOCK/NUMBER"."""
    spec = design["spec"]
    counts = [block["per_participant"] or len(block["tracks"]) for block in spec.get("blocks", [])]
    counts = counts or [spec["tracks_per_participant"] or len(design["tracks"])]
    return [f"block_{b}/{n + 1}" for b, count in enumerate(counts, 1) for n in range(count)]


def _list_page_ids(design: dict[str, Any], track_page_ids: list[str]) -> Iterator[str]:
    """Yield the IDs of the pages that `step` indexed."""
    spec, listening = design["spec"], design["spec"]["listening"]

    def list_information(before: str, after: int = 0) -> list[str]:
        pages = enumerate(spec.get("info_pages", []), 1)
        return [f"info.{n}" for n, p in pages if (p["before"], p["after"]) == (before, after)]

    def list_questions(when: str) -> list[str]:
        return [f"questions.{when}"] * any(q["when"] == when for q in spec["questions"])

    yield from list_information("questions") + list_questions("before")
    yield from [*list_information("instructions"), "instructions"]
    yield from ["sound_check"] * listening["sound_check"]
    if listening["headphone_test"] != "off":
        if design.get("headphone_training_audio"):
            yield from ("headphones.calibration", "headphones.example")
        yield from (f"headphones.{number}" for number in range(1, 7))
    yield from (f"practice.{n}" for n in range(1, len(listening["practice"]) + 1))
    spacing = len(track_page_ids) / (len(spec["attention_checks"]) + 1)
    for after in range(len(track_page_ids) + 1):
        for n, check in enumerate(spec["attention_checks"], 1):
            if after == (round(spacing * n) if check["after"] is None else check["after"]):
                yield f"attention.{n}"
        yield from list_information("tracks", after) + track_page_ids[after : after + 1]
    yield from list_questions("after")


def _convert_participants(
    connection: sa.Connection, study_id: int, design: dict[str, Any], trial_table: sa.Table
) -> None:
    track_page_ids = _list_track_page_ids(design)
    page_ids = list(_list_page_ids(design, track_page_ids))
    blocks = [page_id.partition("/")[0] for page_id in track_page_ids]
    participants = sa.Table("participant", sa.MetaData(), autoload_with=connection)
    select_trials = (
        sa.text("SELECT * FROM trial_0003 WHERE participant_id IN :ids ORDER BY participant_id")
        .bindparams(sa.bindparam("ids", expanding=True))
        .columns(answers=sa.JSON(), correct=sa.Boolean())
    )

    def get_sort_key(trial: sa.Row[Any]) -> tuple[int, int]:
        if trial.kind in _PREPARATION_RANKS:
            return _PREPARATION_RANKS[trial.kind], trial.number
        is_track = trial.kind == "track"
        page_id = track_page_ids[trial.number - 1] if is_track else f"attention.{trial.number}"
        return page_ids.index(page_id), trial.number

    all_ids = connection.scalars(sa.select(participants.c.id).filter_by(study_id=study_id)).all()
    for ids in batched(all_ids, _BATCH_SIZE, strict=False):
        trial_rows, trial_counts = [], {}
        old_trials = connection.execute(select_trials, {"ids": ids})
        for participant_id, group in groupby(old_trials, lambda trial: trial.participant_id):
            for position, trial in enumerate(sorted(group, key=get_sort_key), 1):
                row, is_track = trial._asdict(), trial.kind == "track"
                del row["kind"], row["track"]
                row["page_type"] = "rating" if is_track else trial.kind
                row["block"] = blocks[trial.number - 1] if is_track else None
                trial_rows.append(row | {"position": position, "stimuli": [trial.track] * is_track})
                trial_counts[participant_id] = position
        if trial_rows:
            connection.execute(sa.insert(trial_table), trial_rows)
        rows = connection.execute(sa.select(participants).where(participants.c.id.in_(ids)))
        changes = [
            _convert_participant(row._asdict(), design, page_ids, blocks)
            | {"row_id": row.id, "stored_trial_count": trial_counts.get(row.id, 0)}
            for row in rows
        ]
        statement = sa.update(participants).where(participants.c.id == sa.bindparam("row_id"))
        connection.execute(statement, changes)


def _convert_participant(
    row: Any, design: dict[str, Any], page_ids: list[str], blocks: list[str]
) -> dict[str, Any]:
    stimuli: dict[str, list[list[str]]] = {}
    for block, index in zip(blocks, row["tracks"], strict=False):
        stimuli.setdefault(block, []).append([design["tracks"][index]["name"]])
    is_withdrawn, previous_status = row["status"] == "withdrawn", row["status_before_withdrawal"]
    # At revision 0002, only `step` recorded that a withdrawn participant had finished.
    if is_withdrawn and previous_status is None and row["step"] == len(page_ids):
        previous_status = "finished"
    state = {key: row[name] for name, key in _STATE_KEYS.items() if row[name] is not None}
    return {
        "page_ids": [] if is_withdrawn else page_ids,
        "page_id": None if is_withdrawn else next(iter(page_ids[row["step"] :]), None),
        "stimuli": stimuli,
        "status_before_withdrawal": previous_status,
        "page_state": state,
    }
