"""Stopping a task, and everything beneath it but a saga whose grant is committed."""

import asyncio
import logging

from trunkline.auth.principal import Principal
from trunkline.backoff import persist
from trunkline.tasks.board import Board
from trunkline_gateway.approvals.desk import Desk
from trunkline_gateway.forward import Forwarder
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column, current
from trunkline_gateway.spend import path_to
from trunkline_gateway.witness import GATEWAY, note
from trunkline_protocols.a2a.tasks import state_name
from trunkline_protocols.errors import Canceled, NotCancelable, TimedOut, TrunklineError

log = logging.getLogger(__name__)


class Canceller:
    """The whole subtree ends in one transaction, which kills its handles. Then agents are told."""

    def __init__(self, board: Board[Hop], forwarder: Forwarder, desk: Desk) -> None:
        self._board = board
        self._forwarder = forwarder
        self._desk = desk

    async def cancel(self, hop: Hop, by: Principal) -> Hop:
        stopped = await self._board.commit(self._stop, hop, by, Canceled("cancelled", rule="owner"))
        await self.tell(stopped)
        return stopped[0]

    async def force(self, hop: Hop, by: Principal) -> Hop:
        def stop(hops: Hops) -> list[Hop]:
            hops.exclusive(hop.root_id)
            for each in hops.where(column.root_id == hop.root_id, IS_OPEN, column.committed):
                if hop.id in (each.id, *each.path):
                    each.committed = False
                    hops.save(each, moved=False)
            return self._stop(hops, hop, by, Canceled("stopped by an operator", rule="operator"))

        await self.tell(stopped := await self._board.commit(stop))
        return stopped[0]

    async def time_out(self, hop: Hop) -> bool:
        """False if it has committed a grant since it was last read, and so must go on."""
        own = hop.contract.seconds is not None
        setting = "its contract's seconds" if own else "budget.deadline_seconds in trunkline.yaml"
        late = TimedOut(f"deadline passed ({path_to(hop)}); raise {setting}", rule="deadline")

        def stop(hops: Hops) -> list[Hop]:
            overtaken = current(hops, hop).move != hop.move  # while this replica was cut off
            return [] if overtaken else self._stop(hops, hop, GATEWAY, late)

        try:
            await self.tell(await persist(lambda: self._board.commit(stop)))
        except NotCancelable:
            return False
        return True

    def stop_beneath(self, hops: Hops, hop: Hop) -> list[Hop]:
        beneath = (column.root_id == hop.root_id) & (column.parent_id == hop.id)
        stopped = []
        for child in hops.where(beneath, IS_OPEN, ~column.committed):
            why = Canceled("cancelled with the task above it", rule="parent.ended")
            stopped += self._stop(hops, child, GATEWAY, why)
        return stopped

    async def tell(self, stopped: list[Hop]) -> None:
        await asyncio.gather(*(self._tell(hop) for hop in stopped if hop.upstream_id))

    async def overtaken(self, followed: Hop, stored: Hop) -> None:
        """If another replica ended it, only we may know what its agent calls the task."""
        if stored.ended and stored.handle == followed.handle and not stored.upstream_id:
            await self.tell([followed])

    def _stop(self, hops: Hops, seen: Hop, by: Principal, why: TrunklineError) -> list[Hop]:
        hop = current(hops, seen)
        if hop.ended:
            raise NotCancelable(f"task {hop.id} is {state_name(hop.task.status.state)} already")
        if hop.committed:
            raise NotCancelable(f"task {hop.id} is making an approved change, which must finish")
        if followed := self._board.working(hop.id):
            hop.upstream_id, hop.place = followed.upstream_id, followed.place
        if hop.working and hop.effect == "write":
            doubt = f"{hop.agent} was at work, and may have made part of its change"
            why = type(why)(f"{why}. {doubt}", rule=why.rule)
        hop.end(why)
        hops.save(hop)
        self._desk.withdraw(hops, hop)
        stopped = [hop, *self.stop_beneath(hops, hop)]
        note(
            hops.db,
            by,
            "cancel",
            why.rule,
            hop.skill if hop.admitted else "",
            hop.id,
            for_whom=hop.principal.id,
        )
        return stopped

    async def _tell(self, hop: Hop) -> None:
        try:
            await self._forwarder.cancel(hop)
        except TrunklineError as error:  # its handle is dead, so it can call nobody
            log.info("task %s: %s was not told to stop: %s", hop.id, hop.agent, error)
