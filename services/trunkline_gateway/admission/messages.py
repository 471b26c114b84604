"""A message's way into the pipeline and out of it: as a new task, or as the answer on one."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from trunkline.api.verdicts import GuardrailVerdict
from trunkline.dialogue.choices import gives_up
from trunkline.dialogue.consent import STOPPED
from trunkline.tasks.engine import TaskEngine
from trunkline.tasks.records import reused
from trunkline.telemetry import tracing
from trunkline_gateway.admission.authorize import Repeat
from trunkline_gateway.admission.limits import history_bytes
from trunkline_gateway.admission.project import bare, holding
from trunkline_gateway.admission.request import Input, Kind, Request, Ruling
from trunkline_gateway.approvals import beneath
from trunkline_gateway.approvals.decisions import is_stale, on_owner_reply, replies_to_another
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.check import with_verdicts
from trunkline_gateway.hop_parts import NOTHING_HELD, Content, Delivery, Lineage, Permit, Route
from trunkline_gateway.hops import Hop, Hops, current, mark_heard, new_handle, record
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.routing import arguments
from trunkline_gateway.routing.clarify import (
    answered_by_us,
    asking_for_an_argument,
    asking_which,
    chooses,
    within_held_limits,
)
from trunkline_gateway.routing.incoming import Placement, as_a_new_request
from trunkline_gateway.routing.router import Router
from trunkline_gateway.routing.turns import place
from trunkline_gateway.stamps import note_reply
from trunkline_protocols.a2a import Message, SendMessageRequest, Task
from trunkline_protocols.a2a.parts import copy, derived_id, new_id, text_of
from trunkline_protocols.a2a.tasks import add_turn
from trunkline_protocols.errors import Busy, Conflict, Denied, Refused, TooLarge, TrunklineError
from trunkline_protocols.extension import IN_REPLY_TO

_BRIEF_BYTES, _BRIEF_ANSWERS = 1024, 1000


class Admit(Protocol):
    """A function that runs the stages on a hop, for a request that has been screened."""

    def __call__(self, hops: Hops, hop: Hop, parent: Hop | None = None) -> Ruling: ...


@dataclass(frozen=True)
class Arrival:
    """A message that has been routed, and the request that it comes to."""

    caller: Caller
    message: Message
    placed: Placement
    request: Request
    choice: Input | None = None
    """The message itself, if it only picks a skill for the request that the gateway was holding."""
    by_way_of: "Showing | None" = None
    """Where it was sent, if that was to a task which shows this one's question."""
    verdicts: Sequence[GuardrailVerdict] = ()
    blocked: TrunklineError | None = None
    """A guardrail's refusal. Nothing is then left of what the message said."""
    question: str = ""
    """For an argument that its tool still lacks."""
    history: Sequence[Message] = ()
    """What its agent's guardrails have left of the history of a task that was held as unsure."""

    @property
    def route(self) -> Route:
        return self.placed.route

    @property
    def waiting(self) -> Hop | None:
        """The task that it is for, as that was when the message came."""
        return self.placed.task

    @property
    def approval_id(self) -> str | None:
        """The approval that it may answer. An agent's "yes" approves nothing."""
        asking = self.waiting if self.caller.principal.direct and not self.placed.returns else None
        return asking.consent.approval_id if asking and asking.waiting else None


@dataclass(frozen=True)
class Showing:
    """A message as it came, to a task that shows the question of one beneath it."""

    caller: Caller
    message: Message
    line: tuple[Hop, ...]
    """That task, and each between it and the one that asks, as they were then."""


