"""A company's mail server on the stock MCP SDK, and the agents that use it for employees."""

import asyncio
from contextlib import asynccontextmanager
from typing import Annotated

from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from pydantic import BaseModel

from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.lab import Server
from tests.support.mcp_client import NEW, connect, said
from tests.support.waiting import eventually

PIXEL = "aGVsbG8="
CONTENT = [
    {"type": "text", "text": "a chart", "annotations": {"audience": ["user"], "priority": 0.5}},
    {"type": "image", "data": PIXEL, "mimeType": "image/png"},
    {"type": "audio", "data": PIXEL, "mimeType": "audio/wav"},
    {"type": "resource", "resource": {"uri": "mail://1", "text": "hi", "mimeType": "text/plain"}},
    {"type": "resource", "resource": {"uri": "mail://2", "blob": PIXEL}},
    {"type": "resource_link", "uri": "mail://3", "name": "three", "size": 5},
]


class Folder(BaseModel):
    name: str
    keep_days: int


def which_folder() -> Elicit[Folder]:
    return Elicit("Which folder?", Folder)


class Mail:
    """It keeps each call that reached it."""

    def __init__(self):
        self.server, self.calls, self.found = Server(), [], ""
        self.url = f"{self.server.url}/mcp"
        self.began, self.go_on, self.cancelled = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def sent(self, subject):
        return [each for each in self.calls if each.get("subject") == subject]

    @asynccontextmanager
    async def app(self):
        server = MCPServer("mail", log_level=None)

        @server.tool()
        def find(words: str, folder: str = "inbox") -> str:
            """Find messages in a mailbox."""
            self.calls.append({"words": words, "folder": folder})
            return self.found or f"found {words}"

        @server.tool()
        def send(
            to: list[str], subject: str, cc: list[str] | None = None, bcc: str | None = None
        ) -> str:
            """Send an e-mail."""
            given = {"to": to, "subject": subject, "cc": cc, "bcc": bcc}
            self.calls.append({key: value for key, value in given.items() if value})
            return f"sent {subject}"

        @server.tool()
        def purge(subject: str) -> str:
            """Delete a thread for good."""
            self.calls.append({"subject": subject})
            return "purged"

        @server.tool()
        def stamp(subject: str, cents: int) -> str:
            """Buy postage for a parcel."""
            self.calls.append({"subject": subject, "cents": cents})
            return "stamped"

        @server.tool()
        def chart(fail: bool = False) -> types.CallToolResult:
            """Draw a histogram of traffic."""
            result = {"content": CONTENT, "structuredContent": {"n": 2**60}, "isError": fail}
            return types.CallToolResult.model_validate(result | {"_meta": {"mail/page": 1}})

        @server.tool()
        async def sync(context: Context, subject: str) -> str:
            """Synchronize, slowly."""
            self.calls.append({"subject": subject})
            await context.report_progress(3, 8, "syncing")
            self.began.set()
            try:
                await self.go_on.wait()
            except asyncio.CancelledError:
                self.cancelled.set()
                raise
            return "synced"

        @server.tool()
        def archive(folder: Annotated[Folder, Resolve(which_folder)]) -> str:
            """Say where old messages go."""
            return f"{folder.name} for {folder.keep_days}"

        app = server.streamable_http_app()
        async with server.session_manager.run():
            yield app


def as_agent(lab, name, parent=None):
    """With the fixed key that a stock SDK can hold."""
    headers = {"Trunkline-Parent": parent} if parent else None
    return Client(lab.url, f"{name}:secret-of-{name}", headers)


async def use_a_tool(turn):
    """As a framework does: it knows nothing of approvals, and passes on its tool's result."""
    lab, wanted = turn.agent.lab, turn.data or turn.agent.next
    me, seconds = as_agent(lab, turn.agent.name, turn.parent), wanted.get("seconds")
    async with connect(me, wanted.get("protocol", NEW)) as client:
        try:
            result = await client.call_tool(
                wanted["tool"], wanted["arguments"], read_timeout_seconds=seconds
            )
            text = f"my tool said: {said(result)}"
        except MCPError as error:
            lab.gave_up.set()
            text = f"my tool failed: {error}"
    await turn.answer(text)


async def start_office(lab, *members, entry=None, **fleet):
    """`helper` is a stock agent that calls the tool it is told to. `puppet` only stays open."""
    lab.mail, lab.gave_up = Mail(), asyncio.Event()
    lab.servers["mail"] = await lab.mail.server.start(lab.mail.app())
    reads = {name: {"effect": "read"} for name in ("find", "chart", "archive")}
    entry = {"mcp": lab.mail.url, "allow": ["employee"]} | (entry or {})
    entry["skills"] = reads | entry.get("skills", {})
    agents = [Bare("helper", use_a_tool), Bare("puppet", _stay_open), *members]
    entries = {each.name: {"allow": ["employee"], "via": ["*"]} for each in agents}
    await lab.start(*agents, agents=entries | {"mail": entry}, **fleet)
    await lab.has_agents(len(agents) + 1)
    return lab


async def _stay_open(turn):
    await asyncio.Event().wait()


async def puppet_of(lab, user):
    """A user's task at an agent, and that agent's client, for a test to act as."""
    root = await user.send("go", skill="puppet.run", immediately=True)
    turn = await lab.agents["puppet"].arrivals.get()
    return root, as_agent(lab, "puppet", turn.parent)


async def asked(user, task):
    async def waiting():
        seen = await user.get(task)
        return seen if seen.state in ("INPUT_REQUIRED", "AUTH_REQUIRED") else None

    return await eventually(waiting)


async def approve(user, task):
    shown = await asked(user, task)
    decision = {"decision": "approve", "approval": shown.approval["id"]}
    await user.send(data=decision, task=task, immediately=True)
    return shown
