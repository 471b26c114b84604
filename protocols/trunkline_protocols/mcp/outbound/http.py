"""Streamable HTTP: each message is a POST, whose reply is JSON or a stream of events."""

import asyncio
import io
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
import httpx

from trunkline_protocols.a2a.replies import (
    SLICE,
    BadReply,
    OverLimit,
    Oversize,
    ReplyLimit,
    bounded,
)
from trunkline_protocols.a2a.transport import EVENTS, Http
from trunkline_protocols.errors import Limited, TrunklineError, Unavailable, Unreachable
from trunkline_protocols.extension import Json
from trunkline_protocols.mcp.outbound.wire import Headers, Listener, Unauthorized, decoded, encoded
from trunkline_protocols.proxies import proxy_for
from trunkline_protocols.sse import EventReader

_SESSION = "Mcp-Session-Id"
_HEADERS = {
    "Accept": f"application/json, {EVENTS}",
    "Accept-Encoding": "gzip",
    "Content-Type": "application/json",
}
_TIMEOUT = aiohttp.ClientTimeout(connect=5)
_UNSENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, httpx.ConnectError)
_SMALL, _LARGE = ReplyLimit(2**20), 2**20
_SHORTEST_SECRET = 12
_MOST_RESUMPTIONS = 1000


class NoAnswer(Unavailable):
    """An HTTP response with no JSON-RPC reply in it, as a proxy or an older server gives."""


@dataclass
class _Place:
    """How far a stream has got, and how long to wait before asking for the rest."""

    event_id: str = ""
    retry_seconds: float = 1


