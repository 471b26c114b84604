"""A lab whose fleet has MCP servers in it."""

from tests.support.lab import Lab, Server
from tests.support.tool_server import READS, Front, mail
from tests.support.waiting import eventually

SKILLS = {name: {"effect": "read"} for name in READS}


class ToolLab(Lab):
    def __init__(self, folder):
        super().__init__(folder)
        self.fronts = {}

    def notes(self, name):
        file = self.folder / f"{name}.notes"
        return file.read_text().splitlines() if file.exists() else []

    async def serve(self, name, server=None, **options):
        """Serve `mail`, or another, at the name's own port. Gives the entry for it."""
        place = self.servers[name] = self.servers.get(name) or Server()
        await place.stop()
        self.fronts[name] = Front(server or mail(self.folder / f"{name}.notes"), **options)
        await place.start(self.fronts[name].app())
        return {"mcp": f"{place.url}/mcp"} | ({} if server else {"skills": SKILLS})

    async def restart_gateway(self):
        await self.down("gateway")
        await self.up("gateway")

    def operator(self, at="gateway"):
        return self.client("olga", "operator", at=at)

    async def status(self, name, at="gateway"):
        return (await self.operator(at).api("GET", f"/api/agents/{name}")).raise_for_status().json()

    async def until(self, name, health):
        """Gives its trouble, once it has that health."""

        async def reached():
            (version,) = (await self.status(name))["versions"]
            return version["health"] == health and version

        return (await eventually(reached))["trouble"]

    async def changes(self, name, at="gateway"):
        path = f"/api/agents/{name}/changes"
        return (await self.operator(at).api("GET", path)).raise_for_status().json()

    async def accept(self, name, *ids, by=None):
        path = f"/api/agents/{name}/changes"
        return await (by or self.operator()).api("POST", path, json={"ids": ids})

    async def call(self, skill, user="alice", immediately=False, **arguments):
        """As a user who approves whatever they are asked to."""
        client = self.client(user)
        task = await client.send(data=arguments, skill=skill)
        if task.approval:
            return await client.send("yes", task=task, immediately=immediately)
        return task
