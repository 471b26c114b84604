"""No request passes without a verified caller, unless its path is listed as public."""

import re
from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.web import error_response
from trunkline_protocols.errors import Invalid, TrunklineError, Unauthenticated

Identify = Callable[[str, HTTPConnection], Awaitable[object]]
"""From a bearer token and its request, to what routes see as `request.auth`."""


class Authenticate:
    def __init__(
        self,
        app: ASGIApp,
        identify: Identify,
        public: str,
        challenge: Callable[[HTTPConnection], str] = lambda request: "Bearer",
    ) -> None:
        """`challenge` gives the `WWW-Authenticate` header of a 401."""
        self._app = app
        self._identify = identify
        self._public = re.compile(public)
        self._challenge = challenge

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and not self._public.fullmatch(scope["path"]):
            request = HTTPConnection(scope)
            try:
                if not scope["path"].isprintable():
                    raise Invalid("the path has characters that no route has")
                scope["auth"] = await self._identify(_bearer(request.headers), request)
            except TrunklineError as error:
                return await error_response(error, self._challenge(request))(scope, receive, send)
        return await self._app(scope, receive, send)


def _bearer(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("no token: send the header `Authorization: Bearer TOKEN`")
    return token.strip()
