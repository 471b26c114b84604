"""No request passes without a verified caller, unless its path is listed as public."""

from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.server.web import buffered, error_response
from trunkline_protocols.a2a import ONLY_IDENTIFY
from trunkline_protocols.errors import Invalid, TooLarge, TrunklineError, Unauthenticated

Identify = Callable[[str, HTTPConnection], Awaitable[object]]
"""From a bearer token and its request, to what routes see as `request.auth`."""
_MOST_PUBLIC_BYTES = 32 * 1024


class Authenticate:
    """ASGI middleware that gives each route its caller, as `request.auth`."""

    def __init__(
        self,
        app: ASGIApp,
        identify: Identify,
        is_public: Callable[[str], object],
        challenge: Callable[[HTTPConnection], str] = lambda request: "Bearer",
    ) -> None:
        """`challenge` gives the `WWW-Authenticate` header of a 401."""
        self._app = app
        self._identify = identify
        self._is_public = is_public
        self._challenge = challenge

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        try:
            if not self._is_public(scope["path"]):
                if not scope["path"].isprintable():
                    raise Invalid("the path has characters that no route has")
                scope["auth"] = await self._identify(_bearer(request), request)
            elif scope["type"] == "http":
                receive = await _small_body(request.headers, receive)
        except TrunklineError as error:
            return await error_response(error, self._challenge(request))(scope, receive, send)
        return None if ONLY_IDENTIFY in scope else await self._app(scope, receive, send)


async def _small_body(headers: Headers, receive: Receive) -> Receive:
    """Anyone can send one, so it is all that a public route will hold."""
    over = TooLarge(f"over the limit of {_MOST_PUBLIC_BYTES} bytes for a body with no token")
    if int(headers.get("content-length", 0)) > _MOST_PUBLIC_BYTES:
        raise over
    return (await buffered(receive, _MOST_PUBLIC_BYTES, over))[1]


def _bearer(request: HTTPConnection) -> str:
    """Some providers' SDKs send their key in a header of its own."""
    headers = request.headers
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if not scheme and request.scope["path"].startswith(("/models/", "/mcp")):
        scheme, token = "bearer", headers.get("x-api-key") or headers.get("api-key", "")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("no token: send the header `Authorization: Bearer TOKEN`")
    return token.strip()
