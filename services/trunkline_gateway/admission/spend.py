"""Holding a call tree to its budget: as it delegates, and as its agents report what they spend."""

from decimal import Decimal

import sqlalchemy as sa

from trunkline.api.models import Amount
from trunkline.api.tasks import Charge
from trunkline.fleet.models import UNPRICED_MILLIONTHS
from trunkline.fleet.sections import Budget
from trunkline.storage import upsert
from trunkline_gateway import spending
from trunkline_gateway.admission import budgets
from trunkline_gateway.admission.request import Admission
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column, current
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.spending import CHARGES, Spend
from trunkline_protocols.errors import Denied, OverBudget, TooLarge

_MOST_CHARGES = 10_000
"""For one task. Each new one is checked against the sum of the rest."""


def spend(hop: Hop, at: Admission) -> Hop:
    if not at.request.opens:
        return hop
    if hop.agent in hop.callers:
        why = f"an agent cannot call itself, directly or through others ({hop.call_path()})"
        raise Denied(why, rule="cycle")
    if hop.consent.granted:  # approved effects must be made, whatever is left
        return hop
    if at.parent and at.parent.waiting and not at.parent.beneath.showing:  # its clock is stopped
        why = f"an agent cannot call on while it waits ({hop.call_path()})"
        raise Denied(why, rule="parent.waiting")
    if at.request.model:  # which is no delegation; its tokens are reserved once it is admitted
        return hop
    if hop.legs:
        check(hop, "handoff", len(hop.legs), at.config.fleet.budget, "max_handoffs")
    elif hop.lineage.path or hop.principal.kind == "agent":
        _delegate(at.hops, hop, at.config)
    return hop


def _delegate(hops: Hops, hop: Hop, config: Snapshot) -> None:
    budget = config.fleet.budget
    check(hop, "depth", len(hop.lineage.path), budget, "max_depth")
    others = budgets.in_account(hops, hop, budget) & column.admitted & (column.id != hop.id)
    # A user's own request is no delegation. An agent's is, or it could start over for free.
    delegated = column.id != column.account
    what, setting = "delegation", "max_delegations"
    if budget.counts_tool_calls_apart and (servers := config.tool_servers):
        is_tool_call = column.agent.in_(servers)
        delegated &= is_tool_call if hop.agent in servers else ~is_tool_call
        if hop.agent in servers:
            what, setting = "tool call", "max_tool_calls"
    running = IS_OPEN & column.parent_id.is_not_distinct_from(hop.lineage.parent_id)
    counts = sa.select(sa.func.count().filter(delegated), sa.func.count().filter(running))
    delegations, siblings = hops.db.execute(counts.where(others)).one()
    check(hop, what, delegations + 1, budget, setting)
    check(hop, "branch", siblings + 1, budget, "max_fan_out")
    budgets.check_within(budgets.account_rooms(hops, hop, budget))


def charge(hops: Hops, seen: Hop, asked: Charge, config: Snapshot) -> Amount:
    """Refuses what would go over. What has been used is recorded even so, and stops the tree."""
    hop, budget = current(hops, seen), config.fleet.budget
    hops.exclusive(hop.lineage.account)
    payers = budgets.payers_of(hop.principal, seen.agent, config)
    _record(hops.db, {"hop_id": hop.id, "agent": seen.agent, "key": asked.key}, asked, payers)
    rooms = budgets.account_rooms(hops, hop, budget) + budgets.period_rooms(hops, payers, config)
    if not asked.used:
        budgets.check_within(rooms)
        spender = hop.principal.model_copy(update={"chain": (seen.agent,)})
        audit(hops.db, spender, "spend", "budget", hop.skill, hop.id)
    tokens, millionths = (
        max(0, min(room.most - room.used for room in rooms if room.unit == unit))
        for unit in ("tokens", "cost")
    )
    return Amount(tokens=tokens, cost=str(spending.as_money(millionths)))


def _record(db: sa.Connection, key: dict[str, str], asked: Charge, payers: budgets.Payers) -> None:
    before = db.execute(CHARGES.select().filter_by(**key)).first()
    count = sa.select(sa.func.count()).where(CHARGES.c.hop_id == key["hop_id"], ~CHARGES.c.metered)
    if before is None and db.execute(count).scalar_one() >= _MOST_CHARGES:
        raise TooLarge(f"at most {_MOST_CHARGES} charges are kept for one task; report fewer keys")
    if before and (before.used or before.metered):  # that cannot be unsaid
        return
    millionths = None if asked.cost is None else spending.in_millionths(asked.cost)
    day, more = budgets.today(), _counted(asked.tokens, millionths)
    if before and before.day:
        day, more = before.day, more.less(_counted(before.tokens, before.millionths))
    amounts = {"tokens": asked.tokens, "millionths": millionths, "used": asked.used, "day": day}
    upsert(db, CHARGES, key | amounts)
    spending.add(db, budgets.day_tallies(payers, day), more)


def _counted(tokens: int, millionths: int | None) -> Spend:
    return Spend(tokens, tokens * UNPRICED_MILLIONTHS if millionths is None else millionths)


def check(hop: Hop, what: str, amount: int | Decimal, budget: Budget, setting: str) -> None:
    if amount > (most := getattr(budget, setting)):
        raise OverBudget(
            f"budget exceeded: {what} {amount} of {most} ({hop.call_path()}); "
            f"raise budget.{setting} in trunkline.yaml",
            rule=f"budget.{setting}",
        )
