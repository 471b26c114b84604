"""Each framework's own loop on the gateway's models. Their servers choose whether to stream."""

import asyncio
import os
import subprocess

import pytest

from tests.frameworks.model import scripted_model
from tests.frameworks.running import HERE, NO_TELEMETRY, SECRET, Recipe, counts_of
from tests.support.bare import Bare
from tests.support.lab import served

PROGRAM = """
import asyncio, os
from metered import agent
from trunkline_caller import serving

async def main(asked='Use track {{"parcel": "P7"}}'):
    with serving(os.environ["PARENT"]):
        print({whole})
        {streamed}

asyncio.run(main())
"""
RUNS = {
    "agno": {
        "whole": "(await agent.arun(asked)).content",
        "streamed": "print(*[e.content async for e in agent.arun(asked, stream=True)], sep='')",
    },
    "agent_framework": {
        "whole": "(await agent.run(asked)).text",
        "streamed": "print(*[each.text async for each in agent.run(asked, stream=True)], sep='')",
    },
    "pydantic_ai": {
        "whole": "(await agent.run(asked)).output",
        "streamed": "async with agent.run_stream(asked) as run: print(await run.get_output())",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("framework", RUNS)
async def test_a_tool_loop_streamed_and_not_has_the_providers_counts(lab, framework, tmp_path):
    python = Recipe(framework).command(0)[0].with_name("python")

    async def run(turn):
        env = {"TRUNKLINE_GATEWAY": lab.url, "TRUNKLINE_NAME": "helpdesk", "PARENT": turn.parent}
        env |= {"TRUNKLINE_SECRET": SECRET, "PORT": "0", "OPENAI_API_KEY": "unused"}
        env |= {"OPENAI_BASE_URL": f"{model.url}/unused", "PYTHONPATH": HERE / framework}
        env |= NO_TELEMETRY | {"PATH": os.environ["PATH"], "HOME": tmp_path}
        command = [python, "-B", "-c", PROGRAM.format(**RUNS[framework])]
        printed = await asyncio.to_thread(subprocess.check_output, command, env=env, cwd=tmp_path)
        await turn.answer(printed.decode())

    provider = scripted_model()
    async with served(provider.app) as model:
        at = {"url": f"{model.url}/v1", "name": "gpt-4o", "agents": ["helpdesk"]}
        await lab.start(Bare("helpdesk", run), models={"open": at})
        task = await lab.client(door="helpdesk").send("hello")
    assert task.text.count("It says: P7 is in Leeds") == 2
    assert [bool(body.get("stream")) for body in provider.bodies] == [False, False, True, True]
    assert await counts_of(lab.client(), task.id) == ([(30, 7)] * 4, 4 * 37)