async def route(
    engine: TaskEngine[Hop], router: Router, caller: Caller, sent: SendMessageRequest
) -> Arrival:
    message, principal, kind, choice = sent.message, caller.principal, Kind.CALL, None
    placed = await place(engine, router, caller, message)
    found, waiting = placed.route, placed.task
    if waiting and waiting.beneath.showing and not placed.returns:
        return await _route_beneath(engine, router, caller, sent, waiting)
    if waiting:
        principal = principal.model_copy(update={"chain": waiting.principal.chain})
    if waiting and waiting.route.skill:
        kind = Kind.ANSWER
    if kind is Kind.CALL or placed.guessed:
        sent = _with_message(sent, as_a_new_request(message))
    if kind is Kind.CALL and waiting and (held := waiting.content.outbox):
        choice = Input(sent) if chooses(message, found, waiting.content.choices) else None
        sent = held if choice else within_held_limits(sent, held)
    target, in_person = found.skill or "", caller.principal.in_person
    effect = caller.config.effect_of(target)
    request = Request(kind, principal, target, effect, Input(sent), in_person, placed.guessed)
    arrival = Arrival(caller, message, placed, request, choice)
    is_for_a_tool = target.partition(".")[0] in caller.config.tool_servers
    return await _with_arguments(arrival) if is_for_a_tool else arrival


async def _with_arguments(arrival: Arrival) -> Arrival:
    """Words to a tool become its arguments, or a question. A write is then a guess."""
    request, waiting, config = arrival.request, arrival.waiting, arrival.caller.config
    member, sent = config.members.get(request.target.partition(".")[0]), request.input.stored_form
    is_answer = request.kind is Kind.ANSWER
    held = waiting.content.outbox if is_answer and waiting and not waiting.admitted else None
    if arrival.placed.returns or not (held if is_answer else arguments.is_in_words(sent.message)):
        return arrival
    request, question, sent = replace(request, kind=Kind.CALL), "", held or sent
    if member and member.is_open_to(request.principal, request.target):  # or it will be refused
        answer = as_a_new_request(arrival.message) if held else None
        tool = member.skills[request.target]
        sent, question = await asyncio.to_thread(arguments.fill, tool, sent, answer)
    route = arrival.route.model_copy(update={"unconfirmed": True})
    return replace(
        arrival,
        placed=replace(arrival.placed, route=route),
        request=replace(request, input=Input(sent)),
        choice=Input(SendMessageRequest(message=arrival.message)) if held else arrival.choice,
        question=question,
    )


def _with_message(sent: SendMessageRequest, message: Message) -> SendMessageRequest:
    if message is not sent.message:
        (sent := copy(sent)).message.CopyFrom(message)
    return sent


async def _route_beneath(
    engine: TaskEngine[Hop], router: Router, caller: Caller, sent: SendMessageRequest, above: Hop
) -> Arrival:
    """An answer is admitted for the child that asked, as if the agent between had passed it on."""
    message = (passed_on := copy(sent)).message
    message.task_id, message.context_id = above.beneath.showing, ""
    message.message_id = derived_id(above.id, message.message_id)
    message.metadata.fields.pop(IN_REPLY_TO, None)
    arrival = await route(engine, router, replace(caller, parent=above, door=""), passed_on)
    between = arrival.by_way_of.line if arrival.by_way_of else ()
    return replace(arrival, by_way_of=Showing(caller, sent.message, (above, *between)))


def admit_and_record(hops: Hops, arrival: Arrival, admit: Admit) -> str:
    """A message is checked, paid for and stored, or none of these. Gives the id of its task."""
    came = arrival.by_way_of or arrival
    caller, message = came.caller, came.message
    if first := hops.received(caller.owner, message):
        is_anywhere = not first.agent or first.route.stage == "person"
        if caller.door and not is_anywhere and caller.door not in first.agents:
            raise reused(message)
        return first.id
    if arrival.by_way_of:
        _answer_beneath(hops, arrival, arrival.by_way_of, admit)
        task_id = arrival.by_way_of.line[0].id
    else:
        task_id = _take(hops, arrival, admit)
    if arrival.waiting:  # even if that changed nothing, its question is now the last one shown
        mark_heard(hops, task_id)
        if task_id in hops.moved or task_id in hops.restated:
            asking = arrival.by_way_of.line[0] if arrival.by_way_of else arrival.waiting
            note_reply(hops, asking, message)
    return task_id


