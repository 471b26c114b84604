"""The secret under which each user's chat messages are hashed."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "chat_salts",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("salt", sa.Text, nullable=False),
    )
