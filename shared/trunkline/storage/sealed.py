"""A column type for credentials, which are encrypted on their way into the database.

    sa.Column("token", Sealed())
    sa.Column("config", Sealed(AsJson(Config)))

Rotation finds every such column of the tables that the database was opened with. The same value is
never stored the same way twice, so a query cannot compare one.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from trunkline.storage.columns import Whole, as_it_is
from trunkline.storage.keyring import CLEAR, MARK, Keyring, key_id_of

KEYRING: ContextVar[Keyring] = ContextVar("the keyring of a transaction's database")
_BATCH = 500


@dataclass(frozen=True)
class Seldom:
    """For a column in which few values hold a credential. The others are left as they are."""

    is_secret: Callable[[Any], bool]
    like: str
    """A LIKE pattern that fits each secret value as it would be stored in the clear."""
    blank: str
    """What is stored in place of a value whose key is lost."""


class Sealed(Whole):
    """Text, or the value of another column type, under AES-256-GCM."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, inner: Whole | None = None, seldom: Seldom | None = None) -> None:
        super().__init__()
        self.inner, self.seldom = inner, seldom
        self.impl = inner.impl if inner else self.impl  # type: ignore[assignment]
        self.dump, self.load = self._seal, self._open

    def _seal(self, value: Any) -> str | bytes:
        plain: str | bytes = self.inner.dump(value) if self.inner else value
        if self.seldom and not self.seldom.is_secret(value):
            return plain
        return _through(KEYRING.get().seal, plain)

    def _open(self, stored: str | bytes) -> Any:
        if isinstance(stored, bytes) or stored.startswith(MARK):
            stored = _through(KEYRING.get().open, stored)
        return self.inner.load(stored) if self.inner else stored


def sealed_columns(tables: sa.MetaData) -> list[sa.Column[Any]]:
    columns = (column for table in tables.sorted_tables for column in table.c)
    return [column for column in columns if isinstance(column.type, Sealed)]


def reseal(db: sa.Connection, column: sa.Column[Any]) -> None:
    """Put each value under the current key. One that changes meanwhile is under it already."""
    kind, keyring = _type_of(column), KEYRING.get()
    for this, stored in _not_under({keyring.current}, db, column):
        if not kind.seldom or kind.seldom.is_secret(kind.load(stored)):
            _store(db, column, this, _through(lambda old: keyring.seal(keyring.open(old)), stored))


def discard_lost(db: sa.Connection, column: sa.Column[Any]) -> int:
    """Blank each value that none of our keys opens, or else delete its row. Says how many."""
    seldom, ours, count = _type_of(column).seldom, {CLEAR, *KEYRING.get().ids}, 0
    for this, _ in _not_under(ours, db, column):
        count += 1
        if seldom or column.nullable:
            _store(db, column, this, seldom.blank if seldom else None)
        else:
            db.execute(column.table.delete().where(this))
    return count


def _not_under(
    key_ids: set[str], db: sa.Connection, column: sa.Column[Any]
) -> Iterator[tuple[sa.ColumnElement[bool], str | bytes]]:
    """Each such value as it is stored, with a condition that finds its row until that changes."""
    raw, key = as_it_is(column), list(column.table.primary_key)
    query = sa.select(raw, *key).where(raw.is_not(None)).order_by(*key).limit(_BATCH)
    if seldom := _type_of(column).seldom:
        query = query.where(raw.startswith(MARK) | raw.like(seldom.like))
    rows = db.execute(query).all()
    while rows:
        for stored, *at in rows:
            if key_id_of(stored.encode() if isinstance(stored, str) else stored) not in key_ids:
                yield (sa.tuple_(*key) == tuple(at)) & (raw == stored), stored
        rows = db.execute(query.where(sa.tuple_(*key) > tuple(rows[-1][1:]))).all()


def _store(db: sa.Connection, column: sa.Column[Any], where: Any, raw: str | bytes | None) -> None:
    value = sa.literal(raw, as_it_is(column).type)
    db.execute(column.table.update().where(where).values({column: value}))


def _type_of(column: sa.Column[Any]) -> Sealed:
    assert isinstance(column.type, Sealed)
    return column.type


def _through(change: Callable[[bytes], bytes], value: str | bytes) -> str | bytes:
    return change(value.encode()).decode() if isinstance(value, str) else change(value)
