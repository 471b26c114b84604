"""The response to an agent's call, which may be streamed, and whose reader may go away."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress

from starlette.types import Receive, Scope, Send

from trunkline.server.serving import SERVERS_SEND
from trunkline_protocols.errors import Busy, Canceled

_STOPPING = "the gateway is shutting down; try again"
_READ_ON_SECONDS = 10
"""After its caller has gone, a stream is read for this long, since its counts come last."""
_RUN, _QUICK_SECONDS, _GATHER_SECONDS = 10, 0.01, 0.02


class Outlet:
    """Where a reply goes. Once the caller has gone, what is written is dropped."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.begun = False
        """The caller has had a byte, so nothing can be tried again."""
        self.gone = False
        self.stopped = False
        """The gateway is shutting down, and can wait no longer."""
        self._receive, self._send = receive, send
        self._send_piece: Send = scope[SERVERS_SEND]
        self._wrote_at, self._quick_writes = 0.0, 0
        self._streams = False
        self._timeout: asyncio.Timeout | None = None

    async def watch(self) -> None:
        """Returns when the caller hangs up."""
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.gone = True
        self._cut_short()

    def stop(self) -> None:
        self.stopped = True
        self._cut_short()

    def check_wanted(self) -> None:
        if self.gone:
            raise Canceled("the caller hung up")
        if self.stopped:
            raise Busy(_STOPPING)

    @asynccontextmanager
    async def until(self, deadline: float, *, streams: bool) -> AsyncIterator[None]:
        """A timeout that comes sooner if the gateway stops, or if the caller of a stream goes."""
        self._streams = streams
        try:
            async with asyncio.timeout_at(deadline) as self._timeout:
                self._cut_short()
                yield
        finally:
            self._timeout = None

    def _cut_short(self) -> None:
        is_due = self.stopped or (self.gone and self._streams)
        if is_due and self._timeout and not self._timeout.expired():
            soon = asyncio.get_running_loop().time() + (0 if self.stopped else _READ_ON_SECONDS)
            self._timeout.reschedule(min(soon, self._timeout.when() or soon))

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.begun = True
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        with suppress(OSError):
            await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def write(self, piece: bytes) -> None:
        """No middleware reads the middle of a stream, so it goes past them.

        Each write has its cost. So after a run of quick ones it pauses, and what comes meanwhile
        goes in one. A stream's opening, with its first token, is never part of such a run.
        """
        with suppress(OSError):
            await self._send_piece({"type": "http.response.body", "body": piece, "more_body": True})
        now = asyncio.get_running_loop().time
        self._quick_writes = (
            self._quick_writes + 1 if now() - self._wrote_at < _QUICK_SECONDS else 0
        )
        if self._quick_writes >= _RUN:
            await asyncio.sleep(_GATHER_SECONDS)
        self._wrote_at = now()

    async def end(self, rest: bytes) -> None:
        with suppress(OSError):
            await self._send({"type": "http.response.body", "body": rest})


class Outlets:
    """Those of the calls in hand, which a gateway finishes before it stops."""

    def __init__(self) -> None:
        self._open: set[Outlet] = set()
        self._one_closed = asyncio.Event()
        self._draining = self._stopped = False

    def check_open(self) -> None:
        if self._draining:
            raise Busy(_STOPPING)

    @contextmanager
    def opened(self, scope: Scope, receive: Receive, send: Send) -> Iterator[Outlet]:
        self._open.add(outlet := Outlet(scope, receive, send))
        outlet.stopped = self._stopped
        watching = asyncio.create_task(outlet.watch())
        try:
            yield outlet
        finally:
            watching.cancel()
            self._open.remove(outlet)
            self._one_closed.set()

    async def drain(self) -> None:
        """It comes after the tasks in hand have ended, since any call might have been for one."""
        self._draining = True
        while self._open:
            self._one_closed.clear()
            await self._one_closed.wait()

    def stop(self) -> None:
        """Each call that is left ends with an error, and is charged for what has come."""
        self._stopped = True
        for outlet in self._open:
            outlet.stop()
