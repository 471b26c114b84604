"""Users' own tokens for tool servers, the links that get them, and our OAuth clients."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "connections",
        *_texts("principal", "agent", "url", "team", "generation", "refresher"),
        sa.Column("tokens", sa.Text),
        sa.Column("made_ns", sa.BigInteger, nullable=False),
        sa.Column("refreshing_until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("principal", "agent"),
    )
    op.create_table(
        "oauth_clients",
        *_texts("key", "agent", "client_id", "client"),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "sign_in_links",
        *_texts("id", "principal", "agent", "url", "hop_id", "root_id"),
        *_texts("flow", "state", "outcome", "reason", "resumed"),
        sa.Column("heard", sa.Integer, nullable=False),
        sa.Column("expires_ns", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("sign_in_links_by_root", "sign_in_links", ["root_id"])
    op.create_index("sign_in_links_by_principal", "sign_in_links", ["principal", "agent"])
    op.create_index("sign_in_links_by_state", "sign_in_links", ["state"])
    op.create_index("sign_in_links_by_expiry", "sign_in_links", ["expires_ns"])
