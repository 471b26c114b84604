"""A gateway and a test's own agents in this process, on real sockets. It starts in no time."""

import asyncio
from contextlib import asynccontextmanager, nullcontext

import uvicorn
import yaml

from tests.support.client import Client, http
from tests.support.processes import SEALING_KEY, command, free_port
from tests.support.waiting import eventually
from trunkline import Agent, Principal, Settings
from trunkline.auth.tokens import Issuer
from trunkline.fleet.file import load_fleet
from trunkline.kit.app import agent_app
from trunkline.server.serving import listen
from trunkline.storage import Location
from trunkline_gateway.app import create_app

ANYONE = '@id("anyone") permit (principal, action, resource);'


class Server:
    """Serves an app on a port that stays the same if it is started again."""

    def __init__(self):
        self.port = free_port()
        self._listener = listen("127.0.0.1", self.port)
        self.url = f"http://127.0.0.1:{self.port}"
        self._task = None

    async def start(self, app):
        """`app` is an ASGI app, or a context manager that gives one."""
        opened = app if hasattr(app, "__aenter__") else nullcontext(app)
        listener, self._listener = self._listener or listen("127.0.0.1", self.port), None
        config = uvicorn.Config("", lifespan="off", log_config=None, timeout_graceful_shutdown=0)
        self._server = uvicorn.Server(config)
        self._server.capture_signals = nullcontext

        async def run():
            with listener:
                async with opened as config.app:
                    self.app = config.app
                    await self._server.serve([listener])

        self._task = asyncio.create_task(run())
        await eventually(lambda: self._server.started or self._task.done())
        if self._task.done():
            task, self._task = self._task, None
            task.result()
        return self

    async def stop(self):
        if self._listener:
            self._listener.close()
            self._listener = None
        if self._task:
            self._server.should_exit = True
            for connection in list(self._server.server_state.connections):
                connection.transport.abort()
            task, self._task = self._task, None
            await task


@asynccontextmanager
async def served(app):
    server = Server()
    try:
        yield await server.start(app)
    finally:
        await server.stop()


class Lab:
    """At most one of its kit agents may have write skills, since DBOS is one to a process."""

    def __init__(self, folder):
        self.folder = folder
        self.servers = {"gateway": Server()}
        self.url = self.servers["gateway"].url
        self.agents = {}
        self.database = ""
        self.lease_seconds = 10
        self.sealing_keys = {}
        """By replica. Without any it makes its own or, on PostgreSQL, has `SEALING_KEY`."""
        self.settings = {}
        """More of each kit agent's `Settings`."""

    async def start(self, *members, policy=ANYONE, **fleet):
        """Members are kit agents or `Bare` ones. The keywords are those of the fleet file."""
        entries = fleet.pop("agents", {})
        for agent in members:
            self.agents[agent.name], self.servers[agent.name] = agent, Server()
            place = {"url": self.servers[agent.name].url, "secret": f"secret-of-{agent.name}"}
            entries[agent.name] = place | entries.get(agent.name, {})
        self.policy = self.folder / "fleet.cedar"
        self.policy.write_text(policy)
        fleet["routing"] = {"encoder": "none"} | fleet.get("routing", {})
        self.file = self.folder / "trunkline.yaml"
        self.file.write_text(
            yaml.safe_dump({"agents": entries, "policies": ["fleet.cedar"]} | fleet)
        )
        await self.up("gateway", *self.agents)
        return self

    async def start_only(self, name):
        """Without waiting for the fleet, part of which may be down."""
        await self.servers[name].start(self._app(name))

    async def up(self, *names):
        for name in names:
            await self.start_only(name)
        await eventually(self._settled)

    async def down(self, *names):
        await asyncio.gather(*(self.servers[name].stop() for name in names or self.servers))

    async def restart(self):
        await self.down()
        await self.up(*self.servers)

    async def twin(self, name):
        """A second replica of the gateway or of a kit agent, whose server is `NAME 2`."""
        server = self.servers[f"{name} 2"] = self.servers.get(f"{name} 2") or Server()
        await server.start(self._app(f"{name} 2"))
        await eventually(lambda: self._settled(server.url if name == "gateway" else None))
        return server

    def location(self, replica):
        name = replica.partition(" ")[0]
        keys = self.sealing_keys.get(replica, (SEALING_KEY,) if self.database else ())
        return Location(name, self.folder / replica, self.database, self.lease_seconds, keys)

    def _app(self, replica):
        name = replica.partition(" ")[0]
        if name == "gateway":
            return create_app(load_fleet(self.file), self.location(replica), self.file)
        if not isinstance(agent := self.agents[name], Agent):
            return agent.app(self.servers[replica].url, self)
        return agent_app(
            agent,
            Settings(name, self.url, f"secret-of-{name}", self.location(replica), **self.settings),
            "",
        )

    async def has_agents(self, count):
        """For agents that run outside the lab."""

        async def all_up():
            async with http(self.url) as connection:
                return (await connection.get("/readyz")).json()["agents"]["up"] == count

        await eventually(all_up)

    async def _settled(self, url=None):
        async with http(url or self.url) as connection:
            gateway = await connection.get("/readyz")
            if not gateway.is_success or gateway.json()["agents"]["up"] < len(self.agents):
                return False
            kits = [name for name, agent in self.agents.items() if isinstance(agent, Agent)]
            ready = [await connection.get(f"{self.servers[name].url}/readyz") for name in kits]
            return all(response.is_success for response in ready)

    @property
    def issuer(self):
        return Issuer.open(self.folder / "gateway")

    def token(self, subject, *roles):
        return self.issuer.bearer(Principal(subject=subject, roles=roles or ("customer",)))

    def client(self, subject="alice", *roles, door=None, at="gateway"):
        url = self.servers[at].url + (f"/agents/{door}" if door else "")
        return Client(url, self.token(subject, *roles))

    async def agent_client(self, name, parent=None, secret=None):
        """What the agent itself can do, with a parent handle or with none."""
        async with http(self.url) as connection:
            credential, form = (
                (name, secret or f"secret-of-{name}"),
                {"grant_type": "client_credentials"},
            )
            issued = await connection.post("/oauth/token", auth=credential, data=form)
        headers = {"Trunkline-Parent": parent} if parent else None
        return Client(self.url, issued.raise_for_status().json()["access_token"], headers)

    async def command(self, *arguments, **options):
        """A `trunkline` command, pointed at this gateway."""
        return await command(*arguments, "--gateway", self.url, "--data", self.folder, **options)

    async def audit(self, **query):
        auditor = self.client("audrey", "auditor")
        return (await auditor.api("GET", "/api/audit", params=query)).raise_for_status().json()

    async def set_policy(self, text, file=None):
        """Returns once the gateway has it in force."""

        async def reloads():
            return sum(entry["action"] == "reload policy" for entry in await self.audit())

        async def reloaded():
            return await reloads() >= wanted

        wanted = await reloads() + (1 if file else len(self.agents))
        (file or self.policy).write_text(text)
        await eventually(reloaded)

    def stored(self, *names):
        """Every byte in these services' folders."""
        folders = [self.folder / name for name in names or self.servers]
        return b"".join(f.read_bytes() for each in folders for f in each.rglob("*") if f.is_file())
