"""The steps of signing a user in to an MCP server. The SDK takes each, and nothing is kept here.

The SDK is slow to import, so import this module only where it is first needed.
"""

import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import httpx2
from mcp.client import oauth
from mcp.client.oauth import PendingAuthorization as Attempt
from mcp.client.oauth import RegisteredClient, Tokens

from trunkline_protocols.errors import Failed, Refused, TrunklineError, Unreachable
from trunkline_protocols.extension import Value
from trunkline_protocols.proxies import proxy_for

__all__ = [
    "Attempt",
    "Authorizer",
    "Flow",
    "Lapsed",
    "Offer",
    "RegisteredClient",
    "Tokens",
    "scopes_lacking",
]

_ISSUER = "{issuer_hash}"
"""It ends a redirect URI. Each provider has its own, so none can pass off another's answer."""
_STEPS = oauth.OAuthSteps()
_ADVICE = {
    "resource_mismatch": "its metadata is for another URL than the entry's",
    "issuer_not_listed": "it does not name sign_in.issuer as its provider",
    "pkce_not_advertised": "its provider does not offer PKCE with S256",
    "insecure_server_url": "a user's token is sent only over HTTPS, or to this machine",
}
"""In place of those of the SDK's messages that name its own settings."""


class Lapsed(Exception):
    """The provider will not refresh these tokens, so their user must sign in again."""

    def __init__(self, *, client_unknown: bool) -> None:
        self.client_unknown = client_unknown


class Offer(Value):
    """Where a user can sign in, and what they will be asked to allow."""

    discovery: oauth.Discovery
    scopes: tuple[str, ...]
    redirect_uri: str
    client: RegisteredClient | None = None
    """One that we registered. The entry's own is never stored."""

    @property
    def issuer(self) -> str:
        return self.discovery.authorization_server.issuer


class Flow(Value):
    """How far a sign-in has got. It has secrets: a client's, and PKCE's."""

    offer: Offer
    attempt: Attempt | None = None
    session: str = ""
    """The console session that began the attempt. No other can finish it."""


@dataclass(frozen=True, kw_only=True)
class Authorizer:
    """An OAuth client for one server, which calls only the URLs that `check_url` lets by."""

    name: str
    url: str
    check_url: Callable[[str], None]
    tls: ssl.SSLContext
    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    scope: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)

    async def discover(self, callbacks: str, challenge: str, held: Tokens | None) -> Offer:
        """`challenge` is the server's `WWW-Authenticate`, if any. `callbacks` ends in a slash."""
        context = replace(self._context(), challenge=_read(challenge, self.url), tokens=held)
        with self._explained():
            found = await _STEPS.discover(context)
            scopes = await _STEPS.select_scopes(context, found)
        if not (page := found.authorization_server.authorization_endpoint):
            raise self._cannot("its provider has no page to sign in at")
        # The resource too, or a server could ask for a token that its host's other servers take.
        for url in page, found.authorization_server.token_endpoint, found.resource:
            self.check_url(url)
        return Offer(discovery=found, scopes=tuple(scopes), redirect_uri=callbacks + _ISSUER)

    async def register(self, offer: Offer) -> RegisteredClient:
        with self._explained():
            context = self._context(offer.redirect_uri)
            return await _STEPS.get_client(context, offer.discovery, offer.scopes)

    async def begin(self, offer: Offer) -> Attempt:
        """With a new state and PKCE verifier. Its `url` is where to send the user."""
        with self._explained():
            context = self._context(offer.redirect_uri)
            if (client := context.settings.client or offer.client) is None:
                raise self._cannot("its entry has changed; ask again")
            return await _STEPS.start_authorization(context, offer.discovery, client, offer.scopes)

    async def finish(self, attempt: Attempt, provider: str, answer: str) -> Tokens:
        """`answer` is the query that came back to the redirect URI that ends in `provider`."""
        came_to = f"{attempt.redirect_uri.rpartition('/')[0]}/{provider}?{answer}"
        with self._explained():
            return _lean(await _STEPS.finish_authorization(self._context(), attempt, came_to))

    async def refresh(self, tokens: Tokens) -> Tokens:
        with self._explained():
            try:
                return _lean(await _STEPS.refresh(self._context(), tokens))
            except oauth.AuthorizationRequiredError as refusal:
                raise Lapsed(client_unknown=refusal.error_code == "invalid_client") from None

    async def revoke(self, tokens: Tokens) -> bool:
        """False if the provider offers no way to."""
        with self._explained():
            return await _STEPS.revoke(self._context(), tokens)

    def _context(self, redirect_uri: str | None = None) -> oauth.StepContext:
        client = None
        if self.client_id and self.issuer:
            client = RegisteredClient(
                issuer=self.issuer, client_id=self.client_id, client_secret=self.client_secret
            )
        settings = oauth.ServerSettings(
            client=client,
            issuer=None if client else self.issuer,
            scopes=None if self.scope is None else self.scope.split(),
            redirect_uri=redirect_uri,
            authorization_params=self.parameters,
        )
        return oauth.StepContext(
            server_url=self.url,
            settings=settings,
            client_name="Trunkline",
            http_client_factory=lambda: httpx2.AsyncClient(transport=_Bounded(self)),
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Never with the provider's `error_description`, which may quote what it was sent."""
        try:
            yield
        except oauth.OAuthUnavailableError as error:
            why = f"the sign-in provider of {self.name} is unavailable ({error}); try again"
            raise Unreachable(why) from None
        except oauth.PreRegistrationRequiredError as error:
            raise self._cannot(
                f"{error.issuer} registers no clients by itself. Register one there with the "
                f"redirect URI {error.redirect_uri}, and give sign_in.issuer and sign_in.client_id "
                "in the entry. If the server takes a fixed key, give api_key"
            ) from None
        except oauth.OAuthError as error:
            if error.reason == "access_denied":
                why = f"You did not allow access to {self.name}"
                raise Refused(why, rule="sign_in.consent") from None
            raise self._cannot(_ADVICE.get(error.reason, str(error)[:500])) from None

    def _cannot(self, why: str) -> TrunklineError:
        return Failed(f"cannot sign in to {self.name}: {why}", rule="sign_in")


class _Bounded(httpx2.AsyncBaseTransport):
    """A transport that checks each URL, a redirect's too, and chooses its proxy."""

    def __init__(self, owner: Authorizer) -> None:
        self._owner = owner
        self._opened: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._owner.check_url(url := str(request.url))
        transport = httpx2.AsyncHTTPTransport(verify=self._owner.tls, proxy=proxy_for(url))
        self._opened.append(transport)
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._opened:
            await transport.aclose()


def scopes_lacking(challenge: str, url: str) -> set[str]:
    """Those that the server wants, if the lack of them is why it has refused a token."""
    read = _read(challenge, url)
    return set(read.scopes) if read and read.insufficient_scope else set()


def _read(challenge: str, url: str) -> oauth.Challenge | None:
    refusal = httpx2.Response(401, headers=[(b"WWW-Authenticate", challenge.encode())])
    return oauth.Challenge.from_response(refusal, url) if challenge else None


def _lean(tokens: Tokens) -> Tokens:
    """Without an ID token or whatever else came with them, for which we have no use."""
    return tokens.model_copy(update={"extra": {}})
