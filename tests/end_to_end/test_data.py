"""Backing up, restoring and moving a fleet's data, with a refund in the middle of its saga."""

import asyncio
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from tests.conftest import new_postgres
from tests.support.bare import Bare
from tests.support.processes import Apart, command, free_port
from tests.support.shop import AGENTS, customer, rows, write_shop
from tests.support.waiting import PATIENCE
from trunkline import Conflict, Invalid
from trunkline.cli.data import erase, migrate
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
        assert (await command("backup", tmp_path / "b.zip", "--data", old.data)).returncode == 0

    with_nothing_else = {"TRUNKLINE_DATABASE": postgres, "TRUNKLINE_SEALING_KEY": ""}
    new = Apart(tmp_path / "elsewhere", file, AGENTS, with_nothing_else)
    assert (await command("restore", tmp_path / "b.zip", "--data", new.data)).returncode == 0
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
    back_up(old, postgres, archive := tmp_path / "b.zip")
    with pytest.raises(Conflict, match="is not empty"):
        restore(archive, tmp_path / "new", postgres)
    with pytest.raises(Invalid, match="set TRUNKLINE_DATABASE"):
        restore(archive, tmp_path / "new", "")
    restore(archive, tmp_path / "new", another_postgres)
    assert await store_id(Location("shop", tmp_path / "new", another_postgres)) == before


async def test_a_backup_overwrites_nothing_and_a_damaged_one_restores_nothing(tmp_path):
    await store_id(Location("shop", old := tmp_path / "old"))
    back_up(old, "", archive := tmp_path / "b.zip")
    assert archive.stat().st_mode & 0o077 == 0
    with pytest.raises(Conflict, match="exists already"):
        back_up(old, "", archive)
    with pytest.raises(Conflict, match="is not empty"):
        restore(archive, old, "")
    whole = archive.read_bytes()
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as other:
        other.writestr("trunkline-backup-2/data/x", "")
    at = len(whole) // 2
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for damaged in whole[:-20], flipped, b"", (tmp_path / "other.zip").read_bytes():
        archive.write_bytes(damaged)
        with pytest.raises(Invalid, match="is not a backup"):
            restore(archive, tmp_path / "new", "")
        assert list((tmp_path / "new").iterdir()) == []


async def test_data_that_was_not_moved_is_not_silently_left_behind(tmp_path):
    await store_id(Location("shop", tmp_path))
    with pytest.raises(Invalid, match="migrate --from-sqlite"):
        await store_id(Location("shop", tmp_path, f"postgresql://127.0.0.1:{free_port()}/x"))


async def test_nothing_takes_a_fleet_on_postgres_for_an_empty_one_on_sqlite(
    lab, postgres, another_postgres, tmp_path_factory
):
    lab.database, archive = postgres, tmp_path_factory.mktemp("backups") / "b.zip"
    await lab.start(Bare("echo"))
    await lab.down()
    with pytest.raises(Invalid, match="gateway is in PostgreSQL; set TRUNKLINE_DATABASE"):
        Location("gateway", lab.folder / "gateway").engine("hops")
    for url, why in [
        ("", "is in PostgreSQL; set TRUNKLINE_DATABASE"),
        (another_postgres, "is empty"),
        ("nonsense", "must be a postgresql:// URL"),
        ("postgresql://127.0.0.1:port/x", "not a valid URL"),
    ]:
        with pytest.raises(Invalid, match=why):
            back_up(lab.folder, url, archive)
    assert not archive.exists()


def test_a_backup_has_the_latest_commit_of_a_service_whose_folder_is_a_link(tmp_path):
    for name in "data", "disk":
        (tmp_path / name).mkdir()
    with pytest.raises(Invalid, match="there is no data"):
        back_up(tmp_path / "data", "", tmp_path / "b.zip")
    (tmp_path / "data/billing").symlink_to(tmp_path / "disk")
    with closing(sqlite3.connect(tmp_path / "disk/store.db")) as db:
        db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE ledger AS SELECT 5340 AS cents")
        back_up(tmp_path / "data", "", tmp_path / "b.zip")
    restore(tmp_path / "b.zip", tmp_path / "new", "")
    with closing(sqlite3.connect(tmp_path / "new/billing/store.db")) as db:
        assert db.execute("SELECT cents FROM ledger").fetchall() == [(5340,)]


@pytest.mark.parametrize("user", [" ", "caf\udce9"], ids=["blank", "latin-1"])
def test_a_name_that_nobody_can_have_is_not_reported_erased(user):
    with pytest.raises(Invalid, match="must be a user's name"):
        erase(user=user)


def test_a_folder_that_is_not_there_is_neither_made_nor_called_up_to_date(tmp_path, capsys):
    migrate("gateway", data=tmp_path / "typo")
    assert "no data in" in capsys.readouterr().out
    assert not (tmp_path / "typo").exists()
