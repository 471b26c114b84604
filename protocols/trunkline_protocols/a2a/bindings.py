"""The calls that we make of an agent, in each binding and version of A2A."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any, Literal, Protocol
from urllib.parse import quote

import httpx
from a2a.compat.v0_3 import a2a_v0_3_pb2, conversions, proto_utils
from a2a.types import CancelTaskRequest, GetTaskRequest, SubscribeToTaskRequest
from google.protobuf.json_format import MessageToDict

from trunkline_protocols import a2a, errors
from trunkline_protocols.a2a import exact, failures, protojson, slips
from trunkline_protocols.a2a.replies import ReplyLimit, aside_if_heavy
from trunkline_protocols.a2a.slips import Reply, Unreadable
from trunkline_protocols.a2a.transport import EVENTS, Http, Outgoing
from trunkline_protocols.extension import Json
from trunkline_protocols.pem import Pem

Operation = Literal["send", "stream", "get", "cancel", "subscribe"]
Request = a2a.SendMessageRequest | GetTaskRequest | CancelTaskRequest | SubscribeToTaskRequest

_METHODS: dict[Operation, tuple[str, str]] = {
    "send": ("SendMessage", "message/send"),
    "stream": ("SendStreamingMessage", "message/stream"),
    "get": ("GetTask", "tasks/get"),
    "cancel": ("CancelTask", "tasks/cancel"),
    "subscribe": ("SubscribeToTask", "tasks/resubscribe"),
}
"""In JSON-RPC 1.0 and 0.3."""
_STREAMING = ("stream", "subscribe")
_EXTENSIONS = "A2A-Extensions"


@dataclass
class Call:
    """One request to an agent, and the bounds on its reply."""

    operation: Operation
    request: Request
    headers: Mapping[str, str]
    limit: ReplyLimit
    silence: float | None
    """For how many seconds the agent may send nothing."""
    activated: list[str] = field(default_factory=list)
    """The reply's headers that name the extensions in use, once they have come."""


class Binding(Protocol):
    """A way to reach an agent."""

    def replies(self, call: Call) -> AsyncGenerator[Reply, None]: ...

    async def close(self) -> None: ...


class OverHttp:
    """JSON-RPC or HTTP+JSON. The SDK's clients refuse a slip, and stop at a stream's message."""

    def __init__(self, http: Http, peer: str, interface: a2a.AgentInterface) -> None:
        self._http = http
        self._peer = peer
        self._url = interface.url
        self._tenant = interface.tenant
        self._rest = interface.protocol_binding != "JSONRPC"
        self._legacy = is_legacy(interface)

    async def close(self) -> None:
        """The HTTP client is shared, and stays open."""

    async def replies(self, call: Call) -> AsyncGenerator[Reply, None]:
        outgoing = self._outgoing(call)
        try:
            async with self._http.exchange(outgoing, call.limit, call.silence) as response:
                for name in _EXTENSIONS, f"X-{_EXTENSIONS}":
                    call.activated += response.headers.getall(name, ())
                async with aclosing(response.documents()) as documents:
                    async for text in documents:
                        read = partial(self._read, text, streamed=response.streams)
                        if reply := await aside_if_heavy(len(text), read):
                            yield reply
        except httpx.HTTPStatusError as error:
            raise failures.refusal(self._peer, error.response, rest=self._rest) from None

    def _outgoing(self, call: Call) -> Outgoing:
        headers = {
            "Accept": EVENTS if call.operation in _STREAMING else "application/json",
            "Content-Type": "application/json",
            **call.headers,
            "A2A-Version": "0.3" if self._legacy else "1.0",
        }
        if self._legacy and _EXTENSIONS in headers:
            headers[f"X-{_EXTENSIONS}"] = headers[_EXTENSIONS]
        params = self._params(call.request)
        if not self._rest:
            method = _METHODS[call.operation][self._legacy]
            body = {"jsonrpc": "2.0", "id": "1", "method": method, "params": params}
            return Outgoing("POST", self._url, headers, exact.dumps(body))
        if isinstance(call.request, a2a.SendMessageRequest):
            url = self._beneath(f"message:{call.operation}")
            return Outgoing("POST", url, headers, exact.dumps(params))
        task = f"tasks/{quote(call.request.id, safe='')}"
        if call.operation == "get":
            brief = "historyLength=0" if "historyLength" in params else ""
            return Outgoing("GET", self._beneath(task, brief), headers, None)
        return Outgoing("POST", self._beneath(f"{task}:{call.operation}"), headers, b"{}")

    def _beneath(self, path: str, more_query: str = "") -> str:
        base, _, query = self._url.partition("?")
        query = "&".join(filter(None, (query, more_query)))
        prefix = "v1" if self._legacy else quote(self._tenant, safe="")
        return "/".join(filter(None, (base.rstrip("/"), prefix, path))) + (query and f"?{query}")

    def _params(self, request: Request) -> Json:
        if not (self._legacy and isinstance(request, a2a.SendMessageRequest)):
            params: Json = protojson.for_the_wire(request)
            return params | {"tenant": self._tenant} if self._tenant else params
        older = conversions.to_compat_send_message_request(request, request_id=0).params
        if not self._rest:
            return older.model_dump(by_alias=True, exclude_none=True, mode="json")
        convert = proto_utils.ToProto
        sent = a2a_v0_3_pb2.SendMessageRequest(
            request=convert.message(older.message),
            configuration=convert.message_send_configuration(older.configuration),
            metadata=convert.metadata(older.metadata),
        )
        return MessageToDict(sent)

    def _read(self, text: str | bytes, *, streamed: bool) -> Reply | None:
        document = exact.loads(text)
        if isinstance(document, dict):
            if error := document.get("error"):
                failure = failures.error_in(self._peer, error)
                # Once an agent has begun to stream, no error says that it did nothing.
                is_late = streamed and isinstance(failure, failures.Unsupported)
                raise errors.Failed(str(failure)) if is_late else failure
            document = document.get("result", document)
        reply = slips.read(document, boxed=self._rest and self._legacy)
        if reply is None and not streamed:
            raise Unreadable("neither a task nor a message")
        return reply


