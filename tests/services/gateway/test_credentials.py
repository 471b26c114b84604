"""Rotating keys, revoking credentials, and keeping secrets secret."""

import asyncio
import stat

import pytest

from tests.support.bare import Bare
from tests.support.client import Client, http
from trunkline import Agent, Call


def relay(name, to=None):
    agent = Agent(name, name)

    @agent.skill(effect="read")
    async def run(call: Call) -> str:
        return (await call.delegate(to)).text if to else "ok"

    return agent


async def test_keys_rotate_and_retire_with_no_failed_call(lab):
    await lab.start(relay("a", "b.run"), relay("b"))
    before, states, rotating = lab.client(), [], True

    async def keep_calling():
        while rotating:
            states.append((await before.send(skill="a.run")).state)

    async with asyncio.TaskGroup() as callers:
        callers.create_task(keep_calling())
        for _ in range(3):
            keys = (await lab.client("olga", "operator").api("POST", "/api/keys")).json()
            states.append((await lab.client().send(skill="a.run")).state)
        rotating = False
    assert set(states) == {"COMPLETED"}
    assert [key["signing"] for key in keys] == [False, False, False, True]

    assert (
        "rotate first"
        in (
            await lab.command(
                "keys", "retire", keys[-1]["id"], "--token", lab.token("o", "operator")
            )
        ).stderr
    )
    for key in keys[:-1]:
        await lab.client("olga", "operator").api("DELETE", f"/api/keys/{key['id']}")
    assert (await before.api("GET", "/api/me")).status_code == 401
    assert (await lab.client().send(skill="a.run")).state == "COMPLETED"


async def test_a_key_is_not_retired_under_a_saga_unless_forced(lab):
    committed = asyncio.Event()

    async def saga(turn):
        if not turn.data:
            return await turn.ask("Sure?", {"approval": {"action": ""}})
        path = f"/api/approvals/{turn.data['decision']['approval']}/commit"
        await (await turn.gateway()).api("POST", path)
        committed.set()
        return await asyncio.Event().wait()

    await lab.start(Bare("saga", saga))
    await lab.client().send(
        "yes", task=await lab.client().send("go", skill="saga.run"), immediately=True
    )
    await committed.wait()
    old = (await lab.client("olga", "operator").api("POST", "/api/keys")).json()[0]["id"]
    operator = lab.client("olga", "operator")
    assert (await operator.api("DELETE", f"/api/keys/{old}")).status_code == 409
    assert (await operator.api("DELETE", f"/api/keys/{old}?force=true")).status_code == 200


async def test_revoking_an_agent_ends_its_secret_and_its_tokens_for_good(each_lab):
    lab = await each_lab.start(Bare("a"), Bare("b"))
    a = await lab.agent_client("a")
    revoked = await lab.command("revoke", "agent", "a", "--token", lab.token("olga", "operator"))
    assert revoked.returncode == 0
    await lab.restart()
    assert (await a.api("GET", "/api/me")).status_code == 401
    assert (await (await lab.agent_client("b")).api("GET", "/api/me")).status_code == 200

    async def token_for(secret):
        async with http(lab.url) as anyone:
            form = {"grant_type": "client_credentials", "client_id": "a", "client_secret": secret}
            return (await anyone.post("/oauth/token", data=form)).status_code

    assert await token_for("secret-of-a") == 401
    lab.file.write_text(lab.file.read_text().replace("secret-of-a", "a-new-secret"))
    await lab.restart()
    assert [await token_for(each) for each in ("a-new-secret", "secret-of-b", "")] == [
        200,
        401,
        401,
    ]
    assert (await a.api("GET", "/api/me")).status_code == 401


async def test_revoking_a_user_ends_the_tokens_that_they_have(lab):
    await lab.start(Bare("a"))
    alice, bob = lab.client(), lab.client("bob")
    asked = {"kind": "user", "subject": "alice"}
    await lab.client("olga", "operator").api("POST", "/api/revocations", json=asked)
    assert [(await each.api("GET", "/api/me")).status_code for each in (alice, bob)] == [401, 200]


@pytest.mark.parametrize(
    "route",
    [
        "POST /api/keys",
        "DELETE /api/keys/x",
        "POST /api/revocations",
        "GET /api/audit",
        "POST /api/route/corrections",
        "POST /api/route/corrections/preview",
    ],
)
async def test_operations_need_an_operator_in_person(lab, route):
    codes = []

    async def borrows(turn):
        codes.append((await (await turn.gateway()).api(*route.split())).status_code)
        await turn.answer("tried")

    await lab.start(Bare("a", borrows))
    await lab.client("olga", "operator").send(skill="a.run")
    for who in lab.client("alice", "customer", "manager"), Client(lab.url, None):
        codes.append((await who.api(*route.split())).status_code)
    assert codes == [403, 403, 401]


async def test_only_an_agent_gets_a_policy(lab):
    await lab.start(Bare("a"))
    assert (await lab.client("a").api("GET", "/api/policy")).status_code == 403


async def test_no_secret_reaches_a_log_a_store_or_another_agent_and_files_are_private(
    lab, debug_log
):
    reads = {"b": {"skills": {"run": {"effect": "read"}}}}
    await lab.start(relay("a", "b.run"), b := Bare("b"), agents=reads)
    alice = lab.client()
    task = await alice.send(skill="a.run")
    trace = await alice.api("GET", f"/api/tasks/{task.id}/trace")
    told = debug_log.text.encode() + trace.content + str([task.json, await lab.audit()]).encode()
    for secret in "secret-of-a", "secret-of-b", alice.token:
        assert secret.encode() not in told + b.received + lab.stored()
    assert b.turns[0].parent.encode() not in told
    for path in "gateway", "gateway/keys", "gateway/keys/000001.pem", "a", "a/trust.json":
        assert not (lab.folder / path).stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path
