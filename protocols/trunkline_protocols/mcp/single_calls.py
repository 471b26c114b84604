"""A tool call in a protocol before 2026-07-28, given straight to the SDK's handlers.

For each request the SDK's stateless transport builds a connection, with costly streams and tasks.
A call needs none of that, since `OpenCall` sends its progress and forms.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import modern_error_data, serve_one
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline_protocols.extension import Json


@dataclass
class _OneRequest:
    """The SDK's `DispatchContext`, for a request whose handler sends nothing through it."""

    request_id: types.RequestId
    message_metadata: ServerMessageMetadata
    transport: TransportContext
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)
    can_send_request: bool = False

    async def send_raw_request(self, method: str, params: Any, opts: Any = None) -> Json:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Any, opts: Any = None) -> None:
        pass

    async def progress(self, progress: float, total: Any = None, message: Any = None) -> None:
        pass


def single_call(server: Server[Any], request: Request, message: Json) -> ASGIApp | None:
    """What answers this call. None if anything about it is odd, and so for the SDK to judge."""
    version, call = request.headers.get(MCP_PROTOCOL_VERSION_HEADER, ""), None
    is_json = request.method == "POST" and request.headers.get("content-type") == "application/json"
    if version in HANDSHAKE_PROTOCOL_VERSIONS and is_json and all(check_accept_headers(request)):
        with suppress(ValidationError):
            call = types.JSONRPCRequest.model_validate(message)
    if call is None:
        return None

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        about = ServerMessageMetadata(request_context=Request(scope, receive))
        transport = TransportContext(kind="streamable-http", can_send_request=False)
        reply: types.JSONRPCResponse | types.JSONRPCError
        try:
            result = await serve_one(
                server,
                _OneRequest(call.id, about, transport),
                call.method,
                call.params,
                connection=Connection.from_envelope(version, None, None),
                lifespan_state={},
            )
            reply = types.JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result)
        except Exception as error:
            reply = types.JSONRPCError(jsonrpc="2.0", id=call.id, error=modern_error_data(error))
        written = reply.model_dump_json(by_alias=True, exclude_unset=True)
        await Response(written, media_type="application/json")(scope, receive, send)

    return answer
