"""What has been spent today or this month: by whom, against which budgets, and on which models."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from trunkline.api.models import Amount
from trunkline.fleet.models import PayerKind
from trunkline_protocols.extension import CamelValue, Value

Per = Literal["day", "month"]
Level = Literal["within", "near", "spent"]


class CalendarPeriod(Value, extra="forbid"):
    per: Per = "day"
    """Today or this month, by the calendar in UTC."""


class SpendingQuery(CalendarPeriod):
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""
    """Only those whose name contains this, in either case."""
    limit: int = Field(default=10, ge=1, le=1000)
    """The most that are listed of each kind."""


class PayerSpend(CamelValue):
    """What one user, agent or team has spent. Calls in flight count as what they have reserved."""

    name: str
    """Its name."""
    tokens: int
    """The tokens that have gone."""
    cost: str
    """The money that has gone, as a decimal. An unpriced model counts at an assumed price."""
    max_tokens: int | None
    """Its budget's limit on tokens, if it has one."""
    max_cost: str | None
    """Its budget's limit on money, if it has one."""
    level: Level | None
    """`near` from 80% of either limit, and `spent` from 100%. None if it has no budget."""


class PayersOfAKind(CamelValue):
    """The users, the agents or the teams that have spent, or that a budget names."""

    kind: PayerKind
    """Which of the three these are."""
    count: int
    """How many there are, whether listed or not."""
    near: int
    """How many of them are near a limit."""
    spent: int
    """How many of them have reached a limit, or passed it."""
    listed: list[PayerSpend]
    """Those closest to a limit, and then those that have spent most."""


class Spending(CamelValue):
    """Who has spent what in a period."""

    refills: datetime
    """When the next period begins."""
    payers: list[PayersOfAKind]
    """One for each kind that the caller may see."""


class ModelSpend(Amount):
    """The calls that the gateway has made to one model."""

    model: str
    """The model's name in the fleet file."""
    calls: int
    """How many there were."""
    lost: int
    """How many of them have no known end, and so count as all that they reserved."""


class SpendingOnModels(CamelValue):
    """What was spent on models in a period, and how the gateway knows."""

    metered: Amount
    """What was spent in calls that the gateway made to providers."""
    reported: Amount
    """What agents say that they spent elsewhere."""
    models: list[ModelSpend]
    """The metered calls, by model, with the dearest first."""
    unpriced: list[str]
    """The entries of the fleet file whose model has no known price."""
    assumed_price: int
    """What budgets count for a million tokens of such a model."""
