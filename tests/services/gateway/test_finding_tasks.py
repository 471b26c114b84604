"""Lists of requests: their filters, their pages, and that a long history does not slow them."""

from datetime import UTC, datetime

import httpx
import pytest
import sqlalchemy as sa
from a2a.types import Part

from tests.support.bare import Bare
from tests.support.pages import pages
from tests.support.stored_tasks import connected, copy_task
from trunkline.api.tasks import TaskQuery, UnsureQuery
from trunkline.client.connection import Connection
from trunkline_gateway.observability import activity, listing

PACKET = {"goal": "g", "facts": {}, "actions": [], "questions": [], "ask": "Help"}


async def spend(turn, tokens):
    charge = {"key": "k", "tokens": tokens, "cost": "0", "used": True}
    (await (await turn.gateway()).api("POST", "/api/spend", json=charge)).raise_for_status()


async def back(turn):
    await spend(turn, 1)
    await (turn.task.failed() if turn.text == "fail" else turn.answer("done"))


async def front(turn):
    await spend(turn, 10)
    await (await turn.gateway()).send("go", skill="back.run")
    await turn.finish("", {"handoff": {"to": "heir.run", "when": "always", "packet": PACKET}})


async def heir(turn):
    await spend(turn, 100)
    for _ in range(2):
        await (await turn.gateway()).send("go", skill="back.run")
    await turn.answer("done")


@pytest.fixture
async def fleet(each_lab):
    handoffs = {"front": {"handoffs": [{"to": "heir.run", "when": "always"}]}}
    agents = Bare("back", back), Bare("front", front), Bare("heir", heir)
    return await each_lab.start(*agents, agents=handoffs)


async def test_a_request_is_found_by_user_skill_state_or_time_behind_any_number(fleet):
    olga, bob = fleet.client("olga", "operator"), fleet.client("bob")
    failed = await bob.send("fail", skill="back.run")
    between = datetime.now(UTC).isoformat()
    handed = await bob.send("go", skill="front.run")
    newest = await fleet.client().send("go", skill="back.run")
    with connected(fleet.location("gateway")) as db:
        copy_task(db, newest.id, 249, apart_ns=0)

    async def ids(client, **query):
        return [
            each["task"] for page in await pages(client, "/api/tasks", **query) for each in page
        ]

    assert [*map(len, await pages(olga, "/api/tasks"))] == [100, 100, 52]
    assert len({*await ids(olga, limit=126)}) == 252
    assert await ids(olga, user=" bob ", limit=1) == await ids(bob) == [handed.id, failed.id]
    assert await ids(olga, skill="front.run") == [handed.id]
    assert await ids(olga, state="FAILED") == await ids(olga, until=between) == [failed.id]
    assert await ids(olga, user="bob", since=between) == [handed.id]
    assert await ids(bob, user="bob", skill="back.run", state="FAILED") == [failed.id]
    assert await ids(olga, until="0001-01-01T00:00:00Z") == await ids(olga, user="bo") == []
    async with httpx.AsyncClient() as http:
        api = Connection(http, fleet.url, fleet.token("olga", "operator")).api
        listed = [each.task for each in await api.tasks("COMPLETED", still_seconds=0)]
    assert (len(listed), listed) == (251, await ids(olga, state="COMPLETED"))
    assert (await bob.api("GET", "/api/tasks?user=alice")).status_code == 403
    assert (await bob.api("GET", "/api/tasks?before=yesterday")).status_code == 400


async def test_repeats_and_corrected_requests_do_not_hide_those_left_to_correct(fleet, monkeypatch):
    olga = fleet.client("olga", "operator")
    for text in "blorp my stuff", "zzz qqq", "Frob it!", "frob it":
        last = await fleet.client().send(text)
    with connected(fleet.location("gateway")) as db:
        copy_task(db, last.id, 250)

    async def texts(**query):
        found = await pages(olga, "/api/route/unsure", **query)
        return [[each["text"] for each in page] for page in found]

    assert [*map(len, await texts())] == [100, 100, 54]
    assert await texts(uncorrected=True) == [["frob it", "zzz qqq", "blorp my stuff"]]
    await olga.api("POST", "/api/route/corrections", json={"text": "frob it", "label": "oos"})
    monkeypatch.setattr(listing, "_MOST_READ", 200)
    assert await texts(uncorrected=True) == [[], ["zzz qqq", "blorp my stuff"]]


