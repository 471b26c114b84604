"""A service's tools: the only code that touches its data."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from trunkline.auth.principal import Principal
from trunkline.kit.settings import Settings
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import EffectKind, Value
from trunkline_protocols.mcp import Tool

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
    key: str
    """The same each time that this one step is tried. A write should happen once per key."""
    resource: Resource


class Tools:
    def __init__(
        self, resource: Callable[[Settings], AbstractAsyncContextManager[Any]] | None = None
    ) -> None:
        """`resource` opens what the tools share, such as a database, wherever they run."""
        self.resource = resource or (lambda settings: nullcontext())
        self.by_name: dict[str, Tool] = {}

    def __bool__(self) -> bool:
        return bool(self.by_name)

    def tool(self, *, effect: EffectKind) -> Callable[[F], F]:
        """Publish `async def name(use: ToolUse, ...)` as an MCP tool."""

        def register(function: F) -> F:
            name = function.__name__
            is_async = inspect.iscoroutinefunction(function)
            if not (is_async and inspect.signature(function).parameters):
                raise TypeError(f"tool {name} must be `async def {name}(use: ToolUse, ...)`")
            if name in self.by_name:
                raise TypeError(f"there are two tools named {name}")
            self.by_name[name] = Tool(function, effect)
            return function

        return register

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
