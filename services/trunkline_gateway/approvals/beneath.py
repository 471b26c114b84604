"""Bringing a child's question to the user, past an agent that has no code to relay it.

A kit agent pauses with its child's question. For any other, the gateway makes that question the
status of the agent's own task, and leaves the agent's call open. If the agent ends its turn first,
that ending is put off until its children have ended.
"""

import time
from dataclasses import replace
from typing import Any

from trunkline_gateway import sign_in_links
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_gateway.approvals.waiting import is_later, question
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column, current, record
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a import Message, TaskStatus
from trunkline_protocols.a2a.parts import agent_message, copy
from trunkline_protocols.a2a.tasks import COMPLETED, ENDED, WORKING, awaits_sign_in, status

OWN_ANSWER_SECONDS = 3.0
"""How long an agent at work has to answer its child's question, or to ask it in its own words."""
PASS_ON_SECONDS = 30.0
"""How long an agent that has asked, and been answered, has to pass that answer on."""


def pass_up(hops: Hops, changed: Hop, config: Snapshot) -> None:
    """Keep a hop's parent in step with it, in the transaction that changed its status."""
    if changed.ended and (changed.beneath.showing or changed.beneath.put_off):
        record(hops, released(hops.get(changed.id)))
        return
    if not (parent_id := changed.lineage.parent_id) or (changed.version == 1 and changed.working):
        return
    parent = hops.brief(parent_id)
    concerned = changed.waiting or parent.beneath.showing or parent.beneath.put_off
    if not (concerned and _is_ours_to_show(parent, config)):
        return
    parent, due_ns = show_next(hops, current(hops, parent), config)
    if due_ns or (parent.beneath.put_off and not open_children(hops, parent)):
        _save(hops, parent)  # which wakes its worker


def show_next(hops: Hops, hop: Hop, config: Snapshot) -> tuple[Hop, int | None]:
    """Show the question that is due, if any. Also gives when one that is not yet will be."""
    if not _is_ours_to_show(hop, config):
        return hop, None
    shown, due_ns = _with_next(hops, hop)
    return (hop if shown is hop else _save(hops, shown)), due_ns


def put_off(hops: Hops, hop: Hop, ending: TaskStatus, config: Snapshot) -> Hop | None:
    """The hop as it waits for its children, or None if its agent's turn can end now."""
    if not _is_ours_to_show(hop, config):
        return None
    children, state = open_children(hops, hop), hop.beneath
    with_the_user = any(child.id in (state.showing, *state.answered) for child in children)
    unasked = ending.state in ENDED and any(child.waiting for child in children)
    needed = ending.state == COMPLETED or unasked  # one that pauses asks in its own words
    if not (children and (needed or with_the_user or state.put_off)):
        return None
    to_report = _with(state.to_report, *(child.id for child in children))
    hop = _noting(replace(hop, takeovers=0), put_off=ending, followed=False, to_report=to_report)
    if not state.showing:
        hop = hop.with_status(_at_work(hop, children))
    return _with_next(hops, hop)[0]


def released(hop: Hop) -> Hop:
    """The hop with a status of its own again."""
    return _noting(hop, showing="", followed=False, put_off=None)


def resumed(hop: Hop) -> Hop:
    """Its own agent is being answered, and may have that answer to pass on."""
    return _noting(hop, resumed_ns=time.time_ns())


def told_all(hop: Hop) -> Hop:
    """Its agent is being sent how its children ended."""
    state = hop.beneath
    return _noting(hop, heard=_with(state.heard, *state.answered, *state.to_report))


def answered(hops: Hops, hop: Hop, answer: Message) -> None:
    """The child that it is showing has taken this answer."""
    children = _with(hop.beneath.answered, hop.beneath.showing)
    _save(hops, _noting(hop.with_turn(answer), answered=children, showing_ns=0))


def heard_of(hops: Hops, child_id: str) -> None:
    """A child's caller has learnt of its end, so what that agent asks next is its own question."""
    if not (parent_id := hops.brief(child_id).lineage.parent_id):
        return
    parent = hops.brief(parent_id)
    if child_id in unheard(parent) and not (parent := current(hops, parent)).ended:
        hops.save(_noting(parent, heard=_with(parent.beneath.heard, child_id)), moved=False)


def unheard(hop: Hop) -> set[str]:
    """The children that its user has answered, and that its agent may think are still asking."""
    return {*hop.beneath.answered} - {*hop.beneath.heard}


