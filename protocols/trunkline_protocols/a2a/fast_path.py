"""A well-formed message in JSON-RPC 1.0, which is most traffic, at less than the SDK's cost.

It reaches the same `Handler`. Every other request, and every malformed one, goes to the SDK.
"""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

from a2a.server.request_handlers.response_helpers import build_error_response
from a2a.utils.errors import A2AError
from google.protobuf.json_format import ParseError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline_protocols import a2a
from trunkline_protocols.a2a import Event, exact, protojson
from trunkline_protocols.a2a.handler import Handler, call_context
from trunkline_protocols.a2a.negotiation import version_of
from trunkline_protocols.a2a.replies import aside_if_heavy
from trunkline_protocols.asgi import replaying
from trunkline_protocols.extension import Json

_PING_SECONDS = 15
_KEYS = {"jsonrpc", "id", "method", "params"}
_PAYLOADS = {
    a2a.Task: "task",
    a2a.TaskStatusUpdateEvent: "statusUpdate",
    a2a.TaskArtifactUpdateEvent: "artifactUpdate",
}
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


class FastPath:
    """An ASGI app that answers `SendMessage` itself, and leaves the rest to the SDK's."""

    def __init__(self, handler: Handler, sdk: ASGIApp) -> None:
        self._handler = handler
        self._sdk = sdk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        body = await request.body()
        if not (version_of(request) == "1.0" and (read := _read(body))):
            return await self._sdk(scope, replaying(body, receive), send)
        id, streaming, params = read
        context = call_context(request.auth, "1.0", receive)
        try:
            if not streaming:
                reply = await _reply(id, await self._handler.on_message_send(params, context))
            else:
                async with aclosing(self._handler.on_message_send_stream(params, context)) as rest:
                    return await _stream(id, await anext(rest), rest, receive, send)
        except A2AError as error:
            reply = _error(id, error)
        return await Response(reply, media_type="application/json")(scope, receive, send)


def _read(body: bytes) -> tuple[str | int, bool, a2a.SendMessageRequest] | None:
    try:
        call = exact.loads(body)
        if (
            call.keys() == _KEYS
            and call["jsonrpc"] == "2.0"
            and call["method"] in ("SendMessage", "SendStreamingMessage")
            and (type(id := call["id"]) is int or id.isascii())
            and isinstance(call["params"], dict)
        ):
            params = protojson.load(a2a.SendMessageRequest, call["params"], lenient=True)
            return id, call["method"] != "SendMessage", params
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, ParseError):
        pass
    return None


async def _stream(
    id: str | int, first: Event, rest: AsyncGenerator[Event, None], receive: Receive, send: Send
) -> None:
    """Server-sent events, until the last or until the caller has gone."""

    async def write(chunk: bytes) -> None:
        await send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def write_all() -> None:
        await write(b"data: %b\r\n\r\n" % await _reply(id, first))
        try:
            async for event in rest:
                await write(b"data: %b\r\n\r\n" % await _reply(id, event))
        except A2AError as error:
            await write(b"event: error\r\ndata: %b\r\n\r\n" % _error(id, error))

    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
    writing = asyncio.create_task(write_all())
    leaving = asyncio.ensure_future(receive())
    leaving.add_done_callback(lambda _: writing.cancel())
    try:
        while not (await asyncio.wait([writing], timeout=_PING_SECONDS))[0]:
            await write(b": ping\r\n\r\n")  # or a proxy would take the connection for dead
    finally:
        leaving.cancel()
        if writing.cancel():
            await asyncio.wait([writing])
    if not writing.cancelled():
        writing.result()
        await send({"type": "http.response.body"})


async def _reply(id: str | int, event: Event) -> bytes:
    def written() -> bytes:
        result: Json = {_PAYLOADS[type(event)]: protojson.for_the_wire(event)}
        return exact.dumps({"result": result, "id": id, "jsonrpc": "2.0"})

    return await aside_if_heavy(event.ByteSize(), written)


def _error(id: str | int, error: A2AError) -> bytes:
    return json.dumps(build_error_response(id, error), ensure_ascii=False).encode(errors="replace")
