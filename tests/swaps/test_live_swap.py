"""From the kit's `policy` to a swap and back, while customers keep asking."""

import asyncio

import pytest

from tests.support.processes import Up, command, free_port
from tests.support.shop import customer, write_shop
from tests.support.waiting import PATIENCE
from tests.swaps.running import COMMANDS, SECRET, SWAPS, local, swap

CUSTOMERS = range(30, 34)
# An entry cannot change while the gateway runs, so what ADK needs of it is there beforehand.
READY_FOR_ADK = {
    "secret": SECRET,
    "policies": [str(SWAPS / "adk/policy.cedar")],
    "skills": {"check": {"effect": "read"}, "answer": {"effect": "read"}},
}


class Load:
    """Each `orders.status` makes `orders` call `policy`."""

    def __init__(self):
        self.versions = []
        """Which version of `policy` served each request."""
        self.stopping = False
        self._answered = asyncio.Condition()

    async def keep_asking(self, client):
        while not self.stopping:
            task = await client.send(data={"order_id": client.small}, skill="orders.status")
            assert task.state == "COMPLETED", task
            assert "cancel" in task.data["allowed"]
            (source,) = task.provenance["sources"]
            async with self._answered:
                self.versions.append(source["version"])
                self._answered.notify_all()

    async def served_by(self, *versions):
        """Waits until 30 further requests in a row were served by just these versions."""
        start = len(self.versions)

        def so():
            last = self.versions[start:][-30:]
            return len(last) == 30 and set(last) == set(versions)

        async with asyncio.timeout(PATIENCE), self._answered:
            await self._answered.wait_for(so)


@pytest.mark.parametrize("name", COMMANDS)
async def test_a_swap_and_a_rollback_under_load_lose_no_request(name, tmp_path):
    port = free_port()
    shop = write_shop(
        tmp_path,
        teams={"policy": {"urls": [local(port)]}},
        agents={"policy": READY_FOR_ADK if name == "adk" else {}},
    )
    with Up(tmp_path, *shop) as fleet, swap(name, port, fleet.url):

        async def weigh(url, weight):
            as_operator = ("--as", "olga", "--role", "operator", "--data", fleet.data)
            done = await command("agents", "weigh", "policy", url, weight, *as_operator)
            assert done.returncode == 0, done.stderr

        shown = await fleet.client("olga", "operator").api("GET", "/api/agents/policy")
        (kit,) = shown.json()["versions"]
        load = Load()
        async with asyncio.TaskGroup() as group:
            for number in CUSTOMERS:
                group.create_task(load.keep_asking(customer(fleet, number)))
            await load.served_by(kit["version"])
            await weigh(local(port), 100)
            await load.served_by(kit["version"], name)
            await weigh(kit["url"], 0)
            await load.served_by(name)
            await weigh(kit["url"], 100)
            await weigh(local(port), 0)
            await load.served_by(kit["version"])
            load.stopping = True
    print(f"{len(load.versions)} requests, {load.versions.count(name)} of them to {name}")
