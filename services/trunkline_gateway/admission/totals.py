"""Counting a call in its running totals as it is admitted, and settling them when it ends."""

import time
from decimal import Decimal

from trunkline.api.people import InputReport
from trunkline.fleet.totals import Amounts
from trunkline.frozen import replace
from trunkline_gateway import totals
from trunkline_gateway.admission.request import Admission, Kind
from trunkline_gateway.admission.targets import AgentTarget, says_more
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.proposals import own_approval
from trunkline_gateway.hops import Hop, Hops, column, current
from trunkline_gateway.registry import Registry, Snapshot
from trunkline_gateway.totals import STILL_OPEN, Call, Counted, Progress
from trunkline_protocols.a2a.tasks import COMPLETED, error_of, provenance_of, state_name
from trunkline_protocols.errors import Denied, Unavailable
from trunkline_protocols.extension import ERROR, IN_DOUBT, PROVENANCE


def count_totals(hop: Hop, at: Admission) -> Hop:
    """A kit service reports what it reads from words and answers. No other may be sent those."""
    request, config = at.request, at.config
    if not (isinstance(at.target, AgentTarget) and (request.opens or request.kind is Kind.ANSWER)):
        return hop
    member = config.member(hop.agent)
    if member.is_tool_server and not request.opens:  # an answer changes no argument
        return hop
    if request.opens and hop.effect == "write" and not hop.consent.granted:
        totals.check_named_skills(config, member)
    if not totals.concerns(config, member, hop.skill) or (
        member.reports_input and not request.opens
    ):
        return hop
    fields, skill = request.input.fields or {}, member.skills.get(hop.skill)
    unread = not member.reports_input and not request.input.is_only_fields
    if member.is_tool_server:  # which is sent nothing but these fields
        unread = False
    elif skill and skill.input_schema and not member.reports_input:
        unread = says_more(request.input, hop.content.input | fields, skill)
    call = Call(hop.principal, member, hop.skill, fields, bool(hop.consent.granted), unread)
    amounts = totals.amounts_of(config, call, complete=request.opens and not member.reports_input)
    if request.opens:
        progress = Progress.EXPECTED if member.reports_input else Progress.BEGUN
        _count(at.hops, config, hop, call, amounts, progress)
    else:  # its agent may have acted on the first amount already, so one in an answer is more
        had = {each.total: each.amount for each in totals.where(at.hops, key=_key(hop))}
        summed = [name for name in amounts if config.fleet.totals[name].field]
        amounts = {name: amounts[name] + had.get(name, 0) for name in summed}
        call = replace(call, input=hop.content.input | fields)
        _count(at.hops, config, hop, call, amounts, Progress.FIRM)
    return hop


def count_reported(hops: Hops, seen: Hop, report: InputReport, config: Snapshot) -> None:
    """A kit skill begins only once this has committed."""
    if not (hop := current(hops, seen)).is_open_as(seen):
        raise Denied(f"task {hop.id} has ended", rule="parent.ended")
    if report.written:
        for counted in totals.where(hops, key=_key(hop)):
            totals.save(hops, replace(counted, progress=Progress.FIRM))
        return
    granted = bool(hop.consent.granted)
    call = Call(hop.principal, config.member(hop.agent), hop.skill, report.input, granted)
    _count(hops, config, hop, call, totals.amounts_of(config, call, complete=True), Progress.BEGUN)


