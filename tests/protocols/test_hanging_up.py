"""A blocking call holds one of its caller's slots, so it must not outlast its connection."""

import asyncio

import pytest

from trunkline_protocols.a2a.handler import while_connected
from trunkline_protocols.errors import Canceled


async def test_a_call_ends_as_soon_as_its_caller_has_gone():
    async def hung_up():
        return {"type": "http.disconnect"}

    with pytest.raises(Canceled, match="the caller has gone"):
        async with while_connected(hung_up):
            for _ in range(10):  # turns of the loop, in which no timer is due
                await asyncio.sleep(0)
