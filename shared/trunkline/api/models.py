"""Calls to the gateway's models, and budgets over time."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from trunkline.api.pages import PageQuery
from trunkline.fleet.models import PayerKind
from trunkline_protocols.extension import CamelValue, Value

Basis = Literal["provider", "estimate", "reservation", "unbilled"]
"""Where a call's counts come from."""
_Name = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]


class Amount(CamelValue):
    """Tokens and money."""

    tokens: int
    """The number of tokens."""
    cost: str | None
    """What they cost, as a decimal. None if any part has no known price."""


class ModelCallSummary(Amount):
    """One request that the gateway made to a provider. It has no content."""

    id: str
    """The call's id."""
    task: str | None
    """The task that it was made for, if any."""
    principal: str
    """Whom it was made for."""
    agent: str
    """The agent that made it."""
    model: str
    """The model's name in the fleet file."""
    name: str
    """The model's name at the provider."""
    format: str
    """Which of the provider's APIs it used."""
    status: str
    """"ok", "waiting", "lost", or the kind of error."""
    basis: Basis
    """Where its counts come from."""
    started: float
    """When it began, in seconds since 1970."""
    seconds: float
    """How long it took."""
    input_tokens: int
    """The prompt's tokens, with those that were read from the provider's cache or written to it."""
    output_tokens: int
    """The reply's tokens, with the reasoning."""
    cached_tokens: int
    """The input tokens that were read from the cache."""
    cache_written_tokens: int
    """The input tokens that were written to the cache."""
    reasoning_tokens: int
    """The output tokens that were reasoning."""


class ModelCallDetail(ModelCallSummary):
    """A call to a model, with its content if that is stored."""

    request: Any
    """The request, as it was sent."""
    reply: Any
    """The reply, as it came."""


class RefusedModelCalls(CamelValue):
    """Calls to one model that the gateway refused under one rule, or whose replies it stopped."""

    task: str
    """The task that they were for."""
    agent: str
    """The agent that asked."""
    model: str
    """The model's name in the fleet file."""
    rule: str
    """The rule that refused them, as the audit log has it."""
    count: int
    """How many there were."""
    reason: str | None = Field(default=None, exclude_if=lambda reason: not reason)
    """Why the last of them was refused. It is for an inspector, and for a user who was told."""


class ModelCallQuery(Value, extra="forbid"):
    agent: _Name | None = None
    """Only the calls by this agent."""
    user: _Name | None = None
    """Only the calls for this user."""
    before: _Name | None = None
    """The id of the last call of the page before."""


class BudgetQuery(PageQuery):
    before: str | None = Field(default=None, max_length=5000, pattern=r"^[0-9]{1,19}_[^\x00]+$")
    """Where the page begins, as the `Link` header of the one before gave it."""


class BudgetUse(CamelValue):
    """One budget over time, and how much of it has gone. Calls in flight count as reserved."""

    kind: PayerKind
    """What kind of payer it is for."""
    name: str
    """The name of that user, agent or team."""
    per: Literal["day", "month"]
    """Its period."""
    tokens: int
    """The tokens that have gone in this period."""
    cost: str
    """The money that has gone in this period, as a decimal."""
    max_tokens: int | None
    """Its limit on tokens, if it has one."""
    max_cost: str | None
    """Its limit on money, if it has one."""
    refills: datetime
    """When the next period begins."""
