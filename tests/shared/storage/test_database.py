"""Stores and their migrations, on SQLite and on PostgreSQL."""

import asyncio
import threading

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

import trunkline_gateway.app  # noqa: F401 (it declares all of the gateway's tables)
from tests.support.processes import free_port
from trunkline import Invalid, Unavailable
from trunkline.kit import runs
from trunkline.storage import Database, Location, exclusive
from trunkline.storage.audit import AUDIT
from trunkline.storage.sealing import IN_USE
from trunkline.tasks.replicas import LEASES, STORE
from trunkline_gateway import hops


@pytest.mark.parametrize(
    ("migrations", "tables"),
    [
        (runs.MIGRATIONS, [runs.RUNS.metadata, LEASES.metadata, STORE.metadata]),
        (hops.MIGRATIONS, [hops.HOPS.metadata, AUDIT.metadata, LEASES.metadata]),
    ],
    ids=["kit", "gateway"],
)
@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection of expression-based index")
async def test_the_migrations_make_the_tables_that_the_code_uses(location, migrations, tables):
    tables = [*tables, IN_USE.metadata]
    # It is on an expression, which Alembic cannot compare. Its use is tested with the lists.
    opts = {"include_name": lambda name, *_: name != "hops_by_skill"}

    def compare(db):
        return compare_metadata(MigrationContext.configure(db, opts=opts), tables)

    for _ in "first start", "second start":
        async with Database.open(location, "main", migrations) as database:
            assert await database.run(compare) == []


async def test_data_from_a_newer_release_is_refused(location):
    async with Database.open(location, "main", runs.MIGRATIONS) as database:
        await database.run(
            lambda db: db.exec_driver_sql("UPDATE alembic_version SET version_num = '9'")
        )
    with pytest.raises(Invalid, match="a newer release wrote"):
        async with Database.open(location, "main", runs.MIGRATIONS):
            pass


async def test_a_transaction_is_whole_and_a_named_lock_takes_turns(location):
    receipts = runs.RUNS.receipts

    def add(db, fail):
        exclusive(db, "counter")
        number = db.scalar(sa.select(sa.func.count()).select_from(receipts))
        db.execute(receipts.insert(), {"owner": "o", "message_id": str(number), "task_id": ""})
        if fail:
            raise Invalid("after the write")

    async with Database.open(location, "main", runs.MIGRATIONS) as database:
        await asyncio.gather(*(database.run(add, n % 2) for n in range(20)), return_exceptions=True)
        stored = await database.run(lambda db: db.scalars(sa.select(receipts.c.message_id)).all())
    assert sorted(map(int, stored)) == list(range(10))


async def test_a_database_that_is_down_or_damaged_is_unavailable(tmp_path):
    (tmp_path / "main.db").write_text("not a database, and long enough to have a header" * 9)
    for name, url in ("main", ""), ("new", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x"):
        with pytest.raises(Unavailable, match=r"^the database of shop is unavailable$"):
            async with Database.open(Location("shop", tmp_path, url), name, runs.MIGRATIONS):
                pass


async def test_work_that_shares_a_commit_is_not_reported_done_if_that_commit_fails(tmp_path):
    receipts, busy, queued = runs.RUNS.receipts, threading.Event(), threading.Event()

    def add(text):
        row = {"owner": "o", "message_id": text, "task_id": ""}
        return database.begin(lambda db: db.execute(receipts.insert(), row))

    async with Database.open(Location("shop", tmp_path), "main", runs.MIGRATIONS) as database:
        await database.run(lambda db: db.exec_driver_sql("PRAGMA max_page_count = 1").all())
        holding = database.begin(lambda db: busy.set() or queued.wait())
        await asyncio.to_thread(busy.wait)
        both = add("small"), add("large" * 100_000)
        queued.set()
        await holding
        for each in both:
            with pytest.raises(Unavailable, match="its disk is full"):
                await each
        await add("later")
        stored = await database.run(lambda db: db.scalars(sa.select(receipts.c.message_id)).all())
    assert stored == ["later"]
