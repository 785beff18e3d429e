"""A Flask application context with the site's database and settings, but no routes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask
from sqlalchemy.exc import DBAPIError

from analysis.core.errors import InputError, Problem
from study_app import database, schema_migration
from study_app.participants.recounting import rebuild_missing_counts
from study_app.settings import UPGRADE_BACKUP_PREFIX, SiteSettings


def create_site(settings: SiteSettings) -> Flask:
    """Create an app without routes, and on first use the instance directory, key and database."""
    app = Flask("study_app", instance_path=str(settings.instance))
    app.config["SETTINGS"] = settings
    settings.instance.mkdir(mode=0o700, parents=True, exist_ok=True)
    with settings.get_setup_lock():
        settings.jobs_directory.mkdir(mode=0o700, exist_ok=True)
        app.secret_key = settings.read_secret_key()
        database.initialize_database(app, settings.database_url)
        with app.app_context():
            _upgrade_schema()
            database.complete_pending_purge()
    return app


def _upgrade_schema() -> None:
    with database.open_connection() as connection:
        revision = schema_migration.get_stored_revision(connection)
    revisions = schema_migration.list_revisions()
    if revision == revisions[-1]:
        return
    if revision is not None and revision not in revisions:
        message = "The database was written by a later version of Sonic Seasoning."
        raise InputError(Problem(message, "Upgrade Sonic Seasoning."))
    # Imported here to keep it out of the start-up time of every command.
    from study_app.operations.backup import write_automatic_backup

    backup_path = None
    try:
        with schema_migration.begin_schema_change() as connection:
            if revision:
                backup_path = write_automatic_backup(connection, UPGRADE_BACKUP_PREFIX)
            try:
                schema_migration.migrate_schema(connection)
                rebuild_missing_counts(connection)
            except BaseException:
                if backup_path:
                    backup_path.unlink()
                raise
    except DBAPIError as error:
        reason = database.describe_database_error(error)
        message = f"The database can't be set up or upgraded: {reason}."
        raise InputError(Problem(message, "Check the free disk space and DATABASE_URL.")) from error
    if backup_path:
        print(f"Upgraded the database. Its previous state is in {backup_path}.", file=sys.stderr)


@contextmanager
def open_site(settings: SiteSettings | None = None) -> Iterator[SiteSettings]:
    """Open the site of `settings` (default: from the environment) for a command or script."""
    settings = settings or SiteSettings.from_environment()
    with create_site(settings).app_context():
        try:
            yield settings
        finally:
            database.db.engine.dispose()
