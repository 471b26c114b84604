"""One request to a provider, and each way in which that can fail."""

import io
import json
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import aiohttp

from trunkline.api.models import Basis
from trunkline.fleet.models import GatewayModel
from trunkline_protocols.a2a.transport import Http
from trunkline_protocols.errors import Breach, TrunklineError, Unavailable, Unreachable
from trunkline_protocols.extension import Json
from trunkline_protocols.proxies import proxy_for

log = logging.getLogger(__name__)
_CONNECT = aiohttp.ClientTimeout(connect=5)
_LARGE = 2**20
"""aiohttp writes a larger body in slices only if that is a file."""
_MOST_ERROR_BYTES = 64 * 1024
_BAD_REQUEST = (400, 413, 422, "context_length_exceeded")
_SHORTEST_SECRET = 12
"""A shorter key is a placeholder, such as "none", and is a word that a reply may have."""
TO_THE_PROVIDER = ("anthropic-version", "anthropic-beta", "openai-beta")
_TO_THE_CALLER = ("content-type", "retry-after", "retry-after-ms", "request-id", "x-request-id")


@dataclass(frozen=True)
class Reply:
    """A provider's whole response, as it can be passed on."""

    status: int
    headers: dict[str, str]
    body: bytes


@dataclass
class NoReply(Exception):
    """A request that gave no answer. Its error names the cause, and quotes neither side."""

    error: TrunklineError
    basis: Basis
    """What it is charged by."""
    retry_seconds: float | None = None
    """How long the provider asks us to wait, or 0. With None, asking again would not help."""
    theirs: Reply | None = None
    """The provider's own error, which the caller is given in place of ours."""


class Provider:
    """The connection to one model's provider. Its key is taken out of all that comes back."""

    def __init__(self, http: Http, name: str, entry: GatewayModel, most_bytes: int) -> None:
        self._http, self._name, self._entry, self._most_bytes = http, name, entry, most_bytes
        self._key = entry.key.get_secret_value().encode() if entry.key else b""

    def failure(self, kind: type[TrunklineError], why: str) -> TrunklineError:
        return kind(f"the model {self._name} gave no answer: {why}")

    def babble(self, what: str) -> NoReply:
        return NoReply(self.failure(Breach, f"its provider's reply {what}"), "estimate")

    def without_key(self, sent: bytes) -> bytes:
        return sent.replace(self._key, b"[key]") if len(self._key) >= _SHORTEST_SECRET else sent

    @asynccontextmanager
    async def asking(
        self, path: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A response with a status of success. A redirect would take the key somewhere else."""
        url = self._entry.url_of(path)
        version = {"anthropic-version": "2023-06-01"} if path == "messages" else {}
        try:
            async with self._http.session.post(
                url,
                data=io.BytesIO(body) if len(body) > _LARGE else body,
                headers={
                    "Content-Type": "application/json",
                    "Accept-Encoding": "gzip",
                    **version,
                    **headers,
                    **self._entry.auth_headers,
                },
                allow_redirects=False,
                timeout=_CONNECT,
                ssl=self._http.tls,
                proxy=proxy_for(url),
            ) as response:
                if not 200 <= response.status < 300:
                    raise await self._refusal(response)
                yield response
        except _NEVER_SENT as error:
            why = "its certificate is not trusted" * isinstance(error, aiohttp.ClientSSLError)
            down = self.failure(Unreachable, why or "its provider cannot be reached")
            raise NoReply(down, "unbilled", retry_seconds=None if why else 0) from None
        except aiohttp.ClientResponseError:
            raise self.babble("was not HTTP") from None
        except aiohttp.ClientError:
            broke = self.failure(Unavailable, "the connection to its provider broke")
            raise NoReply(broke, "estimate", retry_seconds=0) from None

    async def pieces(self, response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
        """The body as it arrives, and then b""."""
        size = 0
        async for piece in response.content.iter_any():
            if (size := size + len(piece)) > self._most_bytes:
                limit = f"{self._most_bytes} bytes (limits.model_reply_bytes in trunkline.yaml)"
                raise NoReply(self.failure(Breach, f"its reply is over {limit}"), "reservation")
            yield piece
        yield b""

    def headers_of(self, response: aiohttp.ClientResponse) -> dict[str, str]:
        found = ((name, response.headers.get(name, "")) for name in _TO_THE_CALLER)
        plain = ((name, value) for name, value in found if value and value.isascii())
        return {name: self.without_key(value.encode()).decode() for name, value in plain}

    async def _refusal(self, response: aiohttp.ClientResponse) -> NoReply:
        status, headers = response.status, self.headers_of(response)
        if status in (401, 403):  # its own words would show part of the key
            why = f"its provider refused the gateway (HTTP {status}); check models.{self._name}.key"
            log.error("%s", error := self.failure(Breach, why))
            return NoReply(error, "unbilled")
        passing = status in (408, 409, 429) or status >= 500
        again = {"true": True, "false": False}.get(
            response.headers.get("x-should-retry", ""), passing
        )
        error = self.failure(
            Unavailable if passing else Breach, f"its provider answered HTTP {status}"
        )
        body = b""
        with suppress(aiohttp.ClientError):
            while len(body) <= _MOST_ERROR_BYTES and (piece := await response.content.readany()):
                body += piece
        is_json = body.strip()[:1] in (b"{", b"[") and body.strip()[-1:] in (b"}", b"]")
        usable = status >= 400 and is_json and len(body) <= _MOST_ERROR_BYTES
        theirs = Reply(status, headers, self.error_without_key(body)) if usable else None
        return NoReply(error, "unbilled", _retry_after(headers) if again else None, theirs)

    def error_event(self, event: Json, *, billed: bool) -> NoReply:
        """An error that came inside a stream, as the response that it would otherwise have been."""
        failed = self.failure(Unavailable, "its provider sent an error")
        said = event.get("error") or event  # the responses format has it flat
        body = json.dumps(event | {"error": said}).encode()
        if not (isinstance(said, dict) and said.get("message") and len(body) <= _MOST_ERROR_BYTES):
            return NoReply(failed, "estimate", 0)
        is_final = said.get("type") == "invalid_request_error" or said.get("code") in _BAD_REQUEST
        headers, body = {"content-type": "application/json"}, self.error_without_key(body)
        theirs = Reply(400 if is_final else 503, headers, body)
        return NoReply(
            failed, "estimate" if billed else "unbilled", None if is_final else 0, theirs
        )

    def error_without_key(self, body: bytes) -> bytes:
        """However short it is, unless that would spoil every word."""
        return body.replace(self._key, b"[key]") if len(self._key) > 4 else body


_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0
