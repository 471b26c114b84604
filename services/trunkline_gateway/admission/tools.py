"""A tool server as a target: each tool has its own arguments, policy and approval."""

from trunkline.auth.tool_policy import ToolDecision
from trunkline.frozen import replace
from trunkline_gateway.admission.arguments import check_arguments
from trunkline_gateway.admission.project import outbox_for
from trunkline_gateway.admission.request import Admission, Kind, Request
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.proposals import FOR_CLIENTS
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Member, Snapshot
from trunkline_protocols.a2a import parts
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import OWNER, Approvers


def authorize_call(hop: Hop, request: Request, member: Member, config: Snapshot) -> str:
    """An answer is to the server's own question, and so has no say in the arguments."""
    tool, granted = config.owner_of(hop.skill).skills[hop.skill], bool(hop.consent.granted)
    arguments = (request.input.fields or {}) if request.opens else hop.content.input
    decision = ToolDecision(member.policy, hop.principal, tool, arguments, granted)
    try:
        if request.opens:
            if not member.is_open_to(hop.principal, hop.skill):
                decision.allowing_rule()  # whoever may not call it learns nothing of its schema
            check_arguments(tool, request.input)
            if request.input.text.strip():
                member.policy.check_any_input(hop.principal, hop.skill, granted=granted)
        return decision.allowing_rule()
    except Denied as denial:
        raise _with_way_out(denial, hop, member) from None


def with_call(hop: Hop, at: Admission, member: Member) -> Hop:
    """The outbox has the arguments alone, since its approver is shown all that is in it."""
    sent = at.request.input.stored_form
    if not at.request.opens:
        return outbox_for(at.hops, hop, member.entry, sent, confirm=False)
    message = parts.user_message("", {}, id=sent.message.message_id)
    for part in sent.message.parts:
        if part.HasField("data"):
            message.parts[0].data.CopyFrom(part.data)  # with its numbers as they were written
    outbox = hop.addressed(message)
    held = hop.content.held.model_copy(update={"extensions": ()})
    return replace(hop, content=replace(hop.content, held=held)).with_outbox(outbox)


def approvers_of(hop: Hop, at: Admission, member: Member) -> set[str | Approvers]:
    """Its owner for any write, and whoever the entry names. A guess is never waived."""
    overlay = member.entry.skills.get(hop.skill.removeprefix(f"{member.name}."))
    said = overlay.approval if overlay else None
    if at.request.kind is Kind.ANSWER or (hop.effect == "read" and not said):
        return set()
    needed: set[str | Approvers] = {OWNER, said or OWNER}
    if needed == {OWNER} and _owner_has_approved(hop, at):
        return set()
    tool, granted = member.skills[hop.skill], bool(hop.consent.granted)
    decision = ToolDecision(member.policy, hop.principal, tool, hop.content.input, granted)
    if not (rule := decision.waiving_rule(by_entry=said is False)):
        return needed
    if hop.route.unconfirmed and hop.effect == "write" and not granted:
        return {OWNER}
    if at.request.opens:
        audit(at.hops.db, hop.principal, "waive approval", rule, hop.skill, hop.id)
    return set()


def _owner_has_approved(hop: Hop, at: Admission) -> bool:
    """As an effect. The agent that asked chose the approvers, so not any yes will do."""
    if not hop.consent.granted:
        return False
    deciders = store.get(at.hops.db, hop.consent.granted.partition(" ")[0]).deciders
    if not hop.principal.client:
        return OWNER in deciders
    owners = at.config.fleet.owners_of(hop.principal)
    return bool({*owners} & {*deciders.values()}) if owners else FOR_CLIENTS in deciders


def _with_way_out(denial: Denied, hop: Hop, member: Member) -> Denied:
    agent, entry = hop.principal.via, member.entry
    if denial.rule != "default-deny" or not (agent and {*entry.allow} & {*hop.principal.roles}):
        return denial
    way_out = f"to let {agent} call for them, add it to `via` in the entry of {member.name}"
    return Denied(f"{denial}; {way_out}", rule=denial.rule)
