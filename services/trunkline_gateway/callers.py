"""Who is calling: a person, an agent acting for one, or an agent acting as itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from starlette.requests import HTTPConnection

from trunkline.auth.principal import Principal
from trunkline.auth.secrets import same_secret
from trunkline.fleet.model import Fleet
from trunkline.tasks.engine import TaskEngine
from trunkline.telemetry import tracing
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.hops import Hop
from trunkline_gateway.identity.bearers import Bearers
from trunkline_gateway.registry import Registry, Snapshot
from trunkline_protocols.a2a.negotiation import asked_for
from trunkline_protocols.errors import Denied, NotFound, TrunklineError
from trunkline_protocols.extension import PARENT_HEADER

MCP_PATHS = ("/mcp", "/mcp/", "/mcp/memory", "/mcp/memory/")
_DOOR = re.compile(r"/agents/([^/]+)(/.*)?")


@dataclass(frozen=True)
class Caller:
    """Who made a request, and the configuration that it is served under."""

    principal: Principal
    config: Snapshot
    parent: Hop | None = None
    traceparent: str = ""
    door: str = ""
    """The agent whose own URL was called, or "" for the front door."""
    base_url: Callable[[], str] = str
    """Where it finds the gateway. Few requests need that, so it is worked out on demand."""
    headers: dict[str, str] = field(default_factory=dict)
    """Only those that some agent declares."""
    extensions: tuple[str, ...] = ()
    """Those that its headers ask for."""

    @property
    def owner(self) -> str:
        """An agent reaches only the tasks that it began for this hop, not all of its user's."""
        return f"hop:{self.parent.id}:{self.parent.agent}" if self.parent else self.principal.id

    @property
    def agent(self) -> str:
        """The agent whose credential this is, or "" for a person's."""
        if self.parent:
            return self.parent.agent
        return self.principal.subject if self.principal.kind == "agent" else ""

    def has(self, *roles: str) -> bool:
        """A user's role counts when they call directly. No agent borrows it."""
        return self.principal.direct and any(role in self.principal.roles for role in roles)

    def require(self, *roles: str) -> Principal:
        if not self.has(*roles):
            raise Denied(f"this needs the role {' or '.join(roles)}", rule=f"role.{roles[0]}")
        return self.principal

    def serving(self, to: str) -> Hop:
        """The hop that an agent is calling for, where nobody else may call."""
        if self.parent is None:
            raise Denied(f"only an agent can {to}, with its {PARENT_HEADER}", rule="agents-only")
        return self.parent


class Identify:
    """The check that finds a request's caller, from its token and parent handle alone."""

    def __init__(
        self, registry: Registry, bearers: Bearers, engine: TaskEngine[Hop], audit_log: AuditLog
    ) -> None:
        self._registry = registry
        self._bearers = bearers
        self._engine = engine
        self._audit_log = audit_log

    async def __call__(self, token: str, request: HTTPConnection) -> Caller:
        config, headers = self._registry.current, request.headers
        bearer, parent = None, None
        try:
            own_urls = partial(audiences, config.fleet, request)
            principal = bearer = await self._bearers.verify(token, config.fleet.identity, own_urls)
            if (handle := headers.get(PARENT_HEADER)) is not None:
                parent = await self._open_hop(handle, bearer)
                chain = (*parent.principal.chain, parent.agent)
                principal = parent.principal.model_copy(update={"chain": chain})
        except TrunklineError as error:
            task = headers.get(PARENT_HEADER, "").partition(".")[0] if bearer else ""
            await self._audit_log.refused(bearer, "request", error, task)
            raise
        door = _DOOR.fullmatch(request.scope["path"])
        return Caller(
            principal,
            config,
            parent,
            traceparent=parent.lineage.traceparent if parent else headers.get(tracing.HEADER, ""),
            door=config.listing(door[1]).name if door else "",
            base_url=partial(base_url, config.fleet, request),
            headers={
                name: value
                for name in config.headers
                if (value := headers.get(name)) and value.isascii()
            },
            extensions=asked_for(headers),
        )

    async def _open_hop(self, handle: str, bearer: Principal) -> Hop:
        try:
            hop = await self._engine.get(handle.partition(".")[0])
        except NotFound:
            hop = None
        its_own = hop and bearer.id == f"agent:{hop.agent}"
        if not (hop and same_secret(handle, hop.permit.handle) and its_own):
            why = f"is not a handle that was given to {bearer.subject}"
            raise Denied(f"{PARENT_HEADER} {why}", rule="parent.holder")
        if hop.ended:
            raise Denied(f"{PARENT_HEADER} is of a request that has ended", rule="parent.ended")
        return hop


def base_url(fleet: Fleet, request: HTTPConnection) -> str:
    return (fleet.public_url or str(request.base_url)).rstrip("/")


def audiences(fleet: Fleet, request: HTTPConnection) -> list[str]:
    """The gateway's own URLs that a provider's token may be for, on this request (RFC 8707).

    The `Host` header has no say, or a token for any other server could be made to fit.
    """
    host, port = request.scope.get("server") or ("", 0)
    if fleet.public_url:
        bases = [fleet.public_url.rstrip("/")]
    elif host in ("127.0.0.1", "::1"):
        names = ("127.0.0.1", "localhost", "[::1]")
        bases = [f"{request.scope['scheme']}://{name}:{port}" for name in names]
    else:
        return []
    path = request.scope["path"]
    paths = [each for each in MCP_PATHS if f"{path}/".startswith(f"{each.rstrip('/')}/")]
    return [base + each for base in bases for each in ("", "/", *paths)]
