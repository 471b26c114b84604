"""The HTTP client, and the exchange that a call of A2A makes directly on its connections."""

import asyncio
import io
import json
import socket
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp.transport import AiohttpTransport, map_aiohttp_exceptions

from trunkline_protocols.a2a.replies import SLICE, UNLIMITED, ReplyLimit, bounded
from trunkline_protocols.proxies import proxy_for
from trunkline_protocols.sse import EventReader, ServerEvent

EVENTS = "text/event-stream"
READ_SECONDS = 60
_CONNECT_SECONDS = 3
_HEADERS = {"Accept-Encoding": "gzip", "Cache-Control": "no-store"}
_REDIRECTS, _MOST_REDIRECTS = (301, 302, 307, 308), 5
_OF_A_STREAM = (b"data:", b"event:", b"id:", b"retry:", b":")
_LARGE = 2**20
"""aiohttp writes a larger body in slices only if that is a file."""
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Outgoing:
    """An HTTP request."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | None


class Http(httpx.AsyncClient):
    """An httpx client on aiohttp, whose pool stays fast with many open streams."""

    def __init__(self, tls: ssl.SSLContext, limit: ReplyLimit, **options: Any) -> None:
        self.tls = tls
        self.limit = limit
        self._pool = _Bounded(tls, limit)
        timeout = httpx.Timeout(READ_SECONDS, connect=_CONNECT_SECONDS)
        super().__init__(transport=self._pool, timeout=timeout, **options)
        self.headers["Accept-Encoding"] = "gzip"

    @property
    def session(self) -> aiohttp.ClientSession:
        if self.is_closed:
            raise httpx.ConnectError("the HTTP client is closed")
        return self._pool.session

    @asynccontextmanager
    async def exchange(
        self, sent: Outgoing, limit: ReplyLimit, silence: float | None
    ) -> AsyncIterator["Incoming"]:
        """Raises httpx's errors, and that of a status other than 2xx too."""
        url = sent.url
        with map_aiohttp_exceptions():
            for redirects_left in reversed(range(_MOST_REDIRECTS + 1)):
                async with self.session.request(
                    sent.method,
                    url,
                    data=io.BytesIO(sent.body)
                    if sent.body and len(sent.body) > _LARGE
                    else sent.body,
                    headers={**_HEADERS, **sent.headers},
                    allow_redirects=False,
                    auto_decompress=False,
                    timeout=_timeout(silence),
                    ssl=self.tls,
                    proxy=proxy_for(sent.url),
                ) as response:
                    if redirects_left and (onward := _within_origin(url, response)):
                        url = onward
                        continue
                    incoming = Incoming(response, limit)
                    await incoming.check_status()
                    yield incoming
                    return


@cache
def _timeout(silence: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=silence)


def _within_origin(url: str, response: aiohttp.ClientResponse) -> str | None:
    """Where a redirect leads, unless that would take the credentials to somebody else."""
    if response.status not in _REDIRECTS or "location" not in response.headers:
        return None
    here = httpx.URL(url)
    with suppress(httpx.InvalidURL):
        onward = here.join(response.headers["location"])
        # An agent behind a proxy that ends TLS does not know that it is reached by https.
        if onward.netloc == here.netloc and onward.scheme in (here.scheme, "http"):
            return str(here.copy_with(raw_path=onward.raw_path))
    return None


