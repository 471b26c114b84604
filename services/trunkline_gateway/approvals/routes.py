"""`/api/approvals`: people list and decide, and agents take up what was approved."""

from typing import Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.tasks.board import Board
from trunkline.web import read_body, read_query
from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.desk import Desk
from trunkline_gateway.hops import Hop
from trunkline_gateway.identify import Caller
from trunkline_protocols.errors import NotFound
from trunkline_protocols.extension import Json


class Listing(BaseModel, extra="forbid"):
    detail: bool = False


class Verdict(BaseModel, extra="forbid"):
    decision: Literal["approve", "deny"]


def approval_routes(board: Board[Hop], desk: Desk) -> list[Route]:
    async def decidable(caller: Caller) -> list[store.Request]:
        person, column = caller.principal, store.column
        concerns = (column.requester == person.id) | column.approver.in_(person.roles)
        pending = await board.query(store.where, column.state == "pending", concerns)
        return [each for each in pending if each.may_decide(person) and not each.overdue]

    async def listing(request: Request) -> Response:
        detail = read_query(request, Listing).detail
        waiting = await decidable(request.auth)
        return JSONResponse([_in_detail(each) if detail else each.shown for each in waiting])

    async def one(request: Request) -> Response:
        for each in await decidable(request.auth):
            if each.id == request.path_params["id"]:
                return JSONResponse(_in_detail(each))
        raise NotFound(f"approval {request.path_params['id']} not found")

    async def decide(request: Request) -> Response:
        approve = (await read_body(request, Verdict)).decision == "approve"
        person = request.auth.principal
        decided = await board.commit(desk.decide, request.path_params["id"], person, approve)
        return JSONResponse(_in_detail(decided))

    async def commit(request: Request) -> Response:
        hop = request.auth.serving("commit a grant")
        grant = await board.commit(desk.commit, request.path_params["id"], hop)
        return JSONResponse(grant.model_dump(mode="json"))

    return [
        Route("/api/approvals", listing),
        Route("/api/approvals/{id}", one),
        Route("/api/approvals/{id}", decide, methods=["POST"]),
        Route("/api/approvals/{id}/commit", commit, methods=["POST"]),
    ]


def _in_detail(request: store.Request) -> Json:
    return request.shown | {
        "task": request.root_id,
        "requester": request.requester.partition(":")[2],
        "summary": request.summary,
        "state": request.state,
        "expires": request.expires,
    }