def _count(
    hops: Hops, config: Snapshot, hop: Hop, call: Call, amounts: Amounts, progress: Progress
) -> None:
    """Bring what is counted for the hop up to these amounts, from its approval's share first."""
    own = {each.total: each for each in totals.where(hops, key=_key(hop))}
    reserved = _reserved_for(hops, hop)
    more, drawn = {}, {}
    for name, amount in amounts.items():
        counted = own.setdefault(name, totals.new(config, name, _key(hop), hop, progress))
        more[name] = amount - counted.amount
        if counted.progress != Progress.EXPECTED:  # only then is it known that less was meant
            more[name] = max(more[name], Decimal(0))
        drawn[name] = min(more[name], reserved[name].amount) if name in reserved else Decimal(0)
    rises = {name: more[name] - drawn[name] for name in amounts}
    if not reserved or any(rise > 0 for rise in rises.values()):  # or it was judged when reserved
        totals.judge(hops, config, call, rises)
    for name in amounts:
        counted = replace(own[name], hop_id=hop.id, ended_ns=STILL_OPEN)
        if counted.progress != Progress.FIRM:
            counted = replace(counted, progress=progress)
        totals.save(hops, counted, more[name])
        if drawn[name]:
            totals.save(hops, reserved[name], -drawn[name])


def settle_totals(registry: Registry, hops: Hops, hop: Hop) -> None:
    """Keep a hop's amounts in step with it, in the transaction that changed its status."""
    if not registry.current.fleet.totals or (hop.version == 1 and not hop.ended):
        return
    for counted in totals.where(hops, hop_id=hop.id, ended_ns=STILL_OPEN):
        if counted.progress == Progress.RESERVED:
            state = store.get(hops.db, counted.key).state
            if hop.ended or state not in ("pending", "approved", "committed"):
                totals.delete(hops, counted)
        elif hop.ended and _was_not_made(hops, hop, counted):
            totals.delete(hops, counted)
            if reserved := _reserved_for(hops, hop).get(counted.total):  # to undo the rest with
                totals.save(hops, reserved, counted.amount)
        elif hop.ended:
            totals.save(hops, replace(counted, progress=Progress.FIRM, ended_ns=time.time_ns()))
        elif counted.progress == Progress.BEGUN and _may_have_acted(hop):
            totals.save(hops, replace(counted, progress=Progress.FIRM))


def _may_have_acted(hop: Hop) -> bool:
    """It may have paid and then asked "a receipt too?". A no to that does not undo the payment."""
    return hop.waiting and (hop.consent.committed or not hop.consent.approval_id)


def _was_not_made(hops: Hops, hop: Hop, counted: Counted) -> bool:
    """On any doubt, it was."""
    if hop.task.status.state == COMPLETED or counted.progress == Progress.FIRM:
        return False
    if counted.progress == Progress.EXPECTED or not hop.admitted:
        return True
    if counted.key != _key(hop):  # an earlier owner's, who ended its turn with a handoff
        return False
    unsent = isinstance(error_of(hop.task), Unavailable) and not hop.delivery.upstream_id
    stopped = unsent or _stopped_at_its_approval(hops, hop) or _refused_by_its_agent(hop)
    wrote = (column.effect == "write") & column.admitted & (column.state != "REJECTED")
    return stopped and not any(
        hop.id in each.lineage.path for each in hops.briefs(column.root_id == hop.root_id, wrote)
    )


def _stopped_at_its_approval(hops: Hops, hop: Hop) -> bool:
    """After a no, only a request that we held is sure to have gone no further."""
    own = own_approval(hops, hop)
    return bool(own and not own.given and (own.held or own.state == "withdrawn"))


def _refused_by_its_agent(hop: Hop) -> bool:
    """A refusal of ours, as of a result, names its kind. It has no provenance, or else a doubt."""
    said = hop.task.status.message.metadata
    is_its_own = PROVENANCE in said or ERROR not in said
    is_its_own &= IN_DOUBT not in provenance_of(hop.task).doubts
    return state_name(hop.task.status.state) == "REJECTED" and is_its_own


def _reserved_for(hops: Hops, hop: Hop) -> dict[str, Counted]:
    if not hop.consent.granted or hop.legs:
        return {}
    approval_id = hop.consent.granted.partition(" ")[0]
    found = totals.where(hops, key=approval_id, ended_ns=STILL_OPEN)
    return {each.total: each for each in found}


def _key(hop: Hop) -> str:
    """An effect that is sent again is counted once. Each owner of a task is counted apart."""
    return f"{hop.consent.granted or hop.id} {len(hop.legs)}"
