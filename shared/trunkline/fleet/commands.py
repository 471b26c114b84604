"""A fleet's `mcp:` commands, where each runs in a container of its own and not at the gateway."""

import os
import sys

from trunkline.config.environment import setting
from trunkline.fleet.model import variable
from trunkline.fleet.overlays import section_of
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

COMMANDS = "TRUNKLINE_COMMANDS"
BRIDGE, BRIDGE_KEY = "BRIDGE", "BRIDGE_KEY"
"""The endings of the gateway's two variables for each command."""
_STAND_IN = [sys.executable, "-P", "-m", "trunkline_protocols.bridge"]


def are_bridged() -> bool:
    if (how := os.environ.get(COMMANDS) or "children") not in ("children", "bridged"):
        raise Invalid(f"{COMMANDS} must be children or bridged")
    return how == "bridged"


def commands_in(written: Json) -> dict[str, Json]:
    """The entries whose `mcp` is a command."""
    return {
        name: entry
        for name, entry in section_of(written, "agents").items()
        if isinstance(entry, dict) and isinstance(entry.get("mcp"), list)
    }


def without_commands(written: Json) -> Json:
    """With our end of the bridge in place of each, so the gateway needs none of its variables."""
    ours = {
        name: entry | {"mcp": _STAND_IN, "env": {}} for name, entry in commands_in(written).items()
    }
    return written | {"agents": written["agents"] | ours} if ours else written


def give_bridges(fleet: Json) -> None:
    """An entry that was added since the fleet was deployed has none, and is down until it has."""
    for name, entry in commands_in(fleet).items():
        ends = BRIDGE, BRIDGE_KEY
        entry["env"] = {f"TRUNKLINE_{end}": setting(variable(str(name), end)) for end in ends}
