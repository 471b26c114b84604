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
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema

from trunkline.config.values import Header, Name, PublicKey, Section, Url
from trunkline.fleet.guardrails import Guardrails
from trunkline.fleet.sections import OwnLimits
from trunkline.fleet.sign_in import SignInSetting
from trunkline.models.endpoint import Endpoints
from trunkline_protocols.extension import Approvers, EffectKind, Json
from trunkline_protocols.mcp import Command

History = Annotated[int, Field(ge=0, le=100)]
_FOR_A2A = ("instances", "card_keys", "context", "headers", "history", "handoffs")


def _role_or_people(approval: object) -> object:
    """So that a mistake is reported for the form that was meant, and not for both."""
    if isinstance(approval, list):
        raise ValueError("name people as {users: [...]}")
    return Approvers.model_validate(approval) if isinstance(approval, dict) else approval


def _url_or_command(server: object) -> object:
    if isinstance(server, list | tuple):
        if not (server and server[0]):
            raise ValueError("a command must begin with a program")
        return server
    return _only_a_url(server, "a URL, or a command as a list, such as [mcp-server-time]")


def _only_a_url(
    server: object, wanted: str = "a URL: only the fleet file gives a command"
) -> object:
    try:
        return None if server is None else TypeAdapter(Url).validate_python(server)
    except ValidationError:
        raise ValueError(f"must be {wanted}") from None


class Overlay(Section):
    """What the fleet says of a skill, over what its card says."""

    examples: tuple[str, ...] = ()
    effect: EffectKind | None = None
    input_schema: Json | None = None
    output_schema: Json | None = None
    approval: Annotated[
        Literal[False] | str | Approvers | None, BeforeValidator(_role_or_people)
    ] = None
    """Who must approve before the gateway forwards: "owner", or a role or users as well.

    False, for a tool of an MCP server, lets it write without its owner's approval.
    """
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
    mcp: Annotated[Url | tuple[str, ...] | None, BeforeValidator(_url_or_command)] = Field(
        default=None, exclude_if=lambda server: server is None
    )
    """An MCP server, whose tools are its skills: a URL, or a command as a list."""
    instances: tuple[Url, ...] = ()
    """Where more copies of it run."""
    concurrency: PositiveInt | None = None
    limits: OwnLimits = Field(default=OwnLimits(), exclude_if=lambda own: own == OwnLimits())
    team: str = ""
    allow: tuple[str, ...] = ()
    via: tuple[Name | Literal["*"], ...] = Field(default=(), exclude_if=lambda own: not own)
    """The agents that may call it for a user whom `allow` lets in."""
    skills: dict[str, Overlay] = {}
    api_key: ApiKey | None = None
    oauth: OAuth | None = None
    sign_in: SignInSetting = Field(default=None, exclude_if=lambda said: said is None)
    card_keys: tuple[PublicKey, ...] = ()
    """If there are any, its card must be signed with one."""
    context: tuple[str, ...] = ()
    headers: tuple[Header, ...] = ()
    history: History = 0
    handoffs: tuple[HandoffRule, ...] = ()
    memory: MemoryAccess = Field(
        default=MemoryAccess(), exclude_if=lambda own: own == MemoryAccess()
    )

    @model_validator(mode="after")
    def _is_for_someone(self) -> Self:
        if self.via and not self.allow:
            raise ValueError("`via` lets agents call for the roles in `allow`, so give those too")
        return self

    @property
    def urls(self) -> tuple[str, ...]:
        if isinstance(self.mcp, str):
            return (self.mcp,)
        return tuple(dict.fromkeys([self.url, *self.instances])) if self.url else ()

    @property
    def is_tool_server(self) -> bool:
        return self.mcp is not None

    @property
    def is_command(self) -> bool:
        return isinstance(self.mcp, tuple)

    @property
    def signs_users_in(self) -> bool:
        """It may be called with each user's own token."""
        by_default = self.sign_in is None and not (self.api_key or self.oauth)
        return isinstance(self.mcp, str) and bool(self.sign_in or by_default)

    @model_validator(mode="after")
    def _can_send_a_users_token(self) -> Self:
        if self.sign_in and not isinstance(self.mcp, str):
            raise ValueError("`sign_in` is for an MCP server at a URL")
        if self.sign_in and self.api_key and self.api_key.header.lower() == "authorization":
            raise ValueError("with `sign_in`, the Authorization header is for each user's token")
        return self

    @model_validator(mode="after")
    def _has_what_its_kind_can_use(self) -> Self:
        unused = _FOR_A2A if self.is_tool_server else ()
        for key in (*unused, *(("api_key", "oauth") if self.is_command else ())):
            if getattr(self, key):
                kind = "a command; give it `env`" if key not in unused else "an MCP server"
                raise ValueError(f"`{key}` is not for {kind}")
        waived = any(overlay.approval is False for overlay in self.skills.values())
        if waived and not self.is_tool_server:
            raise ValueError("`approval: false` is for a tool of an MCP server")
        return self


class SaidByTeam(Foreign):
    """All that a team can say of its own agent, in its file or while the gateway runs."""

    mcp: Annotated[Url | None, BeforeValidator(_only_a_url)] = Field(
        default=None, exclude_if=lambda server: server is None
    )
    handoffs: tuple[TeamHandoffRule, ...] = ()

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if (self.url is None) == (self.mcp is None):
            raise ValueError("give either `url:` or `mcp:`")
        return self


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
        if [self.run, self.url, self.mcp].count(None) != 2:
            raise ValueError("give either `run: MODULE:AGENT` or `url:`, or else `mcp:`")
        if self.mcp and (self.tools or self.models or (self.env and not self.is_command)):
            raise ValueError("`tools` and `models` are for `run:`, and `env` for that or a command")
        if self.run and self.instances:
            raise ValueError("`instances` is for an agent with `url:`")
        if self.url and (self.tools or self.env or self.models):
            raise ValueError("`tools`, `env` and `models` are for an agent with `run:`")
        return self

    def server_address(self, folder: Path) -> str | Command:
        """A tool server's URL, or its command as it is run in the fleet file's folder."""
        return self.mcp if isinstance(self.mcp, str) else Command(self.mcp or (), self.env, folder)


class TeamEntry(Entry):
    """An agent whose own team wrote its entry, which is held to what the fleet file allows it."""

    file: Path | None = Field(default=None, exclude=True)
    """The team's file, unless it was added while the gateway ran."""
    variables: tuple[str, ...] = Field(default=(), exclude=True)
    """Those that its values were read from."""
