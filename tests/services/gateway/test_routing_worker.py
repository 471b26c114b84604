import asyncio
import threading

import pytest

from trunkline_gateway.routing import worker
from trunkline_gateway.routing.worker import Worker


@pytest.mark.parametrize("held", [0, 60])
async def test_each_caller_has_its_own_result_whatever_becomes_of_the_others(held, monkeypatch):
    monkeypatch.setattr(worker, "_LONGEST_HELD", held)
    thread, go_on, ran = Worker(), threading.Event(), []
    works = go_on.wait, lambda: 1 / 0, lambda: ran.append("abandoned"), lambda: "routed"
    first, failing, abandoned, last = [asyncio.create_task(thread.run(each)) for each in works]
    await asyncio.sleep(0)
    abandoned.cancel()
    await asyncio.wait([abandoned])
    go_on.set()

    assert (await first, await last, ran) == (True, "routed", [])
    with pytest.raises(ZeroDivisionError):
        await failing
