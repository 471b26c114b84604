"""Which keys a database is sealed with, and how it moves to a newer one.

A value must be readable by every replica. So the newest key becomes the current one only once all
of them list it first, and older values are sealed again only once all of them seal with it. An
upgrade from a release without sealing is the same move, from a key that is named `CLEAR`.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import sqlalchemy as sa

from trunkline.auth.secrets import write_private
from trunkline.storage.keyring import CLEAR, SEALING_KEY, Keyring, new_key
from trunkline.storage.location import Location
from trunkline.storage.sealed import sealed_columns
from trunkline_protocols.errors import Invalid

log = logging.getLogger(__name__)

IN_USE = sa.Table(
    "sealing_keys",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("seals", sa.Boolean, nullable=False),
)
"""The id of each key that a stored value may be under. New values go under the one that seals."""
_EXTEND_LEASES = sa.text(
    "UPDATE leases SET expires = expires + extract(epoch FROM clock_timestamp() - now())"
)
"""By as long as the migration took. It held up older replicas, which must not pass for dead."""


@dataclass(frozen=True)
class Secrets:
    """What a database holds that must be sealed."""

    tables: sa.MetaData
    expected: bool = True
    """If not, it needs a key only for what it holds already."""
    discard_lost: bool = False
    """Open it even without a key that it is sealed with, to give up what is under that."""


class Standing(NamedTuple):
    """What a replica says of its keys, in its lease."""

    newest_key: str
    current_key: str


class Sealing:
    """One process's keys for one database."""

    def __init__(self, keyring: Keyring, tables: sa.MetaData) -> None:
        self.keyring = keyring
        self.columns = sealed_columns(tables)
        self.in_use: set[str] = set()

    @classmethod
    def open(cls, db: sa.Connection, at: Location, secrets: Secrets, *, new: bool) -> Self | None:
        """In the transaction that migrates, so that a refusal leaves the database as it was."""
        recorded = set(db.scalars(sa.select(IN_USE.c.id)))
        tables = {column.table for column in sealed_columns(secrets.tables)}
        holds_some = (db.scalar(sa.select(sa.exists(each.select()))) for each in tables)
        if not (secrets.expected or recorded or any(holds_some)):
            return None
        keyring = _keyring(at, set() if secrets.discard_lost else recorded - {CLEAR})
        if not recorded:
            first = {keyring.newest: True} if new else {keyring.newest: False, CLEAR: True}
            db.execute(IN_USE.insert(), [{"id": id, "seals": it} for id, it in first.items()])
            if at.url:
                db.execute(_EXTEND_LEASES)
        (sealing := cls(keyring, secrets.tables)).follow(db)
        return sealing

    @property
    def standing(self) -> Standing:
        return Standing(self.keyring.newest, self.keyring.current)

    @property
    def settled(self) -> bool:
        """Everything is under our newest key, so no other is needed."""
        return self.in_use == {self.keyring.newest} == {self.keyring.current}

    def follow(self, db: sa.Connection) -> None:
        """Seal from now on with the key that the database names."""
        rows = db.execute(IN_USE.select()).all()
        self.in_use = {row.id for row in rows}
        self.keyring.current = next(row.id for row in rows if row.seals)

    def choose_newest(self, db: sa.Connection, replicas: Sequence[Standing]) -> None:
        newest = self.keyring.newest
        if newest != self.keyring.current and all(each.newest_key == newest for each in replicas):
            db.execute(IN_USE.delete().filter_by(id=newest))
            db.execute(IN_USE.update().values(seals=False))
            db.execute(IN_USE.insert().values(id=newest, seals=True))

    def is_agreed(self, replicas: Sequence[Standing]) -> bool:
        """Whether we and all of these seal with our newest key."""
        newest = self.keyring.newest
        return {self.standing, *replicas} == {Standing(newest, newest)}

    def drop_older(self, db: sa.Connection) -> None:
        """Unless yet another key has become the current one meanwhile."""
        current = sa.select(IN_USE.c.id).where(IN_USE.c.seals).with_for_update()
        if db.scalar(current) == self.keyring.newest:
            db.execute(IN_USE.delete().where(~IN_USE.c.seals))


def _keyring(at: Location, needed: set[str]) -> Keyring:
    keys = at.sealing_keys or at.own_keys()
    if not (keys or needed) and at.folder_lasts:
        write_private(at.key_file, made := new_key())
        return Keyring([made])
    if not (keys or needed):
        raise Invalid(
            f"{at.service} seals the credentials that it stores in PostgreSQL, and needs a key. "
            f"Make one with `openssl rand -base64 32`, keep it safe, and give it to every replica "
            f"as {SEALING_KEY}. Nothing was changed"
        )
    if missing := needed.difference(Keyring(keys).ids if keys else ()):
        raise Invalid(
            f"the data of {at.service} is sealed with the key {', '.join(sorted(missing))}, "
            f"{_way_out(at)}. Nothing was changed"
        )
    if not (at.sealing_keys or at.folder_lasts):
        log.warning("the only copy of the sealing key may be %s; set %s", at.key_file, SEALING_KEY)
    return Keyring(keys)


def _way_out(at: Location) -> str:
    if at.sealing_keys:
        own = f"; the key that it made for itself is in {at.key_file}" * at.key_file.exists()
        return f"which is not in {SEALING_KEY}. Add it there, after a comma{own}"
    lack = "does not have it" if at.key_file.exists() else "is missing"
    return f"and {at.key_file} {lack}. Put that file back, or give the key as {SEALING_KEY}"


def add_sealing() -> None:
    """For a migration. The values are sealed afterwards, once no replica needs them clear."""
    from alembic import op

    seals = sa.Column("seals", sa.Boolean, nullable=False)
    op.create_table("sealing_keys", sa.Column("id", sa.Text, primary_key=True), seals)
    for name in "newest_key", "current_key":
        op.add_column("leases", sa.Column(name, sa.Text, nullable=False, server_default=CLEAR))
