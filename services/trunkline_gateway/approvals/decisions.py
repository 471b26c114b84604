"""People's decisions on an approval, and its agent's taking it up. Each runs in one transaction."""

import re
from collections.abc import Callable
from dataclasses import replace

from trunkline.api.people import Verdict
from trunkline.auth.claims import GRANT_AUDIENCE, GrantClaims
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.dialogue.consent import named_approval, read_answer
from trunkline_gateway import totals
from trunkline_gateway.approvals import history, store, waiting
from trunkline_gateway.approvals.proposals import expire
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import Hop, Hops, current, record
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import Snapshot
from trunkline_protocols import errors
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import in_metadata
from trunkline_protocols.extension import IN_REPLY_TO, OWNER, Grant

Readmit = Callable[[Hops, Hop], tuple[Hop, errors.TrunklineError | None]]
"""Puts the hop that asked through admission again, since it may have waited for days."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def on_owner_reply(
    hops: Hops, hop: Hop, message: Message, person: Principal, readmit: Readmit
) -> bool:
    """The owner has written, through no agent, on a task that shows an approval.

    False if that decided nothing. A machine can only withdraw, as it could by cancelling.
    """
    approval = store.locked(hops, hop.consent.approval_id or "")
    answer = read_answer(message, approval.id, approval.summary, approval.terms.action)
    said, preface, owners_turn = answer.approves, "", approval.may_decide(person)
    if answer.names_another:
        preface = "That answer was to an earlier question. This is another one."
    elif said is None and owners_turn:
        preface = "Sorry, I need a plain yes or no."
    elif said and owners_turn and not answer.names_it and waiting.is_later(hops, approval):
        said, preface = None, "This is a new question, so a yes alone does not answer it."
    record(hops, waiting.showing(hops, hop, approval, preface))
    if approval.overdue:
        expire(hops, approval.id)
    elif said is False:  # the owner may also withdraw while others are awaited
        withdrawn = "" if approval.approver == OWNER else ", so the request is withdrawn"
        _deny(hops, approval, person, f"You said no{withdrawn}.")
    elif said and owners_turn:
        _approve(hops, approval, person, readmit)
    else:
        return False
    return True


def is_stale(hops: Hops, hop: Hop, message: Message) -> bool:
    """Whether it answers a question or an approval, and the task now asks something else."""
    if replies_to_another(hop, message):
        return True
    named = None if hop.consent.approval_id else named_approval(message)
    return bool(named) and any(each.id == named for each in store.in_tree(hops, hop.root_id))


def replies_to_another(hop: Hop, message: Message) -> bool:
    return in_metadata(message, IN_REPLY_TO, str) not in (None, hop.task.status.message.message_id)


def decide(
    hops: Hops, approval_id: str, person: Principal, verdict: Verdict, readmit: Readmit
) -> ApprovalRecord:
    approval = store.locked(hops, approval_id)
    if not (person.id == approval.requester or approval.is_put_to(person)):
        raise errors.NotFound(f"approval {approval_id} not found", rule="ownership")
    if not approval.may_decide(person):
        if person.in_person and person.subject in approval.seconders.values():
            raise errors.Conflict(f"you have approved {approval_id} already")
        who = approval.shown.awaited
        if approval.approver != OWNER and not approval.approvers:
            who = f"another {approval.approver}"
        why = f"this approval is for {who} to decide, with their own token"
        raise errors.Denied(why, rule="approver")
    if approval.state != "pending" or approval.overdue:
        state = "expired" if approval.state == "pending" else approval.shown_state
        raise errors.Conflict(f"approval {approval_id} is {state} already")
    said = _sentence(approval, person, verdict)
    if _on_one_line(verdict.reason):
        approval = replace(approval, remarks=(*approval.remarks, said))
    if verdict.decision == "approve":
        _approve(hops, approval, person, readmit)
    else:
        _deny(hops, approval, person, said)
    return store.get(hops.db, approval_id)


def strike_yes(hops: Hops, approval_id: str, revoked: str) -> None:
    """The yes of someone who has been revoked no longer counts towards the several it needs."""
    approval = store.locked(hops, approval_id)
    if approval.state == "pending":
        left = {capacity: name for capacity, name in approval.deciders.items() if name != revoked}
        _show_again(hops, replace(approval, deciders=left))


def commit(
    hops: Hops,
    approval_id: str,
    asker: Hop,
    config: Snapshot,
    credentials: Credentials,
    *,
    confirmation: bool,
) -> ApprovalRecord:
    """From here it cannot expire and, unless it is a confirmation, its hop cannot be cancelled."""
    hop, approval = current(hops, asker), store.locked(hops, approval_id)
    if approval.hop_id != hop.id or hop.ended:
        raise errors.NotFound(f"approval {approval_id} not found", rule="ownership")
    if approval.state == "approved" and approval.overdue:
        extent = waiting.nothing_changed(hops, hop.root_id)
        raise errors.Refused(f"The approval expired before it could be used. {extent}")
    if approval.state not in ("approved", "committed"):
        why = f"approval {approval_id} is {approval.state}, so there is no grant"
        raise errors.Denied(why, rule="grant.approved")
    if approval.state == "approved":
        credentials.check_not_revoked_since(hop.principal, hop.lineage.started_ns)
        totals.reserve(hops, config, hop, approval.id, approval.terms.effects)  # by today's limits
    if approval.terms.effects or not confirmation:
        hops.save(replace(hop, consent=replace(hop.consent, committed=True)), moved=False)
    holder = hop.principal.model_copy(update={"chain": (hop.agent,)})
    audit(hops.db, holder, "commit grant", f"approval {approval.id}", approval.terms.action, hop.id)
    return store.save(hops.db, replace(approval, state="committed"))


def grant_of(approval: ApprovalRecord, holder: str, issuer: Issuer) -> Grant:
    claims = GrantClaims(
        sub=approval.requester,
        jti=approval.id,
        root=approval.root_id,
        holder=holder,
        digest=approval.terms.digest,
        deciders=approval.deciders,
    )
    token = issuer.sign(GRANT_AUDIENCE, claims.model_dump(), seconds=None)
    return Grant(token=token, terms=approval.terms)


def _approve(hops: Hops, approval: ApprovalRecord, person: Principal, readmit: Readmit) -> None:
    asker, refusal = readmit(hops, hops.get(approval.hop_id))
    if isinstance(refusal, errors.Unavailable | errors.NotFound):
        raise refusal  # nothing is stored, so they can decide again
    capacity = approval.capacity_of(person)
    agreed = replace(approval, deciders=approval.deciders | {capacity: person.subject})
    if capacity == OWNER and approval.role:
        agreed = replace(agreed, approver=approval.role, announced=False)
    if agreed.given and not refusal:
        asker = replace(asker, route=asker.route.model_copy(update={"unconfirmed": False}))
    hops.save(asker, moved=False)
    history.note(hops, approval, person, approved=True)
    store.audit_decision(hops, approval, person, refusal or capacity)
    if refusal:
        waiting.close(hops, approval, "denied", str(refusal))
    elif agreed.given:
        waiting.close(hops, agreed, "approved")
    else:
        _show_again(hops, agreed)


def _show_again(hops: Hops, approval: ApprovalRecord) -> None:
    store.save(hops.db, approval)
    for hop in waiting.waiting_on(hops, approval):
        record(hops, waiting.showing(hops, hop, approval))


def _deny(hops: Hops, approval: ApprovalRecord, person: Principal, said: str) -> None:
    capacity = approval.capacity_of(person)
    history.note(hops, approval, person, approved=False)
    store.audit_decision(hops, approval, person, errors.Refused(said, rule=capacity))
    waiting.refuse(hops, replace(approval, denier={capacity: person.subject}), "denied", said)


def _sentence(approval: ApprovalRecord, person: Principal, verdict: Verdict) -> str:
    """What the requester is told of a decision."""
    capacity, reason = approval.capacity_of(person), _on_one_line(verdict.reason)
    who = approval.called(capacity, person.subject)
    if who != person.subject:
        who = who[0].upper() + who[1:]
    elif capacity == OWNER and not reason:  # a reason is shown to later approvers too
        who = "You"
    did = "approved" if verdict.decision == "approve" else "denied"
    return f'{who} {did} it: "{reason}".' if reason else f"{who} {did} it."


def _on_one_line(reason: str | None) -> str:
    """So that it cannot pass for more of the gateway's message, or steer a terminal."""
    return " ".join(_CONTROL.sub(" ", reason or "").split())
