"""`/api/erase`."""

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.web import read_body
from trunkline_gateway.retention.upkeep import Upkeep


class Erasure(BaseModel, extra="forbid"):
    user: str = Field(pattern=r"^[^\x00-\x1f]+$")


def retention_routes(upkeep: Upkeep) -> list[Route]:
    async def erase(request: Request) -> Response:
        operator = request.auth.require("operator")
        return JSONResponse(await upkeep.erase((await read_body(request, Erasure)).user, operator))

    return [Route("/api/erase", erase, methods=["POST"])]
