"""Structured output and the bounded loop on a real model: `python -m tests.benchmarks.real_model`.

It uses the models in `TRUNKLINE_MODELS`, through a real gateway, and prints a line for each case.
"""

import asyncio
import tempfile
import time
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from tests.support.lab import Lab
from trunkline import Agent, Call
from trunkline.flows import Action, agent_loop
from trunkline.models.kinds import models_from_environment
from trunkline_examples.patterns.handbook import book, search, seats, tools
from trunkline_examples.patterns.loop import INSTRUCTIONS

agent = Agent("trial", "Tries a model", tools=tools)


class Request(BaseModel):
    order_id: str = Field(pattern=r"^W[0-9]{7}$")
    wants: Literal["status", "cancel", "return", "exchange"]


@agent.skill(effect="read")
async def extract(call: Call) -> str:
    instructions = "Say which order the customer means, and what they want."
    read = await call.model(call.text, instructions=instructions, output=Request, max_tokens=60)
    return f"{read.wants} {read.order_id}"


@agent.skill(effect="read")
async def loop(call: Call) -> str:
    looped = await agent_loop(
        call,
        call.text,
        instructions=INSTRUCTIONS,
        actions=[Action.tool(search), Action.tool(seats)],
        proposals=[Action.tool(book)],
        rounds=4,
        seconds=1800,
    )
    used = ",".join(name for name, _ in looped.seen)
    return f"{looped.stop} after [{used}]: {looped.proposal or looped.text}"


# A case is right if the result has all of its strings.
CASES = {
    "extract": {
        "Where is my order W1000001?": ["status W1000001"],
        "Please cancel #W2345678, I ordered it by mistake.": ["cancel W2345678"],
        "I'd like to send back the boots from W7654321 for a refund.": ["return W7654321"],
        "Swap the lamp in order W1112223 for the blue one.": ["exchange W1112223"],
        "Has W9000017 shipped yet?": ["status W9000017"],
        "I no longer need W4455667. Stop it before it ships.": ["cancel W4455667"],
        "The shirt (order w3030303) is too small, can I get a larger one?": ["exchange W3030303"],
        "Don't cancel W5550001, just tell me when it comes.": ["status W5550001"],
    },
    "loop": {
        "How many people does the birch room hold?": ["answered", "seats", "12"],
        "How many seats are there in cedar?": ["answered", "seats", "8"],
        "Book the atlas room.": ["proposed", "atlas"],
        "Please reserve cedar for me.": ["proposed", "cedar"],
        "How many days of leave do I get?": ["answered", "search", "25"],
        "What may a hotel cost, by the handbook?": ["answered", "search", "150"],
        "Which holds more people, atlas or birch?": ["answered", "seats,seats", "irch"],
        "Check that birch holds ten people, and if so book it.": ["proposed", "seats", "birch"],
    },
}


async def run(lab, skill, text):
    client, began = lab.client(), time.monotonic()
    task = await client.send(text, skill=f"trial.{skill}", immediately=True)
    while (task := await client.get(task)).state in ("SUBMITTED", "WORKING"):  # noqa: ASYNC110
        await asyncio.sleep(1)
    steps = (await client.api("GET", f"/api/tasks/{task.id}/steps")).json()
    asked = [step for step in steps if step["kind"] == "model"]
    tokens = sum((each["input_tokens"] or 0) + (each["output_tokens"] or 0) for each in asked)
    return task, f"{len(asked)} requests, {tokens} tokens, {time.monotonic() - began:.0f} s"


async def main():
    if not (models := models_from_environment()):
        raise SystemExit("set TRUNKLINE_MODELS, as docs/how-to/call-a-model.md shows")
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        lab.settings["models"] = models
        try:
            await lab.start(agent, budget={"deadline_seconds": 1800})
            for skill, cases in CASES.items():
                right = 0
                for text, wanted in cases.items():
                    task, cost = await run(lab, skill, text)
                    ok = task.state == "COMPLETED" and all(each in task.text for each in wanted)
                    right += ok
                    print(f"{'right' if ok else 'WRONG'}  {text}  {task!r}  ({cost})", flush=True)
                print(f"{skill}: {right} of {len(cases)}\n")
        finally:
            await lab.down()


if __name__ == "__main__":
    asyncio.run(main())
