import asyncio
import threading
from functools import partial

import pytest

from trunkline_gateway.routing import worker
from trunkline_gateway.routing.worker import Worker


@pytest.mark.parametrize("held", [-1, 60])
async def test_each_caller_has_its_own_result_whatever_becomes_of_the_others(held, monkeypatch):
    monkeypatch.setattr(worker, "_LONGEST_HELD", held)
    thread, go_on, ran = Worker(), threading.Event(), []
    works = go_on.wait, lambda: 1 / 0, lambda: ran.append("abandoned"), lambda: "routed"
    first, failing, abandoned, last = [asyncio.create_task(thread.run(w, w)) for w in works]
    await asyncio.sleep(0)
    abandoned.cancel()
    await asyncio.wait([abandoned])
    go_on.set()

    assert (await first, await last, ran) == (True, "routed", [])
    with pytest.raises(ZeroDivisionError):
        await failing


@pytest.mark.parametrize(("held", "order"), [(60, "abcABC"), (-1, "aAbBcC")])
async def test_waiting_jobs_are_prepared_together_for_a_limited_time(held, order, monkeypatch):
    monkeypatch.setattr(worker, "_LONGEST_HELD", held)
    thread, go_on, ran = Worker(), threading.Event(), []
    runs = [thread.run(partial(ran.append, n.upper()), partial(ran.append, n)) for n in "abc"]
    together = asyncio.gather(thread.run(go_on.wait, go_on.wait), *runs)
    await asyncio.sleep(0)
    go_on.set()
    await together

    assert "".join(ran) == order
