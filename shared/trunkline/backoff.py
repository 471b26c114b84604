"""Waiting before another try."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from trunkline_protocols.errors import Unavailable

T = TypeVar("T")


class Backoff:
    """Pauses that grow to `longest` seconds, for as long as `patience` lasts."""

    def __init__(self, patience: float = math.inf, longest: float = 2) -> None:
        self._patience = patience
        self._longest = longest
        self.reset()

    def reset(self) -> None:
        self._pause = 0.05
        self._since: float | None = None

    def progressing(self) -> None:
        """The other side is answering, so patience starts over, though the pauses still grow."""
        self._since = None

    async def wait(self) -> bool:
        """False, at once, when it is time to give up."""
        self._since = self._since or time.monotonic()
        if time.monotonic() - self._since >= self._patience:
            return False
        await asyncio.sleep(self._pause * random.uniform(0.7, 1))
        self._pause = min(self._pause * 2, self._longest)
        return True


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until whatever it needs is available. Only for what is safe to repeat."""
    backoff = Backoff()
    while True:
        try:
            return await attempt()
        except Unavailable:
            await backoff.wait()
