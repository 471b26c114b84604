"""Transactions for async code: a plain function, run on a thread, committed whole or not at all."""

import asyncio
import logging
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from trunkline.storage.location import Location
from trunkline.storage.migrate import migrate
from trunkline_protocols.errors import Unavailable

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

_DEADLOCK = "40P01"
_DISK_FULL = ("53100", "SQLITE_FULL")


class Database:
    def __init__(self, location: Location, name: str) -> None:
        self.location = location
        self.schema = location.schema(name)
        self.engine = location.engine(name)
        self._threads = ThreadPoolExecutor(5 if location.url else 1, "database")
        self._unreachable_at = -math.inf
        self._trouble = ""

    @classmethod
    @asynccontextmanager
    async def open(cls, location: Location, name: str, migrations: Path) -> AsyncIterator[Self]:
        """Connect, and apply whichever of the folder's Alembic migrations are new."""
        database = cls(location, name)
        try:
            await database.run(migrate, database.schema, migrations)
            yield database
        finally:
            database._threads.shutdown()
            database.engine.dispose()

    async def run(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """To read a row and then change it, select it `with_for_update()`."""
        asked = time.monotonic()
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, self._transaction, lambda db: work(db, *args, **kwargs), asked
        )

    async def scrub(self) -> None:
        """Leave no copy of what was deleted in the service's SQLite logs. PostgreSQL vacuums."""

        def checkpoint() -> None:
            for log_file in self.location.folder.glob("*.db-wal"):
                with closing(sqlite3.connect(log_file.with_suffix(".db"))) as db:
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await asyncio.get_running_loop().run_in_executor(self._threads, checkpoint)

    def _transaction(self, work: Callable[[sa.Connection], T], asked: float) -> T:
        while True:
            try:
                with self._connect(asked) as db, db.begin():
                    if not self.location.url:  # SQLite has no row locks, so take its one lock now
                        db.exec_driver_sql("BEGIN IMMEDIATE")
                    result = work(db)
                self._trouble = ""
                return result
            except sa.exc.DatabaseError as error:
                code = getattr(error.orig, "sqlstate", getattr(error.orig, "sqlite_errorname", ""))
                if code == _DEADLOCK:  # PostgreSQL chose this one to give way
                    continue
                ours = type(error) not in (sa.exc.OperationalError, sa.exc.DatabaseError)
                if ours and not error.connection_invalidated:
                    raise  # a fault in the statement, not in the database
                if self._trouble != (trouble := str(error.orig)):
                    log.error("database: %s", trouble)
                self._trouble = trouble
                raise self._unavailable(": its disk is full" * (code in _DISK_FULL)) from error

    def _connect(self, asked: float) -> sa.Connection:
        """Those who were queueing when a connection failed do not each wait out the timeout."""
        if asked < self._unreachable_at:
            raise self._unavailable()
        try:
            return self.engine.connect()
        except sa.exc.OperationalError:
            self._unreachable_at = time.monotonic()
            raise

    def _unavailable(self, why: str = "") -> Unavailable:
        return Unavailable(f"the database of {self.location.service} is unavailable{why}")


def exclusive(db: sa.Connection, name: str) -> None:
    """Lock something that is not one row. On SQLite a transaction has everything already."""
    if db.dialect.name == "postgresql":
        named = sa.func.current_schema(type_=sa.Text) + f" {name}"
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(named, 0))))


def now(db: sa.Connection) -> sa.ColumnElement[float]:
    """Seconds on the database's clock, which is the same for every replica."""
    if db.dialect.name == "postgresql":
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
    return sa.literal(time.time())


def upsert(db: sa.Connection, table: sa.Table, row: Mapping[str, object], **if_new: object) -> None:
    insert = postgresql.insert if db.dialect.name == "postgresql" else sqlite.insert
    statement = insert(table).values({**row, **if_new})
    db.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=dict(row)))
