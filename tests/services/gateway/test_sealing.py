"""Stored credentials are sealed, under a key that can be rotated and that nothing guesses at."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support.bare import Bare
from tests.support.planting import PLANTED, Outside, databases, found_in, signing_keys
from tests.support.processes import command
from tests.support.waiting import eventually
from trunkline import Agent, Call, Failed, Invalid
from trunkline.storage.keyring import Keyring

OLD, NEW = "old " * 8 + "key", "new " * 8 + "key"


@pytest.fixture
async def outside():
    async with Outside.running() as running:
        yield running


async def planted(lab, outside):
    await lab.start(**outside.fleet)
    await lab.has_agents(1)
    await outside.add_agent(lab)
    return await outside.begin(lab)


async def restarted(lab, *keys, replica="gateway"):
    await lab.servers[replica].stop()
    lab.sealing_keys[replica] = keys
    await lab.start_only(replica)


def keys_in_use(lab):
    engine = lab.location("gateway").engine("hops")
    try:
        with engine.connect() as db:
            return dict(db.exec_driver_sql("SELECT id, seals FROM sealing_keys").all())
    finally:
        engine.dispose()


def id_of(key):
    return Keyring([key]).newest


def reseal(lab, *keys, flags=()):
    env = {"TRUNKLINE_DATABASE": lab.database, "TRUNKLINE_SEALING_KEY": ",".join(keys)}
    env["TRUNKLINE_LEASE_SECONDS"] = 1  # for as long as it waits
    return command("reseal", "gateway", *flags, "--data", lab.folder, env=env)


async def test_credentials_are_in_no_database_and_are_used_after_a_restart(each_lab, outside):
    task = await planted(lab := each_lab, outside)
    await lab.client("olga", "operator").api("POST", "/api/keys")
    secrets = PLANTED | signing_keys(lab.folder / "gateway") | {"content": "Sure?"}
    assert found_in(await databases(lab.folder, lab.database), secrets) == {"content"}
    await lab.restart()
    await outside.check_all_are_used(lab, task)


async def test_a_missing_or_wrong_key_is_refused_and_destroys_nothing(lab, outside):
    task = await planted(lab, outside)
    await lab.down()
    (file := lab.folder / "gateway/sealing-key").rename(kept := lab.folder / "kept")
    before = lab.stored("gateway")
    with pytest.raises(Invalid, match=r"sealing-key is missing. Put that file back"):
        await restarted(lab)
    with pytest.raises(Invalid, match=f"{id_of(kept.read_text())}, which is not in TRUNKLINE_SEA"):
        await restarted(lab, NEW)
    assert (lab.stored("gateway") == before, file.exists()) == (True, False)
    await restarted(lab, kept.read_text())
    await outside.check_all_are_used(lab, task)


async def test_a_replica_makes_no_key_of_its_own_and_no_table(lab, postgres):
    lab.database, lab.sealing_keys["gateway"] = postgres, ()
    with pytest.raises(Invalid, match="give it to every replica as TRUNKLINE_SEALING_KEY"):
        await lab.start(Bare("a"))
    with psycopg.connect(postgres) as db:
        assert db.execute("SELECT to_regnamespace('gateway_hops')").fetchone() == (None,)


async def test_a_service_needs_a_key_only_if_it_sends_push_notifications(lab, postgres):
    lab.database, lab.sealing_keys["shop"] = postgres, ()
    (shop := Agent("shop", "Sells")).skill(effect="read")(_hello)
    await lab.start(shop)
    lab.settings = {"push_urls": ["http://127.0.0.1:1"]}
    with pytest.raises(Invalid, match=r"shop seals the credentials .* needs a key"):
        await restarted(lab, replica="shop")


async def _hello(call: Call) -> str:
    return "hello"


async def test_replicas_take_a_new_key_one_at_a_time(lab, postgres, outside):
    lab.database, lab.lease_seconds = postgres, 6
    lab.sealing_keys = {"gateway": (OLD,), "gateway 2": (OLD,)}
    first = await planted(lab, outside)
    twin = await lab.twin("gateway")

    await restarted(lab, NEW, OLD)
    await outside.check_all_are_used(lab, await outside.begin(lab), twin.url)
    refused = await reseal(lab, NEW, OLD)
    assert "lists another key first" in " ".join(refused.stderr.split())
    assert keys_in_use(lab) == {id_of(OLD): True}

    await restarted(lab, NEW, OLD, replica="gateway 2")
    await eventually(lambda: keys_in_use(lab) == {id_of(NEW): True})
    assert f"with the key {id_of(NEW)}, and" in (await reseal(lab, NEW, OLD)).stdout
    with pytest.raises(Invalid, match=id_of(NEW)):
        await restarted(lab, OLD, replica="gateway 2")
    await restarted(lab, NEW)
    await outside.check_all_are_used(lab, first)


async def test_a_command_replaces_the_key_that_a_gateway_made(lab, outside):
    task = await planted(lab, outside)
    old = (file := lab.folder / "gateway/sealing-key").read_text()
    await lab.down()
    assert (await reseal(lab)).returncode == 0
    assert keys_in_use(lab) == {id_of(file.read_text()): True}
    assert found_in(lab.stored("gateway"), {"key": old, "under it": id_of(old)}) == set()
    await lab.up("gateway")
    await outside.check_all_are_used(lab, task)


async def test_a_lost_key_costs_only_what_was_sealed_and_only_when_asked(lab, outside):
    task = await planted(lab, outside)
    await lab.down()
    (lab.folder / "gateway/sealing-key").unlink()
    assert (await reseal(lab)).returncode == 1
    assert "discarded 1 of its pushes" in (await reseal(lab, flags=["--discard-lost"])).stdout
    await lab.up("gateway")
    assert (await lab.client().send("yes", task=task)).text == "done"
    assert "x-user-token" not in outside.agents["listed"].turns[-1].headers
    assert await outside.add_agent(lab)


async def test_an_altered_value_is_not_used(lab):
    await lab.start(Bare("a"))
    await lab.down()
    with closing(sqlite3.connect(lab.folder / "gateway/hops.db")) as db, db:
        db.execute("UPDATE keys SET pem = substr(pem, 1, 40) || 'AAAA' || substr(pem, 45)")
    with pytest.raises(Failed, match="damaged, or was altered"):
        await lab.up("gateway")


async def test_a_stored_parent_handle_is_no_credential_by_itself(lab, outside):
    await planted(lab, outside)
    handle = outside.agents["listed"].turns[-1].parent
    for token in None, handle, lab.token("mallory"):
        thief = lab.client()
        thief.token, thief.headers = token, {"Trunkline-Parent": handle}
        assert (await thief.api("GET", "/api/memory")).status_code in (401, 403)
