"""An idle event loop runs a transaction on SQLite itself, unless that would have to wait."""

import asyncio
import threading
from contextlib import closing

import pytest

from trunkline import Invalid
from trunkline.kit import runs
from trunkline.storage import Database, Location
from trunkline.storage.location import connect_sqlite


@pytest.fixture
async def database(tmp_path):
    async with Database.open(Location("shop", tmp_path), "main", runs.MIGRATIONS) as database:
        await database.run(lambda db: db.exec_driver_sql("CREATE TABLE notes (text)"))
        yield database


def note(db, text="a note"):
    """Says whether it ran on the event loop."""
    db.exec_driver_sql("INSERT INTO notes VALUES (?)", (text,))
    return threading.current_thread() is threading.main_thread()


def when_idle(database, work=note):
    return database.begin(work, synced=False, idle=True)


async def count(database):
    return await database.read(lambda db: db.exec_driver_sql("SELECT count(*) FROM notes").scalar())


async def test_only_work_that_is_not_synced_runs_on_an_idle_loop(database):
    assert await when_idle(database)
    assert not await database.begin(note, synced=False)
    assert not await database.begin(note, idle=True)
    assert await count(database) == 3


async def test_a_refusal_there_undoes_its_work(database):
    def refused(db):
        note(db)
        raise Invalid("after the write")

    with pytest.raises(Invalid, match="after the write"):
        await when_idle(database, refused)
    assert await count(database) == 0
    assert await when_idle(database)


async def test_the_loop_does_not_wait_for_another_process(database, tmp_path):
    with closing(connect_sqlite(tmp_path / "main.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = when_idle(database)
        assert await count(database) == 0
        other.execute("COMMIT")
    assert not await waiting
    assert await count(database) == 1


async def test_the_loop_does_not_wait_for_the_thread(database):
    begun, go_on = threading.Event(), threading.Event()
    slow = database.begin(lambda db: (begun.set(), go_on.wait()))
    await asyncio.to_thread(begun.wait)
    waiting = when_idle(database)
    assert await count(database) == 0
    go_on.set()
    assert (await asyncio.gather(slow, waiting))[1] is False


async def test_the_threads_next_commit_moves_a_long_log_into_the_file(database, tmp_path):
    large = "x" * 5_000_000
    assert await when_idle(database, lambda db: note(db, large))
    assert (tmp_path / "main.db").stat().st_size < len(large)
    await database.run(note)
    assert (tmp_path / "main.db").stat().st_size > len(large)
