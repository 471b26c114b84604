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

from trunkline.config.values import Header, Name, PublicKey, Section, Url, must_be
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


_HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$"), must_be("a header's name")]
_Target = Annotated[
    str,
    Field(pattern=r"^[\w.]+:\w+$"),
    must_be("MODULE:AGENT, such as shipping:agent for the variable `agent` in shipping.py"),
]


class Overlay(Section):
    """What the fleet file says of a skill. It overrides the agent's card.

    For `approval`, see docs/how-to/require-approval.md.
    """

    examples: tuple[str, ...] = ()
    """More things that users say to ask for it. A tool needs some to be routed to."""
    effect: EffectKind | None = None
    """Whether it only reads. A tool, or a skill without the kit, is otherwise a write."""
    input_schema: Json | None = None
    """The JSON Schema of its input."""
    output_schema: Json | None = None
    """The JSON Schema of its result."""
    approval: Annotated[
        Literal[False] | str | Approvers | None, BeforeValidator(_role_or_people)
    ] = None
    """Who must approve before the gateway forwards a call.

    `owner` is the user who asked. A role's name, or a section that names people, needs them as
    well. `false`, for a tool of an MCP server, lets it write without its owner's approval.
    """
    limits: OwnLimits = Field(default=OwnLimits(), exclude_if=lambda own: own == OwnLimits())
    """Its own deadline and sizes, in place of its agent's."""


class HandoffRule(Section):
    """One case in which an agent may hand its conversation over.

    See docs/how-to/delegate-and-hand-off.md.
    """

    to: str
    """The skill that takes over, as `AGENT.SKILL`, or a queue, as `queue:NAME`."""
    when: str
    """A name for the condition. The agent must give it when it hands off."""
    match: re.Pattern[str] | None = None
    """A pattern that the user must have said, or the gateway refuses the handoff."""

    def is_borne_out_by(self, said: Iterable[str]) -> bool:
        return self.match is None or any(map(self.match.search, said))


class TeamHandoffRule(HandoffRule):
    """A team's own handoff rule. Its pattern is matched in linear time, so it cannot stall."""

    to: Annotated[
        str, Field(pattern=r"^(queue:[\w-]+|[\w-]+\..+)$"), must_be("AGENT.SKILL or queue:NAME")
    ]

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
    """The namespaces of shared memory that an agent may use."""

    read: tuple[Name, ...] = ()
    """The namespaces that it may read."""
    write: tuple[Name, ...] = ()
    """The namespaces that it may write."""


class ApiKey(Section):
    """A fixed key that the gateway sends with each call to an agent or a tool server."""

    key: SecretStr
    """The key itself."""
    header: _HeaderName = "X-API-Key"
    """The header that it is sent in."""

    @model_validator(mode="after")
    def _fits_in_a_header(self) -> Self:
        if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", self.key.get_secret_value()):
            raise ValueError("the key must be printable ASCII")
        return self


class OAuth(Section):
    """The OAuth client with which the gateway gets a token for an agent or a tool server."""

    token_url: Url
    """The token endpoint, which is asked with the client credentials grant."""
    client_id: str
    """The client's id."""
    client_secret: SecretStr
    """The client's secret."""
    scope: str = ""
    """The scopes to ask for, with spaces between them."""


class Foreign(Section):
    """What can be said of an agent that runs elsewhere, in the fleet file or by its own team.

    A key that names a URL, a command or a right belongs here only if `allowances.py` bounds it.
    """

    url: Url | None = None
    """Where an A2A agent runs: any address of the agent or of its card.

    The gateway calls this host, whatever the card says.
    """
    mcp: Annotated[Url | tuple[str, ...] | None, BeforeValidator(_url_or_command)] = Field(
        default=None, exclude_if=lambda server: server is None
    )
    """An MCP server, whose tools are its skills: a URL, or a command as a list."""
    instances: tuple[Url, ...] = ()
    """More URLs at which copies of it run."""
    concurrency: PositiveInt | None = None
    """How many tasks it is sent at once, in place of `limits.agent_concurrency`."""
    limits: OwnLimits = Field(default=OwnLimits(), exclude_if=lambda own: own == OwnLimits())
    """Its own deadline and sizes, in place of its team's or the fleet's."""
    team: str = ""
    """The team that owns it. That team's policy files and rate limit apply to it."""
    allow: tuple[str, ...] = ()
    """The roles whose users may call each of its skills directly."""
    via: tuple[Name | Literal["*"], ...] = Field(default=(), exclude_if=lambda own: not own)
    """The agents that may call it for a user whom `allow` lets in. `*` is any agent."""
    skills: dict[str, Overlay] = {}
    """By the name of a skill or a tool, what overrides the agent's card."""
    api_key: ApiKey | None = None
    """A key that it wants of its caller."""
    oauth: OAuth | None = None
    """An OAuth client, if it wants a token of its caller."""
    sign_in: SignInSetting = Field(default=None, exclude_if=lambda said: said is None)
    """With `mcp`, how each user signs in to it.

    Unset, they are asked when the server wants that, unless it has `api_key` or `oauth`. `true`
    asks before their first call, and `false` never asks.
    """
    card_keys: tuple[PublicKey, ...] = ()
    """Public keys, as JWKs. If there are any, its card must be signed with one."""
    context: tuple[str, ...] = ()
    """The keys of a request's `metadata.context` that it is sent, such as `customer.tier`."""
    headers: tuple[Header, ...] = ()
    """The caller's HTTP headers that it is sent."""
    history: History = 0
    """How many of the conversation's last turns it is sent."""
    handoffs: tuple[HandoffRule, ...] = ()
    """To whom it may hand a conversation over, and when."""
    memory: MemoryAccess = Field(
        default=MemoryAccess(), exclude_if=lambda own: own == MemoryAccess()
    )
    """The namespaces that it may use, beside those that list it."""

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
    """The URL of an MCP server, whose tools are its skills."""
    handoffs: tuple[TeamHandoffRule, ...] = ()

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if (self.url is None) == (self.mcp is None):
            raise ValueError("give either `url:` or `mcp:`")
        return self


class Entry(Foreign):
    """One agent or tool server. Give it one of `run`, `url` and `mcp`.

    See docs/how-to/write-an-agent.md, docs/how-to/add-existing-agent.md and
    docs/how-to/add-tool-server.md.
    """

    run: _Target | None = None
    """A kit agent for `trunkline up` to start, as `MODULE:AGENT`."""
    secret: SecretStr | None = None
    """Its credential for calling the gateway.

    With `run`, one is generated. Without one, it can be called and cannot call.
    """
    policies: tuple[Path, ...] = ()
    """Cedar files for this agent alone."""
    tools: Literal["in-process", "stdio", "http"] | None = None
    """With `run`, where its own tools run: in its process (the default), or in another."""
    env: dict[str, str] = {}
    """More environment variables, for an agent with `run` or a command under `mcp`."""
    models: Endpoints = {}
    """With `run`, language models that it calls itself, by the names that its code uses."""
    guardrails: Guardrails = Field(default=(), exclude_if=lambda own: not own)
    """Guardrails for this agent, beside the fleet's and its team's."""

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
