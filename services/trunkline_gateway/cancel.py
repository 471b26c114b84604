"""Stopping a task, and everything beneath it but a saga whose grant is committed."""

import asyncio
import logging
from contextlib import suppress

from trunkline.tasks.board import Board
from trunkline_gateway.approvals.desk import Desk
from trunkline_gateway.forward import Forwarder
from trunkline_gateway.hops import Hop, Hops, column, current
from trunkline_gateway.registry import Registry
from trunkline_protocols.a2a.tasks import state_name
from trunkline_protocols.errors import Canceled, NotCancelable, TrunklineError

log = logging.getLogger(__name__)


class Canceller:
    def __init__(
        self, board: Board[Hop], registry: Registry, forwarder: Forwarder, desk: Desk
    ) -> None:
        self._board = board
        self._registry = registry
        self._forwarder = forwarder
        self._desk = desk

    async def cancel(self, hop: Hop, why: TrunklineError | None = None) -> Hop:
        # Only its agent knows whether a write that is under way can still be stopped.
        writing = hop.working and hop.effect == "write"
        await self._board.commit(lambda hops: _check(current(hops, hop)))
        if writing:
            if not hop.upstream_id:
                raise NotCancelable(f"task {hop.id} is being delivered; try again in a moment")
            await self._tell_agent(hop)
        ended = await self._board.commit(self._end, hop, why or Canceled("cancelled"), writing)
        await self.clear_up(ended, tell_agent=not writing and hop.upstream_id != "", known=hop)
        return ended

    async def clear_up(
        self, hop: Hop, *, tell_agent: bool = False, known: Hop | None = None
    ) -> None:
        """After a hop has ended, nothing beneath it goes on working or waiting."""
        is_open = column.state.in_(["WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED"])
        beneath = (column.root_id == hop.root_id) & (column.parent_id == hop.id) & is_open
        children = await self._board.commit(Hops.where, beneath)
        await asyncio.gather(*(self._cancel_child(child.id) for child in children))
        if tell_agent:
            try:
                await self._tell_agent(known or hop)
            except TrunklineError as error:  # its handle is dead, so it can call nobody
                log.info("task %s: %s was not told to stop: %s", hop.id, hop.agent, error)

    async def _cancel_child(self, task_id: str) -> None:
        with suppress(TrunklineError):
            await self.cancel(await self._board.get(task_id))

    async def _tell_agent(self, hop: Hop) -> None:
        remote = self._registry.member(hop.agent).remote
        try:
            await remote.cancel(hop.upstream_id, self._forwarder.headers(hop))
        except NotCancelable:
            raise NotCancelable(f"{hop.agent} has gone too far to cancel task {hop.id}") from None

    def _end(self, hops: Hops, seen: Hop, why: TrunklineError, agent_agreed: bool) -> Hop:
        hop = current(hops, seen)
        if agent_agreed and hop.ended:
            return hop
        _check(hop)
        if hop.working and hop.effect == "write" and not agent_agreed:
            raise NotCancelable(f"task {hop.id} has just been answered; try again in a moment")
        hop.end(why)
        hops.save(hop)
        self._desk.withdraw(hops, hop)
        return hop


def _check(hop: Hop) -> None:
    if hop.ended:
        raise NotCancelable(f"task {hop.id} is {state_name(hop.task.status.state)} already")
    if hop.committed:
        raise NotCancelable(f"task {hop.id} is making an approved change, which must finish")
