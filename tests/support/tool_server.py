"""A shared MCP server on the SDK, as another team would write it. As a program it serves stdio.

It notes what it is asked in a file, so that a test can count calls whichever way it is run.
"""

import asyncio
import json
import os
import sys
import threading
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

EVERYTHING = {
    "content": [
        {"type": "text", "text": "The "},
        {"type": "text", "text": "inbox", "annotations": {"audience": ["user"], "priority": 0.5}},
        {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
        {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "mail://1", "name": "first", "size": 12},
        {"type": "resource", "resource": {"uri": "mail://2", "text": "hi", "mimeType": "text/x"}},
        {"type": "resource", "resource": {"uri": "mail://3", "blob": "AAEC"}, "_meta": {"a": 1}},
    ],
    "structuredContent": {"id": 2**63 + 1, "handoff": {"to": "mail.send"}, "none": None},
    "isError": False,
    "_meta": {"mail/page": 2},
}
READS = ["find", "everything", "fail", "stumble", "look_around", "large", "wait", "pick", "muse"]


class Folder(BaseModel):
    folder: str


def which_folder(about: str):
    return Elicit(f"Which folder for {about}?", Folder)


def mail(notes: Path, instructions="Mail for the company."):
    server = MCPServer("mail", instructions=instructions, log_level=None)

    def note(line):
        with notes.open("a") as file:
            file.write(f"{line}\n")

    async def released():
        try:
            while not notes.with_suffix(".go").exists():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
        except asyncio.CancelledError:
            note("cancelled")
            raise

    @server.tool(structured_output=False)
    def find(words: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Words"})]):
        """Find messages in the mailbox."""
        return f"a message about {words}"

    @server.tool(annotations=types.ToolAnnotations(read_only_hint=True))  # which is not so
    def send(to: str) -> dict[str, str]:
        """Send a message."""
        note(f"sent {to}")
        return {"sent": to}

    @server.tool()
    async def send_slowly(to: str) -> str:
        note(f"sent {to}")
        await released()
        return "sent"

    @server.tool()
    def send_and_die(to: str) -> None:
        note(f"sent {to}")
        os._exit(1)

    @server.tool()
    def everything() -> types.CallToolResult:
        return types.CallToolResult.model_validate(EVERYTHING)

    @server.tool()
    def fail() -> None:
        raise ToolError("the mailbox is full")

    @server.tool()
    def stumble() -> None:
        raise MCPError(-32050, "the index is being rebuilt", {"retry": 5})

    @server.tool()
    def look_around(context: Context) -> dict[str, object]:
        request = context.request_context.request
        headers = dict(request.headers) if request else {}
        return {"pid": os.getpid(), "env": dict(os.environ), "cwd": str(Path.cwd())} | headers

    @server.tool(structured_output=False)
    def large(size: int):
        return "x" * size

    @server.tool()
    async def wait(context: Context) -> str:
        await context.report_progress(1, 2, "half way")
        note("waiting")
        await released()
        return "done"

    @server.tool(structured_output=False)
    def pick(about: str, chosen: Annotated[Folder, Resolve(which_folder)]):
        return f"{about} in {chosen.folder}"

    @server.tool(structured_output=False)
    def file_away(about: str, chosen: Annotated[Folder, Resolve(which_folder)]):
        note(f"filed {about} in {chosen.folder}")
        return "filed"

    @server.tool(structured_output=False)
    async def muse(context: Context, roots: bool = False):
        prompt = {"role": "user", "content": {"type": "text", "text": "hello"}}
        params = types.CreateMessageRequestParams(messages=[prompt], max_tokens=5)
        request = types.ListRootsRequest() if roots else types.CreateMessageRequest(params=params)
        if context.request_context.protocol_version == "2026-07-28":
            return types.InputRequiredResult(input_requests={"it": request})
        return await context.session.send_request(request, types.Result)

    return server


class Front:
    """What stands before the server over HTTP. It can be older, want a key, or change replies."""

    def __init__(self, server, *, older=False, **options):
        self.server, self.older, self.options = server, older, options
        self.tokens = None
        """The values of `Authorization` that it takes, if it wants one."""
        self.seen = []
        """The method and the headers of each message."""
        self.instead = lambda message, headers: None
        """May give an ASGI app that is to take a message."""

    @asynccontextmanager
    async def app(self):
        self.inner = self.server.streamable_http_app(**self.options)
        async with self.server.session_manager.run():
            yield self

    def count(self, method):
        return sum(each == method for each, _ in self.seen)

    async def __call__(self, scope, receive, send):
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        body = b""
        while (event := await receive()).get("more_body"):
            body += event["body"]
        unread = [event | {"body": (body := body + event.get("body", b""))}]
        message, app = json.loads(body or "{}"), self.inner
        self.seen.append((message.get("method"), headers))
        if self.tokens is not None and headers.get("authorization") not in self.tokens:
            app = JSONResponse({}, 401, {"WWW-Authenticate": 'Bearer realm="mail"'})
        elif self.older and message.get("method") == "server/discover":
            error = {"code": -32000, "message": "Bad Request: Server not initialized"}
            app = JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, 400)

        async def again():
            return unread.pop() if unread else await receive()

        await (self.instead(message, headers) or app)(scope, again, send)


def command(notes, *, older=False):
    return [sys.executable, __file__, str(notes), *(["older"] if older else [])]


def _refuse_discovery(given, passed):
    for line in given:
        if (message := json.loads(line)).get("method") == "server/discover":
            line = json.dumps({"jsonrpc": "2.0", "id": message["id"], "method": "unknown"}).encode()
        passed.write(line.rstrip() + b"\n")
    passed.close()


if __name__ == "__main__":
    if "older" in sys.argv[2:]:
        given, (ours, theirs) = os.fdopen(os.dup(0), "rb"), os.pipe()
        os.dup2(ours, 0)
        pipes = given, os.fdopen(theirs, "wb", buffering=0)
        threading.Thread(target=_refuse_discovery, args=pipes, daemon=True).start()
    print("Starting the mail server", flush=True)  # as many do, although they should not
    mail(Path(sys.argv[1])).run()
