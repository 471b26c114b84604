"""What a route can ask for: its caller, a role, or a part of the gateway."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.storage import Database
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission.budgets import Payers, payers_of
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.check import Guardrails
from trunkline_gateway.hops import Hop
from trunkline_gateway.routing.trainer import ClassifierTrainer

FLEET_READERS = "operator", "manager", "auditor"
"""The roles that see the whole fleet's figures."""
_BEARER = HTTPBearer(scheme_name="bearer", auto_error=False)
"""For the document alone. The middleware has checked the token before any route is chosen."""


def new_router() -> APIRouter:
    return APIRouter(route_class=_JsonRoute, dependencies=[Depends(_BEARER)])


def part(kind: type) -> Any:
    async def find(request: Request) -> object:
        return request.app.state.parts[kind]

    return Depends(find)


def role(*roles: str) -> Any:
    """The caller, who must have one of these."""

    async def check(request: Request) -> object:
        return request.auth.require(*roles)

    return Depends(check)


def serving(to: str) -> Any:
    """The hop that an agent is calling for."""

    async def check(request: Request) -> object:
        return request.auth.serving(to)

    return Depends(check)


async def _caller(request: Request) -> object:
    return request.auth


async def _own_payers(request: Request) -> Payers | None:
    """Those whose spending the caller may see, or None for everyone's."""
    caller: Caller = request.auth
    if caller.has(*FLEET_READERS):
        return None
    return payers_of(caller.principal, caller.agent, caller.config)


Calling = Annotated[Caller, Depends(_caller)]
OwnPayers = Annotated[Payers | None, Depends(_own_payers)]
Operator = Annotated[Principal, role("operator")]
Engine = Annotated[TaskEngine[Hop], part(TaskEngine)]
TheDatabase = Annotated[Database, part(Database)]
Trainer = Annotated[ClassifierTrainer, part(ClassifierTrainer)]
Guarding = Annotated[Guardrails, part(Guardrails)]
Signer = Annotated[Issuer, part(Issuer)]


class _JsonRoute(APIRoute):
    """It reads any body as JSON, since `curl -d` calls what it sends a form."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def as_json(request: Request) -> Response:
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            request.state.body = await request.body()
            return await handle(_JsonRequest(request.scope))

        return as_json


class _JsonRequest(Request):
    async def body(self) -> bytes:
        body: bytes = self.state.body
        return body

    async def json(self) -> Any:
        """Unlike Python's parser, this refuses half a surrogate pair, which cannot be stored."""
        try:
            return from_json(self.state.body)
        except ValueError:
            return self.state.body  # to be refused after the caller's role has been checked