def _take(hops: Hops, arrival: Arrival, admit: Admit) -> str:
    if arrival.waiting and arrival.request.kind is Kind.ANSWER:
        hop = current(hops, arrival.waiting)
        if arrival.placed.returns:
            hops.receive(hop.owner, arrival.message.message_id, hop.id)
        else:
            _answer(hops, hop, arrival, admit)
        return hop.id
    try:
        return _open(hops, arrival, admit)
    except Repeat as repeat:
        return repeat.first.id


def _open(hops: Hops, arrival: Arrival, admit: Admit) -> str:
    caller = arrival.caller
    parent = caller.parent and current(hops, caller.parent)
    if unsure := arrival.waiting:
        if unsure.skill and _is_late(hops, current(hops, unsure), arrival):
            return unsure.id
        hop = _clarified(current(hops, unsure), unsure.epoch, arrival, parent)
    else:
        hop = _new_hop(arrival, parent)
    hop = with_verdicts(hop, arrival.verdicts)
    refusal: TrunklineError | None
    try:
        hop = holding(hop, arrival.message, caller)
        if arrival.blocked:
            agent = arrival.request.target.partition(".")[0]
            hop, refusal = replace(hop, permit=replace(hop.permit, agent=agent)), arrival.blocked
        elif unsure and _gives_up(unsure, arrival):
            hop, refusal = replace(hop, route=unsure.route), Refused(STOPPED)
        elif arrival.question:
            held = arrival.request.input.stored_form
            hop, refusal = asking_for_an_argument(hop, held, arrival.question), None
        elif arrival.request.target:
            hop, refusal = admit(hops, hop, parent)
        elif arrival.route.is_unsure:
            held = bare(arrival.request.input.stored_form)
            hop, refusal = asking_which(hop, held, caller.config, arrival.placed.words), None
        else:
            hop, refusal = answered_by_us(hop, arrival.placed.words), None
    except TrunklineError as error:
        refusal = error
    if isinstance(refusal, Busy):
        raise refusal  # nothing is stored, so the same message can be sent again
    hops.receive(hop.owner, arrival.message.message_id, hop.id)
    record(hops, hop.ended_by(refusal) if refusal else hop)
    if refusal or hop.admitted:  # last, as all replicas wait for the log until we commit
        skill = hop.skill if hop.agent else ""
        audit(hops.db, hop.principal, "call", refusal or hop.permit.rule, skill, hop.id)
    return hop.id


def _gives_up(asking: Hop, arrival: Arrival) -> bool:
    chose_a_skill = arrival.route.stage == "question" and not asking.skill
    return not chose_a_skill and gives_up(text_of(arrival.message))


def _answer(hops: Hops, hop: Hop, arrival: Arrival, admit: Admit) -> None:
    """An answer to any question but the one that is showing changes nothing."""
    caller, message = arrival.caller, arrival.message
    above = None if arrival.by_way_of else caller.parent
    if above and hop.id in hops.brief(above.id).beneath.answered:
        if not hop.waiting:
            beneath.heard_of(hops, hop.id)
        return  # its user is answering it, and may have done so already
    if hop.beneath.showing or (hop.consent.approval_id and not caller.principal.direct):
        return
    hop.check_takes(message)
    asks_otherwise = hop.consent.approval_id != arrival.approval_id
    if asks_otherwise or hop.skill != arrival.request.target or _is_late(hops, hop, arrival):
        return
    legs = tuple(leg.model_copy(update={"answered": True}) for leg in hop.legs)
    hop = replace(hop.with_turn(message), principal=arrival.request.principal, legs=legs)
    hop = with_verdicts(hop, arrival.verdicts)
    hops.receive(hop.owner, message.message_id, hop.id)
    if arrival.placed.ends:
        record(hops, hop.ended_by(Refused(STOPPED)))
        return
    if hop.consent.approval_id:
        if not on_owner_reply(hops, hop, message, caller.principal, admit):
            _check_history(hop, caller.config)  # a yes or a no is always taken
        return
    _check_history(hop, caller.config)
    hop, refusal = admit(hops, holding(hop, message, caller))
    if refusal:
        raise refusal  # and the question stays open
    record(hops, beneath.resumed(hop))
    audit(hops.db, hop.principal, "answer", hop.permit.rule, hop.skill, hop.id)


