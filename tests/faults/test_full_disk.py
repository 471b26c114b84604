"""A real disk that is really full: a small tmpfs, under a service on SQLite."""

import asyncio
import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import pytest
from a2a.utils.errors import A2AError

from tests.support.processes import Apart
from tests.support.shop import AGENTS, customer, rows, write_shop
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disks")
    file, env = write_shop(folder)
    with ExitStack() as stack:
        for name in "gateway", "billing":
            (disk := folder / "data" / name).mkdir(parents=True)
            if subprocess.run(
                ["mount", "-t", "tmpfs", "-o", "size=24m,mode=700", "x", disk]
            ).returncode:
                pytest.skip("needs root, to mount a small disk")
            stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        only = ["gateway", "orders", "policy", "billing"]
        yield stack.enter_context(Apart(folder, file, AGENTS, env, only=only))


@contextmanager
def full(disk):
    with (disk / "ballast").open("wb", buffering=0) as ballast, suppress(OSError):
        while True:
            ballast.write(bytes(4096))
    assert os.statvfs(disk).f_bavail == 0
    yield
    (disk / "ballast").unlink()


async def test_a_gateway_says_that_its_disk_is_full_and_has_all_that_it_acknowledged(fleet):
    alice, acknowledged = customer(fleet, 30), set()

    async def keep_asking():
        for _ in range(1000):  # SQLite may have room left in its log
            acknowledged.add((await alice.send(skill="billing.methods", immediately=True)).id)

    acknowledged.add((await alice.send(skill="billing.methods")).id)
    with full(fleet.data / "gateway"):
        with pytest.raises(A2AError, match="database of gateway is unavailable: its disk is full"):
            await keep_asking()
        fleet.kill("gateway")
    await asyncio.to_thread(fleet.start, "gateway")
    assert {task.id for task in (await alice.list(pageSize=100)).tasks} == acknowledged
    assert {(await alice.ended(task)).state for task in acknowledged} == {"COMPLETED"}


async def test_a_refund_waits_for_room_on_the_disk_of_billing_and_is_made_once(fleet):
    alice = customer(fleet, 31)
    task = await alice.send(f"cancel {alice.small}, I ordered it by mistake", skill="orders.cancel")
    with full(fleet.data / "billing"):
        await alice.send("yes", task=task, immediately=True)
        await eventually(
            lambda: "billing is unavailable: its disk is full" in fleet.log.read_text()
        )
        assert (await alice.get(task)).state == "WORKING"
    assert (await alice.ended(task)).state == "COMPLETED"
    refunds = "SELECT cents FROM ledger WHERE approval_id IS NOT NULL"
    assert rows(fleet, "billing", "store", refunds) == [(5340,)]
