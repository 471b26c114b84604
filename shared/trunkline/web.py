"""What every HTTP route of ours has in common: JSON bodies, JSON errors and health."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from trunkline_protocols.errors import Invalid, TrunklineError, Unauthenticated, explain
from trunkline_protocols.extension import Json

M = TypeVar("M", bound=BaseModel)


def error_response(error: TrunklineError) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else None
    body = {"error": error.wire.kind, "message": str(error)}
    return JSONResponse(body, error.wire.http_status, challenge)


async def read_body(request: Request, model: type[M]) -> M:
    try:
        return model.model_validate_json(await request.body())
    except ValidationError as error:
        raise Invalid(f"bad request body: {explain(error)}") from None


def application(routes: Sequence[BaseRoute], check_ready: Callable[[], Json | None]) -> Starlette:
    """The routes, with `/healthz`, and a `/readyz` that fails while `check_ready` raises."""

    async def healthz(request: Request) -> Response:
        return JSONResponse({"status": "alive"})

    async def readyz(request: Request) -> Response:
        return JSONResponse({"status": "ready"} | (check_ready() or {}))

    async def on_error(request: Request, error: Exception) -> Response:
        assert isinstance(error, TrunklineError)
        return error_response(error)

    return Starlette(
        routes=[*routes, Route("/healthz", healthz), Route("/readyz", readyz)],
        exception_handlers={TrunklineError: on_error},
    )
