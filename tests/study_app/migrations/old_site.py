"""A site as an earlier release stored it."""

import json
import zipfile
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import create_engine, select, update

from study_app.models import metadata
from study_app.operations.backup_file import MANIFEST_MEMBER, get_table_member, load_table
from study_app.schema_migration import begin_schema_change, build_schema, migrate_schema
from study_app.site import open_site

OLD_BACKUP = Path(__file__).parent / "stored" / "simulated_site_0002.zip"


def create_old_site(settings, revision="0002", backup=OLD_BACKUP):
    """Store the rows and audio of `backup` in a database at `revision`."""
    with (
        open_site(),
        begin_schema_change() as connection,
        zipfile.ZipFile(backup) as archive,
    ):
        metadata.drop_all(connection)
        connection.exec_driver_sql("DROP TABLE alembic_version")
        migrate_schema(connection, revision)
        schema, tables = build_schema(revision), json.loads(archive.read(MANIFEST_MEMBER))["tables"]
        for table in schema.sorted_tables:
            lines = archive.read(get_table_member(table.name)).splitlines()
            load_table(connection, table, tables[table.name]["columns"], lines)
        if revision == "0001":
            design = connection.scalar(select(schema.tables["study"].c.design))
            design["spec"]["target_finishers"] = design["spec"].pop("quota")
            connection.execute(update(schema.tables["study"]).values(design=design))
        archive.extractall(
            settings.instance,
            [name for name in archive.namelist() if name == "secret_key" or "audio/" in name],
        )


@contextmanager
def open_raw_connection(settings):
    """Begin a transaction on the site's database without upgrading it."""
    engine = create_engine(settings.database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        yield connection
    engine.dispose()
