"""Where a service keeps its databases, and how they are opened."""

import fcntl
import os
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from trunkline.config.environment import LOCAL, private, seconds, setting
from trunkline.config.files import read_text
from trunkline.storage.keyring import KEY_FILE, SEALING_KEY, keys_in
from trunkline_protocols.errors import Invalid

SETTING = "TRUNKLINE_DATABASE"
MOVED = ".moved"
"""Added to the name of a SQLite file whose contents are now in PostgreSQL."""
ON_POSTGRES = "on-postgresql"
"""A file in the folder of a process that has run on PostgreSQL."""
BUSY_SECONDS = 30
"""For how long a write waits for a SQLite file that another process has locked."""

_PATIENCE = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}
"""Left to the system, a server that has gone silent is waited on for a quarter of an hour."""


@dataclass(frozen=True)
class Location:
    """A service's place for data: files in its folder or, given a URL, schemas in PostgreSQL."""

    service: str
    folder: Path
    """The service's own folder."""
    url: str = field(default="", repr=False)
    lease_seconds: float = 10
    """How long a replica can be silent before the others take over its work."""
    sealing_keys: tuple[str, ...] = field(default=(), repr=False)
    """Those that it was given, newest first."""
    local: bool = False

    def __post_init__(self) -> None:
        if self.url and not self.url.startswith(("postgresql://", "postgres://")):
            raise Invalid(f"{SETTING} must be a postgresql:// URL, or unset for SQLite")

    @classmethod
    def from_environment(cls, service: str, folder: Path) -> Self:
        lease = seconds("TRUNKLINE_LEASE_SECONDS", 10, least=1)
        keys = keys_in(setting(SEALING_KEY), SEALING_KEY)
        if not keys and os.environ.get(f"{SEALING_KEY}_FILE"):
            raise Invalid(f"the file that {SEALING_KEY}_FILE names is empty")
        return cls(service, folder, setting(SETTING), lease, keys, LOCAL in os.environ)

    @property
    def folder_lasts(self) -> bool:
        """A replica's may go with its container, and so is no place for the only copy of a key."""
        return self.local or not self.url

    @property
    def key_file(self) -> Path:
        return self.folder / KEY_FILE

    def own_keys(self) -> tuple[str, ...]:
        """The sealing keys that it has made for itself."""
        if not self.key_file.exists():
            return ()
        return keys_in(read_text(private(self.key_file), name := str(self.key_file)), name)

    def schema(self, name: str) -> str:
        return f"{self.service}_{name}"

    @property
    def was_on_postgres(self) -> bool:
        return (self.folder / ON_POSTGRES).exists()

    def engine(self, name: str) -> sa.Engine:
        return self._postgres(name) if self.url else self._sqlite(name)

    def _postgres(self, name: str) -> sa.Engine:
        if (file := self.folder / f"{name}.db").exists():  # or it would start again from nothing
            raise Invalid(
                f"{SETTING} is set, but {file} has not been moved there; "
                "run `trunkline migrate --from-sqlite`"
            )
        try:
            url = sa.make_url(self.url).set(drivername="postgresql+psycopg")
        except (sa.exc.ArgumentError, ValueError):
            raise Invalid(f"{SETTING} is not a valid URL") from None
        url = url.set(query={**_PATIENCE, **url.query})
        # One connection for each thread.
        pool = {"pool_size": 12, "pool_use_lifo": True, "pool_pre_ping": True}
        engine = sa.create_engine(url, hide_parameters=True, **pool)
        schema = engine.dialect.identifier_preparer.quote_identifier(self.schema(name))

        @sa.event.listens_for(engine, "connect", insert=True)
        def configure(connection: Any, _: object) -> None:
            """Not as startup options, which PgBouncer refuses or drops."""
            connection.execute(f"SET search_path = {schema}")
            # This frees the locks of a replica that froze, or was cut off, in a transaction.
            connection.execute("SET idle_in_transaction_session_timeout = '20s'")
            connection.commit()

        return engine

    def _sqlite(self, name: str) -> sa.Engine:
        if (self.folder / f"{name}.db{MOVED}").exists():
            raise Invalid(f"the data of {self.service} has moved to PostgreSQL; set {SETTING}")
        if self.was_on_postgres:  # or it would start again from nothing
            raise Invalid(f"the data of {self.service} is in PostgreSQL; set {SETTING}")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        url = sa.URL.create("sqlite", database=str(self.folder / f"{name}.db"))
        engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS}, hide_parameters=True)

        @sa.event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _: object) -> None:
            connection.isolation_level = "IMMEDIATE"
            make_durable(connection)
            connection.execute("PRAGMA journal_mode=WAL")
            connection.execute("PRAGMA foreign_keys=ON")
            connection.execute("PRAGMA secure_delete=ON")  # what is erased is overwritten
            connection.execute("PRAGMA temp_store=MEMORY")  # or savepoints spill into files

        return engine


def make_durable(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA synchronous=FULL")
    # On macOS a plain fsync leaves the data in the drive's cache. Elsewhere these do nothing.
    connection.execute("PRAGMA fullfsync=ON")
    connection.execute("PRAGMA checkpoint_fullfsync=ON")


def flush(file: Path) -> None:
    """Wait until the disk has all that has been written to a file, by any process."""
    with file.open("rb") as written:
        os.fsync(written.fileno())
        if full := getattr(fcntl, "F_FULLFSYNC", None):  # macOS, where the drive may still hold it
            with suppress(OSError):  # which a network share cannot do
                fcntl.fcntl(written, full)


def connect_sqlite(file: Path) -> sqlite3.Connection:
    """A connection that begins no transaction unless it is told to."""
    connection = sqlite3.connect(file, timeout=BUSY_SECONDS, isolation_level=None)
    make_durable(connection)
    return connection
