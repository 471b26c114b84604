"""Approvals by named people, by several, and with a reason."""

import asyncio
import base64
import json
from contextlib import suppress

import pytest
from playwright.async_api import expect
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.support.bare import Bare
from tests.support.chat import Chat
from tests.support.console import go, press
from tests.support.lab import Lab, served
from tests.support.mcp_client import connect, task_of
from tests.support.waiting import eventually
from trunkline import Agent, Call, Effect, Grant, Refused
from trunkline_protocols.extension import Approvers

SECRET = "whsec_" + base64.b64encode(b"k" * 32).decode()


class Access(BaseModel):
    users: list[str] | None = None
    role: str | None = None
    count: int = 1


def desk():
    agent = Agent("desk", "Gives access")

    @agent.skill(effect="write")
    async def give(call: Call, access: Access) -> str:
        """Give access, once the people in the input have approved."""
        effect = Effect(skill="vault.run", input={"user": call.principal.subject})
        grant = await call.require_approval("Give access?", effects=[effect], **dict(access))
        await call.delegate(effect.skill, effect.input, grant=grant)
        return json.dumps(grant.deciders, sort_keys=True)

    @agent.skill(effect="write")
    async def wipe(call: Call) -> str:
        """Have the archive wiped, and say nothing of how that went."""
        try:
            await call.delegate("archive.run", "wipe it")
        except Refused:
            return "never mind"
        return "dealt with"

    @agent.skill(effect="write")
    async def haggle(call: Call) -> str:
        """Ask for something else after a no."""
        with suppress(Refused):
            await call.require_approval("Give full access?", users=["bob"])
        return await call.ask("Will less do?")

    return agent


@pytest.fixture(scope="module")
async def lab(tmp_path_factory, one_loop):
    async def hook(request):
        lab.notices.append((await request.json())["data"])
        return Response(status_code=204)

    lab = Lab(tmp_path_factory.mktemp("named"))
    lab.notices = []
    async with served(Starlette(routes=[Route("/", hook, methods=["POST"])])) as receiver:
        await lab.start(
            *(desk(), Bare("vault"), Bare("archive")),
            agents={"archive": {"skills": {"run": {"approval": {"users": ["bob", "cy"]}}}}},
            clients={
                "nightly": {"secret": "secret-of-nightly", "roles": ["employee"]},
                "weekly": {"secret": "secret-of-weekly", "roles": ["employee"], "owners": ["cy"]},
            },
            approvals={"webhook": {"url": receiver.url, "secret": SECRET}},
        )
        yield lab
        await lab.down()


async def asked(lab, user="alice", skill="desk.give", **access):
    """The task, once its owner has said yes."""
    owner = lab.client(user)
    return await owner.send("yes", task=await owner.send(data=access, skill=skill))


async def decide(person, task, decision="approve", **more):
    body = {"decision": decision} | more
    return await person.api("POST", f"/api/approvals/{task.approval['id']}", json=body)


async def sees(person, task):
    listed = task.approval["id"] in [each["id"] for each in await person.approvals()]
    read = await person.api("GET", f"/api/approvals/{task.approval['id']}")
    assert listed == read.is_success
    return listed


async def traced(person, task):
    return (await person.api("GET", f"/api/tasks/{task.id}/trace")).json()["approvals"][0]


def status_of(task):
    return "\n".join(part["text"] for part in task.json["status"]["message"]["parts"])


