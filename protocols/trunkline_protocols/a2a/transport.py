"""The HTTP client, and the SDK's JSON-RPC transport with its one hot call made directly on it."""

import json
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing
from types import SimpleNamespace
from typing import Any

import aiohttp
import httpx
from a2a.client import ClientCallContext
from a2a.client.errors import A2AClientError
from a2a.client.transports.http_helpers import parse_sse_stream
from a2a.client.transports.jsonrpc import JsonRpcTransport
from a2a.types import AgentCard, SendMessageRequest, StreamResponse
from httpx_aiohttp.transport import AiohttpTransport, map_aiohttp_exceptions
from pydantic_core import to_json

from trunkline_protocols.a2a import protojson

_CONNECT_SECONDS, _READ_SECONDS = 3, 60
_PATIENCE = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=_READ_SECONDS)
_HEADERS = {
    "A2A-Version": "1.0",
    "Accept": "text/event-stream",
    "Cache-Control": "no-store",
    "Content-Type": "application/json",
}


class Http(httpx.AsyncClient):
    """It is aiohttp underneath, whose pool stays fast with many open streams."""

    def __init__(self, tls: ssl.SSLContext, **options: Any) -> None:
        self.tls = tls
        self._pool = AiohttpTransport(
            verify=tls, limits=httpx.Limits(max_connections=None, keepalive_expiry=4)
        )
        timeout = httpx.Timeout(_READ_SECONDS, connect=_CONNECT_SECONDS)
        super().__init__(transport=self._pool, timeout=timeout, **options)

    @property
    def session(self) -> aiohttp.ClientSession:
        if self.is_closed:
            raise A2AClientError("HTTP client is closed")
        self._pool.client = session = self._pool.get_client()
        return session


class JsonRpc(JsonRpcTransport):
    """For A2A 1.0. It raises what the SDK's would."""

    def __init__(self, http: Http, card: AgentCard, url: str) -> None:
        super().__init__(http, card, url, is_shared_httpx=True)
        self._http = http

    async def send_message_streaming(
        self, request: SendMessageRequest, *, context: ClientCallContext | None = None
    ) -> AsyncGenerator[StreamResponse]:
        call = {"jsonrpc": "2.0", "id": "1", "method": "SendStreamingMessage"}
        with map_aiohttp_exceptions():
            async with self._http.session.post(
                self.url,
                data=to_json(call | {"params": protojson.dump(request)}),
                headers=_HEADERS | ((context and context.service_parameters) or {}),
                allow_redirects=False,
                timeout=_PATIENCE,
                ssl=self._http.tls,
            ) as response:
                if not 200 <= response.status < 300:
                    sent, body = httpx.Request("POST", self.url), await response.read()
                    httpx.Response(response.status, content=body, request=sent).raise_for_status()
                if response.content_type != "text/event-stream":
                    yield self._read(await response.read())
                    return
                chunks: Any = SimpleNamespace(aiter_bytes=response.content.iter_any)
                async with aclosing(parse_sse_stream(chunks)) as events:
                    async for _, data in events:
                        if data:
                            yield self._read(data)

    def _read(self, data: str | bytes) -> StreamResponse:
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise A2AClientError("the reply is not JSON") from error
        if not isinstance(result := self._check_jsonrpc_response(reply)["result"], dict):
            raise A2AClientError("the result is not an object")
        return protojson.load(StreamResponse, result, lenient=True)
