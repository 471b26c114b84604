"""On PostgreSQL an audit entry is stored with no lock, and sealed into the chain afterwards."""

import asyncio
import os
import threading
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from trunkline import Invalid
from trunkline.api.audit import Count, Entry, Query, verify
from trunkline.storage import Database, Location, audit, exclusive
from trunkline_gateway.hops import MIGRATIONS


@pytest.fixture
async def database(postgres, tmp_path):
    location = Location("gateway", tmp_path, postgres)
    async with Database.open(location, "hops", MIGRATIONS, repeatable=True) as database:
        yield database


def entry(task, **fields):
    plain = {"who": "user:a", "for_whom": "user:a", "action": "call", "allowed": True, "rule": "r"}
    return Entry(**plain | fields, task=str(task))


async def chain(database):
    entries = []
    while page := await database.read(audit.page, Query(after=len(entries))):
        entries += page
    verify(entries)
    return entries


async def while_open(database, work, meanwhile):
    done, go_on = threading.Event(), threading.Event()
    held = database.begin(lambda db: work(db) or done.set() or go_on.wait(), alone=True)
    await asyncio.to_thread(done.wait)
    try:
        return await meanwhile()
    finally:
        go_on.set()
        await held


async def test_an_entry_is_stored_while_another_holds_the_chains_lock(database):
    async def store():
        await database.run(audit.append, entry(1))
        return await database.read(audit.count, Query())

    counted = await while_open(database, lambda db: exclusive(db, "audit"), store)
    assert (counted, await chain(database)) == (Count(entries=1, unsealed=1), [])


async def test_an_entry_is_stored_only_with_its_decision(database):
    def fails(db):
        audit.append(db, entry(1))
        raise Invalid("after the entry")

    with pytest.raises(Invalid):
        await database.run(fails)
    assert await database.read(audit.count, Query()) == Count(entries=0, unsealed=0)


async def test_sealing_changes_nothing_but_the_number_and_hash(database):
    odd = entry('"\\ {1,2} \n é😀', rule="'); DROP TABLE audit; --", allowed=False)
    await database.run(audit.append, odd)
    (before,) = await database.read(audit.unsealed, Query())
    await audit.seal(database)
    (after,) = await chain(database)
    assert before == odd.model_copy(update={"time": before.time})
    assert after == before.model_copy(update={"number": 1, "hash": after.hash})


async def test_an_entry_whose_commit_comes_late_is_sealed_too(database):
    def early(db):
        db.execute(audit.UNSEALED.insert(), entry("slow").model_dump(exclude={"number", "hash"}))

    async def overtake():
        await database.run(audit.append, entry("quick"))
        await audit.seal(database)

    await while_open(database, early, overtake)
    await audit.seal(database)
    assert [each.task for each in await chain(database)] == ["quick", "slow"]


@pytest.mark.parametrize("sealed_after", ["page", "unsealed"])
async def test_a_search_finds_once_what_is_sealed_meanwhile(database, monkeypatch, sealed_after):
    await database.run(audit.append, entry(1))
    read, loop = getattr(audit, sealed_after), asyncio.get_running_loop()

    def read_and_seal(db, query):
        found = read(db, query)
        asyncio.run_coroutine_threadsafe(audit.seal(database), loop).result()
        return found

    monkeypatch.setattr(audit, sealed_after, read_and_seal)
    found = await database.read(lambda db: list(audit.search(db, Query())))
    assert [each.task for each in found] == ["1"]


async def test_racing_sealers_chain_a_backlog_once(database):
    await asyncio.gather(*(database.run(audit.append, entry(n)) for n in range(4500)))
    await asyncio.gather(*(audit.seal(database) for _ in range(3)))
    assert sorted(int(each.task) for each in await chain(database)) == list(range(4500))
    assert await database.read(audit.count, Query()) == Count(entries=4500, unsealed=0)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE audit_unsealed SET allowed = false",
        "DELETE FROM audit_unsealed",
        "DELETE FROM audit_unsealed WHERE task = '2'",
        "TRUNCATE audit_unsealed",
        "WITH gone AS (DELETE FROM audit_unsealed RETURNING *) INSERT INTO audit "
        "SELECT id, time, who, for_whom, action, target, task, NOT allowed, rule, '' FROM gone",
        "UPDATE audit SET hash = ''",
    ],
)
async def test_the_database_refuses_any_other_change(database, change):
    await database.run(audit.append, entry(1))
    await audit.seal(database)
    for task in 2, 3:
        await database.run(audit.append, entry(task))
    with pytest.raises(sa.exc.DatabaseError, match="append-only"):
        await database.run(lambda db: db.exec_driver_sql(change))
    await audit.seal(database)
    assert [each.task for each in await chain(database)] == ["1", "2", "3"]


async def test_a_query_has_dates_and_forgives_spaces(location):
    async with Database.open(location, "hops", MIGRATIONS) as database:
        await database.run(audit.append, entry(1, who="user:bob"))
        await database.run(audit.append, entry(2))
        await audit.seal(database)
        made = datetime.fromisoformat((await chain(database))[0].time)
        for query, matches in [
            (Query(who=" bob\t"), 1),
            (Query(who=" ", task=" 2 "), 1),
            (Query(until=made), 0),
            (Query(since=made, until=datetime.max.replace(tzinfo=UTC)), 2),
            (Query(since="0001-01-01T00:00+05:00", until="9999-12-31T23:59-05:00"), 2),
            (Query(before=2), 1),
        ]:
            assert len(await database.read(audit.page, query)) == matches
            assert (await database.read(audit.count, query)).entries == matches


async def test_what_is_shown_of_the_chain_on_sqlite_is_on_the_disk(tmp_path, monkeypatch):
    async with Database.open(Location("gateway", tmp_path), "hops", MIGRATIONS) as database:
        await database.begin(lambda db: audit.append(db, entry(1)), synced=False)
        synced = []
        monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
        assert len(await database.read(audit.page, Query())) == 1
        assert synced == [(tmp_path / "hops.db-wal").stat().st_ino]
