"""What the guardrails have said of each hop."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("hops", sa.Column("verdicts", sa.Text, nullable=False, server_default="[]"))
