"""`/v1/chat/completions` and `/v1/models`, in OpenAI's formats."""

import json
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.server.web import read_body
from trunkline_gateway.callers import Caller
from trunkline_gateway.chat.chats import Chats
from trunkline_gateway.chat.history import History
from trunkline_gateway.chat.markers import new_turn_id
from trunkline_gateway.chat.request import ChatRequest
from trunkline_gateway.chat.side_requests import answer_aside
from trunkline_gateway.provider_errors import openai_error
from trunkline_gateway.routing.trainer import usable_skills
from trunkline_protocols.a2a.handler import while_connected
from trunkline_protocols.errors import NotFound, TrunklineError
from trunkline_protocols.extension import Json

ROUTER = "trunkline"
"""The model that is the front door. Any other is an agent's own."""
KEEP_ALIVE_SECONDS = 15
_NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
Pieces = AsyncGenerator[str, None]


def chat_routes(chats: Chats) -> list[Route]:
    async def complete(request: Request) -> Response:
        asked, headers = await read_body(request, ChatRequest), request.headers
        caller = _at_door(request.auth, asked.model)
        if (aside := answer_aside(asked)) is not None:
            completion, pieces = Completion(new_turn_id(), asked), _whole(aside)
        else:
            name = headers.get("trunkline-chat") or headers.get("x-openwebui-chat-id", "")
            history = History(asked.spoken, asked.model, name)
            is_retry = headers.get("x-stainless-retry-count", "0") != "0"  # from OpenAI's SDKs
            placed = await chats.take(caller, history, is_retry=is_retry)
            ids = {"task": placed.turn.task_id, "conversation": placed.turn.context_id}
            completion = Completion(placed.turn.id, asked, {"trunkline": ids})
            pieces = chats.reply(placed, streamed=bool(asked.stream))
        if asked.stream:
            return EventSourceResponse(completion.chunks(pieces), ping=KEEP_ALIVE_SECONDS, sep="\n")
        async with while_connected(request.receive), aclosing(pieces):
            return JSONResponse(completion.whole("".join([each async for each in pieces])))

    async def models(request: Request) -> Response:
        return JSONResponse({"object": "list", "data": [*map(_model, _usable(request.auth))]})

    async def model(request: Request) -> Response:
        _at_door(request.auth, name := request.path_params["name"])
        return JSONResponse(_model(name))

    return [
        Route("/v1/chat/completions", complete, methods=["POST"]),
        Route("/v1/models", models),
        Route("/v1/models/{name}", model),
    ]


def _usable(caller: Caller) -> list[str]:
    usable = usable_skills(caller.config, caller.principal)
    agents = {member.name for member, _ in usable if member.routable}  # which can be sent words
    return [ROUTER, *sorted(agents - {ROUTER})]


def _at_door(caller: Caller, model: str) -> Caller:
    if model == ROUTER:
        return caller
    if model not in _usable(caller):
        why = f"there is no model {model!r} that you may use; {ROUTER!r} routes to any agent"
        raise NotFound(f"{why}, and /v1/models lists the rest")
    return replace(caller, door=model)


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": ROUTER}


async def _whole(text: str) -> Pieces:
    yield text


@dataclass(frozen=True)
class Completion:
    """The envelope of one reply."""

    id: str
    asked: ChatRequest
    extra: Json = field(default_factory=dict)
    created: int = field(default_factory=lambda: int(time.time()))

    def whole(self, text: str) -> Json:
        message = {"role": "assistant", "content": text, "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        return self._object("chat.completion", [choice]) | {"usage": _NO_USAGE}

    async def chunks(self, pieces: Pieces) -> AsyncGenerator[str, None]:
        """The data of each server-sent event."""
        yield self._chunk({"role": "assistant", "content": ""})
        try:
            async with aclosing(pieces):
                async for piece in pieces:
                    if piece:
                        yield self._chunk({"content": piece})
        except TrunklineError as error:
            yield json.dumps(openai_error(error.wire.http_status, error.wire.kind, str(error)))
            return
        yield self._chunk({}, "stop")
        if self.asked.wants_usage:
            yield json.dumps(self._object("chat.completion.chunk", []) | {"usage": _NO_USAGE})
        yield "[DONE]"

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return json.dumps(self._object("chat.completion.chunk", [choice]))

    def _object(self, kind: str, choices: list[Json]) -> Json:
        about = {"id": f"chatcmpl-{self.id}", "created": self.created, "model": self.asked.model}
        return {"object": kind, **about, "choices": choices, **self.extra}
