"""Approvals as they are stored."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, count
from typing import Annotated

import sqlalchemy as sa

from trunkline.api.people import ApprovalState, People
from trunkline.auth.principal import Principal
from trunkline.storage import upsert
from trunkline.storage.columns import AnyText, Mapper, Nanoseconds
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import HOPS, Hop, Hops
from trunkline_protocols.errors import NotFound, TrunklineError
from trunkline_protocols.extension import (
    NAMED,
    OWNER,
    Approval,
    Approvers,
    Decision,
    Terms,
    one_with,
)


@dataclass(frozen=True, kw_only=True)
class ApprovalRecord:
    """An approval, from when it is proposed until it is used or closed."""

    id: str
    hop_id: str
    root_id: str
    path: tuple[str, ...]
    """The hops above the one that asks, from the root down."""
    requester: str
    """The principal's id."""
    terms: Terms
    summary: AnyText
    approver: str
    """Who is to decide next: `OWNER`, and then `role`."""
    role: str | None
    """Who decides after the owner: a role, or `NAMED`."""
    approvers: Approvers | None = None
    """Who `NAMED` stands for."""
    deciders: dict[str, str] = field(default_factory=dict)
    """Each who has approved, by `capacity_of` them."""
    denier: dict[str, str] = field(default_factory=dict)
    """The one who denied it, in the same form."""
    remarks: tuple[str, ...] = ()
    """A sentence for each decision that came with a reason."""
    state: Annotated[ApprovalState, sa.Text()] = "pending"
    reason: AnyText = ""
    expires_ns: Nanoseconds
    announced: bool = False
    """The webhook has told the approver."""
    held: bool = False
    """The gateway asked, and holds the request meanwhile. No agent will commit it."""

    @property
    def given(self) -> bool:
        """Everyone who had to has said yes, whatever became of it since."""
        if self.approver == NAMED and self.approvers:
            return len(self.seconders) >= self.approvers.count
        return self.approver in self.deciders

    @property
    def seconders(self) -> dict[str, str]:
        """The deciders, apart from its owner."""
        return {capacity: name for capacity, name in self.deciders.items() if capacity != OWNER}

    @property
    def awaited(self) -> Approvers | None:
        """Who decides at this stage, unless that is its owner."""
        if self.approver == OWNER:
            return None
        return self.approvers or Approvers.model_construct(role=self.approver)

    @property
    def overdue(self) -> bool:
        return time.time_ns() >= self.expires_ns

    @property
    def shown(self) -> Approval:
        terms = dict(self.terms)
        return Approval(id=self.id, approver=self.approver, approvers=self.approvers, **terms)

    @property
    def expires(self) -> str:
        return datetime.fromtimestamp(self.expires_ns / 1e9, UTC).isoformat(timespec="seconds")

    @property
    def decision(self) -> Decision:
        approved = self.state in ("approved", "committed")
        return Decision(approval=self.id, approved=approved, reason=self.told)

    @property
    def told(self) -> str:
        """Why it was closed, or else what its approvers have said."""
        return self.reason or " ".join(self.remarks)

    @property
    def requester_name(self) -> str:
        return self.requester.partition(":")[2]

    @property
    def denied_by(self) -> dict[str, str]:
        """Whoever said no, if a person did. Release 0.1 kept only their capacity, in `reason`."""
        if self.denier or self.state != "denied":
            return self.denier
        if self.reason.startswith(("You said no.", "You denied it.")):
            return {OWNER: self.requester_name}
        return {self.approver: ""} if " denied it. " in self.reason else {}

    @property
    def shown_state(self) -> ApprovalState:
        """Its owner's no, once others are awaited, withdraws it."""
        is_taken_back = OWNER in self.denied_by and self.approver != OWNER
        return "withdrawn" if is_taken_back else self.state

    def people(self, by_capacity: dict[str, str], *, named: bool) -> People:
        """Unless they are to be `named`, as its requester is told of them."""
        return {
            capacity: name if name and (named or self.names(name)) else None
            for capacity, name in by_capacity.items()
        }

    def took_part(self, person: Principal) -> bool:
        decided = person.subject in (*self.deciders.values(), *self.denier.values())
        return person.in_person and (decided or person.id == self.requester)

    def may_decide(self, person: Principal) -> bool:
        """Nobody approves their own request in another capacity, and nobody counts twice."""
        own = person.id == self.requester
        if not person.in_person or self.approver == OWNER:
            return person.in_person and own
        counted = person.subject in self.seconders.values() and not self.given
        return self.is_put_to(person) and not own and not counted

    def is_put_to(self, person: Principal) -> bool:
        """Whether they are named at this stage, or have its role."""
        if (awaited := self.awaited) is None:
            return False
        named = person.kind == "user" and person.subject in awaited.users
        return named or awaited.role in person.roles

    def capacity_of(self, person: Principal) -> str:
        """As what they decide: "owner", a role such as "manager" then "manager 2", or "user:bob".

        Services read these as roles, so a user who is called "manager" must not pass for one.
        """
        if person.id == self.requester or (awaited := self.awaited) is None:
            return OWNER
        if not (awaited.role and awaited.role in person.roles):
            return person.id
        numbered = (f"{awaited.role} {n}" for n in count(2))
        return next(each for each in chain([awaited.role], numbered) if each not in self.deciders)

    def names(self, user: str) -> bool:
        """The requester learns which named user decided, and not who did in a role."""
        return bool(self.approvers and user in self.approvers.users)

    def called(self, capacity: str, name: str) -> str:
        """What the requester is told of who that was."""
        if capacity == OWNER or self.names(name):
            return name
        return one_with((self.approvers.role if self.approvers else self.role) or "")


APPROVALS = sa.Table(
    "approvals",
    HOPS.metadata,
    *Mapper(ApprovalRecord).columns,
    sa.PrimaryKeyConstraint("id"),
    sa.Index("approvals_by_root", "root_id"),
    sa.Index("approvals_by_state", "state", "expires_ns"),
)
column = APPROVALS.c


def where(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[ApprovalRecord]:
    """The first to expire comes first."""
    rows = db.execute(APPROVALS.select().where(*conditions).order_by(column.expires_ns))
    return [ApprovalRecord(**row) for row in rows.mappings()]


def in_tree(hops: Hops, root_id: str, *conditions: sa.ColumnElement[bool]) -> list[ApprovalRecord]:
    return where(hops.db, column.root_id == root_id, *conditions)


def last_of(hops: Hops, hop: Hop) -> ApprovalRecord | None:
    last = hop.consent.approval_id
    return next(iter(where(hops.db, column.id == last)), None) if last else None


def get(db: sa.Connection, approval_id: str) -> ApprovalRecord:
    if not (found := approval_id.isprintable() and where(db, column.id == approval_id)):
        raise NotFound(f"approval {approval_id} not found")
    return found[0]


def locked(hops: Hops, approval_id: str) -> ApprovalRecord:
    """With its call tree locked."""
    hops.exclusive(get(hops.db, approval_id).root_id)
    return get(hops.db, approval_id)


def save(db: sa.Connection, approval: ApprovalRecord) -> ApprovalRecord:
    upsert(db, APPROVALS, vars(approval))
    return approval


def audit_decision(hops: Hops, on: ApprovalRecord, by: Principal, to: str | TrunklineError) -> None:
    audit(hops.db, by, "approve", to, on.terms.action, on.hop_id, for_whom=on.requester)
