"""Running totals as the fleet file declares them, and the decision on a call that adds to one."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from decimal import ROUND_CEILING, Decimal
from typing import Annotated, Any, Literal

from pydantic import Field

from trunkline.config.schemas import resolved
from trunkline.config.values import Section
from trunkline_protocols.errors import Denied, Invalid
from trunkline_protocols.extension import Json, SkillSpec

SMALLEST = Decimal("0.0001")
"""A Cedar decimal has four places. An amount with more is rounded up."""
MOST = 10**13
_NUMBER = re.compile(r"-?\d{1,40}(\.\d{1,400})?([eE][-+]?\d{1,3})?", re.ASCII)
_THIS = {"hour": "this hour", "day": "today", "week": "this week", "month": "this month"}

Sum = Annotated[Decimal, Field(ge=0, le=MOST, decimal_places=4)]
Amounts = Mapping[str, Decimal]
"""By the name of a total."""


class Total(Section):
    """A sum over the calls to some skills, which starts again in each period.

    See docs/how-to/limit-totals.md.
    """

    skills: Annotated[tuple[str, ...], Field(min_length=1)]
    """The skills whose calls count, each as `AGENT.SKILL`."""
    field: Annotated[str, Field(min_length=1)] | None = None
    """The input's field that is added up, with dots if it is nested. Unset, each call adds 1."""
    per: Literal["user", "fleet"] = "user"
    """Whether each user has a total of their own, or the fleet has one for everyone."""
    period: Literal["hour", "day", "week", "month"] = "day"
    """When it starts again: by the calendar, in UTC. A week starts on Monday."""
    limit: Sum | None = None
    """The most that it may come to. Cedar rules can set others, on `context.totals`."""

    def counts(self, skill: str, *, whole: bool = False) -> bool:
        """With `whole`, its agent may run any of its skills, whichever is named."""
        prefix = skill.partition(".")[0] + "."
        return skill in self.skills or (whole and any(s.startswith(prefix) for s in self.skills))

    def amount_in(self, input: Json) -> Decimal | None:
        """None if the input does not have the field. Raises `Invalid` unless it is an amount."""
        if self.field is None:
            return Decimal(1)
        value: Any = input
        for name in self.field.split("."):
            value = value.get(name) if isinstance(value, dict) else value
        if value is None:
            return None
        if not (_NUMBER.fullmatch(str(value)) and 0 <= Decimal(str(value)) <= MOST):
            raise Invalid(
                f"{self.field} is added to a running total, so it must be a number from 0 to {MOST}"
            )
        return Decimal(str(value)).quantize(SMALLEST, ROUND_CEILING)

    def window(self, now: datetime) -> tuple[datetime, datetime]:
        """The start and the end of the period that `now` is in."""
        hour = now.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
        day = hour.replace(hour=0)
        monday, first = day - timedelta(days=day.weekday()), day.replace(day=1)
        return {
            "hour": (hour, hour + timedelta(hours=1)),
            "day": (day, day + timedelta(days=1)),
            "week": (monday, monday + timedelta(weeks=1)),
            "month": (first, (first + timedelta(days=31)).replace(day=1)),
        }[self.period]

    def standing(self, name: str, user: str, amount: Decimal) -> str:
        """In words. One user is not told what all the others have used."""
        again = f"{self.window(datetime.now(UTC))[1]:%Y-%m-%d %H:%M} UTC"
        if self.per == "fleet":
            return f"the total {name} is for everyone {_THIS[self.period]}, until {again}"
        comes_to = f"would come to {_plain(amount)} {_THIS[self.period]} (open requests count)"
        return f"the total {name} for {user} {comes_to}, and starts again at {again}"


def check_fields(totals: Mapping[str, Total], skills: Iterable[SkillSpec]) -> None:
    """Raises `Invalid` if a total adds up a field that one of its skills is known not to have."""
    for skill in skills:
        schema = skill.input_schema or {}
        known = resolved(schema, schema).get("properties")
        for name, total in totals.items():
            first = (total.field or "").partition(".")[0]
            if first and known is not None and skill.name in total.skills and first not in known:
                raise Invalid(
                    f"totals.{name} adds up {total.field}, which is not in the input of "
                    f"{skill.name} (its fields: {', '.join(known) or 'none'})"
                )


def check_limits(
    totals: Mapping[str, Total], user: str, would_be: Amounts, rising: Collection[str]
) -> None:
    """Raises `Denied` if any of the `rising` totals would pass its limit."""
    for name in sorted(rising):
        total = totals[name]
        if would_be[name] > (limit := MOST if total.limit is None else total.limit):
            raise Denied(
                f"over the limit of {_plain(limit)} (totals.{name}.limit in trunkline.yaml): "
                f"{total.standing(name, user, would_be[name])}",
                rule=f"totals.{name}",
            )


def _plain(number: Decimal | int) -> str:
    return f"{Decimal(number).normalize():f}"
