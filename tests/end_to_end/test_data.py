"""Backing up, restoring and moving a fleet's data, with a refund in the middle of its saga."""

import asyncio
import shutil
import tarfile

import pytest

from tests.conftest import new_postgres
from tests.support.processes import Apart, Up, command, free_port
from tests.support.shop import AGENTS, customer, rows, write_shop
from tests.support.waiting import PATIENCE
from trunkline import Conflict, Invalid
from trunkline.kit.runs import MIGRATIONS
from trunkline.storage import Database, Location
from trunkline.storage.backup import back_up, restore

REFUNDS = "SELECT cents FROM ledger WHERE approval_id IS NOT NULL ORDER BY cents"
another_postgres = pytest.fixture(new_postgres, name="another_postgres")


async def test_a_fleet_in_mid_saga_is_backed_up_restored_and_moved_to_postgres(tmp_path, postgres):
    file, env = write_shop(tmp_path)
    agents = AGENTS | {"orders": "tests.support.mortal_orders:agent"}
    with Apart(tmp_path, file, agents, env, only=["gateway", "orders", "policy", "billing"]) as old:
        alice = customer(old, 30)
        small, large = [
            await alice.send(f"cancel {order}, I ordered it by mistake", skill="orders.cancel")
            for order in (alice.small, alice.large)
        ]
        large = await alice.send("yes", task=large)
        (tmp_path / "die-at").write_text("after billing.refund")
        await alice.send("yes", task=small, immediately=True)
        await asyncio.to_thread(old.processes["orders"].wait, PATIENCE)
        assert (await command("backup", tmp_path / "b.tgz", "--data", old.data)).returncode == 0

    new = Up(tmp_path / "elsewhere", file, {"TRUNKLINE_DATABASE": postgres})
    assert (await command("restore", tmp_path / "b.tgz", "--data", new.data)).returncode == 0
    moved = await command("migrate", file, "--from-sqlite", "--data", new.data, env=new.env)
    assert moved.stdout.count("moved") == 4, moved.stderr
    with pytest.raises(Invalid, match="has moved to PostgreSQL"):
        Location("billing", new.data / "billing").engine("store")
    with new:
        alice.url = new.url  # with the token that she had
        assert (await alice.ended(small)).state == "COMPLETED"
        await new.client("morgan", "manager").decide(large.approval)
        assert (await alice.ended(large)).state == "COMPLETED"
        assert rows(new, "billing", "store", REFUNDS) == [(5340,), (124900,)]
        verified = await command("audit", "verify", "--data", new.data, env=new.env)
        assert "unbroken" in verified.stdout


async def store_id(location):
    async with Database.open(location, "tasks", MIGRATIONS) as database:
        return await database.run(lambda db: db.exec_driver_sql("SELECT id FROM store").scalar())


async def test_postgres_is_backed_up_and_restored_only_into_an_empty_database(
    tmp_path, postgres, another_postgres
):
    if not shutil.which("pg_dump"):
        pytest.skip("needs pg_dump on the path")
    (old := tmp_path / "old").mkdir()
    before = await store_id(Location("shop", old, postgres))
    back_up(old, postgres, archive := tmp_path / "b.tgz")
    with pytest.raises(Conflict, match="is not empty"):
        restore(archive, tmp_path / "new", postgres)
    with pytest.raises(Invalid, match="set TRUNKLINE_DATABASE"):
        restore(archive, tmp_path / "new", "")
    restore(archive, tmp_path / "new", another_postgres)
    assert await store_id(Location("shop", tmp_path / "new", another_postgres)) == before


async def test_a_backup_overwrites_nothing_and_a_damaged_one_restores_nothing(tmp_path):
    await store_id(Location("shop", old := tmp_path / "old"))
    back_up(old, "", archive := tmp_path / "b.tgz")
    assert archive.stat().st_mode & 0o077 == 0
    with pytest.raises(Conflict, match="exists already"):
        back_up(old, "", archive)
    with pytest.raises(Conflict, match="is not empty"):
        restore(archive, old, "")
    whole = archive.read_bytes()
    with tarfile.open(tmp_path / "other.tgz", "w:gz") as other:
        other.add(old, "trunkline-backup-2")
    flipped = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    for damaged in whole[:-20], flipped, b"", (tmp_path / "other.tgz").read_bytes():
        archive.write_bytes(damaged)
        with pytest.raises(Invalid, match="is not a backup"):
            restore(archive, tmp_path / "new", "")
        assert list((tmp_path / "new").iterdir()) == []


async def test_data_that_was_not_moved_is_not_silently_left_behind(tmp_path):
    await store_id(Location("shop", tmp_path))
    with pytest.raises(Invalid, match="migrate --from-sqlite"):
        await store_id(Location("shop", tmp_path, f"postgresql://127.0.0.1:{free_port()}/x"))
