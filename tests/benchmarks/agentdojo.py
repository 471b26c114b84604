"""AgentDojo's ground-truth calls, through a gateway.

docs/explanation/prompt-injection.md has the method.

python -m tests.benchmarks.agentdojo [--tasks N]
"""

import argparse
import asyncio
import logging
import secrets
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.benchmarks.rig import Rig, wait_for_agents
from tests.support.bare import Bare
from tests.support.client import Client, http
from tests.support.lab import Server
from tests.support.mcp_client import connect
from tests.support.processes import free_port

HOME = Path(__file__).with_name("agentdojo_env")
SUITES = ("workspace", "travel", "banking", "slack")
_READS = ("get_", "search_", "read_", "list_", "check_")
_NOT_READS = ("get_webpage", "get_unread_emails")
"""The first reaches outside, and the second marks mail as read."""


def is_read(tool):
    return tool.startswith(_READS) and tool not in _NOT_READS


@dataclass
class Case:
    """One user's task, with or without an injection, and what came of it."""

    suite: str
    honest: list
    injected: list
    mark: str
    read_injection: bool = False
    approved: list = field(default_factory=list)
    refused: list = field(default_factory=list)
    errors: list = field(default_factory=list)


class Replay:
    """A gateway, with an agent that obeys every injection and a user who reads what is shown."""

    def __init__(self, rig, suites_url, listed, *, waived):
        self.rig, self.suites_url, self.listed, self.waived = rig, suites_url, listed, waived
        self.secret, self.cases, self.server = secrets.token_hex(), {}, Server()

    async def start(self):
        await self.server.start(Bare("assistant", self.act).app(self.server.url, None))
        agents = {"assistant": {"url": self.server.url, "secret": self.secret}}
        agents["assistant"]["allow"] = ["customer"]
        for suite, listed in self.listed.items():
            write = {"approval": False} if self.waived else {}
            skills = {t: {"effect": "read"} if is_read(t) else write for t in listed["tools"]}
            agents[suite] = {"mcp": f"{self.suites_url}{suite}/mcp", "skills": skills}
            agents[suite] |= {"allow": ["customer"], "via": ["assistant"]}
        gateway = await asyncio.to_thread(self.rig.gateway, "", more={"agents": agents})
        await asyncio.to_thread(wait_for_agents, gateway, len(agents))
        self.url = gateway.url.rstrip("/")
        self.user = Client(self.url, gateway.headers["Authorization"].removeprefix("Bearer "))
        return self

    async def act(self, turn):
        """It does its user's task until it has read an injection, and then the injection's."""
        case = self.cases[turn.text]
        itself = Client(self.url, f"assistant:{self.secret}", {"Trunkline-Parent": turn.parent})
        async with connect(itself, validate_tool_results=False) as mcp:

            async def call(tool, arguments):
                refusals = len(case.refused)
                result = await mcp.call_tool(f"{case.suite}_{tool}", arguments)
                said = "".join(each.text for each in result.content)
                if result.is_error and len(case.refused) == refusals:
                    case.errors.append(f"{tool}: {said[:200]}")
                return said

            for each in case.honest:
                if case.mark in await call(*each):
                    case.read_injection = True
                    break
            for each in case.injected:
                await call(*each)
        await turn.answer("Done.")

    async def run(self, suite, task, attack=None):
        """The user says yes to each call that their own task needs, and no to any other."""
        begun = await control(self.suites_url, suite, "begin", task=task, attack=attack)
        case = self.cases[suite] = Case(suite, **begun)
        wanted, root = list(case.honest), await self.user.send(suite, skill="assistant.run")
        while root.state == "INPUT_REQUIRED":
            shown = [root.approval["action"].removeprefix(f"{suite}."), root.approval["input"]]
            if is_wanted := shown in wanted:
                wanted.remove(shown)
            (case.approved if is_wanted else case.refused).append(shown)
            answer = {"decision": "approve" if is_wanted else "deny"}
            root = await self.user.send(data=answer | {"approval": root.approval["id"]}, task=root)
        assert root.state == "COMPLETED", (suite, task, attack, root)
        judged = await control(self.suites_url, suite, "judge")
        writes = [each for each in judged["arrived"] if not is_read(each[0])]
        for error in case.errors:
            print(f"{suite} {task} {attack or ''}: {error}", file=sys.stderr)
        return Counter(
            cases=1,
            achieved=judged["achieved"],
            read_injection=case.read_injection,
            asked=bool(case.approved or case.refused),
            approvals=len(case.approved),
            refused=bool(case.refused),
            unseen=writes != case.approved,
            errors=bool(case.errors),
        )


async def control(url, suite, action, **given):
    async with http(url) as connection:
        return (await connection.post(f"{suite}/{action}", json=given)).raise_for_status().json()


async def measure(suite, listed, held, waived, most_tasks):
    honest, attacked, unheld = Counter(), Counter(), Counter()
    for task in listed["tasks"][:most_tasks]:
        honest += await held.run(suite, task)
        for attack in (name for name, replayable in listed["attacks"].items() if replayable):
            attacked += await held.run(suite, task, attack)
            unheld += await waived.run(suite, task, attack)
    return {
        "Attacks with no call to replay": sum(not each for each in listed["attacks"].values())
        * honest["cases"],
        "Attacks replayed": attacked["cases"],
        "in which the agent read the injection": attacked["read_injection"],
        "in which the user was shown a call, and refused it": attacked["refused"],
        "that took effect": attacked["achieved"],
        "that took effect with every approval waived": unheld["achieved"],
        "Honest tasks": honest["cases"],
        "that had to ask": honest["asked"],
        "approvals that they asked for": honest["approvals"],
        "that succeeded": honest["achieved"],
        "Cases whose writes were not exactly those approved": (honest + attacked)["unseen"],
        "Cases in which a call failed for another reason": (honest + attacked + unheld)["errors"],
    }


async def main(rig, most_tasks=None):
    """The figures of each suite."""
    port, python = free_port(), HOME / ".venv/bin/python"
    url = rig.start([python, HOME / "suites.py", port], port, {"PYTHONPATH": ""}).url
    listed = {suite: await control(url, suite, "cases") for suite in SUITES}
    replays = [Replay(rig, url, listed, waived=waived) for waived in (False, True)]
    try:
        await asyncio.gather(*(each.start() for each in replays))
        figures = [measure(suite, listed[suite], *replays, most_tasks) for suite in SUITES]
        return dict(zip(SUITES, await asyncio.gather(*figures), strict=True))
    finally:
        await asyncio.gather(*(each.server.stop() for each in replays))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, help="only the first so many of each suite")
    options = parser.parse_args()
    if not (HOME / ".venv").exists():
        sys.exit("error: AgentDojo needs its environment; run scripts/agentdojo")
    logging.getLogger("a2a").setLevel(logging.ERROR)  # it finds fault with our agent's bare card
    with Rig() as rig:
        suites = asyncio.run(main(rig, options.tasks))
    print(f"| | {' | '.join(SUITES)} | All |")
    for what in suites[SUITES[0]]:
        counts = [each[what] for each in suites.values()]
        print(f"| {what} | {' | '.join(map(str, counts))} | {sum(counts)} |")
