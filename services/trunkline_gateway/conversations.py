"""Who owns a conversation. In a handoff the user's same task goes on under its next owner."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.config.values import QUEUE
from trunkline.storage import upsert
from trunkline.storage.columns import AsJson
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Beneath, Consent, Leg, Route
from trunkline_gateway.hops import HOPS, Hop, Hops, new_handle
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a import Artifact, Role, TaskStatus
from trunkline_protocols.a2a.parts import agent_message, copy, named_part, text_of
from trunkline_protocols.a2a.tasks import COMPLETED, INPUT_REQUIRED, WORKING, status
from trunkline_protocols.errors import Conflict, Denied, Invalid
from trunkline_protocols.extension import HANDOFF, Handoff, Packet

STAFF = "staff"
"""In the metadata of what a person in a queue wrote: the queue. Its user is not told who."""

CONVERSATIONS = sa.Table(
    "conversations",
    HOPS.metadata,
    sa.Column("principal", sa.Text, primary_key=True),
    sa.Column("context_id", sa.Text, primary_key=True),
    sa.Column("skill", sa.Text, nullable=False),
    sa.Column("task_id", sa.Text, nullable=False),
    sa.Column("agents", AsJson(tuple[str, ...]), nullable=False),
)


@dataclass(frozen=True)
class Owner:
    """The agent or queue that has a conversation."""

    skill: str
    task_id: str
    """The task in which it took over."""
    agents: tuple[str, ...]
    """Each that has had the conversation, ending with this one."""

    @property
    def agent(self) -> str:
        return self.agents[-1]

    def is_behind(self, door: str) -> bool:
        """A queue that the user asked for came by way of no agent, and is behind every door."""
        was_asked_for = self.agents == (self.skill,) and self.skill.startswith(QUEUE)
        return was_asked_for or door in ("", *self.agents)


def owner_of(hops: Hops, principal: str, context_id: str) -> Owner | None:
    """The conversation stays locked until the transaction ends."""
    hops.exclusive(f"conversation {principal} {context_id}")
    c = CONVERSATIONS.c
    query = sa.select(c.skill, c.task_id, c.agents).where(_this(principal, context_id))
    row = hops.db.execute(query).first()
    if row is None or (row.skill.startswith(QUEUE) and hops.get(row.task_id, lock=False).ended):
        return None  # people keep a conversation only until they close its task
    return Owner(*row)


def take_over(hops: Hops, hop: Hop) -> None:
    before = owner_of(hops, hop.owner, hop.task.context_id)
    earlier = [*(before.agents if before and hop.legs else ()), *hop.agents]
    agents = (*dict.fromkeys(agent for agent in earlier if agent != hop.agent), hop.agent)
    key = {"principal": hop.owner, "context_id": hop.task.context_id}
    upsert(hops.db, CONVERSATIONS, key | {"skill": hop.skill, "task_id": hop.id, "agents": agents})


def owner_for(hops: Hops, caller: Caller, context_id: str) -> Owner | None:
    return owner_of(hops, *_key(caller, context_id))


def release(hops: Hops, caller: Caller, context_id: str) -> None:
    if owner := owner_for(hops, caller, context_id):
        if caller.parent and caller.agent != owner.agent:
            raise Denied(f"{caller.agent} does not own the conversation", rule="handoff.owner")
        hops.db.execute(CONVERSATIONS.delete().where(_this(*_key(caller, context_id))))
        audit(hops.db, caller.principal, "release", "owner", owner.skill, owner.task_id)


def _key(caller: Caller, context_id: str) -> tuple[str, str]:
    """An agent means the conversation that it is serving."""
    parent = caller.parent
    key = (parent.owner, parent.task.context_id) if parent else (caller.owner, context_id)
    if not (key[1] and key[1].isprintable()):
        raise Invalid("name the conversation with ?contextId=")
    return key


def _this(principal: str, context_id: str) -> sa.ColumnElement[bool]:
    return (CONVERSATIONS.c.principal == principal) & (CONVERSATIONS.c.context_id == context_id)


_READ = 2000
"""How much of each message a condition reads, which bounds what its pattern can cost."""


def offered(outcome: TaskStatus, artifacts: Sequence[Artifact]) -> Handoff | None:
    if outcome.state != COMPLETED:
        return None
    found = named_part(outcome.message, HANDOFF, Handoff)
    return found or (named_part(artifacts[-1], HANDOFF, Handoff) if artifacts else None)


def without_offer(hop: Hop) -> Hop:
    """An offer that came as an artifact would be taken for the next owner's result."""
    if named_part(hop.task.status.message, HANDOFF, Handoff):
        return hop
    del (task := copy(hop.task)).artifacts[-1]
    return hop.with_task(task)


