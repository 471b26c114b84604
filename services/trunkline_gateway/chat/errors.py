"""Errors in OpenAI's form, whichever layer of the gateway refused the request."""

import json
import re
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline_protocols.extension import Json

_OPENAI_PATH = re.compile(r"/v1/(?!message:|tasks\b|card\b|extendedAgentCard\b)")
"""The rest of `/v1` is A2A 0.3's."""
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {
    "unauthenticated": "invalid_api_key",
    "limited": "rate_limit_exceeded",
    "not_found": "model_not_found",
}
_SERVED = "the gateway serves POST /v1/chat/completions and GET /v1/models"


def error_body(status: int, kind: str, message: str) -> Json:
    family = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    code = _CODES.get(kind, kind)
    return {"error": {"message": message, "type": family, "param": None, "code": code}}


@dataclass(frozen=True)
class OpenAIErrors:
    """ASGI middleware that rewrites each error response under OpenAI's paths."""

    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _OPENAI_PATH.match(scope["path"]):
            return await self._app(scope, receive, send)
        refusal: Message = {}

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] >= 400:
                refusal.update(message)
            elif refusal:
                await _rewritten(refusal, message["body"])(scope, receive, send)
            else:
                await send(message)

        return await self._app(scope, receive, sending)


def _rewritten(start: Message, body: bytes) -> JSONResponse:
    status, headers = start["status"], Headers(scope=start)
    if headers.get("content-type") == "application/json":
        ours = json.loads(body)
        kind, message = ours["error"], ours["message"]
    elif status < 500:  # Starlette's own, for a path or a method that no route has
        kind, message = "unknown_url", f"{HTTPStatus(status).phrase}: {_SERVED}"
    else:
        kind, message = "failed", "internal error; the gateway's log has the details"
    kept = {name: value for name, value in headers.items() if not name.startswith("content-")}
    return JSONResponse(error_body(status, kind, message), status, kept)
