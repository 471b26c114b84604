"""Short messages between the processes that share a PostgreSQL schema."""

import json
import logging
from collections.abc import Callable

import sqlalchemy as sa

from trunkline.concurrency import Backoff
from trunkline.storage.deferred import defer
from trunkline.storage.prepared import Prepared

log = logging.getLogger(__name__)
_NOTIFY = Prepared(
    sa.text("SELECT pg_notify(each ->> 0, each ->> 1) FROM json_array_elements(:notices) AS each")
)


def notify(db: sa.Connection, channel: str, text: str) -> None:
    """It is sent if the transaction commits, and when it does. A SQLite file has no listeners."""
    if db.dialect.name == "postgresql":
        defer(_send, (channel, text))


def _send(db: sa.Connection, notices: list[tuple[str, str]]) -> None:
    _NOTIFY(db, notices=json.dumps(notices))


async def listen(
    engine: sa.Engine, channel: str, hear: Callable[[str], None], connected: Callable[[], None]
) -> None:
    """For ever. What is sent while there is no connection is lost, so `connected` must catch up."""
    if engine.dialect.name != "postgresql":
        return
    import psycopg.sql  # slow to import, and of no use on SQLite

    _, options = engine.dialect.create_connect_args(engine.url)
    backoff = Backoff(longest=1)
    while True:
        try:
            async with await psycopg.AsyncConnection.connect(autocommit=True, **options) as db:
                name = psycopg.sql.Identifier(channel)
                await db.execute(psycopg.sql.SQL("LISTEN {}").format(name))
                backoff.reset()
                connected()
                async for notice in db.notifies():
                    hear(notice.payload)
        except psycopg.Error as error:
            log.info("not hearing the other replicas: %s", error)
        await backoff.wait()
