"""Calls to the gateway's models, and budgets over time."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from trunkline.fleet.models import PayerKind
from trunkline_protocols.extension import CamelValue, Value

Basis = Literal["provider", "estimate", "reservation", "unbilled"]
"""Where a call's counts come from."""
_Name = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]


class Amount(CamelValue):
    """Tokens and money."""

    tokens: int
    cost: str | None
    """A decimal, or None if any part has no known price."""


class ModelCallSummary(Amount):
    """One request that the gateway made to a provider. It has no content."""

    id: str
    task: str | None
    principal: str
    agent: str
    model: str
    """Its name in the fleet file."""
    name: str
    """Its name at the provider."""
    format: str
    status: str
    """"ok", "waiting", "lost", or the kind of error."""
    basis: Basis
    started: float
    seconds: float
    input_tokens: int
    """With those that were read from the provider's cache, or written to it."""
    output_tokens: int
    """With the reasoning."""
    cached_tokens: int
    cache_written_tokens: int
    reasoning_tokens: int


class ModelCallDetail(ModelCallSummary):
    """With the request as it was sent and the reply as it came, if they are stored."""

    request: Any
    reply: Any


class ModelCallQuery(Value, extra="forbid"):
    agent: _Name | None = None
    user: _Name | None = None
    before: _Name | None = None
    """The id of the last call of the page before."""


class BudgetUse(CamelValue):
    """One budget over time, and how much of it has gone. Calls in flight count as reserved."""

    kind: PayerKind
    name: str
    per: Literal["day", "month"]
    tokens: int
    cost: str
    max_tokens: int | None
    max_cost: str | None
    refills: datetime
