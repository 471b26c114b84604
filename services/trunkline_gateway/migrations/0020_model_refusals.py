"""Why calls to models were refused."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    key = "task_id", "agent", "model", "rule"
    op.create_table(
        "model_refusals",
        *(sa.Column(name, sa.Text, primary_key=True) for name in key),
        sa.Column("reason", sa.Text, nullable=False),
    )
