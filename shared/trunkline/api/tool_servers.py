"""The fleet's MCP servers, as one caller may see them."""

from typing import Literal

from trunkline.api.agents import Health
from trunkline_protocols.extension import CamelValue, EffectKind


class ServedTool(CamelValue):
    """A tool that is pinned, and can be called."""

    name: str
    """Its skill's name, as `SERVER.TOOL`."""
    effect: EffectKind
    """Whether it only reads, or changes something."""
    needs_grant: bool
    """Whether it runs only as an effect that people have approved."""


class ToolServer(CamelValue):
    """An agent that is an MCP server."""

    name: str
    """Its name in the fleet."""
    team: str
    """The team that owns it."""
    health: Health
    """Its state."""
    tools: list[ServedTool]
    """Those that the caller may use. Its team, and those who oversee the fleet, see them all."""
    sign_in: Literal["first", "if_refused"] | None
    """When the caller would be asked for their own account: before a first call, or only if the
    server refuses one. None if never, or if they may use none of its tools."""
    unaccepted: int | None
    """How many changes wait for its team. None unless the caller is of it, or oversees."""
    may_accept: bool
    """Whether the caller may read those changes, and accept them."""
