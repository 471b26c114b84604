"""Transactions for async code: a plain function, run on a thread, committed whole or not at all."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from importlib import import_module
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa

from trunkline.storage.commits import Job, PostgresCommits, SqliteCommits
from trunkline.storage.connections import Connections
from trunkline.storage.location import Location, connect_sqlite
from trunkline.storage.migrate import migrate
from trunkline.storage.prepared import Prepared
from trunkline.storage.sealing import Sealing, Secrets

P = ParamSpec("P")
T = TypeVar("T")

_ADVISORY_LOCK = Prepared(
    sa.text("SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' ' || :name, 0))")
)


class Database:
    """One of a service's databases, with the threads that run its transactions."""

    def __init__(self, location: Location, name: str, *, repeatable: bool = False) -> None:
        self.location = location
        self.schema = location.schema(name)
        self.engine = location.engine(name)
        self._connections = Connections(self.engine, location.service)
        self._commits = (
            PostgresCommits(self._connections, repeatable=repeatable)
            if location.url
            else SqliteCommits(self._connections)
        )

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        location: Location,
        name: str,
        migrations: Path,
        secrets: Secrets | None = None,
        *,
        repeatable: bool = False,
    ) -> AsyncIterator[Self]:
        """Connect, and apply whichever of the folder's Alembic migrations are new.

        `repeatable` promises that no transaction has an effect outside the database, so that one
        may be undone and run again. On PostgreSQL they then share commits, as they do on SQLite.
        """
        database = cls(location, name, repeatable=repeatable)

        def prepare(db: sa.Connection) -> Sealing | None:
            new = migrate(db, database.schema, migrations)
            return Sealing.open(db, location, secrets, new=new) if secrets else None

        try:
            if location.url:
                await asyncio.to_thread(database._connections.check_sessions_are_kept)
            database._connections.sealing = await database.run(prepare)
            yield database
        finally:
            database._commits.close()
            database._connections.close()

    @property
    def sealing(self) -> Sealing | None:
        return self._connections.sealing

    async def run(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` in one transaction, on one of the database's threads.

        It is given a SQLAlchemy connection. To read a row and then change it, select it
        `with_for_update()`.
        """
        return await self.begin(lambda db: work(db, *args, **kwargs))

    async def read(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """As `run`, for work that only reads. However long it takes, it holds up no other."""
        job = Job(lambda db: work(db, *args, **kwargs), asyncio.get_running_loop().create_future())
        self._commits.read(job)
        result: T = await job.future
        return result

    def begin(
        self,
        work: Callable[[sa.Connection], T],
        *,
        alone: bool = False,
        synced: bool = True,
        idle: bool = False,
    ) -> asyncio.Future[T]:
        """As `run`. The future is done once the work is committed, or has been undone.

        On PostgreSQL, work that is `alone` shares no commit: its locks are not held for the others,
        its `SET LOCAL` does not reach them, and they do not wait for it. That is for long work too.

        On SQLite, work that is not `synced` is done once the system has it. It outlasts the
        process, and a loss of power only after the next synced commit that writes anything. If
        the event loop is otherwise `idle`, such work is run there, so it must be quick.
        """
        job = Job(work, asyncio.get_running_loop().create_future(), synced)
        self._commits.add(job, alone=alone, idle=idle)
        return job.future

    async def scrub(self) -> None:
        """Leave no copy of what was deleted in the service's SQLite logs. PostgreSQL vacuums."""

        def checkpoint() -> None:
            for log_file in self.location.folder.glob("*.db-wal"):
                file = log_file.with_suffix(".db")
                with self._commits.writing, closing(connect_sqlite(file)) as db:
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await asyncio.to_thread(checkpoint)


def exclusive(db: sa.Connection, name: str) -> None:
    """Lock something that is not one row. On SQLite a transaction has everything already."""
    if db.dialect.name == "postgresql":
        _ADVISORY_LOCK(db, name=name)


def now(db: sa.Connection) -> sa.ColumnElement[float]:
    """Seconds on the database's clock, which is the same for every replica."""
    if db.dialect.name == "postgresql":
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
    return sa.literal(time.time())


def upsert(db: sa.Connection, table: sa.Table, row: Mapping[str, object], **if_new: object) -> None:
    insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert
    statement = insert(table).values({**row, **if_new})
    db.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=dict(row)))
