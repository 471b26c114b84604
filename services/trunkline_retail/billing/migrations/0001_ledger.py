"""Payment methods, an account for each order, and the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    seed = op.create_table("seed", sa.Column("done", sa.Boolean, nullable=False))
    op.bulk_insert(seed, [{"done": False}])
    op.create_table(
        "methods",
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("brand", sa.Text),
        sa.Column("last_four", sa.Text),
        sa.Column("balance_cents", sa.BigInteger),
        sa.CheckConstraint("balance_cents >= 0", name="never_overdrawn"),
    )
    op.create_table(
        "accounts",
        sa.Column("order_id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, nullable=False),
    )
    op.create_table(
        "ledger",
        sa.Column("order_id", sa.Text, sa.ForeignKey("accounts.order_id"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("payment_method_id", sa.Text, nullable=False),
        sa.Column("cents", sa.BigInteger, nullable=False),
        sa.Column("approval_id", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("compensates", sa.Integer),
        sa.UniqueConstraint("approval_id", "position", name="one_entry_per_effect"),
        sa.UniqueConstraint("approval_id", "compensates", name="one_undoing_per_effect"),
    )
