"""Keeps three things in step: the stored tasks, the work on them, and whoever is watching.

Every change of status is a move, made in a transaction. Once it commits, watchers on every replica
hear of it. A task that is working has a worker on the replica that moved it, or on one that has
taken it over since. A task that waits for someone is only a row.

A status can also be restated. Watchers hear of that in the same way, and the task keeps its worker.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import sqlalchemy as sa

from trunkline.concurrency import in_background, persist, stop
from trunkline.storage import Database
from trunkline.tasks.records import Records
from trunkline.tasks.replicas import MISSED, Replicas
from trunkline.tasks.tables import R, TaskTables
from trunkline.tasks.watcher import Watcher
from trunkline_protocols.a2a import Event, Task, TaskState, TaskStatusUpdateEvent, Update
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.a2a.tasks import error_status, fold, reaches
from trunkline_protocols.errors import Busy, Failed, NotFound, Unavailable

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

_MOVED, _RESTATED, _WATCHED = "moved", "restated", "watched"
_SHARE_SECONDS = 0.1


@dataclass
class _Live(Generic[R]):
    record: R
    worker: asyncio.Task[None]
    version: int
    """Of the last move or restatement that is known here."""
    restated: asyncio.Future[None] = field(default_factory=asyncio.Future)
    positions: dict[str, int] = field(default_factory=dict)
    """Of its artifacts, by id."""
    sharer: asyncio.Task[None] | None = None
    progressed: asyncio.Event | None = None
    """For its sharer, which few tasks have."""

    def note_progress(self) -> None:
        if self.progressed:
            self.progressed.set()


class TaskEngine(Generic[R]):
    """A task store that runs a worker for each task that is working, and streams their changes."""

    def __init__(self, database: Database, tables: TaskTables[R]) -> None:
        self.replicas = Replicas(database)
        self.listeners: list[Callable[[R], None]] = []
        """Each is told of every move that this replica commits."""
        self.consequences: list[Callable[[Records[R], R], None]] = []
        """Each is run for every change of status, in its transaction, and may make more."""
        self._database = database
        self._tables = tables
        self._live: dict[str, _Live[R]] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._watchers: dict[str, set[Watcher]] = {}
        self._doubted: set[tuple[str, int, bool]] = set()
        self._draining = self._stopping = False
        self.replicas.on(_MOVED, self._moved_elsewhere)
        self.replicas.on(_RESTATED, self._restated_elsewhere)
        self.replicas.on(_WATCHED, self._watched_elsewhere)
        self.replicas.on(MISSED, self._missed)

    @asynccontextmanager
    async def running(
        self,
        work: Callable[[R], Awaitable[None]],
        overtaken: Callable[[R, R], Awaitable[None]] | None = None,
    ) -> AsyncIterator[None]:
        """Enter it within `replicas.running()`. It takes up the work of any that has gone.

        `work` must leave its task ended or waiting, and be safe to run again after a crash. If
        another replica moves a task from under its worker here, `overtaken` is given the worker's
        record and the stored one.
        """
        self._work, self._overtaken = work, overtaken
        try:
            await self._take_stock()
            async with in_background(self.replicas.regularly(self._take_stock)):
                yield
        finally:
            self._stopping = True
            await stop(self._running)

    def check_open(self) -> None:
        """Raises unless this replica is taking new tasks."""
        if self._draining:
            raise Busy(f"{self._database.location.service} is shutting down; try again")

    def check_ready(self) -> None:
        self.check_open()
        self.replicas.check_ready()

    async def drain(self) -> None:
        """Take nothing more, and wait for the work in hand."""
        self._draining = True
        while workers := [live.worker for live in self._live.values() if not live.worker.done()]:
            await asyncio.wait(workers)

    async def commit(
        self, change: Callable[Concatenate[Records[R], P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `change` in a transaction. Then announce each task that it moved, and work on it."""
        return await self.transact(lambda records: change(records, *args, **kwargs))

    async def transact(
        self,
        change: Callable[[Records[R]], T],
        *,
        alone: bool = False,
        synced: bool = True,
        quick: bool = False,
    ) -> T:
        """As `commit`, with the options of `Database.begin`.

        Only a change that is sure to be `quick`, whatever was sent, may run on the event loop.
        """
        author = asyncio.current_task()

        def transaction(db: sa.Connection) -> tuple[T, list[R], list[R]]:
            records = Records(db, self._tables, self.replicas.id)
            result = change(records)
            while records.changed:
                changed = records.changed.popleft()
                for consequence in self.consequences:
                    consequence(records, changed)
            for record in records.moved.values():
                self.replicas.tell(db, _MOVED, f"{record.id} {record.epoch}")
            for task_id in records.restated:
                self.replicas.tell(db, _RESTATED, task_id)
            return result, list(records.moved.values()), list(records.restated.values())

        def announce(done: asyncio.Future[tuple[T, list[R], list[R]]]) -> None:
            if done.exception():
                return
            _, moved, restated = done.result()
            for record in restated:
                self._restate(record)
            for record in moved:
                self._announce(record, author)
                for listener in self.listeners:
                    listener(record)

        # A caller that goes away must not leave a committed change unannounced.
        idle = quick and len(self._live) <= 1
        committing = self._database.begin(transaction, alone=alone, synced=synced, idle=idle)
        committing.add_done_callback(announce)
        return (await asyncio.shield(committing))[0]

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
        """The record that its worker here has, which may be ahead of the stored one."""
        live = self._live.get(task_id)
        return live.record if live else None

    def advance(self, record: R) -> R:
        """A worker's record has changed. That is stored with the task's next move."""
        if (live := self._live.get(record.id)) and live.record.epoch == record.epoch:
            live.record = record
        return record

    def next_restatement(self, task_id: str) -> asyncio.Future[None]:
        """For a task's worker to wait on."""
        live = self._live.get(task_id)
        return live.restated if live else asyncio.Future()

    def publish(self, update: Update) -> None:
        """Pass on progress or an artifact. It is stored with the task's next move."""
        if live := self._live.get(update.task_id):
            if live.record.waiting and isinstance(update, TaskStatusUpdateEvent):
                return  # progress must not take the place of a question
            fold(live.record.task, update, live.positions)
            live.note_progress()
            for watcher in self._watchers.get(update.task_id, ()):
                if watcher.progress:
                    watcher.tell(live.record.epoch, update)

    async def watch(self, task_id: str, until: frozenset[TaskState]) -> AsyncGenerator[Event, None]:
        asked_at = 0

        async def read() -> R:
            nonlocal asked_at
            record = await self.get(task_id)
            if record.working and record.worker != self.replicas.id and record.epoch != asked_at:
                await self.query(self.replicas.tell, _WATCHED, task_id)
                asked_at = record.epoch
            return record

        with self._telling(task_id, watcher := Watcher(read)):
            async with aclosing(watcher.events()) as events:
                async for event in events:
                    yield event
                    if reaches(event, until):
                        return

    async def settled(self, task_id: str) -> Task:
        watcher = Watcher(lambda: self.get(task_id), progress=False)
        with self._telling(task_id, watcher):
            return await watcher.settled()

    @contextmanager
    def _telling(self, task_id: str, watcher: Watcher) -> Iterator[None]:
        watchers = self._watchers.setdefault(task_id, set())
        watchers.add(watcher)
        try:
            yield
        finally:
            watchers.discard(watcher)
            if not watchers:
                del self._watchers[task_id]

    def _announce(self, record: R, author: asyncio.Task[object] | None) -> None:
        if earlier := self._live.get(record.id):
            if earlier.record.epoch >= record.epoch:
                self._restate(record)
                return  # transactions on different connections can report back out of order
            self._drop(earlier, author)
        if record.working and record.worker == self.replicas.id and not self._stopping:
            worker = self._start(self._see_through(record))
            self._live[record.id] = _Live(record, worker, record.version)
        for watcher in self._watchers.get(record.id, ()):
            watcher.tell(record.epoch, copy(record.task))

    def _restate(self, stored: R) -> None:
        """The worker's task takes the stored status, and keeps the artifacts that only it has."""
        if (live := self._live.get(stored.id)) is None:
            self._refresh(stored.id)
        elif live.record.epoch == stored.epoch and live.version < stored.version:
            live.version, task = stored.version, live.record.task
            # A question goes into the history once it is no longer the status.
            if live.record.waiting != stored.waiting or len(task.history) < len(
                stored.task.history
            ):
                task.status.CopyFrom(stored.task.status)
                task.history.extend(stored.task.history[len(task.history) :])
                live.note_progress()
                for watcher in self._watchers.get(stored.id, ()):
                    watcher.tell(stored.epoch, copy(task))
            live.restated.set_result(None)
            live.restated = asyncio.Future()

    def _drop(self, live: _Live[R], author: asyncio.Task[object] | None = None) -> None:
        del self._live[live.record.id]
        for task in live.worker, live.sharer:
            if task and task is not author:
                task.cancel()

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._running.add(task := asyncio.create_task(work))
        task.add_done_callback(self._running.discard)
        return task

    async def _see_through(self, record: R) -> None:
        try:
            await persist(lambda: self._work(self._latest(record)))
        except Exception:
            log.exception("task %s failed", record.id)
            await persist(lambda: self.commit(_fail, record))

    def _latest(self, record: R) -> R:
        live = self.working(record.id)
        return live if live and live.epoch == record.epoch else record

    async def _take_stock(self) -> None:
        """Also mends what a lost notice, or a commit with a lost reply, has left out of step."""
        if not self._draining:
            while await self.commit(Records.take_over):
                pass
        stored = await self.commit(Records.ours)
        here = {(id, live.record.epoch, live.record.waiting) for id, live in self._live.items()}
        doubted = stored ^ here
        # Once may be a commit that has yet to report back.
        lasting, self._doubted = doubted & self._doubted, doubted
        for task_id in {task_id for task_id, *_ in lasting}:
            await self._look_again(task_id, self._live.get(task_id))

    def _moved_elsewhere(self, notice: str) -> None:
        task_id, epoch = notice.split()
        if (live := self._live.get(task_id)) and live.record.epoch < int(epoch):
            self._drop(live)
            self._start(self._look_again(task_id, live))
        self._refresh(task_id)

    def _restated_elsewhere(self, task_id: str) -> None:
        async def read() -> None:
            with suppress(Unavailable, NotFound):
                self._restate(await self.commit(Records.get, task_id, lock=False))

        if task_id not in self._live:
            self._refresh(task_id)
        elif not self._stopping:
            self._start(read())

    def _missed(self, _: str) -> None:
        self._refresh(*self._watchers)
        for task_id in [id for id, live in self._live.items() if live.record.waiting]:
            self._restated_elsewhere(task_id)

    async def _look_again(self, task_id: str, live: _Live[R] | None) -> None:
        with suppress(Unavailable, NotFound):
            stored = await self.commit(Records.get, task_id, lock=False)
            if task_id in self._live or live is None:
                self._announce(stored, None)
                self._refresh(task_id)
            if live and self._overtaken and stored.worker != self.replicas.id:
                await self._overtaken(live.record, stored)

    def _refresh(self, *task_ids: str) -> None:
        for task_id in task_ids:
            for watcher in self._watchers.get(task_id, ()):
                watcher.fall_behind()

    def _watched_elsewhere(self, task_id: str) -> None:
        if (live := self._live.get(task_id)) and not (live.sharer or self._stopping):
            live.sharer = self._start(self._share(live))

    async def _share(self, live: _Live[R]) -> None:
        """Progress is stored early only for a task that another replica is streaming."""

        def store(db: sa.Connection, record: R, task: object) -> None:
            same = self._tables.table.update().filter_by(id=record.id, epoch=record.epoch)
            db.execute(same.filter_by(state="WORKING").values(task=task))
            self.replicas.tell(db, _MOVED, f"{record.id} {record.epoch}")

        live.progressed = progressed = asyncio.Event()
        progressed.set()  # it may have, before anyone watched
        while await progressed.wait():
            progressed.clear()
            with suppress(Unavailable):
                if not live.record.waiting:
                    await self.query(store, live.record, copy(live.record.task))
            await asyncio.sleep(_SHARE_SECONDS)


def _fail(records: Records[R], seen: R) -> None:
    record = records.get(seen.id)
    if record.epoch == seen.epoch:
        fault = Failed("internal error; the service's log has the details")
        records.save(record.with_status(error_status(fault)))
