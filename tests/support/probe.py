"""An agent that reports on the processes that it and its tools run in."""

import os

from trunkline import Agent, Call, Tools, ToolUse

tools = Tools()
agent = Agent("probe", "Reports on itself", tools=tools)


@tools.tool(effect="read")
async def whoami(use: ToolUse) -> dict[str, object]:
    return {"pid": os.getpid(), "user": use.principal.subject}


@agent.skill(effect="read")
async def look(call: Call) -> dict[str, object]:
    return {"pid": os.getpid(), "tool": await call.tool("whoami"), "env": list(os.environ.values())}
