"""Users' tokens, and the OAuth clients that the gateway has registered. Both are sealed."""

import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import sqlalchemy as sa

from trunkline.storage import exclusive, upsert
from trunkline.storage.sealed import Sealed
from trunkline_gateway.hops import HOPS
from trunkline_gateway.sign_in_links import OAuthJson
from trunkline_protocols.a2a.parts import new_id

if TYPE_CHECKING:
    from trunkline_protocols.mcp.oauth import RegisteredClient, Tokens

CONNECTIONS = sa.Table(
    "connections",
    HOPS.metadata,
    sa.Column("principal", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("team", sa.Text, nullable=False),
    sa.Column("tokens", Sealed(OAuthJson("Tokens"))),
    sa.Column("made_ns", sa.BigInteger, nullable=False),
    sa.Column("generation", sa.Text, nullable=False),
    sa.Column("refresher", sa.Text, nullable=False),
    sa.Column("refreshing_until", sa.Double, nullable=False),
)
CLIENTS = sa.Table(
    "oauth_clients",
    HOPS.metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, nullable=False),
    sa.Column("client_id", sa.Text, nullable=False),
    sa.Column("client", Sealed(OAuthJson("RegisteredClient")), nullable=False),
)


@dataclass(frozen=True, kw_only=True)
class Connection:
    """One user's sign-in to one server."""

    principal: str
    agent: str
    url: str
    """The only one to which its token is ever sent."""
    team: str
    tokens: "Tokens | None"
    """None once the provider has refused to refresh them."""
    made_ns: int = field(default_factory=time.time_ns)
    generation: str = field(default_factory=new_id)
    """It changes with the tokens."""
    refresher: str = ""
    """The replica that is refreshing them, which no other may do until `refreshing_until`."""
    refreshing_until: float = 0


def lock(db: sa.Connection, principal: str) -> None:
    """Whoever changes a user's connections or links takes this, and before any call tree's."""
    exclusive(db, f"connections of {principal}")


def get(db: sa.Connection, principal: str, agent: str) -> Connection | None:
    return next(iter(where(db, principal=principal, agent=agent)), None)


def where(db: sa.Connection, **same: str) -> list[Connection]:
    rows = db.execute(CONNECTIONS.select().filter_by(**same).order_by(CONNECTIONS.c.agent))
    return [Connection(**row) for row in rows.mappings()]


def save(db: sa.Connection, connection: Connection) -> Connection:
    upsert(db, CONNECTIONS, vars(connection))
    return connection


def delete(db: sa.Connection, **same: str) -> None:
    db.execute(CONNECTIONS.delete().filter_by(**same))


def servers(db: sa.Connection) -> frozenset[str]:
    """Those that somebody has signed in to."""
    return frozenset(db.scalars(sa.select(CONNECTIONS.c.agent).distinct()))


def client(db: sa.Connection, key: str) -> "RegisteredClient | None":
    """Unless its secret expires within a day."""
    found: RegisteredClient | None = db.scalar(sa.select(CLIENTS.c.client).filter_by(key=key))
    expires = found and found.client_secret_expires_at
    return None if expires and expires < time.time() + 86_400 else found


def keep_client(
    db: sa.Connection, key: str, agent: str, new: "RegisteredClient"
) -> "RegisteredClient":
    """If two replicas have registered at once, both go on with the first one's."""
    exclusive(db, f"oauth client {key}")
    if first := client(db, key):
        return first
    upsert(db, CLIENTS, {"key": key, "agent": agent, "client_id": _id_of(new), "client": new})
    return new


def forget_client(db: sa.Connection, agent: str, doubted: "RegisteredClient | None") -> None:
    """The next sign-in registers another. Tokens carry their own copy, and so keep working."""
    if doubted:
        db.execute(CLIENTS.delete().filter_by(agent=agent, client_id=_id_of(doubted)))


def _id_of(client: "RegisteredClient") -> str:
    return ascii(client.client_id)  # a provider chose it, and PostgreSQL cannot store a NUL