class Incoming:
    """A response whose body is yet to be read, within a limit."""

    def __init__(self, response: aiohttp.ClientResponse, limit: ReplyLimit) -> None:
        self.headers = response.headers
        self.streams = response.status < 300 and response.content_type == EVENTS
        self._response = response
        chunks = response.content.iter_chunked(SLICE)
        encoding = response.headers.get("content-encoding", "")
        self._pieces = bounded(chunks, limit, encoding, events=self.streams)

    async def check_status(self) -> None:
        if not 200 <= (status := self._response.status) < 300:
            sent = httpx.Request(self._response.method, str(self._response.url))
            failure = httpx.Response(status, content=await self._whole(), request=sent)
            raise httpx.HTTPStatusError("the call failed", request=sent, response=failure)

    async def documents(self) -> AsyncGenerator[str | bytes, None]:
        """Each text of JSON in it: its events, its lines, or else the whole."""
        body = b""
        if not self.streams:
            body = (await self._whole()).removeprefix(_BOM).lstrip()
            by_line = self._response.content_type.endswith(("ndjson", "jsonl"))
            self.streams = by_line or body.startswith(_OF_A_STREAM)
            if not body.startswith(_OF_A_STREAM):
                for text in filter(None, body.splitlines()) if by_line else [body]:
                    yield text
                return
        reader = EventReader()
        piece: bytes | None = body or (await anext(self._pieces, b"")).removeprefix(_BOM)
        while piece is not None:
            for document in _documents_in(reader.feed(piece)):
                yield document
            piece = await anext(self._pieces, None)
        for last in _documents_in(reader.feed(b"\n\n")):  # some servers leave their last event open
            _check_complete(last)
            yield last

    async def _whole(self) -> bytes:
        return b"".join([piece async for piece in self._pieces])


def _documents_in(events: list[ServerEvent]) -> list[str]:
    """Not `[DONE]`, or a ping."""
    return [
        data.decode(errors="replace")
        for data, fields in events
        if data is not None and (data.lstrip().startswith(b"{") or fields.get(b"event") == b"error")
    ]


def _check_complete(last: str) -> None:
    try:
        if last.startswith("{"):
            json.loads(last)
    except ValueError:
        raise httpx.ReadError("the stream ended within an event") from None


class _Bounded(httpx.AsyncBaseTransport):
    """Every reply that httpx reads passes here, even an error's or a redirect's."""

    def __init__(self, tls: ssl.SSLContext, limit: ReplyLimit) -> None:
        self._tls = tls
        self._limit = limit
        self._session: aiohttp.ClientSession | None = None
        self._by_proxy: dict[str | None, AiohttpTransport] = {}

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            pool = aiohttp.TCPConnector(limit=0, keepalive_timeout=4, socket_factory=_kept_alive)
            self._session = aiohttp.ClientSession(
                connector=pool, cookie_jar=aiohttp.DummyCookieJar()
            )
        return self._session

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        send = self._through(proxy_for(str(request.url))).handle_async_request
        if self._limit is UNLIMITED:
            return await send(request)
        deadline = _deadline(request)
        async with _by(deadline):
            response = await send(request)
        response.stream = _Body(response, self._limit, deadline)
        return response

    def _through(self, proxy: str | None) -> AiohttpTransport:
        if proxy not in self._by_proxy:
            way = AiohttpTransport(self._tls, proxy=httpx.Proxy(proxy) if proxy else None)
            way.client = self.session
            self._by_proxy[proxy] = way
        return self._by_proxy[proxy]


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """An agent may think in silence for an hour, so only TCP can tell that its host has gone."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in ("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3):
        if option := getattr(socket, name, None):
            made.setsockopt(socket.IPPROTO_TCP, option, value)
    return made


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: httpx.Response, limit: ReplyLimit, deadline: float | None) -> None:
        assert isinstance(response.stream, httpx.AsyncByteStream)
        encoding = response.headers.pop("content-encoding", "")
        self._raw = response.stream
        self._pieces = bounded(self._raw, limit, encoding, events=False)
        self._deadline = deadline

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            async with _by(self._deadline):
                piece = await anext(self._pieces, None)
            if piece is None:
                return
            yield piece

    async def aclose(self) -> None:
        await self._raw.aclose()


def _deadline(request: httpx.Request) -> float | None:
    """httpx times each read alone, so a reply that should be quick could trickle for ever."""
    seconds = request.extensions.get("timeout", {}).get("read") or READ_SECONDS
    return asyncio.get_running_loop().time() + 3 * seconds if seconds < READ_SECONDS else None


@asynccontextmanager
async def _by(deadline: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout_at(deadline):
            yield
    except TimeoutError:
        raise httpx.ReadTimeout("the reply took too long") from None
