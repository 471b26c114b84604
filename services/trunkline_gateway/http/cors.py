"""Letting pages of the sites in `cors_origins` call the gateway, each with its user's token."""

from dataclasses import dataclass

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline_gateway.registry import Registry

_EXPOSED = ("Retry-After", "WWW-Authenticate", "Mcp-Session-Id", "A2A-Extensions")


@dataclass(frozen=True)
class CrossOrigin:
    """ASGI middleware that applies the list in force. It stands outside the check for a token."""

    _app: ASGIApp
    _registry: Registry

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, origins = self._app, self._registry.current.fleet.cors_origins
        if origins and not scope.get("path", "").startswith("/console"):  # that has a cookie
            app = CORSMiddleware(app, origins, ["*"], ["*"], expose_headers=_EXPOSED)
        await app(scope, receive, send)