class OverGrpc:
    """The SDK's transports. gRPC fixes a channel's largest reply, so each limit has its own."""

    def __init__(self, peer: str, interface: a2a.AgentInterface, pem: Pem | None) -> None:
        binding = failures.grpc_binding(f"{peer}, which offers only gRPC,")
        self._channel = partial(binding.channel, interface.url, pem)
        self._tenant = interface.tenant
        self._transports: dict[int, Any] = {}
        if is_legacy(interface):
            self._transport = import_module("a2a.compat.v0_3.grpc_transport").CompatGrpcTransport
        else:
            self._transport = import_module("a2a.client.transports.grpc").GrpcTransport

    async def close(self) -> None:
        while self._transports:
            await self._transports.popitem()[1].close()

    async def replies(self, call: Call) -> AsyncGenerator[Reply, None]:
        from a2a.client import ClientCallContext

        if (transport := self._transports.get(call.limit.bytes)) is None:
            transport = self._transport(self._channel(replace(call.limit, echo=0)), None)
            self._transports[call.limit.bytes] = transport
        streams = call.operation in _STREAMING
        context = ClientCallContext(
            service_parameters=dict(call.headers), timeout=None if streams else call.silence
        )
        method = {
            "send": transport.send_message,
            "stream": transport.send_message_streaming,
            "get": transport.get_task,
            "cancel": transport.cancel_task,
            "subscribe": transport.subscribe,
        }[call.operation]
        call.request.tenant = self._tenant
        if not streams:
            yield _payload(await method(call.request, context=context))
            return
        async with aclosing(method(call.request, context=context)) as responses:
            async for response in responses:
                yield _payload(response)


def _payload(response: Any) -> Reply:
    if isinstance(response, a2a.Task):
        return response
    if (which := response.WhichOneof("payload")) is None:
        raise Unreadable("neither a task nor a message")
    reply: Reply = getattr(response, which)
    return reply


def is_legacy(interface: a2a.AgentInterface) -> bool:
    return interface.protocol_version.startswith("0.")


def bindings_of(http: Http, peer: str, card: a2a.AgentCard, pem: Pem | None) -> list[Binding]:
    """The best that the card offers, and then the same in the other version: cards can be wrong."""
    for name in "JSONRPC", "HTTP+JSON", "GRPC":
        if offered := [each for each in card.supported_interfaces if each.protocol_binding == name]:
            best = min(offered, key=is_legacy)
            if name == "GRPC":
                return [OverGrpc(peer, best, pem)]
            version = "1.0" if is_legacy(best) else "0.3"
            other = a2a.AgentInterface(
                url=best.url, protocol_binding=name, protocol_version=version
            )
            return [OverHttp(http, peer, best), OverHttp(http, peer, other)]
    raise errors.Invalid(f"{peer}'s card offers no binding of A2A 1.0 or 0.3")
