"""Who has called whom, and what each successful task has cost. The database does the counting."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

import sqlalchemy as sa

from trunkline.api.tasks import Activity, Calls, Totals
from trunkline.config.values import GATEWAY
from trunkline_gateway.hops import HOPS, OPEN, column
from trunkline_gateway.observability.indexes import STATES, first_skill
from trunkline_gateway.spending import CHARGES

Row = sa.Row[Any]
Period = sa.ColumnElement[bool]

_AT_A_TIME = 20_000
"""Hops of one state in one statement. It bounds the memory that a long period takes."""
_WAS_HANDED_OFF = sa.type_coerce(column.legs, sa.Text) != "[]"


class Part(NamedTuple):
    """One agent's part in a task. It succeeded if the task did."""

    agent: str
    skill: str
    milliseconds: int


@dataclass
class Figures:
    """Those of one agent or one skill, over the tasks that have ended."""

    states: Counter[str] = field(default_factory=Counter)
    milliseconds: Counter[int] = field(default_factory=Counter)
    tokens: int = 0
    millionths: int = 0
    priced: bool = True

    def totals(self, name: str) -> Totals:
        successes, cost = self.states["COMPLETED"], Decimal(self.millionths).scaleb(-6)
        return Totals(
            name=name,
            tasks=self.states.total(),
            states=self.states,
            median_seconds=_median(self.milliseconds) / 1000,
            tokens=self.tokens,
            cost=f"{cost:f}" if self.priced else None,
            tokens_per_success=round(self.tokens / successes) if successes else None,
            cost_per_success=f"{cost / successes:.6f}" if self.priced and successes else None,
        )


class Tally:
    """A period's figures so far."""

    def __init__(self) -> None:
        self.states, self.requests = Counter[str](), Counter[str]()
        self.refused = 0
        self.calls: dict[tuple[str, str, bool], Counter[str]] = defaultdict(Counter)
        self.agents: dict[str, Figures] = defaultdict(Figures)
        self.skills: dict[str, Figures] = defaultdict(Figures)

    def add_hops(self, row: Row) -> None:
        self.states[row.state] += row.hops
        if row.is_request:
            self.requests["routed" if row.skill else "unrouted"] += row.hops
        if not row.admitted:
            self.refused += row.hops * (row.state == "REJECTED")
            return
        caller = row.caller
        for number, part in enumerate(_parts(row, row.milliseconds)):
            self.calls[caller, part.agent, number > 0][row.state] += row.hops
            caller = part.agent
            for figures in () if row.state in OPEN else self._of(part):
                figures.states[row.state] += row.hops
                figures.milliseconds[part.milliseconds] += row.hops

    def add_charges(self, row: Row) -> None:
        parts = _parts(row, 0)
        spender = _spender(row) if row.legs else GATEWAY
        # The router's own calls count for the agent that it first chose.
        part = next((each for each in reversed(parts) if each.agent == spender), parts[0])
        for figures in self._of(part):
            figures.tokens += int(row.tokens)
            figures.millionths += int(row.millionths or 0)
            figures.priced &= not row.unpriced

    def report(self) -> Activity:
        def totals(by_name: dict[str, Figures]) -> list[Totals]:
            return [each.totals(name) for name, each in sorted(by_name.items()) if each.states]

        return Activity(
            complete=True,
            requests=self.requests.total(),
            unrouted=self.requests["unrouted"],
            refused=self.refused,
            states=self.states,
            calls=[
                Calls(caller=caller, to=to, handoff=handed, count=n.total(), failed=n["FAILED"])
                for (caller, to, handed), n in sorted(self.calls.items())
            ],
            agents=totals(self.agents),
            skills=totals(self.skills),
        )

    def _of(self, part: Part) -> tuple[Figures, Figures]:
        return self.agents[part.agent], self.skills[part.skill]


def report(db: sa.Connection, since_ns: int) -> Activity:
    tally = Tally()
    for period in _periods(db, since_ns):
        for row in db.execute(_hops(db, period)).all():
            tally.add_hops(row)
        for row in db.execute(_charges(db, period)).all():
            tally.add_charges(row)
    return tally.report()


def _periods(db: sa.Connection, since_ns: int) -> Iterator[Period]:
    while True:
        later = sa.select(column.updated_ns).where(column.updated_ns > since_ns)
        nth = later.order_by(column.updated_ns).offset(_AT_A_TIME).limit(1)
        ends = [end for state in STATES if (end := db.scalar(nth.filter_by(state=state)))]
        period = column.state.in_(STATES) & (column.updated_ns >= since_ns)
        if not ends:
            yield period
            return
        yield period & (column.updated_ns < (since_ns := min(ends)))


