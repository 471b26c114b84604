"""Who has called whom, and what each successful task has cost."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import median
from typing import Any, get_args

import sqlalchemy as sa

from trunkline.api.tasks import Activity, Calls, State, Totals
from trunkline.config.values import GATEWAY
from trunkline_gateway.hops import HOPS, OPEN, column
from trunkline_gateway.spending import CHARGES

MOST_HOPS = 10_000
STATES: tuple[str, ...] = get_args(State)
"""Naming them all lets a query by time use the index on state and time."""

Rows = Sequence[sa.Row[Any]]
_READ = "id parent_id principal route legs agent admitted state started_ns updated_ns".split()


@dataclass
class Part:
    """One agent's part in a task. It succeeded if the task did."""

    agent: str
    skill: str
    caller: str
    """An agent, or "" for a person."""
    handed: bool
    state: str
    seconds: float
    tokens: int = 0
    millionths: int = 0
    priced: bool = True


def read(db: sa.Connection, since_ns: int) -> tuple[Rows, Rows]:
    """The latest hops, and their charges."""
    recent = column.state.in_(STATES) & (column.updated_ns >= since_ns)
    latest = sa.select(*(column[name] for name in _READ)).where(recent)
    hops = db.execute(latest.order_by(column.updated_ns.desc()).limit(MOST_HOPS)).all()
    charges = sa.select(CHARGES).join(HOPS.table, CHARGES.c.hop_id == column.id)
    read_too = recent & (column.updated_ns >= hops[-1].updated_ns) if hops else sa.false()
    return hops, db.execute(charges.where(read_too)).all()


def report(hops: Rows, charges: Rows) -> Activity:
    parts = {(hop.id, part.agent): part for hop in hops for part in _parts(hop)}
    parents = {hop.id: hop.parent_id for hop in hops}
    owners = {hop.id: hop.legs[0].agent if hop.legs else hop.agent for hop in hops}
    for charge in charges:  # it counts for its own task, and for each task above
        hop_id, agent = charge.hop_id, charge.agent
        if agent == GATEWAY:  # the router's own call
            agent = owners.get(hop_id, "")
        while part := parts.get((hop_id, agent)):
            part.tokens += charge.tokens
            part.millionths += charge.millionths or 0
            part.priced &= charge.millionths is not None or not charge.tokens
            hop_id, agent = parents[hop_id], part.caller
    calls = Counter((part.caller, part.agent, part.handed) for part in parts.values())
    failed = Counter((p.caller, p.agent, p.handed) for p in parts.values() if p.state == "FAILED")
    ended = [part for part in parts.values() if part.state not in OPEN]
    return Activity(
        complete=len(hops) < MOST_HOPS,
        refused=sum(not hop.admitted and hop.state == "REJECTED" for hop in hops),
        calls=[
            Calls(caller=key[0], to=key[1], handoff=key[2], count=count, failed=failed[key])
            for key, count in sorted(calls.items())
        ],
        agents=_totals(ended, lambda part: part.agent),
        skills=_totals(ended, lambda part: part.skill),
    )


def _parts(hop: sa.Row[Any]) -> Iterator[Part]:
    if not hop.admitted:
        return
    who, began = hop.principal, hop.started_ns
    starter = who.subject if who.kind == "agent" else ""
    caller = who.via if hop.parent_id else starter
    owners = [(leg.agent, leg.summary["skill"], leg.ended_ns) for leg in hop.legs if leg.agent]
    owners.append((hop.agent, hop.route.skill, hop.updated_ns))
    for number, (agent, skill, ended) in enumerate(owners):
        yield Part(agent, skill, caller, number > 0, hop.state, max(0, ended - began) / 1e9)
        caller, began = agent, ended


def _totals(parts: list[Part], name_of: Callable[[Part], str]) -> list[Totals]:
    groups: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        groups[name_of(part)].append(part)
    return [_total(name, group) for name, group in sorted(groups.items())]


def _total(name: str, parts: list[Part]) -> Totals:
    states = Counter(part.state for part in parts)
    successes, tokens = states["COMPLETED"], sum(part.tokens for part in parts)
    cost = Decimal(sum(part.millionths for part in parts)).scaleb(-6)
    priced = all(part.priced for part in parts)
    return Totals(
        name=name,
        tasks=len(parts),
        states=states,
        median_seconds=median(part.seconds for part in parts),
        tokens=tokens,
        cost=f"{cost:f}" if priced else None,
        tokens_per_success=round(tokens / successes) if successes else None,
        cost_per_success=f"{cost / successes:.6f}" if priced and successes else None,
    )
