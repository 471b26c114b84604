"""What more replicas do not lift, on PostgreSQL. It needs TRUNKLINE_TEST_POSTGRES.

python -m tests.benchmarks.ceiling [audit] [locks] [replicas]
"""

import asyncio
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from statistics import median

import psutil
import psycopg

from tests.benchmarks.rig import Rig, Series, interleave, verdict, wait_for_agents
from trunkline.api.audit import Entry, Query, verify
from trunkline.storage import Database, Location, audit, exclusive
from trunkline.storage.notices import notify
from trunkline_gateway.hops import MIGRATIONS
from trunkline_gateway.rates import take_shared

WRITERS, IN_FLIGHT, SECONDS, ROUNDS = 4, 64, 3, 3
ENTRY = Entry(who="user:a", for_whom="user:a", action="call", task="t" * 36, allowed=True, rule="r")


def chain_at_once(db):
    """An entry that is chained in its own transaction, which holds the lock until its commit."""
    exclusive(db, "audit")
    row = ENTRY.model_dump(exclude={"number", "hash"}) | {"time": datetime.now(UTC).isoformat()}
    audit._INSERT(db, **audit._continuing_the_chain(db, [row])[0])


def end_a_call(db, lock=""):
    if lock:
        exclusive(db, lock)
    audit.append(db, ENTRY)
    notify(db, "moved", f"task {time.monotonic_ns()}")


WORK = {
    "one-lock chain": lambda hops: hops.begin(chain_at_once, alone=True),
    "sealed in batches": lambda hops: hops.run(audit.append, ENTRY),
    "with a notice": lambda hops: hops.run(end_a_call),
    "with one lock, shared commits": lambda hops: hops.run(end_a_call, "a team's budget"),
    "one team's rate limit": lambda hops: take_shared(hops, "team", 10**9),
}


async def write(location, name, start):
    """One replica's database for a few seconds. It is done once its entries are in the chain."""

    async def caller():
        count = 0
        while time.time() < start + SECONDS:
            await WORK[name](hops)
            count += 1
        return count

    async def sealer():
        while time.time() < start + SECONDS:
            await asyncio.sleep(audit.SEAL_SECONDS)
            await audit.seal(hops)

    async with Database.open(location, "hops", MIGRATIONS, repeatable=True) as hops:
        await asyncio.sleep(start - time.time())
        _, *counts = await asyncio.gather(sealer(), *(caller() for _ in range(IN_FLIGHT)))
        await audit.seal(hops)
        return sum(counts), time.time() - start


def writer(*arguments):
    return asyncio.run(write(*arguments))


async def rates(rig, *names):
    """A second, from all writers together, as the median of rounds that take turns."""
    location, found = Location("bench", rig.folder, rig.postgres()), {name: [] for name in names}
    loop, spawn, entries = asyncio.get_running_loop(), multiprocessing.get_context("spawn"), 0
    with ProcessPoolExecutor(WRITERS, spawn) as pool:
        for _ in range(ROUNDS + 1):  # the first starts the processes
            for name in names:
                job = pool, writer, location, name, time.time() + 1
                done = await asyncio.gather(*(loop.run_in_executor(*job) for _ in range(WRITERS)))
                total = sum(count for count, _ in done)
                found[name].append(total / max(seconds for _, seconds in done))
                entries += total * ("rate limit" not in name)
    async with Database.open(location, "hops", MIGRATIONS) as hops:
        assert (await hops.read(lambda db: verify(whole_chain(db)))).number == entries
    for name, each in found.items():
        print(f"{name}: {median(each[1:]):.0f} a second", flush=True)
    return [median(each[1:]) for each in found.values()]


def whole_chain(db):
    after = 0
    while page := audit.page(db, Query(after=after)):
        yield from page
        after = page[-1].number


async def audit_log(rig):
    locked, batched = await rates(rig, "one-lock chain", "sealed in batches")
    verdict(
        f"the one-lock chain against batches ({batched / locked:.1f} times)", locked / batched, 0.1
    )


async def locks(rig):
    await rates(rig, *list(WORK)[2:])


class Watched:
    """Some other processes, whose CPU is counted while calls go to the gateway."""

    def __init__(self, cpu_seconds):
        self.cpu_seconds, self.url = cpu_seconds, ""


def server_cpu_seconds(url):
    """Of a PostgreSQL server on this machine."""
    with psycopg.connect(url) as db:
        postmaster = psutil.Process(db.info.backend_pid).parent()

    def read():
        total = sum(postmaster.cpu_times()[:4])  # which has those that have ended
        for child in postmaster.children():
            with suppress(psutil.NoSuchProcess):
                total += sum(child.cpu_times()[:2])
        return total

    return read


async def replicas(rig):
    """What a hop at one replica costs that replica, another that only listens, and the server."""
    agent, url = rig.server("scripted").url, rig.postgres()
    busy = wait_for_agents(rig.gateway(agent, 1, url)).sign_in(5000)
    idle, server = wait_for_agents(rig.gateway(agent, 1, url)), Watched(server_cpu_seconds(url))
    costs = {"its own replica": busy, "each other replica": idle, "PostgreSQL": server}
    series = {name: Series(each, busy.probes(), 960, 16) for name, each in costs.items()}
    await interleave(list(series.values()), ROUNDS)
    for name, each in series.items():
        before = each.server.cpu_seconds()
        await asyncio.sleep(5)
        at_rest = (each.server.cpu_seconds() - before) / 5
        beyond = each.cpu_ms - at_rest * 1000 / each.tally.summary()["per_second"]
        print(f"a hop costs {name} {beyond:.3f} ms, beyond {at_rest:.1%} of a core at rest")


if __name__ == "__main__":
    known = {"audit": audit_log, "locks": locks, "replicas": replicas}
    for name in sys.argv[1:] or known:
        with Rig() as rig:
            asyncio.run(known[name](rig))
