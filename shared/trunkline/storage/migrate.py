"""Bringing a database up to this release's format."""

import threading
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from trunkline_protocols.errors import Invalid

_alembic = threading.Lock()  # its `op` and `context` are module globals


def migrate(db: sa.Connection, schema: str, migrations: Path) -> None:
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(schema))))
        db.execute(sa.schema.CreateSchema(schema, if_not_exists=True))
    config = Config(attributes={"connection": db})
    config.set_main_option("path_separator", "newline")
    for option, path in (
        ("script_location", Path(__file__).parent),
        ("version_locations", migrations),
    ):
        config.set_main_option(option, str(path).replace("%", "%%"))
    with _alembic:
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        current = MigrationContext.configure(db).get_current_revision()
        if current is not None and current not in known:
            raise Invalid(
                f"the database {schema} has format {current}, which a newer release wrote; "
                f"this one knows formats up to {known[0]}"
            )
        if current != known[0]:
            command.upgrade(config, "head")
