"""Alembic runs this file for every folder of migrations, inside `migrate`'s transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