def _hops(db: sa.Connection, period: Period) -> sa.Select[*tuple[Any, ...]]:
    """How many hops there are of each sort. A delegated hop's owner is `hop:PARENT:AGENT`."""
    caller = sa.case(
        (column.parent_id.is_not(None), _after(sa.func.length(column.parent_id) + len("hop::"))),
        (column.owner.startswith("agent:"), _after(len("agent:"))),
        else_="",
    )
    taken = (column.updated_ns - column.started_ns) // 10**6
    to_three_figures = [(taken >= 10 ** (n + 2), taken - taken % 10**n) for n in (4, 3, 2, 1)]
    sorts = sa.select(
        *_owners(db),
        column.state,
        column.admitted,
        column.parent_id.is_(None).label("is_request"),
        caller.label("caller"),
        sa.case(*to_three_figures, (taken > 0, taken), else_=0).label("milliseconds"),
    )
    each = sorts.where(period).subquery()
    return sa.select(each, sa.func.count().label("hops")).group_by(*each.c)


def _charges(db: sa.Connection, period: Period) -> sa.Select[*tuple[Any, ...]]:
    """What each sort of ended hop has spent, with all that was beneath it."""
    kept = column.id, column.root_id, column.path, *_owners(db)
    hop = sa.select(*kept).where(period, column.admitted, column.state.not_in(OPEN)).subquery()
    spent, c = HOPS.table.alias("spent"), CHARGES.c
    is_own = spent.c.id == hop.c.id
    is_beneath = sa.type_coerce(spent.c.path, sa.Text).contains(hop.c.id)
    by_whom = {
        "spender": sa.case((is_own, c.agent), else_=""),
        "path": hop.c.path,
        "spent_path": spent.c.path,
        "spent_for": spent.c.principal,
    }
    sorts = [
        *(hop.c[each.name] for each in _owners(db)),
        *(sa.case((hop.c.legs.is_not(None), it)).label(name) for name, it in by_whom.items()),
    ]
    each = (
        sa.select(*sorts, c.tokens, c.millionths)
        .join_from(hop, spent, (spent.c.root_id == hop.c.root_id) & (is_own | is_beneath))
        .join(CHARGES, c.hop_id == spent.c.id)
        .subquery()
    )
    sort = [each.c[it.name] for it in sorts]
    return sa.select(
        *sort,
        sa.func.sum(each.c.tokens).label("tokens"),
        sa.func.sum(each.c.millionths).label("millionths"),
        sa.func.count().filter(each.c.millionths.is_(None), each.c.tokens > 0).label("unpriced"),
    ).group_by(*sort)


def _owners(db: sa.Connection) -> list[sa.Label[Any]]:
    """Who had a hop. One that was handed off is a sort of its own, which Python takes apart."""
    whole = "legs", "route", "started_ns", "updated_ns"
    return [
        column.agent.label("agent"),
        first_skill(db).label("skill"),
        *(sa.case((_WAS_HANDED_OFF, column[name])).label(name) for name in whole),
    ]


def _after(characters: Any) -> sa.ColumnElement[str]:
    return sa.func.substr(column.owner, characters + 1)


def _parts(row: Row, milliseconds: int) -> list[Part]:
    if not row.legs:
        return [Part(row.agent, row.skill, milliseconds)]
    owners = [(leg.agent, leg.summary["skill"], leg.ended_ns) for leg in row.legs if leg.agent]
    owners.append((row.agent, row.route.skill, row.updated_ns))
    starts = [row.started_ns, *(ended for _, _, ended in owners)]
    return [
        Part(agent, skill, max(0, ended - began) // 10**6)
        for (agent, skill, ended), began in zip(owners, starts, strict=False)
    ]


def _spender(row: Row) -> str:
    """Which of a hop's owners spent it, or called the agent that did."""
    depth = len(row.spent_path) - len(row.path)
    return str(row.spent_for.chain[-depth] if depth else row.spender)


def _median(counted: Counter[int]) -> float:
    values = sorted(counted)
    ranks = [*zip(values, accumulate(counted[value] for value in values), strict=True)]
    middle = (counted.total() + 1) // 2, counted.total() // 2 + 1
    return sum(next(value for value, rank in ranks if rank >= each) for each in middle) / 2
