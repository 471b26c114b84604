"""Tasks, the messages that they have received, and their push notifications."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "tasks",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("context_id", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("updated_ns", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("move", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("takeovers", sa.Integer, nullable=False),
        sa.Column("task", sa.LargeBinary, nullable=False),
        sa.Column("root", sa.Text, nullable=False),
        sa.Column("turn", sa.Text, nullable=False),
        sa.Column("question", sa.Text),
        sa.Index("tasks_by_root", "root"),
        sa.Index("tasks_by_owner", "owner", "updated_ns"),
        sa.Index("tasks_by_context", "owner", "context_id"),
        sa.Index("tasks_by_state", "state", "updated_ns"),
    )
    op.create_table(
        "receipts",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("message_id", sa.Text, primary_key=True),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Index("receipts_by_task", "task_id"),
    )
    store = op.create_table("store", sa.Column("id", sa.Text, primary_key=True))
    op.bulk_insert(store, [{"id": uuid.uuid4().hex}])
    op.create_table(
        "leases",
        sa.Column("replica", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "pushes",
        sa.Column("task_id", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("config", sa.LargeBinary, nullable=False),
        sa.Column("legacy", sa.Boolean, nullable=False),
        sa.Column("sent_ns", sa.BigInteger, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("retry_at", sa.Double, nullable=False),
        sa.Column("open", sa.Boolean, nullable=False),
        sa.Index("pushes_by_open", "open"),
    )
