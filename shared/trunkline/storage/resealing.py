"""Putting everything in a database under the newest key, and leaving no older copy in its files."""

import asyncio
import logging
import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from trunkline.storage.database import Database, exclusive
from trunkline.storage.keyring import CLEAR
from trunkline.storage.location import connect_sqlite
from trunkline.storage.sealed import reseal
from trunkline.storage.sealing import Standing
from trunkline_protocols.errors import Unavailable

log = logging.getLogger(__name__)
_SOON = "SET lock_timeout = '2s'"
"""All other work on a table queues behind whoever waits to rewrite it, as during a `pg_dump`."""


async def reseal_if_agreed(database: Database, standings: sa.Select[str, str]) -> bool:
    """Whether it was done. `standings` selects those of the replicas that must agree.

    It can be cut off at any point: the older keys stay on record until the end.
    """
    sealing = database.sealing
    assert sealing

    def replicas(db: sa.Connection) -> list[Standing]:
        exclusive(db, "sealing")
        sealing.follow(db)
        return [Standing(*row) for row in db.execute(standings)]

    # Alone, or a heartbeat that shared its commit could follow a choice that is then undone.
    await database.begin(lambda db: sealing.choose_newest(db, replicas(db)), alone=True)
    if not sealing.is_agreed(await database.run(replicas)):
        return False
    for column in sealing.columns:
        await database.begin(partial(reseal, column=column), alone=True)
    if CLEAR in sealing.in_use:
        await _vacuum(database, sealing.columns)
    await database.scrub()
    await database.begin(sealing.drop_older, alone=True)
    await database.run(sealing.follow)
    return True


async def _vacuum(database: Database, columns: list[sa.Column[Any]]) -> None:
    if database.location.url:
        for column in columns:
            await database.begin(partial(_rewrite_table, column), alone=True)
        await asyncio.to_thread(_vacuum_statistics, database.engine)
    else:
        await asyncio.to_thread(_vacuum_file, database)


def _rewrite_table(column: sa.Column[Any], db: sa.Connection) -> None:
    """VACUUM leaves dead rows' bytes in place, and VACUUM FULL copies any that a reader may want.

    Changing a column copies only the live rows, and drops the planner's samples of it.
    """
    names = db.dialect.identifier_preparer
    table, name = names.format_table(column.table), names.quote(column.name)
    kind = column.type.compile(db.dialect)
    db.exec_driver_sql(_SOON.replace("SET", "SET LOCAL"))
    db.exec_driver_sql(f"ALTER TABLE {table} ALTER {name} TYPE {kind} USING {name} || ''")


def _vacuum_statistics(engine: sa.Engine) -> None:
    """Those samples are now dead rows. PostgreSQL skips this unless we own the database."""
    with suppress(sa.exc.OperationalError), engine.connect() as db:
        db.execution_options(isolation_level="AUTOCOMMIT").detach()  # or the pool keeps `_SOON`
        db.exec_driver_sql(_SOON)
        db.exec_driver_sql("VACUUM FULL pg_catalog.pg_statistic")


def _vacuum_file(database: Database) -> None:
    """On a connection of its own, since ours would build the copy in memory."""
    file = Path(str(database.engine.url.database))
    with closing(connect_sqlite(file)) as db:
        try:
            db.execute("VACUUM")
        except sqlite3.OperationalError as error:
            log.error("cannot vacuum %s: %s", file, error)
            raise Unavailable(
                f"the database of {database.location.service} is unavailable"
            ) from None
