"""Records of replaced wording, renewed consent, withdrawals and deletions; all flags."""

from collections import Counter
from itertools import groupby
from statistics import median
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_FINISHED = sa.text("status = 'finished'")
_IF_FINISHED: dict[str, Any] = {"sqlite_where": _FINISHED, "postgresql_where": _FINISHED}


def upgrade() -> None:
    for column in (
        sa.Column("median_response_s", sa.Double()),
        sa.Column("completing_key", sa.Text()),
        sa.Column("withdrawal_code_hash", sa.Text()),
        sa.Column("status_before_withdrawal", sa.Text()),
        sa.Column("earlier_consents", sa.JSON(), nullable=False, server_default="[]"),
        sa.Column("reconsented_at", sa.Double()),
        sa.Column("failed_headphone_attempts", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("boot_time", sa.Double(), nullable=False, server_default="0"),
        sa.Column("clock_step_page", sa.Integer()),
    ):
        op.add_column("participant", column)
    op.drop_index("ix_participant_finished", "participant")
    for name, columns in {
        "finished": ["minutes", "exclusion", "flags", "simulated", "median_response_s"],
        "pace": ["median_response_s", "exclusion"],
    }.items():
        index_columns = ["study_id", "status", *columns]
        op.create_index(f"ix_participant_{name}", "participant", index_columns, **_IF_FINISHED)
    study_key = sa.ForeignKey("study.id", ondelete="CASCADE")
    op.create_table(
        "past_wording",
        sa.Column("study_id", sa.Integer(), study_key, primary_key=True),
        sa.Column("version", sa.Integer(), autoincrement=False, primary_key=True),
        sa.Column("replaced_at", sa.Double(), nullable=False),
        sa.Column("texts", sa.JSON(), nullable=False),
    )
    op.create_table(
        "deletion",
        sa.Column("token", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name_checksum", sa.Text(), nullable=False),
    )
    # Prefix the flags of questions that are named like a flag of this revision.
    rename = sa.text(
        "UPDATE participant SET flags = trim(replace(';' || flags || ';', :old, :new), ';') "
        "WHERE flags LIKE :pattern"
    )
    for flag in ("straight_lining", "speeding", "short_listening"):
        op.execute(rename.bindparams(old=f";{flag};", new=f";answer:{flag};", pattern=f"%{flag}%"))
    _recompute_flags()


def _find_trial_flags(trials: list[sa.Row[Any]], durations: dict[str, float]) -> list[str]:
    """A frozen copy of analysis.core.quality_rules at this revision."""
    pages = [list(trial.answers.values()) for trial in trials]
    counts = Counter(rating for page in pages for rating in page)
    uniform_count = sum(len(page) >= 3 and len(set(page)) == 1 for page in pages)
    short_count = sum(trial.listened_s < durations[trial.track] / 2 for trial in trials)
    rating_count, mode_count = counts.total(), max(counts.values(), default=0)
    is_uniform = 10 * mode_count >= 9 * rating_count or 10 * uniform_count >= 8 * len(pages)
    is_raised = {
        "identical_ratings": rating_count >= 20 and len(counts) == 1,
        "straight_lining": rating_count >= 10 and is_uniform,
        "short_listening": 4 * short_count >= len(trials),
    }
    return [flag for flag in is_raised if is_raised[flag]]


def _recompute_flags() -> None:
    """Give stored finishers the flags that only the report had. Exclusions stay as they are."""
    connection = op.get_bind()
    select_trials = sa.text(
        "SELECT p.id, p.flags, t.track, t.answers, t.listened_s, t.response_s "
        "FROM participant p JOIN trial t ON t.participant_id = p.id "
        "WHERE p.study_id = :study_id AND p.status = 'finished' AND t.kind = 'track' ORDER BY p.id"
    ).columns(answers=sa.JSON())
    update = sa.text(
        "UPDATE participant SET flags = :flags, median_response_s = :pace WHERE id = :id"
    )
    studies = connection.execute(sa.text("SELECT id, design FROM study").columns(design=sa.JSON()))
    for study_id, design in studies.all():
        durations = {t["name"]: round(t["audio"]["duration_s"], 3) for t in design["tracks"]}
        changes = []
        rows = connection.execute(select_trials, {"study_id": study_id})
        for participant_id, group in groupby(rows, lambda row: row.id):
            trials = list(group)
            flags = [f for f in trials[0].flags.split(";") if f not in ("", "identical_ratings")]
            flags += _find_trial_flags(trials, durations)
            pace = median(trial.response_s for trial in trials)
            changes.append({"id": participant_id, "flags": ";".join(flags), "pace": pace})
        if changes:
            connection.execute(update, changes)
