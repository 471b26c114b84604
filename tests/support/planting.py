"""Planting a credential of each kind in a fleet, and searching all that it stores for them."""

import asyncio
import base64
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager

import psycopg
from a2a import types
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.lab import Server
from tests.support.servers import program
from tests.support.waiting import eventually
from trunkline import Principal
from trunkline.auth.claims import HopClaims

PLANTED = {
    kind: f"planted-{kind.replace(' ', '-')}-Zq7x"
    for kind in (
        *("listed api key", "added api key", "oauth secret", "oauth token"),
        *("push token", "push credentials", "passed header", "guardrail key", "model key"),
    )
}
_COMPLETION = {
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hi"}}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1},
}


async def _asks(turn):
    await (turn.answer("done") if turn.text == "yes" else turn.ask("Sure?"))


class Outside:
    """Two agents, a token endpoint, a guardrail, a model and a receiver. Each wants a secret."""

    def __init__(self):
        self.agents = {name: Bare(name, _asks) for name in ("listed", "added")}
        self.servers = {name: Server() for name in (*self.agents, "hooks")}
        self.hooks = self.servers["hooks"].url
        self.pushed = {}
        """The headers of the notification that each task has completed."""

    @classmethod
    @asynccontextmanager
    async def running(cls):
        outside = cls()
        async with AsyncExitStack() as stack:
            for name, server in outside.servers.items():
                stack.push_async_callback(server.stop)
                agent = outside.agents.get(name)
                await server.start(agent.app(server.url, None) if agent else outside)
            yield outside

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        if request.url.path == "/push":
            task = (await request.json())["task"]
            if task["status"]["state"] == "TASK_STATE_COMPLETED":
                self.pushed[task["id"]] = request.headers
        client = base64.b64encode(f"us:{PLANTED['oauth secret']}".encode()).decode()
        known = request.headers.get("authorization") == f"Basic {client}"
        issued = {"access_token": PLANTED["oauth token"]} if known else {}
        if request.headers.get("x-api-key") == PLANTED["guardrail key"]:
            issued = {"action": "NONE"}
        if request.headers.get("authorization") == f"Bearer {PLANTED['model key']}":
            issued = _COMPLETION
        await JSONResponse(issued)(scope, receive, send)

    @property
    def fleet(self):
        """As in a fleet file, of this release or of the first."""
        listed = {"url": self.servers["listed"].url, "allow": ["customer"]}
        listed |= {"api_key": {"key": PLANTED["listed api key"]}, "headers": ["x-user-token"]}
        urls = [self.servers["added"].url, self.hooks]
        return {
            "agents": {"listed": listed},
            "teams": {"blue": {"role": "blue-dev", "urls": urls}},
            "push_urls": [self.hooks],
            "routing": {"encoder": "none"},
        }

    @property
    def push(self):
        proof = {"scheme": "Bearer", "credentials": PLANTED["push credentials"]}
        return {
            "url": f"{self.hooks}/push",
            "token": PLANTED["push token"],
            "authentication": proof,
        }

    async def add_agent(self, fleet):
        oauth = {"token_url": f"{self.hooks}/token", "client_id": "us"}
        entry = {"url": self.servers["added"].url, "team": "blue", "allow": ["customer"]}
        entry["api_key"] = {"key": PLANTED["added api key"]}
        entry["oauth"] = oauth | {"client_secret": PLANTED["oauth secret"]}
        added = await fleet.client("dev", "blue-dev").api("PUT", "/api/agents/added", json=entry)
        return added.raise_for_status().json()["secret"]

    async def begin(self, fleet, url=None):
        """A task that waits, with a header held for its agent, and a receiver."""
        headers = {"X-User-Token": PLANTED["passed header"]}
        alice = Client(url or fleet.url, fleet.token("alice"), headers)
        task = await alice.send("go", skill="listed.run", push=self.push)
        assert task.state == "INPUT_REQUIRED", task
        return task

    async def check_all_are_used(self, fleet, task, url=None):
        """It ends the task that `begin` gave."""
        alice = Client(url or fleet.url, fleet.token("alice"))
        assert (await alice.send("yes", task=task)).text == "done"
        assert (await alice.send("yes", skill="added.run")).text == "done"
        listed, added = (agent.turns[-1].headers for agent in self.agents.values())
        pushed = await eventually(lambda: self.pushed.get(task.id))
        assert (listed["x-user-token"], listed["x-api-key"], added["x-api-key"]) == tuple(
            PLANTED[kind] for kind in ("passed header", "listed api key", "added api key")
        )
        assert added["authorization"] == f"Bearer {PLANTED['oauth token']}"
        assert pushed["x-a2a-notification-token"] == PLANTED["push token"]
        assert pushed["authorization"] == f"Bearer {PLANTED['push credentials']}"

    async def push_from_diary(self, fleet, url, task):
        """Only the gateway can call a service, so this signs as it does. Gives the id there."""
        hop = HopClaims(principal=Principal(subject="alice"), skill="diary.keep", root=task.id)
        direct = Client(url, fleet.issuer.sign("diary", hop.to_claims(), 600))
        (own,) = (await direct.list()).tasks
        async with direct.sdk() as sdk:
            config = types.TaskPushNotificationConfig(task_id=own.id, id="one", **self.push)
            await sdk.create_task_push_notification_config(config)
        return own.id

    async def check_diary_pushes(self, fleet, task, id_there):
        assert (await fleet.client("alice").send("evening", task=task)).text == "kept"
        pushed = await eventually(lambda: self.pushed.get(id_there))
        assert pushed["authorization"] == f"Bearer {PLANTED['push credentials']}"


def signing_keys(folder):
    pems = sorted(folder.glob("keys/*.pem"))
    assert pems
    return {f"signing key {pem.stem}": pem.read_text().splitlines()[1] for pem in pems}


def found_in(stored, planted):
    """The kinds that are there: as they are, in hex as a dump has bytes, or in base64."""

    def forms(secret):
        shifted = (base64.b64encode(b"x" * n + secret)[4:-4] for n in range(3))
        return secret, secret.hex().encode(), *shifted

    return {kind for kind, it in planted.items() if any(f in stored for f in forms(it.encode()))}


async def databases(folder, url=""):
    """Every byte of the SQLite files and their logs, or of a dump and of PostgreSQL's own files."""
    files = b"".join(file.read_bytes() for file in folder.rglob("*.db*"))
    return files + (await asyncio.to_thread(_of_postgres, url) if url else b"")


def _of_postgres(url):
    dump = subprocess.run([program("pg_dump"), url], capture_output=True, check=True).stdout
    each_file = """
        SELECT pg_read_binary_file(base || '/' || file, 0, 1e9::int, true)
        FROM (SELECT 'base/' || oid AS base FROM pg_database WHERE datname = current_database()) db,
        pg_ls_dir(base) AS file"""
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("CHECKPOINT")
        return dump + b"".join(it or b"" for (it,) in db.execute(each_file, binary=True))