async def test_only_the_named_users_see_it_and_any_one_decides_after_the_owner(lab):
    alice, bob, cy = map(lab.client, ["alice", "bob", "cy"])
    task = await alice.send(data={"users": ["cy", "bob"]}, skill="desk.give")
    assert "It then needs approval by bob or cy." in task.text
    assert not await sees(bob, task)
    assert (await decide(bob, task)).status_code == 404
    task = await alice.send("yes", task=task)
    assert "Waiting for bob or cy to approve." in task.text
    outsider = lab.client("dee", "manager", "operator", "bob", task.approval["approver"])
    assert [await sees(each, task) for each in (bob, cy, outsider)] == [True, True, False]
    assert (await decide(outsider, task)).status_code == 404
    assert (await decide(alice, task)).status_code == 403
    assert (await decide(cy, task)).json()["state"] in ("approved", "committed")
    assert (await decide(bob, task)).status_code == 409
    assert json.loads((await alice.ended(task)).text) == {"owner": "alice", "user:cy": "cy"}
    sent = Grant.model_validate(lab.agents["vault"].turns[-1].metadata["grant"])
    assert sent.deciders == (await traced(lab.client("olga", "operator"), task))["deciders"]
    assert (await traced(alice, task))["deciders"]["user:cy"] == "cy"


async def test_several_must_be_different_people_and_may_decide_at_once(lab):
    task = await asked(lab, users=["bob", "cy", "dee", "eve"], count=3)
    assert (await decide(lab.client("bob"), task)).json()["state"] == "pending"
    assert (await decide(lab.client("bob"), task)).status_code == 409
    waiting = await lab.client().get(task)
    assert "3 of bob, cy, dee and eve to approve. So far bob approved." in waiting.text
    replies = await asyncio.gather(*(decide(lab.client(u), task) for u in ("cy", "dee", "eve")))
    assert sorted(each.status_code for each in replies) == [200, 200, 409]
    assert len(json.loads((await lab.client().ended(task)).text)) == 4


async def test_a_role_widens_the_named_users_and_a_user_never_passes_for_a_role(lab):
    task = await asked(lab, users=["manager"], role="manager", count=3)
    assert (await decide(lab.client("alice", "manager"), task)).status_code == 403
    for person in ("manager",), ("mo", "manager"), ("max", "manager"):
        (await decide(lab.client(*person), task)).raise_for_status()
    assert json.loads((await lab.client().ended(task)).text) == {
        "owner": "alice",
        "user:manager": "manager",
        "manager": "mo",
        "manager 2": "max",
    }
    assert (await traced(lab.client(), task))["deciders"]["manager"] is None


async def test_a_requester_who_is_named_is_left_out(lab):
    task = await asked(lab, "bob", "archive.run")
    assert "Waiting for cy to approve." in task.text
    assert (await decide(lab.client("bob"), task)).status_code == 403


@pytest.mark.parametrize(
    ("access", "cause"),
    [
        ({"users": ["alice"]}, "alice cannot approve their own request"),
        ({"users": ["alice", "bob"], "count": 2}, "alice cannot approve their own request"),
        ({"users": ["bob", "bob"], "count": 2}, "it needs 2 people, and names 1"),
        ({"users": []}, "names no user and no role"),
        ({"users": ["bob"], "count": 0}, "count"),
        ({"users": ["bob\nApproved."]}, "printable"),
    ],
)
async def test_an_approval_that_nobody_could_decide_is_an_error(lab, access, cause):
    task = await lab.client().send(data=access, skill="desk.give")
    assert (task.state in ("REJECTED", "FAILED"), cause in task.text) == (True, True), task


async def test_one_denial_closes_it_and_the_requester_is_told_who_and_why(lab):
    task = await asked(lab, users=["bob", "cy"], count=2)
    await decide(lab.client("cy"), task, reason="fine by me")
    await decide(lab.client("bob"), task, "deny", reason="Not\nbefore \x1b the audit")
    task = await lab.client().ended(task)
    assert task.state == "REJECTED"
    assert task.text.splitlines() == [
        'bob denied it: "Not before the audit". Nothing was changed.',
        'cy approved it: "fine by me".',
    ]
    assert (await traced(lab.client(), task))["denier"] == {"user:bob": "bob"}


@pytest.mark.parametrize(("decision", "did"), [("approve", "approved"), ("deny", "denied")])
async def test_a_reason_reaches_the_requester_past_a_parent_that_drops_it(lab, decision, did):
    task = await asked(lab, skill="desk.wipe")
    await decide(lab.client("cy"), task, decision, reason="it is backed up")
    task = await lab.client().ended(task)
    assert (task.state, status_of(task)) == ("COMPLETED", f'cy {did} it: "it is backed up".')


