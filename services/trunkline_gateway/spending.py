"""What has been spent: by each task, and in running sums for each user, agent and team."""

import math
import time
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import sqlalchemy as sa

from trunkline.fleet.models import UNPRICED_MILLIONTHS, PayerKind
from trunkline.storage.prepared import Prepared
from trunkline_gateway.hops import HOPS, column

DAY = 86_400
_MILLIONTHS = 1_000_000
_KEPT_SECONDS = 62 * DAY


class Spend(NamedTuple):
    """Tokens and money, and the part of each that calls in flight have only reserved."""

    tokens: int = 0
    millionths: int = 0
    held_tokens: int = 0
    held_millionths: int = 0

    def plus(self, other: "Spend") -> "Spend":
        return Spend(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def less(self, other: "Spend") -> "Spend":
        return Spend(*(ours - theirs for ours, theirs in zip(self, other, strict=True)))


class Tally(NamedTuple):
    """One running sum: whose it is, and when it begins, in seconds."""

    payer: str
    since: int


def in_millionths(cost: Decimal) -> int:
    return math.ceil(cost * _MILLIONTHS)


def as_money(millionths: int) -> Decimal:
    return Decimal(millionths) / _MILLIONTHS


CHARGES = sa.Table(
    "charges",
    HOPS.metadata,
    sa.Column("hop_id", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("tokens", sa.BigInteger, nullable=False),
    sa.Column("millionths", sa.BigInteger),
    sa.Column("used", sa.Boolean, nullable=False),
    sa.Column("metered", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("day", sa.BigInteger, nullable=False, server_default="0"),
)
"""Each task's. `day` is that of the running sums which a reported charge is in, if any."""

TALLIES = sa.Table(
    "tallies",
    HOPS.metadata,
    sa.Column("payer", sa.Text, primary_key=True),
    sa.Column("since", sa.BigInteger, primary_key=True),
    *(sa.Column(name, sa.BigInteger, nullable=False) for name in Spend._fields),
)
_ADD = Prepared(
    sa.text(
        f"INSERT INTO tallies (payer, since, {', '.join(Spend._fields)}) "
        f"VALUES (:payer, :since, :{', :'.join(Spend._fields)}) "
        "ON CONFLICT (payer, since) DO UPDATE SET "
        + ", ".join(f"{name} = tallies.{name} + excluded.{name}" for name in Spend._fields)
    ).bindparams(**dict.fromkeys((*Tally._fields, *Spend._fields)))
)
_SUMS = [sa.func.sum(TALLIES.c[name]) for name in Spend._fields]
_SINCE = Prepared(
    sa.select(*_SUMS).where(
        TALLIES.c.payer == sa.bindparam("payer"), TALLIES.c.since >= sa.bindparam("since")
    )
)


def add(db: sa.Connection, tallies: Iterable[Tally], spend: Spend) -> None:
    for tally in sorted(tallies):  # so that no two transactions wait for each other
        _ADD(db, **tally._asdict(), **spend._asdict())


def spent_since(db: sa.Connection, payer: str, since: int) -> Spend:
    return as_spend(_SINCE(db, payer=payer, since=since)[0])


def spent_by_each(
    db: sa.Connection, kind: PayerKind, since: int, *, after: str = "", most: int | None = None
) -> dict[str, Spend]:
    """In the order of their names, from the one after `after`."""
    c = TALLIES.c
    sums = sa.select(c.payer, *_SUMS).group_by(c.payer).order_by(c.payer).limit(most)
    later = [c.payer > f"{kind}:{after}"] if after else []
    rows = db.execute(sums.where(c.payer.startswith(f"{kind}:"), c.since >= since, *later))
    return {payer.partition(":")[2]: as_spend(amounts) for payer, *amounts in rows}


def forget_old(db: sa.Connection) -> None:
    db.execute(TALLIES.delete().where(TALLIES.c.since < time.time() - _KEPT_SECONDS))


def charges_of(*conditions: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    """The query for the `Spend` of some hops."""
    c = CHARGES.c
    assumed = sa.case((c.metered, c.tokens * UNPRICED_MILLIONTHS))
    amounts = c.tokens, sa.func.coalesce(c.millionths, assumed)
    held = (sa.func.sum(each).filter(c.metered & ~c.used) for each in amounts)
    sums = sa.select(*map(sa.func.sum, amounts), *held)
    return sums.join_from(CHARGES, HOPS.table, c.hop_id == column.id).where(*conditions)


def as_spend(row: Iterable[Any]) -> Spend:
    return Spend(*(int(each or 0) for each in row))
