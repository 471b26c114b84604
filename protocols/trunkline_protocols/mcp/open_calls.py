"""A tool call while its HTTP request is open: its response, and what can end its wait.

The SDK gives each call one JSON response. That becomes a stream of events only if there is
progress or a form to send first, since the Python client refuses an event of over 1 MiB.
"""

import asyncio
import base64
import json
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from mcp.server.streamable_http import check_accept_headers
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from pydantic import TypeAdapter
from pydantic_core import to_json
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trunkline_protocols.a2a import exact
from trunkline_protocols.asgi import replaying
from trunkline_protocols.extension import Json
from trunkline_protocols.mcp import WAIT_SECONDS, Exchange, Form, Progress, Wait

OPEN_CALL = "trunkline.open_call"
"""The key of an `OpenCall` in its request's scope."""
_PYTHON_WAIT_SECONDS = 290
"""The Python client has no timeout of its own, and frameworks that give it one choose 300."""
_KEEP_ALIVE_SECONDS = 15
_CLOSING_SECONDS = 2
_JSON, _EVENTS = b"application/json", b"text/event-stream"


@dataclass(frozen=True)
class Session:
    """What a client of a protocol before 2026-07-28 said of itself when it connected."""

    id: str
    shows_forms: bool
    shows_links: bool


class Bookmark(NamedTuple):
    """An event's id, with which any replica can go on with a call whose stream broke.

    The client could have written it, so it carries no authority.
    """

    request_id: int | str
    tool: str
    state: str
    until: float

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(json.dumps(self).encode()).decode()

    @classmethod
    def read(cls, event_id: str) -> Self | None:
        with suppress(ValueError):
            if written := base64.urlsafe_b64decode(event_id):
                return TypeAdapter(cls).validate_json(written)
        return None


def state_in(form_id: str) -> str:
    return form_id.partition(" ")[2]


