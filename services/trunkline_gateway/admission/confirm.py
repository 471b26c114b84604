"""A guess never writes: a write that was chosen from words is shown to its user first.

A kit service does the showing, once it has read the fields. The gateway holds the request itself
only where no agent would ask.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from trunkline.frozen import replace
from trunkline_gateway.admission.contents import all_of, visibly
from trunkline_gateway.admission.request import Admission, Kind
from trunkline_gateway.approvals.proposals import check_approvers, own_approval, propose
from trunkline_gateway.hops import Hop, Hops, column
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import CONFIRM, OWNER, Terms


def carry_doubt(hop: Hop, at: Admission) -> Hop:
    """Bring the hop's route up to what is unconfirmed above it."""
    if at.request.is_a_guessed_answer:
        return replace(hop, route=hop.route.model_copy(update={"unconfirmed": True}))
    if not _may_be_a_guess(hop, at):
        return hop
    inherited, passed_on = _inherits(hop, at), at.request.input.option(CONFIRM, bool)
    if not (hop.route.unconfirmed or inherited or passed_on):
        return hop
    missing = at.config.never_seen if passed_on else hop.route.missing
    if at.parent and inherited:
        missing = missing or at.parent.route.missing
    if missing and _confirmed_without(at.hops, hop, missing):
        missing = ()
    route = hop.route.model_copy(update={"unconfirmed": True, "missing": missing})
    return replace(hop, route=route)


def hold_for_approval(hop: Hop, at: Admission) -> Hop:
    """An answer can ask for anything, so it is held too, unless it is the approver's own."""
    if (outbox := hop.content.outbox) is None:
        return hop
    if at.request.kind is Kind.RESUMPTION:
        if (own := own_approval(at.hops, hop)) and own.held and own.state == "pending":
            for named in at.target.approvers(hop, at) - {OWNER}:
                check_approvers(own, hop, named)
        return hop
    needed = at.target.approvers(hop, at) | ({OWNER} if _we_must_confirm(hop, at) else set())
    own_answer = at.request.kind is Kind.ANSWER and at.request.in_person
    if not needed or (needed == {OWNER} and own_answer):
        return hop
    if len(others := needed - {OWNER}) > 1:
        why = f"{hop.agent} is approved as a whole, but its skills name several roles or people"
        raise Denied(why)
    terms = Terms(action=hop.skill, input=all_of(outbox, hop.content.held.extensions))
    summary = f"Send this to {hop.skill}? {visibly(terms.model_dump_json(include={'input'})[9:-1])}"
    return propose(at.hops, hop, terms, summary, next(iter(others), OWNER), at.config)


def _may_be_a_guess(hop: Hop, at: Admission) -> bool:
    return at.request.opens and hop.effect == "write" and not hop.consent.granted


def _inherits(hop: Hop, at: Admission) -> bool:
    """An agent without the kit reads the words for itself, so what it calls is its own choice."""
    above = at.parent
    return bool(
        above and above.route.unconfirmed and (hop.legs or at.config.member(above.agent).kit)
    )


def _we_must_confirm(hop: Hop, at: Admission) -> bool:
    if at.target.confirms or not (hop.route.unconfirmed and _may_be_a_guess(hop, at)):
        return False
    passed_on = bool(hop.legs) or at.request.input.option(CONFIRM, bool)
    return bool(hop.route.missing) or (_inherits(hop, at) and not passed_on)


def _confirmed_without(hops: Hops, hop: Hop, missing: Sequence[str]) -> bool:
    """Whether the user has said yes in this conversation, knowing that these agents are missing."""
    root = hops.get(hop.root_id, lock=False) if hop.lineage.path else hop
    roots = sa.select(column.id).filter_by(owner=root.owner, context_id=root.task.context_id)
    routes = sa.select(column.route).where(column.root_id.in_(roots.correlate(None)))
    return any(
        not each.unconfirmed and {*missing} <= {*each.missing} for each in hops.db.scalars(routes)
    )
