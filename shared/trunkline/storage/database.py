"""Transactions for async code: a plain function, run on a thread, committed whole or not at all."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from traceback import clear_frames
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from trunkline.storage.batches import Batches
from trunkline.storage.location import SETTING, Location, connect_sqlite
from trunkline.storage.migrate import migrate
from trunkline.storage.prepared import Prepared
from trunkline.storage.sealed import KEYRING
from trunkline.storage.sealing import Sealing, Secrets
from trunkline_protocols.errors import Invalid, TrunklineError, Unavailable

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

_DEADLOCK = "40P01"
_DISK_FULL = ("53100", "SQLITE_FULL")
_TOGETHER = 64
_BEGIN, _MARK, _UNDO, _KEEP = (
    Prepared(sa.text(sql))
    for sql in ("BEGIN IMMEDIATE", "SAVEPOINT job", "ROLLBACK TO job", "RELEASE job")
)
_ADVISORY_LOCK = Prepared(
    sa.text("SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' ' || :name, 0))")
)


@dataclass
class _Job:
    work: Callable[[sa.Connection], Any]
    future: asyncio.Future[Any]
    asked: float
    result: Any = None
    error: BaseException | None = None

    def do(self, db: sa.Connection) -> None:
        try:
            self.result = self.work(db)
        except TrunklineError as refusal:
            # It will be in a cycle with this job, and would hold all that the work had read.
            clear_frames(refusal.__traceback__)
            raise

    def do_among_others(self, db: sa.Connection) -> None:
        """If it fails, it alone is undone."""
        _MARK(db)
        try:
            self.do(db)
        except Exception as error:
            if _is_the_databases(error):
                raise
            self.error = error
            _UNDO(db)
        _KEEP(db)

    def report(self) -> None:
        if self.future.cancelled():
            return
        if self.error is None:
            self.future.set_result(self.result)
        else:
            self.future.set_exception(self.error)


def _is_the_databases(error: Exception) -> bool:
    """Any other fault is in a statement, or in the work."""
    general = type(error) in (sa.exc.OperationalError, sa.exc.DatabaseError)
    return general or (isinstance(error, sa.exc.DatabaseError) and error.connection_invalidated)


class Database:
    """One of a service's databases, with the threads that run its transactions."""

    def __init__(self, location: Location, name: str) -> None:
        self.location = location
        self.schema = location.schema(name)
        self.engine = location.engine(name)
        self.sealing: Sealing | None = None
        # SQLite has one writer, so those who queued for it share one commit, and one fsync.
        threads, together = (5, 1) if location.url else (1, _TOGETHER)
        self._jobs = Batches(self._finish, threads=threads, most=together)
        self._writing = nullcontext() if location.url else threading.Lock()
        self._kept: sa.Connection | None = None
        self._unreachable_at = -math.inf
        self._trouble = ""

    @classmethod
    @asynccontextmanager
    async def open(
        cls, location: Location, name: str, migrations: Path, secrets: Secrets | None = None
    ) -> AsyncIterator[Self]:
        """Connect, and apply whichever of the folder's Alembic migrations are new."""
        database = cls(location, name)

        def prepare(db: sa.Connection) -> Sealing | None:
            new = migrate(db, database.schema, migrations)
            return Sealing.open(db, location, secrets, new=new) if secrets else None

        try:
            if location.url:
                await asyncio.to_thread(database._check_sessions_are_kept)
            database.sealing = await database.run(prepare)
            yield database
        finally:
            database._jobs.close()
            if database._kept:
                database._kept.close()
            database.engine.dispose()

    async def run(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """To read a row and then change it, select it `with_for_update()`."""
        return await self.begin(lambda db: work(db, *args, **kwargs))

    def begin(self, work: Callable[[sa.Connection], T]) -> asyncio.Future[T]:
        """As `run`. The future is done once the work is committed, or has been undone."""
        job = _Job(work, asyncio.get_running_loop().create_future(), time.monotonic())
        self._jobs.add(job)
        return job.future

    async def scrub(self) -> None:
        """Leave no copy of what was deleted in the service's SQLite logs. PostgreSQL vacuums."""

        def checkpoint() -> None:
            for log_file in self.location.folder.glob("*.db-wal"):
                with self._writing, closing(connect_sqlite(log_file.with_suffix(".db"))) as db:
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await asyncio.to_thread(checkpoint)

    def _check_sessions_are_kept(self) -> None:
        """A pooler that shares them would give us another's `search_path`, and drop `LISTEN`."""

        def backend(db: sa.Connection) -> object:
            with db.begin():
                return db.scalar(sa.select(sa.func.pg_backend_pid()))

        try:
            with self.engine.connect() as one, self.engine.connect() as other:
                first, second, first_again = map(backend, (one, other, one))
        except sa.exc.OperationalError as error:
            log.error("database: %s", error.orig)
            raise self._unavailable() from error
        if first == second or first != first_again:
            raise Invalid(f"{SETTING} is a pooler that shares sessions; give it pool_mode=session")

    def _finish(self, jobs: list[_Job]) -> None:
        if not (jobs := [job for job in jobs if not job.future.cancelled()]):
            return
        if self.sealing:
            KEYRING.set(self.sealing.keyring)
        try:
            with self._writing:
                self._transaction(jobs)
        except BaseException as error:
            for job in jobs:
                job.error = error
        for job in jobs:
            with suppress(RuntimeError):  # its loop has closed
                job.future.get_loop().call_soon_threadsafe(job.report)

    def _transaction(self, jobs: list[_Job]) -> None:
        do = _Job.do if len(jobs) == 1 else _Job.do_among_others
        while True:
            try:
                with self._connection(jobs[-1].asked) as db, db.begin():
                    if not self.location.url:  # SQLite has no row locks, so take its one lock now
                        _BEGIN(db)
                    for job in jobs:
                        do(job, db)
                self._trouble = ""
                return
            except sa.exc.DatabaseError as error:
                code = getattr(error.orig, "sqlstate", getattr(error.orig, "sqlite_errorname", ""))
                if code == _DEADLOCK:  # PostgreSQL chose this one to give way
                    continue
                if not _is_the_databases(error):
                    raise
                if self._trouble != (trouble := str(error.orig)):
                    log.error("database: %s", trouble)
                self._trouble = trouble
                raise self._unavailable(": its disk is full" * (code in _DISK_FULL)) from error

    @contextmanager
    def _connection(self, asked: float) -> Iterator[sa.Connection]:
        """SQLite's one thread keeps its connection, until a failure has the pool reset it."""
        db, self._kept = self._kept or self._connect(asked), None
        try:
            yield db
            self._kept = None if self.location.url else db
        finally:
            if db is not self._kept:
                db.close()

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
        _ADVISORY_LOCK(db, name=name)


def now(db: sa.Connection) -> sa.ColumnElement[float]:
    """Seconds on the database's clock, which is the same for every replica."""
    if db.dialect.name == "postgresql":
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
    return sa.literal(time.time())


def upsert(db: sa.Connection, table: sa.Table, row: Mapping[str, object], **if_new: object) -> None:
    insert = postgresql.insert if db.dialect.name == "postgresql" else sqlite.insert
    statement = insert(table).values({**row, **if_new})
    db.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=dict(row)))
