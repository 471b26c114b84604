"""Tool calls that stay open in this replica while their tasks wait for an answer.

In MCP before 2026-07-28 a server asks its question in the middle of a call, so the answer must go
back on the same connection, whichever replica was given it.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from trunkline.concurrency import Backoff
from trunkline.tasks.engine import TaskEngine
from trunkline.tasks.replicas import LIVING
from trunkline_gateway.hops import Hop, Hops
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.mcp.outbound.calls import Call
from trunkline_protocols.mcp.outbound.session import Session

_TOPIC = "parked"
_LONGEST_SECONDS = 3600


@dataclass(frozen=True)
class OpenCall:
    session: Session
    call: Call

    def withdraw(self) -> None:
        self.session.withdraw(self.call)


class ParkedCalls:
    """Those calls, by task. A task that is answered elsewhere is moved to the replica with it."""

    def __init__(self, engine: TaskEngine[Hop]) -> None:
        self._engine = engine
        self._calls: dict[str, tuple[OpenCall, asyncio.TimerHandle]] = {}
        self._looking: set[asyncio.Task[None]] = set()
        engine.replicas.on(_TOPIC, self._heard)
        engine.listeners.append(lambda hop: self._withdraw(hop.id) if hop.ended else None)

    def park(self, task_id: str, call: OpenCall) -> None:
        timer = asyncio.get_running_loop().call_later(_LONGEST_SECONDS, self._withdraw, task_id)
        self._calls[task_id] = call, timer

    def take(self, task_id: str) -> OpenCall | None:
        if task_id not in self._calls:
            return None
        call, timer = self._calls.pop(task_id)
        timer.cancel()
        return call

    async def tell_others(self, task_id: str) -> None:
        """That the task has been answered, or has ended."""
        await self._engine.query(self._engine.replicas.tell, _TOPIC, task_id)

    async def hand_over(self, task_id: str, replica: str) -> None:
        """If that replica takes the task, its worker here is cancelled. So it returns if not."""

        def is_living(db: sa.Connection) -> bool:
            return replica in db.scalars(LIVING).all()

        backoff = Backoff(self._engine.replicas.lease_seconds, longest=1)
        while replica != self._engine.replicas.id and await self._engine.query(is_living):
            await self.tell_others(task_id)
            if not await backoff.wait():
                return

    def _withdraw(self, task_id: str) -> None:
        if call := self.take(task_id):
            call.withdraw()

    def _heard(self, task_id: str) -> None:
        if task_id in self._calls:
            self._looking.add(task := asyncio.create_task(self._look_at(task_id)))
            task.add_done_callback(self._looking.discard)

    async def _look_at(self, task_id: str) -> None:
        def claim(hops: Hops) -> Hop:
            hop = hops.get(task_id)
            is_elsewhere = hop.working and hop.worker != self._engine.replicas.id
            return hops.save(hop) if is_elsewhere else hop

        with suppress(TrunklineError):
            if (await self._engine.commit(claim)).ended:
                self._withdraw(task_id)