async def test_a_reason_is_told_with_the_question_that_follows_a_denial(lab):
    async def next_question():
        return (now := await lab.client().get(task)).text.startswith("Will") and now

    await decide(
        lab.client("bob"), task := await asked(lab, skill="desk.haggle"), "deny", reason="no"
    )
    assert (await eventually(next_question)).text == 'Will less do?\nbob denied it: "no".'


@pytest.mark.parametrize(("decision", "did"), [("approve", "approved"), ("deny", "denied")])
async def test_a_reason_is_told_in_a_chat_and_to_an_mcp_client(lab, decision, did):
    chat = Chat(user := lab.client(f"chatty-{did}"), "archive")
    await chat.say("wipe it")
    assert "Waiting for bob or cy" in await chat.say("yes")
    await decide(lab.client("cy"), task := await user.get(chat.ids["task"]), decision, reason="why")
    await user.ended(task)
    assert (await chat.say("any news?")).count(f'cy {did} it: "why".') == 1
    async with connect(user) as client:
        task = await user.get(task_of(await client.call_tool("desk_wipe", {}))["id"])
        await decide(lab.client("cy"), await user.send("yes", task=task), decision, reason="why")
        result = await client.call_tool("gateway_task", {"task": task.id, "wait_seconds": 30})
    assert f'cy {did} it: "why".' in [each.text for each in result.content]


@pytest.mark.slow
async def test_people_decide_with_reasons_in_a_terminal_and_at_the_webhooks_link(lab, visit):
    task = await asked(lab, "tina", users=["fay", "gus"], count=2)
    id = task.approval["id"]
    listed = await lab.command("approvals", "--as", "fay")
    assert "waiting for fay and gus" in listed.stdout
    decided = await lab.command("approvals", "approve", id, "--as", "fay", "--reason", "<b>ok</b>")
    assert decided.stdout == f"{id}: waiting for fay and gus (1 so far)\n"
    await go(page := await visit(lab, "gus"), f"approvals/{id}")
    await expect(page.get_by_role("article")).to_contain_text("needs fay and gus")
    await expect(page.get_by_role("article")).to_contain_text('fay approved it: "<b>ok</b>".')
    await press(page.get_by_role("article"), "Deny")
    await page.get_by_label("Reason").fill("too broad")
    await press(page.get_by_role("dialog"), "Deny")
    assert 'gus denied it: "too broad".' in (await lab.client("tina").ended(task)).text
    await go(page := await visit(lab, "tina"), f"tasks/{task.id}")
    story = page.get_by_text("agreed by the owner and fay; denied by gus")
    await expect(story).to_have_count(2)  # as why it ended, and among its approvals


@pytest.mark.parametrize("reason", ['"' + "x" * 1001 + '"', '"\\ud800"', "5", "[]"])
async def test_a_reason_that_is_too_long_or_is_no_text_decides_nothing(lab, reason):
    task, bob = await asked(lab, skill="archive.run"), lab.client("bob")
    body, kind = f'{{"decision": "approve", "reason": {reason}}}', "application/json"
    path = f"/api/approvals/{task.approval['id']}"
    refusal = await bob.api("POST", path, content=body, headers={"content-type": kind})
    assert (refusal.status_code, await sees(bob, task)) == (400, True), refusal.text


async def test_a_reason_is_erased_with_its_task(lab):
    task = await asked(lab, "erin", "archive.run")
    await decide(lab.client("bob"), task, reason="a private remark")
    assert "a private remark" in status_of(await lab.client("erin").ended(task))
    erased = await lab.client("olga", "operator").api("POST", "/api/erase", json={"user": "erin"})
    erased.raise_for_status()
    assert b"a private remark" not in lab.stored("gateway")


