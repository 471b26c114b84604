"""Hops: the gateway's record of each task. Ownership, budgets and traces all read it."""

import secrets
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVarTuple

import sqlalchemy as sa

from trunkline.auth.claims import HopClaims
from trunkline.auth.principal import Principal
from trunkline.config.values import QUEUE
from trunkline.frozen import replace
from trunkline.storage.columns import Nanoseconds
from trunkline.storage.prepared import Prepared
from trunkline.tasks.records import Records
from trunkline.tasks.tables import Record, TaskTables
from trunkline_gateway.hop_parts import (
    NOTHING_HELD,
    Beneath,
    Consent,
    Content,
    Delivery,
    DeliveryState,
    Held,
    Leg,
    Lineage,
    Permit,
    Route,
)
from trunkline_protocols.a2a import Message, Role, SendMessageRequest, protojson
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.a2a.tasks import error_status
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import SKILL_ID, EffectKind, Json


@dataclass(frozen=True, kw_only=True)
class Hop(Record):
    """One public task, with its place in a call tree. To change it, save a changed copy."""

    principal: Principal
    route: Route
    heard_ns: Nanoseconds = 0
    """When its caller last spoke to it. That is the order of a conversation's tasks."""
    legs: tuple[Leg, ...] = ()
    lineage: Lineage
    permit: Permit
    consent: Consent = field(default_factory=Consent)
    beneath: Beneath = field(default_factory=Beneath)
    delivery: Delivery
    content: Content
    shown: Json | None = field(default=None, repr=False, compare=False)
    """The summary that `record` last put in its task's metadata, in this process."""

    @property
    def working(self) -> bool:
        return self.beneath.followed or super().working

    @property
    def root_id(self) -> str:
        return self.lineage.root_id

    @property
    def agent(self) -> str:
        return self.permit.agent

    @property
    def effect(self) -> EffectKind:
        return self.permit.effect

    @property
    def admitted(self) -> bool:
        return self.delivery.state is not DeliveryState.UNADMITTED

    @property
    def skill(self) -> str:
        return self.route.skill or ""

    @property
    def queue(self) -> str:
        """The queue in which it waits for a person, if any."""
        return self.agent.removeprefix(QUEUE) if self.agent.startswith(QUEUE) else ""

    @property
    def agents(self) -> list[str]:
        """Each that has had the task, in order."""
        return [*(leg.agent for leg in self.legs), self.agent]

    @property
    def turns(self) -> list[Message]:
        """The part of its history that agents and staff may see: none, until it is routed."""
        return self.task.history[self.route.begins_at :] if self.route.skill else []

    @property
    def claims(self) -> HopClaims:
        return HopClaims(principal=self.principal, skill=self.skill, root=self.root_id)

    @property
    def callers(self) -> list[str]:
        """The agents above it, outermost first."""
        itself = [self.principal.subject] if self.principal.kind == "agent" else []
        return [*itself, *self.principal.chain]

    def is_open_as(self, seen: Self) -> bool:
        """It has neither ended nor been handed off since it was seen."""
        return not self.ended and self.permit.handle == seen.permit.handle

    def call_path(self, last: str = "") -> str:
        return " → ".join([*self.callers, last or self.agent])

    def ended_by(self, error: TrunklineError) -> Self:
        return self.with_status(error_status(error)).with_outbox(None)

    def as_admitted(self) -> Self:
        if self.admitted:
            return self
        state = DeliveryState.QUEUED if self.content.outbox else DeliveryState.DELIVERED
        return self.in_state(state)

    def in_state(self, state: DeliveryState) -> Self:
        return replace(self, delivery=replace(self.delivery, state=state))

    def with_approval(self, approval_id: str | None) -> Self:
        return replace(self, consent=replace(self.consent, approval_id=approval_id))

    def with_outbox(self, outbox: SendMessageRequest | None) -> Self:
        hop = replace(self, content=replace(self.content, outbox=outbox))
        if not self.admitted or (outbox and self.delivery.state is DeliveryState.SIGNING_IN):
            return hop
        return hop.in_state(DeliveryState.QUEUED if outbox else DeliveryState.DELIVERED)

    def addressed(self, message: Message) -> SendMessageRequest:
        """For its agent. Callers choose their own ids, so each is made private to the owner."""
        request = SendMessageRequest(message=message)
        request.configuration.history_length = 0  # we keep our own, so it need not be sent back
        sent = request.message
        sent.role = Role.ROLE_USER
        sent.message_id = f"{message.message_id[:100]}.{derived_id(self.id, message.message_id)}"
        sent.task_id = self.delivery.upstream_id
        ours = "" if sent.task_id else derived_id(self.owner, self.task.context_id)
        sent.context_id = self.delivery.upstream_context or ours
        sent.ClearField("reference_task_ids")
        protojson.put(sent.metadata, SKILL_ID, self.skill)
        return request

    def summary(self) -> Json:
        """What a trace shows of it. There is no content here."""
        verdicts = [each.model_dump() for each in self.permit.verdicts]
        return {
            "id": self.id,
            "parent": self.lineage.parent_id,
            "depth": len(self.lineage.path),
            "caller": self.principal.via or self.principal.subject,
            **self.route.summary(),
            "version": self.delivery.agent_version,
            "allowedBy": self.permit.rule,
            "withheld": list(self.permit.withheld),
            "traceId": self.lineage.traceparent.split("-")[1],
        } | ({"guardrails": verdicts} if verdicts else {})


