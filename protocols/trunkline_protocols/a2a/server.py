"""A2A over HTTP: JSON-RPC and HTTP+JSON, each in versions 1.0 and 0.3, at one URL."""

from a2a.server.context import ServerCallContext
from a2a.server.routes import ServerCallContextBuilder, create_jsonrpc_routes, create_rest_routes
from starlette.requests import Request
from starlette.routing import BaseRoute, Route

from trunkline_protocols.a2a.handler import Handler, call_context


def routes(handler: Handler, prefix: str = "") -> list[BaseRoute]:
    found: list[BaseRoute] = []
    for path in filter(None, (prefix, f"{prefix}/")):
        found += create_jsonrpc_routes(handler, path, _Context(), enable_v0_3_compat=True)
    rest = create_rest_routes(handler, _Context(), enable_v0_3_compat=True, path_prefix=prefix)
    # The SDK also mounts them under `/{tenant}`, which would hide every route after these.
    return found + [route for route in rest if isinstance(route, Route)]


class _Context(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        return call_context(request.auth, request.headers.get("a2a-version", ""))
