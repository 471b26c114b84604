"""Erasure leaves no text that a user, or an agent at work for them, has chosen."""

import asyncio
import subprocess
from contextlib import closing
from itertools import pairwise

import pytest

import trunkline_gateway.retention
from tests.support.bare import Bare, parts
from tests.support.chat import Chat
from tests.support.client import Client
from tests.support.metered import metered
from tests.support.tables import tables_with
from tests.support.waiting import eventually
from trunkline import Agent, Call
from trunkline.api.audit import Entry, verify
from trunkline.models import Scripted
from trunkline.storage.location import connect_sqlite
from trunkline_gateway.hops import HOPS
from trunkline_gateway.memory import forget_expired

MARK = "zebracorn"
SAID = f"qwerty {MARK} flugelhorn of the marshes"
FLEET = {
    "memory": {"notes": {"owner": "diary", "write": ["stock"], "read": ["stock"]}},
    "queues": {"desk": {"role": "staff"}},
}
AS_OWNER = {"hops", "receipts"}
AGENTS = {
    "diary": {"context": ["shared"], "history": 5},
    "stock": {"handoffs": [{"to": "diary.keep", "when": "asked"}]},
}


def diary():
    agent = Agent("diary", "Keeps things", models={"default": Scripted(lambda _: "noted")})

    @agent.skill(effect="write", examples=["keep this in my diary"])
    async def keep(call: Call) -> str:
        """Keep some words."""
        await call.memory.put(
            "notes", f"{MARK}-kit-key-{call.text[:3]}", 1, kind="fact", source=MARK
        )
        if "approve" in call.text:
            await call.require_approval(f"Really {call.text}?")
        return await call.model(call.text)

    return agent


async def stock(turn):
    """It puts the user's word wherever an agent can."""
    gateway, mark = await turn.gateway(), f"{MARK}-{turn.text}"
    if turn.text.startswith("hand"):
        to = "diary.keep" if turn.text == "hand" else f"diary.{mark}"
        packet = {"goal": mark, "ask": mark, "facts": {mark: 1}}
        return await turn.answer(
            "Over.", {"handoff": {"to": to, "when": "asked", "packet": packet}}
        )
    if turn.text == "fail":
        said = turn.task.new_agent_message(parts(mark), {"error": mark})
        return await turn.task.failed(said)
    step = dict.fromkeys(["id", "parent", "name", "status", "model", "content"], f"{MARK}-step")
    step |= {"kind": "model", "started_ns": 1, "ended_ns": 2, "input_tokens": 7}
    entry = {"namespace": "notes", "key": f"{MARK}-key"}
    note = {"value": MARK, "kind": "fact", "source": MARK, "write_id": f"{MARK}-write"}
    written = await gateway.api("PUT", "/api/memory", params=entry, json=note)
    entry["version"] = written.raise_for_status().json()["version"]
    for done in (
        await gateway.api("DELETE", "/api/memory", params=entry),
        await gateway.api("POST", "/api/steps", json={"steps": [step]}),
        await gateway.api("POST", "/api/spend", json={"key": f"{MARK}-charge", "tokens": 5}),
    ):
        done.raise_for_status()
    contract = {"contract": {"sources": [f"{MARK}-source", "diary"]}}
    await gateway.send("x", skill="diary.keep", id=f"{MARK}-child", context=MARK, metadata=contract)
    await gateway.send("x", skill=f"{MARK}.child-skill")
    await turn.task.update_status(2, metadata={f"{MARK}-status-key": MARK})
    await turn.task.add_artifact(parts("Done."), f"{MARK}-artifact", MARK, {f"{MARK}-key": 1})
    return await turn.task.complete()


async def start(lab, **fleet):
    agents = {name: dict(entry) for name, entry in AGENTS.items()}
    return await lab.start(diary(), Bare("stock", stock), agents=agents, **FLEET | fleet)


