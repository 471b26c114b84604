"""Starting the processes of a benchmark, and measuring them in turns."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import cycle, repeat
from pathlib import Path
from statistics import median

import httpx
import psutil
import psycopg
import sqlalchemy as sa
import yaml

from tests.support.processes import TRUNKLINE, environment, free_port
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.checks import load

TEXT = "Where is my order? It was due on Tuesday."
POLICY = """
@id("customers")
permit (principal in Role::"customer", action == Action::"NAME.say", resource);
@id("suspended")
forbid (principal in Role::"suspended", action, resource);
@id("not-through-marketing")
forbid (principal, action, resource) when { context.chain.contains("marketing") };
"""
_NO_LIMIT = {"requests_per_minute": 10**8, "open_streams": 10**4, "body_bytes": 2**21}
"""The limits are still checked."""
_TUNING = ("_NUM_THREADS", "_MAXIMUM_THREADS", "PYTHONDONTWRITEBYTECODE", "_DRAIN_SECONDS")
"""The endings of variables that a developer or the tests may have set, and a user has not."""


@dataclass
class Server:
    url: str
    process: psutil.Process
    headers: dict = field(default_factory=dict)
    folder: Path | None = None
    log: Path | None = None
    users: Iterator[dict] | None = None
    """The headers of each user, round and round."""

    def probe(self, text=TEXT, skill="echo.say", **options):
        """Every target is sent the same message. Only Trunkline reads its metadata."""
        metadata = {"context": {"tier": "gold", "email": "a@example.com"}}
        metadata |= {"skillId": skill} if skill else {}
        message = {"parts": [{"text": text}], "metadata": metadata}
        return load.Probe(self.url, message, self.headers, **{"expect": text} | options)

    def probes(self, requests=((TEXT, "echo.say"),), **options):
        """Each text and its skill, round and round, and each from the next user."""
        users = self.users or repeat(self.headers)
        for (text, skill), headers in zip(cycle(requests), users):
            yield replace(self.probe(text, skill, **options), headers=headers)

    def sign_in(self, count):
        issuer = Issuer.open(self.folder)
        users = (Principal(subject=f"user{n}", roles=("customer",)) for n in range(count))
        self.users = cycle([{"Authorization": f"Bearer {issuer.bearer(u, 86_400)}"} for u in users])
        return self

    def cpu_seconds(self):
        return sum(sum(each.cpu_times()[:2]) for each in self._processes())

    def megabytes(self):
        return sum(each.memory_info().rss for each in self._processes()) / 1e6

    def _processes(self):
        return [self.process, *self.process.children(recursive=True)]


class Rig(ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def start(self, command, port, env=None):
        """Returns once it listens."""
        log = self.folder / f"{port}.log"
        untuned = {k: v for k, v in environment(env).items() if not k.endswith(_TUNING)}
        with log.open("w") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                env=untuned | {k: str(v) for k, v in (env or {}).items()},
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.callback(process.wait)
        self.callback(_kill, process)
        while True:
            assert process.poll() is None, log.read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return Server(f"http://127.0.0.1:{port}/", psutil.Process(process.pid), log=log)
            time.sleep(0.2)

    def restart(self, server):
        """Kill it, and start it again as it was."""
        command, env = server.process.cmdline(), server.process.environ()
        os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()
        again = self.start(command, httpx.URL(server.url).port, env)
        return replace(server, process=again.process)

    def server(self, kind, *arguments):
        port = free_port()
        command = [sys.executable, "-m", "tests.benchmarks.servers", kind, port, *arguments]
        return self.start(command, port)

    def gateway(self, upstream, agents=1, database="", release=None, more=None, **entry):
        """With `echo` and any others at that URL, each under a policy file of its own.

        `more` has other sections of the fleet file.
        """
        port = free_port()
        folder = self.folder / str(port)
        folder.mkdir()
        fleet = {"agents": {}, "limits": _NO_LIMIT}
        fleet["budget"] = {"deadline_seconds": 3600}
        for name in ["echo", *(f"echo{number}" for number in range(1, agents))]:
            (folder / f"{name}.cedar").write_text(POLICY.replace("NAME", name))
            ours = {"url": upstream, "policies": [f"{name}.cedar"], "context": ["tier"]}
            fleet["agents"][name] = ours | {"skills": {"say": {"effect": "read"}}} | entry
        (folder / "trunkline.yaml").write_text(yaml.safe_dump(fleet | (more or {})))
        token = Issuer.open(folder).bearer(Principal(subject="alice", roles=("customer",)), 86_400)
        command = [*TRUNKLINE, "gateway", folder / "trunkline.yaml", "--port", port]
        env = {"TRUNKLINE_DATA": folder, "TRUNKLINE_DATABASE": database}
        server = self.start(
            command, port, env | ({"PYTHONPATH": release.python_path} if release else {})
        )
        server.headers, server.folder = {"Authorization": f"Bearer {token}"}, folder
        return server

    def agents(self, cards):
        """One echo agent behind many cards, and the fleet file's entry for each."""
        (file := self.folder / "cards.json").write_text(json.dumps(cards))
        agent, entries = self.server("sdk", "", file), {}
        for name, skills in cards.items():
            policy = POLICY.replace('== Action::"NAME.say"', "").replace("action ,", "action,")
            (self.folder / f"{name}.cedar").write_text(policy)
            entries[name] = {
                "url": f"{agent.url}{name}",
                "policies": [str(self.folder / f"{name}.cedar")],
                "context": ["tier"],
                "skills": {skill["id"]: {"effect": "read"} for skill in skills},
            }
        return entries

    def postgres(self):
        """A new database on the tests' server, or "" if there is none."""
        if not (url := os.environ.get("TRUNKLINE_TEST_POSTGRES")):
            return ""
        name = f"bench_{uuid.uuid4().hex}"
        admin = self.enter_context(psycopg.connect(url, autocommit=True))
        admin.execute(f"CREATE DATABASE {name}")
        self.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
        return sa.make_url(url).set(database=name).render_as_string(hide_password=False)


