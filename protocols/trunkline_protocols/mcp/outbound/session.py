"""A session with one server: agreeing on a protocol, listing its tools, and calling them."""

import asyncio
import itertools
import json
import logging
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from trunkline_protocols.a2a.replies import BadReply, ReplyLimit
from trunkline_protocols.a2a.transport import Http
from trunkline_protocols.errors import Failed, Invalid, TrunklineError, Unavailable, Unreachable
from trunkline_protocols.extension import Json
from trunkline_protocols.mcp import Command
from trunkline_protocols.mcp.outbound.calls import Asked, Call, Calls
from trunkline_protocols.mcp.outbound.headers import headers_of
from trunkline_protocols.mcp.outbound.http import HttpTransport, NoAnswer
from trunkline_protocols.mcp.outbound.stdio import StdioTransport
from trunkline_protocols.mcp.outbound.wire import (
    METHOD_NOT_FOUND,
    Headers,
    Listener,
    RpcError,
    Transport,
    Unauthorized,
    encoded,
)

log = logging.getLogger(__name__)

MODERN = "2026-07-28"
MOST_TOOLS = 1000
NOT_OFFERED = "the gateway lends a tool server no model (sampling) and no folders (roots)"
_OLDER = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_CLIENT = {"name": "trunkline", "version": "1"}
_CAPABILITIES: Json = {"elicitation": {"form": {}, "url": {}}}
_STAMP = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": _CAPABILITIES,
}
_LIST_LIMIT = ReplyLimit(4 * 2**20)
_PROBE_SECONDS, _SEND_SECONDS, _MOST_SENDING = 10, 5, 100
_UNSUPPORTED_VERSION = -32022


