"""`/api/memory`. A key is any text, so it goes in the query and not in the path."""

from collections.abc import Callable

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.web import read_body, read_query
from trunkline_gateway.identify import Caller
from trunkline_gateway.memory.access import Access
from trunkline_protocols.memory import Note


class Selection(BaseModel, extra="forbid"):
    namespace: str
    key: str | None = None


class Place(Selection):
    key: str


class Versioned(Place):
    version: int


class Whose(BaseModel, extra="forbid"):
    user: str | None = None


def memory_routes(access: Callable[[Caller], Access]) -> list[Route]:
    async def read(request: Request) -> Response:
        if request.query_params:
            entries = await access(request.auth).read(**dict(read_query(request, Selection)))
        else:
            entries = await access(request.auth).everything()
        return JSONResponse([entry.model_dump(mode="json") for entry in entries])

    async def write(request: Request) -> Response:
        place, written = read_query(request, Place), await read_body(request, Note)
        entry = await access(request.auth).write(place.namespace, place.key, written)
        return JSONResponse(entry.model_dump(mode="json"))

    async def delete(request: Request) -> Response:
        await access(request.auth).delete(**dict(read_query(request, Versioned)))
        return JSONResponse({})

    async def erase(request: Request) -> Response:
        whose = read_query(request, Whose).user
        return JSONResponse({"erased": await access(request.auth).erase(whose)})

    return [
        Route("/api/memory", read),
        Route("/api/memory", write, methods=["PUT"]),
        Route("/api/memory", delete, methods=["DELETE"]),
        Route("/api/memory/erase", erase, methods=["POST"]),
    ]
