"""The keys with which an identity provider signs its tokens."""

import logging
from collections.abc import Sequence

import httpx
from pydantic import TypeAdapter, ValidationError

from trunkline.auth.oidc import discover, fetch_json
from trunkline.concurrency import Refresh
from trunkline.fleet.identity import ENTRA_V2
from trunkline_protocols.errors import TrunklineError, Unavailable
from trunkline_protocols.extension import Json

log = logging.getLogger(__name__)
_CACHE_SECONDS = 300
_KEYS = TypeAdapter(list[Json])


class ProviderKeys:
    """A cache of one provider's keys.

    They all come from beneath its first issuer, so listing another provider's issuer beside it
    cannot let that provider's users pass for this one's.
    """

    def __init__(self, issuers: Sequence[str], http: httpx.AsyncClient) -> None:
        self.issuers = issuers
        self._http = http
        first, *others = issuers
        self._sources: dict[str, Sequence[str]] = {first: [first]}
        """From where a discovery document is, to the issuers that it may name."""
        if others and first.endswith(ENTRA_V2):  # its v1 tokens have a document of their own
            self._sources[first.removesuffix(ENTRA_V2)] = others
        self._published: dict[str, list[Json]] = {}
        self._keys: dict[str | None, Json] = {}
        self._unreachable = False
        self._refresh = Refresh(self._fetch, apart=1)

    async def find(self, key_id: str | None) -> Json | None:
        if key_id not in self._keys or self._refresh.age > _CACHE_SECONDS:
            await self._refresh()
        if key_id not in self._keys and self._unreachable:
            why = "the identity provider is unavailable, so the token cannot be checked"
            raise Unavailable(why)
        return self._keys.get(key_id)

    async def _fetch(self) -> None:
        """While the provider is down, the last keys serve."""
        unreachable = False
        for url, issuers in self._sources.items():
            try:
                described = await discover(self._http, url, issuers)
                published = await fetch_json(self._http, described.jwks_uri)
                self._published[url] = _KEYS.validate_python(published.get("keys"))
            except (TrunklineError, ValidationError) as error:
                log.warning("no keys from %s: %s", url, error)
                unreachable = True
        keys = [key for each in self._published.values() for key in each]
        self._keys = {key.get("kid"): key for key in keys if key.get("use", "sig") == "sig"}
        self._unreachable = unreachable
