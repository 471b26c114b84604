"""What queues while a thread is busy is served together, in order, and leaves nothing behind."""

import threading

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
