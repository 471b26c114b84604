"""`/mcp`: a second door to the same gateway, for clients that speak MCP."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from importlib.metadata import version
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline_gateway.gateway import Gateway
from trunkline_gateway.identify import Caller
from trunkline_gateway.mcp.on_demand import on_demand
from trunkline_gateway.mcp.tools import INSTRUCTIONS, FleetTools
from trunkline_protocols.errors import Denied

PATH = "/mcp"


@asynccontextmanager
async def mcp_routes(gateway: Gateway) -> AsyncIterator[list[BaseRoute]]:
    async with on_demand(partial(_fleet_tools, gateway)) as app:
        yield [Route(PATH, _Door(app, gateway))]


class _Door:
    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app = app
        self._gateway = gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        origin = Headers(scope=scope).get("origin")
        if origin and not _is_ours(origin, self._gateway.fleet.public_url or ""):
            raise Denied(f"{PATH} does not answer a page from another site", rule="mcp.origin")
        await self._app(scope, receive, send)


def _fleet_tools(gateway: Gateway) -> AbstractAsyncContextManager[ASGIApp]:
    from trunkline_protocols.mcp.sessions import toolbox_app

    limits = gateway.fleet.limits
    return toolbox_app(
        FleetTools(gateway),
        _holder,
        sessions_each=limits.open_streams,
        body_bytes=limits.body_bytes,
        name="Trunkline",
        version=version("trunkline"),
        instructions=INSTRUCTIONS,
    )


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
