"""When each task's caller last spoke to it, and indexes that read a conversation from its end."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("hops", sa.Column("heard_ns", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE hops SET heard_ns = started_ns")
    op.drop_index("hops_by_context", "hops")
    for name, more, condition in (
        ("hops_by_context", [], None),
        ("hops_waiting", [], "state IN ('INPUT_REQUIRED', 'AUTH_REQUIRED') AND agent != ''"),
        ("hops_by_agents_context", ["agent"], "upstream_context != '\"\"'"),
    ):
        where = sa.text(condition) if condition else None
        columns = ["owner", "context_id", *more, "heard_ns"]
        op.create_index(name, "hops", columns, sqlite_where=where, postgresql_where=where)
