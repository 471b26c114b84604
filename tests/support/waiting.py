"""Waiting for something that another process does, and that sends no event."""

import asyncio
import inspect
import time

PATIENCE = 90


async def eventually(check):
    """The first true result of `check`, which may be async."""
    async with asyncio.timeout(PATIENCE):
        while True:
            result = check()
            if result := (await result if inspect.isawaitable(result) else result):
                return result
            await asyncio.sleep(0.05)


def until(check):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result
