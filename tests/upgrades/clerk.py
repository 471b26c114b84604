"""A kit agent that uses each of the gateway's services. Each release runs this same file."""

from contextlib import nullcontext
from pathlib import Path

from trunkline import Agent, Call, Refused, Tools, ToolUse
from trunkline.flows import saga
from trunkline.models import Price, Scripted

tools = Tools(lambda settings: nullcontext(Path("doors.txt")))
model = Scripted("It is fine.", price=Price(input=1, output=2))
agent = Agent("clerk", "Runs the office", tools=tools, models={"default": model})


@tools.tool(effect="write")
async def record(use: ToolUse, line: str) -> None:
    with use.resource.open("a") as file:
        file.write(f"{line}\n")


@agent.skill(effect="write")
async def unlock(call: Call) -> str:
    """Unlock the office."""
    await call.tool("record", line="unlocked")
    return "unlocked"


@agent.skill(effect="write")
async def move(call: Call) -> None:
    """Begin to move out, and think better of it."""

    async def refuse(call: Call) -> None:
        raise Refused("the van is gone")

    pack, unpack = (
        lambda call, line=line: call.tool("record", line=line) for line in ("packed", "unpacked")
    )
    await saga(call, (pack, unpack), (refuse, None))


@agent.skill(effect="write")
async def remember(call: Call) -> str:
    """Keep the words, and read them back."""
    await call.memory.put("notes", "last", call.text, kind="fact", source="the user")
    return (await call.memory.get("notes", "last")).value


@agent.skill(effect="read")
async def weather(call: Call) -> str:
    """Ask a model."""
    return await call.model("How is the weather?")


@agent.skill(effect="write")
async def shred(call: Call) -> str:
    """Shred the archive."""
    await call.require_approval("Shred it?")
    return "shredded"
