"""Call trees, and lists of the latest requests, read from the hop table."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from trunkline.api.agents import RouteSummary
from trunkline.api.models import Amount
from trunkline.api.tasks import Spent, TaskSummary, Trace, TracedApproval, TracedHop, UnsureTask
from trunkline.auth.principal import Principal
from trunkline.config.values import GATEWAY
from trunkline_gateway import model_calls
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.standing import outcome_of
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Leg
from trunkline_gateway.hops import HOPS, Hop, Hops, column
from trunkline_gateway.observability.activity import STATES
from trunkline_gateway.routing.trainer import READ
from trunkline_gateway.spending import CHARGES, as_money
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.a2a.tasks import COMPLETED, error_of, provenance_of, state_name

OVERSEERS = ("operator", "auditor")
"""The roles that may see anyone's trace."""


def error_kind(hop: Hop) -> str | None:
    failed = hop.ended and hop.task.status.state != COMPLETED
    return error_of(hop.task).wire.kind if failed else None


def trace(hops: Hops, caller: Caller, task_id: str) -> Trace:
    """For the user whose tree it is, or an operator. A handoff is a further hop at the top."""
    anyones = caller.has(*OVERSEERS)
    asked = hops.brief(task_id)
    tree = hops.briefs(column.root_id == asked.root_id)
    tree.sort(key=lambda hop: hop.lineage.started_ns)
    root = next(hop for hop in tree if not hop.lineage.path)
    if not (anyones or root.owner == caller.owner):
        asked.owned_by("nobody")

    theirs = CHARGES.select().join(HOPS.table, CHARGES.c.hop_id == column.id)
    charges = hops.db.execute(theirs.where(column.root_id == root.id)).all()
    calls = model_calls.in_tree(hops.db, root.id)

    def nodes(hop: Hop, owner: str | None) -> list[TracedHop]:
        found: list[TracedHop] = []
        began = hop.lineage.started_ns
        for leg in (*hop.legs, _last_leg(hop)):
            last = leg not in hop.legs
            # The router's own calls are shown with the agent that it first chose.
            spenders = {(hop.id, leg.agent), *(() if found else [(hop.id, GATEWAY)])}
            beneath = [
                child
                for child in tree
                if child.lineage.parent_id == hop.id
                and began <= child.lineage.started_ns
                and (last or child.lineage.started_ns < leg.ended_ns)
            ]
            node = {
                "runnersUp": hop.route.runners_up if anyones and last else None,
                "owner": owner or leg.agent or None,
                "state": state_name(hop.task.status.state) if last else "HANDED_OFF",
                "error": error_kind(hop) if last else None,
                "tools": provenance_of(hop.task).tools if last and hop.ended else (),
                "startSeconds": (began - root.lineage.started_ns) / 1e9,
                "seconds": max(0, leg.ended_ns - began) / 1e9,
                **dict(_spent([each for each in charges if (each.hop_id, each.agent) in spenders])),
                "modelCalls": [c.summary() for c in calls if (c.hop_id, c.agent) in spenders],
                "children": [n for child in beneath for n in nodes(child, owner or leg.agent)],
            }
            found.append(TracedHop.model_validate(leg.summary | node))
            began = leg.ended_ns
        return found

    return Trace(
        task=root.id,
        principal=root.principal.id,
        started=root.lineage.started_ns / 1e9,
        delegations=sum(hop.admitted for hop in tree if hop.lineage.path),
        handoffs=len(root.legs),
        **dict(_spent(charges)),
        budget=caller.config.fleet.budget,
        approvals=[_approval(hops, each, named=anyones) for each in store.in_tree(hops, root.id)],
        hops=nodes(root, None),
    )


def _spent(charges: Sequence[sa.Row[Any]]) -> Spent:
    metered = _amount([each for each in charges if each.metered])
    reported = _amount([each for each in charges if not each.metered])
    return Spent(**dict(_amount(charges)), metered=metered, reported=reported)


def _amount(charges: Sequence[sa.Row[Any]]) -> Amount:
    """If any part has no known price, neither has the whole."""
    priced = all(each.millionths is not None or not each.tokens for each in charges)
    cost = as_money(sum(each.millionths or 0 for each in charges))
    return Amount(tokens=sum(each.tokens for each in charges), cost=str(cost) if priced else None)


def _approval(hops: Hops, approval: store.ApprovalRecord, *, named: bool) -> TracedApproval:
    return TracedApproval(
        hop=approval.hop_id,
        action=approval.terms.action,
        state=approval.shown_state,
        outcome=outcome_of(hops, approval)[0],
        approver=approval.approver,
        approvers=approval.approvers,
        deciders=approval.people(approval.deciders, named=named),
        denier=approval.people(approval.denied_by, named=named),
    )


def _last_leg(hop: Hop) -> Leg:
    ended_ns = hop.task.status.timestamp.ToNanoseconds() if hop.ended else time.time_ns()
    return Leg(agent=hop.agent, summary=hop.summary(), ended_ns=ended_ns)


_MOST = 100
_UNSURE = ('"skill":null', '"stage":"question"', '"stage":"model"', '"stage":"fallback"')
"""As they stand in a stored route."""


def latest(hops: Hops, caller: Caller, state: str | None, still_seconds: int) -> list[TaskSummary]:
    """The caller's own or, for those who may see any trace, anyone's. It has no content."""
    wanted = [] if caller.has(*OVERSEERS) else [column.owner == caller.owner]
    if still_seconds:
        wanted.append(column.updated_ns <= time.time_ns() - still_seconds * 10**9)
    return list(map(_summary, _roots(hops, [state] if state else STATES, *wanted)))


def unsure(hops: Hops, operator: Principal) -> list[UnsureTask]:
    """It shows what users wrote, so each reading is audited."""
    audit(hops.db, operator, "read unsure routes", "role.operator")
    stored = sa.type_coerce(column.route, sa.Text)
    is_unsure = sa.or_(*map(stored.contains, _UNSURE)) & ~stored.contains('"small_talk"')
    found = _roots(hops, STATES, is_unsure)
    return [
        UnsureTask(**dict(_summary(hop)), text=text, runners_up=hop.route.runners_up)
        for hop in found
        if (said := hop.task.history[hop.route.begins_at :])
        and (text := text_of(said[0])[:READ].strip())
    ]


def _roots(hops: Hops, states: Sequence[str], *conditions: sa.ColumnElement[bool]) -> list[Hop]:
    """One query for each state, which reads its index backwards and stops early."""
    roots = HOPS.select_briefs.where(column.parent_id.is_(None), *conditions)
    newest = roots.order_by(column.updated_ns.desc()).limit(_MOST)
    found = [hop for state in states for hop in hops.read(newest.where(column.state == state))]
    return sorted(found, key=lambda hop: -hop.task.status.timestamp.ToNanoseconds())[:_MOST]


def _summary(hop: Hop) -> TaskSummary:
    first = hop.legs[0].summary if hop.legs else hop.route.summary()
    return TaskSummary(
        task=hop.id,
        user=hop.principal.subject,
        **{key: first[key] for key in first.keys() & RouteSummary.model_fields},
        handed_to=hop.skill if hop.legs else None,
        state=state_name(hop.task.status.state),
        started=hop.lineage.started_ns / 1e9,
        updated=hop.task.status.timestamp.ToNanoseconds() / 1e9,
    )
