"""Each tool server's pinned definitions, as every replica and every later start reads them."""

import sqlalchemy as sa

from trunkline.fleet.tools import Catalog
from trunkline.storage import upsert
from trunkline.storage.columns import AsJson
from trunkline_gateway.hops import HOPS

PINS = sa.Table(
    "tool_pins",
    HOPS.metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("catalog", AsJson(Catalog), nullable=False),
)


def read(db: sa.Connection, agent: str) -> Catalog:
    return db.scalar(sa.select(PINS.c.catalog).filter_by(agent=agent)) or Catalog()


def read_all(db: sa.Connection) -> dict[str, Catalog]:
    return {row.agent: row.catalog for row in db.execute(PINS.select())}


def keep(db: sa.Connection, agent: str, catalog: Catalog) -> None:
    upsert(db, PINS, {"agent": agent, "catalog": catalog})
