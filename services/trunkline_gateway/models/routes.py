"""`/models/v1`, where any provider's SDK can call the fleet file's models."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from trunkline_gateway.models.broker import Broker, models_of
from trunkline_gateway.models.formats import CHAT, FORMATS, Format
from trunkline_gateway.models.outlet import Outlet, Outlets
from trunkline_gateway.models.provider import TO_THE_PROVIDER, NoReply, Reply
from trunkline_gateway.models.request import ModelRequest, as_json
from trunkline_gateway.provider_errors import (
    AS_IT_IS,
    KIND_HEADER,
    anthropic_error,
    openai_error,
    status_of,
)
from trunkline_protocols.a2a.replies import aside_if_heavy
from trunkline_protocols.errors import Limited, TrunklineError

STEP_HEADER = "Trunkline-Step"
_NO_RETRY = {"x-should-retry": "false"}


def model_routes(broker: Broker, outlets: Outlets) -> list[Route]:
    calls = [
        Route(f"/models/v1/{each.path}", _Call(broker, outlets, each), methods=["POST"])
        for each in FORMATS
    ]
    return [*calls, Route("/models/v1/models", _list_models)]


async def _list_models(request: Request) -> Response:
    listed = [
        {"id": name, "object": "model", "created": 0, "owned_by": "trunkline"}
        | {"provider": model.provider, "name": model.name}
        for name, model in models_of(request.auth).items()
    ]
    return JSONResponse({"object": "list", "data": listed, "has_more": False})


@dataclass(frozen=True)
class _Call:
    """Plain ASGI, since a call must go on to be settled after its caller has gone."""

    _broker: Broker
    _outlets: Outlets
    _format: Format

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        http = Request(scope, receive)
        models_of(caller := http.auth)  # before a stranger's body is parsed
        body, step = await http.body(), http.headers.get(STEP_HEADER, "")
        request = await aside_if_heavy(
            len(body), lambda: ModelRequest.read(self._format, body, step)
        )
        headers = {
            name: ",".join(values)
            for name in TO_THE_PROVIDER
            if (values := http.headers.getlist(name))
        }
        with self._outlets.opened(scope, receive, send) as outlet:
            try:
                if not caller.parent:  # a task that another replica has still needs its calls
                    self._outlets.check_open()
                rest = await self._broker.call(caller, request, headers, outlet)
            except NoReply as failure:
                rest = failure.theirs or self._ours(failure.error, outlet)
            except TrunklineError as refusal:
                rest = self._ours(refusal, outlet)
            scope[AS_IT_IS] = True
            if not outlet.begun:
                await outlet.begin(rest.status, _headers_of(rest))
            await outlet.end(rest.body)

    def _ours(self, error: TrunklineError, outlet: Outlet) -> Reply:
        """The gateway's own error: as a response or, in mid-stream, as the last event."""
        form = anthropic_error if self._format.provider == "anthropic" else openai_error
        status, kind = status_of(error.wire.http_status, error.wire.kind), error.wire.kind
        body = form(status, kind, str(error))
        if not outlet.begun:
            again = {"retry-after": str(error.retry_seconds)} if isinstance(error, Limited) else {}
            headers = {"content-type": "application/json", KIND_HEADER: kind} | again
            return Reply(status, headers, as_json(body))
        if self._format is CHAT:
            return Reply(status, {}, b"data: %s\n\n" % as_json(body))
        flat = (
            {}
            if "type" in body
            else {key: body["error"][key] for key in ("code", "message", "param")}
        )
        return Reply(
            status, {}, b"event: error\ndata: %s\n\n" % as_json({"type": "error"} | flat | body)
        )


def _headers_of(reply: Reply) -> dict[str, str]:
    """The gateway has tried again already, so an SDK should only if the provider has said when."""
    is_final = reply.status >= 400 and not reply.headers.keys() & {"retry-after", "retry-after-ms"}
    return (
        reply.headers | {"content-length": str(len(reply.body))} | (_NO_RETRY if is_final else {})
    )
