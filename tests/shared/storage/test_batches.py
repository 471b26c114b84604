"""What queues while a thread is busy is served together, in order, and leaves nothing behind."""

import threading
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from trunkline.storage.batches import Batches


def test_a_backlog_is_served_in_batches_before_it_closes():
    served, busy, queued = [], threading.Event(), threading.Event()

    def serve(batch):
        served.append(batch)
        busy.set()
        queued.wait()

    batches = Batches(serve, threads=1, most=3)
    batches.add(0)
    busy.wait()
    for number in range(1, 8):
        batches.add(number)
    queued.set()
    batches.close()
    assert served == [[0], [1, 2, 3], [4, 5, 6], [7]]
    with pytest.raises(RuntimeError, match="closed"):
        batches.add(8)


@pytest.mark.parametrize(("last", "then"), [(2, ["next"]), (3, ["next", "latecomer"])])
def test_a_batch_lingers_only_after_a_crowd(last, then, monkeypatch):
    served, go_on = SimpleQueue(), threading.Event()
    clock = SimpleNamespace(sleep=lambda _: batches.add("latecomer"))
    monkeypatch.setattr("trunkline.storage.batches.time", clock)
    batches = Batches(lambda batch: served.put(batch) or go_on.wait(), threads=1, most=64)
    batches.add("first")
    served.get()
    for number in range(last):
        batches.add(number)
    go_on.set()
    assert len(served.get()) == last
    batches.add("next")
    assert served.get() == then
    batches.close()
