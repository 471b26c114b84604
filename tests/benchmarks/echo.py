"""The echo agent as a kit service."""

from trunkline import Agent, Call

agent = Agent("echo", "Says it back")


@agent.skill(effect="read")
async def say(call: Call) -> str:
    """Say it back."""
    return call.text
