"""The routes by which a person signs in at an identity provider."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response

from trunkline.auth.oidc import Attempt, Client, discover
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.callers import audiences, base_url
from trunkline_gateway.console.sessions import Cookie, Sessions
from trunkline_gateway.identity.bearers import Bearers
from trunkline_gateway.identity.sign_in import (
    CALLBACK,
    SignIn,
    terminal_waiting_for,
    terminals_grant,
)
from trunkline_gateway.registry import Registry
from trunkline_protocols.errors import NotFound, TrunklineError, Unauthenticated

_ATTEMPT_AUDIENCE = "trunkline:console-attempt"
_ATTEMPT_SECONDS = 600
_VIEW = re.compile(r"#/[!-~]{1,300}")
"""Where in the console they were going. Being a fragment, it can lead nowhere else."""


@dataclass(frozen=True)
class ProviderSignIn:
    """The authorization code flow, for the console, and for `login` if the client has a secret."""

    registry: Registry
    sessions: Sessions
    session_cookie: Cookie
    bearers: Bearers
    issuer: Issuer
    audit_log: AuditLog
    http: httpx.AsyncClient

    @property
    def _attempts(self) -> Cookie:
        return Cookie(self.registry, "attempt", "lax")  # it comes back with them from another site

    async def leave(self, request: Request) -> Response:
        fleet = self.registry.current.fleet
        sign_in = SignIn.named(fleet.identity, request.query_params.get("provider"))
        attempt = Attempt(redirect_uri=(base := base_url(fleet, request)) + CALLBACK)
        try:
            provider = await discover(self.http, sign_in.settings.url)
        except TrunklineError as error:
            return _failure(error)
        page = attempt.page(provider.authorization_endpoint, sign_in.offer(base))
        view = _VIEW.fullmatch(request.query_params.get("to", ""))
        claims = {"sub": "", "view": view[0] if view else "", "provider": sign_in.name}
        kept = self.issuer.sign(_ATTEMPT_AUDIENCE, claims | dict(attempt), _ATTEMPT_SECONDS)
        return self._attempts.write(request, RedirectResponse(page, 303), kept)

    async def come_back(self, request: Request) -> Response:
        identity = self.registry.current.fleet.identity
        serves_terminals = any(each.settings.client_secret for each in SignIn.every(identity))
        if serves_terminals and (terminal := terminal_waiting_for(request.query_params)):
            return RedirectResponse(terminal, 303)
        try:
            if not (kept := self._attempts.read(request)):
                raise Unauthenticated("sign-in failed: it was not begun in this browser")
            claims = self.issuer.verify(kept, _ATTEMPT_AUDIENCE)
            sign_in = SignIn.named(identity, claims.get("provider"))
            grant = Attempt(**claims).grant(request.query_params, sign_in.settings.issuer)
            _, person = await self._redeem(request, sign_in, grant)
        except TrunklineError as error:
            await self.audit_log.refused(None, "sign in", error)
            return _failure(error)
        home = RedirectResponse(f"../console{claims['view']}", 303)
        session = await self.sessions.from_provider(person, sign_in.settings.url)
        return self.session_cookie.write(request, self._attempts.write(request, home, ""), session)

    async def exchange(self, request: Request) -> Response:
        """It stands in for the provider's token endpoint, so that no terminal needs the secret."""
        fleet = self.registry.current.fleet
        async with request.form(max_files=0, max_fields=10) as sent:
            form = {name: str(value) for name, value in sent.items()}
        try:
            sign_in = SignIn.named(fleet.identity, request.query_params.get("provider"))
            if not sign_in.settings.client_secret:
                raise NotFound("that client has no secret, so ask the provider itself")
            grant = terminals_grant(form, base_url(fleet, request))
            client, _ = await self._redeem(request, sign_in, grant)
        except TrunklineError as error:
            await self.audit_log.refused(None, "sign in", error)
            refusal = {"error": "invalid_grant", "error_description": str(error)}
            return JSONResponse(refusal, error.wire.http_status)
        issued = {client.kind: client.token, "refresh_token": client.refresh_token or None}
        return JSONResponse(issued, headers={"Cache-Control": "no-store"})

    async def _redeem(
        self, request: Request, sign_in: SignIn, grant: Mapping[str, str]
    ) -> tuple[Client, Principal]:
        fleet = self.registry.current.fleet
        client = await sign_in.granted(self.http, grant)
        own_urls = audiences(fleet, request)
        return client, await self.bearers.verify(client.token, fleet.identity, lambda: own_urls)


def _failure(error: TrunklineError) -> Response:
    return PlainTextResponse(f"{error}\n\nOpen /console to try again.", error.wire.http_status)