async def test_the_yes_of_someone_who_is_revoked_stops_counting(lab):
    task = await asked(lab, users=["rex", "bob", "cy"], count=2)
    await decide(lab.client("rex"), task)
    operator, rex = lab.client("olga", "operator"), {"kind": "user", "subject": "rex"}
    (await operator.api("POST", "/api/revocations", json=rex)).raise_for_status()
    assert (await decide(lab.client("bob"), task)).json()["state"] == "pending"


@pytest.mark.parametrize(
    ("client", "access", "approver", "other", "capacity"),
    [
        ("nightly", {}, ("olga", "operator"), ("cy", "employee"), "operator"),
        ("weekly", {}, ("cy",), ("olga", "operator"), "user:cy"),
        ("weekly", {"users": ["bob"]}, ("bob",), ("cy", "operator"), "user:bob"),
    ],
)
async def test_a_person_approves_for_a_service_account(
    lab, client, access, approver, other, capacity
):
    job = await lab.agent_client(client)
    task = await job.send("yes", task=await job.send(data=access, skill="desk.give"))
    assert (task.state, (await decide(job, task)).status_code) == ("INPUT_REQUIRED", 403)
    assert not await sees(lab.client(*other), task)
    (await decide(lab.client(*approver), task)).raise_for_status()
    assert json.loads((await job.ended(task)).text) == {capacity: approver[0]}


async def test_the_trace_in_a_terminal_says_who_decided(lab):
    task = await asked(lab, "tess", users=["bob"], role="security", count=2)
    await decide(lab.client("bob"), task)
    await decide(lab.client("sam", "security"), task, "deny")
    await lab.client("tess").ended(task)
    shown = await lab.command("trace", task.id, "--as", "tess")
    assert "approval denied; agreed by the owner, bob; denied by the security" in shown.stdout
    shown = await lab.command("trace", task.id, "--token", lab.token("olga", "auditor"))
    assert "agreed by tess (owner), bob; denied by sam (security)" in shown.stdout


async def test_a_program_can_withdraw_its_request_in_the_way_that_it_is_told(lab):
    job = await lab.agent_client("nightly")
    task = await job.send(data={"users": ["bob"]}, skill="desk.give")
    assert "To withdraw it, say no." in task.text
    assert (await job.ended(await job.send("no", task=task))).state == "REJECTED"
    assert (await decide(lab.client("bob"), task)).status_code == 409

    task = await job.send(data={"users": ["bob"]}, skill="desk.give")
    async with connect(job) as client:
        await client.call_tool("gateway_answer", {"task": task.id, "answer": "no"})
    assert (await job.get(task)).state == "REJECTED"

    agent = await lab.agent_client("vault")
    task = await agent.send(data={"users": ["bob"]}, skill="desk.give")
    assert "To withdraw it, cancel the task." in task.text
    await agent.cancel(task)
    assert (await decide(lab.client("bob"), task)).status_code == 409


async def test_the_webhook_says_whom_to_notify_and_where_they_decide(lab):
    def notices():
        return [each for each in lab.notices if each["id"] == task.approval["id"]]

    alice = lab.client()
    task = await alice.send(data={"users": ["alice", "bob"], "role": "it"}, skill="desk.give")
    await eventually(notices)
    await alice.send("yes", task=task)
    await eventually(lambda: notices()[1:])
    assert [each["notify"] for each in notices()] == [
        {"users": ["alice"], "role": None, "count": 1},
        {"users": ["bob"], "role": "it", "count": 1},
    ]
    assert notices()[1]["link"] == f"{lab.url}/console#/approvals/{task.approval['id']}"


@pytest.mark.parametrize(
    ("approvers", "words"),
    [
        ({"users": ["bob"]}, "bob"),
        ({"users": ["cy", "bob"], "role": "manager"}, "bob, cy or a manager"),
        ({"users": ["bob"], "role": "operator"}, "bob or an operator"),
        ({"users": ["cy", "bob"], "count": 2}, "bob and cy"),
        ({"role": "manager", "count": 2}, "2 of those with the role manager"),
    ],
)
def test_approvers_are_put_in_words(approvers, words):
    assert str(Approvers(**approvers)) == words
