"""4. Conditional branches, and a small or a strong model."""

from trunkline import Call
from trunkline.flows import branch, by_difficulty, step
from trunkline_examples.patterns.handbook import SEATS

HELP = "You are an office helpdesk. Answer briefly."


@step("code")
async def list_rooms(call: Call, request: str) -> str:
    """It is about meeting rooms."""
    return ", ".join(f"{room} seats {count}" for room, count in SEATS.items())


@step("model")
async def advise(call: Call, request: str) -> str:
    """It is about anything else."""
    return await call.model(request, instructions=HELP, using=await by_difficulty(call, request))


@step("code")
async def helpdesk(call: Call) -> str:
    """Send a request down one of two ways, which a model chooses."""
    return await branch(call, call.text, {"rooms": list_rooms, "other": advise}, otherwise="other")
