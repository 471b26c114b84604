"""The audit log, and `trunkline audit`."""

import asyncio
import csv
import json
from contextlib import suppress
from functools import partial

import pytest
import sqlalchemy as sa
from a2a.utils.errors import TaskNotFoundError

from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.lab import ANYONE
from tests.support.processes import command
from tests.support.waiting import eventually
from trunkline import Invalid
from trunkline.api import audit
from trunkline.storage import Database
from trunkline.storage.audit import append
from trunkline_gateway.hops import MIGRATIONS

NOT_BOB = '@id("=not-bob") forbid (principal == User::"bob", action, resource);'


async def calls_b(turn):
    await turn.answer((await (await turn.gateway()).send(turn.text, skill="b.run")).text)


@pytest.fixture
async def busy(lab):
    await lab.start(Bare("a", calls_b), Bare("b"), policy=ANYONE + NOT_BOB)
    for user in "alice", "bob":
        await lab.client(user).send("my own words", skill="a.run")
    return lab


def gist(entries):
    return [
        tuple(e[k] for k in ("who", "for_whom", "action", "target", "allowed", "rule"))
        for e in entries
    ]


async def test_each_decision_says_who_for_whom_what_and_by_which_rule(busy):
    task = await busy.client().send("hi", skill="my own words")
    with suppress(TaskNotFoundError):
        await busy.client("bob").get(task)
    await Client(busy.url, "forged").api("GET", "/agents")
    await busy.client("bob").api("GET", "/api/audit")
    entries = await busy.audit()
    assert gist(entries) == [
        ("user:alice", "user:alice", "call", "a.run", True, "anyone"),
        ("agent:a", "user:alice", "call", "b.run", True, "anyone"),
        ("user:bob", "user:bob", "call", "a.run", False, "=not-bob"),
        ("user:alice", "user:alice", "call", "", False, "not_found"),
        ("user:bob", "user:bob", "get", "", False, "ownership"),
        ("", "", "request", "", False, "unauthenticated"),
        ("user:bob", "user:bob", "GET /api/audit", "", False, "role.auditor"),
    ]
    assert "my own words" not in json.dumps(entries)


async def test_approvals_are_recorded_with_their_deciders(lab):
    await lab.start(Bare("a"), agents={"a": {"skills": {"run": {"approval": "manager"}}}})
    task = await lab.client().send("yes", task=await lab.client().send("hi", skill="a.run"))
    await lab.client("morgan", "manager").decide(task.approval, "deny")
    assert gist(await lab.audit(task=task.id))[1:] == [
        ("user:alice", "user:alice", "approve", "a.run", True, "owner"),
        ("user:morgan", "user:alice", "approve", "a.run", False, "manager"),
    ]


async def test_the_chain_holds_under_racing_calls_and_the_table_is_append_only(each_lab):
    await each_lab.start(Bare("b"))
    await asyncio.gather(*(each_lab.client(f"u{n}").send(skill="b.run") for n in range(12)))
    assert audit.verify(audit.Entry(**entry) for entry in await each_lab.audit()).number == 12
    engine = each_lab.location("gateway").engine("hops")
    for statement in "UPDATE audit SET rule = 'x'", "DELETE FROM audit":
        with pytest.raises(sa.exc.DatabaseError, match="append-only"), engine.begin() as db:
            db.exec_driver_sql(statement)
    engine.dispose()


async def test_a_changed_missing_or_cut_entry_is_found(busy):
    first, second, third = entries = [audit.Entry(**entry) for entry in await busy.audit()]
    assert audit.verify(entries, head=second.hash) == third
    changed = second.model_copy(update={"allowed": False})
    rehashed = changed.model_copy(update={"hash": audit.chained(first.hash, changed.model_dump())})
    for spoilt, cause in [
        ([first, changed, third], "entry 2 was changed"),
        ([first, rehashed, third], "entry 3 was changed"),
        ([first, third], "entry 2 is missing"),
        ([first, second], "cut or rewritten"),
    ]:
        with pytest.raises(Invalid, match=cause):
            audit.verify(spoilt, head=third.hash)


async def test_the_command_searches_exports_and_verifies(busy, tmp_path):
    token = ("--token", busy.token("audrey", "auditor"))
    found = await busy.command(
        "audit", "search", "--who", "a", "--target", "b", "--allowed", *token
    )
    assert "agent:a for user:alice  call b.run  allowed by anyone" in found.stdout
    assert found.stdout.count("\n") == 1

    await busy.down()  # from here it reads the database
    table = await command("audit", "export", "--csv", "--data", busy.folder)
    assert list(csv.DictReader(table.stdout.splitlines()))[-1]["rule"] == "'=not-bob"
    file = tmp_path / "audit.jsonl"
    file.write_text((await command("audit", "export", "--data", busy.folder)).stdout)
    assert (await command("audit", "verify", file)).stdout.startswith("3 entries, unbroken")
    file.write_text(file.read_text().replace("user:bob", "user:eve"))
    broken = await command("audit", "verify", file)
    assert (broken.returncode, broken.stderr) == (
        1,
        "error: the audit log is broken: entry 3 was changed\n",
    )


async def test_a_gateway_seals_entries_unasked_and_those_that_a_dead_one_left(lab, postgres):
    lab.database, data = postgres, ("--data", lab.folder)
    await lab.start(Bare("b"))
    await lab.client().send(skill="b.run")

    async def run(*words):
        return await command("audit", *words, *data, env={"TRUNKLINE_DATABASE": postgres})

    async def verifies_as(start):
        return (await run("verify")).stdout.startswith(start)

    await eventually(partial(verifies_as, "1 entries, unbroken. 0 not yet sealed. Head: "))
    await lab.down()
    async with Database.open(lab.location("gateway"), "hops", MIGRATIONS) as database:
        left = audit.Entry(who="user:zoe", for_whom="", action="call", allowed=True, rule="r")
        await database.run(append, left)
    assert await verifies_as("1 entries, unbroken. 1 not yet sealed. Head: ")
    assert (await run("search", "--who", "zoe")).stdout.startswith("-  ")
    exported = await run("export")
    assert (exported.stdout.count("\n"), "1 more are not yet sealed" in exported.stderr) == (
        1,
        True,
    )

    await lab.up("b", "gateway")
    await eventually(partial(verifies_as, "2 entries, unbroken. 0 not yet sealed. Head: "))
