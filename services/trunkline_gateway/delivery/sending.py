"""What the delivery of a turn has in common, whether it is to an agent or to a tool server."""

import logging
from abc import ABC, abstractmethod

from trunkline.concurrency import persist
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.delivery.events import Relay
from trunkline_gateway.delivery.guarding import ReplyGuard
from trunkline_gateway.guardrails.check import Blocked
from trunkline_gateway.hops import Hop, Hops, current
from trunkline_gateway.registry import Registry
from trunkline_protocols import errors
from trunkline_protocols.a2a import TaskStatus, tasks
from trunkline_protocols.a2a.failures import for_the_log
from trunkline_protocols.a2a.replies import BadReply

log = logging.getLogger(__name__)


class Sender(ABC):
    """The delivery of one turn of a hop, between its guardrails."""

    def __init__(
        self, hop: Hop, engine: TaskEngine[Hop], registry: Registry, guard: ReplyGuard | None
    ) -> None:
        self.hop = hop
        """As far as it has got, which may be ahead of what is stored."""
        self.stalled = False
        """Its agent has stopped answering."""
        self._engine = engine
        self._registry = registry
        self._limit = registry.current.reply_limit(hop.skill)
        self._guard = guard
        self._relay = Relay(hop, engine, self._limit, guard)

    def advance(self, hop: Hop) -> None:
        self.hop = self._engine.advance(hop)

    async def send(self) -> TaskStatus:
        """The status in which the agent left the task, or the reason why it did not answer."""
        if (guard := self._guard) is None:
            return await self._outcome()
        try:
            await guard.check_outbox()
        except Blocked as refusal:
            guard.refusal = refusal
            return tasks.error_status(refusal)
        outcome = await self._outcome()
        released = await guard.release(outcome, self.hop)
        if guard.refusal and outcome.state in tasks.WAITING:
            await self._stop_agent()
        return released

    async def _outcome(self) -> TaskStatus:
        try:
            return await self._keep_trying()
        except BadReply as error:
            log.warning("task %s: %s", self.hop.id, for_the_log(error))
            return await self._reject(error)

    @abstractmethod
    async def _keep_trying(self) -> TaskStatus:
        """Send the request, and pass all that comes back to the relay."""

    @abstractmethod
    async def _stop_agent(self) -> None: ...

    async def _reject(self, error: BadReply) -> TaskStatus:
        """Stop the agent, and drop what it has sent, which could pass for a result."""
        del self._relay.task.artifacts[:]
        await self._stop_agent()
        hop = self.hop
        doubt = f". {hop.agent} may have made its change" if hop.effect == "write" else ""
        return tasks.error_status(BadReply(f"{error}{doubt}"))

    async def _store(self, hop: Hop) -> None:
        """Store where the delivery has got to, since whoever took it over could else repeat it."""

        def store(hops: Hops) -> None:
            stored = current(hops, hop)
            if stored.epoch != hop.epoch:
                raise errors.Conflict(f"task {hop.id} has moved on")
            content = replace(stored.content, outbox=hop.content.outbox)
            hops.save(replace(stored, delivery=hop.delivery, content=content), moved=False)

        self.advance(hop)
        await persist(lambda: self._engine.commit(store))
