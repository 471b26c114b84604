"""Opening an approval, and closing one that nobody has decided or taken up."""

import time
from dataclasses import replace
from itertools import pairwise

from trunkline_gateway import sign_in_links, totals
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_gateway.approvals.underway import with_remarks
from trunkline_gateway.approvals.waiting import missing_notice, refuse, resumed, showing
from trunkline_gateway.audit import GATEWAY
from trunkline_gateway.hop_parts import DeliveryState
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a.parts import named_part, new_id, text_of
from trunkline_protocols.a2a.tasks import COMPLETED
from trunkline_protocols.errors import Denied, Failed, Invalid, Refused
from trunkline_protocols.extension import (
    NAMED,
    OWNER,
    PARENT_HEADER,
    SKILL_ID,
    Approval,
    Approvers,
    Terms,
)

_EXPIRED = "The approval expired before it was given."
_WITHDRAWN = "The request was cancelled."
FOR_CLIENTS = "operator"
"""The role that approves in the place of a service account which has no `owners`."""


def on_agent_paused(hops: Hops, hop: Hop, config: Snapshot, credentials: Credentials) -> Hop:
    """It has paused with a proposal, for an approval beneath it, or just to ask."""
    asked, answered = hop.task.status.message, hop.consent.approval_id
    if (own := own_approval(hops, hop)) and own.held and own.state == "approved":
        store.save(hops.db, replace(own, state="committed"))
    part, hop = named_part(asked, "approval", Approval), hop.with_approval(None)
    if part and not part.id:
        if hop.effect == "read":
            why = f"{hop.skill} only reads, so it cannot ask for an approval"
            raise Denied(why, rule="read-cannot-write")
        credentials.check_not_revoked_since(hop.principal, hop.lineage.started_ns)
        terms = Terms(action=hop.skill, input=part.input, effects=part.effects)
        return propose(hops, hop, terms, text_of(asked), part.approvers or part.approver, config)
    beneath = [each for each in store.in_tree(hops, hop.root_id) if hop.id in each.path]
    named = [each for each in beneath if part and each.id == part.id]
    pending = [each for each in beneath if each.state == "pending" and _is_next(hops, each, hop)]
    approval = next(iter(named or pending), None)
    if approval and approval.state == "pending":
        return showing(hops, hop, approval)  # in our words, which no agent between can change
    if approval and approval.id != answered:
        return resumed(hop, approval)  # it was decided before this hop had paused
    if part:
        raise Failed(f"{hop.agent} is waiting for an approval that is not open")
    if hop.consent.granted and not sign_in_links.shown_by(hops.db, hop):
        why = f"{hop.skill} asked for more than was approved: {text_of(asked)}"
        raise Denied(why, rule="grant.effects")
    if own and own.state == "denied":  # its agent asks something else, and may not say why
        return with_remarks(hop, [own])
    return hop


def _is_next(hops: Hops, approval: ApprovalRecord, hop: Hop) -> bool:
    """It waits its turn if a task between shows another question, which this hop is relaying."""
    between = approval.path[approval.path.index(hop.id) + 1 :]
    line = (*between, approval.hop_id)
    return all(hops.brief(above).beneath.showing in ("", below) for above, below in pairwise(line))


def propose(
    hops: Hops, hop: Hop, terms: Terms, summary: str, asked_of: str | Approvers, config: Snapshot
) -> Hop:
    """Open an approval, and give the hop that shows it."""
    if asked_of == OWNER and hop.principal.client:  # it approves nothing, so people stand in
        owners = config.fleet.owners_of(hop.principal)
        asked_of = Approvers(users=owners) if owners else FOR_CLIENTS
    role, approvers = _after_the_owner(hop, asked_of)
    for_a_person = hop.principal.kind == "user" and not hop.principal.machine
    if (first := OWNER if for_a_person else role) is None:
        why = f"{hop.skill} needs a person's approval, and this call is for no person"
        if config.member(hop.agent).is_tool_server:
            why += f"; send the {PARENT_HEADER} of a user's task, or give the tool approvers"
        elif hop.route.unconfirmed:
            why += f"; a program must name a write skill, in metadata.{SKILL_ID}"
        raise Denied(why, rule="approver")
    approval = ApprovalRecord(
        id=new_id(),
        hop_id=hop.id,
        root_id=hop.root_id,
        path=hop.lineage.path,
        requester=hop.principal.id,
        terms=terms,
        summary=missing_notice(hop.route.missing if hop.route.unconfirmed else ()) + summary,
        approver=first,
        role=role,
        approvers=approvers,
        expires_ns=time.time_ns() + int(config.fleet.approvals.expire_seconds * 1e9),
        held=hop.content.outbox is not None,
    )
    totals.reserve(hops, config, hop, approval.id, terms.effects)
    return showing(hops, hop, store.save(hops.db, approval))