class Session:
    """One connection to a server. Once it is `closed`, a new one must take its place."""

    _transport: Transport

    def __init__(self, http: Http, name: str, address: str | Command) -> None:
        self.changes = 0
        """How often the server has said that its tools have changed."""
        self.calls = Calls(self._refuse)
        self._http, self._name, self._address = http, name, address
        self._version, self._instructions, self._has_tools = "", "", True
        self._ids = itertools.count(1)
        self._sending: set[asyncio.Task[None]] = set()

    @property
    def closed(self) -> bool:
        return self._transport.closed

    def present(self, credential: Headers) -> None:
        """Send these headers from now on."""
        if isinstance(self._transport, HttpTransport):
            self._transport.credential = credential

    async def open(self, credential: Headers) -> None:
        await self._connect()
        try:
            self.present(credential)
            if not await self._discover():
                if self.closed:  # some older servers exit on a method that they do not know
                    await self._transport.close()
                    await self._connect()
                await self._initialize()
        except BaseException:
            await self._transport.close()
            raise

    async def close(self) -> None:
        for call in [*self.calls.open.values()]:
            call.events.put_nowait(Unavailable(f"the session with {self._name} was closed"))
            self.withdraw(call)
        if self._sending:
            await asyncio.wait(self._sending, timeout=1)
        await self._transport.close()

    async def list_tools(self) -> tuple[str, list[Any]]:
        """Its instructions, and every page of its tools as it wrote them."""
        if self._version == MODERN:
            self._note(await self._request("server/discover", {}))
        else:
            self._transport.listen(self._headers(""))
        tools: list[Any] = []
        params: Json = {}
        size = 0
        for _ in range(MOST_TOOLS):
            page = await self._request("tools/list", params) if self._has_tools else {"tools": []}
            if not isinstance(page.get("tools"), list):
                raise Invalid(f"{self._name} answered tools/list with no list of tools")
            size += len(written := encoded({"tools": page["tools"]}))
            if len(tools) + len(page["tools"]) > MOST_TOOLS or size > _LIST_LIMIT.bytes:
                most = f"{MOST_TOOLS:,} tools or {_LIST_LIMIT.bytes // 2**20} MiB of them"
                raise Invalid(f"{self._name} lists more than the limit of {most}")
            tools += json.loads(written)["tools"]
            if not (cursor := page.get("nextCursor")):
                return self._instructions, tools
            if params == (params := {"cursor": cursor}):
                break
        raise Invalid(f"{self._name}'s list of tools has no last page")

    def call(self, tool: Json, params: Json, limit: ReplyLimit) -> Call:
        """Begin a call of the tool with this definition. What comes of it is in its `events`."""
        call = Call(next(self._ids), tool["name"])
        meta = params.get("_meta", {}) | {"progressToken": call.id}
        message = self._message("tools/call", params | {"name": tool["name"], "_meta": meta})
        headers = self._headers("tools/call")
        if self._version == MODERN:
            headers |= headers_of(tool, params["arguments"])
        self.calls.open[call.id] = call
        call.task = asyncio.create_task(self._run(call, message | {"id": call.id}, headers, limit))
        return call

    async def answer(self, call: Call, question_id: Any, result: Json) -> None:
        if question_id in call.open_questions:  # or the server has stopped waiting
            call.open_questions.remove(question_id)
            await self._send({"id": question_id, "result": result})

    def withdraw(self, call: Call) -> None:
        """Cancel it, unless it has ended. Over HTTP in 2026-07-28, hanging up is what says so."""
        if call.id not in self.calls.open:
            return
        self.calls.ended(call, answered=False)
        assert call.task
        call.task.cancel()
        if self._version != MODERN:
            self.calls.cancelled.add(call)
        if self._version != MODERN or isinstance(self._address, Command):
            self._aside(self._cancel(call))

    async def _cancel(self, call: Call) -> None:
        params = {"requestId": call.id, "reason": "the task was stopped"}
        try:
            await self._send({"method": "notifications/cancelled", "params": params})
            for question_id in call.open_questions:
                await self._send({"id": question_id, "result": {"action": "cancel"}})
            if call in self.calls.cancelled:
                await self._request("ping", {})  # once that is answered, it has read the rest
        finally:
            self.calls.cancelled.discard(call)

    async def _connect(self) -> None:
        if isinstance(self._address, Command):
            self._transport = await StdioTransport.start(self._name, self._address, self._hear)
        else:
            self._transport = HttpTransport(self._http, self._name, self._address, self._hear)

    async def _discover(self) -> bool:
        """Whether it speaks the modern protocol. An older server may say no in any way."""
        self._version = MODERN
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                found = await self._request("server/discover", {})
        except (RpcError, NoAnswer, BadReply, TimeoutError):
            return False
        except Unavailable:
            if self.closed:
                return False
            raise
        return isinstance(versions := found.get("supportedVersions"), list) and MODERN in versions

    async def _initialize(self) -> None:
        self._version = ""
        hello = {"protocolVersion": _OLDER[0], "capabilities": _CAPABILITIES, "clientInfo": _CLIENT}
        try:
            agreed = await self._request("initialize", hello)
        except RpcError as error:
            if error.code == _UNSUPPORTED_VERSION and await self._discover():
                return  # it was only slow to start
            raise
        if (version := agreed.get("protocolVersion")) not in _OLDER:
            raise Invalid(f"{self._name} speaks MCP {version!s:.20}, which the gateway does not")
        self._version = str(version)
        self._note(agreed)
        await self._send({"method": "notifications/initialized"})

    def _note(self, about: Json) -> None:
        said, can = about.get("instructions"), about.get("capabilities")
        self._instructions = said if isinstance(said, str) else ""
        self._has_tools = not (isinstance(can, dict) and can) or "tools" in can

    def _message(self, method: str, params: Json) -> Json:
        if self._version == MODERN:
            params = params | {"_meta": params.get("_meta", {}) | _STAMP}
        return {"jsonrpc": "2.0", "method": method, "params": params}

    def _headers(self, method: str) -> dict[str, str]:
        headers = {"Mcp-Protocol-Version": self._version} if self._version else {}
        return headers | {"Mcp-Method": method} if self._version == MODERN else headers

    async def _request(self, method: str, params: Json) -> Json:
        message = self._message(method, params) | {"id": next(self._ids)}
        return await self._result(message, self._headers(method), _LIST_LIMIT, self._hear)

    async def _result(
        self, message: Json, headers: Headers, limit: ReplyLimit, listener: Listener
    ) -> Json:
        match await self._transport.request(message, headers, limit, listener):
            case {"result": dict(result)}:
                return result
            case {"error": error}:
                raise RpcError(self._name, error)
        raise BadReply(f"{self._name}'s reply has neither a result nor an error")

    async def _run(self, call: Call, message: Json, headers: Headers, limit: ReplyLimit) -> None:
        ending: Json | TrunklineError
        try:
            ending = await self._result(message, headers, limit, partial(self._hear, call=call))
        except TrunklineError as error:
            ending = error
        except Exception:  # whatever a server sends, its caller must not be left waiting
            log.exception("the reply of %s could not be taken up", self._name)
            ending = Failed(f"the reply of {self._name} could not be read; see the gateway's log")
        answered = isinstance(ending, dict | RpcError | Unreachable | Unauthorized)
        self.calls.ended(call, answered=answered)
        call.events.put_nowait(ending)

    def _hear(self, message: Json, call: Call | None = None) -> None:
        match message:
            case {"method": "notifications/progress", "params": {"progressToken": int(token)}}:
                if about := self.calls.open.get(token):
                    about.progressed(message["params"])
            case {"method": "notifications/tools/list_changed"}:
                self.changes += 1
            case {"method": "notifications/cancelled", "params": {"requestId": question_id}}:
                self.calls.taken_back(question_id)
            case {"method": "elicitation/create", "id": question_id}:
                self.calls.ask(Asked(question_id, message.get("params")), call)
            case {"method": "ping", "id": request_id}:
                self._send_aside({"id": request_id, "result": {}})
            case {"id": request_id}:
                self._refuse(request_id, NOT_OFFERED, METHOD_NOT_FOUND)

    def _refuse(self, request_id: Any, why: str, code: int = -32603) -> None:
        self._send_aside({"id": request_id, "error": {"code": code, "message": why}})

    async def _send(self, message: Json) -> None:
        await self._transport.send({"jsonrpc": "2.0"} | message, self._headers(""))

    def _send_aside(self, message: Json) -> None:
        if len(self._sending) < _MOST_SENDING:
            self._aside(self._send(message))

    def _aside(self, sending: Coroutine[Any, Any, None]) -> None:
        self._sending.add(task := asyncio.create_task(_if_possible(sending)))
        task.add_done_callback(self._sending.discard)


async def _if_possible(sending: Coroutine[Any, Any, None]) -> None:
    with suppress(TrunklineError, TimeoutError):
        await asyncio.wait_for(sending, _SEND_SECONDS)
