"""The amounts that are counted in running totals."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "counted",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("total", "key", "whom", "hop_id")),
        sa.Column("units", sa.BigInteger, nullable=False),
        sa.Column("progress", sa.Text, nullable=False),
        sa.Column("ended_ns", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("key", "total"),
    )
    op.create_index("counted_by_whom", "counted", ["whom", "total", "ended_ns"])
    op.create_index("counted_by_hop", "counted", ["hop_id"])
    op.create_index("counted_by_age", "counted", ["ended_ns"])