def new_handle(task_id: str) -> str:
    return f"{task_id}.{secrets.token_urlsafe(24)}"


Columns = TypeVarTuple("Columns")
MIGRATIONS = Path(__file__).with_name("migrations")
SMALL_BYTES = 16 * 1024
"""With no schema to check, a message or a task of this size is stored in a moment."""

# In words, since a database uses a partial index only for a query that spells out its condition.
WAITS_AT_AN_AGENT = sa.text("state IN ('INPUT_REQUIRED', 'AUTH_REQUIRED') AND agent != ''")
HAS_AGENTS_CONTEXT = sa.text("upstream_context != '\"\"'")


def _by_context(name: str, *more: str, where: sa.TextClause | None = None) -> sa.Index:
    columns = "owner", "context_id", *more, "heard_ns"
    return sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)


HOPS = TaskTables(
    Hop,
    "hops",
    sa.Index("hops_by_age", "parent_id", "blank", "updated_ns"),
    sa.Index("hops_by_root", "root_id"),
    sa.Index("hops_by_account", "account", "started_ns"),
    sa.Index("hops_by_followed", "followed"),
    _by_context("hops_by_context"),
    _by_context("hops_waiting", where=WAITS_AT_AN_AGENT),
    _by_context("hops_by_agents_context", "agent", where=HAS_AGENTS_CONTEXT),
)
Hops = Records[Hop]
column = HOPS.table.c
OPEN = ("WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED")
IS_OPEN = column.state.in_(OPEN)
_HEARD = Prepared(HOPS.table.update().where(column.id == sa.bindparam("key")))
_CHILD = HOPS.table.alias("child")
_HAS_CHILDREN = sa.exists().where(_CHILD.c.parent_id == column.id)
_STANDING = Prepared(
    sa.select(column.version, _HAS_CHILDREN)
    .filter_by(id=sa.bindparam("key"))
    .with_for_update(of=HOPS.table)
)


def current(hops: Hops, hop: Hop) -> Hop:
    """The hop as it is stored now, with its whole tree locked until the transaction ends."""
    hops.exclusive(hop.root_id)
    return hops.get(hop.id)


def resume(hops: Hops, followed: Hop) -> tuple[Hop, bool]:
    """As `current`, and whether it has children. If nobody has saved it, it is its worker's own."""
    hops.exclusive(followed.root_id)
    ((version, has_children),) = _STANDING(hops.db, key=followed.id) or [(None, False)]
    return followed if version == followed.version else hops.get(followed.id), bool(has_children)


def from_the_end(
    query: sa.Select[*Columns], limit: int | sa.BindParameter[int]
) -> sa.Select[*Columns]:
    """Over one conversation, given as `owner` and `context_id`. Its length does not matter."""
    mine = query.where(*(column[name] == sa.bindparam(name) for name in ("owner", "context_id")))
    return mine.order_by(column.heard_ns.desc()).limit(limit)


_LATEST = Prepared(from_the_end(HOPS.select_briefs, sa.bindparam("most")))


def latest_in(hops: Hops, owner: str, context_id: str, limit: int) -> list[Hop]:
    """Briefs of a conversation's tasks, from the one that its owner last spoke to."""
    return [*map(HOPS.from_row, _LATEST(hops.db, owner=owner, context_id=context_id, most=limit))]


def mark_heard(hops: Hops, task_id: str) -> None:
    """No save undoes this, since a save leaves out each number that it does not change."""
    _HEARD(hops.db, key=task_id, heard_ns=time.time_ns())


def record(hops: Hops, hop: Hop) -> Hop:
    """Store a hop whose status has changed. If it is working, the commit starts its delivery."""
    if (summary := hop.summary()) != hop.shown or "hop" not in hop.task.metadata.fields:
        protojson.put(hop.task.metadata, "hop", summary)
        hop = replace(hop, shown=summary)
    if hop.ended and (held := hop.content.held) is not NOTHING_HELD:
        # Its extensions are kept for the call that cancels it.
        kept = Held(extensions=held.extensions) if held.extensions else NOTHING_HELD
        hop = replace(hop, content=replace(hop.content, held=kept))
    return hops.save(hop)
