"""Schema migrations, in a transaction that rolls back if rows are lost or orphaned."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, MetaData, create_engine, func, inspect, select, table

from analysis.core.errors import InputError, Problem
from study_app.database import open_connection
from study_app.models import metadata

MIGRATIONS_DIRECTORY = Path(__file__).parent / "migrations"
# A migration may delete these rows: they expire, or can be recomputed.
_DISPOSABLE_TABLES = {"login_attempt", "tally", "study_count", "assignment_count", "response_total"}


def list_revisions() -> list[str]:
    """List revisions from the NNNN_name.py file names, without importing Alembic."""
    return sorted(file.name[:4] for file in (MIGRATIONS_DIRECTORY / "versions").glob("[0-9]*.py"))


def get_stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def build_schema(revision: str) -> MetaData:
    """Return the site's tables at `revision`."""
    if revision == list_revisions()[-1]:
        return metadata
    schema, engine = MetaData(), create_engine("sqlite://")
    with engine.begin() as connection:
        _run_migrations(connection, revision)
        schema.reflect(connection, only=lambda name, _: name != "alembic_version")
    engine.dispose()
    return schema


@contextmanager
def begin_schema_change() -> Iterator[Connection]:
    """A write transaction on which tables may be dropped and rebuilt.

    SQLite alters a table by dropping and recreating it, which fires ON DELETE CASCADE unless
    foreign keys are off. That pragma has no effect once a transaction has begun.
    """
    with open_connection() as connection:
        try:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("pragma foreign_keys=off")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql("BEGIN")
                connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
            yield connection
            connection.commit()
        finally:
            # Invalidation rolls back uncommitted work, and keeps the pragma out of the pool.
            connection.invalidate()


def migrate_schema(connection: Connection, revision: str = "head") -> None:
    """Upgrade to `revision` on a connection from `begin_schema_change`, and verify the rows."""
    old_counts = _count_rows(connection)
    _run_migrations(connection, revision)
    new_counts = _count_rows(connection)
    messages = [
        f"The upgrade would reduce the table {name} from {old_count} to {new_count} rows."
        for name, old_count in old_counts.items()
        if (new_count := new_counts.get(name, 0)) < old_count
    ]
    if connection.dialect.name == "sqlite":
        violations = connection.exec_driver_sql("pragma foreign_key_check")
        messages += [
            f"Rows of the table {child} refer to missing rows of {parent}."
            for child, parent in sorted({(row.table, row.parent) for row in violations})
        ]
    if messages:
        remedy = "The database was not changed."
        raise InputError(*(Problem(message, remedy) for message in messages))


def _run_migrations(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, revision)


def _count_rows(connection: Connection) -> dict[str, int]:
    """Count the rows of the site's tables only, since a shared database may contain others."""
    revision = get_stored_revision(connection)
    table_names = build_schema(revision).tables.keys() - _DISPOSABLE_TABLES if revision else set()
    return {
        name: connection.execute(select(func.count()).select_from(table(name))).scalar_one()
        for name in sorted(table_names)
        if inspect(connection).has_table(name)
    }
