"""The one thread on which messages are classified."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
_LONGEST_HELD = 0.05


class Worker:
    """A thread that does the work that is waiting, and then gives all of its results together.

    Requests that go on together share their commits. One by one, each would pay for its own.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "routing")
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()

    async def run(self, work: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._waiting.append((work, future))
        self._thread.submit(self._serve)
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        reports: list[Callable[[], None]] = []
        until = time.monotonic() + _LONGEST_HELD
        while self._waiting and not (reports and time.monotonic() > until):
            work, future = self._waiting.popleft()
            if not future.set_running_or_notify_cancel():
                continue
            try:
                reports.append(partial(future.set_result, work()))
            except BaseException as error:
                reports.append(partial(future.set_exception, error))
        for report in reports:
            report()
