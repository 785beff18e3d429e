"""Runs the migrations on the connection that study_app.schema_migration passes in."""

from alembic import context

from study_app.models import metadata

# The metadata supplies the naming convention of constraints and indexes.
context.configure(
    context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True
)
context.run_migrations()
