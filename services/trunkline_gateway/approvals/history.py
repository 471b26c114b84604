"""Each approver's past decisions. A decision is kept for as long as its approval is."""

import time

import sqlalchemy as sa

from trunkline.api.pages import Page, PageQuery
from trunkline.api.people import Decided
from trunkline.auth.principal import Principal
from trunkline.storage import upsert
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.standing import detail
from trunkline_gateway.hops import HOPS, Hops
from trunkline_gateway.pages import before, cut, prefer_indexes

DECISIONS = sa.Table(
    "decisions",
    HOPS.metadata,
    sa.Column("task_id", sa.Text, primary_key=True),
    sa.Column("approval_id", sa.Text, primary_key=True),
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("approved", sa.Boolean, nullable=False),
    sa.Column("decided_ns", sa.BigInteger, nullable=False),
    sa.Index("decisions_by_subject", "subject", "decided_ns", "approval_id"),
)
_c = DECISIONS.c


def note(hops: Hops, approval: store.ApprovalRecord, person: Principal, *, approved: bool) -> None:
    """What people say to their own requests is in their conversations, and not here."""
    if person.id != approval.requester:
        key = {"task_id": approval.root_id, "approval_id": approval.id, "subject": person.subject}
        upsert(hops.db, DECISIONS, key | {"approved": approved, "decided_ns": time.time_ns()})


def decided_by(db: sa.Connection, person: Principal, page: PageQuery) -> Page[Decided]:
    """Latest first."""
    if not person.in_person:
        return Page()
    prefer_indexes(db)
    theirs = DECISIONS.select().filter_by(subject=person.subject)
    query = before(theirs, page.before, _c.decided_ns, _c.approval_id)
    rows = db.execute(query.limit(page.limit + 1)).all()
    shown = cut(rows, page, lambda row: (row.decided_ns, row.approval_id))
    wanted = [row.approval_id for row in shown]
    approvals = {each.id: each for each in store.where(db, store.column.id.in_(wanted))}
    decisions = [
        Decided(
            decision="approve" if row.approved else "deny",
            at=row.decided_ns / 1e9,
            approval=detail(Hops(db, HOPS), approvals[row.approval_id], person),
        )
        for row in shown
        if row.approval_id in approvals
    ]
    return Page(decisions, shown.next)
