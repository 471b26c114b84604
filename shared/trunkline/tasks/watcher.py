"""One reader's stream of one task. It costs a bounded amount, however slowly it is read."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator

from trunkline.concurrency import Backoff
from trunkline.tasks.tables import Record
from trunkline_protocols.a2a import Artifact, Event, Task, Update, pieces, tasks
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.errors import Unavailable

_MOST_WAITING = 256
_MOST_BYTES_WAITING = 4 * 2**20


class Watcher:
    """One reader's queue of updates. If it misses any, it reads the task and makes up the gap."""

    def __init__(self, read: Callable[[], Awaitable[Record]], *, progress: bool = True) -> None:
        self.progress = progress
        """It wants the updates within each move, and not only the moves."""
        self._read = read
        self._waiting: deque[tuple[int, Event, int]] = deque()
        """Each with its epoch and its size."""
        self._bytes_waiting = 0
        self._behind = False
        self._news = asyncio.Event()

    def tell(self, epoch: int, event: Event) -> None:
        """`event` is an update within that epoch, or the whole task as it began."""
        if len(self._waiting) >= _MOST_WAITING or self._bytes_waiting > _MOST_BYTES_WAITING:
            self.fall_behind()
        if not self._behind:
            self._waiting.append((epoch, event, size := event.ByteSize()))
            self._bytes_waiting += size
            self._news.set()

    def fall_behind(self) -> None:
        self._forget()
        self._behind = True
        self._news.set()

    async def events(self) -> AsyncGenerator[Event, None]:
        latest, seen = await self._catch_up()
        positions: dict[str, int] = {}
        yield copy(seen)
        while True:
            epoch, event = await self._next()
            if epoch < latest:  # transactions on different connections can report out of order
                continue
            latest = epoch
            updates = list(changes(seen, event)) if isinstance(event, Task) else [event]
            for count, update in enumerate(updates, start=1):
                tasks.fold(seen, update, positions)
                yield update
                if count % _MOST_WAITING == 0:
                    await asyncio.sleep(0)

    async def settled(self) -> Task:
        """The task as it is stored, once it has ended or is waiting."""
        latest, task = await self._catch_up()
        while task.status.state not in tasks.SETTLED:
            epoch, event = await self._next()
            if epoch >= latest and isinstance(event, Task):
                latest, task = epoch, event
        return task

    async def _next(self) -> tuple[int, Event]:
        backoff = Backoff()
        while self._behind or not self._waiting:
            if self._behind:
                try:
                    return await self._catch_up()
                except Unavailable:
                    self.fall_behind()
                    await backoff.wait()
            else:
                self._news.clear()
                await self._news.wait()
        epoch, event, size = self._waiting.popleft()
        self._bytes_waiting -= size
        return epoch, event

    async def _catch_up(self) -> tuple[int, Task]:
        while True:
            self._behind = False
            record = await self._read()
            if not self._waiting:
                return record.epoch, copy(record.task)
            self._forget()  # it moved here while we read, so the row may be behind or ahead

    def _forget(self) -> None:
        self._waiting.clear()
        self._bytes_waiting = 0


def _is_joined(artifact: Artifact, chunks: Artifact) -> bool:
    """It is what a reader has had in chunks, stored in one piece."""
    fewer = len(artifact.parts) < len(chunks.parts)
    return fewer and pieces.glued(chunks.parts) == pieces.glued(artifact.parts)


def changes(seen: Task, task: Task) -> Iterator[Update]:
    """The updates that bring a reader who has `seen` up to `task`."""
    had = {each.artifact_id: each for each in seen.artifacts}
    whole = task.status.state in tasks.SETTLED
    for artifact in task.artifacts:
        before = had.get(artifact.artifact_id)
        if artifact == before or (before and _is_joined(artifact, before)):
            continue
        if before is None or not tasks.begins_with(artifact, before):
            yield tasks.artifact_event(task, artifact, last=whole)
        elif len(artifact.parts) > len(before.parts):
            added = tasks.beyond(artifact, before)
            yield tasks.artifact_event(task, added, append=True, last=whole)
    if task.status != seen.status:
        event = tasks.status_event(task)
        for key, value in task.metadata.fields.items():
            if key != "hop":  # the rest is what its agent has said of it
                event.metadata.fields[key].CopyFrom(value)
        yield event
