"""A user of `/mcp`, on the unmodified MCP client, with only a URL and a token."""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from tests.support.processes import ROOT, environment
from tests.support.waiting import PATIENCE

OLD, NEW = "2025-11-25", "2026-07-28"
both_protocols = pytest.mark.parametrize("protocol", [OLD, NEW])
TYPESCRIPT = ROOT / "tests/support/mcp_ts"
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Person:
    """Fills in each form with the next answer: its content, or "decline" or "cancel"."""

    def __init__(self, *answers):
        self.answers, self.shown = list(answers), []

    async def __call__(self, context, form):
        self.shown.append(form.message)
        if isinstance(answer := self.answers.pop(0), str):
            return ElicitResult(action=answer)
        return ElicitResult(action="accept", content=answer)


@asynccontextmanager
async def connect(user, protocol=NEW, person=None, **more):
    """`user` is one of the A2A test clients. With no `person`, the client lacks elicitation."""
    headers = {"Authorization": f"Bearer {user.token}"} | (user.headers or {})
    options = {"timeout": PATIENCE, "verify": _NO_TLS, "trust_env": False}
    async with httpx2.AsyncClient(headers=headers, **options) as http:
        transport = streamable_http_client(f"{user.url}/mcp", http_client=http)
        mode = "legacy" if protocol == OLD else "auto"
        async with Client(transport, mode=mode, elicitation_callback=person, **more) as client:
            assert client.protocol_version == protocol
            yield client


async def session_headers(user, capabilities=None):
    """For requests that are written by hand, in a new session of the older protocol."""
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    about = {"capabilities": capabilities or {}, "clientInfo": {"name": "test", "version": "1"}}
    hello = {"id": 0, "method": "initialize", "params": {"protocolVersion": OLD} | about}
    opened = await user.api("POST", "/mcp", json={"jsonrpc": "2.0"} | hello, headers=headers)
    return headers | {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}


async def run_typescript(program, user, *arguments):
    """What one of the programs on the stock TypeScript client prints, as JSON."""
    if not (TYPESCRIPT / "node_modules").exists():
        pytest.skip("needs the TypeScript client: npm install --prefix tests/support/mcp_ts")
    node = await asyncio.create_subprocess_exec(
        *("node", TYPESCRIPT / program, f"{user.url}/mcp", *map(str, arguments)),
        env=environment({"TOKEN": user.token, "HEADERS": json.dumps(user.headers or {})}),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        printed, errors = await node.communicate()
    finally:
        if node.returncode is None:
            node.kill()
    assert node.returncode == 0, errors.decode()
    return json.loads(printed)


async def tools_of(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


def said(result):
    return result.content[0].text


def task_of(result):
    return result.meta["trunkline/task"]
