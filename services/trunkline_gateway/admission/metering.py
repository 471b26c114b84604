"""A model call's way into the pipeline and out of it: admitted and reserved, and then settled."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import sqlalchemy as sa

from trunkline.api.models import Basis
from trunkline.config.values import GATEWAY, MODEL
from trunkline.models.prices import Tokens
from trunkline.storage.prepared import Prepared
from trunkline.tasks.replicas import LIVING
from trunkline_gateway import model_calls, spending
from trunkline_gateway.admission import budgets
from trunkline_gateway.admission.lineage import has_lost_its_parent, lineage_of, parent_ended
from trunkline_gateway.admission.messages import Admit
from trunkline_gateway.admission.reservations import Crowded, Need, Reservation, reservation_for
from trunkline_gateway.admission.targets import ROUTING_MODEL
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Content, Delivery, Permit, Route
from trunkline_gateway.hops import Hop, Hops, current
from trunkline_gateway.model_calls import CALLS, ModelCall
from trunkline_gateway.refused_calls import note_refusal
from trunkline_gateway.spending import CHARGES
from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.errors import OverBudget, TrunklineError


@dataclass(frozen=True, kw_only=True)
class WantedCall:
    """A call that is yet to be admitted."""

    model: str
    name: str
    format: str
    need: Need
    body: Callable[[int], bytes]
    """The request as it is sent, given its limit of output."""
    step: str = ""
    message_id: str = ""
    """The message that the router is placing with it."""


class Admitted(NamedTuple):
    """A call that may be made, and what to send."""

    call: ModelCall
    body: bytes


class Settlement(NamedTuple):
    """How a call ended. With no `used`, it keeps its reservation."""

    status: str
    basis: Basis = "reservation"
    used: Tokens | None = None
    reply: bytes | None = None


_ADD_CHARGE = Prepared(CHARGES.insert())
_OF_THE_CALL = [
    CHARGES.c[name] == sa.bindparam(f"its_{name}") for name in ("hop_id", "agent", "key")
]
_SET_CHARGE = Prepared(CHARGES.update().where(*_OF_THE_CALL))


def admit_call(
    hops: Hops, caller: Caller, wanted: WantedCall, admit: Admit, call_id: str, replica: str
) -> Admitted | TrunklineError:
    """It is checked, reserved and audited, or none of these. A refusal is returned, to be kept."""
    parent = caller.parent and current(hops, caller.parent)
    hop, refusal = admit(hops, _standing_for(call_id, caller, wanted), parent)
    if has_lost_its_parent(caller, parent):
        refusal = parent_ended()
    outcome: Admitted | TrunklineError
    try:
        outcome = refusal or _reserve(hops, hop, caller, wanted, replica)
    except Crowded as crowded:
        return crowded  # which is no decision yet, since the call may wait
    except OverBudget as over:
        outcome = over
    decision = outcome if isinstance(outcome, TrunklineError) else hop.permit.rule
    audit_call(hops.db, caller, wanted.model, decision)
    return outcome


def audit_call(
    db: sa.Connection, caller: Caller, model: str, decision: str | TrunklineError
) -> None:
    principal, task = caller.principal, caller.parent.id if caller.parent else ""
    if model == ROUTING_MODEL:
        principal = principal.model_copy(update={"chain": (GATEWAY,)})
    audit(db, principal, "model", decision, MODEL + model, task)
    if caller.parent and isinstance(decision, TrunklineError):
        note_refusal(db, caller.parent, principal.via, model, decision)


def _standing_for(call_id: str, caller: Caller, wanted: WantedCall) -> Hop:
    """The call as the stages see any request. It is never stored, as it is no task."""
    return Hop(
        owner=caller.owner,
        principal=caller.principal,
        route=Route(skill=MODEL + wanted.model, stage="named"),
        lineage=lineage_of(call_id, caller, traceparent=""),
        permit=Permit(handle=""),
        delivery=Delivery(seconds_left=0),
        content=Content(task=Task(id=call_id)),
    )


def _reserve(hops: Hops, hop: Hop, caller: Caller, wanted: WantedCall, replica: str) -> Admitted:
    config, parent, budget = caller.config, caller.parent, caller.config.fleet.budget
    payers = budgets.payers_of(caller.principal, caller.agent, config)
    rooms = budgets.account_rooms(hops, hop, budget) + budgets.period_rooms(hops, payers, config)
    reserved: Reservation = reservation_for(wanted.need, rooms)
    tallies = budgets.day_tallies(payers, budgets.today())
    if caller.agent and not parent:
        tallies.append(budgets.own_tally(hop.lineage.account, budget, time.time()))
    call = ModelCall(
        id=hop.id,
        hop_id=parent.id if parent else _until_it_is_a_task(caller, wanted.message_id),
        root_id=parent.root_id if parent else "",
        principal=caller.principal.id,
        agent=caller.agent or GATEWAY,
        skill=parent.skill if parent else "",
        model=wanted.model,
        name=wanted.name,
        format=wanted.format,
        step=wanted.step,
        replica=replica,
        started_ns=hop.lineage.started_ns,
        used=reserved.tokens,
        millionths=reserved.millionths,
        priced=wanted.need.price is not None,
        tallies=tuple(tallies),
        traceparent=caller.traceparent[:100],
    )
    body = wanted.body(reserved.limit)
    model_calls.insert(hops.db, call, body if config.fleet.retention.prompts else None)
    spending.add(hops.db, tallies, call.spend)
    if parent:
        _add_charge(hops.db, call)
    return Admitted(call, body)


def settle(db: sa.Connection, call_id: str, end: Settlement, millionths: int) -> ModelCall | None:
    """It replaces whatever the call counted as, so it is safe to repeat, and mends a lost one."""
    if (before := model_calls.locked(db, call_id)) is None:
        return None
    call = replace(before, replica="", ended_ns=time.time_ns(), status=end.status, basis=end.basis)
    if end.used is not None:
        priced = call.priced or end.basis == "unbilled"
        call = replace(call, used=end.used, millionths=millionths, priced=priced)
    model_calls.save_settled(db, call, end.reply)
    spending.add(db, call.tallies, call.spend.less(before.spend))
    if call.root_id:
        key = {"its_hop_id": call.hop_id, "its_agent": call.agent, "its_key": call.id}
        _SET_CHARGE(db, **key, **_amounts(call))
    return call


def settle_lost(db: sa.Connection, replica: str, in_flight: Collection[str]) -> list[ModelCall]:
    """The calls that nobody is making any longer keep their reservations as spent."""
    unsettled = sa.select(CALLS.c.id, CALLS.c.replica).where(CALLS.c.replica > "")
    orphaned = (CALLS.c.replica == replica) | CALLS.c.replica.not_in(LIVING.order_by(None))
    lost = []
    for row in db.execute(unsettled.where(orphaned)).all():
        if row.id not in in_flight and (call := model_calls.locked(db, row.id)) and call.replica:
            lost.append(settle(db, row.id, Settlement("lost"), 0))
    return list(filter(None, lost))


def attach_routing(hops: Hops, caller: Caller, message_id: str, task_id: str) -> None:
    """The router's calls for a message came before its task, and now join that task's tree."""
    if not (key := _until_it_is_a_task(caller, message_id)):
        return  # an empty key is that of every call which is for no task
    theirs = CALLS.c.hop_id == key
    if calls := model_calls.read(hops.db, model_calls.SELECT.where(theirs)):
        hop = hops.brief(task_id)
        place = {"hop_id": hop.id, "root_id": hop.root_id}
        hops.db.execute(CALLS.update().where(theirs).values(place))
        for call in calls:
            _add_charge(hops.db, replace(call, hop_id=hop.id))


def _until_it_is_a_task(caller: Caller, message_id: str) -> str:
    """An agent's own account has been charged already, so its calls are never attached."""
    return derived_id(caller.owner, message_id) if message_id and not caller.agent else ""


def _add_charge(db: sa.Connection, call: ModelCall) -> None:
    key = {"hop_id": call.hop_id, "agent": call.agent, "key": call.id}
    _ADD_CHARGE(db, **key, **_amounts(call), metered=True)


def _amounts(call: ModelCall) -> dict[str, object]:
    millionths = call.millionths if call.priced else None
    return {"tokens": call.spend.tokens, "millionths": millionths, "used": not call.replica}
