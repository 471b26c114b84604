"""Shared memory. Whose it is comes from the token and the hop, never from a name.

A deleted or expired entry leaves its version under a digest of its key, so that no version is used
twice.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import sqlalchemy as sa

from trunkline.api.people import Memory, Note
from trunkline.fleet.sections import Namespace
from trunkline.storage import Database, exclusive, upsert
from trunkline.storage.columns import AsJson
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.check import Guardrails
from trunkline_gateway.guardrails.notes import MemoryGuard
from trunkline_gateway.hops import HOPS, Hop
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.errors import Conflict, Denied, Invalid, NotFound, TooLarge

_MOST_ENTRIES = 1000

MEMORY = sa.Table(
    "memory",
    HOPS.metadata,
    sa.Column("principal", sa.Text, primary_key=True),
    sa.Column("namespace", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("write_id", AsJson(str), nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
    sa.Column("entry", AsJson(Memory)),
    sa.Index("memory_by_expiry", "expires"),
)
c = MEMORY.c
_GONE = "\x01"
"""Before the digest of a key that is no longer in use. No real key has it."""


def _read(db: sa.Connection, user: str, namespace: str | None, key: str | None) -> list[Memory]:
    query = sa.select(c.entry).where(_at(user, namespace, key), _live())
    return list(db.scalars(query.order_by(c.namespace, c.key)))


def _write(
    db: sa.Connection,
    user: str,
    place: tuple[str, str],
    note: Note,
    by: tuple[str, str],
    life: float,
) -> Memory:
    """`place` is the namespace and the key. `by` is the skill and the task."""
    namespace, key = place
    exclusive(db, f"memory {user}")
    ever = _at(user, namespace) & c.key.in_([key, _digest(user, key)])
    latest = sa.select(MEMORY, _live().label("live")).where(ever).order_by(c.version.desc())
    row = db.execute(latest).first()
    if row and row.live and note.write_id and row.write_id == note.write_id:
        return Memory.model_validate(row.entry)
    _check_version(place, row.version if row and row.live else 0, note.version)
    count = db.execute(sa.select(sa.func.count()).where(_at(user, namespace), _live())).scalar_one()
    if not note.version and count >= _MOST_ENTRIES:
        raise TooLarge(f"over the limit of {_MOST_ENTRIES} entries for one user in {namespace}")
    expires = time.time() + min(life, note.expire_seconds or life)
    entry = Memory(
        namespace=namespace,
        key=key,
        **note.model_dump(include={"value", "kind", "source"}),
        author=by[0],
        task=by[1],
        version=(row.version if row else 0) + 1,
        expires=datetime.fromtimestamp(expires, UTC),
    )
    stored = {"version": entry.version, "write_id": note.write_id, "expires": expires}
    whose = {"principal": user, "namespace": namespace, "key": key}
    upsert(db, MEMORY, whose | {"entry": entry} | stored)
    return entry


def _delete(db: sa.Connection, user: str, place: tuple[str, str], version: int) -> None:
    exclusive(db, f"memory {user}")
    for found in _read(db, user, *place):
        _check_version(place, found.version, version)
        _leave_only_versions(db, _at(user, *place))


def erase_memory(db: sa.Connection, user: str) -> int:
    exclusive(db, f"memory {user}")
    count = len(_read(db, user, None, None))
    db.execute(MEMORY.delete().where(_at(user)))
    return count


def forget_expired(db: sa.Connection) -> None:
    _leave_only_versions(db, (c.expires <= time.time()) & ~c.key.startswith(_GONE))


def _leave_only_versions(db: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    kept = c.principal, c.namespace, c.key, c.version, c.expires
    for row in db.execute(MEMORY.delete().where(which).returning(*kept)).mappings().all():
        nothing = {"key": _digest(row["principal"], row["key"]), "write_id": "", "entry": None}
        upsert(db, MEMORY, {**row, **nothing})


def _digest(user: str, key: str) -> str:
    return _GONE + derived_id(user, key)


def _check_version(place: tuple[str, str], stored: int, given: int) -> None:
    if given != stored:
        raise Conflict(f"{'/'.join(place)} is at version {stored}, not {given}; read it again")


def _live() -> sa.ColumnElement[bool]:
    return c.entry.is_not(None) & (c.expires > time.time())


def _at(user: str, namespace: str | None = None, key: str | None = None) -> sa.ColumnElement[bool]:
    given = {c.principal: user, c.namespace: namespace, c.key: key}
    return sa.and_(*(column == value for column, value in given.items() if value is not None))


_MOST_BYTES = 65_536


@dataclass(frozen=True)
class SharedMemory:
    """The service that gives each caller its access, at the API and over MCP."""

    _database: Database
    _engine: TaskEngine[Hop]
    _guardrails: Guardrails

    def access(self, caller: Caller) -> "Access":
        guard = MemoryGuard(self._engine, self._guardrails.of(caller), caller.parent)
        return Access(self._database, caller, guard)


@dataclass(frozen=True)
class Access:
    """What one caller may read and write."""

    database: Database
    caller: Caller
    guard: MemoryGuard

    async def read(self, namespace: str, key: str | None = None) -> list[Memory]:
        self._permit(namespace, key, "read")
        principal = self.caller.principal

        def read(db: sa.Connection) -> list[Memory]:
            audit(db, principal, "recall", f"memory.{namespace}", namespace)
            return _read(db, principal.id, namespace, key)

        return await self.guard.recalled(await self.database.run(read))

    async def write(self, namespace: str, key: str, written: Note) -> Memory:
        space = self._permit(namespace, key, "write")
        if len(written.model_dump_json().encode()) > _MOST_BYTES:
            raise TooLarge(f"over the limit of {_MOST_BYTES} bytes in a memory entry")
        written = await self.guard.written(key, written)
        parent, principal = self.caller.parent, self.caller.principal
        by = (parent.skill, parent.id) if parent else (self.caller.agent, "")

        def write(db: sa.Connection) -> Memory:
            entry = _write(db, principal.id, (namespace, key), written, by, space.expire_seconds)
            audit(db, principal, "remember", f"memory.{namespace}", namespace, by[1])
            return entry

        return await self.database.run(write)

    async def delete(self, namespace: str, key: str, version: int) -> None:
        self._permit(namespace, key, "delete")
        principal = self.caller.principal

        def delete(db: sa.Connection) -> None:
            _delete(db, principal.id, (namespace, key), version)
            audit(db, principal, "forget", f"memory.{namespace}", namespace)

        await self.database.run(delete)

    async def everything(self) -> list[Memory]:
        return await self.database.run(_read, self._whole(None), None, None)

    async def erase(self, subject: str | None) -> int:
        """A user's own memory or, for an operator, anyone's."""
        user = self._whole(subject)

        def erase(db: sa.Connection) -> int:
            count = erase_memory(db, user)
            audit(db, self.caller.principal, "erase", "operator" if subject else "owner", user)
            return count

        return await self.database.run(erase)

    def _whole(self, subject: str | None) -> str:
        if not self.caller.principal.direct:
            raise Denied("only a person can reach the whole of a memory", rule="memory.whole")
        if subject is None:
            return self.caller.principal.id
        self.caller.require("operator")
        if not (subject and subject.isprintable()):
            raise Invalid("a user's name must be printable text, and not empty")
        return f"user:{subject}"

    def _permit(self, namespace: str, key: str | None, action: str) -> Namespace:
        """Users read and delete their own. Only an agent writes, so an entry's author is one."""
        if (space := self.caller.config.fleet.memory.get(namespace)) is None:
            raise NotFound(f"unknown namespace {namespace!r}; declare it under `memory:`")
        if key is not None and not (0 < len(key) <= 200 and key.isprintable()):
            raise Invalid("a key must be 1 to 200 printable characters")
        own, agent = self.caller.principal.direct and action != "write", self.caller.agent
        may_use = partial(self.caller.config.may_use_memory, to_read=action == "read")
        if not (own or (agent and may_use(agent, namespace))):
            who = agent or self.caller.principal.subject
            raise Denied(f"{who} may not {action} in {namespace}", rule=f"memory.{namespace}")
        return space
