"""Each service in a network namespace of its own, joined by a bridge in one more."""

import asyncio
import ctypes
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.support.processes import TRUNKLINE, Apart, environment
from tests.support.servers import program
from tests.support.shop import AGENTS, customer, rows, write_shop
from tests.support.waiting import eventually

HOSTS = {name: f"10.77.0.{n}" for n, name in enumerate(["customer", "gateway", *AGENTS], 1)}
REFUNDS = "SELECT cents FROM ledger WHERE approval_id IS NOT NULL"


def namespace(host):
    return f"trunkline-{os.getpid()}-{host}"


def ip(host, command):
    subprocess.run(["ip", "-n", namespace(host), *command.split()], check=True)


@contextmanager
def network():
    with ExitStack() as stack:
        for host in "switch", *HOSTS:
            if subprocess.run([program("ip"), "netns", "add", namespace(host)]).returncode:
                pytest.skip("needs root, to make network namespaces")
            stack.callback(subprocess.run, ["ip", "netns", "delete", namespace(host)], check=True)
        ip("switch", "link add lan up type bridge")
        for host, address in HOSTS.items():
            ip("switch", f"link add {host} up type veth peer name eth0 netns {namespace(host)}")
            ip("switch", f"link set {host} master lan")
            for command in (
                f"address add {address}/24 dev eth0",
                "link set eth0 up",
                "link set lo up",
            ):
                ip(host, command)
        yield


@contextmanager
def on(host):
    """This thread, and the sockets that it opens."""

    def enter(file):
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0

    home, away = Path("/proc/thread-self/ns/net"), Path("/run/netns", namespace(host))
    with home.open() as ours, away.open() as theirs:
        enter(theirs)
        try:
            yield
        finally:
            enter(ours)


class Scattered(Apart):
    def __init__(self, folder):
        file, env = write_shop(folder)
        super().__init__(folder, file, AGENTS, env)
        self.urls = {name: f"http://{HOSTS[name]}:8000" for name in self.urls}
        self.url = self.urls["gateway"]

    def _spawn(self, arguments, env):
        host = env.get("TRUNKLINE_NAME", "gateway")
        command = ["ip", "netns", "exec", namespace(host), *TRUNKLINE, *arguments]
        with self.log.open("a") as log:
            return subprocess.Popen(
                [*command, "--host", HOSTS[host]],
                env=environment(self.env | env),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def test_a_saga_outlasts_a_partition_between_orders_and_the_gateway(tmp_path):
    async def cancel_across_a_partition(fleet):
        alice, olga = customer(fleet, 30), fleet.client("olga", "operator")

        async def refunding():
            hops = (await alice.api("GET", f"/api/tasks/{task.id}/trace")).json()["hops"]
            return hops[0]["children"][-1]["skill"] == "billing.refund"

        async def orders_is_lost():
            agents = (await olga.api("GET", "/agents")).json()
            return {each["name"]: each["health"] for each in agents}["orders"] != "up"

        task = await alice.send(f"cancel {alice.small}, by mistake", skill="orders.cancel")
        fleet.processes["billing"].send_signal(signal.SIGSTOP)
        await alice.send("yes", task=task, immediately=True)
        await eventually(refunding)
        ip("switch", "link set orders nomaster")  # packets vanish, and neither end is told
        fleet.processes["billing"].send_signal(signal.SIGCONT)
        await eventually(lambda: rows(fleet, "billing", "store", REFUNDS))
        await eventually(orders_is_lost)
        assert (await alice.get(task)).state == "WORKING"
        assert (await alice.send(skill="billing.methods")).state == "COMPLETED"

        ip("switch", "link set orders master lan")
        assert (await alice.ended(task)).data["net_paid"] == "0.00"
        assert rows(fleet, "billing", "store", REFUNDS) == [(5340,)]

    with network(), on("customer"), Scattered(tmp_path) as fleet:
        asyncio.run(cancel_across_a_partition(fleet))
