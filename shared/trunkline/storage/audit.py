"""The audit log's tables. The gateway writes them, and a command can read them with no gateway.

Whoever adds to the chain must hold its one lock. On SQLite a transaction has that already, so its
entries go straight in. On PostgreSQL they go to a table of unsealed entries, which needs no lock,
and `seal` moves them to the chain in batches.
"""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from trunkline.api.audit import PAGE, Count, Entry, Query, chained
from trunkline.storage import Database, exclusive
from trunkline.storage.deferred import defer
from trunkline.storage.location import flush
from trunkline.storage.prepared import Prepared
from trunkline_protocols.extension import Json

SEAL_SECONDS = 0.5
_BATCH = 2000
_EARLIEST, _LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_FIELDS = ("time", "who", "for_whom", "action", "target", "task", "allowed", "rule")


def _fields() -> Iterator[sa.Column[object]]:
    for name in _FIELDS:
        yield sa.Column(name, sa.Boolean if name == "allowed" else sa.Text, nullable=False)


def _insert_all(table: str, *names: str) -> Prepared:
    columns, rows = ", ".join(names), f"json_populate_recordset(CAST(NULL AS {table}), :rows)"
    return Prepared(sa.text(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {rows}"))


AUDIT = sa.Table(
    "audit",
    sa.MetaData(),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    *_fields(),
    sa.Column("hash", sa.Text, nullable=False),
)
_REFUSED = AUDIT.c.allowed == sa.false()
sa.Index("audit_refusals", AUDIT.c.task, sqlite_where=_REFUSED, postgresql_where=_REFUSED)
UNSEALED = sa.Table(
    "audit_unsealed", AUDIT.metadata, sa.Column("id", sa.BigInteger, primary_key=True), *_fields()
)
_LAST = Prepared(sa.select(AUDIT.c.number, AUDIT.c.hash).order_by(AUDIT.c.number.desc()).limit(1))
_INSERT, _INSERT_ALL = Prepared(AUDIT.insert()), _insert_all(AUDIT.name, *AUDIT.c.keys())
_INSERT_UNSEALED = _insert_all(UNSEALED.name, *_FIELDS)
_OLDEST_UNSEALED = Prepared(UNSEALED.select().order_by(UNSEALED.c.id).limit(_BATCH))
_REMOVE_UNSEALED = Prepared(
    sa.text("DELETE FROM audit_unsealed WHERE id = ANY(CAST(:ids AS bigint[]))")
)


def append(db: sa.Connection, entry: Entry) -> None:
    """In the decision's own transaction, so that neither is stored without the other."""
    row = {name: getattr(entry, name) for name in _FIELDS}
    row["time"] = _stamp(datetime.now(UTC))
    row["rule"] = entry.rule.replace("\0", "")  # a rule's id is its author's text
    defer(_store, row)


def _store(db: sa.Connection, rows: list[Json]) -> None:
    if db.dialect.name == "postgresql":
        _INSERT_UNSEALED(db, rows=json.dumps(rows))
    else:
        for row in _continuing_the_chain(db, rows):
            _INSERT(db, **row)


async def seal(database: Database) -> None:
    """Move to the chain every entry that was committed before this was called."""
    while database.location.url and await database.begin(_seal_a_batch, alone=True) == _BATCH:
        pass


def _seal_a_batch(db: sa.Connection) -> int:
    """Commits land out of order, so it takes whatever is there, and never "after the last id"."""
    exclusive(db, "audit")  # a replica of an earlier release takes this for each entry
    if waiting := _OLDEST_UNSEALED(db):
        rows = [dict(zip(_FIELDS, values, strict=True)) for _, *values in waiting]
        _INSERT_ALL(db, rows=json.dumps(_continuing_the_chain(db, rows)))
        _REMOVE_UNSEALED(db, ids=f"{{{','.join(str(id) for id, *_ in waiting)}}}")
    return len(waiting)


def _continuing_the_chain(db: sa.Connection, rows: list[Json]) -> list[Json]:
    ((last, previous_hash),) = _LAST(db) or [(0, "")]
    for number, row in enumerate(rows, start=last + 1):
        row["number"] = number
        row["hash"] = previous_hash = chained(previous_hash, row)
    return rows


def page(db: sa.Connection, query: Query) -> list[Entry]:
    """Up to `PAGE` entries of the chain: oldest first or, given `before`, newest first."""
    order = AUDIT.c.number.asc() if query.before is None else AUDIT.c.number.desc()
    rows = db.execute(AUDIT.select().where(*_in_chain(query)).order_by(order).limit(PAGE))
    entries = [Entry(**row) for row in rows.mappings()]
    if entries and db.dialect.name == "sqlite":
        # A read's entry may not be on the disk yet. Lost once shown, it would pass for tampering.
        flush(Path(f"{Path(str(db.engine.url.database)).resolve()}-wal"))
    return entries


def unsealed(db: sa.Connection, query: Query) -> list[Entry]:
    """Oldest first. They have no number and no hash yet."""
    if not sa.inspect(db).has_table(UNSEALED.name):  # no gateway has upgraded this database yet
        return []
    wanted = sa.select(*UNSEALED.c[_FIELDS]).where(*_matching(UNSEALED, query))
    return [Entry(**row) for row in db.execute(wanted.order_by(UNSEALED.c.id)).mappings()]


def search(db: sa.Connection, query: Query) -> Iterator[Entry]:
    """The chain's, and then those that are unsealed. One that is sealed meanwhile is given once."""
    while True:
        waiting = unsealed(db, query)  # first, so that an empty page shows none has been sealed
        if not (entries := page(db, query)):
            break
        yield from entries
        query = query.model_copy(update={"after": entries[-1].number})
    yield from waiting


def count(db: sa.Connection, query: Query) -> Count:
    """In one statement, so that an entry which is being sealed is counted once."""
    not_before = [] if query.before is None else [sa.false()]
    wanted = {AUDIT: _in_chain(query), UNSEALED: _matching(UNSEALED, query) + not_before}
    counts = (
        sa.select(sa.func.count()).select_from(table).where(*conditions).scalar_subquery()
        for table, conditions in wanted.items()
    )
    in_chain, waiting = db.execute(sa.select(*counts)).one()
    return Count(entries=in_chain + waiting, unsealed=waiting)


def _in_chain(query: Query) -> list[sa.ColumnElement[bool]]:
    wanted = [AUDIT.c.number > query.after, *_matching(AUDIT, query)]
    return wanted if query.before is None else [*wanted, AUDIT.c.number < query.before]


def _matching(table: sa.Table, query: Query) -> list[sa.ColumnElement[bool]]:
    c, wanted = table.c, list[sa.ColumnElement[bool]]()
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
    if query.until:
        wanted.append(c.time < _stamp(query.until))
    return wanted


def _stamp(moment: datetime) -> str:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    aware = min(max(aware, _EARLIEST), _LATEST)  # or it may overflow in UTC
    return aware.astimezone(UTC).isoformat(timespec="milliseconds")
