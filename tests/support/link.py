"""A TCP proxy between two of a fleet's processes, which can delay replies and lose them."""

import asyncio
from contextlib import asynccontextmanager, suppress

from tests.support.processes import free_port


class Link:
    def __init__(self, target):
        self.target, self.port = int(target.rpartition(":")[2]), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.chance = None
        """A `random.Random`, while replies are to be delayed and lost at random."""
        self.lost = self.delayed = 0
        self._doomed = None
        self._relays = set()

    def lose_reply(self, to, once_it_says):
        """The next request that contains `to` has its effect, and its sender never hears."""
        self._doomed = (to, once_it_says)

    @asynccontextmanager
    async def open(self):
        async with await asyncio.start_server(self._relay, "127.0.0.1", self.port):
            try:
                yield self
            finally:
                for relay in self._relays:
                    relay.cancel()
                await asyncio.gather(*self._relays, return_exceptions=True)

    async def _relay(self, reader, writer):
        self._relays.add(asyncio.current_task())
        with suppress(OSError, asyncio.CancelledError):
            await self._join(reader, writer)
        writer.transport.abort()
        self._relays.discard(asyncio.current_task())

    async def _join(self, reader, writer):
        from_target, to_target = await asyncio.open_connection("127.0.0.1", self.target)
        last_words = None

        async def requests():
            nonlocal last_words
            while data := await reader.read(65_536):
                if self._doomed and self._doomed[0] in data.replace(b" ", b""):
                    last_words, self._doomed = self._doomed[1], None
                to_target.write(data)

        async def replies():
            while data := await from_target.read(65_536):
                luck = self.chance.random() if self.chance else 1
                if luck < 0.01 or (last_words and last_words in data):
                    self.lost += 1
                    return
                if luck < 0.03:
                    self.delayed += 1
                    await asyncio.sleep(self.chance.uniform(0, 2))
                if not last_words:
                    writer.write(data)

        both = [asyncio.create_task(requests()), asyncio.create_task(replies())]
        try:
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in both:
                each.cancel()
            to_target.transport.abort()
            await asyncio.gather(*both, return_exceptions=True)
