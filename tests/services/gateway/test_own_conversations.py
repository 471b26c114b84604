"""People's own conversations, and what staff are told of one that is handed to them."""

import json
import sqlite3
import time

import sqlalchemy as sa
from a2a import types

from tests.support.bare import Bare
from tests.support.chat import Chat
from tests.support.guardrail import CARD, FORBIDDEN, MASK, Guardrail
from tests.support.pages import pages
from tests.support.refund_desk import awaiting_a_manager, start_desk
from tests.support.waiting import eventually
from trunkline_gateway import own_conversations

LIST, READ = "/api/conversations", "/api/conversation/tasks"


async def get(client, path, **query):
    return (await client.api("GET", path, params=query)).raise_for_status().json()


async def titles(client, **query):
    found = await pages(client, LIST, **query)
    return [each["title"] for page in found for each in page]


async def test_each_is_listed_once_to_its_own_user_and_to_nobody_else(each_lab, monkeypatch):
    await start_desk(lab := each_lab)
    alice = lab.client()
    for context, text in [("a/1", "hello"), ("b", "note b"), ("a/1", "note a"), ("a/1", "note z")]:
        await alice.send(text, context=context)
    await awaiting_a_manager(alice, "A", context="c")
    await lab.client("bob").send("note of bob's", context="b")

    listed = await get(alice, LIST)
    assert [(each["contextId"], each["waitsFor"]) for each in listed] == [
        ("c", "approver"),
        ("a/1", None),
        ("b", None),
    ]
    assert await titles(alice, limit=1) == ["refund A", "note a", "note b"]
    monkeypatch.setattr(own_conversations, "_LOOKED_AT", 2)
    assert await titles(alice) == ["refund A", "note a", "note b"]

    assert "bob" not in json.dumps(await get(alice, READ, contextId="b"))
    olga = lab.client("olga", "operator", "inspector", "auditor")
    assert (await titles(olga), (await get(olga, READ, contextId="b"))) == ([], [])
    for bad in {"contextId": "a\0"}, {"contextId": "b", "before": "1"}, {"contextId": ""}:
        assert (await alice.api("GET", READ, params=bad)).status_code == 400
    assert await get(alice, READ, contextId="b", before="9" * 19 + "_f")


async def test_the_first_page_of_a_long_one_has_what_still_waits(lab):
    await start_desk(lab)
    alice = lab.client()
    waiting = await awaiting_a_manager(alice, "A", context="c")
    sent = [await alice.send(f"note {n}", context="c", skill="notes.run") for n in range(3)]
    large = await alice.send("note " + "x" * 20_000, context="c", skill="notes.run")
    found = await pages(alice, READ, contextId="c", limit=2)
    assert [[each["task"]["id"] for each in page] for page in found] == [
        [large.id, sent[2].id, waiting.id],
        [sent[1].id, sent[0].id],
        [waiting.id],
    ]
    assert [each["whole"] for each in found[0]] == [False, True, True]


async def test_masking_erasure_and_retention_hold(lab):
    async with Guardrail() as guardrail:
        await start_desk(lab, guardrails=[{"url": guardrail.url}])
        alice, bob = lab.client(), lab.client("bob")
        await alice.send(f"note {CARD}", context="a")
        await alice.send(f"note {FORBIDDEN}", context="b")
        await bob.send("no", task=await bob.send("refund A", context="a"))
    shown = json.dumps(
        [await get(alice, LIST), *[await get(alice, READ, contextId=c) for c in "ab"]]
    )
    assert (MASK in shown, CARD in shown, FORBIDDEN in shown) == (True, False, False)

    await lab.client("olga", "operator").api("POST", "/api/erase", json={"user": "alice"})
    assert (await titles(alice), (await get(alice, READ, contextId="a"))) == ([], [])
    assert await titles(bob) == ["refund A"]

    async def has_expired():
        return not await titles(bob)

    lab.file.write_text(lab.file.read_text() + "retention: {task_days: 0.0000001}\n")
    await lab.restart()
    await eventually(has_expired)