class OpenCall:
    """A `tools/call` request that has not been answered yet."""

    def __init__(
        self,
        request: Request,
        body: bytes,
        message: Json,
        session: Session | None,
        resumed: Bookmark | None,
    ) -> None:
        self.id, self.session, self.resumed = message.get("id"), session, resumed
        self._body = body
        is_python = request.headers.get("user-agent", "").startswith("python-httpx2/")
        seconds: float = _PYTHON_WAIT_SECONDS if is_python else WAIT_SECONDS
        if resumed:
            seconds = min(seconds, resumed.until - time.time())
        self.wait, self._until = Wait(seconds), time.time() + seconds
        self.exchange: Exchange[Any] | None = None
        self.form_id = ""
        """Of the last form that was shown."""
        self.is_given_up = False
        """Its client has sent a cancel."""
        self.refusal: tuple[str, str] | None = None
        """Why that form's answer was not taken: the words, and the kind of error."""
        _, takes_events = check_accept_headers(request)
        self.shows_forms = bool(takes_events and session and session.shows_forms)
        self.shows_links = bool(takes_events and session and session.shows_links)
        self._reported: float | None = None
        self._progress_token = _progress_token(message) if takes_events else None
        self._takes_empty_events = request.headers.get(MCP_PROTOCOL_VERSION_HEADER) == "2025-11-25"
        self._is_python, self._media_type = is_python, b""
        self._start: Message | None = None
        """Of the SDK's response, once the call is over."""
        self._stand_in, self._data = {secrets.token_hex(16): 0}, ""
        self._writing = asyncio.Lock()

    @property
    def wants_progress(self) -> bool:
        return self._progress_token is not None

    def arguments(self) -> Json:
        """Read again, since the SDK's parser rounds numbers."""
        message = exact.loads(b'{"data":' + self._body + b"}")["data"]
        return message["params"].get("arguments") or {}

    def stand_in_for(self, data: str) -> Json:
        """A value for the SDK to write, in whose place the response will have this JSON text."""
        self._data = data
        return self._stand_in

    async def serve(self, sdk: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        if self.resumed:
            await self._write(_EVENTS, self._empty_event())  # so that it can be resumed again
        chores = [asyncio.create_task(self._watch(receive))]
        later = asyncio.get_running_loop().call_later(
            _KEEP_ALIVE_SECONDS, lambda: chores.append(asyncio.create_task(self._keep_alive()))
        )
        try:
            await sdk({**scope, OPEN_CALL: self}, replaying(self._body, receive), self._respond)
        finally:
            later.cancel()
            for chore in chores:
                chore.cancel()

    async def report(self, progress: Progress) -> None:
        """MCP wants each amount to be more than the last."""
        last = self._reported
        amount = (last or 0) + 1 if progress.amount is None else progress.amount
        if self._progress_token is None or (last is not None and amount <= last):
            return
        self._reported = amount
        given = {"progress": amount, "total": progress.total, "message": progress.text or None}
        params: Json = {key: value for key, value in given.items() if value is not None}
        params |= {"progressToken": self._progress_token}
        await self._tell({"method": "notifications/progress", "params": params})

    async def show(self, form: Form) -> None:
        """The request's id names what is asked, since its answer may reach any replica."""
        self.form_id = f"{secrets.token_hex(8)} {form.state}"
        params: Json = {"mode": "form", "requestedSchema": form.schema}
        if form.url:
            params = {"mode": "url", "url": form.url, "elicitationId": form.state}
        params["message"] = form.message
        if self.wait.ended_as != "withdrawn":
            await self._tell({"id": self.form_id, "method": "elicitation/create", "params": params})

    async def _watch(self, receive: Receive) -> None:
        """A newer client cancels by hanging up. An older one's task outlives its connection."""
        while (await receive())["type"] != "http.disconnect":
            pass
        self.wait.end("no time" if self.session else "withdrawn")

    async def _keep_alive(self) -> None:
        """A proxy may close a connection on which nothing is sent."""
        while True:
            asks = self.shows_forms or self.shows_links
            if self.resumed or asks or self._progress_token is not None:
                await self._write(_EVENTS, self._empty_event())
            else:
                await self._write(_JSON, b"\n")
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)

    async def _tell(self, message: Json) -> None:
        await self._write(_EVENTS, self._event(json.dumps({"jsonrpc": "2.0"} | message).encode()))

    def _empty_event(self) -> bytes:
        return self._event(b"") if self._takes_empty_events else b":\n\n"

    def _event(self, data: bytes) -> bytes:
        mark, exchange = self.resumed, self.exchange
        if self.session and exchange and exchange.state and self.id is not None:
            mark = Bookmark(self.id, exchange.tool, exchange.state, self._until)
        named = f"id: {mark}\n" if mark else ""
        return f"{named}event: message\ndata: ".encode() + data + b"\n\n"

    async def _write(self, media_type: bytes, body: bytes) -> None:
        async with self._writing:
            if self._start:
                return
            if not self._media_type:
                headers = [
                    (b"content-type", media_type),
                    (b"cache-control", b"no-cache, no-transform"),
                    (b"x-accel-buffering", b"no"),
                ]
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
                self._media_type = media_type
            await self._send({"type": "http.response.body", "body": body, "more_body": True})

    async def _let_the_client_close(self) -> None:
        """The Python client fails if plain JSON arrives as it closes, as it may after a cancel."""
        if self._media_type == _JSON:
            await asyncio.sleep(_CLOSING_SECONDS)
        else:
            await self._write(_EVENTS, b":\n\n")

    async def _respond(self, event: Message) -> None:
        """The SDK's response, as it is, or as the end of the one that we have begun."""
        if self._start is None:
            if self.is_given_up and self._is_python:
                await self._let_the_client_close()
            self._start = event
            return
        body = event["body"].replace(to_json(self._stand_in), self._data.encode())
        async with self._writing:
            if not self._media_type:
                MutableHeaders(scope=self._start)["content-length"] = str(len(body))
                await self._send(self._start)
            await self._send(
                {**event, "body": self._event(body) if self._media_type == _EVENTS else body}
            )


def _progress_token(message: Json) -> object:
    with suppress(LookupError, TypeError):
        return message["params"]["_meta"]["progressToken"]
    return None
