"""`/console`: its files, and signing in and out. Nothing here tells of the fleet."""

from pathlib import Path
from typing import Annotated

import httpx
from pydantic import BaseModel, Field
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    JSONResponse,
    Response,
)
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.server.web import read_body
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.connections.consent import Consents
from trunkline_gateway.console.connecting import connecting_routes
from trunkline_gateway.console.providers import ProviderSignIn
from trunkline_gateway.console.sessions import TOKEN_SECONDS, Cookie, Session, Sessions
from trunkline_gateway.identity.bearers import Bearers
from trunkline_gateway.identity.sign_in import EXCHANGE, SignIn
from trunkline_gateway.registry import Registry
from trunkline_protocols.errors import Denied, Unauthenticated

_STATIC = Path(__file__).with_name("static")
_OWN_PAGE = "Trunkline-Console"
"""Another origin could add this header only with our leave, by CORS, which we never give."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_Word = Annotated[str, Field(max_length=200, pattern=r"^[^\p{C}]+$")]
"""The length is not in the pattern, which would then take 18 MB once it is compiled."""


class Link(BaseModel, extra="forbid"):
    link: str


class DemoUser(BaseModel, extra="forbid", str_strip_whitespace=True):
    subject: _Word
    roles: tuple[_Word, ...]


def console_routes(
    registry: Registry,
    sessions: Sessions,
    bearers: Bearers,
    issuer: Issuer,
    audit_log: AuditLog,
    http: httpx.AsyncClient,
    consents: Consents,
) -> list[BaseRoute]:
    cookie = Cookie(registry, "session", "strict")
    at_provider = ProviderSignIn(registry, sessions, cookie, bearers, issuer, audit_log, http)

    async def signed_in(request: Request) -> Session:
        _check_own_page(request)
        return await sessions.read(cookie.read(request))

    def may_act_as_others(request: Request, session: Session) -> bool:
        """They have the fleet's keys, on its own machine, and so could mint any token anyway."""
        direct = "x-forwarded-for" not in request.headers
        here = direct and request.client and request.client.host in ("127.0.0.1", "::1")
        keyholder = "operator" in session.principal.roles and not session.vouched
        return bool(here and keyholder and not registry.current.fleet.public_url)

    async def page(request: Request) -> Response:
        return FileResponse(_STATIC / "index.html", headers=_HEADERS)

    async def ways(request: Request) -> Response:
        identity = registry.current.fleet.identity
        names = [each.name for each in SignIn.every(identity)]
        return JSONResponse({"providers": names, "link": identity.local_users})

    async def sign_in(request: Request) -> Response:
        _check_own_page(request)
        try:
            session = await sessions.from_link((await read_body(request, Link)).link)
        except Unauthenticated as error:
            await audit_log.refused(None, "sign in", error)
            raise
        return cookie.write(request, JSONResponse({}), session)

    async def sign_out(request: Request) -> Response:
        await sessions.end(await signed_in(request))
        return cookie.write(request, JSONResponse({}), "")

    async def token(request: Request) -> Response:
        session = await signed_in(request)
        demo = {"role": registry.current.fleet.discovery.public_role or "customer"}
        return JSONResponse(
            session.principal.model_dump(include={"subject", "roles"})
            | {"demo": demo if may_act_as_others(request, session) else None}
            | {"token": sessions.token(session), "seconds": TOKEN_SECONDS}
        )

    async def demo_token(request: Request) -> Response:
        session = await signed_in(request)
        if not may_act_as_others(request, session):
            why = "only the operator of a local fleet, on its own machine, can act as someone else"
            refusal = Denied(why, rule="local fleet")
            await audit_log.refused(session.principal, "act as", refusal)
            raise refusal
        user = Principal(**dict(await read_body(request, DemoUser)))
        issued = await sessions.token_as(session, user)
        return JSONResponse({"token": issued, "seconds": TOKEN_SECONDS})

    beneath = [
        Route("/ways", ways),
        Route("/session", sign_in, methods=["POST"]),
        Route("/session", sign_out, methods=["DELETE"]),
        Route("/token", token, methods=["POST"]),
        Route("/demo-token", demo_token, methods=["POST"]),
        Route("/", lambda request: Response(status_code=308, headers={"Location": "../console"})),
        Route("/sign-in", at_provider.leave),
        Route("/callback", at_provider.come_back),
        *connecting_routes(consents, signed_in, audit_log),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    return [
        Route("/console", page),
        Route(EXCHANGE, at_provider.exchange, methods=["POST"]),
        Mount("/console", routes=beneath, middleware=[Middleware(_with_headers)]),
    ]


def _check_own_page(request: Request) -> None:
    site = request.headers.get("sec-fetch-site", "same-origin")
    if _OWN_PAGE not in request.headers or site != "same-origin":
        raise Denied("only the console's own page may ask this")


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, sending)

    return wrapped
