"""One scripted provider, through our gateway and LiteLLM's.

docs/explanation/performance.md has the method.

python -m tests.benchmarks.models [--litellm VENV]
"""

import argparse
import asyncio
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from tests.benchmarks.peers import check, start_litellm
from tests.benchmarks.provider import EVENTS, INPUT_TOKENS, WORD
from tests.benchmarks.rig import TEXT, Rig, Server, held_task, metered, verdict, wait_for_agents
from trunkline.checks import load

OURS, PYTHON, RUST = "Trunkline, SQLite", "LiteLLM", "LiteLLM, Rust"
FLOOR = "Proxy on aiohttp"
MODELS = {"openai": "gpt-4o-mini", "anthropic": "claude-haiku-4-5"}
"""Both gateways have prices for these."""
PATHS = {"openai": "chat/completions", "anthropic": "messages"}
SECRET = "secret-of-echo"


@dataclass(frozen=True)
class Load:
    name: str
    at_once: int
    share: float
    """Of `--calls`."""
    order: str = ""
    """For the provider. With none, the reply is not streamed."""


LOADS = [
    Load("whole, 1 at once", 1, 1),
    Load("whole, 16 at once", 16, 1),
    Load("stream, 5 ms apart", 4, 1 / 12, "paced"),
    Load("stream, in a burst", 1, 1 / 6, "burst"),
]


@dataclass
class Target:
    """One format at one gateway."""

    name: str
    server: Server
    base_url: str
    headers: dict
    format: str
    calls: int = 0
    costs: dict = field(default_factory=dict)
    latencies: dict = field(default_factory=dict)

    def post(self, http, order):
        self.calls += 1
        said = {"role": "user", "content": f"{order} {TEXT * 24}"}
        body = {"model": self.format, "messages": [said], "max_tokens": 256, "stream": bool(order)}
        url, version = f"{self.base_url}/{PATHS[self.format]}", {"anthropic-version": "2023-06-01"}
        return http.post(url, json=body, headers=self.headers | version)

    async def call(self, http, order):
        async with self.post(http, order) as reply:
            text = await reply.text()
        assert (reply.status, text.count(WORD)) == (200, EVENTS), (self.name, text[:500])
        assert (self.name == RUST) == ("x-litellm-rust" in reply.headers), self.name

    async def round(self, http, each, calls):
        async def caller():
            for _ in left:
                began = time.perf_counter()
                await self.call(http, each.order)
                self.latencies.setdefault(each, []).append(time.perf_counter() - began)

        left, before = iter(range(calls)), self.server.cpu_seconds()
        await asyncio.gather(*(caller() for _ in range(each.at_once)))
        await asyncio.sleep(0.2)  # a gateway may do its accounts after it has answered
        spent = self.server.cpu_seconds() - before
        self.costs.setdefault(each, []).append(spent / calls * 1000)

    def cpu_ms(self, each):
        return median(self.costs[each][1:])  # the first round warms it up

    async def passes_the_first_token_on(self, http, provider):
        """The provider sends no second token until the first has come, or five seconds have."""
        first = asyncio.Event()

        async def read():
            async with self.post(http, "held") as reply:
                async for line in reply.content:
                    if WORD.encode() in line:
                        first.set()

        reading, waiting = asyncio.create_task(read()), asyncio.create_task(first.wait())
        came, _ = await asyncio.wait([waiting], timeout=5)
        await (await http.post(f"{provider.url}release")).read()
        await reading
        return bool(came)


def litellm(rig, venv, provider, *, rust):
    """One worker and no database, so it keeps no record of a call and enforces no budget."""
    bases = {"openai": f"{provider.url}v1", "anthropic": provider.url.rstrip("/")}
    models = [
        {
            "model_name": format,
            "litellm_params": {
                "model": f"{format}/{name}",
                "api_base": bases[format],
                "api_key": "k",
            },
        }
        for format, name in MODELS.items()
    ]
    return start_litellm(rig, venv, {"model_list": models}, {"LITELLM_RUST": str(rust)})


def trunkline(rig, agent, provider, database=""):
    at = {"url": f"{provider.url}v1", "key": "k", "agents": ["echo"]}
    fleet = {
        "models": {each: at | {"provider": each, "name": name} for each, name in MODELS.items()},
        "budget": {"deadline_seconds": 86_400, "max_tokens": 10**9, "max_cost": 10**5},
    }
    return wait_for_agents(rig.gateway(agent.url, 1, database, more=fleet, secret=SECRET))


async def main(rig, options, http):
    agent, provider = rig.server("scripted"), rig.server("provider")
    ours = {OURS: trunkline(rig, agent, provider)}
    if database := rig.postgres():
        ours["Trunkline, PostgreSQL"] = trunkline(rig, agent, provider, database)
    targets, tasks = [], {}
    for name, server in ours.items():
        tasks[name], parent = await held_task(http, server, agent)
        headers = {"Authorization": f"Bearer echo:{SECRET}", "Trunkline-Parent": parent}
        targets += [Target(name, server, f"{server.url}models/v1", headers, f) for f in MODELS]
    for name, formats in {PYTHON: MODELS, RUST: ["anthropic"]}.items() if options.litellm else ():
        server = litellm(rig, options.litellm.absolute(), provider, rust=name == RUST)
        targets += [Target(name, server, f"{server.url}v1", server.headers, f) for f in formats]
        call = partial(targets[-1].call, http, "")
        await check("LiteLLM", server, options.litellm, call, as_installed=options.as_installed)
    proxy = rig.server("aiohttp_proxy", f"{provider.url}v1/messages")
    targets.append(Target(FLOOR, proxy, f"{proxy.url}v1", {}, "anthropic"))

    for _ in range(options.rounds + 1):
        for each in LOADS:
            for target in targets:
                await target.round(http, each, max(round(options.calls * each.share), 1))

    print(f"| CPU ms | Format | {' | '.join(e.name for e in LOADS)} | p50 ms | First token | MB |")
    for target in targets:
        costs = " | ".join(f"{target.cpu_ms(each):.1f}" for each in LOADS)
        first = "passed on" if await target.passes_the_first_token_on(http, provider) else "HELD"
        print(
            f"| {target.name} | {target.format} | {costs} "
            f"| {median(target.latencies[LOADS[0]]) * 1000:.1f} | {first} "
            f"| {target.server.megabytes():.0f} |"
        )
    for name, server in ours.items():
        calls = sum(each.calls for each in targets if each.name == name)
        tokens = await metered(http, server, tasks[name])
        assert tokens == calls * (INPUT_TOKENS + EVENTS), (name, tokens, calls)
        print(f"{name}: the trace has all {tokens} tokens of {calls} calls")
    for peer in (each for each in targets if each.name in (PYTHON, RUST)):
        mine = next(each for each in targets if (each.name, each.format) == (OURS, peer.format))
        for each in LOADS:
            ratio = mine.cpu_ms(each) / peer.cpu_ms(each)
            verdict(f"{peer.format}, {each.name}, against {peer.name}", ratio, 0.5)


async def run(rig, options):
    async with load.session() as http:
        await main(rig, options, http)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", type=Path, metavar="VENV")
    parser.add_argument("--as-installed", action="store_true", help="even if it is held back")
    parser.add_argument("--calls", type=int, default=48, help="in each round")
    parser.add_argument("--rounds", type=int, default=5)
    with Rig() as rig:
        asyncio.run(run(rig, parser.parse_args()))