def _after_the_owner(hop: Hop, asked_of: str | Approvers) -> tuple[str | None, Approvers | None]:
    """An approval's `role` and `approvers`."""
    if isinstance(asked_of, str):
        if asked_of == NAMED or not asked_of.isprintable():
            raise Invalid(f"an approver's name must be printable, and not {NAMED!r}")
        return None if asked_of == OWNER else asked_of, None
    if hop.principal.kind == "user":
        asked_of = asked_of.apart_from(hop.principal.subject, hop.skill)
    return (asked_of.role, None) if asked_of.is_a_role else (NAMED, asked_of)


def check_approvers(approval: ApprovalRecord, hop: Hop, named: str | Approvers) -> None:
    """Raises `Denied` if people could give it who would not satisfy the entry as it is now."""
    role, approvers = _after_the_owner(hop, named)
    needed = approvers or Approvers.model_construct(role=role)
    asked = approval.approvers or Approvers.model_construct(role=approval.role)
    are_named = {*asked.users} <= {*needed.users} and asked.role in (None, needed.role)
    if not (approval.role and are_named and asked.count >= needed.count):
        why = f"since this was asked, {hop.skill} has come to need approval by {needed}"
        raise Denied(f"{why}, so it was not sent; ask again", rule="approver")


def own_approval(hops: Hops, hop: Hop) -> ApprovalRecord | None:
    """The one that it is showing or was continued by, unless that is a child's."""
    found = store.last_of(hops, hop)
    return found if found and found.hop_id == hop.id else None


def cannot_have_begun(hops: Hops, hop: Hop) -> bool:
    """Its agent has no grant yet or, if we held the request, has never been sent it."""
    if not ((own := own_approval(hops, hop)) and own.state == "approved"):
        return False
    return not own.held or hop.delivery.state is DeliveryState.QUEUED


def expire(hops: Hops, approval_id: str) -> None:
    """One that a task is working on is left to that task's clock."""
    approval = store.locked(hops, approval_id)
    if approval.state == "pending":
        refuse(hops, approval, "expired", _EXPIRED)
        lapse = Refused(_EXPIRED, rule="approvals.expire_seconds")
        store.audit_decision(hops, approval, GATEWAY, lapse)
    elif approval.state == "approved":
        _conclude_unused(hops, approval, hops.get(approval.hop_id))


def conclude(hops: Hops, ended: Hop) -> None:
    """Nobody need decide what this hop asked, and no agent can take it up."""
    if (own := own_approval(hops, ended)) and own.state == "pending":
        refuse(hops, own, "withdrawn", _WITHDRAWN)
    elif own and own.state == "approved":
        _conclude_unused(hops, own, ended)


def withdraw_pending(hops: Hops, root_id: str) -> None:
    for approval in store.in_tree(hops, root_id, store.column.state == "pending"):
        refuse(hops, approval, "withdrawn", _WITHDRAWN)


def _conclude_unused(hops: Hops, approval: ApprovalRecord, hop: Hop) -> None:
    """It was given and never committed, which is as it should be for one that was held."""
    delivered = approval.held and (hop.delivery.upstream_id or not hop.ended)
    if delivered or (hop.task.status.state == COMPLETED and not approval.terms.effects):
        store.save(hops.db, replace(approval, state="committed"))
    else:
        approval = replace(approval, reason=f"It was approved, and {hop.agent} did not take it up.")
        store.save(hops.db, replace(approval, state="expired" if approval.overdue else "withdrawn"))
