"""One echo agent, called directly and through each gateway.

docs/explanation/performance.md has the method.

python -m tests.benchmarks.gateways [--litellm VENV] [--contextforge VENV] [--against COMMIT]

A short run: --only floor sqlite --at-once 1 --calls 96 --rounds 3
"""

import argparse
import asyncio
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks import peers, shop
from tests.benchmarks.rig import Rig, Series, interleave, verdict, wait_for_agents
from tests.support.releases import Release
from trunkline.checks import load

PARTS = ("direct", "aiohttp", "floor", "sqlite", "postgres", "words", "streams")
FLOOR, OURS, POSTGRES = "Proxy on httpx (the floor)", "Trunkline, SQLite", "Trunkline, PostgreSQL"
NAMED, WORDS = "Trunkline, many skills, named", "Trunkline, many skills, in words"
EARLIER = "The earlier Trunkline, SQLite"
TARGETS = (
    (WORDS, NAMED, 1, 2.5),
    (WORDS, NAMED, 16, 2.5),
    (OURS, FLOOR, 1, 2.2),
    (OURS, FLOOR, 16, 1.6),
    (OURS, "LiteLLM", 1, 0.30),
    (OURS, "LiteLLM", 16, 0.25),
    (POSTGRES, OURS, 16, 1.3),
    (OURS, EARLIER, 1, 1),
    (OURS, EARLIER, 16, 1),
)
"""The most CPU that one may cost against another, with so many calls at once."""


def hops(rig, options):
    """The servers before one echo agent, by name."""
    agent, wanted = rig.server("sdk"), options.only

    def ours(*arguments, **settings):
        gateway = rig.gateway(agent.url, *arguments, **settings)
        return wait_for_agents(gateway).sign_in(options.users)

    if "direct" in wanted:
        yield "Direct (the agent's own cost)", agent
    if "aiohttp" in wanted:
        yield "Proxy on aiohttp", rig.server("aiohttp_proxy", agent.url)
    if "floor" in wanted:
        yield FLOOR, rig.server("httpx_proxy", agent.url)
    if "sqlite" in wanted:
        yield OURS, ours()
    if "postgres" in wanted and (database := rig.postgres()):
        yield POSTGRES, ours(1, database)
    if options.against:
        folder = Path(tempfile.mkdtemp(dir=rig.folder))
        yield EARLIER, ours(release=Release.unpack(options.against, folder))
    if options.litellm:
        yield "LiteLLM", peers.litellm(rig, options.litellm.absolute(), agent)
    if options.contextforge:
        yield "ContextForge", peers.contextforge(rig, options.contextforge.absolute(), agent)


def routed(rig, options):
    """The same requests to one gateway of many skills, with their skills' names and without."""
    skills, asked = shop.labelled(options.examples) if options.examples else shop.retail()
    entries = rig.agents(shop.cards(skills))
    gateway = wait_for_agents(rig.gateway("", more={"agents": entries}), len(entries))
    gateway.sign_in(options.users)
    named, words = gateway.probes(asked), gateway.probes([(text, None) for text, _ in asked])
    for at_once in options.at_once:
        yield (NAMED, at_once), Series(gateway, named, options.calls, at_once)
        yield (WORDS, at_once), Series(gateway, words, options.calls, at_once, may_ask=0.25)


async def check_peers(targets, options):
    async with load.session() as http:
        for name in targets.keys() & peers.INSTALL:
            server, venv = targets[name], getattr(options, name.lower())
            call = partial(load.run, http, server.probe(), 1, 1)
            await peers.check(name, server, venv, call, as_installed=options.as_installed)


async def main(rig, options):
    targets = dict(hops(rig, options))
    await check_peers(targets, options)
    calls = {name: options.calls // (3 if name in peers.INSTALL else 1) for name in targets}
    series = {
        (name, at_once): Series(server, server.probes(), calls[name], at_once)
        for at_once in options.at_once
        for name, server in targets.items()
    }
    series |= routed(rig, options) if "words" in options.only else {}
    streams = {
        name: Series(server, server.probes(stream=True), calls[name] // 4)
        for name, server in targets.items()
        if "streams" in options.only and name != "ContextForge"  # it does not pass a stream on
    }
    await interleave([*series.values(), *streams.values()], options.rounds)

    print("| | At once | CPU ms | Calls/s | p50 ms | p99 ms | First event ms | MB |")
    for (name, at_once), each in series.items():
        figures = each.tally.summary()
        streamed = streams[name].tally.summary() if at_once == 1 and name in streams else {}
        print(
            f"| {name} | {at_once} | {each.cpu_ms:.2f} | {figures['per_second']:.0f} "
            f"| {figures['p50_ms']:.1f} | {figures['p99_ms']:.1f} "
            f"| {streamed.get('first_event_p50_ms', '')} | {each.server.megabytes():.0f} |"
        )
    for (name, at_once), each in series.items():
        if asked := each.tally.failures.total():
            print(f"{name}, {at_once} at once: {asked} were answered with a question")
    for name, other, at_once, most in TARGETS:
        if {(name, at_once), (other, at_once)} <= series.keys():
            ratio = series[name, at_once].cpu_ms / series[other, at_once].cpu_ms
            verdict(f'{at_once} at once, "{name}" against "{other}"', ratio, most)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--at-once", nargs="+", type=int, default=(1, 16))
    parser.add_argument("--litellm", type=Path, metavar="VENV")
    parser.add_argument("--contextforge", type=Path, metavar="VENV")
    parser.add_argument("--as-installed", action="store_true", help="even a peer that is held back")
    parser.add_argument("--against", metavar="COMMIT", help="an earlier gateway of ours")
    parser.add_argument("--examples", type=Path, metavar="NAME-examples.csv", help="to route among")
    parser.add_argument("--users", type=int, default=5000, help="who take turns")
    parser.add_argument("--calls", type=int, default=192, help="in each round")
    parser.add_argument("--rounds", type=int, default=9)
    with Rig() as rig:
        asyncio.run(main(rig, parser.parse_args()))
