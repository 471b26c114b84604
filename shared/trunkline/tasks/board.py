"""Keeps three things in step: the stored tasks, the work on them, and whoever is watching.

Every change of status is a transaction. Once it commits, watchers hear of it, and the task has a
worker exactly if it is working. A task that waits for someone is only a row.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Concatenate, Generic, ParamSpec, TypeVar

import sqlalchemy as sa

from trunkline.background import stop
from trunkline.backoff import Backoff
from trunkline.storage import Database
from trunkline.tasks.records import Layout, R, Records
from trunkline_protocols.a2a import Event, TaskState, Update
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.a2a.tasks import error_status, fold, reaches, set_status, status_event
from trunkline_protocols.errors import Failed, Unavailable

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")


@dataclass
class _Live(Generic[R]):
    record: R
    worker: asyncio.Task[None]


class Board(Generic[R]):
    def __init__(
        self, database: Database, layout: Layout[R], work: Callable[[R], Awaitable[None]]
    ) -> None:
        """`work` must leave its task ended or waiting, and be safe to run again after a crash."""
        self._database = database
        self._layout = layout
        self._work = work
        self._live: dict[str, _Live[R]] = {}
        self._workers: set[asyncio.Task[None]] = set()
        self._watchers: dict[str, set[asyncio.Queue[Update]]] = {}
        self._stopping = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Takes up the tasks that were working when the process last stopped."""
        working = self._layout.table.c.state == "WORKING"
        for record in await self.commit(Records.where, working):
            self._announce(record, None)
        try:
            yield
        finally:
            self._stopping = True
            await stop(self._workers)

    async def commit(
        self, change: Callable[Concatenate[Records[R], P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change` in a transaction, then announce each task that it moved."""
        author = asyncio.current_task()

        def transaction(db: sa.Connection) -> tuple[T, list[R]]:
            records = Records(db, self._layout)
            return change(records, *args, **kwargs), list(records.moved.values())

        async def run() -> T:
            result, moved = await self._database.run(transaction)
            for record in moved:
                self._announce(record, author)
            return result

        # A caller that goes away must not leave a committed change unannounced, and its
        # refusal is then nobody's to log.
        running = asyncio.create_task(run())
        running.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(running)

    async def query(
        self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A transaction on the same database that moves no task."""
        return await self._database.run(work, *args, **kwargs)

    async def get(self, task_id: str, owner: str | None = None) -> R:
        live = self._live.get(task_id)
        if live is None:
            return await self.commit(Records.get, task_id, owner, lock=False)
        return live.record.owned_by(owner)

    def working(self, task_id: str) -> R | None:
        """The record that its worker has, which may be ahead of the stored one."""
        live = self._live.get(task_id)
        return live.record if live else None

    def publish(self, update: Update) -> None:
        """Pass on progress or an artifact. It is stored with the task's next change of status."""
        if live := self._live.get(update.task_id):
            fold(live.record.task, update)
            self._tell(update)

    async def watch(self, task_id: str, until: frozenset[TaskState]) -> AsyncGenerator[Event, None]:
        queue: asyncio.Queue[Update] = asyncio.Queue()
        watchers = self._watchers.setdefault(task_id, set())
        watchers.add(queue)
        try:
            record = await self.get(task_id)
            while not queue.empty():  # it moved while we read, so the row may be behind or ahead
                while not queue.empty():
                    queue.get_nowait()
                record = await self.get(task_id)
            event: Event = copy(record.task)
            yield event
            while not reaches(event, until):
                event = await queue.get()
                yield event
        finally:
            watchers.discard(queue)
            if not watchers:
                del self._watchers[task_id]

    def _tell(self, update: Update) -> None:
        for queue in self._watchers.get(update.task_id, ()):
            queue.put_nowait(update)

    def _announce(self, record: R, author: asyncio.Task[object] | None) -> None:
        if earlier := self._live.get(record.id):
            if earlier.record.version >= record.version:
                return  # transactions on different connections can report back out of order
            del self._live[record.id]
            if earlier.worker is not author:
                earlier.worker.cancel()
        if record.working and not self._stopping:
            worker = asyncio.create_task(self._see_through(record))
            self._live[record.id] = _Live(record, worker)
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        self._tell(status_event(record.task))

    async def _see_through(self, record: R) -> None:
        backoff = Backoff()
        while True:
            try:
                return await self._work(record)
            except Unavailable:  # our own database; the work is safe to repeat
                await backoff.wait()
            except Exception:
                log.exception("task %s failed", record.id)
                return await self.commit(_fail, record.id)


def _fail(records: Records[R], task_id: str) -> None:
    record = records.get(task_id)
    if record.working:
        fault = Failed("internal error; the service's log has the details")
        set_status(record.task, error_status(fault))
        records.save(record)
