"""What came of an approval, as the API, the trace and the commands tell it."""

import json
from dataclasses import replace

import pytest

from tests.support.lab import ANYONE
from tests.support.pages import pages
from tests.support.refund_desk import awaiting_a_manager, start_desk
from trunkline_gateway.approvals.store import ApprovalRecord
from trunkline_protocols.extension import Terms


async def get(client, path, **query):
    return (await client.api("GET", path, params=query)).raise_for_status().json()


async def decide(client, task, decision, **more):
    path = f"/api/approvals/{task.approval['id']}"
    return await client.api("POST", path, json={"decision": decision} | more)


async def told(client, task):
    return await get(client, f"/api/approvals/{task.approval['id']}")


async def traced(client, task):
    (approval,) = (await get(client, f"/api/tasks/{task.id}/trace"))["approvals"]
    return approval


async def test_a_request_that_its_owner_takes_back_is_withdrawn_and_not_denied(lab):
    await start_desk(lab)
    alice, maria, olga = lab.client(), lab.client("maria", "manager"), lab.client("o", "operator")
    by_words, by_api, cancelled = [await awaiting_a_manager(alice, order) for order in "ABC"]
    await alice.send("no", task=by_words)
    await alice.cancel(cancelled)
    assert (await decide(alice, by_api, "deny")).status_code == 403  # it is the manager's to deny
    await alice.send("never mind", task=by_api)
    assert "withdrawn" in (await alice.ended(by_words)).text
    for task in by_words, by_api, cancelled:
        for seen in await told(alice, task), await told(maria, task), await traced(olga, task):
            assert (seen["state"], seen["outcome"]) == ("withdrawn", "withdrawn")
            assert "manager" not in seen["denier"]
        assert "is withdrawn already" in (await decide(maria, task, "approve")).text
    assert (await told(maria, by_words))["reason"] == "alice said no."


async def test_a_denial_names_who_made_it_to_all_but_the_requester_who_gets_the_role(lab):
    await start_desk(lab)
    alice, maria = lab.client(), lab.client("maria", "manager")
    task = await awaiting_a_manager(alice, "A")
    await decide(maria, task, "deny", reason="No receipt")
    assert 'A manager denied it: "No receipt".' in (await alice.ended(task)).text
    colleague, olga = lab.client("max", "manager"), lab.client("olga", "operator")
    ina = lab.client("ina", "inspector")
    for seen in await told(colleague, task), await traced(olga, task), await traced(ina, task):
        assert (seen["outcome"], seen["denier"]) == ("denied", {"manager": "maria"})
    for seen in await told(alice, task), await traced(alice, task):
        assert (seen["outcome"], seen["denier"]) == ("denied", {"manager": None})
    for role in "manager", "operator", "auditor", "inspector":
        promoted = lab.client("alice", "customer", role)
        for seen in await told(promoted, task), await traced(promoted, task):
            assert seen["denier"] == {"manager": "maria"}


async def test_a_yes_that_comes_to_nothing_is_not_told_as_a_success(lab):
    await start_desk(lab)
    alice, maria = lab.client(), lab.client("maria", "manager")
    first, again, forbidden = [await awaiting_a_manager(alice, order) for order in "AAB"]
    for task in first, again:
        await decide(maria, task, "approve")
        await alice.ended(task)
    assert (await told(maria, first))["outcome"] == "completed"
    seen = await told(maria, again)
    assert (seen["outcome"], seen["failure"]) == ("not_completed", "A was refunded already.")
    assert (await told(lab.client("max", "manager"), again))["failure"] == ""
    assert (await traced(alice, again))["outcome"] == "not_completed"

    await lab.set_policy(f'{ANYONE} @id("no") forbid (principal, action, resource);', lab.policy)
    seen = (await decide(maria, forbidden, "approve")).json()
    assert (seen["outcome"], seen["denier"]) == ("refused", {})


@pytest.mark.slow
async def test_the_commands_say_what_came_of_a_decision(lab):
    await start_desk(lab)
    alice = lab.client()
    first, again, left = [await awaiting_a_manager(alice, order) for order in "AAB"]
    await decide(lab.client("maria", "manager"), first, "approve")
    await alice.ended(first)
    said = (await lab.command("approvals", "approve", again.approval["id"], "--as", "maria")).stdout
    assert "approved, but it did not complete: A was refunded already." in said
    listed = (await lab.command("approvals", "history", "--as", "maria")).stdout
    assert (listed.count("you approved refunds.run for alice"), listed.count("did not")) == (2, 1)
    await alice.send("no", task=left)
    trace = (await lab.command("trace", left.id, "--token", lab.token("olga", "auditor"))).stdout
    assert "approval withdrawn; agreed by alice (owner); withdrawn by alice (owner)" in trace


async def test_past_decisions_are_ones_own_in_pages_until_they_are_erased(each_lab):
    await start_desk(lab := each_lab)
    maria, asked = lab.client("maria", "manager"), []
    for user, decision in ("alice", "approve"), ("bob", "deny"), ("alice", "deny"):
        asked.append(task := await awaiting_a_manager(lab.client(user), str(len(asked))))
        await decide(maria, task, decision)
        await lab.client(user).ended(task)
    first, last = await pages(maria, "/api/decisions", limit=2)
    listed = [(d["decision"], d["approval"]["task"]) for d in first + last]
    assert listed == [("deny", asked[2].id), ("deny", asked[1].id), ("approve", asked[0].id)]
    for other in lab.client("max", "manager"), lab.client("alice"):
        assert (await get(other, "/api/decisions")) == []
    assert (await maria.api("GET", "/api/decisions?before=x")).status_code == 400

    await lab.client("olga", "operator").api("POST", "/api/erase", json={"user": "alice"})
    [left] = await pages(maria, "/api/decisions", limit=1)
    assert [each["approval"]["task"] for each in left] == [asked[1].id]


async def test_the_command_says_where_the_next_page_of_decisions_begins(lab):
    await start_desk(lab)
    maria, ids = lab.client("maria", "manager"), []
    for order in range(21):
        await decide(maria, task := await awaiting_a_manager(lab.client(), str(order)), "deny")
        ids.insert(0, task.approval["id"])
    history = "approvals", "history", "--as", "maria", "--json"
    first = await lab.command(*history)
    last = await lab.command(*history, *first.stderr.removeprefix("For more:").split())
    listed = [each["approval"]["id"] for page in (first, last) for each in json.loads(page.stdout)]
    assert (listed, last.stderr) == (ids, "")


@pytest.mark.parametrize(
    ("approver", "reason", "state", "denier"),
    [
        ("manager", "You said no. Nothing was changed.", "withdrawn", {"owner": "alice"}),
        ("owner", "You denied it. Nothing was changed.", "denied", {"owner": "alice"}),
        ("manager", "A manager denied it. Nothing was changed.", "denied", {"manager": None}),
        ("manager", "policy forbids it", "denied", {}),
    ],
)
def test_a_denial_that_the_first_release_stored_is_read_by_its_reason(
    approver, reason, state, denier
):
    asked = ApprovalRecord(
        id="a",
        hop_id="t",
        root_id="t",
        path=(),
        requester="user:alice",
        terms=Terms(action="refunds.run", input={}),
        summary="",
        approver=approver,
        role="manager",
        expires_ns=0,
    )
    stored = replace(asked, state="denied", reason=reason)
    assert (stored.shown_state, stored.people(stored.denied_by, named=True)) == (state, denier)
