"""The database's tables. Times are seconds since 1970 (UTC). A change needs a migration."""

import sqlalchemy as sa
from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Integer, Table, Text, text

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

studies = Table(
    "study",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("slug", Text, nullable=False, unique=True),
    Column("state", Text, nullable=False),
    Column("quota", Integer),
    # Changes with the design, so that workers can keep the parsed design between requests.
    Column("revision", Text, nullable=False),
    Column("design", JSON, nullable=False),
)

consents = Table(
    "consent",
    metadata,
    Column("study_id", ForeignKey("study.id", ondelete="CASCADE"), primary_key=True),
    Column("checksum", Text, primary_key=True),
    Column("language", Text, nullable=False),
    Column("text", Text, nullable=False),
)

past_wordings = Table(
    "past_wording",
    metadata,
    Column("study_id", ForeignKey("study.id", ondelete="CASCADE"), primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("replaced_at", Double, nullable=False),
    # Key -> language -> the text that participants saw until replaced_at.
    Column("texts", JSON, nullable=False),
)

# The counts of study_app.participants.counts. A study's row here is also the lock on the others.
study_counts = Table(
    "study_count",
    metadata,
    Column("study_id", ForeignKey("study.id", ondelete="CASCADE"), primary_key=True),
    Column("usable_count", Integer, nullable=False),
)

assignment_counts, response_totals = (
    Table(
        name,
        metadata,
        Column("study_id", ForeignKey("study.id", ondelete="CASCADE"), primary_key=True),
        Column("stratum", Text, primary_key=True),
        Column("block", Text, primary_key=True),
        Column("chunk", Integer, primary_key=True),
        Column("counts", sa.LargeBinary, nullable=False),
    )
    for name in ("assignment_count", "response_total")
)

# Spelt out, since a partial index serves no query that has a bound parameter instead.
FINISHED = text("status = 'finished'")

# The columns are the fields of study_app.schema.participant.Participant, which explains them.
participants = Table(
    "participant",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("study_id", ForeignKey("study.id", ondelete="CASCADE"), nullable=False),
    Column("status", Text, nullable=False),
    Column("is_counted_in_balance", Boolean, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("answered_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("minutes", Double, nullable=False),
    Column("flags", Text, nullable=False),
    Column("exclusion", Text),
    Column("key", Text, nullable=False),
    Column("code", Text, unique=True),
    Column("withdrawal_code", Text, unique=True),
    Column("recruiter_id", Text),
    Column("language", Text, nullable=False),
    Column("consent", Text, nullable=False),
    Column("seed", sa.BigInteger, nullable=False),
    Column("listening", JSON, nullable=False),
    Column("answers", JSON, nullable=False),
    Column("median_response_s", Double),
    Column("completing_key", Text),
    Column("withdrawal_code_hash", Text),
    Column("status_before_withdrawal", Text),
    Column("earlier_consents", JSON, nullable=False, server_default="[]"),
    Column("reconsented_at", Double),
    Column("boot_time", Double, nullable=False, server_default="0"),
    Column("clock_step_page", Integer),
    Column("page_ids", JSON, nullable=False, server_default="[]"),
    Column("page_id", Text),
    Column("group", Text),
    Column("levels", JSON, nullable=False, server_default="{}"),
    Column("seat", Integer),
    Column("stratum", Text, nullable=False, server_default=""),
    Column("stimuli", JSON, nullable=False, server_default="{}"),
    Column("stored_trial_count", Integer, nullable=False, server_default="0"),
    Column("page_state", JSON, nullable=False, server_default="{}"),
    sa.UniqueConstraint("key", "study_id"),
    sa.UniqueConstraint("recruiter_id", "study_id"),
    sa.Index(
        "ix_participant_in_progress", "study_id", "status", "is_counted_in_balance", "started_at"
    ),
    # All that the dashboard reads of finishers. Partial, so that storing a page doesn't touch it.
    sa.Index(
        "ix_participant_finished",
        *("study_id", "status", "minutes", "exclusion", "flags", "simulated", "median_response_s"),
        *("group", "language"),
        sqlite_where=FINISHED,
        postgresql_where=FINISHED,
    ),
    sa.Index(
        "ix_participant_pace",
        *("study_id", "status", "group", "median_response_s", "exclusion"),
        sqlite_where=FINISHED,
        postgresql_where=FINISHED,
    ),
)

trials = Table(
    "trial",
    metadata,
    Column("participant_id", ForeignKey("participant.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("page_type", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("block", Text),
    Column("stimuli", JSON, nullable=False),
    Column("answers", JSON, nullable=False),
    Column("listened_s", Double, nullable=False),
    Column("plays", Integer, nullable=False),
    Column("response_s", Double, nullable=False),
    Column("correct", Boolean),
    Column("details", JSON, nullable=False, server_default="{}"),
    sqlite_with_rowid=False,
)

accounts = Table(
    "account",
    metadata,
    Column("name", Text, primary_key=True),
    Column("password_hash", Text, nullable=False),
    # The login cookie holds this, so replacing it ends every session of the account.
    Column("session_key", Text, nullable=False, unique=True),
)

# See study_app.deletions.
deletions = Table(
    "deletion",
    metadata,
    Column("token", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("name_checksum", Text, nullable=False),
)

login_attempts = Table(
    "login_attempt",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name_checksum", Text, nullable=False),
    Column("at", Double, nullable=False),
)
