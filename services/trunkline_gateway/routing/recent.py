"""The end of a conversation, as the next message finds it. It is read from the hops alone."""

import time
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import sqlalchemy as sa

from trunkline.routing.conversation import InHand
from trunkline.storage.prepared import Prepared
from trunkline_gateway.callers import Caller
from trunkline_gateway.conversations import Owner, owner_of
from trunkline_gateway.hops import HOPS, WAITS_AT_AN_AGENT, Hop, Hops, column, from_the_end
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.a2a.tasks import AUTH_REQUIRED, answer_of, approval_of
from trunkline_protocols.extension import OWNER

MOST_TASKS, MOST_WAITING = 30, 10
"""How far back it is read. An older task is still found by its id."""
_REPLY = 2000

_OUTLINE = sa.select(column.id, column.agent, column.admitted, column.blank, column.approval_id)
_LATEST = Prepared(from_the_end(_OUTLINE, MOST_TASKS))
_WAITING = Prepared(from_the_end(HOPS.select_briefs.where(WAITS_AT_AN_AGENT), MOST_WAITING))
_BRIEF = Prepared(HOPS.select_briefs.where(column.id == sa.bindparam("task")))


class Awaited(Enum):
    """What a waiting task needs before it can go on."""

    ANSWER = auto()
    """To a question that code has put, and that takes whatever comes next for its answer."""
    NEXT_TURN = auto()
    """An agent without the kit has asked. It reads the words, and may get any."""
    CONSENT = auto()
    APPROVER = auto()
    SIGN_IN = auto()
    STAFF = auto()


def awaited(hop: Hop, config: Snapshot) -> Awaited:
    if hop.queue:
        return Awaited.STAFF
    if hop.consent.approval_id and (approval := approval_of(hop.task)):
        return Awaited.CONSENT if approval.approver == OWNER else Awaited.APPROVER
    if hop.task.status.state == AUTH_REQUIRED:
        return Awaited.SIGN_IN
    reads_words = reads_for_itself(hop.agent, config) and not hop.beneath.showing
    return Awaited.NEXT_TURN if reads_words else Awaited.ANSWER


def reads_for_itself(agent: str, config: Snapshot) -> bool:
    member = config.members.get(agent)
    return bool(member and not (member.kit or member.is_tool_server))


@dataclass(frozen=True)
class Recent:
    """One user's latest tasks in one context, of those that their door leads to."""

    owner: Owner | None = None
    last: Hop | None = None
    """The task that they last spoke to. The gateway may have answered or refused it itself."""
    in_hand: Hop | None = None
    """The last that an agent or a queue took."""
    aside: Hop | None = None
    """The last that came after the question which is in hand, and so did not answer it."""
    waiting: tuple[Hop, ...] = ()
    """Latest first, without the gateway's own questions."""
    agents: tuple[str, ...] = ()
    """Who took each task, latest first."""
    approved: str = ""
    """The latest task that has shown an approval."""

    @property
    def unsure(self) -> Hop | None:
        """The gateway's own question, if that is the last thing that they saw."""
        return self.last if self.last and self.last.waiting and not self.last.skill else None

    def for_the_router(self, config: Snapshot) -> InHand | None:
        hop = self.in_hand
        if hop is None or hop.agent not in config.members:
            return None
        return InHand(
            skill=hop.skill,
            kit=hop.agent in config.runs_what_is_named,
            reply=text_of(answer_of(hop.task))[-_REPLY:],
            waits=hop.waiting,
            seconds=max(0, time.time_ns() - max(hop.status_ns, hop.heard_ns)) / 1e9,
            earlier=tuple(each for each in dict.fromkeys(self.agents) if each != hop.agent),
        )


def read_recent(hops: Hops, caller: Caller, context_id: str) -> Recent:
    """Its cost does not depend on the conversation's length."""
    owner = owner_of(hops, caller.owner, context_id)
    if owner and not (caller.config.is_listed(owner.agent) and owner.is_behind(caller.door)):
        owner = None
    # A client that came by an earlier owner's URL goes on using it after a handoff.
    behind_the_door = {caller.door, owner.agent if owner else caller.door}
    this = {"owner": caller.owner, "context_id": context_id}
    waiting = {hop.id: hop for hop in map(HOPS.from_row, _WAITING(hops.db, **this))}

    @cache
    def brief(task_id: str) -> Hop:
        return waiting.get(task_id) or HOPS.from_row(_BRIEF(hops.db, task=task_id)[0])

    rows = [row for row in _LATEST(hops.db, **this) if not row[3]]
    taken = [
        (task_id, agent, approval_id)
        for task_id, agent, admitted, _, approval_id in rows
        if admitted and (not caller.door or agent in behind_the_door)
    ]
    last = brief(rows[0][0]) if rows else None
    if last and any(not skill.startswith(caller.door) for skill in last.content.choices):
        last = None  # the gateway asked that at another door
    if owner and owner.task_id not in waiting and (began := brief(owner.task_id)).waiting:
        waiting[began.id] = began
    in_hand = brief(taken[0][0]) if taken else None
    aside = last if last is not in_hand else None
    if last and last is in_hand and last.waiting and last.heard_ns > last.status_ns and rows[1:]:
        aside = brief(rows[1][0])  # the user has come back from it
    return Recent(
        owner=owner,
        last=last,
        in_hand=in_hand,
        aside=aside,
        waiting=tuple(h for h in waiting.values() if not caller.door or h.agent in behind_the_door),
        agents=tuple(agent for _, agent, _ in taken),
        approved=next((task_id for task_id, _, approval_id in taken if approval_id), ""),
    )
