"""What a fleet file says of one agent."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, PositiveInt, SecretStr, Tag, model_validator

from trunkline.config.values import Header, PublicKey, Section, Url
from trunkline.fleet.sections import OwnLimits
from trunkline.models.endpoint import Endpoints
from trunkline_protocols.extension import Approvers, EffectKind, Json

_Role = Annotated[str, Tag("a role")]
_Named = Annotated[Approvers, Tag("people")]


def _form_of(approval: object) -> str:
    """So that a mistake is reported for the form that was meant, and not for both."""
    return "people" if isinstance(approval, dict | Approvers) else "a role"


class Overlay(Section):
    """What the fleet says of a skill, over what its card says."""

    examples: tuple[str, ...] = ()
    effect: EffectKind | None = None
    input_schema: Json | None = None
    output_schema: Json | None = None
    approval: Annotated[_Role | _Named, Discriminator(_form_of)] | None = None
    """Who must approve before the gateway forwards: "owner", or a role or users as well."""
    limits: OwnLimits = Field(default=OwnLimits(), exclude_if=lambda own: own == OwnLimits())


class HandoffRule(Section):
    to: str
    when: str
    """The condition that the agent must cite."""
    match: re.Pattern[str] | None = None
    """What the user must have said, for the gateway to believe it."""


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
    """What can be said of an agent that runs elsewhere, in the file or by its own team."""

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

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.url, *self.instances])) if self.url else ()


class Entry(Foreign):
    """One agent in a fleet file."""

    run: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    secret: SecretStr | None = None
    context: tuple[str, ...] = ()
    headers: tuple[Header, ...] = ()
    history: Annotated[int, Field(ge=0, le=100)] = 0
    policies: tuple[Path, ...] = ()
    handoffs: tuple[HandoffRule, ...] = ()
    tools: Literal["in-process", "stdio", "http"] | None = None
    env: dict[str, str] = {}
    models: Endpoints = {}

    @model_validator(mode="after")
    def _runs_in_one_place(self) -> Self:
        if (self.run is None) == (self.url is None):
            raise ValueError("give either `run: MODULE:AGENT` or `url:`")
        if self.run and self.instances:
            raise ValueError("`instances` is for an agent with `url:`")
        if self.url and (self.tools or self.env or self.models):
            raise ValueError("`tools`, `env` and `models` are for an agent with `run:`")
        return self
