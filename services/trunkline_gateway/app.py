"""The gateway as a web application."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import get_args

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp

from trunkline.auth.middleware import Authenticate
from trunkline.auth.tokens import Issuer
from trunkline.background import in_background
from trunkline.fleet.model import Fleet
from trunkline.storage import Database, Location
from trunkline.web import application
from trunkline_gateway.approvals.routes import approval_routes
from trunkline_gateway.approvals.upkeep import announce_waiting, expire_overdue
from trunkline_gateway.discovery import discovery_routes
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.hops import MIGRATIONS
from trunkline_gateway.identify import Caller, identify
from trunkline_gateway.issuer import issuer_routes
from trunkline_gateway.registry import Health, Registry
from trunkline_protocols.a2a import server
from trunkline_protocols.a2a.client import http_client
from trunkline_protocols.errors import NotFound, Unavailable
from trunkline_protocols.extension import Json

_PUBLIC = r"(/agents/[^/]+)?/\.well-known/[^/]+|/oauth/token|/healthz|/readyz"
_DOOR = re.compile(r"/agents/([^/]+)/?")


@asynccontextmanager
async def create_app(fleet: Fleet, data: Location) -> AsyncIterator[ASGIApp]:
    async with Database.open(data, "hops", MIGRATIONS) as database, http_client() as http:
        registry = Registry(fleet, database, http)
        gateway = Gateway(fleet, database, registry, Issuer.open(data.folder))
        async with registry.running(), gateway.router.running(), gateway.board.running():
            upkeep = [expire_overdue(gateway.board, gateway.desk)]
            if fleet.approvals.webhook:
                upkeep.append(announce_waiting(gateway.board, http, fleet.approvals.webhook))
            async with in_background(*upkeep):
                yield _served(gateway)


def _served(gateway: Gateway) -> ASGIApp:
    def check_ready() -> Json:
        """Anyone may ask, so it counts the agents and does not name them."""
        if not gateway.router.ready.is_set():
            raise Unavailable("the gateway is not ready: it is fitting its classifier")
        states = [gateway.health(name) for name in gateway.registry.entries]
        return {"agents": {state: states.count(state) for state in get_args(Health)}}

    async def caller(token: str, request: HTTPConnection) -> Caller:
        found = await identify(gateway.verifier, gateway.board, token, request.headers)
        door = _DOOR.fullmatch(request.scope["path"])
        if door and door[1] not in gateway.registry.entries:
            raise NotFound(f"unknown agent {door[1]!r}")
        return replace(found, door=door[1]) if door else found

    routes = [
        *server.routes(gateway, "/", "/agents/{agent}", "/agents/{agent}/"),
        *discovery_routes(gateway),
        *issuer_routes(gateway.issuer, gateway.registry),
        *approval_routes(gateway.board, gateway.desk),
    ]
    return Authenticate(application(routes, check_ready), caller, _PUBLIC)
