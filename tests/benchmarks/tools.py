"""A read of a tool against an A2A hop, at one gateway.

docs/explanation/performance.md has the method.

python -m tests.benchmarks.tools [--calls N] [--rounds N]
"""

import argparse
import asyncio
import itertools
import sys
from statistics import median

from tests.benchmarks.rig import POLICY, TEXT, Rig, Server, verdict, wait_for_agents
from tests.support.processes import ROOT, free_port
from trunkline.checks import load

HOP = "A2A to an agent (the hop)"
_OLD, _NEW = "2025-11-25", "2026-07-28"
_ACCEPT = {"Accept": "application/json, text/event-stream"}
_ABOUT = {"name": "benchmark", "version": "1"}
_SERVER = [sys.executable, "-m", "tests.benchmarks.tools_echo"]


class Gateway(Server):
    def _processes(self):
        """A stdio server is its child, and no part of its cost."""
        return [self.process]


async def over_a2a(http, gateway, agent):
    """An agent is sent words, as in the hop's own benchmark, and a tool its arguments."""
    probe = gateway.probe(skill=f"{agent}.say")
    if agent != "echo":
        probe.message["parts"] = [{"data": {"text": TEXT}}]

    async def call():
        assert not (failures := (await load.run(http, probe, 1, 1)).failures), failures

    return call


async def over_mcp(http, gateway, agent, protocol=_NEW):
    """Written by hand, since the SDK's client would take more of the machine than the gateway."""
    url, name = f"{gateway.url}mcp", f"{agent}_say"
    headers = gateway.headers | _ACCEPT | {"MCP-Protocol-Version": protocol}
    params = {"name": name, "arguments": {"text": TEXT}}
    if protocol == _NEW:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": name}
        meta = {"protocolVersion": _NEW, "clientInfo": _ABOUT, "clientCapabilities": {}}
        params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    else:
        hello = {"protocolVersion": _OLD, "capabilities": {}, "clientInfo": _ABOUT}
        async with http.post(url, json=_request(0, "initialize", hello), headers=headers) as opened:
            headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
    numbers = itertools.count(1)

    async def call():
        request = _request(next(numbers), "tools/call", params)
        async with http.post(url, json=request, headers=headers) as response:
            reply = await response.json()
        assert "result" in reply and reply["result"]["content"][0]["text"] == TEXT, reply

    return call


def _request(number, method, params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


async def cpu_ms(gateway, call, calls, at_once):
    left, before = iter(range(calls)), gateway.cpu_seconds()

    async def caller():
        for _ in left:
            await call()

    await asyncio.gather(*(caller() for _ in range(at_once)))
    return (gateway.cpu_seconds() - before) / calls * 1000


def start(rig):
    """Every entry has a policy file like the hop's own, which marks `say` as a read."""
    agent, port = rig.server("sdk"), free_port()
    tools = rig.start([*_SERVER, port], port)
    entries = {
        "echo": {"url": agent.url, "context": ["tier"]},
        "web": {"mcp": f"{tools.url}mcp"},
        "piped": {"mcp": _SERVER, "env": {"PYTHONPATH": str(ROOT)}},
    }
    for name, entry in entries.items():
        (policy := rig.folder / f"{name}.cedar").write_text(POLICY.replace("NAME", name))
        entry |= {"policies": [str(policy)], "skills": {"say": {"effect": "read"}}}
    gateway = wait_for_agents(rig.gateway("", more={"agents": entries}), len(entries))
    return Gateway(**vars(gateway))


async def main(gateway, options):
    async with load.session() as http:
        ways = {
            HOP: await over_a2a(http, gateway, "echo"),
            "`/mcp` to an HTTP server": await over_mcp(http, gateway, "web"),
            "`/mcp` to a stdio server": await over_mcp(http, gateway, "piped"),
            f"`/mcp` in {_OLD} to an HTTP server": await over_mcp(http, gateway, "web", _OLD),
            "A2A to an HTTP server": await over_a2a(http, gateway, "web"),
        }
        costs = {(name, at_once): [] for at_once in (1, 16) for name in ways}
        for name, at_once in costs:
            await cpu_ms(gateway, ways[name], options.calls // 4 + 1, at_once)
        for _ in range(options.rounds):  # in turns, so that other work falls on all alike
            for (name, at_once), rounds in costs.items():
                rounds.append(await cpu_ms(gateway, ways[name], options.calls, at_once))
    ms = {key: median(rounds) for key, rounds in costs.items()}
    print("| | CPU ms, alone | Against the hop | CPU ms, 16 at once | Against the hop |")
    for name in ways:
        cells = [f"{ms[name, n]:.2f} | {ms[name, n] / ms[HOP, n]:.2f}" for n in (1, 16)]
        print(f"| {name} | {' | '.join(cells)} |")
    for n in 1, 16:
        dearest = max(ms[name, n] for name in ways if name != HOP)
        verdict(f"{n} at once, the dearest read against the hop", dearest / ms[HOP, n], 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=192, help="in each round")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    with Rig() as rig:
        asyncio.run(main(start(rig), options))
