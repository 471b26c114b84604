"""Orders, customers' profiles and the catalogue."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    seed = op.create_table("seed", sa.Column("done", sa.Boolean, nullable=False))
    op.bulk_insert(seed, [{"done": False}])
    op.create_table(
        "products",
        sa.Column("product_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("product", sa.Text, nullable=False),
    )
    op.create_table(
        "profiles",
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False, server_default="1"),
        sa.Column("address", sa.Text, nullable=False),
    )
    op.create_table(
        "profile_changes",
        sa.Column("key", sa.Text, primary_key=True),
    )
    op.create_table(
        "orders",
        sa.Column("order_id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, sa.ForeignKey("profiles.user_id"), nullable=False),
        sa.Column("version", sa.Integer, nullable=False, server_default="1"),
        sa.Column("reservation", sa.Text),
        sa.Column("document", sa.Text, nullable=False),
        sa.Index("orders_by_user", "user_id"),
    )
