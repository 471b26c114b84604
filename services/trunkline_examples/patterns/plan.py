"""8. Plan, execute, replan."""

from trunkline import Call
from trunkline.flows import Plan, Revision, plan_and_execute, step
from trunkline_examples.patterns.handbook import Room

PLAN = "List the rooms still to check for this meeting, and say why. List none once one fits."


@step("model")
async def planner(call: Call, so_far: Plan[Room, int]) -> Revision[Room]:
    checked = [f"{room} seats {count}" for room, count in so_far.done]
    asked = "\n".join([call.text, *checked])
    return await call.model(asked, instructions=PLAN, output=Revision[Room])


@step("code")
async def check(call: Call, room: Room) -> int:
    return int(await call.tool("seats", room=room))


@step("code")
async def plan(call: Call) -> str:
    """Find a room that is big enough, one check at a time."""
    ended = await plan_and_execute(call, planner, check, max_steps=3, max_revisions=3)
    return f"{ended}\nStopped: {ended.stop}"
