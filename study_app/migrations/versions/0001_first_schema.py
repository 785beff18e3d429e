"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import Column, ForeignKey, Integer

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "account",
        Column("name", sa.Text, primary_key=True),
        Column("password_hash", sa.Text, nullable=False),
        Column("session_key", sa.Text, nullable=False, unique=True),
    )
    op.create_table(
        "login_attempt",
        Column("id", Integer, primary_key=True),
        Column("name_checksum", sa.Text, nullable=False),
        Column("at", sa.Double, nullable=False),
    )
    op.create_table(
        "study",
        Column("id", Integer, primary_key=True),
        Column("slug", sa.Text, nullable=False, unique=True),
        Column("state", sa.Text, nullable=False),
        Column("quota", Integer),
        Column("revision", sa.Text, nullable=False),
        Column("design", sa.JSON, nullable=False),
    )
    op.create_table(
        "consent",
        Column("study_id", Integer, ForeignKey("study.id", ondelete="CASCADE"), primary_key=True),
        Column("checksum", sa.Text, primary_key=True),
        Column("language", sa.Text, nullable=False),
        Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "participant",
        Column("id", Integer, primary_key=True),
        Column("study_id", Integer, ForeignKey("study.id", ondelete="CASCADE"), nullable=False),
        Column("status", sa.Text, nullable=False),
        Column("step", Integer, nullable=False),
        Column("holds_tracks", sa.Boolean, nullable=False),
        Column("simulated", sa.Boolean, nullable=False),
        Column("started_at", sa.Double, nullable=False),
        Column("answered_at", sa.Double, nullable=False),
        Column("seen_at", sa.Double, nullable=False),
        Column("minutes", sa.Double, nullable=False),
        Column("flags", sa.Text, nullable=False),
        Column("exclusion", sa.Text),
        Column("failed_checks", Integer, nullable=False),
        Column("headphones_right", Integer, nullable=False),
        Column("headphone_score", Integer),
        Column("sound_check_misses", Integer, nullable=False),
        Column("key", sa.Text, nullable=False),
        Column("code", sa.Text, unique=True),
        Column("withdrawal_code", sa.Text, unique=True),
        Column("recruiter_id", sa.Text),
        Column("language", sa.Text, nullable=False),
        Column("consent", sa.Text, nullable=False),
        Column("seed", sa.BigInteger, nullable=False),
        Column("tracks", sa.JSON, nullable=False),
        Column("listening", sa.JSON, nullable=False),
        Column("answers", sa.JSON, nullable=False),
        sa.UniqueConstraint("key", "study_id"),
        sa.UniqueConstraint("recruiter_id", "study_id"),
    )
    op.create_index(
        "ix_participant_finished",
        "participant",
        ["study_id", "status", "minutes", "exclusion", "flags", "simulated"],
        sqlite_where=sa.text("status = 'finished'"),
        postgresql_where=sa.text("status = 'finished'"),
    )
    op.create_index(None, "participant", ["study_id", "status", "holds_tracks", "started_at"])
    op.create_table(
        "tally",
        Column("study_id", Integer, ForeignKey("study.id", ondelete="CASCADE"), primary_key=True),
        Column("usable", Integer, nullable=False),
        Column("counts", sa.LargeBinary, nullable=False),
    )
    participant_key = ForeignKey("participant.id", ondelete="CASCADE")
    op.create_table(
        "trial",
        Column("participant_id", Integer, participant_key, primary_key=True),
        Column("kind", sa.Text, primary_key=True),
        Column("number", Integer, autoincrement=False, primary_key=True),
        Column("track", sa.Text),
        Column("answers", sa.JSON, nullable=False),
        Column("correct", sa.Boolean),
        Column("listened_s", sa.Double, nullable=False),
        Column("plays", Integer, nullable=False),
        Column("response_s", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
