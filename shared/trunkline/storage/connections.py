"""A database's connections, and what is said when it cannot be used."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from trunkline.storage.location import SETTING
from trunkline.storage.sealed import KEYRING
from trunkline.storage.sealing import Sealing
from trunkline_protocols.errors import Invalid, Unavailable

log = logging.getLogger(__name__)
_DISK_FULL = ("53100", "SQLITE_FULL")


def is_the_databases(error: Exception) -> bool:
    """Any other fault is in a statement, or in the work."""
    general = type(error) in (sa.exc.OperationalError, sa.exc.DatabaseError)
    return general or (isinstance(error, sa.exc.DatabaseError) and error.connection_invalidated)


def code_of(error: sa.exc.DatabaseError) -> str:
    return getattr(error.orig, "sqlstate", getattr(error.orig, "sqlite_errorname", ""))


class Connections:
    """Opens transactions on an engine, for any thread."""

    def __init__(self, engine: sa.Engine, service: str) -> None:
        self.sealing: Sealing | None = None
        self._engine = engine
        self._service = service
        self._kept: sa.Connection | None = None
        self._unreachable_at = -math.inf
        self._trouble = ""

    @contextmanager
    def transaction(self, asked: float, *, kept: bool = False) -> Iterator[sa.Connection]:
        """A fault of the database's own is logged once, and raised as `Unavailable`.

        One thread may ask for the connection that is `kept`, until a failure has the pool reset it.
        """
        if self.sealing:
            KEYRING.set(self.sealing.keyring)
        try:
            with self._kept_connection(asked) if kept else self._connect(asked) as db, db.begin():
                yield db
            self._trouble = ""
        except sa.exc.DatabaseError as error:
            if not is_the_databases(error):
                raise
            if self._trouble != (trouble := str(error.orig)):
                log.error("database: %s", trouble)
            self._trouble = trouble
            why = ": its disk is full" if code_of(error) in _DISK_FULL else ""
            raise self._unavailable(why) from error

    def check_sessions_are_kept(self) -> None:
        """A pooler that shares them would give us another's `search_path`, and drop `LISTEN`."""

        def backend(db: sa.Connection) -> object:
            with db.begin():
                return db.scalar(sa.select(sa.func.pg_backend_pid()))

        try:
            with self._engine.connect() as one, self._engine.connect() as other:
                first, second, first_again = map(backend, (one, other, one))
        except sa.exc.OperationalError as error:
            log.error("database: %s", error.orig)
            raise self._unavailable() from error
        if first == second or first != first_again:
            raise Invalid(f"{SETTING} is a pooler that shares sessions; give it pool_mode=session")

    def close(self) -> None:
        if self._kept:
            self._kept.close()
        self._engine.dispose()

    @contextmanager
    def _kept_connection(self, asked: float) -> Iterator[sa.Connection]:
        db, self._kept = self._kept or self._connect(asked), None
        try:
            yield db
            self._kept = db
        finally:
            if db is not self._kept:
                db.close()

    def _connect(self, asked: float) -> sa.Connection:
        """Those who were queueing when a connection failed do not each wait out the timeout."""
        if asked < self._unreachable_at:
            raise self._unavailable()
        try:
            return self._engine.connect()
        except sa.exc.OperationalError:
            self._unreachable_at = time.monotonic()
            raise

    def _unavailable(self, why: str = "") -> Unavailable:
        return Unavailable(f"the database of {self._service} is unavailable{why}")
