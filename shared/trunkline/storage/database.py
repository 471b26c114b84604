"""Transactions for async code: a plain function, run on a thread, committed whole or not at all."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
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


class Database:
    def __init__(self, engine: sa.Engine, service: str) -> None:
        self._engine = engine
        self._service = service
        self._sqlite = engine.dialect.name == "sqlite"
        self._threads = ThreadPoolExecutor(1 if self._sqlite else 5, "database")

    @classmethod
    @asynccontextmanager
    async def open(cls, location: Location, name: str, migrations: Path) -> AsyncIterator[Self]:
        """Connect, and apply whichever of the folder's Alembic migrations are new."""
        database = cls(location.engine(name), location.service)
        try:
            await database.run(migrate, location.schema(name), migrations)
            yield database
        finally:
            database._threads.shutdown()
            database._engine.dispose()

    async def run(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """To read a row and then change it, select it `with_for_update()`."""

        def transaction() -> T:
            try:
                with self._engine.begin() as db:
                    if self._sqlite:  # it has no row locks, so take the one lock up front
                        db.exec_driver_sql("BEGIN IMMEDIATE")
                    return work(db, *args, **kwargs)
            except sa.exc.DatabaseError as error:
                if type(error) not in (sa.exc.OperationalError, sa.exc.DatabaseError):
                    raise  # a fault in the statement, not in the database
                log.error("database: %s", error.orig)
                raise Unavailable(f"the database of {self._service} is unavailable") from error

        return await asyncio.get_running_loop().run_in_executor(self._threads, transaction)


def exclusive(db: sa.Connection, name: str) -> None:
    """Lock something that is not one row. On SQLite a transaction has everything already."""
    if db.dialect.name == "postgresql":
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(name, 0))))


def upsert(db: sa.Connection, table: sa.Table, row: Mapping[str, object]) -> None:
    insert = postgresql.insert if db.dialect.name == "postgresql" else sqlite.insert
    statement = insert(table).values(dict(row))
    db.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=dict(row)))
