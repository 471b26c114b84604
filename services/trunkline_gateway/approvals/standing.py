"""How an approval stands. A yes is not the end of it, so this reads its task as well."""

from trunkline.api.people import ApprovalDetail, ApprovalOutcome
from trunkline.auth.principal import Principal
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_gateway.approvals.underway import effects_not_made
from trunkline_gateway.hops import Hops
from trunkline_protocols.a2a.tasks import COMPLETED, WORKING, error_of
from trunkline_protocols.extension import OWNER

TOLD_NAMES = "manager", "operator", "auditor", "inspector"
"""The roles that learn who decided in a role, even of a request of their own.

Other requesters may be customers, and a user name is often what its owner signs in with.
"""
_LONGEST_WHY = 2000


def outcome_of(hops: Hops, approval: ApprovalRecord) -> tuple[ApprovalOutcome, str]:
    """With why it did not complete, if it was given and did not. That is the task's content."""
    match state := approval.shown_state:
        case "pending":
            return "expired" if approval.overdue else "pending", ""
        case "denied":
            return "denied" if approval.denied_by else "refused", ""
        case "expired" | "withdrawn" if not approval.given:
            return state, ""
    asker, is_unused = hops.brief(approval.hop_id), state in ("expired", "withdrawn")
    is_latest = asker.consent.approval_id == approval.id  # or its task has gone on to other things
    if is_latest and asker.ended and asker.task.status.state != COMPLETED:
        return "not_completed", str(error_of(asker.task))
    if is_unused:
        return "not_completed", approval.reason
    if not (is_latest and asker.ended):
        return "underway" if is_latest and asker.task.status.state == WORKING else "approved", ""
    failures, untried = effects_not_made(hops, approval)
    why = " ".join([*map(str, failures), *(f"{skill} was not done." for skill in untried)])
    return "not_completed" if why else "completed", why


def detail(hops: Hops, approval: ApprovalRecord, person: Principal) -> ApprovalDetail:
    outcome, why = outcome_of(hops, approval)
    is_theirs = person.id == approval.requester
    named = not is_theirs or (person.in_person and not {*person.roles}.isdisjoint(TOLD_NAMES))
    is_said_to_another = OWNER in approval.denied_by and not (is_theirs or approval.remarks)
    return ApprovalDetail(
        **dict(approval.shown),
        task=approval.root_id,
        requester=approval.requester_name,
        summary=approval.summary,
        state=approval.shown_state,
        reason=f"{approval.requester_name} said no." if is_said_to_another else approval.told,
        decidable=outcome == "pending" and approval.may_decide(person),
        underway=outcome == "underway",
        expires=approval.expires,
        agreed=len(approval.seconders),
        outcome=outcome,
        failure=why[:_LONGEST_WHY] if approval.took_part(person) else "",
        deciders=approval.people(approval.deciders, named=named),
        denier=approval.people(approval.denied_by, named=named),
    )
