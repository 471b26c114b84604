"""A well-formed tool call, given straight to the SDK's handlers.

The SDK's transport reads each request again, and before 2026-07-28 builds streams and tasks for it.
A call needs none of that, since `OpenCall` sends its progress and forms.
"""

from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import modern_error_data, serve_one
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared import inbound
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline_protocols.extension import Json

_TRANSPORT = TransportContext(kind="streamable-http", can_send_request=False)


@dataclass
class _OneRequest:
    """The SDK's `DispatchContext`, for a request whose handler sends nothing through it."""

    request_id: types.RequestId
    message_metadata: ServerMessageMetadata
    transport: TransportContext = _TRANSPORT
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)
    can_send_request: bool = False

    async def send_raw_request(self, method: str, params: Any, opts: Any = None) -> Json:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: Any, opts: Any = None) -> None:
        pass

    async def progress(self, progress: float, total: Any = None, message: Any = None) -> None:
        pass


def single_call(sdk: StreamableHTTPSessionManager, request: Request, message: Json) -> ASGIApp:
    """What answers this call. If anything about it is odd, that is the SDK's own transport."""
    try:
        call = types.JSONRPCRequest.model_validate(message)
    except ValidationError:
        return sdk.handle_request
    if (connection := _connection(sdk.app, request, message)) is None:
        return sdk.handle_request

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        about = ServerMessageMetadata(request_context=Request(scope, receive))
        context = _OneRequest(call.id, about)
        reply: types.JSONRPCResponse | types.JSONRPCError
        try:
            result = await serve_one(
                sdk.app, context, call.method, call.params, connection=connection, lifespan_state={}
            )
            reply = types.JSONRPCResponse(jsonrpc="2.0", id=call.id, result=result)
        except ValidationError:  # of its parameters, so nothing has been run
            return await sdk.handle_request(scope, receive, send)
        except Exception as error:
            reply = types.JSONRPCError(jsonrpc="2.0", id=call.id, error=modern_error_data(error))
        written = reply.model_dump_json(by_alias=True, exclude_unset=True)
        return await Response(written, media_type="application/json")(scope, receive, send)

    return answer


def _connection(server: Server[Any], request: Request, message: Json) -> Connection | None:
    """None unless the request passes each check that the SDK's transport would make."""
    headers = dict(request.headers.items())
    is_json = request.method == "POST" and headers.get("content-type") == "application/json"
    has_repeats = len(headers) < len(request.headers)
    if has_repeats or not (is_json and all(check_accept_headers(request))):
        return None
    if (version := headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER)) in HANDSHAKE_PROTOCOL_VERSIONS:
        return Connection.from_envelope(version, None, None)
    route = inbound.classify_inbound_request(message, headers=headers)
    if isinstance(route, inbound.InboundLadderRejection):
        return None
    name, arguments = message["params"].get("name"), message["params"].get("arguments") or {}
    if not (isinstance(name, str) and isinstance(arguments, dict) and server.get_tool_input_schema):
        return None
    if (schema := server.get_tool_input_schema(name)) is None:
        return None
    names_headers = b"x-mcp-header" in to_json(schema)  # far quicker than the SDK's walk of it
    if names_headers and inbound.validate_mcp_param_headers(schema, arguments, headers):
        return None
    return Connection.from_envelope(
        route.protocol_version, route.client_info, route.client_capabilities
    )