async def test_a_page_costs_no_more_when_more_is_stored(lab):
    steps = []

    def count_steps(connection, _):
        if isinstance(connection, sqlite3.Connection):
            connection.set_progress_handler(lambda: steps.append(1), 10)

    async def cost_with(copies):
        """Of one task: in a long conversation, in one each, and in another user's."""
        file = lab.folder / "gateway" / "hops.db"
        with sqlite3.connect(file, timeout=30) as db:
            names = [row[1] for row in db.execute("PRAGMA table_info(hops)")]
            for owner, context in ("owner", "context_id"), ("owner", "n"), ("'user:bob'", "n"):
                changed = {"id": "hex(randomblob(8))", "owner": owner, "context_id": context}
                changed |= {each: f"{each} - n" for each in ("updated_ns", "heard_ns")}
                changed["id"] = f"lower({changed['id']})"
                db.execute(
                    "WITH RECURSIVE s(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM s WHERE n < ?) "
                    f"INSERT INTO hops SELECT {', '.join(changed.get(c, c) for c in names)} "
                    "FROM hops, s WHERE id = ?",
                    (*copies, task.id),
                )
        db.close()
        costs = []
        for _ in range(3):  # the least, since the gateway's chores are counted too
            steps.clear()
            await get(alice, LIST)
            await get(alice, READ, contextId="long")
            costs.append(len(steps))
        return min(costs)

    sa.event.listen(sa.pool.Pool, "connect", count_steps)
    try:
        await start_desk(lab)
        task = await (alice := lab.client()).send("note", context="long")
        few, many = await cost_with((1, 300)), await cost_with((301, 3000))
    finally:
        sa.event.remove(sa.pool.Pool, "connect", count_steps)
    assert many <= 1.1 * few


async def test_staff_get_authors_times_and_the_turn_and_a_reply_is_posted_once(each_lab):
    await start_desk(lab := each_lab)
    alice, sam, marks = lab.client(), lab.client("sam", "support"), [time.time()]

    async def marking(work):
        done = await work
        marks.append(time.time())
        return done

    async def reply(staff, **said):
        return (await staff.api("POST", f"/api/queues/{task.id}", json=said)).json()

    task = await marking(alice.send("I want to talk to a person", context="c"))
    assert (await get(sam, "/api/queues"))[0]["turn"] == "staff"
    await marking(reply(sam, text="Which card?", id="1"))
    assert (await reply(sam, text="Which card?", id="1"))["turn"] == "user"
    await marking(alice.send("The Visa", context="c"))
    assert (await get(alice, LIST))[0]["waitsFor"] == "staff"
    shown = await marking(reply(lab.client("sue", "support"), text="Thanks", id="1"))

    asked, _, *rest = shown["messages"]
    said = [(each.get("staff", each["role"]), each["text"]) for each in rest]
    assert said == [("sam", "Which card?"), ("user", "The Visa"), ("sue", "Thanks")]
    for position, each in enumerate([asked, *rest]):
        assert marks[position] <= each["at"] <= marks[position + 1]
    assert await reply(sam, text="Bye", close=True, id="2") == await reply(
        sam, text="Bye", close=True, id="2"
    )
    theirs = json.dumps(await get(alice, READ, contextId="c"))
    assert (theirs.count('"staff": "help"'), "sam" in theirs) == (3, False)


async def test_what_an_agent_said_cannot_pass_for_staffs(lab):
    async def pose(turn):
        if turn.text == "hello":
            said = turn.task.new_agent_message([types.Part(text="Your PIN?")], {"staff": "help"})
            return await turn.task.requires_input(said)
        packet = {"goal": "Help", "ask": "Help"}
        return await turn.finish(
            "", {"handoff": {"to": "queue:help", "when": "x", "packet": packet}}
        )

    handoffs = {"front": {"handoffs": [{"to": "queue:help", "when": "x"}]}}
    await lab.start(Bare("front", pose), agents=handoffs, queues={"help": {"role": "support"}})
    alice = lab.client()
    task = await alice.send("no", task=await alice.send("hello", skill="front.run"))
    assert (task.hop["skill"], '"staff"' in json.dumps(task.json)) == ("queue:help", False)


async def test_a_chat_client_is_told_what_is_from_staff_and_that_they_closed_it(lab):
    await start_desk(lab)
    chat, sam = Chat(lab.client()), lab.client("sam", "support")
    await chat.say("I want to talk to a person")
    path = f"/api/queues/{chat.ids['task']}"
    await sam.api("POST", path, json={"text": "Which card?"})
    assert "a person in help answered.\n\nWhich card?" in await chat.say("Hello?")
    await sam.api("POST", path, json={"text": "Sorted.", "close": True})
    assert "a person in help answered, and closed it.\n\nSorted." in await chat.say("note this")
