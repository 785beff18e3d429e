"""A design's `target_finishers` is called `quota`."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    study = sa.table("study", sa.column("id"), sa.column("design", sa.JSON))
    connection = op.get_bind()
    for study_id, design in connection.execute(sa.select(study)).all():
        design["spec"]["quota"] = design["spec"].pop("target_finishers", None)
        connection.execute(sa.update(study).where(study.c.id == study_id).values(design=design))
