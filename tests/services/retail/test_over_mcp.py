"""A cancellation and its confirmation, by the official MCP clients, on both protocols."""

import json
import subprocess

import pytest

from tests.services.retail.customers import order_state
from tests.support.mcp_client import Person, both_protocols, connect, said, task_of, tools_of
from tests.support.processes import ROOT, environment
from tests.support.waiting import PATIENCE

TYPESCRIPT = ROOT / "tests/support/mcp_ts"


def cancelling(order):
    return {"order_id": order, "reason": "no longer needed"}


async def is_refunded(alice, order):
    state = await order_state(alice, order)
    return (state["status"], state["net_paid"]) == ("cancelled", "0.00")


@both_protocols
async def test_the_python_client_cancels_an_order(alice, protocol):
    person = Person({"approve": True})
    async with connect(alice, protocol, person) as client:
        tools = await tools_of(client)
        assert {"orders_cancel", "policy_answer"} <= tools.keys()
        assert "billing_refund" not in tools
        done = await client.call_tool("orders_cancel", cancelling(alice.small))
    assert (done.is_error, done.structured_content["status"]) == (False, "cancelled")
    (confirmation,) = person.shown
    assert "billing.refund" in confirmation and "53.40" in confirmation
    assert await is_refunded(alice, alice.small)


@both_protocols
async def test_the_typescript_client_cancels_an_order(alice, protocol):
    if not (TYPESCRIPT / "node_modules").exists():
        pytest.skip("needs the TypeScript client: npm install --prefix tests/support/mcp_ts")
    call = [f"{alice.url}/mcp", protocol, "orders_cancel", json.dumps(cancelling(alice.small))]
    ran = subprocess.run(
        ["node", TYPESCRIPT / "call.mjs", *call],
        env=environment({"TOKEN": alice.token}),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)
    assert (seen["protocol"], "orders_cancel" in seen["tools"]) == (protocol, True)
    assert ["53.40" in confirmation for confirmation in seen["shown"]] == [True]
    assert seen["result"]["structuredContent"]["status"] == "cancelled"
    assert await is_refunded(alice, alice.small)


async def test_a_large_refund_in_plain_words_waits_for_a_manager(shop, alice):
    async with connect(alice, person=Person({"approve": True})) as client:
        text = f"cancel {alice.large}, I ordered it by mistake"
        waiting = await client.call_tool("gateway_ask", {"text": text})
        assert waiting.is_error and "Waiting for a manager" in said(waiting)
        assert not await is_refunded(alice, alice.large)
        task = task_of(waiting)
        await shop.client("maria", "manager").decide(task["approval"])
        done = await client.call_tool("gateway_task", {"task": task["id"], "wait_seconds": 60})
    assert done.structured_content["status"] == "cancelled"
