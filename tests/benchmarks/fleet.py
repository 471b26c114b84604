"""What parallel branches cost. Run it on an idle machine:

python -m tests.benchmarks.fleet
"""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.lab import Lab
from trunkline import Agent, Branch, Call

RUNS = 5


async def branches(folder):
    slow, top = Agent("slow", "Takes a second"), Agent("top", "Fans out")

    @slow.skill(effect="read")
    async def work(call: Call) -> None:
        await asyncio.sleep(1)

    @top.skill(effect="read")
    async def run(call: Call) -> None:
        count, limit = map(int, call.text.split())
        await call.fan_out({str(n): Branch("slow.work") for n in range(count)}, limit=limit)

    lab, seconds = Lab(folder), {"1 1": [], "3 3": [], "3 1": []}
    try:
        await lab.start(slow, top)
        for shape in list(seconds) * RUNS:
            began = time.perf_counter()
            assert (await lab.client().send(shape, skill="top.run")).state == "COMPLETED"
            seconds[shape].append(time.perf_counter() - began)
    finally:
        await lab.down()
    one, together, in_order = map(median, seconds.values())
    print(f"one branch of 1 s   {one:.2f} s")
    print(f"three together      {together:.2f} s, {together / one:.2f} times one")
    print(f"three in order      {in_order:.2f} s, {in_order / one:.2f} times one")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(branches(Path(folder)))
