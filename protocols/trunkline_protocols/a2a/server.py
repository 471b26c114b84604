"""A2A over HTTP: JSON-RPC and HTTP+JSON, each in versions 1.0 and 0.3, at one URL."""

import hashlib

from a2a.server.context import ServerCallContext
from a2a.server.routes import ServerCallContextBuilder, create_jsonrpc_routes, create_rest_routes
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from trunkline_protocols.a2a.handler import Handler, call_context
from trunkline_protocols.extension import Json


def routes(handler: Handler, prefix: str = "") -> list[BaseRoute]:
    found: list[BaseRoute] = []
    for path in filter(None, (prefix, f"{prefix}/")):
        found += create_jsonrpc_routes(handler, path, _Context(), enable_v0_3_compat=True)
    rest = create_rest_routes(handler, _Context(), enable_v0_3_compat=True, path_prefix=prefix)
    # The SDK also mounts them under `/{tenant}`, which would hide every route after these.
    return found + [route for route in rest if isinstance(route, Route)]


def card_response(request: Request, card: Json) -> Response:
    """It may be kept for a few seconds, and after that checked by its tag."""
    response = JSONResponse(card)
    tag = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    headers = {"ETag": tag, "Cache-Control": "max-age=10"}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    response.headers.update(headers)
    return response


class _Context(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        return call_context(request.auth, request.headers.get("a2a-version", ""))
