"""A server that is a child process, and reads and writes one message on each line."""

import asyncio
import os
import re
import signal
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from trunkline_protocols.a2a.replies import OverLimit, ReplyLimit
from trunkline_protocols.errors import TrunklineError, Unavailable, Unreachable
from trunkline_protocols.extension import Json
from trunkline_protocols.mcp import Command
from trunkline_protocols.mcp.outbound.wire import Headers, Listener, decoded, encoded

_INHERITED = ("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER")
_GRACE_SECONDS = 1
_PIECE, _EDGE = 2**16, 100
_LONGEST_LINE = 2**30
"""Of one that is being thrown away. Past this the server is taken to have run wild."""
_FIRST_ID = re.compile(rb'\s*\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+),\s*"(?!method)')
_LAST_ID = re.compile(rb'"id":\s*(\d+)(?:,\s*"jsonrpc":\s*"2.0")?\s*\}\s*$')


@dataclass(frozen=True)
class _Pending:
    reply: asyncio.Future[Json | TrunklineError]
    limit: ReplyLimit


class StdioTransport:
    """One run of a command. What it writes to stderr goes to our own."""

    def __init__(self, name: str, process: Process, listener: Listener) -> None:
        self._name, self._process, self._listener = name, process, listener
        self._exit = f"{name} is unavailable: its command has exited"
        self._pending: dict[int, _Pending] = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, name: str, command: Command, listener: Listener) -> Self:
        inherited = {key: os.environ[key] for key in _INHERITED if key in os.environ}
        try:
            process = await asyncio.create_subprocess_exec(
                *command.arguments,
                stdin=PIPE,
                stdout=PIPE,
                env={**inherited, **command.env},
                cwd=command.folder,
                start_new_session=True,  # so that its own children can be stopped with it
            )
        except (OSError, ValueError) as error:
            why = f"{command.arguments[0]} cannot be run: {getattr(error, 'strerror', error)}"
            raise Unreachable(f"{name} is unavailable: {why}") from None
        return cls(name, process, listener)

    @property
    def closed(self) -> bool:
        return self._reader.done() or self._process.returncode is not None

    async def request(
        self, message: Json, headers: Headers, limit: ReplyLimit, listener: Listener
    ) -> Json:
        """Nothing on a pipe says which request it is about, so `listener` is not used."""
        pending = self._pending[message["id"]] = _Pending(asyncio.Future(), limit)
        try:
            await self.send(message, headers)
            if isinstance(reply := await pending.reply, TrunklineError):
                raise reply
            return reply
        finally:
            del self._pending[message["id"]]

    async def send(self, message: Json, headers: Headers) -> None:
        pipe = self._process.stdin
        assert pipe
        if self.closed or pipe.is_closing():
            raise Unreachable(self._exit)
        try:
            pipe.write(encoded(message) + b"\n")
            await pipe.drain()
        except (OSError, RuntimeError):
            raise Unavailable(self._exit) from None

    def listen(self, headers: Headers) -> None:
        """It always does."""

    async def close(self) -> None:
        """It is asked by the end of its input, then told, and then killed with all its children."""
        assert self._process.stdin
        self._process.stdin.close()
        try:
            await self._exited()
            self._signal(signal.SIGTERM)
            await self._exited()
        finally:
            self._signal(signal.SIGKILL)
            self._reader.cancel()
        await self._exited()

    async def _exited(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _GRACE_SECONDS)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    async def _read(self) -> None:
        pipe = self._process.stdout
        assert pipe
        line, dropped = bytearray(), 0
        try:
            while (piece := await pipe.read(_PIECE)) and dropped < _LONGEST_LINE:
                *ends, rest = piece.split(b"\n")
                for end in ends:
                    line += end
                    if dropped:
                        self._refuse(line)
                    elif message := await decoded(bytes(line)):  # many print a greeting too
                        self._take(message, len(line))
                    line, dropped = bytearray(), 0
                line += rest
                if len(line) > _PIECE and (dropped or len(line) > self._most_bytes()):
                    dropped += len(line)
                    del line[_EDGE:-_EDGE]
        finally:
            for request_id in self._pending:
                self._answer(request_id, Unavailable(self._exit))

    def _most_bytes(self) -> int:
        return max((each.limit.event_bytes for each in self._pending.values()), default=0)

    def _take(self, message: Json, size: int) -> None:
        match message:
            case {"method": _}:
                self._listener(message)
            case {"id": int(request_id)} if request_id in self._pending:
                if size > self._pending[request_id].limit.event_bytes:
                    self._over_limit(request_id)
                else:
                    self._answer(request_id, message)

    def _refuse(self, edges: bytearray) -> None:
        """Only its two ends were kept. The SDKs put a reply's id at one or the other."""
        found = _FIRST_ID.match(edges) or _LAST_ID.search(edges[-_EDGE:])
        for request_id in self._pending.keys() & {int(found[1])} if found else self._pending:
            self._over_limit(request_id)

    def _over_limit(self, request_id: int) -> None:
        over = self._pending[request_id].limit.over()
        self._answer(request_id, OverLimit(f"{self._name}'s reply is {over}"))

    def _answer(self, request_id: int, answer: Json | TrunklineError) -> None:
        if not (reply := self._pending[request_id].reply).done():
            reply.set_result(answer)
