"""Each tool server's pinned definitions, and the call that a waiting task is to go on with."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    agent = sa.Column("agent", sa.Text, primary_key=True)
    op.create_table("tool_pins", agent, sa.Column("catalog", sa.Text, nullable=False))
    op.add_column("hops", sa.Column("tool_call", sa.Text))
