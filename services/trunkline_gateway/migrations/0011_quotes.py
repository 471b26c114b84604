"""Which corrections quote which users."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "quotes",
        sa.Column("principal", sa.Text, primary_key=True),
        sa.Column("wording", sa.Text, primary_key=True),
    )