class HttpTransport:
    """One session with a server at a URL. `credential` is sent with each request."""

    def __init__(self, http: Http, name: str, url: str, listener: Listener) -> None:
        self.credential: Headers = {}
        self.closed = False
        self._http, self._name, self._url, self._listener = http, name, url, listener
        self._session: Headers = {}
        self._wants_bearer = False
        self._listening: asyncio.Task[None] | None = None
        self._offers_stream = True

    async def request(
        self, message: Json, headers: Headers, limit: ReplyLimit, listener: Listener
    ) -> Json:
        place = _Place()
        try:
            async with self._exchange("POST", headers, encoded(message)) as response:
                if message["method"] == "initialize" and _SESSION in response.headers:
                    self._session = {_SESSION: response.headers[_SESSION]}
                if reply := await self._read(response, limit, listener, place):
                    return reply
        except Unavailable:
            if not (place.event_id and self._session):
                raise
        for _ in range(_MOST_RESUMPTIONS if place.event_id and self._session else 0):
            await asyncio.sleep(place.retry_seconds)
            rest = {**headers, "Last-Event-ID": place.event_id}
            try:
                async with self._exchange("GET", rest, None) as response:
                    if reply := await self._read(response, limit, listener, place):
                        return reply
            except (Unavailable, Unauthorized):  # of any kind, since the request itself did arrive
                break
        raise Unavailable(f"{self._name} broke off before it answered")

    async def send(self, message: Json, headers: Headers) -> None:
        async with self._exchange("POST", headers, encoded(message)) as response:
            if not response.ok:
                raise NoAnswer(f"{self._name} answered HTTP {response.status}")

    def listen(self, headers: Headers) -> None:
        is_open = self._listening and not self._listening.done()
        if self._session and self._offers_stream and not (is_open or self.closed):
            self._listening = asyncio.create_task(self._listen(headers))

    async def close(self) -> None:
        self.closed = True
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
        if self._session:
            with suppress(TrunklineError, TimeoutError):
                async with asyncio.timeout(1), self._exchange("DELETE", {}, None):
                    pass

    async def _listen(self, headers: Headers) -> None:
        with suppress(TrunklineError):
            async with self._exchange("GET", headers, None) as response:
                self._offers_stream = response.status not in (404, 405)
                if response.content_type == EVENTS:
                    await self._read(response, _SMALL, self._listener, _Place())

    @asynccontextmanager
    async def _exchange(
        self, method: str, headers: Headers, body: bytes | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            response = await self._begin(method, headers, body)
            if self._learns_from(response):
                response.close()
                response = await self._begin(method, headers, body)
            async with response:
                self._check(response, method)
                yield response
        except _UNSENT:
            raise Unreachable(f"{self._name} is unavailable: it cannot be connected to") from None
        except Oversize as error:
            raise OverLimit(f"{self._name}'s reply is {error}") from None
        except httpx.DecodingError as error:
            raise BadReply(f"{self._name}'s reply cannot be read: {error}") from None
        except (aiohttp.ClientError, OSError):
            raise Unavailable(f"{self._name} broke off before it answered") from None

    async def _begin(
        self, method: str, headers: Headers, body: bytes | None
    ) -> aiohttp.ClientResponse:
        sent = {**_HEADERS, **headers, **self.credential, **self._session}
        if self._wants_bearer and self._has_bare_key:
            sent["Authorization"] = f"Bearer {sent['Authorization']}"
        return await self._http.session.request(
            method,
            self._url,
            data=io.BytesIO(body) if body and len(body) > _LARGE else body,
            headers=sent,
            allow_redirects=False,
            auto_decompress=False,
            timeout=_TIMEOUT,
            ssl=self._http.tls,
            proxy=proxy_for(self._url),
        )

    @property
    def _has_bare_key(self) -> bool:
        return " " not in self.credential.get("Authorization", " ")

    def _learns_from(self, response: aiohttp.ClientResponse) -> bool:
        """That a key needs its scheme, or the URL its last `/`. No other redirect is followed."""
        if response.status == 401 and self._has_bare_key and not self._wants_bearer:
            self._wants_bearer = True
            return True
        if response.status in (307, 308):
            here, onward = httpx.URL(self._url), response.headers.get("location", "")
            path = here.path.removesuffix("/") if here.path.endswith("/") else f"{here.path}/"
            if onward.partition("?")[0].endswith(path):
                self._url = str(here.copy_with(path=path))
                return True
        return False

    def _check(self, response: aiohttp.ClientResponse, method: str) -> None:
        if response.status in (401, 403):
            challenge = ", ".join(response.headers.getall("WWW-Authenticate", ()))
            raise Unauthorized(self._name, response.status, challenge)
        if response.status == 429:
            raise Limited(f"{self._name} is over a rate limit (HTTP 429)")
        if response.status == 404 and self._session and method == "POST":
            self.closed = True
            raise NoAnswer(f"{self._name} has ended the gateway's session")

    async def _read(
        self, response: aiohttp.ClientResponse, limit: ReplyLimit, listener: Listener, place: _Place
    ) -> Json | None:
        """The response in it. None if it is a stream that ends without one."""
        streams = response.ok and response.content_type == EVENTS
        encoding = response.headers.get("content-encoding", "")
        pieces = bounded(response.content.iter_chunked(SLICE), limit, encoding, events=streams)
        if not streams:
            reply = await self._message(b"".join([piece async for piece in pieces]))
            if reply and "jsonrpc" in reply and ("result" in reply or "error" in reply):
                return reply
            raise NoAnswer(f"{self._name} answered HTTP {response.status}, and not in MCP")
        async with aclosing(_events(pieces, place)) as events:
            async for data in events:
                if (message := await self._message(data)) and "method" not in message:
                    return message
                if message:
                    listener(message)
        return None

    async def _message(self, written: bytes) -> Json | None:
        """A server may quote the credential, which no caller is to see."""
        for value in self.credential.values():
            if len(secret := value.rpartition(" ")[2]) >= _SHORTEST_SECRET:
                written = written.replace(secret.encode(), b"[hidden]")
        return await decoded(written)


async def _events(pieces: AsyncIterator[bytes], place: _Place) -> AsyncGenerator[bytes, None]:
    """The data of each server-sent event."""
    reader = EventReader()
    async for piece in pieces:
        for data, fields in reader.feed(piece):
            if (id := fields.get(b"id")) is not None and id.isascii() and id.decode().isprintable():
                place.event_id = id.decode().strip()
            if (retry := fields.get(b"retry", b"")).strip().isdigit():
                place.retry_seconds = min(max(float(retry) / 1000, 0.05), 30)
            if data is not None:
                yield data