def _kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def wait_for_agents(gateway, count=1):
    while True:
        ready = httpx.get(f"{gateway.url}readyz", timeout=600, trust_env=False).json()
        if ready.get("agents", {}).get("up") == count:
            return gateway
        time.sleep(0.2)


async def held_task(http, gateway, agent):
    """A task that the scripted agent keeps open: its id, and the handle that the agent was sent."""
    events = load.events(http, gateway.probe("hold", stream=True))
    task = await anext(events)
    await events.aclose()
    return task["id"], await (await http.get(f"{agent.url}parent")).text()


async def metered(http, gateway, task):
    """The tokens in the task's trace."""
    reply = await http.get(f"{gateway.url}api/tasks/{task}/trace", headers=gateway.headers)
    return sum(hop["tokens"] for hop in (await reply.json())["hops"])


@dataclass
class Series:
    """One kind of request to one server, over several rounds."""

    server: Server
    probe: load.Probe | Iterator[load.Probe]
    calls: int
    at_once: int = 1
    tally: load.Tally = field(default_factory=load.Tally)
    costs: list = field(default_factory=list)
    may_ask: float = 0
    """The share of the requests that the gateway may answer with a question."""

    async def round(self, http):
        before = self.server.cpu_seconds()
        await load.run(http, self.probe, self.calls, self.at_once, self.tally)
        self.costs.append((self.server.cpu_seconds() - before) / self.calls * 1000)
        failures = self.tally.failures
        asked = sum(count for why, count in failures.items() if why.startswith("INPUT_REQUIRED"))
        allowed = min(asked, self.may_ask * len(self.tally.latencies))
        assert failures.total() <= allowed, (self.server.url, failures)

    @property
    def cpu_ms(self):
        return median(self.costs)


async def interleave(series, rounds):
    """In turns, so that whatever else the machine is doing falls on all of them alike."""
    async with load.session() as http:
        for each in series:
            await load.run(http, each.probe, max(each.calls // 4, 1), each.at_once)
        for _ in range(rounds):
            for each in series:
                await each.round(http)


def verdict(what, value, most, unit=""):
    outcome = "met" if value <= most else "MISSED"
    print(f"{what}: {value:.3g}{unit} (at most {most:.3g}{unit}: {outcome})", flush=True)
