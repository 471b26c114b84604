"""Who is signed in. A session is a signed cookie, so any replica can serve it.

The API never reads a cookie. The page trades its session for a bearer token, which another site
can neither ask for nor read, so there is no request that such a site could forge.
"""

import secrets
import time
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from starlette.requests import Request
from starlette.responses import Response

from trunkline.auth import tokens
from trunkline.auth.claims import principal_claims, principal_of
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.storage import Database, exclusive
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import base_url
from trunkline_gateway.hops import HOPS
from trunkline_gateway.identity.bearers import VOUCHED, check_still_trusted
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import Registry
from trunkline_protocols.errors import Unauthenticated
from trunkline_protocols.extension import Json


@dataclass(frozen=True)
class Cookie:
    """One cookie, by its purpose."""

    registry: Registry
    purpose: str
    same_site: Literal["strict", "lax"]

    def read(self, request: Request) -> str | None:
        return request.cookies.get(self._name(request))

    def write(self, request: Request, response: Response, value: str) -> Response:
        """An empty value removes it."""
        response.set_cookie(
            self._name(request),
            value,
            max_age=None if value else 0,
            path=None,  # the request's own folder, under whatever prefix a proxy has added
            secure=base_url(self.registry.current.fleet, request).startswith("https:"),
            httponly=True,
            samesite=self.same_site,
        )
        return response

    def _name(self, request: Request) -> str:
        """A browser shares cookies between ports, and one machine may run several fleets."""
        port = "" if self.registry.current.fleet.public_url else request.url.port or ""
        return f"trunkline{port}-{self.purpose}"


TOKEN_SECONDS = 120
_AUDIENCE = "trunkline:console"
_LINK_SESSION_SECONDS = 12 * 3600
_PROVIDER_SESSION_SECONDS = 3600
"""For this long, at most, someone keeps a role that the provider has taken away."""

SPENT = sa.Table(
    "spent_passes",
    HOPS.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("expires", sa.Double, nullable=False),
)
"""Links that were used, and sessions that were signed out of, until they would have expired."""


@dataclass(frozen=True)
class Session:
    """A verified cookie."""

    claims: Json

    @property
    def id(self) -> str:
        return str(self.claims["jti"])

    @property
    def principal(self) -> Principal:
        return principal_of(self.claims)

    @property
    def vouched(self) -> dict[str, str]:
        return {VOUCHED: self.claims[VOUCHED]} if VOUCHED in self.claims else {}


class Sessions:
    """The console's sessions: begun by a link or by the provider, and ended by signing out."""

    def __init__(
        self, issuer: Issuer, database: Database, registry: Registry, credentials: Credentials
    ) -> None:
        self._issuer = issuer
        self._query = database.run
        self._registry = registry
        self._credentials = credentials

    async def from_link(self, link: str) -> str:
        try:
            claims = self._verified(link, tokens.LINK_AUDIENCE)
        except Unauthenticated as error:
            raise Unauthenticated(f"this link is cut short or too old ({error})") from None
        if not await self._query(_spend, claims):
            raise Unauthenticated("this link has been used already")
        return await self._begin(principal_of(claims), "link", {}, _LINK_SESSION_SECONDS)

    async def from_provider(self, person: Principal, provider: str) -> str:
        return await self._begin(person, "oidc", {VOUCHED: provider}, _PROVIDER_SESSION_SECONDS)

    async def read(self, cookie: str | None) -> Session:
        if not cookie:
            raise Unauthenticated("you are not signed in")
        claims = self._verified(cookie, _AUDIENCE)
        if await self._query(_is_spent, claims):
            raise Unauthenticated("you have signed out")
        return Session(claims)

    async def end(self, session: Session) -> None:
        await self._query(_spend, session.claims)

    def token(self, session: Session) -> str:
        return self._issuer.bearer(session.principal, TOKEN_SECONDS, **session.vouched)

    async def token_as(self, session: Session, user: Principal) -> str:
        by = session.principal
        await self._query(audit, by, "act as", "local fleet", for_whom=user.id)
        return self._issuer.bearer(user, TOKEN_SECONDS)

    async def _begin(self, person: Principal, how: str, more: Json, seconds: int) -> str:
        await self._query(audit, person, "sign in", how, "console")
        claims = principal_claims(person) | more | {"jti": secrets.token_urlsafe(12)}
        return self._issuer.sign(_AUDIENCE, claims, seconds)

    def _verified(self, signed: str, audience: str) -> Json:
        claims = self._issuer.verify(signed, audience)
        self._credentials.bearer_of(claims)  # or they have been revoked
        check_still_trusted(claims, self._registry.current.fleet.identity)
        return claims


def _is_spent(db: sa.Connection, claims: Json) -> bool:
    return db.scalar(sa.select(SPENT.c.id).filter_by(id=claims["jti"])) is not None


def _spend(db: sa.Connection, claims: Json) -> bool:
    """Whether this was the first to."""
    exclusive(db, "spent passes")
    # A day late, since a replica whose clock is behind would still accept it.
    db.execute(SPENT.delete().where(SPENT.c.expires < time.time() - 86_400))
    if first := not _is_spent(db, claims):
        db.execute(SPENT.insert(), {"id": claims["jti"], "expires": claims["exp"]})
    return first