async def test_activity_counts_every_hop_and_gives_each_owner_what_it_spent(fleet, monkeypatch):
    monkeypatch.setattr(activity, "_AT_A_TIME", 4000)
    alice = fleet.client()
    await alice.send("go", skill="front.run")
    await alice.send("blorp my stuff")
    await alice.send("go", skill="back.nothing")
    failed = await alice.send("fail", skill="back.run")
    with connected(fleet.location("gateway")) as db:
        copy_task(db, failed.id, 10_500)
    found = (await fleet.client("olga", "operator").api("GET", "/api/activity")).json()
    assert (found["requests"], found["unrouted"], found["refused"]) == (10_504, 1, 1)
    assert found["states"] == {"COMPLETED": 4, "INPUT_REQUIRED": 1, "REJECTED": 1, "FAILED": 10_501}
    totals = {each["name"]: (each["tasks"], each["tokens"]) for each in found["agents"]}
    assert totals == {"back": (10_504, 4), "front": (1, 11), "heir": (1, 102)}
    assert [tuple(each.values()) for each in found["calls"]] == [
        ("", "back", False, 10_501, 10_501),
        ("", "front", False, 1, 0),
        ("front", "back", False, 1, 0),
        ("front", "heir", True, 1, 0),
        ("heir", "back", False, 2, 0),
    ]


def work_of(db, read):
    """Steps of SQLite's machine, or rows that PostgreSQL read, by its own account of each plan."""
    steps, statements = [], []
    if db.dialect.name == "sqlite":
        db.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 10)
        read(db)
        return len(steps)

    def note(connection, cursor, statement, parameters, *_):
        statements.append((statement, parameters))

    def rows(plan):
        own = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)
        return own + sum(map(rows, plan.get("Plans", ())))

    sa.event.listen(db, "before_cursor_execute", note)
    read(db)
    sa.event.remove(db, "before_cursor_execute", note)
    explain = "EXPLAIN (ANALYZE, FORMAT JSON) "
    selects = [(explain + text, values) for text, values in statements if text.startswith("SELECT")]
    return sum(rows(db.exec_driver_sql(*each).scalar()[0]["Plan"]) for each in selects)


async def test_no_list_reads_more_for_there_being_more_tasks(fleet):
    bob, alice, place = fleet.client("bob"), fleet.client(), fleet.location("gateway")
    old = [await bob.send("go", skill="heir.run"), await bob.send("blorp my stuff")]
    old.append(await alice.send("fail", skill="back.run"))
    then = datetime.now(UTC)
    common = await alice.send("go", skill="back.run")

    def listed(*owners, **query):
        return lambda db: listing.requests(db, TaskQuery(**query), [*owners])

    reads = {
        "anyone's": listed(),
        "few and old": listed("user:bob"),
        "many": listed("user:alice"),
        "a rare skill": listed(skill="heir.run"),
        "a common skill": listed(skill="back.run"),
        "a rare state": listed(state="FAILED"),
        "a rare state of a common skill": listed(skill="back.run", state="FAILED"),
        "a rare state among many": listed("user:alice", state="FAILED"),
        "a common state among few": listed("user:bob", state="COMPLETED"),
        "a common skill among few": listed("user:bob", skill="back.run", state="COMPLETED"),
        "long ago": listed(until=then),
        "unsure": lambda db: listing.unsure(db, UnsureQuery(), {}),
    }
    work = []
    for count in 1500, 6000:
        with connected(place) as db:
            copy_task(db, common.id, count)
        with connected(place) as db:
            if db.dialect.name == "postgresql":
                db.execute(sa.text("ANALYZE hops"))
            work.append({name: work_of(db, read) for name, read in reads.items()})
    assert {name: n for name, n in work[1].items() if n > 1.1 * work[0][name] + 10} == {}


async def test_a_trace_says_why_to_its_user_and_to_an_inspector_alone(lab):
    async def refuse(turn):
        await turn.task.reject(turn.task.new_agent_message([Part(text=f"no {turn.text}")]))

    async def ask(turn):
        await (await turn.gateway()).send("margins", skill="inner.run")
        await refuse(turn)

    await lab.start(Bare("outer", ask), Bare("inner", refuse))
    task = await lab.client().send("discount", skill="outer.run")

    async def shown(name, role, query=""):
        path = f"/api/tasks/{task.id}/trace{query}"
        (top,) = (await lab.client(name, role).api("GET", path)).json()["hops"]
        return [hop.get(key) for hop in (top, *top["children"]) for key in ("request", "reason")]

    assert await shown("alice", "customer") == [None, "no discount", None, None]
    assert await shown("alice", "customer", "?words=all") == ["discount", "no discount", None, None]
    assert await shown("olga", "operator", "?words=all") == [None] * 4
    assert await shown("ines", "inspector", "?words=none") == [None] * 4
    everything = ["discount", "no discount", "margins", "no margins"]
    assert await shown("ines", "inspector", "?words=all") == everything
    read = [each["who"] for each in await lab.audit(task=task.id) if each["action"] == "inspect"]
    assert read == ["user:ines"]
