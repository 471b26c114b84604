"""Running a flow with no gateway, on scripted models."""

import asyncio

import pytest

from trunkline import Agent, Call, Refused, Tools, ToolUse
from trunkline.models import Model, Scripted


async def never(*_):
    """A model's reply, or a section, that does not come."""
    await asyncio.Event().wait()


class Bench:
    def __init__(self, offline):
        self._offline = offline
        self.did = []
        """Each tool call that really ran."""
        self.tools = Tools()
        self.during_write = lambda: asyncio.sleep(0)

        @self.tools.tool(effect="read")
        async def look(use: ToolUse, what: str) -> str:
            """Look something up."""
            self.did.append(f"look {what}")
            return f"all about {what}"

        @self.tools.tool(effect="write")
        async def write(use: ToolUse, what: str) -> str:
            """Change something."""
            if what.startswith("refused"):
                raise Refused(f"{what} is not possible")
            await self.during_write()
            self.did.append(f"write {what}")
            return what

        self.look, self.write = look, write

    def start(self, flow, *replies, effect="write", **models):
        """What the flow returns is put in `self.result`."""
        self.agent = Agent("bench", "Runs one flow", tools=self.tools)
        if replies:
            only = replies[0]
            models["default"] = self.model = only if isinstance(only, Model) else Scripted(*replies)

        @self.agent.skill(effect=effect)
        async def run(call: Call) -> str:
            self.result = await flow(call)
            return "done"

        self.offline = self._offline(self.agent, models=models)
        return self.offline

    def __call__(self, flow, *replies, text="the request", **options):
        return self.start(flow, *replies, **options).call("run", text, context={"secret": "s"})

    def value(self, flow, *replies, **options):
        reply = self(flow, *replies, **options)
        assert reply.status == "COMPLETED", reply
        return self.result


@pytest.fixture
def bench(offline):
    return Bench(offline)
