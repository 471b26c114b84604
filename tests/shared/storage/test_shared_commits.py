"""Transactions that wait together share a commit, and none suffers for another."""

import asyncio
import threading
from contextlib import asynccontextmanager, suppress

import pytest
import sqlalchemy as sa

from trunkline import Invalid
from trunkline.kit import runs
from trunkline.storage import Database, Location, exclusive
from trunkline.storage.deferred import defer

RECEIPTS = runs.RUNS.receipts


@pytest.fixture
def patient(monkeypatch):
    """No second thread takes the queue from under a test, however busy the machine."""
    monkeypatch.setattr("trunkline.storage.batches._PATIENCE_SECONDS", 60)


@pytest.fixture
async def database(location):
    async with Database.open(location, "main", runs.MIGRATIONS, repeatable=True) as database:
        yield database


@pytest.fixture
async def on_postgres(postgres, tmp_path):
    location = Location("service", tmp_path, postgres)
    async with Database.open(location, "main", runs.MIGRATIONS, repeatable=True) as database:
        yield database


@asynccontextmanager
async def held(database, work=lambda db: None, **options):
    """A transaction that stays open meanwhile, so that whatever is begun queues behind it."""
    busy, go_on = threading.Event(), threading.Event()
    holding = database.begin(lambda db: work(db) or busy.set() or go_on.wait(), **options)
    await asyncio.to_thread(busy.wait)
    try:
        yield
    finally:
        go_on.set()
        await holding


async def together(database, *works):
    async with held(database):
        begun = [database.begin(work) for work in works]
    return await asyncio.gather(*begun, return_exceptions=True)


def write_all(db, names):
    db.execute(RECEIPTS.insert(), [{"owner": "o", "message_id": n, "task_id": ""} for n in names])


def writes(name, then=lambda db: None):
    def work(db):
        write_all(db, [name])
        defer(write_all, f"{name}, later")
        return then(db)

    return work


def refuse(db):
    raise Invalid("after the write")


async def stored(database):
    return await database.run(lambda db: set(db.scalars(sa.select(RECEIPTS.c.message_id))))


def both(*names):
    return {*names, *(f"{name}, later" for name in names)}


def transaction_id(db):
    return db.scalar(sa.text("SELECT txid_current()"))


async def test_those_that_wait_on_postgresql_share_one_transaction(patient, on_postgres):
    assert len(set(await together(on_postgres, *[transaction_id] * 5))) == 1


async def test_a_services_own_work_on_postgresql_is_never_run_twice(postgres, tmp_path):
    calls, location = [], Location("service", tmp_path, postgres)
    async with Database.open(location, "main", runs.MIGRATIONS) as database:
        await together(database, calls.append, calls.append, refuse)
    assert len(calls) == 2


@pytest.mark.parametrize("failing", [{0}, {2}, {4}, {1, 3}, {0, 1, 2, 3, 4}], ids=str)
async def test_one_that_fails_is_undone_alone(patient, database, failing):
    works = [writes(str(n), refuse if n in failing else lambda db, n=n: n) for n in range(5)]
    results = await together(database, *works)
    assert [type(each) if n in failing else each for n, each in enumerate(results)] == [
        Invalid if n in failing else n for n in range(5)
    ]
    assert await stored(database) == both(*(str(n) for n in range(5) if n not in failing))


async def test_a_bad_statement_fails_only_its_own_work(patient, database):
    await database.run(write_all, ["taken"])
    results = await together(database, writes("a"), writes("taken"), writes("b"))
    assert [type(each) for each in results] == [type(None), sa.exc.IntegrityError, type(None)]
    assert await stored(database) == {"taken", *both("a", "b")}


async def test_a_bad_deferred_write_fails_only_its_own_work(patient, database):
    await database.run(write_all, ["bad, later"])
    results = await together(database, writes("a"), writes("bad"), writes("b"))
    assert [each is None for each in results] == [True, False, True]
    assert await stored(database) == {"bad, later", *both("a", "b")}


async def test_work_that_hides_an_error_does_not_lose_anothers_write(patient, on_postgres):
    def hides(db):
        with suppress(sa.exc.DatabaseError):
            db.exec_driver_sql("SELECT 1 / 0")

    await together(on_postgres, lambda db: write_all(db, ["a"]), hides)
    assert await stored(on_postgres) == {"a"}


async def test_one_that_waits_for_a_lock_holds_up_no_other(patient, on_postgres):
    async with held(on_postgres, lambda db: exclusive(db, "it"), alone=True):
        async with held(on_postgres):
            first = on_postgres.begin(writes("a"))
            waiting = on_postgres.begin(writes("b", lambda db: exclusive(db, "it")))
            last = on_postgres.begin(writes("c"))
        await asyncio.gather(first, last)
        assert (waiting.done(), await stored(on_postgres)) == (False, both("a", "c"))
    await waiting
    assert await stored(on_postgres) == both("a", "b", "c")


async def test_a_slow_commit_does_not_hold_up_the_next(on_postgres):
    async with held(on_postgres):
        await on_postgres.run(writes("a"))
        assert await stored(on_postgres) == both("a")


async def test_a_long_read_holds_up_no_write(database):
    reading, go_on = threading.Event(), threading.Event()

    def read(db):
        found = db.scalars(sa.select(RECEIPTS.c.message_id)).all()
        reading.set()
        go_on.wait()
        return found

    slow = asyncio.create_task(database.read(read))
    await asyncio.to_thread(reading.wait)
    await database.run(writes("a"))
    go_on.set()
    assert (await slow, await stored(database)) == ([], both("a"))
