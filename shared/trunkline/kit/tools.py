"""A service's tools: the only code that touches its data."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from trunkline.auth.principal import Principal
from trunkline.kit.settings import Settings
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import EffectKind, Value
from trunkline_protocols.mcp import Mount, Tool

Resource = TypeVar("Resource")
F = TypeVar("F", bound=Callable[..., Awaitable[Any]])


class Envelope(Value):
    """What the kit tells a tool beside its arguments, where no model or user can choose it."""

    principal: Principal
    effect: EffectKind
    key: str


@dataclass(frozen=True)
class ToolUse(Generic[Resource]):
    """A tool's first parameter."""

    principal: Principal
    """The user whom the request is for."""
    key: str
    """The same each time that this one step is tried. A write should happen once per key."""
    resource: Resource
    """The value that the function given to `Tools` yielded, such as a database."""


class Tools:
    """A service's own tools, and the MCP servers that it mounts."""

    def __init__(
        self, resource: Callable[[Settings], AbstractAsyncContextManager[Any]] | None = None
    ) -> None:
        """`resource` opens what the tools share, such as a database, wherever they run."""
        self.resource = resource or (lambda settings: nullcontext())
        self.by_name: dict[str, Tool] = {}
        self.mounts: dict[str, Mount] = {}

    def __bool__(self) -> bool:
        return bool(self.by_name or self.mounts)

    def tool(self, *, effect: EffectKind, repeatable: bool = False) -> Callable[[F], F]:
        """Publish `async def name(use: ToolUse, ...)` as an MCP tool.

        A write is `repeatable` if it does no harm to make it again, even under another key.
        """

        def register(function: F) -> F:
            name = function.__name__
            is_async = inspect.iscoroutinefunction(function)
            if not (is_async and inspect.signature(function).parameters):
                raise TypeError(f"tool {name} must be `async def {name}(use: ToolUse, ...)`")
            if name in self.by_name:
                raise TypeError(f"there are two tools named {name}")
            self.by_name[name] = Tool(function, effect, repeatable)
            return function

        return register

    def mount(
        self,
        name: str,
        server: str | Sequence[str],
        *,
        read_only: Sequence[str] = (),
        repeatable: Sequence[str] = (),
        token: str = "",
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Add an outside MCP server's tools as `name.TOOL`, for the skills that list them.

        `server` is a URL, which is sent `token` and `headers`, or a command as a list, which
        is given `env`. Every tool counts as a write unless it is in `read_only`. A write is
        never sent twice unless it is in `repeatable`.
        """
        url, command = (server, ()) if isinstance(server, str) else ("", tuple(map(str, server)))
        if not re.fullmatch(r"[\w-]+", name) or name in self.mounts:
            raise TypeError(f"a mount needs a name of its own, in letters and digits, not {name!r}")
        if not (command or url.startswith(("http://", "https://"))):
            raise TypeError(f"mount {name} needs an http(s):// URL, or a command as a list")
        if (token or headers) if command else env:
            raise TypeError(f"mount {name}: a URL takes `token` and `headers`, and a command `env`")
        for option, names in ("read_only", read_only), ("repeatable", repeatable):
            if isinstance(names, str | bool):
                raise TypeError(f"mount {name}: `{option}` is a list of names")
        sent = {**(headers or {})} | ({"Authorization": f"Bearer {token}"} if token else {})
        if not all(value.isascii() and value.isprintable() for value in sent.values()):
            raise TypeError(f"mount {name}: a token or a header must be one line of ASCII")
        self.mounts[name] = Mount(
            name, frozenset(read_only), frozenset(repeatable), url, sent, command, {**(env or {})}
        )

    def mount_of(self, tool: str) -> tuple[Mount, str] | None:
        """For an outside tool, its server and its name there."""
        name, dot, theirs = tool.partition(".")
        return (self.mounts[name], theirs) if dot and name in self.mounts else None

    def writes(self, tool: str) -> bool:
        """Any tool may, unless it is declared only to read."""
        if found := self.mount_of(tool):
            mount, theirs = found
            return theirs not in mount.read_only
        return tool not in self.by_name or self.by_name[tool].effect != "read"

    def is_repeatable(self, tool: str) -> bool:
        if found := self.mount_of(tool):
            mount, theirs = found
            return theirs in mount.repeatable
        return tool in self.by_name and self.by_name[tool].repeatable

    @property
    def descriptions(self) -> dict[str, str]:
        return {name: inspect.getdoc(tool.function) or "" for name, tool in self.by_name.items()}


def admit(tool: Tool, sent: object, resource: Resource) -> ToolUse[Resource]:
    try:
        envelope = Envelope.model_validate(sent)
    except ValidationError:
        raise Denied("a tool must be told whom it is called for") from None
    if tool.effect != "read" and envelope.effect != "write":
        raise Denied(f"a read skill cannot use the write tool {tool.function.__name__}")
    return ToolUse(envelope.principal, envelope.key, resource)
