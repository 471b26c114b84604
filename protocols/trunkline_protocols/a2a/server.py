"""A2A over HTTP: JSON-RPC and HTTP+JSON, each in versions 1.0 and 0.3, at one URL."""

import base64
import hashlib
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from a2a.compat.v0_3.a2a_v0_3_pb2 import SendMessageRequest
from a2a.server.context import ServerCallContext
from a2a.server.routes.common import ServerCallContextBuilder
from a2a.server.routes.jsonrpc_routes import create_jsonrpc_routes
from a2a.server.routes.rest_routes import create_rest_routes
from a2a.utils.proto_utils import parse_lenient
from google.protobuf.json_format import ParseError
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, request_response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline_protocols.a2a import exact
from trunkline_protocols.a2a.fast_path import FastPath
from trunkline_protocols.a2a.handler import TURNED_AWAY, Handler, call_context
from trunkline_protocols.a2a.negotiation import Activation, version_of
from trunkline_protocols.a2a.replies import aside_if_heavy
from trunkline_protocols.asgi import error_response, replaying
from trunkline_protocols.errors import Invalid, Limited
from trunkline_protocols.extension import Json

Endpoint = Callable[[Request], Awaitable[Response]]
_EVENT_DATA = re.compile(rb"(?<=^data: )[^\r\n]+", re.MULTILINE)


def routes(handler: Handler, prefix: str = "") -> list[BaseRoute]:
    found: list[Route] = []
    for path in filter(None, (prefix, f"{prefix}/")):
        found += create_jsonrpc_routes(handler, path, _Context(), enable_v0_3_compat=True)
    for route in found:
        route.app = FastPath(handler, _with_exact_numbers(route.app))
    rest = create_rest_routes(handler, _Context(), enable_v0_3_compat=True, path_prefix=prefix)
    # The SDK also mounts them under `/{tenant}`, which would hide every route after these.
    for route in (each for each in rest if isinstance(each, Route)):
        if route.path.startswith(f"{prefix}/v1/message:"):
            route.app = request_response(_checking_files(route.endpoint))
        route.app = _with_exact_numbers(route.app)
        found.append(route)
    for route in found:
        route.app = _turning_away(_echoing_extensions(route.app))
    return [*found]


def _with_exact_numbers(sdk: ASGIApp) -> ASGIApp:
    """The SDK reads and writes JSON itself, so it is given marked JSON, and gives that back.

    The headers wait for the first of the body, since a stream of 0.3 would begin before its call.
    """

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        start: Message = {}

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                return start.update(message)
            is_whole = bool(start) and "content-length" in Headers(scope=start)
            if body := message.get("body"):
                rewrite = exact.outgoing if is_whole else _outgoing_event
                message["body"] = body = await aside_if_heavy(len(body), partial(rewrite, body))
                if is_whole:
                    MutableHeaders(scope=start)["content-length"] = str(len(body))
            if start:
                await send(dict(start))
                start.clear()
            return await send(message)

        body = exact.incoming(await Request(scope, receive).body())
        await sdk(scope, replaying(body, receive), sending)

    return wrapped


def _outgoing_event(event: bytes) -> bytes:
    """The SDK sends each event whole, with its JSON on one line."""
    return _EVENT_DATA.sub(lambda data: exact.outgoing(data[0]), event)


def _echoing_extensions(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                echo = [(name.encode(), value.encode()) for name, value in activation.headers]
                message = {**message, "headers": [*message["headers"], *echo]}
            await send(message)

        request = HTTPConnection(scope)
        legacy = not version_of(request).startswith("1")
        activation = Activation.begin(request.headers, legacy=legacy)
        await app(scope, receive, sending if activation.asked else send)

    return wrapped


def _turning_away(app: ASGIApp) -> ASGIApp:
    """JSON-RPC would say "busy" with HTTP 200, which no balancer or retrying client can see."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        replaced = False

        async def sending(message: Message) -> None:
            nonlocal replaced
            if message["type"] == "http.response.start" and refusals:
                replaced = True
                await error_response(refusals[0])(scope, receive, send)
            elif not replaced:
                await send(message)

        refusals: list[Limited] = []
        TURNED_AWAY.set(refusals)
        await app(scope, receive, sending)

    return wrapped


def card_response(request: Request, card: Json) -> Response:
    """It may be kept for a few seconds, and after that checked by its tag."""
    response = JSONResponse(card)
    tag = f'"{hashlib.sha256(response.body).hexdigest()[:32]}"'
    headers = {"ETag": tag, "Cache-Control": "max-age=10"}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    response.headers.update(headers)
    return response


class _Context(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        return call_context(request.auth, version_of(request), request.receive)


def check_files(request: object) -> None:
    """The SDKs disagree on what 0.3 puts in `file_with_bytes`, and ours would garble raw bytes."""
    if isinstance(request, SendMessageRequest):
        try:
            for part in request.request.content:
                base64.b64decode(part.file.file_with_bytes, validate=True)
        except ValueError:
            raise Invalid(
                "in A2A 0.3 over this binding, a file's bytes must be base64 text; "
                "send raw bytes in 1.0 or over JSON-RPC"
            ) from None


def _checking_files(endpoint: Endpoint) -> Endpoint:
    """For an HTTP+JSON route that takes a message."""

    async def checked(request: Request) -> Response:
        sent = SendMessageRequest()
        with suppress(ParseError):  # the endpoint says what is wrong
            parse_lenient(await request.body(), sent)
        try:
            check_files(sent)
        except Invalid as error:
            return error_response(error)
        return await endpoint(request)

    return checked
