"""What a fleet file says of the models behind the gateway, and of budgets over time."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from trunkline.config.values import Name, Section
from trunkline.models.endpoint import AgentEndpoint, Endpoint, fallbacks_end
from trunkline.models.prices import pricing

EVERY = "*"
UNPRICED_MILLIONTHS = 25
"""What a metered token counts as if its price is not known. The default budgets then agree."""


class GatewayModel(AgentEndpoint):
    """A provider's model, which agents call through the gateway.

    See docs/how-to/put-a-model-behind-the-gateway.md.
    """

    agents: tuple[Name, ...] = ()
    """The agents that may use it."""
    teams: tuple[str, ...] = ()
    """Teams whose every agent may use it too."""
    require_parent: bool = False
    """Whether it refuses a call with no `Trunkline-Parent`, which is made for no task."""
    max_tokens: Annotated[int, Field(ge=16, le=10**7)] = 16_384
    """The most output for a request that sets no limit of its own."""
    policies: tuple[Path, ...] = ()
    """Cedar files that narrow who may use it."""

    def lists(self, agent: str, team: str) -> bool:
        return agent in self.agents or team in self.teams


def _fallbacks_need_no_translation(models: dict[str, GatewayModel]) -> dict[str, GatewayModel]:
    for name, model in models.items():
        if model.fallback and models[model.fallback].provider != model.provider:
            why = "since the gateway does not translate between formats"
            raise ValueError(f"the fallback of {name} must have the same provider, {why}")
    return models


GatewayModels = Annotated[
    dict[Name, GatewayModel],
    AfterValidator(fallbacks_end),
    AfterValidator(_fallbacks_need_no_translation),
]
PayerKind = Literal["user", "agent", "team"]


class PeriodBudget(Section):
    """What a user, an agent or a team may spend in a day or a month. Name one of the three."""

    user: str = ""
    """The user that it is for, or `"*"` for each user."""
    agent: str = ""
    """The agent that it is for, or `"*"` for each agent."""
    team: str = ""
    """The team that it is for, or `"*"` for each team."""
    per: Literal["day", "month"]
    """The period, by the calendar in UTC."""
    max_tokens: Annotated[NonNegativeInt, Field(le=10**15)] | None = None
    """The most tokens in a period."""
    max_cost: Annotated[Decimal, Field(ge=0, le=10**9)] | None = None
    """The most money in a period."""

    @model_validator(mode="after")
    def _limits_someone(self) -> Self:
        if sum(map(bool, (self.user, self.agent, self.team))) != 1:
            raise ValueError("give one of `user`, `agent` and `team`")
        if self.max_tokens is None and self.max_cost is None:
            raise ValueError("give `max_tokens`, `max_cost` or both")
        return self

    @property
    def kind(self) -> PayerKind:
        return "user" if self.user else "agent" if self.agent else "team"

    @property
    def name(self) -> str:
        return self.user or self.agent or self.team


def unpriced(models: Mapping[str, Endpoint], router: Endpoint | None) -> tuple[str, ...]:
    """The entries whose model has no known price. Looking that up loads the library's data."""
    entries = {f"models.{name}": model for name, model in models.items()}
    entries |= {"routing.model": router} if router else {}
    return tuple(where for where, model in entries.items() if pricing(model) is None)
