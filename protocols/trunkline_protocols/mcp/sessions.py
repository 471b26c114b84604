"""A toolbox as an MCP server over HTTP, on any number of replicas with nothing sticky.

Before protocol 2026-07-28 a client has a session. No replica stores it: its id says all that there
is to know. A cancel or a form's answer is a request of its own, which may reach another replica
than the call that it is about, so replicas pass each other notices.
"""

import asyncio
import json
import re
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic

from mcp import types
from mcp.server.streamable_http import LAST_EVENT_ID_HEADER, MCP_SESSION_ID_HEADER
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.asgi import replaying
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import Json, Value
from trunkline_protocols.mcp import Caller, Ending, Exchange, Toolbox, Wait
from trunkline_protocols.mcp.open_calls import Bookmark, OpenCall, Session, state_in
from trunkline_protocols.mcp.single_calls import single_call
from trunkline_protocols.mcp.toolbox import filled_form, toolbox_server

_TIMED_OUT = re.compile(r"timed? ?-?out|deadline", re.IGNORECASE)
"""In the reason that a client gives for a cancel."""
_WITH_LINKS = "00000000"
"""Begins the id of a session that takes URLs. Replicas of release 0.1 accept that id too."""
_LONGEST_REFUSAL = 1000
"""In characters. PostgreSQL's notices hold 8,000 bytes."""


class _Notice(Value):
    """Word that a call is to stop waiting, for the replica that has it."""

    about: str
    """The `_key` of the call's request, or of its form's."""
    ending: Ending
    refusal: tuple[str, str] | None = None


class ToolboxApp(Generic[Caller]):
    """The ASGI app. Serve it behind a credential check and a limit on bodies."""

    def __init__(
        self,
        toolbox: Toolbox[Caller],
        holder_of: Callable[[Caller], str],
        tell_others: Callable[[str], Awaitable[None]],
        **about: Any,
    ) -> None:
        """A session answers only its holder. The other replicas must `hear` what they are told."""
        self._toolbox = toolbox
        self._holder_of = holder_of
        self._tell_others = tell_others
        self._calls: dict[str, set[OpenCall]] = {}
        """By the id of their session, or ""."""
        self._stopping = False
        self._sdk = StreamableHTTPSessionManager(
            toolbox_server(toolbox, **about),
            json_response=True,
            stateless=True,
            max_request_body_size=sys.maxsize,
        )

    @asynccontextmanager
    async def running(self, stopping: asyncio.Event) -> AsyncIterator[ASGIApp]:
        """Once `stopping` is set, each call is answered with how far it has got."""
        async with self._sdk.run():
            stopper = asyncio.create_task(self._stop_waiting(stopping))
            try:
                yield self
            finally:
                stopper.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        message = _parsed(body := await request.body())
        version, session = request.headers.get(MCP_PROTOCOL_VERSION_HEADER), None
        if version is None or version in HANDSHAKE_PROTOCOL_VERSIONS:
            holder = self._holder_of(request.auth)
            if message.get("method") == "initialize":
                send = _naming(_new_session(holder, message), send)
            elif (given := request.headers.get(MCP_SESSION_ID_HEADER)) is not None:
                if (session := _session_of(holder, given)) is None:
                    return await _error(404, "Session not found")(scope, receive, send)
                if response := await self._within(session, request.auth, message):
                    return await response(scope, receive, send)
            elif "method" in message:
                return await _error(400, "Missing session ID")(scope, receive, send)
        resumed = Bookmark.read(request.headers.get(LAST_EVENT_ID_HEADER, "")) if session else None
        if resumed:
            scope, message = _call_again(scope, resumed)
            body = json.dumps(message).encode()
        if message.get("method") != "tools/call":
            return await self._sdk.handle_request(scope, replaying(body, receive), send)
        call = OpenCall(request, body, message, session, resumed)
        async with self._holding(call):
            return await call.serve(single_call(self._sdk, request, message), scope, receive, send)

    def hear(self, text: str) -> bool:
        """Whether the call that this notice is about is here."""
        session_id, _, rest = text.partition(" ")
        notice = _Notice.model_validate_json(rest)
        for call in self._calls.get(session_id, ()):
            if notice.about == _key(call.form_id if notice.ending == "dismissed" else call.id):
                call.refusal, call.is_given_up = notice.refusal, notice.ending != "dismissed"
                call.wait.end(notice.ending)
                return True
        return False

    async def _within(self, session: Session, caller: Caller, message: Json) -> Response | None:
        """The response to a cancel or to a form's answer. Anything else is the SDK's to answer."""
        if message.get("method") == "notifications/cancelled":
            params = message.get("params")
            if isinstance(params, dict):
                timed_out = _TIMED_OUT.search(str(params.get("reason")))
                ending: Ending = "no time" if timed_out else "withdrawn"
                await self._tell(
                    session, _Notice(about=_key(params.get("requestId")), ending=ending)
                )
            return Response(status_code=202)
        if "method" not in message and isinstance(form_id := message.get("id"), str):
            return await self._take(session, caller, form_id, message.get("result"))
        return None

    async def _take(self, session: Session, caller: Caller, form_id: str, sent: object) -> Response:
        """It is applied here, so it counts even if its call has returned, or lost its replica."""
        try:
            answer = types.ElicitResult.model_validate(sent)
        except ValidationError:  # a form that could not be shown is as good as dismissed
            answer = types.ElicitResult(action="cancel")
        exchange = Exchange(caller, session.shows_forms, Wait(0), shows_links=session.shows_links)
        refusal = None
        try:
            taken = await self._toolbox.take(exchange, filled_form(state_in(form_id), answer))
        except TrunklineError as error:
            taken, refusal = False, (str(error)[:_LONGEST_REFUSAL], error.wire.kind)
        if not taken:
            notice = _Notice(about=_key(form_id), ending="dismissed", refusal=refusal)
            await self._tell(session, notice)
        return _error(400, refusal[0]) if refusal else Response(status_code=202)

    async def _tell(self, session: Session, notice: _Notice) -> None:
        if not self.hear(text := f"{session.id} {notice.model_dump_json()}"):
            await self._tell_others(text)

    @asynccontextmanager
    async def _holding(self, call: OpenCall) -> AsyncIterator[None]:
        session_id = call.session.id if call.session else ""
        (calls := self._calls.setdefault(session_id, set())).add(call)
        if self._stopping:
            call.wait.end("no time")
        try:
            yield
        finally:
            calls.remove(call)
            if not calls:
                del self._calls[session_id]

    async def _stop_waiting(self, stopping: asyncio.Event) -> None:
        await stopping.wait()
        self._stopping = True
        for calls in self._calls.values():
            for call in calls:
                call.wait.end("no time")


