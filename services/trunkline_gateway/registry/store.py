"""What the registry keeps: the agents that teams have added, and every version's last card."""

from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from trunkline.fleet.entry import Entry, Foreign
from trunkline.fleet.values import Url
from trunkline.storage import upsert
from trunkline.storage.columns import Model, Proto
from trunkline_gateway.hops import HOPS
from trunkline_gateway.registry.members import MAIN
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.extension import Json


class Registration(Foreign):
    """It has no `context`, `history` or `headers`: no team can grant itself those."""

    url: Url
    team: Annotated[str, Field(min_length=1)]
    policy: str = ""

    @property
    def entry(self) -> Entry:
        return Entry(**{name: getattr(self, name) for name in Foreign.model_fields})


REGISTRATIONS = sa.Table(
    "registrations",
    HOPS.metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("team", sa.Text, nullable=False),
    # Once it is removed, the row stays without these: others' policies may still trust the name.
    sa.Column("sent", Model(Json)),
    sa.Column("credential", sa.Text),
)
VERSIONS = sa.Table(
    "versions",
    HOPS.metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("weight", sa.Integer, nullable=False),
    sa.Column("card", Proto(AgentCard)),
)


def rows(db: sa.Connection, table: sa.Table, /, **where: str) -> list[sa.Row[Any]]:
    return list(db.execute(table.select().filter_by(**where)))


def delete(db: sa.Connection, table: sa.Table, /, **where: str) -> None:
    db.execute(table.delete().filter_by(**where))


def keep_card(db: sa.Connection, agent: str, key: str, card: AgentCard) -> None:
    """It leaves the weight, and brings back no version: another replica may have changed those."""
    if key == MAIN:
        upsert(db, VERSIONS, {"agent": agent, "key": key, "card": card}, weight=100)
    else:
        db.execute(VERSIONS.update().filter_by(agent=agent, key=key).values(card=card))