def open_children(hops: Hops, hop: Hop) -> list[Hop]:
    """Those that can be waited for. Beneath an approved effect, only we may ask anything."""
    found = hops.briefs(column.root_id == hop.root_id, column.parent_id == hop.id, IS_OPEN)
    if not hop.consent.granted:
        return found
    return [child for child in found if not child.waiting or _is_for_a_person(hops, child)]


def _is_ours_to_show(hop: Hop, config: Snapshot) -> bool:
    if hop.ended or hop.beneath.showing or hop.beneath.put_off:
        return not hop.ended
    member = config.members.get(hop.agent)
    return hop.working and not (member and member.kit)


def _with_next(hops: Hops, hop: Hop) -> tuple[Hop, int | None]:
    """One question at a time: the one that is showing stays until its child stops asking."""
    children, state = open_children(hops, hop), hop.beneath
    asking = [child for child in children if child.waiting]
    asking.sort(key=lambda child: child.id != state.showing)
    due_ns: list[int] = []
    for child in asking:
        same = child.id == state.showing
        if same and child.status_ns == state.showing_ns:
            return hop, None
        if same or _is_for_a_person(hops, child) or (due := _due_ns(hop, child)) <= time.time_ns():
            return _showing(hops, _taken_down(hop), child, again=same), None
        due_ns.append(due)
    if state.showing:
        hop = _noting(_taken_down(hop), showing="", followed=False)
        hop = hop.with_status(_at_work(hop, children))
    return hop, min(due_ns, default=None)


def _due_ns(hop: Hop, child: Hop) -> int:
    state = hop.beneath
    if state.put_off or child.id in state.answered:
        return 0
    relayed = child.status_ns < state.resumed_ns
    seconds = PASS_ON_SECONDS if relayed else OWN_ANSWER_SECONDS
    seconds = min(seconds, hop.delivery.seconds_left / 4)  # the clocks above it are running
    return max(child.status_ns, state.resumed_ns) + int(seconds * 1e9)


def _approval_shown(hops: Hops, hop: Hop) -> ApprovalRecord | None:
    while hop.beneath.showing:
        hop = hops.brief(hop.beneath.showing)
    approval = store.last_of(hops, hop)
    return approval if approval and approval.state == "pending" else None


def _is_for_a_person(hops: Hops, child: Hop) -> bool:
    """It waits for an approval or a sign-in, which no agent can give."""
    return bool(_approval_shown(hops, child) or sign_in_links.shown_by(hops.db, child))


def _showing(hops: Hops, hop: Hop, child: Hop, *, again: bool) -> Hop:
    state, asked = hop.beneath, copy(child.task.status.message)
    approval, theirs = _approval_shown(hops, child), _is_for_a_person(hops, child)
    if approval and not again:  # others may have been answered while it waited its turn
        asked = question(approval, "", later=state.withdrew or is_later(hops, approval))
    return _noting(
        hop.with_status(status(child.task.status.state, asked)),
        showing=child.id,
        showing_ns=child.status_ns,
        followed=state.put_off is None,
        answered=_with(state.answered, child.id) if theirs else state.answered,
        to_report=_with(state.to_report, child.id),
    )


def _taken_down(hop: Hop) -> Hop:
    """An approval that closes has its own record of that."""
    asked = hop.task.status.message
    is_approval = any("approval" in part.data.struct_value.fields for part in asked.parts)
    is_question = hop.waiting and not (is_approval or awaits_sign_in(hop.task))
    return _noting(hop, withdrew=True) if is_question else hop


def _at_work(hop: Hop, children: list[Hop]) -> TaskStatus:
    awaited = [each for each in children if each.id in hop.beneath.to_report and each.agent]
    for child in awaited:
        if child.task.status.state == WORKING and child.task.status.HasField("message"):
            return status(WORKING, child.task.status.message)  # such as that it was approved
    agents = " and ".join(dict.fromkeys(child.agent for child in awaited))
    return status(WORKING, agent_message(f"Waiting for {agents}.") if agents else None)


def _save(hops: Hops, hop: Hop) -> Hop:
    """A move would cut off the call to an agent that is still at work."""
    return record(hops, hop) if hop.beneath.put_off else hops.restate(hop)


def _noting(hop: Hop, **changes: Any) -> Hop:
    return replace(hop, beneath=replace(hop.beneath, **changes))


def _with(ids: tuple[str, ...], *more: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*ids, *more)))
