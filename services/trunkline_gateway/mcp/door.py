"""`/mcp`: a second door to the same gateway, for clients that speak MCP."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.background import in_background
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.identify import Caller
from trunkline_gateway.mcp.tools import INSTRUCTIONS, FleetTools
from trunkline_protocols.errors import Denied, Unavailable

PATH = "/mcp"


@asynccontextmanager
async def mcp_routes(gateway: Gateway) -> AsyncIterator[list[BaseRoute]]:
    door = _Door(gateway)
    async with in_background(door.open_when_wanted()):
        yield [Route(PATH, door)]


class _Door:
    """The SDK is slow to import, so the first MCP client waits for it, and start-up does not."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._wanted, self._tried = asyncio.Event(), asyncio.Event()
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin = Headers(scope=scope).get("origin")
        if origin and not _is_ours(origin, self._gateway.fleet.public_url or ""):
            raise Denied(f"{PATH} does not answer a page from another site", rule="mcp.origin")
        self._wanted.set()
        await self._tried.wait()
        if self._app is None:
            raise Unavailable(f"{PATH} is not being served; the gateway's log says why")
        await self._app(scope, receive, send)

    async def open_when_wanted(self) -> None:
        await self._wanted.wait()
        try:
            await asyncio.to_thread(import_module, "trunkline_protocols.mcp.sessions")
            from trunkline_protocols.mcp.sessions import toolbox_app

            limits = self._gateway.fleet.limits
            async with toolbox_app(
                FleetTools(self._gateway),
                _holder,
                sessions_each=limits.open_streams,
                body_bytes=limits.body_bytes,
                name="Trunkline",
                version=version("trunkline"),
                instructions=INSTRUCTIONS,
            ) as self._app:
                self._tried.set()
                await asyncio.Event().wait()
        finally:
            self._app = None
            self._tried.set()


def _holder(caller: Caller) -> str:
    """A token that only acts for a person must not fill in a form in that person's own session."""
    return repr((caller.owner, caller.principal.chain))


def _is_ours(origin: str, public_url: str) -> bool:
    """Not judged by `Host`, which a page that rebinds its name also chooses."""
    try:
        page, public = urlsplit(origin), urlsplit(public_url)
    except ValueError:
        return False
    local = page.hostname in ("localhost", "127.0.0.1", "::1")
    return local or bool(public_url and page[:2] == public[:2])
