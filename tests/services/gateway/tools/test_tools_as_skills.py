"""What holds for every skill holds for a tool, by the same means."""

import json

import pytest
from playwright.async_api import expect

from tests.support.console import go, press
from tests.support.guardrail import CARD, FORBIDDEN, MASK, REASON, Guardrail
from tests.support.lab import ANYONE
from tests.support.mcp_client import connect, said, task_of
from tests.support.office import puppet_of, start_office
from tests.support.processes import command

pytestmark = pytest.mark.slow


async def test_an_agents_loop_of_tools_is_not_held_to_the_default_delegations(office, alice):
    root, agent = await puppet_of(office, alice)
    async with connect(agent) as client:
        for _ in range(33):
            assert said(await client.call_tool("mail_find", {"words": "a"})) == "found a"
        delegated = await client.call_tool("front_run", {"text": "mail.find anything"})
    assert task_of(delegated)["state"] == "COMPLETED"
    await alice.cancel(root)


@pytest.mark.parametrize("setting", ["max_delegations", "max_tool_calls"])
async def test_tool_calls_spend_the_trees_budget(lab, setting):
    await start_office(lab, budget={setting: 2})
    _, agent = await puppet_of(lab, lab.client("alice", "employee"))
    async with connect(agent) as client:
        results = [said(await client.call_tool("mail_find", {"words": "a"})) for _ in range(3)]
    assert results[:2] == ["found a"] * 2
    assert f"raise budget.{setting}" in results[2]


async def test_a_total_counts_a_tools_argument(office, alice, subject):
    async with connect(alice) as client:
        stamp = {"subject": subject, "cents": 60}
        assert said(await client.call_tool("mail_stamp", stamp)) == "stamped"
        assert "totals.postage" in said(await client.call_tool("mail_stamp", stamp))
    assert len(office.mail.sent(subject)) == 1


async def test_guardrails_check_arguments_and_results(lab):
    async with Guardrail() as guardrail:
        await start_office(lab, policy=ANYONE, guardrails=[{"url": guardrail.url}])
        alice = lab.client("alice", "employee")
        task = await alice.send(data={"to": ["x@else.test"], "subject": CARD}, skill="mail.send")
        assert task.approval["input"]["subject"] == MASK
        await alice.send("yes", task=task)
        async with connect(alice) as client:
            assert REASON in said(await client.call_tool("mail_find", {"words": FORBIDDEN}))
            assert lab.mail.calls == [{"to": ["x@else.test"], "subject": MASK}]
            lab.mail.found = CARD
            masked = await client.call_tool("mail_find", {"words": "card"})
            assert (said(masked), masked.structured_content) == (MASK, {"result": MASK})
            lab.mail.found = FORBIDDEN
            blocked = await client.call_tool("mail_find", {"words": "word"})
            assert REASON in said(blocked)
            assert FORBIDDEN not in blocked.model_dump_json()


async def test_a_call_is_in_the_audit_log_and_its_trees_trace(office, alice):
    root, agent = await puppet_of(office, alice)
    async with connect(agent) as client:
        task_id = task_of(await client.call_tool("mail_find", {"words": "a"}))["id"]
    (entry,) = await office.audit(task=task_id)
    assert (entry["who"], entry["target"]) == ("agent:puppet", "mail.find")
    assert entry["rule"] == "allow-employee"
    assert task_id in (await alice.api("GET", f"/api/tasks/{root.id}/trace")).text
    await alice.cancel(root)


async def test_search_finds_a_tool_that_words_are_not_routed_to(alice):
    async with connect(alice) as client:
        found = await client.call_tool("gateway_search", {"query": "draw a histogram of traffic"})
    assert found.structured_content["matches"][0]["tool"] == "mail_chart"
    assert (await alice.send("draw a histogram of traffic")).hop["skill"] != "mail.chart"


async def test_a_write_is_approved_in_the_console(office, alice, visit, subject):
    task = await alice.send(data={"to": ["x@else.test"], "subject": subject}, skill="mail.send")
    page = await visit(office, "alice", "employee")
    await go(page, f"approvals/{task.approval['id']}")
    await expect(page.get_by_role("article")).to_contain_text("x@else.test")
    await press(page.get_by_role("article"), "Approve")
    await press(page.get_by_role("dialog"), "Approve")
    await alice.ended(task)
    await go(page, f"tasks/{task.id}")
    await expect(page.get_by_role("main")).to_contain_text(f"sent {subject}")


async def test_policy_cases_test_a_waiver(office):
    case = {"skill": "mail.send", "roles": ["employee"], "expect": "allow", "approval": "waived"}
    inputs = [{"to": ["bob@corp.test"]}, {"to": ["bob@corp.test"], "bcc": "x@else.test"}]
    (cases := office.folder / "cases.yaml").write_text(
        json.dumps([case | {"input": each} for each in inputs])
    )
    done = await command("policy", "check", "--fleet", office.file, "--cases", cases)
    assert "approval waived by mail-within-the-company" in done.stdout
    assert "1 of 2 as expected" in done.stdout
