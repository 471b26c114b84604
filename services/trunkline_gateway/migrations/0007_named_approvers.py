"""The people whom an approval names, who denied it, and the reasons that its deciders gave."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("approvals", sa.Column("approvers", sa.Text))
    for name, empty in ("denier", "{}"), ("remarks", "[]"):
        op.add_column("approvals", sa.Column(name, sa.Text, nullable=False, server_default=empty))
