"""From a bearer token, ours or an identity provider's, to whoever it was issued to."""

from collections.abc import Callable, Collection

import httpx
import jwt

from trunkline.auth.claims import GATEWAY_AUDIENCE, ISSUER
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.fleet.identity import Identity, section_of
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.identity.provider_keys import ProviderKeys
from trunkline_gateway.identity.users import ProviderToken, quoted
from trunkline_protocols.errors import Unauthenticated
from trunkline_protocols.extension import Json

VOUCHED = "idp"
"""In a token that we gave the console: the provider at which its user signed in."""
_OPAQUE = (
    "bad token: it is not a signed JWT. If your provider's access tokens are opaque, add the "
    "client's id to identity.oidc.audience, and send its ID token"
)


class Bearers:
    """The verifier of the gateway's own tokens, of identity providers', and of secrets."""

    def __init__(self, issuer: Issuer, credentials: Credentials, http: httpx.AsyncClient) -> None:
        self._issuer = issuer
        self._credentials = credentials
        self._http = http
        self._keys: dict[str, ProviderKeys] = {}

    async def verify(
        self, token: str, settings: Identity, own_urls: Callable[[], Collection[str]] = tuple
    ) -> Principal:
        """`own_urls` gives the gateway's addresses that a provider's token may be for."""
        if ":" in token:  # NAME:SECRET, for stock clients that take only a fixed key
            name, _, secret = token.partition(":")
            return self._credentials.authenticate(name, secret)
        try:  # first, since a token of ours that has been seen before costs next to nothing
            claims = self._issuer.verify(token, GATEWAY_AUDIENCE)
        except Unauthenticated:
            unverified = _read(token)
            if unverified is None and settings.every_provider:
                raise Unauthenticated(_OPAQUE, rule="identity.oidc.audience") from None
            if unverified is None or unverified.get("iss") == ISSUER:
                raise
            return await self._from_provider(token, unverified, settings, own_urls)
        bearer = self._credentials.bearer_of(claims)
        if bearer.kind == "user" and not bearer.client:
            check_still_trusted(claims, settings)
        return bearer

    async def _from_provider(
        self, text: str, claims: Json, settings: Identity, own_urls: Callable[[], Collection[str]]
    ) -> Principal:
        if (name := settings.name_of(claims.get("iss"))) is None:
            raise _unknown_issuer(claims, settings)
        token = ProviderToken(claims, name, settings.every_provider[name])
        if name not in self._keys or self._keys[name].issuers != token.settings.issuer:
            self._keys[name] = ProviderKeys(token.settings.issuer, self._http)
        key = await self._keys[name].find(token.key_id(text))
        # Before the signature: Entra signs tokens for its own APIs in a way that fails here.
        token.check_audience(own_urls)
        token.check_signature_and_times(text, key)
        user = token.user(settings.providers)
        self._credentials.check_issued_at(user, token.earliest_issue)
        return user


def check_still_trusted(claims: Json, settings: Identity) -> None:
    """For a person's token or session of ours: the fleet file must still take their kind."""
    if VOUCHED not in claims:
        if not settings.local_users:
            why = "this gateway takes no local user tokens; use `trunkline login`"
            raise Unauthenticated(f"bad token: {why}", rule="identity.local_users")
    elif settings.name_of(claims[VOUCHED]) is None:
        why = "the provider at which you signed in is no longer in the fleet file"
        raise Unauthenticated(f"bad token: {why}", rule="identity.oidc.issuer")


def _read(token: str) -> Json | None:
    """Its claims, which nobody has vouched for yet."""
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        return None


def _unknown_issuer(claims: Json, settings: Identity) -> Unauthenticated:
    listed = " or ".join(f"{section_of(name)}.issuer" for name in settings.every_provider)
    wrong = f"is not in {listed}" if listed else "is not this gateway, and identity.oidc is not set"
    why = f"bad token: its iss claim is {quoted(claims.get('iss'))}, which {wrong}"
    return Unauthenticated(why, rule="identity.oidc.issuer")
