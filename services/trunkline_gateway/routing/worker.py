"""The one thread on which messages are classified."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
_LONGEST_HELD = 0.06
"""The CPU-seconds after which a step takes no more jobs, so that those it has can go on."""


class _Job(NamedTuple):
    prepare: Callable[[], object]
    work: Callable[[], Any]
    future: Future[Any]


class Worker:
    """A thread that prepares the jobs that are waiting, does them, and gives all their results.

    The encoder's weights push all else out of the processor's cache, so it is cheaper to encode
    every message before scoring any. And requests that go on together share their commits.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "routing")
        self._waiting: deque[_Job] = deque()
        self._prepared: deque[_Job] = deque()

    async def run(self, work: Callable[[], T], prepare: Callable[[], object] | None = None) -> T:
        """`prepare` does ahead of time something that `work` would otherwise do for itself."""
        future: Future[T] = Future()
        self._waiting.append(_Job(prepare or (lambda: None), work, future))
        self._thread.submit(self._serve)
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        if not self._prepared:
            self._prepare()
        reports: list[Callable[[], None]] = []
        for _, work, future in _for_a_while(self._prepared):
            try:
                reports.append(partial(future.set_result, work()))
            except BaseException as error:
                reports.append(partial(future.set_exception, error))
        for report in reports:
            report()

    def _prepare(self) -> None:
        for job in _for_a_while(self._waiting):
            if job.future.set_running_or_notify_cancel():
                self._prepared.append(job)
                with suppress(BaseException):  # its work will fail likewise, and report that
                    job.prepare()


def _for_a_while(jobs: deque[_Job]) -> Iterator[_Job]:
    """Takes them in order, with any that come meanwhile, and at least one if there is one."""
    until = time.thread_time() + _LONGEST_HELD
    while jobs:
        yield jobs.popleft()
        if time.thread_time() > until:
            return
