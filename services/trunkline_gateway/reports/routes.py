"""The routes that report on the fleet, which the console is drawn from."""

import asyncio
import time

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.web import read_query
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.reports import activity, listings
from trunkline_gateway.trace import trace


class Period(BaseModel, extra="forbid"):
    hours: float = Field(default=24, gt=0, le=24 * 366)


class Filter(BaseModel, extra="forbid"):
    state: str | None = Field(default=None, pattern=f"^({'|'.join(activity.STATES)})$")
    still_seconds: int = Field(default=0, ge=0, le=366 * 86_400)
    """Only those that have not moved for this long, which a busy fleet's latest would hide."""


def report_routes(gateway: Gateway) -> list[Route]:
    board = gateway.board

    async def skills(request: Request) -> Response:
        return JSONResponse(listings.skills(gateway.registry, request.auth))

    async def traced(request: Request) -> Response:
        task_id, budget = request.path_params["id"], gateway.fleet.budget
        return JSONResponse(await board.commit(trace, request.auth, task_id, budget))

    async def tasks(request: Request) -> Response:
        asked = read_query(request, Filter)
        found = await board.commit(listings.latest, request.auth, asked.state, asked.still_seconds)
        return JSONResponse(found)

    async def unsure(request: Request) -> Response:
        return JSONResponse(await board.commit(listings.unsure, request.auth))

    async def recent(request: Request) -> Response:
        request.auth.require("operator", "manager", "auditor")
        since = time.time() - read_query(request, Period).hours * 3600
        hops, charges = await board.query(activity.read, int(since * 1e9))
        return JSONResponse(await asyncio.to_thread(activity.report, hops, charges))

    return [
        Route("/api/skills", skills),
        Route("/api/tasks", tasks),
        Route("/api/tasks/{id}/trace", traced),
        Route("/api/activity", recent),
        Route("/api/route/unsure", unsure),
    ]
