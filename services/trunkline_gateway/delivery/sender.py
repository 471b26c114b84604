"""Sending a hop's outbox to its agent, and following the task there until it ends or waits."""

import logging
import math
from contextlib import aclosing, suppress
from functools import partial

from trunkline.concurrency import Backoff
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.delivery.client import AgentClient, gone
from trunkline_gateway.delivery.guarding import ReplyGuard
from trunkline_gateway.delivery.sending import Sender
from trunkline_gateway.hop_parts import DeliveryState
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Member, Registry, Snapshot
from trunkline_gateway.registry.instances import Instance, best
from trunkline_protocols import errors
from trunkline_protocols.a2a import (
    Role,
    SendMessageRequest,
    TaskArtifactUpdateEvent,
    TaskStatus,
    protojson,
    tasks,
)
from trunkline_protocols.a2a.client import Remote
from trunkline_protocols.a2a.failures import UnknownContext, Unsure, for_the_log
from trunkline_protocols.a2a.following import Events
from trunkline_protocols.a2a.parts import agent_message, copy, text_of
from trunkline_protocols.a2a.replies import BadReply
from trunkline_protocols.a2a.turn import Turn
from trunkline_protocols.extension import SKILL_ID

log = logging.getLogger(__name__)
_READ_PATIENCE = 3
_RESTART_PATIENCE = 20
"""Seconds for which a read waits for an agent that may have gone down with the last worker."""


class AgentSender(Sender):
    """The delivery of one turn over A2A. Each try takes a new snapshot: outages can be long."""

    def __init__(
        self,
        hop: Hop,
        engine: TaskEngine[Hop],
        registry: Registry,
        client: AgentClient,
        guard: ReplyGuard | None,
    ) -> None:
        super().__init__(hop, engine, registry, guard)
        self._client = client
        # Not a method: the turn would hold this in a cycle, and the task with it.
        self._headers = partial(client.headers, hop)
        self._turn = self._new_turn()

    def _new_turn(self) -> Turn:
        return Turn(self._limit, before=self.hop.task, renew=self._headers)

    async def _keep_trying(self) -> TaskStatus:
        began = self.hop
        promised = began.consent.committed or began.consent.approval_id is not None
        patience = _RESTART_PATIENCE if began.takeovers else _READ_PATIENCE
        backoff = Backoff(math.inf if promised or began.effect == "write" else patience)
        # Only while no instance can have heard of it, or if it merely reads, can any other have it.
        opening = None if began.delivery.upstream_id else began.content.outbox
        unsent, said = not began.takeovers, ""
        approved = f"{text_of(began.task.status.message)}\n" if began.consent.approval_id else ""
        failed: set[Instance] = set()
        while True:
            instance, config = None, self._registry.current
            try:
                member = config.member(began.agent)
                free = (unsent or began.effect == "read") and not self._relay.task.artifacts
                instance = await self._choose(member, failed, opening if free else None)
                if outcome := await self._attempt(instance, config):
                    return outcome
                backoff.progressing()
                await backoff.wait()
                unsent = False
            except BadReply:
                raise
            except Unsure as error:
                if said != (said := str(error)):
                    log.warning("task %s: %s; asking again", began.id, for_the_log(error))
                backoff.progressing()
                await backoff.wait()
            except errors.TrunklineError as error:
                turned_away = isinstance(error, errors.Unreachable | errors.Limited)
                unsent &= turned_away and self.hop.content.outbox is not None
                if instance and instance not in failed and isinstance(error, errors.Unavailable):
                    failed.add(instance)
                    if failed < set(member.instances(began.delivery.version_key)):
                        continue
                if self._is_only_out_of_touch(error, config):
                    backoff.progressing()
                undelivered = unsent and not promised
                if undelivered or not (self._is_passing(error) and await backoff.wait()):
                    log.warning("task %s: %s", began.id, for_the_log(error))
                    ending = tasks.status_event(began.task, tasks.error_status(error))
                    await self._relay.pass_on(ending, config)  # it may be in the agent's words
                    return _undelivered(self.hop, ending.status) if undelivered else ending.status
                self.stalled = True
                if said != (said := str(error)):
                    log.warning("task %s: %s; trying again", began.id, for_the_log(error))
                    self._relay.notice(f"{approved}{began.agent} is unavailable; trying again")
                failed.clear()

    def _is_passing(self, error: errors.TrunklineError) -> bool:
        """A committed change is tried until it has a definite answer."""
        unsure = errors.Unavailable | errors.Failed | errors.Unauthenticated
        return isinstance(error, unsure if self.hop.consent.committed else errors.Unavailable)

    def _is_only_out_of_touch(self, error: errors.TrunklineError, config: Snapshot) -> bool:
        """The agent is there and has the task, so only the deadline ends the wait."""
        member = config.members.get(self.hop.agent)
        is_there = not isinstance(error, errors.Unreachable)
        return bool(member and member.foreign and is_there and self.hop.content.outbox is None)

    async def _choose(
        self, member: Member, failed: set[Instance], afresh: SendMessageRequest | None
    ) -> Instance:
        """One that knows the task or, given the request to begin it `afresh` with, any other."""
        at = self.hop.delivery
        holders = member.holders(at.version_key, at.place)
        if instance := best(set(holders) - failed):
            return instance
        if afresh and (instance := best(set(member.instances(at.version_key)) - failed)):
            moved = replace(self.hop, delivery=replace(at, place=instance.place, upstream_id=""))
            await self._store(moved.with_outbox(afresh))
            self._turn = self._new_turn()
            return instance
        return best(holders) or gone(self.hop)

    async def _attempt(self, instance: Instance, config: Snapshot) -> TaskStatus | None:
        """Send the outbox or, once the agent has it, follow its task. None if it is still at it."""
        headers = await self._headers()
        if self.hop.delivery.state is DeliveryState.SIGNING_IN and self.hop.delivery.upstream_id:
            await self._see_if_it_went_on(instance, headers)
        hop, in_doubt = self.hop, self.hop.delivery.state is DeliveryState.SENT
        foreign = config.member(hop.agent).foreign
        once_only = foreign and hop.effect == "write" and hop.content.outbox
        if once_only and in_doubt:
            why = f"{hop.agent} broke off, and may or may not have done what it was sent"
            raise errors.Failed(why)
        held = hop.consent.approval_id and not hop.delivery.upstream_id
        if noted := (once_only or held) and not in_doubt:
            if hop.consent.committed or hop.consent.approval_id:
                await _check_answering(hop, instance, headers)
            await self._store(self.hop.in_state(DeliveryState.SENT))
        try:
            with instance.calling() as remote:
                return await self._exchange(remote, instance, headers, config)
        except errors.Unreachable:
            if noted and self.hop.content.outbox:
                await self._store(self.hop.in_state(hop.delivery.state))
            raise

    async def _see_if_it_went_on(self, instance: Instance, headers: dict[str, str]) -> None:
        """It may have seen the sign-in for itself. If it will not say, it is sent the answer."""
        backoff = Backoff(_READ_PATIENCE)
        while True:
            try:
                with instance.calling() as remote:
                    theirs = await remote.get(self.hop.delivery.upstream_id, headers, self._limit)
            except (BadReply, errors.Unavailable):
                raise
            except errors.TrunklineError:
                if await backoff.wait():
                    continue
            else:
                if theirs.status.state not in tasks.WAITING:
                    self.advance(self.hop.with_outbox(None))
            return

    async def _exchange(
        self, remote: Remote, instance: Instance, headers: dict[str, str], config: Snapshot
    ) -> TaskStatus | None:
        outbox, known = self.hop.content.outbox, self.hop.delivery.upstream_id
        if outbox is None:
            if not known:
                raise BadReply(f"{self.hop.agent} broke off in its answer")
            return await self._relay_all(
                remote.follow(known, headers, self._turn), instance, config
            )
        outbox = _with_its_skill_id(outbox, self.hop, config.member(self.hop.agent))
        try:
            return await self._relay_all(remote.send(outbox, headers, self._turn), instance, config)
        except UnknownContext:
            if self.hop.content.outbox is None or not outbox.message.context_id:
                raise
        (outbox := copy(outbox)).message.context_id = ""  # it will issue one of its own
        return await self._relay_all(remote.send(outbox, headers, self._turn), instance, config)

    async def _relay_all(
        self, events: Events, instance: Instance, config: Snapshot
    ) -> TaskStatus | None:
        outcome = None
        async with aclosing(events):
            async for event in events:
                instance.answered()
                self.stalled = False
                await self._acknowledge()
                await self._relay.pass_on(event, config)
                if not isinstance(event, TaskArtifactUpdateEvent):
                    outcome = event.status if event.status.state in tasks.SETTLED else None
        if self.hop.content.outbox is not None:
            raise errors.Failed(f"{self.hop.agent} closed its stream without answering")
        if outcome:
            self._relay.join(self._turn)
        return outcome

    async def _acknowledge(self) -> None:
        """The agent has the request, and has said what it calls the task."""
        at, turn = self.hop.delivery, self._turn
        ids = turn.task_id, turn.context_id or at.upstream_context
        if (at.state, at.upstream_id, at.upstream_context) != (DeliveryState.DELIVERED, *ids):
            now = replace(
                at,
                state=DeliveryState.DELIVERED,
                upstream_id=ids[0],
                upstream_context=ids[1],
                activated=turn.activated or at.activated,
            )
            content = replace(self.hop.content, outbox=None)
            self.advance(replace(self.hop, delivery=now, content=content))
            if at.state is DeliveryState.SENT:
                await self._store(self.hop)

    async def _stop_agent(self) -> None:
        hop = self.hop
        if upstream_id := hop.delivery.upstream_id or self._turn.task_id:
            hop = replace(hop, delivery=replace(hop.delivery, upstream_id=upstream_id))
            with suppress(errors.TrunklineError):
                await self._client.cancel(hop)


