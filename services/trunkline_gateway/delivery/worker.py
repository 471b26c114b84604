"""Seeing a hop through: within its deadline, to a result, a question or a handoff."""

import asyncio
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from trunkline.concurrency import Backoff, persist, stop
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway import conversations
from trunkline_gateway.admission.contracts import check_result
from trunkline_gateway.admission.messages import Admit
from trunkline_gateway.admission.pipeline import Pipeline
from trunkline_gateway.admission.request import Input, Kind, Request
from trunkline_gateway.approvals import beneath, outcomes
from trunkline_gateway.approvals.proposals import conclude, on_agent_paused
from trunkline_gateway.approvals.underway import account_for_changes, underway_beneath
from trunkline_gateway.audit import GATEWAY, audit
from trunkline_gateway.delivery.cancel import Canceller
from trunkline_gateway.delivery.client import AgentClient
from trunkline_gateway.delivery.deadline import Clock, Reading
from trunkline_gateway.delivery.guarding import ReplyGuard
from trunkline_gateway.delivery.sender import AgentSender
from trunkline_gateway.delivery.sending import Sender
from trunkline_gateway.delivery.tool_sender import ToolSender
from trunkline_gateway.guardrails.check import Guardrails, with_verdicts
from trunkline_gateway.hop_parts import DeliveryState
from trunkline_gateway.hops import SMALL_BYTES, Hop, Hops, current, record, resume
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import Registry, Snapshot
from trunkline_gateway.registry.queues import AgentQueues
from trunkline_protocols.a2a import TaskStatus, tasks
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.errors import Breach, Denied, TrunklineError, Unavailable
from trunkline_protocols.extension import RULE, Handoff

Stopped = list[Hop]

_LONGEST_RULE = 200


class _ChangeUnderway(Exception):
    """The hop cannot end yet: that would drop an approved change beneath it, or misreport it."""


@dataclass(frozen=True)
class _Turn:
    """How an agent's turn ended."""

    followed: Hop
    outcome: TaskStatus
    seconds_left: float
    config: Snapshot
    admit_heir: Admit | None
    """If it offered a handoff."""
    guard: ReplyGuard | None

    @property
    def ends_a_read(self) -> bool:
        """At the root of its tree, so that no write waits for it, and none has depended on it."""
        hop = self.followed
        is_plain = not (hop.lineage.path or hop.legs or hop.consent.approval_id or self.admit_heir)
        return hop.effect == "read" and is_plain and self.outcome.state in tasks.ENDED

    @property
    def is_quick_to_settle(self) -> bool:
        """Its result is small, and has no schema to meet."""
        size = self.followed.task.ByteSize() + self.outcome.ByteSize()
        return size <= SMALL_BYTES and self.followed.content.contract.output_schema is None


