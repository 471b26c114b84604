"""Threads that take work from a queue, and with it whatever else is waiting."""

import time
from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Generic, TypeVar

T = TypeVar("T")
_CROWD, _LINGER_SECONDS = 3, 0.008
"""A pause is followed by another only if work comes about as fast as a process can take it."""
_PATIENCE_SECONDS = 0.025


class Batches(Generic[T]):
    """A queue that is served in batches: at once or, if the last was a crowd, after a pause.

    What comes while one batch is being served gathers for the next. So a second thread begins only
    when the first is slow.
    """

    def __init__(self, serve: Callable[[list[T]], None], *, threads: int, most: int) -> None:
        self._serve = serve
        self._most = most
        self._queue: SimpleQueue[T | None] = SimpleQueue()
        self._gathering, self._served = Lock(), Event()
        self._served.set()
        self._closed = self._crowded = False
        self._threads = [Thread(target=self._run, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    def add(self, item: T) -> None:
        if self._closed:
            raise RuntimeError("the queue is closed")
        self._queue.put(item)

    def close(self) -> None:
        """Returns once all that was added has been served."""
        self._closed = True
        self._queue.put(None)
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while batch := self._gather():
            self._serve(batch)
            del batch  # or it is kept until the next comes
            self._served.set()

    def _gather(self) -> list[T]:
        batch: list[T] = []
        with self._gathering:
            while (item := self._queue.get()) is not None:
                if not batch:
                    self._wait_for_more()
                batch.append(item)
                if len(batch) == self._most or self._queue.empty():
                    self._crowded = len(batch) >= _CROWD
                    return batch
            self._queue.put(None)  # for the other threads
            return batch

    def _wait_for_more(self) -> None:
        self._served.wait(_PATIENCE_SECONDS)
        self._served.clear()
        if self._crowded and self._queue.qsize() < self._most:
            time.sleep(_LINGER_SECONDS)
