"""Running transactions on threads, so that those which are waiting share one commit.

A failure undoes only its own work, and nothing is reported done before its commit.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from traceback import clear_frames
from typing import Any

import sqlalchemy as sa

from trunkline.storage.batches import Batches
from trunkline.storage.connections import Connections, code_of, is_the_databases
from trunkline.storage.deferred import DEFERRED, write_deferred
from trunkline.storage.location import BUSY_SECONDS
from trunkline.storage.prepared import Prepared
from trunkline_protocols.errors import TrunklineError

_DEADLOCK = "40P01"
_TOGETHER = 64
_THREADS, _READERS = 5, 2
_BEGIN, _BEGIN_READING, _MARK, _UNDO, _KEEP = (
    Prepared(sa.text(sql))
    for sql in ("BEGIN IMMEDIATE", "BEGIN", "SAVEPOINT job", "ROLLBACK TO job", "RELEASE job")
)
_BE_QUICK = Prepared(sa.text("SET LOCAL statement_timeout = '50ms'"))

_Pragmas = list[Prepared]


def _pragmas(**values: object) -> _Pragmas:
    return [Prepared(sa.text(f"PRAGMA {name}={value}")) for name, value in values.items()]


# SQLite's log is one file, so a commit that is synced takes all before it to the disk too.
_SYNCED, _UNSYNCED = (
    _pragmas(synchronous=level, busy_timeout=BUSY_SECONDS * 1000, wal_autocheckpoint=1000)
    for level in ("FULL", "NORMAL")
)
_WITHOUT_WAITING = _pragmas(synchronous="NORMAL", busy_timeout=0, wal_autocheckpoint=0)


@dataclass
class Job:
    """One caller's transaction, and what came of it."""

    work: Callable[[sa.Connection], Any]
    future: asyncio.Future[Any]
    synced: bool = True
    asked: float = field(default_factory=time.monotonic)
    result: Any = None
    error: BaseException | None = None

    def do(self, db: sa.Connection) -> None:
        try:
            self.result = self.work(db)
        except TrunklineError as refusal:
            # It will be in a cycle with this job, and would hold all that the work had read.
            clear_frames(refusal.__traceback__)
            raise


class SqliteCommits:
    """SQLite has one writer, so one thread runs the jobs, each within a savepoint.

    Waking it is a tenth of the cost of a lone call. So an idle event loop runs a job itself, if
    that needs no sync and no lock that another holds. Checkpoints stay on the thread, though the
    first write after one syncs the log's header.
    """

    def __init__(self, connections: Connections) -> None:
        self.writing = threading.Lock()
        self._connections = connections
        self._shared = Batches(self._finish, threads=1, most=_TOGETHER)
        self._readers = ThreadPoolExecutor(_READERS)

    def add(self, job: Job, *, alone: bool = False, idle: bool = False) -> None:
        if idle and not job.synced:
            job.future.get_loop().call_soon(self._try_on_the_loop, job)
        else:
            self._shared.add(job)

    def read(self, job: Job) -> None:
        self._readers.submit(self._read, job)

    def close(self) -> None:
        self._shared.close()
        self._readers.shutdown()

    def _read(self, job: Job) -> None:
        with _reporting([job]), self._connections.transaction(job.asked) as db:
            _configure(db, _SYNCED)  # the pool may have had it back from the writer
            _BEGIN_READING(db)
            job.do(db)

    def _finish(self, jobs: list[Job]) -> None:
        if not (jobs := _still_wanted(jobs)):
            return
        do = _do_whole if len(jobs) == 1 else _do_in_a_savepoint
        transaction = self._connections.transaction(jobs[-1].asked, kept=True)
        with _reporting(jobs), self.writing, transaction as db:
            _configure(db, _SYNCED if any(job.synced for job in jobs) else _UNSYNCED)
            _BEGIN(db)  # SQLite has no row locks, so take its one lock now
            for job in jobs:
                do(job, db)

    def _try_on_the_loop(self, job: Job) -> None:
        if job.future.cancelled() or not self.writing.acquire(blocking=False):
            return self._shared.add(job)
        try:
            with self._connections.transaction(job.asked, kept=True) as db:
                _configure(db, _WITHOUT_WAITING)
                if not _begin_unless_busy(db):
                    return self._shared.add(job)
                _do_whole(job, db)
        except Exception as error:
            job.error = error
        finally:
            self.writing.release()
        return _report([job])


def _configure(db: sa.Connection, pragmas: _Pragmas) -> None:
    if db.info.get("pragmas") is not pragmas:
        for pragma in pragmas:
            pragma(db)
        db.info["pragmas"] = pragmas


