"""Fetching something again on demand, without letting callers turn that into a flood."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable


class Refresh:
    def __init__(self, fetch: Callable[[], Awaitable[None]], *, apart: float) -> None:
        self._fetch = fetch
        self._apart = apart
        self._lock = asyncio.Lock()
        self._began = -math.inf

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    async def __call__(self) -> None:
        """Returns after a fetch that began after this call did. Waiting callers share one."""
        asked = time.monotonic()
        async with self._lock:
            if self._began <= asked:
                await asyncio.sleep(max(0, self._apart - self.age))
                self._began = time.monotonic()
                await self._fetch()
