"""Writes whose callers have yet to be given a result, so that calling again does not write again.

An MCP call has no id that a retry would share. So a write is known by its caller, its tool and its
arguments, from when it has to wait until its result has been handed over.
"""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import sqlalchemy as sa

from trunkline.storage import Database, upsert
from trunkline_gateway.callers import Caller
from trunkline_gateway.hops import HOPS, IS_OPEN, column
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.extension import Json

KEPT_SECONDS = 600
"""How long a result is kept for a repeat. For an agent, it is until its own task ends."""
_OVERTAKING_SECONDS = 0.25
_PREFIX = "uncollected "
_RECEIPTS = HOPS.receipts


def key_of(skill: str, arguments: Json) -> str:
    return _PREFIX + derived_id(skill, json.dumps(arguments, sort_keys=True))


class Uncollected:
    """Each is a receipt like a message's, so every replica has it, and it goes with its task."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._open = Counter[tuple[str, str]]()

    @asynccontextmanager
    async def earlier(self, caller: Caller, key: str) -> AsyncIterator[str | None]:
        """The task of the call that this one repeats, if any. Hold it open for the whole call."""
        same = caller.owner, key
        self._open[same] += 1
        try:
            if self._open[same] > 1:  # a retry can overtake the news that its first try timed out
                await asyncio.sleep(_OVERTAKING_SECONDS)
            since_ns = 0 if caller.parent else time.time_ns() - KEPT_SECONDS * 10**9
            task = sa.select(column.id).join(_RECEIPTS, _RECEIPTS.c.task_id == column.id)
            task = task.where(_RECEIPTS.c.owner == caller.owner, _RECEIPTS.c.message_id == key)
            task = task.where(IS_OPEN | (column.updated_ns > since_ns))
            yield await self._database.run(lambda db: db.scalar(task))
        finally:
            self._open[same] -= 1
            if not self._open[same]:
                del self._open[same]

    async def keep(self, caller: Caller, key: str, task_id: str) -> None:
        receipt = {"owner": caller.owner, "message_id": key, "task_id": task_id}
        await self._database.run(lambda db: upsert(db, _RECEIPTS, receipt))

    async def forget(self, task_id: str) -> None:
        ours = _RECEIPTS.c.message_id.startswith(_PREFIX)
        gone = _RECEIPTS.delete().where(_RECEIPTS.c.task_id == task_id, ours)
        await self._database.run(lambda db: db.execute(gone).close())

    async def has_asked(self, task_id: str) -> bool:
        """Whether a person has been asked to approve it."""
        approval = sa.select(column.approval_id).where(column.id == task_id)
        return bool(await self._database.run(lambda db: db.scalar(approval)))
