"""Stopping a task and everything beneath it, unless a change there has gone too far."""

import asyncio
import logging
from contextlib import suppress

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission.guarding import BlockedAnswer
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.decisions import strike_yes
from trunkline_gateway.approvals.proposals import cannot_have_begun, conclude, withdraw_pending
from trunkline_gateway.approvals.underway import account_for_changes, unstoppable_beneath
from trunkline_gateway.approvals.waiting import nothing_changed
from trunkline_gateway.audit import GATEWAY, audit
from trunkline_gateway.delivery.client import AgentClient
from trunkline_gateway.guardrails.check import with_verdicts
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column, current, record
from trunkline_protocols.a2a.failures import for_the_log
from trunkline_protocols.a2a.tasks import state_name
from trunkline_protocols.errors import Canceled, Denied, NotCancelable, TrunklineError

log = logging.getLogger(__name__)
_FORCED = "stopped by an operator"


class Canceller:
    """The one way to stop a task. Its subtree ends in a transaction, and then agents are told."""

    def __init__(self, engine: TaskEngine[Hop], client: AgentClient) -> None:
        self._engine = engine
        self._client = client

    async def cancel(self, hop: Hop, by: Principal, *, force: bool = False) -> Hop:
        def stop(hops: Hops) -> list[Hop]:
            stored = current(hops, hop)
            if force:
                return self.stop(hops, stored, by, Canceled(_FORCED, rule="operator"))
            _check_stoppable(hops, stored)
            return self.stop(hops, stored, by, Canceled("cancelled", rule="owner"))

        await self.tell(stopped := await self._engine.commit(stop))
        return stopped[0]

    async def reject(self, answer: BlockedAnswer) -> str:
        """End the task that a blocked answer was for, and give its id.

        If a change there must finish, the answer alone is refused, and the question stays open.
        """
        message, why, by = answer.message, answer.refusal, answer.check.principal

        def stop(hops: Hops) -> tuple[str, list[Hop]]:
            if first := hops.received(answer.hop.owner, message):
                return first.id, []
            (hop := current(hops, answer.hop)).check_takes(message)
            try:
                _check_stoppable(hops, hop)
            except NotCancelable:
                raise why from None
            hops.receive(hop.owner, message.message_id, hop.id)
            audit(hops.db, by, "answer", why, hop.skill, hop.id)
            hop = with_verdicts(hop, answer.check.verdicts)
            return hop.id, self.stop(hops, hop, GATEWAY, why)

        task_id, stopped = await self._engine.commit(stop)
        await self.tell(stopped)
        return task_id

    async def cancel_all_of(self, revoked: Principal, by: Principal) -> None:
        """Only a change that has gone too far, and the tasks above it, are left to finish."""
        why = Canceled(f"cancelled, as the access of {revoked.subject} was revoked", rule="revoked")

        def stop(hops: Hops, root_id: str) -> list[Hop]:
            hops.exclusive(root_id)
            tree = sa.select(column.id).where(column.root_id == root_id, IS_OPEN)
            stopped = []
            for task_id in hops.db.scalars(tree.order_by(column.started_ns)).all():
                with suppress(NotCancelable):
                    _check_stoppable(hops, hop := hops.get(task_id))
                    stopped += self.stop(hops, hop, by, why)
            withdraw_pending(hops, root_id)
            return stopped

        def stop_seconded(hops: Hops, approval: store.ApprovalRecord) -> list[Hop]:
            hops.exclusive(approval.root_id)
            if (hop := hops.get(approval.hop_id)).ended or not cannot_have_begun(hops, hop):
                return []
            whose = f"cancelled, as the access of {revoked.subject}, who approved it, was revoked"
            return self.stop(hops, hop, by, Canceled(whose, rule="revoked"))

        theirs = sa.select(column.id).where(column.owner == revoked.id, IS_OPEN)
        stopped = []
        if revoked.kind == "user":
            for each in await self._engine.query(store.where, store.column.state == "pending"):
                if revoked.subject in each.seconders.values():
                    await self._engine.commit(strike_yes, each.id, revoked.subject)
            for each in await self._engine.query(store.where, store.column.state == "approved"):
                if revoked.subject in each.seconders.values():
                    stopped += await self._engine.commit(stop_seconded, each)
        for root_id in await self._engine.query(lambda db: db.scalars(theirs).all()):
            stopped += await self._engine.commit(stop, root_id)
        await self.tell(stopped)

    def stop(self, hops: Hops, hop: Hop, by: Principal, why: TrunklineError) -> list[Hop]:
        """End a hop, as this transaction has it, and all beneath it, however far they have got."""
        if hop.ended:
            raise NotCancelable(f"task {hop.id} is {state_name(hop.task.status.state)} already")
        if hop.effect == "write" and (hop.working or hop.consent.committed):
            extent = f"{hop.agent} was at work, and may have made part of its change"
            if cannot_have_begun(hops, hop):
                extent = nothing_changed(hops, hop.root_id)
            why = type(why)(f"{why}. {extent}", rule=why.rule)
        if (followed := self._engine.working(hop.id)) and followed.epoch == hop.epoch:
            hop = replace(hop, delivery=followed.delivery)  # it may know what its agent calls it
        conclude(hops, hop := record(hops, hop.ended_by(why)))
        beneath = self.stop_beneath(hops, hop)
        stopped = [record(hops, account_for_changes(hops, hop)), *beneath]
        skill = hop.skill if hop.admitted else ""
        audit(hops.db, by, "cancel", why.rule, skill, hop.id, for_whom=hop.principal.id)
        return stopped

    def stop_beneath(self, hops: Hops, hop: Hop) -> list[Hop]:
        beneath = (column.root_id == hop.root_id) & (column.parent_id == hop.id)
        why = Canceled("cancelled with the task above it", rule="parent.ended")
        children = hops.where(beneath, IS_OPEN)
        return [each for child in children for each in self.stop(hops, child, GATEWAY, why)]

    async def tell(self, stopped: list[Hop]) -> None:
        await asyncio.gather(*(self._tell(hop) for hop in stopped if hop.delivery.upstream_id))

    async def overtaken(self, followed: Hop, stored: Hop) -> None:
        """If another replica ended it, only we may know what its agent calls the task."""
        same_owner = stored.permit.handle == followed.permit.handle
        if stored.ended and same_owner and not stored.delivery.upstream_id:
            await self.tell([followed])

    async def _tell(self, hop: Hop) -> None:
        try:
            await self._client.cancel(hop)
        except TrunklineError as error:  # its handle is dead, so it can call nobody
            log.info("task %s: %s was not told to stop: %s", hop.id, hop.agent, for_the_log(error))


def begin_saga(hops: Hops, seen: Hop) -> None:
    if (hop := current(hops, seen)).ended:
        raise Denied(f"task {hop.id} has ended", rule="parent.ended")
    if hop.effect != "write":
        raise Denied(f"{hop.skill} only reads, so it cannot run a saga", rule="read-cannot-write")
    hops.save(replace(hop, consent=replace(hop.consent, in_saga=True)), moved=False)


def _check_stoppable(hops: Hops, hop: Hop) -> None:
    committed, in_saga = hop.consent.committed, hop.consent.in_saga
    if not hop.ended and (committed or in_saga or unstoppable_beneath(hops, hop)):
        what = "a change" if in_saga and not committed else "an approved change"
        raise NotCancelable(f"task {hop.id} is making {what}, which must finish")