@dataclass(frozen=True)
class Worker:
    """What the engine runs for each hop that is stored as working."""

    _engine: TaskEngine[Hop]
    _registry: Registry
    _credentials: Credentials
    _queues: AgentQueues
    _pipeline: Pipeline
    _client: AgentClient
    _canceller: Canceller
    _guardrails: Guardrails

    def __post_init__(self) -> None:
        self._engine.consequences.append(self._pass_up)

    def _pass_up(self, hops: Hops, changed: Hop) -> None:
        beneath.pass_up(hops, changed, self._registry.current)

    async def deliver(self, hop: Hop) -> None:
        """It runs after the hop's commit, or after the process that made that has died."""
        root = self._engine.working(hop.root_id)
        if root and (hop.lineage.path or hop.legs) and not hop.delivery.upstream_id:
            self._engine.publish(tasks.status_event(root.task, metadata={"hop": hop.summary()}))
        config, guard = self._registry.current, None
        if config.has_guardrails:
            guard = ReplyGuard(hop, self._engine, self._guardrails.on(config, hop))
        sender: Sender
        if _is_at_a_tool_server(hop, config):
            sender = ToolSender(hop, self._engine, self._registry, self._client.parked, guard)
        else:
            sender = AgentSender(hop, self._engine, self._registry, self._client, guard)
        clock = Clock(hop, config.limit("deadline_seconds", hop.skill))
        if outcome := await self._within_deadline(sender, clock):
            left, config = clock.seconds_left, self._registry.current
            admit_heir = await self._screen_handoff(sender.hop, outcome, config)
            turn = _Turn(sender.hop, outcome, left, config, admit_heir, guard)
            if stopped := await self._settle_when_free(turn):
                await self._canceller.tell(stopped)

    async def _within_deadline(self, sender: Sender, clock: Clock) -> TaskStatus | None:
        """None if its clock has ended it."""
        sending = asyncio.create_task(self._send(sender))
        stopped: Stopped = []
        restated = self._engine.next_restatement(sender.hop.id)
        try:
            while not stopped:
                news: list[asyncio.Future[Any]] = [sending, restated]
                seconds = clock.next_reading(sender.hop)
                await asyncio.wait(news, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
                if sending.done():
                    return sending.result()
                restated = self._engine.next_restatement(sender.hop.id)
                read_clock = partial(self._engine.commit, self._time, sender, clock)
                reading, stopped = await persist(read_clock)
                sender.advance(clock.advance(sender.hop, reading))
            sending.cancel()
            await self._canceller.tell(stopped)
            return None
        finally:
            if not sending.done():
                await stop([sending])

    async def _send(self, sender: Sender) -> TaskStatus:
        hop, config = sender.hop, self._registry.current
        if ending := hop.beneath.put_off:
            if await persist(lambda: self._engine.commit(beneath.open_children, hop)):
                await asyncio.Future()  # the last of them to end moves it, to a new worker
            return ending
        async with nullcontext() if hop.consent.committed else self._queues.turn(config, hop.agent):
            return await sender.send()

    def _time(self, hops: Hops, sender: Sender, clock: Clock) -> tuple[Reading, Stopped]:
        stored = current(hops, followed := sender.hop)
        if stored.epoch != followed.epoch:  # it was overtaken while this replica was cut off
            return Reading(stands=True), []
        stored, due_ns = beneath.show_next(hops, stored, self._registry.current)
        reading = clock.read(hops, stored, followed, stalled=sender.stalled, due_ns=due_ns)
        over = reading.over
        return reading, self._canceller.stop(hops, stored, GATEWAY, over) if over else []

    async def _screen_handoff(
        self, hop: Hop, outcome: TaskStatus, config: Snapshot
    ) -> Admit | None:
        with suppress(TrunklineError):  # a malformed offer is refused when the turn is settled
            if offer := _offered(hop, outcome, config):
                heir, input = conversations.principal_after(hop, offer), Input.of(str(offer.packet))
                request = Request(Kind.HANDOFF, heir, offer.to, config.effect_of(offer.to), input)
                return (await self._pipeline.screen(request, config)).admit
        return None

    async def _settle_when_free(self, turn: _Turn) -> Stopped:
        backoff, early = Backoff(), False
        while True:
            try:
                settle = partial(self._settle, turn=turn, early=early)
                synced, quick = not turn.ends_a_read, turn.is_quick_to_settle
                return await self._engine.transact(settle, synced=synced, quick=quick)
            except _ChangeUnderway:
                early = True
            except Unavailable:
                pass
            await backoff.wait()

    def _settle(self, hops: Hops, turn: _Turn, *, early: bool) -> Stopped:
        """Store what the agent did, unless the task was cancelled or taken over meanwhile."""
        stored, called_on = resume(hops, turn.followed)
        if stored.epoch != turn.followed.epoch:
            return []
        hop = _caught_up(stored, turn)
        if guard := turn.guard:
            hop = with_verdicts(hop, guard.check.verdicts)
            if guard.refusal:
                audit(hops.db, hop.principal, "result", guard.refusal, hop.skill, hop.id)
        if called_on and (waiting := beneath.put_off(hops, hop, turn.outcome, turn.config)):
            record(hops, waiting)
            return []
        relaying = turn.outcome.state == tasks.INPUT_REQUIRED and outcomes.is_relaying(hop)
        hop = self._go_on(hops, _with_outcome(hop, turn.outcome), turn)
        if relaying:
            hop = outcomes.continued(hops, hop)
        leaves_children = called_on and not hop.is_open_as(stored)
        if leaves_children and underway_beneath(hops, hop):
            raise _ChangeUnderway
        if hop.ended:
            conclude(hops, hop)
        stopped = self._canceller.stop_beneath(hops, hop) if leaves_children else []
        if hop.ended and (leaves_children or hop.consent.committed or hop.consent.approval_id):
            hop = account_for_changes(hops, hop, early=early)
        record(hops, outcomes.report(hops, hop, turn.config))
        return stopped

    def _go_on(self, hops: Hops, hop: Hop, turn: _Turn) -> Hop:
        """Act on a question, a handoff, a result or a refusal."""
        offer = None
        try:
            if hop.waiting:
                return on_agent_paused(hops, hop, turn.config, self._credentials)
            if offer := _offered(hop, hop.task.status, turn.config):
                return self._hand_off(hops, hop := conversations.without_offer(hop), offer, turn)
            if hop.task.status.state == tasks.COMPLETED:
                check_result(hop)
            elif denial := _own_denial(hop):
                audit(hops.db, hop.principal, "call", denial, hop.skill, hop.id)
        except TrunklineError as refusal:
            hop = hop.ended_by(refusal)
            if isinstance(refusal, Breach):
                del hop.task.artifacts[:]
            action = "handoff" if offer else "result"
            audit(hops.db, hop.principal, action, refusal, hop.skill, hop.id)
        return hop

    def _hand_off(self, hops: Hops, hop: Hop, offer: Handoff, turn: _Turn) -> Hop:
        """The next owner passes the same stages as any call."""
        assert turn.admit_heir
        self._credentials.check_in_service(hop.agent)
        conversations.check_handoff(hops, hop, offer, turn.config)
        heir, refusal = turn.admit_heir(hops, conversations.transfer(hop, offer), hop)
        if refusal:
            raise refusal
        conversations.take_over(hops, heir)
        audit(hops.db, heir.principal, "handoff", heir.permit.rule, heir.skill, heir.id)
        return heir


def _is_at_a_tool_server(hop: Hop, config: Snapshot) -> bool:
    return hop.agent in config.agents and config.agents[hop.agent].entry.is_tool_server


def _offered(hop: Hop, outcome: TaskStatus, config: Snapshot) -> Handoff | None:
    """A tool's result is only data, whatever its keys."""
    if _is_at_a_tool_server(hop, config):
        return None
    return conversations.offered(outcome, hop.task.artifacts)


def _caught_up(stored: Hop, turn: _Turn) -> Hop:
    """The stored hop, brought up to what its worker has seen. Its time is by our own clock."""
    followed, task = turn.followed, copy(stored.task)
    if stored is not followed:
        del task.artifacts[:]
        task.artifacts.extend(followed.task.artifacts)
        task.metadata.MergeFrom(followed.task.metadata)
    state = DeliveryState.DELIVERED
    tool_call = followed.content.tool_call if turn.outcome.state in tasks.WAITING else None
    return replace(
        stored,
        content=replace(stored.content, task=task, outbox=None, tool_call=tool_call),
        delivery=replace(followed.delivery, state=state, seconds_left=turn.seconds_left),
        consent=replace(stored.consent, in_saga=False),
    )


def _with_outcome(hop: Hop, outcome: TaskStatus) -> Hop:
    said = outcome.message if outcome.HasField("message") else None
    tasks.set_status(hop.task, tasks.status(outcome.state, said))  # `_caught_up` copied it
    if hop.beneath.put_off or hop.beneath.showing:
        hop = beneath.released(hop)
    return hop.in_state(DeliveryState.SIGNING_IN) if outcome.state == tasks.AUTH_REQUIRED else hop


def _own_denial(hop: Hop) -> Denied | None:
    """A service decides again on fields that we never saw. Its rule's name is its own word."""
    if not isinstance(tasks.error_of(hop.task), Denied):
        return None
    said = hop.task.status.message.metadata.fields
    rule = said[RULE].string_value if RULE in said else ""
    return Denied("", rule="".join(filter(str.isprintable, rule[:_LONGEST_RULE])))