def _is_late(hops: Hops, hop: Hop, arrival: Arrival) -> bool:
    """A guess is for the question that we saw, whichever its client was showing."""
    if arrival.waiting and arrival.placed.guessed:
        return not hop.queue and hop.status_ns != arrival.waiting.status_ns
    return is_stale(hops, hop, arrival.message)


def _answer_beneath(hops: Hops, arrival: Arrival, came: Showing, admit: Admit) -> None:
    """It counts only if each task on the way still shows what it did when the message came."""
    assert arrival.waiting
    seen, message = (*came.line, arrival.waiting), came.message
    *line, asker = now = [current(hops, hop) for hop in seen]
    line[0].check_takes(message)
    moved_on = [hop.status_ns for hop in now] != [hop.status_ns for hop in seen]
    if moved_on or replies_to_another(line[0], message):
        return
    _take(hops, arrival, admit)
    if asker.id in hops.moved:
        hops.receive(came.caller.owner, message.message_id, line[0].id)
        for hop in reversed(line):
            beneath.answered(hops, hop, message)


def _new_hop(arrival: Arrival, parent: Hop | None) -> Hop:
    caller, task_id = arrival.caller, new_id()
    if (
        parent
        and caller.parent
        and (parent.beneath.put_off or not parent.is_open_as(caller.parent))
    ):
        raise Denied("the request that this call is for has ended", rule="parent.ended")
    own_account = caller.principal.id if caller.principal.kind == "agent" else task_id
    task = Task(id=task_id, context_id=arrival.message.context_id or new_id())
    add_turn(task, arrival.message)
    return Hop(
        owner=caller.owner,
        principal=caller.principal,
        route=arrival.route,
        heard_ns=time.time_ns(),
        lineage=Lineage(
            path=(*parent.lineage.path, parent.id) if parent else (),
            root_id=parent.root_id if parent else task_id,
            parent_id=parent.id if parent else None,
            account=parent.lineage.account if parent else own_account,
            started_ns=time.time_ns(),
            traceparent=tracing.child_of(caller.traceparent),
            caused_by=caller.traceparent,
        ),
        permit=Permit(handle=new_handle(task_id)),
        delivery=Delivery(seconds_left=caller.config.fleet.budget.deadline_seconds),
        content=Content(task=task, held=parent.content.held if parent else NOTHING_HELD),
    )


def _clarified(hop: Hop, seen_epoch: int, arrival: Arrival, parent: Hop | None) -> Hop:
    """Unless its user chose a skill for the request that was held, that request is abandoned."""
    hop.check_takes(arrival.message)
    if hop.epoch != seen_epoch:
        raise Conflict(f"task {hop.id} has just been answered by another message")
    hop = hop.with_turn(arrival.message)
    for kept, masked in zip(hop.task.history, arrival.history, strict=False):
        kept.CopyFrom(masked)
    _check_history(hop, arrival.caller.config)
    begins_at, held = hop.route.begins_at, hop.content.held
    if not arrival.choice:
        begins_at, held = len(hop.task.history) - 1, parent.content.held if parent else NOTHING_HELD
    return replace(
        hop,
        principal=arrival.request.principal,
        route=arrival.route.model_copy(update={"begins_at": begins_at}),
        content=replace(hop.content, held=held),
    )


def _check_history(hop: Hop, config: Snapshot) -> None:
    """The request is not counted. Past the limit, a question can still be answered briefly."""
    _, *since = hop.task.history
    brief = since[-1].ByteSize() <= _BRIEF_BYTES and len(since) <= _BRIEF_ANSWERS
    if brief and not hop.consent.approval_id:  # which is shown again each time, and may be large
        return
    if sum(message.ByteSize() for message in since) > (most := history_bytes(config, hop.skill)):
        setting = "limits.history_bytes"
        raise TooLarge(
            f"over the limit of {most} bytes of questions and answers in one task "
            f"({setting} in trunkline.yaml); answer more briefly, or cancel it and ask again",
            rule=setting,
        )