async def say_it_everywhere(lab):
    """Gives the first task, and how it was sent."""
    headers = {"traceparent": f"{MARK}-parent", "A2A-Extensions": f"https://example.com/{MARK}"}
    alice = Client(lab.url, lab.token("alice"), headers)
    context = {f"{MARK}-withheld": 1, "shared": {f"{MARK}-inner": 2}}
    sent = {
        "id": f"{MARK}-message",
        "context": f"{MARK}-context",
        "metadata": {f"{MARK}-metadata": MARK, "context": context},
        "files": [{"raw": b"x", "filename": f"{MARK}.txt", "media_type": f"text/{MARK}"}],
        "skill": "stock.run",
    }
    first = await alice.send("all", **sent)
    assert first.state == "COMPLETED"
    for text in "fail", "hand", "hand badly":
        await alice.send(text, **sent | {"id": f"{MARK}-{text}", "context": f"{MARK}-{text}"})
    asking = await alice.send("approve", skill="diary.keep", context=f"{MARK}-asking")
    await alice.send("yes", task=asking, id=f"{MARK}-answer")
    for skill in MARK, f"diary.{MARK}", f"{MARK}.keep", f"queue:{MARK}":
        assert (await alice.send("x", skill=skill)).state == "REJECTED"
    await alice.send("I want to talk to a person", context=f"{MARK}-queue")
    chat = {"user": MARK, "metadata": {"chat_id": MARK}}
    await Chat(alice, "stock").say("fail", extra_headers={"X-OpenWebUI-Chat-Id": MARK}, **chat)
    return first, sent


def places_of(lab, word):
    """The texts around a word: in SQLite's files, or in a dump of PostgreSQL."""
    stored = lab.stored()
    if lab.database:
        stored += subprocess.run(["pg_dump", lab.database], capture_output=True, check=True).stdout
    forms = word.encode(), word.encode().hex().encode()
    pieces = [stored.split(form) for form in forms]
    return {a[-20:] + b"*" + b[:30] for each in pieces for a, b in pairwise(each)}


async def erase(lab, user):
    erased = await lab.client("olga", "operator").api("POST", "/api/erase", json={"user": user})
    return erased.raise_for_status().json()


async def correct(lab, text):
    given, olga = {"text": text, "label": "diary.keep"}, lab.client("olga", "operator")
    return (await olga.api("POST", "/api/route/corrections", json=given)).raise_for_status()


async def corrections(lab):
    listed = await lab.client("olga", "operator").api("GET", "/api/route/corrections")
    return [each["text"] for each in listed.json()]


def in_database(lab, work):
    engine = lab.location("gateway").engine("hops")
    with engine.begin() as db:
        work(db)
    engine.dispose()


def age(monkeypatch, days):
    days_ago = trunkline_gateway.retention.days_ago_ns
    monkeypatch.setattr(trunkline_gateway.retention, "days_ago_ns", lambda d: days_ago(d - days))


async def test_no_id_name_or_key_is_left_and_the_trace_and_the_audit_log_stand(each_lab):
    lab = await start(each_lab)
    first, sent = await say_it_everywhere(lab)
    bobs = await lab.client("bob").send("fail", skill="stock.run", context="marimba")
    await erase(lab, "bob")
    assert len(places_of(lab, MARK)) > 20

    alice = lab.client()
    spent = (await alice.api("GET", f"/api/tasks/{first.id}/trace")).json()["tokens"]
    await erase(lab, "alice")
    assert places_of(lab, MARK) == set()
    assert tables_with(lab, "alice") == tables_with(lab, "bob") == AS_OWNER
    trace = (await alice.api("GET", f"/api/tasks/{first.id}/trace")).json()
    assert (trace["principal"], trace["hops"][0]["caller"]) == ("user:erased", "erased")
    for stranger in lab.client("bob"), lab.client("erased"):
        assert (await stranger.api("GET", f"/api/tasks/{first.id}/trace")).status_code == 404
    assert (trace["tokens"], trace["hops"][0]["children"][0]["skill"]) == (spent, "diary.keep")
    steps = (await alice.api("GET", f"/api/tasks/{first.id}/steps")).json()
    assert [step["input_tokens"] for step in steps if step["agent"] == "stock"] == [7]
    assert (await lab.client("bob").get(bobs)).state == "FAILED"
    turns = len(lab.agents["stock"].turns)
    assert (await alice.send("all", **sent)).id == first.id
    assert len(lab.agents["stock"].turns) == turns
    verify([Entry(**each) for each in await lab.audit()])


async def test_the_name_that_stands_for_erased_users_can_be_erased_too(lab):
    async with metered(lab) as fleet:
        assert (await fleet.call()).is_success
        with closing(connect_sqlite(lab.folder / "gateway" / "hops.db")) as db:
            db.execute("UPDATE model_calls SET principal = 'user:alice'")  # as the router's are
        for user in "alice", "erased":
            await erase(lab, user)
        assert [each["principal"] for each in await fleet.calls()] == ["user:erased"]


