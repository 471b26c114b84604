"""Old tasks and traces go when they fall due, and one user's content goes on request."""

import threading

import psycopg
import pytest
from a2a.utils.errors import TaskNotFoundError

import trunkline_gateway.retention
from tests.support.bare import Bare, hang
from tests.support.client import Client
from tests.support.waiting import eventually
from trunkline import Agent, Call, Effect, Principal
from trunkline.auth.claims import HopClaims
from trunkline.models import Scripted
from trunkline.storage import commits

SPACES = {"notes": {"owner": "diary"}}


def parrot(prompt):
    return prompt.messages[-1].text


def diary():
    agent = Agent("diary", "Keeps things", models={"default": Scripted(parrot)})

    @agent.skill(effect="write")
    async def keep(call: Call) -> str:
        """Remember the words, tell another agent of them, and perhaps ask about them."""
        await call.memory.put("notes", call.text[:5], call.text, kind="fact", source="said")
        echoed = await call.delegate("echo.run", await call.model(call.text))
        if "approve" in call.text:
            effects = [Effect(skill="slow.run", input={})] if "hang" in call.text else []
            grant = await call.require_approval(f"Really {call.text}?", effects=effects)
            for effect in effects:
                await call.delegate(effect.skill, effect.input, grant=grant)
        elif "hang" in call.text:
            await call.delegate("slow.run", "wait")
        return echoed.text

    return agent


def everything_stored(lab):
    if not lab.database:
        return lab.stored()
    with psycopg.connect(lab.database) as db:
        tables = db.execute("SELECT schemaname, relname FROM pg_stat_user_tables").fetchall()
        rows = [db.execute(f'SELECT * FROM "{s}"."{t}"').fetchall() for s, t in tables]
    return repr(rows).encode()


async def erase(lab, user):
    return await lab.client("olga", "operator").api("POST", "/api/erase", json={"user": user})


async def test_erasing_a_user_leaves_none_of_their_words_anywhere_and_keeps_others(each_lab):
    lab = await each_lab.start(diary(), Bare("echo"), memory=SPACES)
    done = await lab.client().send("xylophone one", skill="diary.keep", id="first")
    waiting = await lab.client().send("approve xylophone", skill="diary.keep")
    bobs = await lab.client("bob").send("marimba", skill="diary.keep")
    assert b"xylophone" in everything_stored(lab)
    assert (await lab.client().api("POST", "/api/erase", json={"user": "bob"})).status_code == 403

    erased = (await erase(lab, "alice")).json()
    assert erased == {"tasks": 2, "memories": 2, "pending": [], "notReached": ["echo"]}
    assert b"xylop" not in everything_stored(lab)
    assert (await lab.client().get(waiting)).state == "CANCELED"
    assert (await lab.client("bob").get(bobs)).text == "marimba"
    repeated = await lab.client().send("xylophone one", skill="diary.keep", id="first")
    assert (repeated.id, repeated.text) == (done.id, "This task's content has been erased.")
    trace = (await lab.client().api("GET", f"/api/tasks/{done.id}/trace")).json()
    assert trace["hops"][0]["children"][0]["skill"] == "echo.run"


async def test_a_service_that_is_down_erases_when_it_is_back(lab):
    lab.lease_seconds = 1
    await lab.start(diary(), Bare("echo"), memory=SPACES)
    await lab.client().send("approve xylophone", skill="diary.keep")
    await lab.down("diary")
    assert (await erase(lab, "alice")).json()["pending"] == ["diary"]
    assert b"xylophone" in lab.stored("diary")
    await lab.restart()

    async def confirmed():
        return not (await erase(lab, "alice")).json()["pending"]

    await eventually(confirmed)
    await lab.down()
    assert b"xylophone" not in lab.stored()


async def test_a_user_is_not_erased_in_the_middle_of_an_approved_change(lab):
    await lab.start(diary(), Bare("echo"), slow := Bare("slow", hang), memory=SPACES)
    task = await lab.client().send("approve and hang", skill="diary.keep")
    await lab.client().send("yes", task=task, immediately=True)
    await eventually(lambda: slow.turns)
    assert "approved change" in (await erase(lab, "alice")).json()["message"]


async def test_no_token_but_the_gateways_own_makes_a_service_forget(lab):
    await lab.start(diary(), memory=SPACES)
    claims = HopClaims(principal=Principal(subject="alice"), skill="diary.keep", root="r")
    hop = Client(lab.servers["diary"].url, lab.issuer.sign("diary", claims.to_claims(), 60))
    assert (await hop.api("POST", "/forget", json={"roots": ["r"]})).status_code == 403


async def test_content_goes_first_and_the_trace_later(each_lab, monkeypatch):
    lab, days_on, days_ago = each_lab, 0, trunkline_gateway.retention.days_ago_ns
    lab.lease_seconds = 2
    monkeypatch.setattr(
        trunkline_gateway.retention, "days_ago_ns", lambda days: days_ago(days - days_on)
    )
    kept = {"task_days": 30, "trace_days": 90}
    await lab.start(diary(), Bare("echo"), Bare("slow", hang), memory=SPACES, retention=kept)
    alice = lab.client()
    done = await alice.send("xylophone", skill="diary.keep")
    unanswered = await alice.send("words that fit nothing")
    working = await alice.send("marimba", skill="slow.run", immediately=True)

    async def is_blank(task):
        return "erased" in (await alice.get(task)).text

    days_on = 31
    await eventually(lambda: is_blank(done))
    await eventually(lambda: is_blank(unanswered))
    assert (await alice.api("GET", f"/api/tasks/{done.id}/trace")).is_success

    async def only_one_is_left():
        return [task.id for task in (await alice.list()).tasks] == [working.id]

    days_on = 91
    await eventually(only_one_is_left)
    with pytest.raises(TaskNotFoundError):
        await alice.get(done)
    assert await lab.audit(task=done.id)


async def test_no_request_waits_to_share_a_commit_with_an_erasure(postgres, lab, monkeypatch):
    lab.database = postgres
    await lab.start(Bare("echo"))
    await lab.client().send("hello", skill="echo.run")
    sharing, shared = threading.local(), []
    share, blank_trees = commits.PostgresCommits.add, trunkline_gateway.retention.blank_trees

    def add(self, job, *, alone=False, **options):
        work = job.work
        job.work = lambda db: setattr(sharing, "may", not alone) or work(db)
        share(self, job, alone=alone, **options)

    def blank(*arguments):
        shared.append(sharing.may)
        blank_trees(*arguments)

    monkeypatch.setattr(commits.PostgresCommits, "add", add)
    monkeypatch.setattr(trunkline_gateway.retention, "blank_trees", blank)
    assert (await erase(lab, "alice")).json()["tasks"] == 1
    assert set(shared) == {False}
