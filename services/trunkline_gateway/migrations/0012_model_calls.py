"""Calls to models, and running sums of what each user, agent and team has spent."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    metered = sa.Column("metered", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("charges", metered)
    op.add_column("charges", sa.Column("day", sa.BigInteger, nullable=False, server_default="0"))
    amounts = "tokens", "millionths", "held_tokens", "held_millionths"
    op.create_table(
        "tallies",
        sa.Column("payer", sa.Text, primary_key=True),
        sa.Column("since", sa.BigInteger, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in amounts),
    )
    texts = (
        *("hop_id", "root_id", "principal", "agent", "skill", "model", "name", "format", "step"),
        *("replica", "status", "basis", "used", "tallies", "traceparent"),
    )
    numbers = "started_ns", "ended_ns", "millionths"
    op.create_table(
        "model_calls",
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in numbers),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("priced", "blank")),
    )
    op.create_index("model_calls_by_hop", "model_calls", ["hop_id"])
    op.create_index("model_calls_by_root", "model_calls", ["root_id", "blank", "started_ns"])
    op.create_index("model_calls_by_age", "model_calls", ["started_ns"])
    op.create_index("model_calls_by_replica", "model_calls", ["replica"])
    op.create_table(
        "model_contents",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("request", sa.LargeBinary, nullable=False),
        sa.Column("reply", sa.LargeBinary),
    )
