"""Caches and shortcuts for the work that every new site would otherwise repeat."""

import os
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest.mock import patch

from flask.templating import Environment
from sqlalchemy import event, inspect
from sqlalchemy.util import LRUCache
from werkzeug.routing import Rule
from werkzeug.security import generate_password_hash

from stimuli.audio.clips import listening_checks
from study_app import database
from study_app.schema_migration import MIGRATIONS_DIRECTORY
from study_app.studies import directory_reader, ingestion

MAX_CACHED_FILE_BYTES = 200_000


class SharedStatementCache:
    """A `compiled_cache` for all engines. SQLAlchemy's keys start with the dialect instance."""

    def __init__(self):
        self._statements = LRUCache(2000)

    @staticmethod
    def _convert_key(key):
        dialect, *statement_key = key
        return dialect.name, *statement_key

    def get(self, key):
        return self._statements.get(self._convert_key(key))

    def __setitem__(self, key, statement):
        self._statements[self._convert_key(key)] = statement


@contextmanager
def cache_compilation():
    """Compile each template and SQL statement once per process, and URL builders lazily."""
    compile_template, compile_builder = Environment.compile, Rule._compile_builder
    code_by_template, execution_options = {}, {"compiled_cache": SharedStatementCache()}

    def compile_template_once(environment, source, *arguments, **options):
        key = (type(environment), source, *arguments, *options.items())
        if key not in code_by_template:
            code_by_template[key] = compile_template(environment, source, *arguments, **options)
        return code_by_template[key]

    def compile_builder_lazily(rule, append_unknown):
        get_builder = cache(lambda: compile_builder(rule, append_unknown))
        return lambda *arguments, **values: get_builder()(*arguments, **values)

    with (
        patch.dict(database.db._engine_options, execution_options=execution_options),
        patch.object(Environment, "compile", compile_template_once),
        patch.object(Rule, "_compile_builder", compile_builder_lazily),
    ):
        yield


def dump_sqlite(connection):
    """Return (statement, parameters) pairs for the final schema, without its table rebuilds."""
    _begin, *statements, _commit = connection.connection.driver_connection.iterdump()
    return [(statement, ()) for statement in statements]


@contextmanager
def replay_migrations():
    """Migrate an empty database by replaying the SQL of this process's first migration run."""
    from alembic import command

    run_upgrade, statements_by_target = command.upgrade, {}

    def upgrade_database(config, revision):
        connection = config.attributes["connection"]
        target = connection.dialect.name, revision
        has_custom_scripts = config.get_main_option("script_location") != str(MIGRATIONS_DIRECTORY)
        if has_custom_scripts or inspect(connection).get_table_names():
            run_upgrade(config, revision)
        elif target in statements_by_target:
            for statement, parameters in statements_by_target[target]:
                connection.exec_driver_sql(statement, parameters).close()
        else:
            statements = []

            def record_statement(_connection, _cursor, statement, parameters, *_):
                if not statement.lstrip().upper().startswith(("SELECT", "PRAGMA")):
                    statements.append((statement, parameters))

            event.listen(connection, "before_cursor_execute", record_statement)
            run_upgrade(config, revision)
            event.remove(connection, "before_cursor_execute", record_statement)
            is_sqlite = connection.dialect.name == "sqlite"
            statements_by_target[target] = dump_sqlite(connection) if is_sqlite else statements

    with patch.object(command, "upgrade", upgrade_database):
        yield


@contextmanager
def cache_prepared_clips():
    """Prepare each small audio file and headphone trial once. Errors are not cached."""
    prepare_clip, clips = ingestion.prepare_clip, {}

    def prepare_clip_once(path, **options):
        if path.stat().st_size > MAX_CACHED_FILE_BYTES:
            return prepare_clip(path, **options)
        key = (path.read_bytes(), *options.items())
        if key not in clips:
            clips[key] = prepare_clip(path, **options)
        return clips[key]

    synthesize_trial_once = cache(listening_checks.synthesize_huggins_trial)
    with (
        patch.object(ingestion, "prepare_clip", prepare_clip_once),
        patch.object(listening_checks, "synthesize_huggins_trial", synthesize_trial_once),
    ):
        yield


@contextmanager
def cache_track_tables():
    """Parse the cells of a small tracks.csv once per content. Errors are not cached."""
    read_table, tables = directory_reader.read_table, {}

    def read_table_once(path, **options):
        if not path.is_file() or path.stat().st_size > MAX_CACHED_FILE_BYTES:
            return read_table(path, **options)
        key = (path.read_bytes(), repr(options))
        if key not in tables:
            tables[key] = read_table(path, **options)
        return replace(tables[key], path=path, frame=tables[key].frame.copy())

    with patch.object(directory_reader, "read_table", read_table_once):
        yield


@contextmanager
def skip_disk_sync():
    """Disable fsync in this process, for files and SQLite. Server subprocesses still sync."""
    set_pragmas = database._set_sqlite_pragmas

    def set_pragmas_without_sync(connection, record):
        # The first call covers the change of journal mode, which is itself a write.
        connection.execute("pragma synchronous=off")
        set_pragmas(connection, record)
        connection.execute("pragma synchronous=off")

    with (
        patch.object(database, "_set_sqlite_pragmas", set_pragmas_without_sync),
        patch.object(os, "fsync", lambda descriptor: None),
    ):
        yield


@contextmanager
def use_fast_hashing():
    """Lower scrypt's cost for new password hashes. A hash stores its cost for verification."""
    defaults = generate_password_hash.__defaults__
    generate_password_hash.__defaults__ = ("scrypt:128:8:1", *defaults[1:])
    try:
        yield
    finally:
        generate_password_hash.__defaults__ = defaults
