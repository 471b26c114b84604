"""Sending a person who opens the gateway's own URL to the console."""

from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send


@dataclass(frozen=True)
class BrowserLanding:
    """ASGI middleware that stands outside the check for a token. A2A only ever posts to `/`."""

    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") in ("GET", "HEAD") and scope["path"] == "/":
            headers = Headers(scope=scope)
            if "text/html" in headers.get("accept", "") and "authorization" not in headers:
                # Relative, so that neither the Host header nor a proxy's prefix can misdirect it.
                to_console = RedirectResponse("console", 303, {"Cache-Control": "no-store"})
                return await to_console(scope, receive, send)
        return await self._app(scope, receive, send)
