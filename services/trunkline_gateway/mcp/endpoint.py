"""`/mcp` and `/mcp/memory`. The SDK is slow to import, so the first client waits for that."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial, wraps
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, JsonValue
from starlette.datastructures import Headers
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.api.people import Kind, Memory, Note
from trunkline.concurrency import in_background
from trunkline.storage import Database
from trunkline.tasks.replicas import Replicas
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.callers import Caller
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.mcp.tools import INSTRUCTIONS, FleetTools
from trunkline_gateway.memory import Access, SharedMemory
from trunkline_gateway.registry import Registry
from trunkline_gateway.routing.trainer import ClassifierTrainer
from trunkline_protocols.errors import Denied, Unavailable
from trunkline_protocols.mcp import Tool

PATH = "/mcp"
_TOPIC = "mcp"


@asynccontextmanager
async def mcp_routes(
    gateway: Gateway,
    registry: Registry,
    trainer: ClassifierTrainer,
    database: Database,
    shared_memory: SharedMemory,
    audit_log: AuditLog,
    replicas: Replicas,
    stopping: asyncio.Event,
) -> AsyncIterator[list[BaseRoute]]:
    """Once `stopping` is set, a tool call no longer waits for its task."""
    tools = FleetTools(gateway, registry, trainer, database)
    async with (
        on_demand(partial(_serving, tools, database, replicas, stopping)) as fleet,
        on_demand(partial(memory_app, shared_memory, audit_log)) as memory,
    ):
        apps: dict[str, ASGIApp] = {PATH: _SameOrigin(fleet), MEMORY_PATH: _Unslashed(memory)}
        yield [Route(path + end, app) for path, app in apps.items() for end in ("", "/")]


@dataclass(frozen=True)
class _Unslashed:
    """The SDK's own router would redirect, and some clients then lose the body or the token."""

    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app({**scope, "path": scope["path"].removesuffix("/")}, receive, send)


@dataclass(frozen=True)
class _SameOrigin:
    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin, fleet = Headers(scope=scope).get("origin"), scope["auth"].config.fleet
        if origin and not (
            origin in fleet.cors_origins or _is_ours(origin, fleet.public_url or "")
        ):
            why = f"{PATH} does not answer a page from another site, unless cors_origins lists it"
            raise Denied(why, rule="mcp.origin")
        await self._app(scope, receive, send)


def _serving(
    tools: FleetTools, database: Database, replicas: Replicas, stopping: asyncio.Event
) -> AbstractAsyncContextManager[ASGIApp]:
    from trunkline_protocols.mcp.sessions import ToolboxApp

    app = ToolboxApp(
        tools,
        _holder,
        partial(database.run, replicas.tell, _TOPIC),
        name="Trunkline",
        version=version("trunkline"),
        instructions=INSTRUCTIONS,
    )
    replicas.on(_TOPIC, app.hear)
    return app.running(stopping)


def _holder(caller: Caller) -> str:
    """A token that only acts for a person must not fill in a form in that person's own session."""
    return repr((caller.owner, caller.principal.chain, caller.principal.machine))


def _is_ours(origin: str, public_url: str) -> bool:
    """Not judged by `Host`, which a page that rebinds its name also chooses."""
    try:
        page, public = urlsplit(origin), urlsplit(public_url)
    except ValueError:
        return False
    local = page.hostname in ("localhost", "127.0.0.1", "::1")
    return local or bool(public_url and page[:2] == public[:2])


Opener = Callable[[], AbstractAsyncContextManager[ASGIApp]]


@asynccontextmanager
async def on_demand(opener: Opener) -> AsyncIterator[ASGIApp]:
    app = _OnDemand()
    async with in_background(app.open_when_wanted(opener)):
        yield app


class _OnDemand:
    def __init__(self) -> None:
        self._wanted, self._tried = asyncio.Event(), asyncio.Event()
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._wanted.set()
        await self._tried.wait()
        if self._app is None:
            raise Unavailable(f"{scope['path']} is not being served; the gateway's log says why")
        await self._app(scope, receive, send)

    async def open_when_wanted(self, opener: Opener) -> None:
        await self._wanted.wait()
        try:
            await asyncio.to_thread(import_module, "trunkline_protocols.mcp.sessions")
            async with opener() as self._app:
                self._tried.set()
                await asyncio.Event().wait()
        finally:
            self._app = None
            self._tried.set()


MEMORY_PATH = "/mcp/memory"


async def memory_read(access: Access, namespace: str, key: str | None = None) -> list[Memory]:
    """What is remembered about the user in a namespace: every entry, or the one with this key."""
    return await access.read(namespace, key)


async def memory_write(
    access: Access,
    namespace: str,
    key: str,
    value: JsonValue,
    kind: Kind,
    source: Annotated[str, Field(min_length=1, max_length=500)],
    version: Annotated[int, Field(ge=0)] = 0,
    expire_seconds: Annotated[float, Field(gt=0)] | None = None,
) -> Memory:
    """Remember a fact or a judgement, with its source. To replace an entry, give its version."""
    note = Note(
        value=value, kind=kind, source=source, version=version, expire_seconds=expire_seconds
    )
    return await access.write(namespace, key, note)


async def memory_delete(access: Access, namespace: str, key: str, version: int) -> None:
    """Forget an entry, if it is still at this version."""
    await access.delete(namespace, key, version)


@asynccontextmanager
async def memory_app(memory: SharedMemory, audit_log: AuditLog) -> AsyncIterator[ASGIApp]:
    from trunkline_protocols.mcp.server import http_app, tool_server

    def watched(tool: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
        @wraps(tool)
        async def run(access: Access, **arguments: Any) -> Any:
            async with audit_log.watching(access.caller.principal, tool.__name__, ""):
                return await tool(access, **arguments)

        return run

    tools = [
        Tool(watched(memory_read), "read"),
        Tool(watched(memory_write), "write"),
        Tool(watched(memory_delete), "write"),
    ]
    server = tool_server("memory", tools, lambda tool, envelope, caller: memory.access(caller))
    app = http_app(server, MEMORY_PATH)
    async with server.session_manager.run():
        yield app
