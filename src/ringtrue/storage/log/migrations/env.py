"""Alembic's entry point. `database.py` supplies the connection."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table="ringtrue_version"
)
with context.begin_transaction():
    context.run_migrations()
