"""The column type, on a table of the test's own, and the setting that has its keys."""

from dataclasses import replace

import pytest
import sqlalchemy as sa

from trunkline import Invalid
from trunkline.kit.runs import MIGRATIONS
from trunkline.storage import Database, Location
from trunkline.storage.columns import AsJson, as_it_is
from trunkline.storage.sealed import Sealed
from trunkline.storage.sealing import Secrets
from trunkline.tasks.rotation import seal_if_agreed

OLD, NEW = "o" * 32, "n" * 32
TOKENS = sa.Table(
    "tokens",
    sa.MetaData(),
    sa.Column("user", sa.Text, primary_key=True),
    sa.Column("server", sa.Integer, primary_key=True),
    sa.Column("token", Sealed(AsJson(dict))),
)


def opened(location, *keys):
    at = replace(location, sealing_keys=keys)
    return Database.open(at, "tasks", MIGRATIONS, Secrets(TOKENS.metadata))


async def test_any_tables_sealed_column_is_rotated_however_many_rows_it_has(location):
    rows = [(f"u{n // 7:03}", n % 7, {"token": "猫\0"} if n else None) for n in range(1100)]
    async with opened(location, OLD) as database:
        await database.run(TOKENS.create)
        await database.run(lambda db: db.execute(TOKENS.insert().values(rows)).close())
    async with opened(location, NEW, OLD) as database:
        assert await seal_if_agreed(database)
    async with opened(location, NEW) as database:
        everything = TOKENS.select().order_by(*TOKENS.primary_key)
        assert await database.run(lambda db: db.execute(everything).all()) == rows
        stored = await database.run(lambda db: set(db.scalars(sa.select(as_it_is(TOKENS.c.token)))))
        assert len(stored) == len(rows)


@pytest.mark.parametrize(
    "text", [f"{NEW},{OLD}", f" {NEW} , {OLD},", f"\ufeff{NEW}\r\n\r\n{OLD}\r\n"]
)
def test_keys_are_parted_by_commas_or_lines(text, tmp_path, monkeypatch):
    (file := tmp_path / "keys").write_bytes(text.encode())
    file.chmod(0o600)
    monkeypatch.setenv("TRUNKLINE_SEALING_KEY_FILE", str(file))
    location = Location.from_environment("shop", tmp_path)
    assert (location.sealing_keys, NEW in repr(location)) == ((NEW, OLD), False)


@pytest.mark.parametrize("text", ["hunter2", f"{NEW},hunter2", ",".join([NEW] * 17)])
def test_a_short_key_or_too_many_are_refused_and_not_shown(text, tmp_path, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SEALING_KEY", text)
    with pytest.raises(Invalid, match="TRUNKLINE_SEALING_KEY") as refused:
        Location.from_environment("shop", tmp_path)
    assert not any(key in str(refused.value) for key in text.split(","))


def test_an_empty_key_file_is_not_taken_for_no_setting(tmp_path, monkeypatch):
    (file := tmp_path / "keys").touch(0o600)
    monkeypatch.setenv("TRUNKLINE_SEALING_KEY_FILE", str(file))
    with pytest.raises(Invalid, match="is empty"):
        Location.from_environment("shop", tmp_path)
