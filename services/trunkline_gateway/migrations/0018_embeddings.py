"""The embeddings of skills' examples."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.create_table(
        "embeddings",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("stored_ns", sa.BigInteger, nullable=False),
        sa.Column("embedding", sa.LargeBinary, nullable=False),
    )
