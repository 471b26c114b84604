"""How the gateway's cost and memory grow. Each ratio is of two series taken in turns.

python -m tests.benchmarks.scaling [streams] [agents] [stored] [waiting] [sizes] [turns]
"""

import asyncio
import resource
import sys
import uuid
from contextlib import AsyncExitStack, aclosing

from tests.benchmarks.rig import TEXT, Rig, Series, interleave, verdict, wait_for_agents
from trunkline.checks import load

CALLS, AT_ONCE, ROUNDS = 160, 16, 7


async def compare(what, most, small, large):
    await interleave([small, large], ROUNDS)
    costs = f"{small.cpu_ms:.2f} to {large.cpu_ms:.2f} ms"
    verdict(f"{what}, {costs}", large.cpu_ms / small.cpu_ms, most, " times")


def calls_to(gateway, **options):
    return Series(gateway, gateway.probe(**options), CALLS, AT_ONCE)


async def send(gateway, count, **options):
    async with load.session() as http:
        tally = await load.run(http, gateway.probe(**options), count, 64)
    assert not tally.failures, tally.failures


async def streams(rig, agent):
    bare = {"routing": {"encoder": "none"}}
    idle, busy = (wait_for_agents(rig.gateway(agent, more=bare)) for _ in range(2))
    encoder = wait_for_agents(rig.gateway(agent)).megabytes() - idle.megabytes()
    print(f"at rest with no encoder: {idle.megabytes():.0f} MB; the default adds {encoder:.0f} MB")
    async with load.session() as http, AsyncExitStack() as held:

        async def hold():
            events = load.events(http, busy.probe("hold", stream=True))
            await anext(await held.enter_async_context(aclosing(events)))

        for _ in range(2000 // 50):
            await asyncio.gather(*(hold() for _ in range(50)))
        await compare("a call beside 2,000 open streams", 1.3, calls_to(idle), calls_to(busy))
        assert len(busy.process.net_connections()) >= 2 * 2000, "some streams have ended"
        verdict("memory with 2,000 open streams and no encoder", busy.megabytes(), 400, " MB")


async def agents(rig, agent):
    few = wait_for_agents(rig.gateway(agent, 10), 10)
    many = wait_for_agents(rig.gateway(agent, 1000), 1000)
    print(f"1,000 agents: {many.cpu_seconds():.0f} s of CPU to start, {many.megabytes():.0f} MB")
    before = many.cpu_seconds()
    await asyncio.sleep(20)
    print(f"1,000 agents: {(many.cpu_seconds() - before) / 20:.1%} of a core while idle")
    await compare("10 to 1,000 agents", 1.2, calls_to(few), calls_to(many, skill="echo999.say"))


async def stored(rig, agent):
    small, large = (wait_for_agents(rig.gateway(agent)) for _ in range(2))
    await send(small, 10_000)
    memory = []
    for tenth in range(1, 11):
        await send(large, 10_000)
        memory.append(large.megabytes())
        print(f"{tenth}0,000 calls: {memory[-1]:.1f} MB", flush=True)
    verdict("memory from 10,000 to 100,000 calls", memory[-1] / memory[0], 1.05, " times")
    size = sum(file.stat().st_size for file in large.folder.glob("hops.db*"))
    print(f"on disk: {size / 100_000:.0f} bytes a call")
    await compare("10,000 to 100,000 stored tasks", 1.2, calls_to(small), calls_to(large))


async def waiting(rig, agent):
    gateway = wait_for_agents(rig.gateway(agent))
    before = gateway.megabytes()
    await send(gateway, 10_000, text="ask", state="INPUT_REQUIRED", expect="Which one?")
    verdict("growth over 10,000 waiting tasks", gateway.megabytes() - before, 100, " MB")


async def sizes(rig, agent):
    gateway = wait_for_agents(rig.gateway(agent))
    small, large = (gateway.probe("word " * words) for words in (20_000, 200_000))
    await compare("100 kB to 1 MB", 10, Series(gateway, small, 20), Series(gateway, large, 4))
    few, many = (
        gateway.probe(f"chunks {count}", stream=True, expect=f"chunks {count}" * count)
        for count in (100, 1000)
    )
    await compare("100 to 1,000 chunks", 10, Series(gateway, few, 10), Series(gateway, many, 2))


async def turns(rig, agent):
    """Turns 31 to 70 of seven conversations, against turns 361 to 640 of one."""
    skills = {"say": {"effect": "read", "examples": [TEXT]}}
    gateway = wait_for_agents(rig.gateway(agent, history=4, skills=skills))

    async def after(http, count):
        message = {"parts": [{"text": TEXT}], "contextId": str(uuid.uuid4())}
        probe = load.Probe(gateway.url, message, gateway.headers, expect=TEXT)
        await load.run(http, probe, count, 1)
        return probe

    async with load.session() as http:
        early, late = Series(gateway, None, 40), Series(gateway, await after(http, 360), 40)
        for _ in range(ROUNDS):
            early.probe = await after(http, 30)
            await early.round(http)
            await late.round(http)
    costs = f"{early.cpu_ms:.2f} to {late.cpu_ms:.2f} ms"
    verdict(f"turn 50 to turn 500, {costs}", late.cpu_ms / early.cpu_ms, 1.2, " times")


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    known = {each.__name__: each for each in (streams, agents, waiting, sizes, turns, stored)}
    for name in sys.argv[1:] or known:
        with Rig() as rig:
            asyncio.run(known[name](rig, rig.server("scripted").url))