def check_handoff(hops: Hops, hop: Hop, offer: Handoff, config: Snapshot) -> None:
    if hop.lineage.path or hop.principal.kind != "user":
        why = f"{hop.agent} has no conversation to hand off: it was not called by a person"
        raise Denied(why, rule="handoff.owner")
    heir = offer.to.partition(".")[0]
    if heir in (*(leg.agent for leg in hop.legs if not leg.answered), hop.agent):
        why = f"a conversation cannot be handed straight back ({hop.call_path()} → {heir})"
        raise Denied(why, rule="handoff.back")
    said = [text_of(m)[:_READ] for m in hop.turns if m.role == Role.ROLE_USER]
    if not any(
        (rule.to, rule.when) == (offer.to, offer.when) and rule.is_borne_out_by(said)
        for rule in config.member(hop.agent).entry.handoffs
    ):
        why = f"no declared handoff of {hop.agent} to {offer.to} holds for {offer.when!r}"
        raise Denied(why, rule="handoff.declared")
    owner = owner_of(hops, hop.owner, hop.task.context_id)
    if owner and owner.agent not in (hop.agent, heir) and config.is_listed(owner.agent):
        why = f"{hop.agent} cannot hand off a conversation that {owner.agent} owns"
        raise Conflict(why, rule="handoff.owner")
    if not offer.to.startswith(QUEUE):
        user = hop.principal.model_copy(update={"chain": ()})
        if not config.owner_of(offer.to).is_open_to(user, offer.to):
            why = f"{user.subject} may not use {offer.to}, so it cannot own the conversation"
            raise Denied(why, rule="handoff.user")


def principal_after(hop: Hop, offer: Handoff) -> Principal:
    heir = offer.to.partition(".")[0]
    chain = (*(each for each in hop.principal.chain if each != heir), hop.agent)
    return hop.principal.model_copy(update={"chain": chain})


def transfer(hop: Hop, offer: Handoff) -> Hop:
    """The hop as its next owner has it, with a new handle."""
    heir, task = offer.to.partition(".")[0], copy(hop.task)
    for metadata in [each.metadata for each in task.history] + [a.metadata for a in task.artifacts]:
        if STAFF in metadata:  # no agent's words may pass for a person's
            del metadata[STAFF]
    permit = replace(
        hop.permit, handle=new_handle(hop.id), agent=heir, rule=offer.when, verdicts=()
    )
    return replace(
        hop,
        principal=principal_after(hop, offer),
        route=Route(skill=offer.to, stage="handoff", begins_at=hop.route.begins_at),
        legs=(*hop.legs, Leg(agent=hop.agent, summary=hop.summary(), ended_ns=time.time_ns())),
        permit=permit,
        consent=Consent(),
        beneath=Beneath(to_report=hop.beneath.to_report, withdrew=hop.beneath.withdrew),
        delivery=replace(
            hop.delivery, agent_version="", upstream_id="", upstream_context="", activated=None
        ),
        content=replace(hop.content, task=task, handoff=offer),
    ).with_status(status(WORKING))


def handed_over_by_the_gateway(hop: Hop) -> Hop:
    """A task in the queue that its user asked for. Like any there, it has a leg and a packet."""
    # It has no facts, since no agent has confirmed what the user wants a person for.
    packet = Packet(
        goal="Help the user, who asked for a person", ask="Read the conversation, and answer"
    )
    leg = Leg(agent="", summary=hop.summary() | {"skill": "gateway"}, ended_ns=time.time_ns())
    handoff = Handoff(to=hop.skill, when="the user asked for a person", packet=packet)
    return replace(hop, legs=(leg,), content=replace(hop.content, handoff=handoff))


def in_queue(hop: Hop) -> Hop:
    text = f"A person in {hop.queue} will answer here. You can add to this while you wait."
    return hop.with_status(status(INPUT_REQUIRED, agent_message(text, {"queue": hop.queue})))
