"""Audit entries that are not yet sealed into the chain, and an index of each task's refusals."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"
_FIELDS = ("time", "who", "for_whom", "action", "target", "task", "allowed", "rule")


def upgrade() -> None:
    op.create_table(
        "audit_unsealed",
        sa.Column("id", sa.BigInteger, primary_key=True),
        *(
            sa.Column(name, sa.Boolean if name == "allowed" else sa.Text, nullable=False)
            for name in _FIELDS
        ),
    )
    refused = sa.column("allowed") == sa.false()
    op.create_index(
        "audit_refusals", "audit", ["task"], sqlite_where=refused, postgresql_where=refused
    )
    if op.get_bind().dialect.name == "postgresql":
        _let_entries_leave_only_for_the_chain()


def _let_entries_leave_only_for_the_chain() -> None:
    fields = ", ".join(_FIELDS)
    op.execute(
        f"""CREATE FUNCTION refuse_unless_sealed() RETURNS trigger LANGUAGE plpgsql
        SET search_path FROM CURRENT AS $$ BEGIN
            IF EXISTS (
                SELECT {fields} FROM removed
                EXCEPT ALL
                (SELECT {fields} FROM audit ORDER BY number DESC
                 LIMIT (SELECT count(*) FROM removed))
            ) THEN RAISE EXCEPTION 'the audit log is append-only'; END IF;
            RETURN NULL;
        END $$"""
    )
    op.execute(
        "CREATE TRIGGER only_once_sealed AFTER DELETE ON audit_unsealed "
        "REFERENCING OLD TABLE AS removed FOR EACH STATEMENT "
        "EXECUTE FUNCTION refuse_unless_sealed()"
    )
    op.execute(
        "CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON audit_unsealed "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse()"
    )
