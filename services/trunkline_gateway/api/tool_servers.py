"""The fleet's MCP servers, in one list."""

from typing import Annotated

from trunkline.api.tool_servers import ServedTool, ToolServer
from trunkline_gateway.api.dependencies import Calling, Trainer, new_router, part
from trunkline_gateway.registry.changes import AgentChanges
from trunkline_protocols.extension import NEEDS_GRANT

router = new_router()


@router.get("/api/tool-servers")
async def list_tool_servers(
    caller: Calling, trainer: Trainer, changes: Annotated[AgentChanges, part(AgentChanges)]
) -> list[ToolServer]:
    """List the MCP servers, with their tools and the number of changes that wait.

    It asks no server anything, and holds none of their words but the names of tools.

    Who may call: anyone, for those that they may use and those of their team; `operator`,
    `manager` or `auditor` for all.
    """
    found = []
    for name in sorted(caller.config.tool_servers):
        listing = caller.config.listing(name)
        entry, member = listing.entry, listing.member
        may_accept = changes.may_change(caller.principal, entry.team)
        sees_all = may_accept or caller.has("manager", "auditor")
        usable = member.visible_to(caller.principal) if member else []
        if not (usable or sees_all):
            continue
        waiting = member.tools.catalog.changes if member and member.tools else []
        asks = usable and entry.signs_users_in
        server = ToolServer(
            name=name,
            team=entry.team,
            health=trainer.health(listing),
            tools=[
                ServedTool(name=each.name, effect=each.effect, needs_grant=NEEDS_GRANT in each.tags)
                for each in (member.skills.values() if member and sees_all else usable)
            ],
            sign_in=("first" if entry.sign_in else "if_refused") if asks else None,
            unaccepted=len(waiting) if sees_all else None,
            may_accept=may_accept,
        )
        found.append(server)
    return found
