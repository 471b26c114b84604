"""Push notifications: each receiver is sent its task whenever that has moved on.

What a receiver has been sent is stored, so delivery is at least once, across restarts. A state
that is overtaken before it is sent is left out.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx
import sqlalchemy as sa

from trunkline.concurrency import in_background, stop
from trunkline.config.urls import is_allowed
from trunkline.storage import Database, exclusive, upsert
from trunkline.tasks.replicas import Replicas
from trunkline.tasks.tables import TaskTables
from trunkline_protocols.a2a import PushConfig
from trunkline_protocols.a2a.push import headers_of, notify
from trunkline_protocols.a2a.tasks import ENDED
from trunkline_protocols.errors import Invalid, TooLarge, TrunklineError, Unavailable

log = logging.getLogger(__name__)
_LOOK_SECONDS = 0.2
_MOST_FOR_A_TASK = 10
_MOST_AT_ONCE = 64
_SET = "push"
_TRIES = 14
"""With pauses that double from half a second, that is a little over an hour."""


class Pushes:
    """The stored push configurations, and the sender of their notifications."""

    def __init__(
        self,
        database: Database,
        replicas: Replicas,
        tables: TaskTables[Any],
        http: httpx.AsyncClient,
        allowed: Sequence[str],
    ) -> None:
        self._database = database
        self._table, self._tasks = tables.pushes, tables.table
        self._http = http
        self._allowed = allowed
        self._sending: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._replicas = replicas
        self._wanted = asyncio.Event()
        replicas.on(_SET, lambda _: self._wanted.set())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with in_background(self._keep_sending()):
                yield
        finally:
            await stop(self._sending.values())

    def check(self, config: PushConfig) -> None:
        if not is_allowed(config.url, self._allowed):
            raise Invalid("that URL is not one that push notifications may be sent to (push_urls)")
        if not all(each.isascii() and each.isprintable() for each in headers_of(config).values()):
            raise Invalid("a push token or credential must be printable ASCII")

    async def set(self, config: PushConfig, *, legacy: bool) -> None:
        def store(db: sa.Connection) -> None:
            exclusive(db, f"pushes {config.task_id}")
            others = (self._table.c.task_id == config.task_id) & (self._table.c.id != config.id)
            if db.scalar(sa.select(sa.func.count()).where(others)) == _MOST_FOR_A_TASK:
                raise TooLarge(f"over the limit of {_MOST_FOR_A_TASK} push configs for a task")
            row = {"task_id": config.task_id, "id": config.id, "config": config, "legacy": legacy}
            fresh = {"sent_ns": 0, "failures": 0, "retry_at": 0, "open": True}
            upsert(db, self._table, row | fresh)
            self._replicas.tell(db, _SET)

        await self._database.run(store)
        self._wanted.set()

    async def of(self, task_id: str) -> list[PushConfig]:
        c = self._table.c
        query = sa.select(c.config).where(c.task_id == task_id).order_by(c.id)
        return await self._database.run(lambda db: list(db.scalars(query)))

    async def delete(self, task_id: str, config_id: str) -> None:
        statement = self._table.delete().filter_by(task_id=task_id, id=config_id)
        await self._database.run(lambda db: db.execute(statement).close())

    async def _keep_sending(self) -> None:
        while True:
            self._wanted.clear()
            busy = set(self._sending)  # before the rows are read, or a row may be out of date
            with suppress(Unavailable, TimeoutError):
                leading = self._replicas.leading
                any_open, due = await self._database.run(self._due) if leading else (False, ())
                for row in due:
                    if (key := (row.task_id, row.id)) not in busy:
                        self._sending[key] = asyncio.create_task(self._send(row))
                if not any_open:
                    await asyncio.wait_for(self._wanted.wait(), self._replicas.lease_seconds)
            await asyncio.sleep(_LOOK_SECONDS)

    def _due(self, db: sa.Connection) -> tuple[bool, Sequence[sa.Row[Any]]]:
        c, tasks = self._table.c, self._tasks.c
        due = sa.select(self._table, tasks.task, tasks.updated_ns).where(
            c.open, c.task_id == tasks.id, c.sent_ns != tasks.updated_ns, c.retry_at <= time.time()
        )
        rows = db.execute(due.order_by(c.retry_at, tasks.updated_ns).limit(_MOST_AT_ONCE)).all()
        return bool(db.scalar(sa.select(sa.exists().where(c.open)))), rows

    async def _send(self, row: sa.Row[Any]) -> None:
        change = {"sent_ns": row.updated_ns, "failures": 0, "retry_at": 0}
        change["open"] = row.task.status.state not in ENDED
        try:
            try:
                self.check(row.config)  # the list may have changed since it was set
                await notify(self._http, row.config, row.task, legacy=row.legacy)
            except TrunklineError as error:
                if row.failures + 1 < _TRIES:
                    retry_at = time.time() + 0.5 * 2**row.failures
                    change = {"failures": row.failures + 1, "retry_at": retry_at}
                else:
                    log.warning("gave up a notification of task %s: %s", row.task_id, error)
            with suppress(Unavailable):
                await self._database.run(self._note, row, change)
        finally:
            del self._sending[row.task_id, row.id]

    def _note(self, db: sa.Connection, sent: sa.Row[Any], change: dict[str, Any]) -> None:
        """Unless its configuration was replaced meanwhile."""
        this = {"task_id": sent.task_id, "id": sent.id}
        stored = sa.select(self._table.c.config).filter_by(**this).with_for_update()
        if db.scalar(stored) == sent.config:
            db.execute(self._table.update().filter_by(**this).values(change))
