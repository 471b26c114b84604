"""What a fleet file may say."""

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from trunkline_protocols.extension import EffectKind, Json

GATEWAY = "gateway"


def _name(name: str) -> str:
    if name == GATEWAY or not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError(
            "a name is up to 40 small letters, digits, - and _, starts with a letter, "
            f"and is not {GATEWAY!r}"
        )
    return name


def _url(url: str) -> str:
    if not re.fullmatch(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/\S*)?", url):
        raise ValueError("must be an http:// or https:// URL, with no password in it")
    return url


Name = Annotated[str, AfterValidator(_name)]
Url = Annotated[str, AfterValidator(_url)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Overlay(Section):
    """What the fleet says of a skill, over what its card says."""

    examples: tuple[str, ...] = ()
    effect: EffectKind | None = None
    input_schema: Json | None = None
    output_schema: Json | None = None
    approval: str | None = None
    """Who must approve before the gateway forwards: "owner", or a role as well."""


class Entry(Section):
    run: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None
    url: Url | None = None
    secret: SecretStr | None = None
    team: str = ""
    context: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    policies: tuple[Path, ...] = ()
    skills: dict[str, Overlay] = {}
    tools: Literal["in-process", "stdio", "http"] | None = None
    env: dict[str, str] = {}

    @model_validator(mode="after")
    def _runs_in_one_place(self) -> Self:
        if (self.run is None) == (self.url is None):
            raise ValueError("give either `run: MODULE:AGENT` or `url:`")
        if self.url and (self.tools or self.env):
            raise ValueError("`tools` and `env` are for an agent with `run:`")
        return self


class Rule(Section):
    match: re.Pattern[str]
    skill: str


class Routing(Section):
    rules: tuple[Rule, ...] = ()
    encoder: str = "default"
    """A model on the hub, a folder, or "none"."""


class Budget(Section):
    """For one whole call tree."""

    max_delegations: Annotated[int, Field(ge=0)] = 32
    max_depth: PositiveInt = 6


class Webhook(Section):
    url: Url
    secret: SecretStr

    @property
    def key(self) -> bytes:
        return base64.b64decode(
            self.secret.get_secret_value().removeprefix("whsec_"), validate=True
        )

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        with suppress(ValueError):
            if len(self.key) >= 16:
                return self
        raise ValueError("the secret must be 16 bytes or more in base64: `openssl rand -base64 32`")


class Approvals(Section):
    expire_seconds: Annotated[PositiveFloat, Field(le=366 * 86_400)] = 3 * 86_400
    webhook: Webhook | None = None


class Identity(Section):
    hop_token_seconds: Annotated[int, Field(ge=2, le=3600)] = 60


class Fleet(Section):
    agents: Annotated[dict[Name, Entry], Field(min_length=1)]
    policies: tuple[Path, ...] = ()
    public_url: Url | None = None
    routing: Routing = Routing()
    budget: Budget = Budget()
    approvals: Approvals = Approvals()
    identity: Identity = Identity()

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if len({variable(name, "") for name in self.agents}) < len(self.agents):
            raise ValueError("two agents' names differ only in - and _")
        for rule in self.routing.rules:
            agent, _, skill = rule.skill.partition(".")
            if agent not in self.agents or not skill:
                raise ValueError(f"a rule routes to {rule.skill}, which is no agent's skill")
        return self


def variable(agent: str, what: str) -> str:
    """Where the gateway reads the URL or the SECRET of an agent that has `run:`."""
    return f"TRUNKLINE_{agent.upper().replace('-', '_')}_{what}"
