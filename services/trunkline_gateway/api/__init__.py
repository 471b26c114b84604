"""`/api`, on FastAPI. A2A and MCP have specifications of their own, and do not pass through it."""

import asyncio
from importlib.metadata import version
from typing import Any

import sqlalchemy as sa
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic_core import ErrorDetails, from_json
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response

from trunkline.api.operations import Refusal
from trunkline.server.web import error_response
from trunkline.storage import Database
from trunkline_gateway.api import (
    agents,
    connections,
    models,
    operations,
    people,
    routing,
    spending,
    tasks,
    tool_servers,
)
from trunkline_gateway.approvals.store import APPROVALS
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.model_calls import CALLS
from trunkline_protocols.errors import Invalid, TrunklineError, explain

ROUTERS = [
    each.router
    for each in (
        agents,
        tool_servers,
        routing,
        tasks,
        models,
        spending,
        people,
        connections,
        operations,
    )
]
_BAD = {"body": "bad request body: ", "query": "bad query: ", "path": ""}
_PART_OF_A_TASK = {"/api/approvals/": APPROVALS, "/api/model-calls/": CALLS}


def create_api(*parts: object) -> FastAPI:
    """`parts` are what its routes depend on. Each is found by its class."""
    refusal: dict[str, Any] = {"model": Refusal, "description": "A refusal"}
    api = FastAPI(
        title="Trunkline gateway",
        version=version("trunkline"),
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        responses={"4XX": refusal, "5XX": refusal},
        generate_unique_id_function=lambda route: route.name,
        # Its own spans and logs would hold what callers sent.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={
            TrunklineError: _refused,
            RequestValidationError: _malformed,
            HTTPException: _no_such_route,
        },
    )
    api.state.parts = {type(part): part for part in parts}
    api.state.counting = asyncio.Lock()
    for router in ROUTERS:
        api.include_router(router)
    return api


async def _refused(request: Request, error: TrunklineError) -> Response:
    task = await _task_in(request) if error.rule else ""
    await request.app.state.parts[AuditLog].refused_request(request, error, task)
    return error_response(error)


async def _task_in(request: Request) -> str:
    """The task that a request is about: by the id in its path, or else by its parent handle."""
    if not (id := request.path_params.get("id", "")).isprintable():
        return ""
    for prefix, table in _PART_OF_A_TASK.items():
        if request.scope["route"].path.startswith(prefix):
            its_task = sa.select(table.c.hop_id).where(table.c.id == id)
            return (
                await request.app.state.parts[Database].read(sa.Connection.scalar, its_task) or ""
            )
    return str(id or (request.auth.parent.id if request.auth.parent else ""))


async def _malformed(request: Request, error: RequestValidationError) -> Response:
    where = error.errors()[0]["loc"][0]
    why = explain([_as_sent(each) for each in error.errors() if each["loc"][0] == where])
    if where == "body":
        try:
            from_json(await request.body())
        except ValueError as fault:
            why = f"Invalid JSON: {fault}"
    return error_response(Invalid(_BAD[where] + why))


def _as_sent(problem: ErrorDetails) -> ErrorDetails:
    """In terms of the request, where FastAPI speaks of the route's Python parameters."""
    where, *field = problem["loc"]
    if problem["type"] == "model_attributes_type":
        problem["msg"] = "Input should be an object"
    problem["loc"] = () if where == "path" else tuple(field)
    return problem


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    return PlainTextResponse(error.detail, error.status_code, error.headers)
