"""A kit agent that does what each message names, for conversations over every binding."""

import asyncio

from trunkline import Agent, Call, File


def mirror():
    agent = Agent("a", "Asks, hangs, streams or echoes")

    @agent.skill(effect="read")
    async def run(call: Call) -> str:
        text = await call.ask("Which?") if call.text == "ask" else call.text
        if text == "hang":
            await asyncio.Event().wait()
        if text == "chunks":
            await call.artifact("story", "one", more=True)
            await call.artifact("story", "two")
        for file in call.files:
            await call.artifact(
                "back", file=File(name=f"re-{file.name}", content=file.content[::-1])
            )
        return text

    return agent
