"""Signing in at an OpenID Connect provider, with PKCE, as `login` and the console both do."""

import base64
import hashlib
import secrets
from collections.abc import Collection, Mapping
from typing import Self
from urllib.parse import quote

import httpx
from pydantic import BaseModel, Field, ValidationError

from trunkline_protocols.a2a.failures import calling
from trunkline_protocols.errors import Invalid, Unauthenticated, Unavailable, explain
from trunkline_protocols.extension import Json


class Endpoints(BaseModel):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str = ""
    token_endpoint: str = ""


async def discover(http: httpx.AsyncClient, issuer: str, names: Collection[str] = ()) -> Endpoints:
    """`names` are what the provider may call itself, if not by that URL."""
    url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    try:
        found = Endpoints.model_validate(await fetch_json(http, url))
    except ValidationError as error:
        raise Invalid(f"{url} is not an OIDC configuration: {explain(error)}") from None
    if found.issuer not in (names or [issuer]):
        raise Invalid(f"the provider at {issuer} calls itself {found.issuer}; use that exactly")
    return found


async def fetch_json(http: httpx.AsyncClient, url: str) -> Json:
    try:
        return dict((await http.get(url, timeout=5)).raise_for_status().json())
    except httpx.HTTPStatusError as error:
        raise Unavailable(f"cannot fetch {url}: HTTP {error.response.status_code}") from None
    except (httpx.HTTPError, ValueError, TypeError, RecursionError) as error:
        raise Unavailable(f"cannot fetch {url}: {type(error).__name__}") from None


class _Issued(BaseModel):
    """A token endpoint's reply."""

    access_token: str | None = None
    id_token: str | None = None
    refresh_token: str | None = None
    error: str | None = None
    error_description: str | None = None


class Client(BaseModel):
    """A client of the company's provider, with the tokens that it was last given."""

    token_endpoint: str
    client_id: str
    audience: str
    """If it is the client's id, the ID token is used, and otherwise the access token."""
    token: str = ""
    refresh_token: str = ""

    @property
    def kind(self) -> str:
        return "id_token" if self.audience == self.client_id else "access_token"

    async def granted(
        self, http: httpx.AsyncClient, grant: Mapping[str, str], secret: str = ""
    ) -> Self:
        """A secret goes in a Basic header, the one way that RFC 6749 has every provider take."""
        auth = (quote(self.client_id, safe=""), quote(secret, safe="")) if secret else None
        form = dict(grant) | ({} if secret else {"client_id": self.client_id})
        with calling("the identity provider"):
            reply = await http.post(self.token_endpoint, data=form, auth=auth or httpx.Auth())
        try:
            issued = _Issued.model_validate_json(reply.content)
        except ValidationError:
            issued = _Issued(error=f"HTTP {reply.status_code}")
        if not (token := getattr(issued, self.kind)):
            why = issued.error_description or issued.error or f"no {self.kind}"
            if auth:  # it might quote what it was sent
                why = why.replace(secret, "…").replace(auth[1], "…")
            if reply.is_server_error:
                raise Unavailable(f"the identity provider is unavailable ({why})")
            if issued.error == "invalid_client" or "client_secret" in why:
                why += "; the fleet file's client_id or client_secret may be wrong or missing"
            raise Unauthenticated(f"the identity provider refused ({why}); sign in again")
        refresh_token = issued.refresh_token or self.refresh_token
        return self.model_copy(update={"token": token, "refresh_token": refresh_token})


class Offer(BaseModel):
    """What a gateway tells anyone of how to sign in at one provider."""

    issuer: str
    client_id: str
    audience: str
    scope: str
    parameters: dict[str, str] = {}
    redirect_uri: str | None = None
    """For a client with a secret: the gateway's page, which passes the answer to the terminal."""
    exchange: str | None = None
    """For such a client: the gateway's path that stands in for the token endpoint."""

    def client(self, token_endpoint: str) -> Client:
        return Client(
            token_endpoint=token_endpoint, client_id=self.client_id, audience=self.audience
        )


class Attempt(BaseModel):
    """What must be remembered while the person is away at the provider."""

    redirect_uri: str
    state: str = Field(default_factory=secrets.token_urlsafe)
    verifier: str = Field(default_factory=lambda: secrets.token_urlsafe(48))

    def page(self, endpoint: str, offer: Offer) -> str:
        digest = hashlib.sha256(self.verifier.encode()).digest()
        asked = offer.parameters | {
            "response_type": "code",
            "client_id": offer.client_id,
            "redirect_uri": self.redirect_uri,
            "scope": offer.scope,
            "state": self.state,
            "code_challenge": base64.urlsafe_b64encode(digest).rstrip(b"=").decode(),
            "code_challenge_method": "S256",
        }
        return str(httpx.URL(endpoint).copy_merge_params(asked))

    def grant(self, answer: Mapping[str, str], issuers: Collection[str]) -> dict[str, str]:
        """From the query that they came back with, what to ask the token endpoint."""
        if answer.get("state") != self.state:
            raise Unauthenticated("sign-in failed: this is the answer to another attempt")
        if "iss" in answer and answer["iss"] not in issuers:  # RFC 9207
            raise Unauthenticated("sign-in failed: this answer is from another provider")
        if "code" not in answer:
            why = answer.get("error_description") or answer.get("error")
            raise Unauthenticated(f"sign-in failed: {why}")
        return {
            "grant_type": "authorization_code",
            "code": answer["code"],
            "code_verifier": self.verifier,
            "redirect_uri": self.redirect_uri,
        }
