"""The response to an agent's call, which may be streamed, and whose reader may go away."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from starlette.types import Receive, Send

from trunkline_protocols.errors import Canceled

_READ_ON_SECONDS = 10
"""After its caller has gone, a stream is read for this long, since its counts come last."""


class Outlet:
    """Where a reply goes. Once the caller has gone, what is written is dropped."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self.begun = False
        """The caller has had a byte, so nothing can be tried again."""
        self.gone = False
        self._receive, self._send = receive, send
        self._timeout: asyncio.Timeout | None = None

    async def watch(self) -> None:
        """Returns when the caller hangs up."""
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.gone = True
        self._cut_short()

    def check_wanted(self) -> None:
        if self.gone:
            raise Canceled("the caller hung up")

    @asynccontextmanager
    async def streaming_until(self, deadline: float) -> AsyncIterator[None]:
        """A timeout that comes sooner if the caller goes."""
        try:
            async with asyncio.timeout_at(deadline) as self._timeout:
                self._cut_short()
                yield
        finally:
            self._timeout = None

    def _cut_short(self) -> None:
        if self.gone and self._timeout and not self._timeout.expired():
            soon = asyncio.get_running_loop().time() + _READ_ON_SECONDS
            self._timeout.reschedule(min(soon, self._timeout.when() or soon))

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.begun = True
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        with suppress(OSError):
            await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def write(self, body: bytes, *, more: bool = True) -> None:
        with suppress(OSError):
            await self._send({"type": "http.response.body", "body": body, "more_body": more})
