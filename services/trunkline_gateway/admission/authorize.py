"""Whether this principal, through these agents, may make this request."""

from trunkline.auth import grants
from trunkline.frozen import replace
from trunkline_gateway.admission.request import Admission, Input, Kind
from trunkline_gateway.hops import Hop, column
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import CONTEXT_KEYS, CONTRACT, GRANT, SKILL_ID, Contract, Grant


class Repeat(Exception):
    """A request for an approved effect that an earlier hop has made, or is making."""

    def __init__(self, first: Hop) -> None:
        self.first = first


def check_grant(hop: Hop, at: Admission) -> Hop:
    if not (at.request.opens and (grant := at.request.input.option(GRANT, Grant))):
        return hop
    made = grants.check_grant(at.issuer, grant, hop.claims, at.request.input.fields)
    _check_nothing_added(hop, at.request.input)
    return replace(hop, consent=replace(hop.consent, granted=f"{made.approval_id} {made.position}"))


def authorize(hop: Hop, at: Admission) -> Hop:
    """A task can wait for days, so each request on it is decided by today's policy and roles."""
    request, parent, granted = at.request, at.parent, bool(hop.consent.granted)
    if not request.opens:
        rule = at.target.authorize(hop, request, hop.content.input | (request.input.fields or {}))
        return replace(hop, permit=replace(hop.permit, rule=rule))
    if parent and parent.effect == "read" and hop.effect == "write":
        why = f"{parent.skill} only reads, so it cannot start the write {hop.skill}"
        raise Denied(why, rule="read-cannot-write")
    rule = at.target.authorize(hop, request, fields := request.input.fields or {})
    approved_above = parent and parent.consent.committed and not parent.consent.granted
    if parent and approved_above and hop.effect == "write" and not granted:
        why = f"{parent.skill} is acting on an approval, and {hop.skill} is not one of its effects"
        raise Denied(why, rule="grant.effects")
    return replace(
        hop,
        permit=replace(hop.permit, rule=rule),
        consent=replace(hop.consent, committed=True) if granted else hop.consent,
        content=hop.content if fields == hop.content.input else replace(hop.content, input=fields),
    )


def check_credentials(hop: Hop, at: Admission) -> Hop:
    """An answer has just had its token checked. An approved change waits for its agent."""
    if at.request.kind is not Kind.RESUMPTION:
        at.credentials.check_in_service(hop.agent)
    if at.request.kind is Kind.RESUMPTION or (at.request.opens and not hop.consent.granted):
        at.credentials.check_not_revoked_since(hop.principal, (at.parent or hop).lineage.started_ns)
    return hop


def check_repeat(hop: Hop, at: Admission) -> Hop:
    if at.request.opens and (granted := hop.consent.granted):
        same = (column.root_id == hop.root_id) & (column.granted == granted) & column.admitted
        retried = [column.state != "FAILED"] if at.target.knows_repeats else []
        for first in at.hops.briefs(same, *retried):
            raise Repeat(first.owned_by(hop.owner))
    return hop


def _check_nothing_added(hop: Hop, input: Input) -> None:
    """People approved a skill and an input. Words beside those could mean anything."""
    unseen = set(input.options) - {SKILL_ID, GRANT, CONTRACT, CONTEXT_KEYS}
    if unseen or input.parts > 1 or input.text or hop.route.stage != "named":
        why = "a call with a grant has its skillId and its data part, and nothing else"
        raise Denied(why, rule="grant.effects")
    contract = input.option(CONTRACT, Contract) or Contract()
    if contract.goal or contract.boundaries or contract.tools is not None:
        why = "a call with a grant cannot have a goal, boundaries or tools in its contract"
        raise Denied(why, rule="grant.effects")
