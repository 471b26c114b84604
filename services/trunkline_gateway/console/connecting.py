"""The routes by which a person who is signed in to the console signs in to a tool server.

The provider sends them back from another site, so without the session's cookie. That route only
hands the answer to the console's page, which brings it here with the cookie.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import urlencode

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from trunkline.server.web import read_body
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.connections.consent import Consents
from trunkline_gateway.connections.removal import as_waiting
from trunkline_gateway.console.sessions import Session


class Opened(BaseModel, extra="forbid"):
    link: Annotated[str, Field(pattern=r"^[!-~]{1,100}$")]


class Answered(BaseModel, extra="forbid"):
    provider: Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]
    answer: Annotated[str, Field(pattern=r"^[!-~]*$", max_length=16_000)]


def connecting_routes(
    consents: Consents, signed_in: Callable[[Request], Awaitable[Session]], audit_log: AuditLog
) -> list[Route]:
    async def describe(request: Request) -> Response:
        user = (await signed_in(request)).principal
        async with audit_log.watching(user, "connect", ""):
            link = await consents.link(user, (await read_body(request, Opened)).link)
        return JSONResponse(as_waiting(link).model_dump(mode="json"))

    async def leave(request: Request) -> Response:
        session, opened = await signed_in(request), await read_body(request, Opened)
        async with audit_log.watching(session.principal, "connect", ""):
            page = await consents.begin(session.principal, session.id, opened.link)
        return JSONResponse({"url": page})

    async def come_back(request: Request) -> Response:
        brought = {"provider": request.path_params["provider"], "answer": request.url.query}
        return RedirectResponse(f"../../console#/connections?{urlencode(brought)}", 303)

    async def finish(request: Request) -> Response:
        session, came = await signed_in(request), await read_body(request, Answered)
        async with audit_log.watching(user := session.principal, "connect", ""):
            agent = await consents.finish(user, session.id, came.provider, came.answer)
        return JSONResponse({"agent": agent})

    return [
        Route("/connect/link", describe, methods=["POST"]),
        Route("/connect/begin", leave, methods=["POST"]),
        Route("/connect/finish", finish, methods=["POST"]),
        Route("/connected/{provider}", come_back),
    ]