def _with_its_skill_id(outbox: SendMessageRequest, hop: Hop, member: Member) -> SendMessageRequest:
    if (own := member.own_id(hop.skill, hop.delivery.version_key)) == hop.skill:
        return outbox
    metadata = (outbox := copy(outbox)).message.metadata
    if own:
        protojson.put(metadata, SKILL_ID, own)
    else:
        metadata.fields.pop(SKILL_ID, None)
    return outbox


async def _check_answering(hop: Hop, instance: Instance, headers: dict[str, str]) -> None:
    """A proxy's 502 does not say whether a request got through, so a read goes first."""
    try:
        with instance.calling() as remote:
            await remote.get(hop.delivery.upstream_id or hop.id, headers)
    except errors.Unavailable as error:
        raise errors.Unreachable(str(error)) from None
    except errors.TrunklineError:  # such as that it has no such task
        pass


def _undelivered(hop: Hop, failure: TaskStatus) -> TaskStatus:
    """A new request fails. An answer leaves its question open, so that the task is not lost."""
    asked = [message for message in hop.task.history if message.role == Role.ROLE_AGENT]
    if not (hop.delivery.upstream_id and asked):
        return failure
    notice = f"{text_of(failure.message)}. Please answer again shortly.\n"
    again = agent_message(notice + text_of(asked[-1]).removeprefix(notice))
    again.parts.extend(part for part in asked[-1].parts if not part.HasField("text"))
    return tasks.status(tasks.INPUT_REQUIRED, again)
