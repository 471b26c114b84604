"""What the lists of tasks cost with 20,000 stored tasks, and with 200,000. They are taken in turns.

python -m tests.benchmarks.listings

The cost is the CPU time of the gateway and, on a PostgreSQL of this machine, of its connections.
"""

import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

import psutil
import sqlalchemy as sa

from tests.benchmarks.rig import Rig, Server, verdict, wait_for_agents
from tests.support.client import Client
from tests.support.stored_tasks import connected, copy_task
from trunkline import Principal
from trunkline.auth.tokens import Issuer
from trunkline.storage import Location

SIZES, CALLS, ROUNDS = (20_000, 200_000), 50, 5
LISTS = {
    "a customer with many tasks": ("alice", "tasks"),
    "a customer whose few tasks are old": ("bob", "tasks"),
    "an operator": ("olga", "tasks"),
    "by a user": ("olga", "tasks?user=bob"),
    "by a rare skill": ("olga", "tasks?skill=echo1.say"),
    "by a rare state": ("olga", "tasks?state=REJECTED"),
    "by a rare state of a busy user": ("olga", "tasks?user=alice&state=REJECTED"),
    "by time": ("olga", "tasks?until={then}"),
    "unsure routes": ("olga", "route/unsure"),
}


@dataclass
class Filled:
    """A gateway and its stored tasks."""

    gateway: Server
    location: Location
    then: str = ""

    def client(self, name):
        person = Principal(subject=name, roles=("operator" if name == "olga" else "customer",))
        return Client(self.gateway.url.rstrip("/"), Issuer.open(self.gateway.folder).bearer(person))

    async def fill(self, size):
        """The few that are looked for come first. Half of the rest are alice's."""
        alice = self.client("alice")
        few = await self.client("bob").send("hello", skill="echo1.say")
        await alice.send("hello", skill="echo.nothing")
        unsure = await alice.send("blorp my stuff")
        assert unsure.state == "INPUT_REQUIRED"
        self.then = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}"
        common = await alice.send("hello", skill="echo.say")
        with connected(self.location) as db:
            copy_task(db, few.id, 4)
            copy_task(db, unsure.id, 50)
            copy_task(db, common.id, size // 2)
            copy_task(db, common.id, size // 2, users=1000)
            if self.location.url:
                db.execute(sa.text("ANALYZE hops"))

    def cpu_seconds(self):
        backends = []
        if self.location.url:
            theirs = "datname = current_database() AND pid != pg_backend_pid()"
            theirs += " AND backend_type = 'client backend'"
            with connected(self.location) as db:
                backends = db.scalars(sa.text(f"SELECT pid FROM pg_stat_activity WHERE {theirs}"))
                backends = [psutil.Process(pid) for pid in backends if psutil.pid_exists(pid)]
        return self.gateway.cpu_seconds() + sum(sum(each.cpu_times()[:2]) for each in backends)

    async def cpu_ms(self, name, path, calls=CALLS):
        client, before = self.client(name), self.cpu_seconds()
        for _ in range(calls):
            reply = await client.api("GET", f"/api/{path.format(then=self.then)}")
            assert reply.raise_for_status().json(), path
        return (self.cpu_seconds() - before) / calls * 1000


async def while_counting(fleet):
    """The slowest request, and how many there were, while all of the hops are counted."""
    counting = asyncio.create_task(fleet.cpu_ms("olga", "activity", calls=1))
    alice, waits = fleet.client("alice"), []
    while not counting.done():
        began = time.monotonic()
        await alice.send("hello", skill="echo.say")
        waits.append((time.monotonic() - began) * 1000)
    await counting
    alone = await fleet.cpu_ms("olga", "activity", calls=1)
    print(
        f"  activity: {alone:.0f} ms; slowest of {len(waits)} hops meanwhile: {max(waits):.0f} ms"
    )


async def measure(rig, upstream, databases):
    fleets = []
    for size, database in zip(SIZES, databases, strict=True):
        gateway = wait_for_agents(rig.gateway(upstream, agents=2, database=database), 2)
        fleets.append(Filled(gateway, Location("gateway", gateway.folder, database)))
        await fleets[-1].fill(size)
    for what, request in LISTS.items():
        rounds = [[await each.cpu_ms(*request) for each in fleets] for _ in range(ROUNDS)]
        small, large = map(median, zip(*rounds, strict=True))
        verdict(f"  {what}, {small:.1f} to {large:.1f} ms", large / small, 1.3, " times")
    await while_counting(fleets[-1])


async def main():
    for kind in "SQLite", "PostgreSQL":
        with Rig() as rig:
            databases = [rig.postgres() if kind == "PostgreSQL" else "" for _ in SIZES]
            if kind == "SQLite" or all(databases):
                print(kind, flush=True)
                await measure(rig, rig.server("scripted").url, databases)


if __name__ == "__main__":
    asyncio.run(main())
