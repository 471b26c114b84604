"""What a fleet file says of one agent."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    SecretStr,
    model_validator,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema

from trunkline.config.values import Header, Name, PublicKey, Section, Url
from trunkline.fleet.guardrails import Guardrails
from trunkline.fleet.sections import OwnLimits
from trunkline.models.endpoint import Endpoints
from trunkline_protocols.extension import Approvers, EffectKind, Json

History = Annotated[int, Field(ge=0, le=100)]


def _role_or_people(approval: object) -> object:
    """So that a mistake is reported for the form that was meant, and not for both."""
    if isinstance(approval, list):
        raise ValueError("name people as {users: [...]}")
    return Approvers.model_validate(approval) if isinstance(approval, dict) else approval


class Overlay(Section):
    """What the fleet says of a skill, over what its card says."""

    examples: tuple[str, ...] = ()
    effect: EffectKind | None = None
    input_schema: Json | None = None
    output_schema: Json | None = None
    approval: Annotated[str | Approvers | None, BeforeValidator(_role_or_people)] = None
    """Who must approve before the gateway forwards: "owner", or a role or users as well."""
    limits: OwnLimits = Field(default=OwnLimits(), exclude_if=lambda own: own == OwnLimits())


class HandoffRule(Section):
    to: str
    when: str
    """The condition that the agent must cite."""
    match: re.Pattern[str] | None = None
    """What the user must have said, for the gateway to believe it."""

    def is_borne_out_by(self, said: Iterable[str]) -> bool:
        return self.match is None or any(map(self.match.search, said))


class TeamHandoffRule(HandoffRule):
    """A team's pattern is matched in linear time, so that none can stall the gateway."""

    to: Annotated[str, Field(pattern=r"^(queue:[\w-]+|[\w-]+\..+)$")]

    def is_borne_out_by(self, said: Iterable[str]) -> bool:
        return self.match is None or any(map(_linear(self.match.pattern).isinstance_python, said))

    @model_validator(mode="after")
    def _needs_no_backtracking(self) -> Self:
        try:
            self.is_borne_out_by(())
        except SchemaError:
            why = "cannot look ahead, look behind or refer back, nor be very large"
            raise ValueError(f"a team's `match` {why}") from None
        return self


@lru_cache(maxsize=1024)
def _linear(pattern: str) -> SchemaValidator:
    return SchemaValidator(core_schema.str_schema(pattern=pattern))


class MemoryAccess(Section):
    """Namespaces of shared memory."""

    read: tuple[Name, ...] = ()
    write: tuple[Name, ...] = ()


class ApiKey(Section):
    key: SecretStr
    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] = "X-API-Key"

    @model_validator(mode="after")
    def _fits_in_a_header(self) -> Self:
        if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", self.key.get_secret_value()):
            raise ValueError("the key must be printable ASCII")
        return self


class OAuth(Section):
    token_url: Url
    client_id: str
    client_secret: SecretStr
    scope: str = ""


class Foreign(Section):
    """What can be said of an agent that runs elsewhere, in the fleet file or by its own team.

    A key that names a URL, a command or a right belongs here only if `allowances.py` bounds it.
    """

    url: Url | None = None
    instances: tuple[Url, ...] = ()
    """Where more copies of it run."""
    concurrency: PositiveInt | None = None
    limits: OwnLimits = Field(default=OwnLimits(), exclude_if=lambda own: own == OwnLimits())
    team: str = ""
    allow: tuple[str, ...] = ()
    skills: dict[str, Overlay] = {}
    api_key: ApiKey | None = None
    oauth: OAuth | None = None
    card_keys: tuple[PublicKey, ...] = ()
    """If there are any, its card must be signed with one."""
    context: tuple[str, ...] = ()
    headers: tuple[Header, ...] = ()
    history: History = 0
    handoffs: tuple[HandoffRule, ...] = ()
    memory: MemoryAccess = Field(
        default=MemoryAccess(), exclude_if=lambda own: own == MemoryAccess()
    )

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.url, *self.instances])) if self.url else ()


class SaidByTeam(Foreign):
    """All that a team can say of its own agent, in its file or while the gateway runs."""

    url: Url
    handoffs: tuple[TeamHandoffRule, ...] = ()


class Entry(Foreign):
    """One agent in a fleet file."""

    run: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    secret: SecretStr | None = None
    policies: tuple[Path, ...] = ()
    tools: Literal["in-process", "stdio", "http"] | None = None
    env: dict[str, str] = {}
    models: Endpoints = {}
    guardrails: Guardrails = Field(default=(), exclude_if=lambda own: not own)

    @model_validator(mode="after")
    def _runs_in_one_place(self) -> Self:
        if (self.run is None) == (self.url is None):
            raise ValueError("give either `run: MODULE:AGENT` or `url:`")
        if self.run and self.instances:
            raise ValueError("`instances` is for an agent with `url:`")
        if self.url and (self.tools or self.env or self.models):
            raise ValueError("`tools`, `env` and `models` are for an agent with `run:`")
        return self


class TeamEntry(Entry):
    """An agent whose own team wrote its entry, which is held to what the fleet file allows it."""

    file: Path | None = Field(default=None, exclude=True)
    """The team's file, unless it was added while the gateway ran."""
    variables: tuple[str, ...] = Field(default=(), exclude=True)
    """Those that its values were read from."""
