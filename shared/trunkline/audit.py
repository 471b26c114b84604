"""The audit log: each decision, chained by hash to all before it. It holds no message content."""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Self

import sqlalchemy as sa
from pydantic import Field

from trunkline.storage import exclusive
from trunkline.storage.prepared import Prepared
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json, Value

PAGE = 1000

AUDIT = sa.Table(
    "audit",
    sa.MetaData(),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("who", sa.Text, nullable=False),
    sa.Column("for_whom", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("allowed", sa.Boolean, nullable=False),
    sa.Column("rule", sa.Text, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
)
_LAST = Prepared(sa.select(AUDIT.c.number, AUDIT.c.hash).order_by(AUDIT.c.number.desc()).limit(1))
_INSERT = Prepared(AUDIT.insert())
_CANONICAL = json.JSONEncoder(sort_keys=True)


class Entry(Value, extra="forbid"):
    number: int = 0
    time: str = ""
    who: str
    for_whom: str
    action: str
    target: str = ""
    task: str = ""
    allowed: bool
    rule: str
    hash: str = ""

    def after(self, previous_hash: str) -> Self:
        return self.model_copy(update={"hash": _chained(previous_hash, self.model_dump())})


class Query(Value, extra="forbid"):
    who: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    """A user or an agent, whether it acted or was acted for."""
    target: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    task: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    allowed: bool | None = None
    since: datetime | None = None
    after: int = Field(default=0, ge=0, lt=2**63)
    before: int | None = Field(default=None, ge=0, lt=2**63)
    """Read backwards from here."""


def append(db: sa.Connection, entry: Entry) -> None:
    """In the decision's own transaction, so that neither is stored without the other."""
    exclusive(db, "audit")
    ((number, previous_hash),) = _LAST(db) or [(0, "")]
    row = entry.model_dump() | {"number": number + 1, "time": _stamp(datetime.now(UTC))}
    row["rule"] = entry.rule.replace("\0", "")  # a rule's id is its author's text
    row["hash"] = _chained(previous_hash, row)
    _INSERT(db, **row)


def page(db: sa.Connection, query: Query) -> list[Entry]:
    """Up to `PAGE` of them: oldest first or, given `before`, newest first."""
    c = AUDIT.c
    wanted = [c.number > query.after]
    if query.who:
        names = [query.who, f"user:{query.who}", f"agent:{query.who}"]
        wanted.append(c.who.in_(names) | c.for_whom.in_(names))
    if query.target:
        beneath = c.target.startswith(f"{query.target}.", autoescape=True)
        wanted.append((c.target == query.target) | beneath)
    if query.task:
        wanted.append(c.task == query.task)
    if query.allowed is not None:
        wanted.append(c.allowed == query.allowed)
    if query.since:
        wanted.append(c.time >= _stamp(query.since))
    if query.before is not None:
        wanted.append(c.number < query.before)
    order = c.number.asc() if query.before is None else c.number.desc()
    rows = db.execute(AUDIT.select().where(*wanted).order_by(order).limit(PAGE))
    return [Entry(**row) for row in rows.mappings()]


def verify(entries: Iterable[Entry], head: str | None = None) -> Entry | None:
    """The last entry. `head` is a hash noted earlier, which shows a cut or a rewritten chain."""
    last, found = None, head is None
    for number, entry in enumerate(entries, start=1):
        if entry.number != number:
            raise Invalid(f"the audit log is broken: entry {number} is missing or out of place")
        if entry != entry.after(last.hash if last else ""):
            raise Invalid(f"the audit log is broken: entry {number} was changed")
        last, found = entry, found or entry.hash == head
    if not found:
        raise Invalid(f"the audit log is broken: it was cut or rewritten, and has no entry {head}")
    return last


def _chained(previous_hash: str, entry: Json) -> str:
    covered = _CANONICAL.encode({name: value for name, value in entry.items() if name != "hash"})
    return hashlib.sha256(f"{previous_hash}{covered}".encode()).hexdigest()


def _stamp(moment: datetime) -> str:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return aware.astimezone(UTC).isoformat(timespec="milliseconds")
