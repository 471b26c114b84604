"""A message's transaction, which stores it as a new task or as the answer on one."""

import time
from typing import Protocol

from trunkline.dialogue.choices import gives_up
from trunkline.dialogue.consent import STOPPED
from trunkline.frozen import replace
from trunkline.tasks.repeats import reused
from trunkline.telemetry import tracing
from trunkline_gateway.admission.arrivals import Arrival, Showing
from trunkline_gateway.admission.authorize import Repeat
from trunkline_gateway.admission.limits import history_bytes
from trunkline_gateway.admission.lineage import has_lost_its_parent, lineage_of, parent_ended
from trunkline_gateway.admission.project import bare, holding
from trunkline_gateway.admission.request import Kind, Ruling
from trunkline_gateway.approvals import beneath
from trunkline_gateway.approvals.decisions import is_stale, on_owner_reply, replies_to_another
from trunkline_gateway.audit import audit
from trunkline_gateway.guardrails.check import with_verdicts
from trunkline_gateway.hop_parts import NOTHING_HELD, Content, Delivery, Permit
from trunkline_gateway.hops import Hop, Hops, current, mark_heard, new_handle, record
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.routing.clarify import (
    answered_by_us,
    asking_for_an_argument,
    asking_which,
)
from trunkline_gateway.stamps import note_reply
from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.parts import new_id, text_of
from trunkline_protocols.a2a.tasks import add_turn
from trunkline_protocols.errors import Busy, Conflict, Refused, TooLarge, TrunklineError

_BRIEF_BYTES, _BRIEF_ANSWERS = 1024, 1000


class Admit(Protocol):
    """A function that runs the stages on a hop, for a request that has been screened."""

    def __call__(self, hops: Hops, hop: Hop, parent: Hop | None = None) -> Ruling: ...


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
    if refusal or hop.admitted:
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
    if has_lost_its_parent(caller, parent) or (parent and parent.beneath.put_off):
        raise parent_ended()
    task = Task(id=task_id, context_id=arrival.message.context_id or new_id())
    add_turn(task, arrival.message)
    return Hop(
        owner=caller.owner,
        principal=caller.principal,
        route=arrival.route,
        heard_ns=time.time_ns(),
        lineage=lineage_of(task_id, caller, tracing.child_of(caller.traceparent)),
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
