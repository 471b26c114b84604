"""Bringing a database up to this release's format."""

import threading
from pathlib import Path

import sqlalchemy as sa

from trunkline_protocols.errors import Invalid

_alembic = threading.Lock()  # its `op` and `context` are module globals
_VERSION = sa.table("alembic_version", sa.column("version_num"))


def migrate(db: sa.Connection, schema: str, migrations: Path) -> bool:
    """Says whether the database is new."""
    if db.dialect.name == "postgresql":
        ensure_schema(db, schema)
    if _has_the_last_number(db, migrations):
        return False
    from alembic import command
    from alembic.config import Config
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory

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
    return current is None


def _has_the_last_number(db: sa.Connection, migrations: Path) -> bool:
    """Of files that are numbered from 0001 with no gap, as ours are. Alembic is then not loaded."""
    numbers = sorted(file.stem.partition("_")[0] for file in migrations.glob("[!_]*.py"))
    are_in_order = numbers == [f"{n:04}" for n in range(1, len(numbers) + 1)]
    if not (numbers and are_in_order and sa.inspect(db).has_table(_VERSION.name)):
        return False
    return db.scalars(_VERSION.select()).all() == numbers[-1:]


def ensure_schema(db: sa.Connection, schema: str) -> None:
    """And lock it. Even `IF NOT EXISTS` needs the right to create schemas, so we look first."""
    db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(schema))))
    role, database = db.execute(sa.text("SELECT current_user, current_database()")).one()
    names = db.dialect.identifier_preparer
    ours = f"{names.quote(schema)} AUTHORIZATION {names.quote(role)}"
    if sa.inspect(db).has_schema(schema):
        if not db.scalar(sa.select(sa.func.has_schema_privilege(schema, "USAGE"))):
            raise Invalid(f"the schema {schema} belongs to another role than {role}")
    elif db.scalar(sa.select(sa.func.has_database_privilege(database, "CREATE"))):
        db.execute(sa.schema.CreateSchema(schema))
    else:
        raise Invalid(
            f"the role {role} may not create the schema {schema}; "
            f"have the owner of the database {database} run: CREATE SCHEMA {ours}"
        )
