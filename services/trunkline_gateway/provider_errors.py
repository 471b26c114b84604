"""Errors in OpenAI's or Anthropic's form, whichever layer of the gateway refused the request."""

import json
import re
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline_protocols.extension import Json

AS_IT_IS = "trunkline.error_as_it_is"
"""In a request's scope: its route has put the error in the provider's form itself."""
KIND_HEADER = "Trunkline-Error"

_PROVIDERS_PATH = re.compile(r"/models/|/v1/(?!message:|tasks\b|card\b|extendedAgentCard\b)")
"""The rest of `/v1` is A2A 0.3's."""
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_OPENAI_TYPES = _TYPES | {402: "insufficient_quota"}
_ANTHROPIC_TYPES = _TYPES | {
    402: "billing_error",
    404: "not_found_error",
    413: "request_too_large",
    504: "timeout_error",
}
_CODES = {
    "unauthenticated": "invalid_api_key",
    "limited": "rate_limit_exceeded",
    "not_found": "model_not_found",
}
_FOR_CHATS = "POST /v1/chat/completions and GET /v1/models"
_FOR_AGENTS = "POST /models/v1/chat/completions, responses, embeddings and messages"


def status_of(status: int, kind: str) -> int:
    """A budget's own status is 429, which SDKs and frameworks would retry."""
    return 402 if kind == "over_budget" else status


def openai_error(status: int, kind: str, message: str) -> Json:
    family = _OPENAI_TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    code = _CODES.get(kind, kind)
    return {"error": {"message": message, "type": family, "param": None, "code": code}}


def anthropic_error(status: int, kind: str, message: str) -> Json:
    family = _ANTHROPIC_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": family, "message": message}}


@dataclass(frozen=True)
class ProviderErrors:
    """ASGI middleware that rewrites each error response under a provider's paths."""

    _app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _PROVIDERS_PATH.match(scope["path"]):
            return await self._app(scope, receive, send)
        refusal: Message = {}

        async def sending(message: Message) -> None:
            is_refusal = message["type"] == "http.response.start" and message["status"] >= 400
            if is_refusal and AS_IT_IS not in scope:
                refusal.update(message)
            elif refusal:
                await _rewritten(scope["path"], refusal, message["body"])(scope, receive, send)
            else:
                await send(message)

        return await self._app(scope, receive, sending)


def _rewritten(path: str, start: Message, body: bytes) -> JSONResponse:
    status, headers = start["status"], Headers(scope=start)
    if headers.get("content-type") == "application/json":
        ours = json.loads(body)
        kind, message = ours["error"], ours["message"]
    elif status < 500:  # Starlette's own, for a path or a method that no route has
        served = _FOR_AGENTS if path.startswith("/models/") else _FOR_CHATS
        kind, message = "unknown_url", f"{HTTPStatus(status).phrase}: the gateway serves {served}"
    else:
        kind, message = "failed", "internal error; the gateway's log has the details"
    kept = {name: value for name, value in headers.items() if not name.startswith("content-")}
    form = anthropic_error if path.startswith("/models/") and "/messages" in path else openai_error
    return JSONResponse(form(status, kind, message), status, kept | {KIND_HEADER: kind})
