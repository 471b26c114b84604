"""Each agent's own bounded queue, so that a slow one holds up only its own callers."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from trunkline.fleet.model import Fleet
from trunkline_protocols.errors import Busy


class Lanes:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._present: Counter[str] = Counter()
        self._slots: dict[str, asyncio.Semaphore] = {}

    def check_room(self, agent: str) -> None:
        at_once, queue = self._at_once(agent), self._fleet.limits.agent_queue
        if self._present[agent] >= at_once + queue:
            raise Busy(
                f"{agent} is busy with {at_once} tasks, and {queue} more are queueing "
                "(its `concurrency`, and limits.agent_queue, in trunkline.yaml); try again",
                rule="limits.agent_queue",
            )

    @asynccontextmanager
    async def turn(self, agent: str) -> AsyncIterator[None]:
        if agent not in self._slots:
            self._slots[agent] = asyncio.Semaphore(self._at_once(agent))
        self._present[agent] += 1
        try:
            async with self._slots[agent]:
                yield
        finally:
            self._present[agent] -= 1
            if not self._present[agent]:
                del self._present[agent], self._slots[agent]

    def _at_once(self, agent: str) -> int:
        entry = self._fleet.agents.get(agent)
        return (entry and entry.concurrency) or self._fleet.limits.agent_concurrency