def _begin_unless_busy(db: sa.Connection) -> bool:
    try:
        _BEGIN(db)
    except sa.exc.OperationalError as error:
        if code_of(error).startswith("SQLITE_BUSY"):
            return False
        raise
    return True


def _do_whole(job: Job, db: sa.Connection) -> None:
    """With what it defers, so that a failure there is its own too."""
    DEFERRED.set([])
    job.do(db)
    write_deferred(db)


def _do_in_a_savepoint(job: Job, db: sa.Connection) -> None:
    _MARK(db)
    try:
        _do_whole(job, db)
    except Exception as error:
        if is_the_databases(error):
            raise
        job.error = error
        _UNDO(db)
    _KEEP(db)


class PostgresCommits:
    """On PostgreSQL a savepoint costs a round trip, so jobs that share a commit have none.

    If one fails, or has a statement that is slow or waits for a lock, the transaction is rolled
    back. That job then has one of its own, on another thread, and those before it run again. So
    jobs are shared only if they are `repeatable`: they have no effect outside the database.
    """

    def __init__(self, connections: Connections, *, repeatable: bool) -> None:
        self.writing = nullcontext()
        self._connections = connections
        self._apart, self._readers = ThreadPoolExecutor(_THREADS), ThreadPoolExecutor(_READERS)
        self._shared = (
            Batches(self._share, threads=_THREADS, most=_TOGETHER) if repeatable else None
        )

    def add(self, job: Job, *, alone: bool = False, idle: bool = False) -> None:
        if self._shared and not alone:
            self._shared.add(job)
        else:
            self._apart.submit(self._finish_alone, job)

    def read(self, job: Job) -> None:
        self._readers.submit(self._finish_alone, job)

    def close(self) -> None:
        if self._shared:
            self._shared.close()
        self._apart.shutdown()
        self._readers.shutdown()

    def _finish_alone(self, job: Job) -> None:
        if not job.future.cancelled():
            with _reporting([job]):
                while not self._commit_unless_deadlocked(job):
                    pass

    def _commit_unless_deadlocked(self, job: Job) -> bool:
        """False if PostgreSQL chose this transaction to give way."""
        with suppress(_GaveWay), self._connections.transaction(job.asked) as db:
            try:
                _do_whole(job, db)
            except sa.exc.DatabaseError as error:
                if code_of(error) == _DEADLOCK:
                    raise _GaveWay(slice(1)) from error
                raise
            return True
        return False

    def _share(self, jobs: list[Job]) -> None:
        while len(jobs := _still_wanted(jobs)) > 1:
            try:
                with _reporting(jobs), self._connections.transaction(jobs[-1].asked) as db:
                    _do_together(jobs, db)
                return
            except _GaveWay as gave_way:
                culprits = gave_way.culprits
            for job in jobs[culprits]:
                self.add(job, alone=True)
            self._share(jobs[: culprits.start])
            jobs = jobs[culprits.stop :]
        for job in jobs:
            self._finish_alone(job)


class _GaveWay(Exception):
    """A transaction was rolled back, and its jobs are to be run again."""

    def __init__(self, culprits: slice) -> None:
        self.culprits = culprits


def _do_together(jobs: list[Job], db: sa.Connection) -> None:
    DEFERRED.set([])
    culprits = everyone = slice(0, len(jobs))
    try:
        _BE_QUICK(db)
        for position, job in enumerate(jobs):
            culprits = slice(position, position + 1)
            job.do(db)
        culprits = everyone
        write_deferred(db)
        driver: Any = db.connection.driver_connection
        spoilt = driver.info.transaction_status.name != "INTRANS"
    except Exception:
        spoilt = True
    if spoilt:  # also by an error that a job caught, after which COMMIT would silently roll back
        raise _GaveWay(culprits)


def _still_wanted(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if not job.future.cancelled()]


@contextmanager
def _reporting(jobs: list[Job]) -> Iterator[None]:
    """Around their transaction. If that fails, they all have."""
    try:
        yield
    except _GaveWay:
        raise
    except BaseException as error:
        for job in jobs:
            job.error = error
    for loop in {job.future.get_loop() for job in jobs}:
        with suppress(RuntimeError):  # it has closed
            loop.call_soon_threadsafe(_report, [j for j in jobs if j.future.get_loop() is loop])


def _report(jobs: list[Job]) -> None:
    for job in _still_wanted(jobs):
        if job.error is None:
            job.future.set_result(job.result)
        else:
            job.future.set_exception(job.error)
