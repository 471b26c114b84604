"""Seeing a hop through: within its deadline, to a result, a question or a handoff."""

import asyncio
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

from trunkline.backoff import persist
from trunkline.tasks.board import Board
from trunkline_gateway.approvals.desk import Desk
from trunkline_gateway.cancel import Canceller
from trunkline_gateway.contracts import check_result
from trunkline_gateway.conversations import handoff
from trunkline_gateway.conversations.owners import take_over
from trunkline_gateway.conversations.queues import wait_in_queue
from trunkline_gateway.forward import Forwarder
from trunkline_gateway.hops import Hop, Hops, has_children
from trunkline_gateway.lanes import Lanes
from trunkline_gateway.record import record, take_outcome
from trunkline_gateway.registry import Registry
from trunkline_gateway.spend import spend
from trunkline_gateway.witness import note
from trunkline_protocols.a2a import (
    SendMessageRequest,
    TaskStatus,
)
from trunkline_protocols.a2a.tasks import COMPLETED, status_event
from trunkline_protocols.errors import Breach, TrunklineError
from trunkline_protocols.extension import Handoff

Stopped = list[Hop]
Admit = Callable[[Hops, Hop, Hop | None, SendMessageRequest], object]


@dataclass
class Follower:
    _board: Board[Hop]
    _registry: Registry
    _desk: Desk
    _forwarder: Forwarder
    _canceller: Canceller
    _lanes: Lanes
    _admit: Admit
    """A handoff's new owner passes the same checks as any call."""

    async def follow(self, hop: Hop) -> None:
        """Runs whenever a hop is stored as working, here or by a process that has since died."""
        root = self._board.working(hop.root_id)
        if root and (hop.path or hop.legs) and not hop.upstream_id:
            self._board.publish(status_event(root.task, metadata={"hop": hop.summary()}))
        began = time.monotonic()
        try:
            async with (
                asyncio.timeout(None if hop.committed else hop.seconds_left),
                nullcontext() if hop.committed else self._lanes.turn(hop.agent),
            ):
                outcome = await self._forwarder.forward(hop)
        except TimeoutError:
            if await self._canceller.time_out(hop):
                return
            hop.committed = True
            outcome = await self._forwarder.forward(hop)
        hop.seconds_left -= time.monotonic() - began
        stopped = await persist(lambda: self._board.commit(self._settle, hop, outcome))
        if stopped:
            await self._canceller.tell(stopped)

    def _settle(self, hops: Hops, followed: Hop, outcome: TaskStatus) -> Stopped:
        """Store what the agent did, unless the task was cancelled or taken over meanwhile."""
        hops.exclusive(followed.root_id)
        hop = hops.resume(followed)
        if hop.move != followed.move:
            return []
        take_outcome(hop, followed, outcome)
        offer = None
        try:
            if hop.waiting:
                self._desk.meet(hops, hop)
            elif offer := handoff.offered(hop):
                hop = self._hand_off(hops, hop, offer)
            elif hop.task.status.state == COMPLETED:
                check_result(hop)
        except TrunklineError as refusal:
            hop.end(refusal)
            if isinstance(refusal, Breach):
                del hop.task.artifacts[:]
            note(
                hops.db, hop.principal, "handoff" if offer else "result", refusal, hop.skill, hop.id
            )
        record(hops, hop)
        gone = hop.ended or hop.handle != followed.handle
        return self._canceller.stop_beneath(hops, hop) if gone and has_children(hops, hop) else []

    def _hand_off(self, hops: Hops, hop: Hop, offer: Handoff) -> Hop:
        handoff.check_handoff(hops, hop, offer, self._registry)
        heir, request = handoff.succeed(hop, offer)
        if heir.queue:
            spend(hops, heir, hop, self._registry.fleet.budget)
            wait_in_queue(heir)
        else:
            self._admit(hops, heir, hop, request)
        take_over(hops, heir)
        note(hops.db, heir.principal, "handoff", heir.rule, heir.skill, heir.id)
        return heir
