"""Running totals: the amounts that are counted in each, and whether one more may be.

A total is locked from when it is read until the transaction ends, so racing calls take turns. An
amount counts in every period for which its task is open, so none can be saved up for a later one.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Annotated

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.auth.tool_policy import ToolDecision
from trunkline.fleet.totals import SMALLEST, Amounts, Total, check_limits
from trunkline.storage import upsert
from trunkline.storage.columns import Mapper, Nanoseconds
from trunkline_gateway.hops import HOPS, IS_OPEN, Hop, Hops, column
from trunkline_gateway.registry import Member, Snapshot
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import Effect, Json

STILL_OPEN = 2**62
_KEPT_NS = 32 * 86_400 * 10**9
"""Longer than any period."""


class Progress(StrEnum):
    """How far the work has got that an amount is counted for."""

    RESERVED = "reserved"
    """It is set aside for an approval's effects."""
    EXPECTED = "expected"
    """A kit service has yet to report the whole input, so the skill has not begun."""
    BEGUN = "begun"
    FIRM = "firm"
    """It may have been made, whatever its task comes to."""


@dataclass(frozen=True, kw_only=True)
class Counted:
    """One amount in one total."""

    total: str
    key: str
    """Of the call, the effect or the approval. It is the same for a repeat."""
    whom: str
    """The principal's id, or "" in a total for the whole fleet."""
    hop_id: str
    units: Annotated[int, sa.BigInteger()]
    """In ten-thousandths."""
    progress: Annotated[str, sa.Text()]
    ended_ns: Nanoseconds = STILL_OPEN

    @property
    def amount(self) -> Decimal:
        return self.units * SMALLEST


COUNTED = sa.Table(
    "counted",
    HOPS.metadata,
    *Mapper(Counted).columns,
    sa.PrimaryKeyConstraint("key", "total"),
    sa.Index("counted_by_whom", "whom", "total", "ended_ns"),
    sa.Index("counted_by_hop", "hop_id"),
    sa.Index("counted_by_age", "ended_ns"),
)


@dataclass(frozen=True)
class Call:
    """A call, as policy is asked about it."""

    principal: Principal
    member: Member
    skill: str
    input: Json
    granted: bool
    unread: bool = False
    """Its agent may find more input in it, in words or files."""


def counting(config: Snapshot, member: Member, skill: str) -> dict[str, Total]:
    """The totals that a call to this skill adds to."""
    every = config.fleet.totals.items()
    return {name: total for name, total in every if total.counts(skill, whole=member.foreign)}


def check_named_skills(config: Snapshot, member: Member) -> None:
    """A slip in a skill's name would leave that skill with no limit."""
    for name, total in config.fleet.totals.items():
        for skill in total.skills:
            if skill.partition(".")[0] == member.name and skill not in member.skills:
                why = f"totals.{name} names {skill}, which is not on the card of {member.name}"
                raise Denied(f"{why}, so its writes are refused", rule=f"totals.{name}")


def concerns(config: Snapshot, member: Member, skill: str) -> bool:
    """Whether a call to this skill adds to a total, or is decided by one."""
    return bool(config.fleet.totals and counting(config, member, skill)) or bool(
        member.policy.totals_read(skill, whole=member.foreign)
    )


def amounts_of(config: Snapshot, call: Call, *, complete: bool) -> dict[str, Decimal]:
    """What it adds to each total. If its input is `complete`, that must say."""
    amounts = {}
    for name, total in counting(config, call.member, call.skill).items():
        amount = total.amount_in(call.input)
        missing = amount is None and complete and call.skill in total.skills
        if missing or (call.unread and total.field):
            reads_words = not (call.member.reports_input or call.member.is_tool_server)
            how = ", in a data part with nothing beside it" if reads_words else ""
            why = f"{call.skill} is limited by the total {name}, so it needs {total.field}{how}"
            raise Denied(why, rule=f"totals.{name}")
        amounts[name] = amount or Decimal(0)
    return amounts


def judge(hops: Hops, config: Snapshot, call: Call, rises: Amounts) -> None:
    """Raises `Denied` unless the limits and the rules allow the totals to rise by so much."""
    who, policy, whole = call.principal, call.member.policy, call.member.foreign
    declared, read = config.fleet.totals, policy.totals_read(call.skill, whole=whole)
    for name in read - declared.keys():  # the last good policy outlives an edit of the fleet file
        raise Denied(f"a rule reads the total {name}, which is not in the fleet file")
    would_be = {
        name: _used(hops, name, declared[name], who) + rises.get(name, 0)
        for name in sorted({*rises, *read})
    }
    check_limits(declared, who.subject, would_be, [name for name in rises if rises[name] > 0])
    if not read:
        return
    try:
        if call.unread:
            policy.check_any_input(
                who, call.skill, granted=call.granted, whole=whole, totals=would_be
            )
        input = call.input
        if call.member.is_tool_server and (tool := call.member.skills.get(call.skill)):
            input = ToolDecision(policy, who, tool, input).input
        policy.authorize(who, call.skill, input, granted=call.granted, whole=whole, totals=would_be)
    except Denied as denial:
        standings = [declared[n].standing(n, who.subject, would_be[n]) for n in sorted(read)]
        raise Denied("; ".join([str(denial), *standings]), rule=denial.rule) from None


