"""The turns of chats at the OpenAI-compatible door."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    texts = (
        *("key", "opening", "context_id", "message_id", "in_reply_to", "approval_id"),
        *("task_id", "exchange", "heard", "open_tasks"),
    )
    op.create_table(
        "chat_turns",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        sa.Column("created_ns", sa.BigInteger, nullable=False),
        sa.Column("reply", sa.Text),
    )
    for name, column in ("key", "key"), ("exchange", "exchange"), ("context", "context_id"):
        op.create_index(f"chat_turns_by_{name}", "chat_turns", ["owner", column, "created_ns"])
    op.create_index("chat_turns_by_task", "chat_turns", ["task_id"])
