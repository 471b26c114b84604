"""What the registry keeps: how each agent was added or listed, and each version's last card."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from trunkline.fleet.entry import Entry
from trunkline.fleet.policies import PolicyFiles
from trunkline.storage import upsert
from trunkline.storage.columns import AsJson, AsProto
from trunkline.storage.sealed import Sealed
from trunkline_gateway.hops import HOPS
from trunkline_gateway.registry.members import MAIN
from trunkline_gateway.registry.snapshot import Listing
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.extension import Json

REGISTRATIONS = sa.Table(
    "registrations",
    HOPS.metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("team", sa.Text, nullable=False),
    # Once it is removed, the row stays without these: others' policies may still trust the name.
    sa.Column("sent", Sealed(AsJson(Json))),
    sa.Column("credential", sa.Text),
)
VERSIONS = sa.Table(
    "versions",
    HOPS.metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("weight", sa.Integer, nullable=False),
    sa.Column("card", AsProto(AgentCard)),
)
LISTINGS = sa.Table(
    "listings",
    HOPS.metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("listing", Sealed(AsJson(Json)), nullable=False),
)
"""With one, a gateway whose file lacks an agent can see its tasks out.

It has no secrets, and is sealed all the same: a weak secret could be guessed from its digest.
"""
_SECRETS: Json = dict.fromkeys(("secret", "api_key", "oauth", "env", "models"), True) | {
    "sign_in": {"client_secret"}
}
_NO_COMMAND = "-"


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


def keep_listings(db: sa.Connection, listings: Iterable[Listing]) -> None:
    for each in listings:
        entry = each.entry.model_dump(mode="json", exclude=_SECRETS)
        if each.entry.is_command:  # only the fleet file gives one, and the database is not that
            entry["mcp"] = [_NO_COMMAND]
        kept = {"entry": entry, "urls": each.urls, "digest": each.digest}
        upsert(db, LISTINGS, {"agent": each.name, "listing": kept | {"policy": each.policies.text}})


def as_draining(db: sa.Connection, name: str) -> Listing:
    kept = db.execute(sa.select(LISTINGS.c.listing).filter_by(agent=name)).scalar_one()
    policies = PolicyFiles(name, {f"the last policy of {name}": kept["policy"]}, ())
    entry, urls = Entry(**kept["entry"]), tuple(kept["urls"])
    if entry.is_command:
        entry = entry.model_copy(update={"mcp": ()})
    return Listing(name, entry, urls, kept["digest"], policies, draining=True).after(None)