def reserve(
    hops: Hops, config: Snapshot, hop: Hop, approval_id: str, effects: Sequence[Effect]
) -> None:
    """Set aside all that an approval's effects may need, so that none is refused half way."""
    if not (config.fleet.totals and effects):
        return
    through = hop.principal.model_copy(update={"chain": (*hop.principal.chain, hop.agent)})
    calls, amounts = [], {}
    for position, effect in enumerate(effects):
        member = config.members.get(effect.skill.partition(".")[0])
        if member and concerns(config, member, effect.skill):
            calls.append(call := Call(through, member, effect.skill, effect.input, granted=True))
            amounts[position] = amounts_of(config, call, complete=not member.reports_input)
    needed = {
        name: most_needed(effects, {n: each.get(name, Decimal(0)) for n, each in amounts.items()})
        for name in {name for each in amounts.values() for name in each}
    }
    hops.db.execute(COUNTED.delete().filter_by(key=approval_id))
    for call in calls:
        judge(hops, config, call, needed)
    for name, amount in needed.items():
        save(hops, new(config, name, approval_id, hop, Progress.RESERVED), amount)


def most_needed(effects: Sequence[Effect], amounts: dict[int, Decimal]) -> Decimal:
    """By position. Either all are made, or those before a refusal are made and then undone."""
    made, undone = [Decimal(0)] * len(effects), [Decimal(0)] * len(effects)
    for position, amount in amounts.items():
        if (undoes := effects[position].compensates) is None:
            made[position] = amount
        else:
            undone[undoes] += amount
    last = max(n for n, effect in enumerate(effects) if effect.compensates is None)
    unfinished = sum(made) + sum(undone) - (0 if undone[last] else made[last])
    return Decimal(max(sum(made), unfinished))


def new(config: Snapshot, name: str, key: str, hop: Hop, progress: Progress) -> Counted:
    whom = _whom(config.fleet.totals[name], hop.principal)
    return Counted(total=name, key=key, whom=whom, hop_id=hop.id, units=0, progress=progress)


def where(hops: Hops, **equal: object) -> list[Counted]:
    rows = hops.db.execute(COUNTED.select().filter_by(**equal))
    return [Counted(**row) for row in rows.mappings()]


def save(hops: Hops, counted: Counted, more: Decimal = Decimal(0)) -> None:
    counted = replace(counted, units=counted.units + int(more / SMALLEST))
    upsert(hops.db, COUNTED, vars(counted) | {"progress": str(counted.progress)})


def delete(hops: Hops, counted: Counted) -> None:
    hops.db.execute(COUNTED.delete().filter_by(key=counted.key, total=counted.total))


def forget_old(db: sa.Connection) -> None:
    """It also closes amounts whose task ended while the fleet had no totals to settle."""
    now, at = time.time_ns(), COUNTED.c
    orphaned = (at.ended_ns == STILL_OPEN) & ~sa.exists().where(column.id == at.hop_id, IS_OPEN)
    db.execute(COUNTED.update().where(orphaned).values(ended_ns=now))
    db.execute(COUNTED.delete().where(at.ended_ns < now - _KEPT_NS))


def forget_uncounted(db: sa.Connection, config: Snapshot, who: Principal) -> None:
    """Those of a user's amounts that are in no total's present period."""
    at, declared = COUNTED.c, config.fleet.totals.items()
    counted = [(at.total == name) & (at.ended_ns >= _began_ns(total)) for name, total in declared]
    db.execute(COUNTED.delete().where(at.whom == who.id, *map(sa.not_, counted)))


def _began_ns(total: Total) -> int:
    start, _ = total.window(datetime.fromtimestamp(time.time_ns() / 1e9, UTC))
    return int(start.timestamp()) * 10**9


def _used(hops: Hops, name: str, total: Total, who: Principal) -> Decimal:
    whom = _whom(total, who)
    hops.exclusive(f"total {name} {whom}")
    query = sa.select(sa.func.sum(COUNTED.c.units)).filter_by(total=name, whom=whom)
    units = hops.db.scalar(query.where(COUNTED.c.ended_ns >= _began_ns(total)))
    return int(units or 0) * SMALLEST


def _whom(total: Total, who: Principal) -> str:
    return who.id if total.per == "user" else ""