async def test_a_name_stays_in_spending_only_where_a_budget_still_counts_it(each_lab):
    limit = {"user": "alice", "per": "day", "max_tokens": 1000}
    async with metered(each_lab, period_budgets=[limit]) as fleet:
        fleet.upstream.usage = {"prompt_tokens": 400, "completion_tokens": 25}
        parents = [(await fleet.task(user))[1] for user in ("bob", "alice")]
        for parent in parents:
            assert (await fleet.call(parent, max_tokens=300)).is_success
        fleet.upstream.go.clear()
        in_flight = asyncio.create_task(fleet.call(parents[1], max_tokens=300))
        await eventually(lambda: len(fleet.upstream.requests) == 3)
        before = await fleet.get("/api/budgets")
        for user in "bob", "alice":
            await erase(each_lab, user)
        fleet.upstream.go.set()
        await in_flight

        assert tables_with(each_lab, "bob") == AS_OWNER
        assert tables_with(each_lab, "alice") == {"tallies", *AS_OWNER}
        assert await fleet.get("/api/budgets") == before
        assert {each["principal"] for each in await fleet.get("/api/model-calls")} == {
            "user:erased"
        }
        _, again = await fleet.task("alice")
        assert (await fleet.call(again, max_tokens=300)).status_code == 402


@pytest.mark.slow
async def test_age_takes_the_same_from_a_task(lab, monkeypatch):
    lab.lease_seconds = 1
    await start(lab, retention={"task_days": 30})
    await say_it_everywhere(lab)
    await lab.client().api("POST", "/api/memory/erase", json={})
    age(monkeypatch, 31)

    async def is_gone():
        await erase(lab, "nobody")  # which empties SQLite's logs
        return not places_of(lab, MARK)

    await eventually(is_gone)


async def test_a_memory_that_has_gone_leaves_its_version_and_not_its_key(each_lab):
    lab = await start(each_lab)
    agent = await lab.agent_client("stock")

    async def write(key, **more):
        note, entry = (
            {"value": 1, "kind": "fact", "source": "x"},
            {"namespace": "notes", "key": key},
        )
        return (await agent.api("PUT", "/api/memory", params=entry, json=note | more)).json()

    await write(f"{MARK}-expires", expire_seconds=1e-6)
    await write(f"{MARK}-deleted", write_id=MARK)
    deleted = {"namespace": "notes", "key": f"{MARK}-deleted", "version": 1}
    await agent.api("DELETE", "/api/memory", params=deleted)
    in_database(lab, forget_expired)
    await erase(lab, "nobody")
    assert places_of(lab, MARK) == set()
    again = [await write(f"{MARK}-{how}") for how in ("expires", "deleted")]
    assert [each["version"] for each in again] == [2, 2]


@pytest.mark.parametrize("aged", [pytest.param(False, marks=pytest.mark.slow), True])
async def test_corrections_that_quote_the_user_go_and_others_stay(each_lab, monkeypatch, aged):
    lab = each_lab
    lab.lease_seconds = 2
    await start(lab, retention={"task_days": 30})
    long = f"{MARK} " + "wibble " * 100
    tasks = [await lab.client().send(text) for text in (SAID, MARK, long)]
    await lab.client("bob").send("plugh xyzzy marimba")
    quoting = [SAID.upper() + "!", f"{MARK} flugelhorn", f"please, {SAID}", MARK, long[:500]]
    others = ["of the", "plugh xyzzy marimba"]
    for text in *quoting, *others:
        await correct(lab, text)
    if aged:

        async def are_blank():
            return all(["erased" in (await lab.client().get(each)).text for each in tasks])

        age(monkeypatch, 31)
        await eventually(are_blank)
        assert len(await corrections(lab)) == 7

    assert (await erase(lab, "alice"))["corrections"] == 5
    assert await corrections(lab) == others
    assert places_of(lab, MARK) == places_of(lab, MARK.upper()) == set()


@pytest.mark.slow
@pytest.mark.parametrize("by", ["erasing again", "a restart"])
async def test_what_an_earlier_release_left_of_an_erased_task_goes_too(lab, by):
    await start(lab)
    await lab.client().send("fail", skill="stock.run", id=MARK, context=MARK)
    in_database(lab, lambda db: db.execute(HOPS.table.update().values(blank=True)))
    if by == "a restart":
        await lab.restart()

    async def is_gone():
        await erase(lab, "alice" if by == "erasing again" else "nobody")
        return not places_of(lab, MARK)

    await eventually(is_gone)