def _new_session(holder: str, initialize: Json) -> Session:
    shows_forms, nonce = False, secrets.token_hex(16)
    with suppress(ValidationError):  # which the SDK will report
        params = types.InitializeRequestParams.model_validate(initialize.get("params"))
        modes = params.capabilities.elicitation
        shows_forms = modes is not None and (modes.form is not None or modes.url is None)
        if modes is not None and modes.url is not None:
            nonce = _WITH_LINKS + nonce[len(_WITH_LINKS) :]
    return _session(holder, nonce, shows_forms)


def _session(holder: str, nonce: str, shows_forms: bool) -> Session:
    """Its id is not signed: a caller who makes one up claims only what `initialize` lets them."""
    said = f"{nonce}.{'forms' if shows_forms else 'plain'}"
    return Session(f"{said}.{derived_id(holder, said)}", shows_forms, nonce.startswith(_WITH_LINKS))


def _session_of(holder: str, session_id: str) -> Session | None:
    match = re.fullmatch(r"([\da-f]{32})\.(forms|plain)\..+", session_id)
    session = match and _session(holder, match[1], match[2] == "forms")
    return session if session and session.id == session_id else None


def _naming(session: Session, send: Send) -> Send:
    async def named(event: Message) -> None:
        if event["type"] == "http.response.start" and event["status"] == 200:
            MutableHeaders(scope=event)[MCP_SESSION_ID_HEADER] = session.id
        await send(event)

    return named


def _call_again(scope: Scope, resumed: Bookmark) -> tuple[Scope, Json]:
    """A GET that resumes a stream, as the call that the stream was for."""
    scope = {**scope, "method": "POST"}
    accept = "application/json, text/event-stream"
    MutableHeaders(scope=scope).update({"content-type": "application/json", "accept": accept})
    call = {"id": resumed.request_id, "method": "tools/call", "params": {"name": resumed.tool}}
    return scope, {"jsonrpc": "2.0"} | call


def _key(request_id: object) -> str:
    """A client's id may be of any length."""
    return derived_id(str(request_id))


def _parsed(body: bytes) -> Json:
    with suppress(ValueError):  # which the SDK will report
        if isinstance(message := from_json(body), dict):
            return message
    return {}


def _error(status: int, text: str) -> Response:
    error = {"code": types.INVALID_REQUEST, "message": text}
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, status)
