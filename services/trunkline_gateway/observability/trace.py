"""Call trees, read from the hop table."""

import json
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from trunkline.api.models import Amount
from trunkline.api.tasks import Spent, Trace, TracedApproval, TracedHop, TraceQuery
from trunkline.config.values import GATEWAY
from trunkline_gateway import model_calls
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.standing import TOLD_NAMES, outcome_of
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Leg
from trunkline_gateway.hops import HOPS, Hop, Hops, column
from trunkline_gateway.observability.model_calls import INSPECTOR
from trunkline_gateway.refused_calls import refused_in_tree
from trunkline_gateway.spending import CHARGES, as_money
from trunkline_protocols.a2a.parts import text_of, to_json
from trunkline_protocols.a2a.tasks import COMPLETED, error_of, provenance_of, state_name

OVERSEERS = ("operator", "auditor")
"""The roles that may see anyone's requests, and their traces."""
_MOST_CHARACTERS = 10_000
"""Of each reason, and of each request."""


def error_kind(hop: Hop) -> str | None:
    failed = hop.ended and hop.task.status.state != COMPLETED
    return error_of(hop.task).wire.kind if failed else None


def trace(hops: Hops, caller: Caller, task_id: str, query: TraceQuery) -> Trace:
    """For the user whose tree it is, an overseer or an inspector. A handoff is a further hop."""
    anyones, named = caller.has(*OVERSEERS), caller.has(*TOLD_NAMES)
    asked = hops.brief(task_id)
    tree = hops.briefs(column.root_id == asked.root_id)
    tree.sort(key=lambda hop: hop.lineage.started_ns)
    root = next(hop for hop in tree if not hop.lineage.path)
    inspects, is_own = caller.has(INSPECTOR), root.owner == caller.owner
    if not (anyones or inspects or is_own):
        asked.owned_by("nobody")
    words = _words(root, tree, query, inspects=inspects, is_own=is_own)
    told = text_of(root.task.status.message) if is_own else ""
    refused = refused_in_tree(
        hops.db, root.id, lambda reason: query.words != "none" and (inspects or reason in told)
    )
    read = words.keys() | {each.task for each in refused if each.reason}
    if inspects and read - ({root.id} if is_own else set()):
        audit(hops.db, caller.principal, "inspect", f"role.{INSPECTOR}", root.agent, root.id)

    theirs = CHARGES.select().join(HOPS.table, CHARGES.c.hop_id == column.id)
    charges = hops.db.execute(theirs.where(column.root_id == root.id)).all()
    calls = model_calls.in_tree(hops.db, root.id)
    budget, servers = caller.config.fleet.budget, caller.config.tool_servers
    delegated = [hop.agent for hop in tree if hop.lineage.path and hop.admitted]
    apart = servers if budget.counts_tool_calls_apart else ()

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
                "toolServer": leg.agent in servers,
                "owner": owner or leg.agent or None,
                "state": state_name(hop.task.status.state) if last else "HANDED_OFF",
                "error": error_kind(hop) if last else None,
                **(words.get(hop.id, {}) if last else {}),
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
        delegations=len(delegated),
        tool_calls=sum(agent in apart for agent in delegated),
        refused_model_calls=refused,
        handoffs=len(root.legs),
        **dict(_spent(charges)),
        budget=budget,
        approvals=[_approval(hops, each, named=named) for each in store.in_tree(hops, root.id)],
        hops=nodes(root, None),
    )


def _words(
    root: Hop, tree: list[Hop], query: TraceQuery, *, inspects: bool, is_own: bool
) -> dict[str, dict[str, str]]:
    """By hop, why it was refused or failed, and what it had been asked.

    What one agent said to another is for an inspector, unless it was passed on to the user.
    """
    found: dict[str, dict[str, str]] = {}
    told = text_of(root.task.status.message)
    for hop in tree if query.words != "none" else ():
        if not error_kind(hop):
            continue
        reason, shown = str(error_of(hop.task)), {}
        if inspects or (is_own and (hop is root or not hop.admitted or reason in told)):
            shown["reason"] = reason[:_MOST_CHARACTERS]
        if query.words == "all" and (inspects or (is_own and hop is root)):
            shown["request"] = _request(hop)[:_MOST_CHARACTERS]
        if shown:
            found[hop.id] = shown
    return found


def _request(hop: Hop) -> str:
    """Its words, and then its data. Files are left out."""
    for message in hop.task.history[hop.route.begins_at :]:
        data = [to_json(part.data) for part in message.parts if part.HasField("data")]
        shown = (json.dumps(each, ensure_ascii=False, default=str) for each in data)
        return "\n".join([text_of(message), *shown]).strip()
    return ""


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
