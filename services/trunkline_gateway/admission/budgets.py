"""The budgets of tokens and money that a call must fit: its tree's, and those over time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Literal

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.fleet.models import EVERY, PayerKind, PeriodBudget
from trunkline.fleet.sections import Budget
from trunkline.storage.prepared import Prepared
from trunkline_gateway import spending
from trunkline_gateway.hops import Hop, Hops, column
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.spending import DAY, Spend, Tally, as_money, as_spend, charges_of
from trunkline_protocols.errors import OverBudget

Unit = Literal["tokens", "cost"]
Payers = dict[PayerKind, str]
_STEPS_IN_A_WINDOW = 60


@dataclass(frozen=True)
class Room:
    """One limit, and how much of it has gone. Money is in millionths."""

    unit: Unit
    most: int
    used: int
    held: int
    """The part of `used` that calls in flight have reserved, and may give back."""
    section: str
    whose: str
    refills: datetime | None = None

    def refusal(self, wanted: int, detail: str = "") -> OverBudget:
        shown: Callable[[int], object] = as_money if self.unit == "cost" else int
        rule = f"{self.section}.max_{self.unit}"
        amounts = f"{self.unit} {shown(self.used + wanted)} of {shown(self.most)} ({self.whose})"
        remedy = f"raise {rule} in trunkline.yaml"
        if self.refills:
            remedy = f"it refills at {self.refills:%Y-%m-%dT%H:%M:%SZ}, or {remedy}"
        why = "; ".join(filter(None, [amounts, detail, remedy]))
        return OverBudget(f"budget exceeded: {why}", rule=rule)


def check_within(rooms: list[Room]) -> None:
    for room in rooms:
        if room.used > room.most:
            raise room.refusal(0)


def _rooms(limits: Budget | PeriodBudget, spent: Spend, room: Callable[..., Room]) -> list[Room]:
    rooms = []
    if limits.max_tokens is not None:
        rooms.append(room("tokens", limits.max_tokens, spent.tokens, spent.held_tokens))
    if limits.max_cost is not None:
        most = int(Decimal(limits.max_cost).scaleb(6))
        rooms.append(room("cost", most, spent.millionths, spent.held_millionths))
    return rooms


# A call tree's budget, or that of an agent which acts as itself


def _in_window(account: object, root: object, since_ns: object) -> sa.ColumnElement[bool]:
    counts = (column.started_ns > since_ns) | (column.state == "WORKING") | (column.root_id == root)
    return (column.account == account) & counts


_TREE_SPEND = Prepared(charges_of(column.root_id == sa.bindparam("root")))
_WINDOW_SPEND = Prepared(
    charges_of(_in_window(*map(sa.bindparam, ("account", "root", "since_ns"))))
)


def in_account(hops: Hops, hop: Hop, budget: Budget) -> sa.ColumnElement[bool]:
    """The hops that share this one's budget, which is locked so that racing calls take turns."""
    hops.exclusive(hop.lineage.account)
    if hop.lineage.account == hop.root_id:
        return column.root_id == hop.root_id
    return _in_window(**_window(hop, budget))


def account_rooms(hops: Hops, hop: Hop, budget: Budget) -> list[Room]:
    hops.exclusive(account := hop.lineage.account)
    if account == hop.root_id:
        spent = as_spend(_TREE_SPEND(hops.db, root=hop.root_id)[0])
    else:
        spent = as_spend(_WINDOW_SPEND(hops.db, **_window(hop, budget))[0])
        payer, since = own_tally(account, budget, time.time() - budget.agent_window_seconds)
        spent = spent.plus(spending.spent_since(hops.db, payer, since))
    return _rooms(budget, spent, partial(Room, section="budget", whose=hop.call_path()))


def own_tally(account: str, budget: Budget, moment: float) -> Tally:
    """Where an agent's model calls are summed when they are for no task."""
    step = max(1, int(budget.agent_window_seconds / _STEPS_IN_A_WINDOW))
    return Tally(f"own {account}", int(moment // step * step))


def _window(hop: Hop, budget: Budget) -> dict[str, object]:
    since_ns = time.time_ns() - int(budget.agent_window_seconds * 1e9)
    return {"account": hop.lineage.account, "root": hop.root_id, "since_ns": since_ns}


# Budgets over time. Days and months are those of UTC.


def payers_of(principal: Principal, agent: str, config: Snapshot) -> Payers:
    """Whoever the call is for, the agent that makes it, and that agent's team."""
    team = config.agents[agent].entry.team if agent in config.agents else ""
    user = principal.subject if principal.kind == "user" else ""
    named: Payers = {"user": user, "agent": agent, "team": team}
    return {kind: name for kind, name in named.items() if name}


def today() -> int:
    return int(time.time() // DAY * DAY)


def day_tallies(payers: Payers, day: int) -> list[Tally]:
    """They are kept with or without a budget, so that a new one counts the month so far."""
    return [Tally(f"{kind}:{name}", day) for kind, name in payers.items()]


def period_rooms(hops: Hops, payers: Payers, config: Snapshot) -> list[Room]:
    rooms = []
    for kind, name in payers.items():
        for budget in _budgets_of(kind, name, config):
            hops.exclusive(f"budget of {kind}:{name}")
            since, refills = period_of(budget.per)
            spent = spending.spent_since(hops.db, f"{kind}:{name}", since)
            whose = f"the {'daily' if budget.per == 'day' else 'monthly'} budget of {kind} {name}"
            room = partial(Room, section="period_budgets", whose=whose, refills=refills)
            rooms += _rooms(budget, spent, room)
    return rooms


def budget_of(kind: PayerKind, name: str, per: str, config: Snapshot) -> PeriodBudget | None:
    """A budget that names the payer takes the place of the one for all."""
    listed = config.period_budgets
    return listed.get((kind, name, per)) or listed.get((kind, EVERY, per))


def _budgets_of(kind: PayerKind, name: str, config: Snapshot) -> Iterator[PeriodBudget]:
    for per in "day", "month":
        if budget := budget_of(kind, name, per, config):
            yield budget


def period_of(per: str) -> tuple[int, datetime]:
    """When the present one began, and when the next will."""
    start = datetime.fromtimestamp(today(), UTC)
    if per == "day":
        return int(start.timestamp()), start + timedelta(days=1)
    start = start.replace(day=1)
    return int(start.timestamp()), (start + timedelta(days=31)).replace(day=1)
