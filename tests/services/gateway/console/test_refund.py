"""A large refund, from the customer's words to its trace, in Chromium on the retail fleet."""

from playwright.async_api import expect

from tests.support.console import PHONE, go, press, say
from tests.support.processes import Apart
from tests.support.shop import AGENTS, write_shop


async def test_a_manager_approves_a_large_refund_and_the_trace_has_every_hop(visit, tmp_path):
    file, env = write_shop(tmp_path, copies=())
    with Apart(tmp_path, file, AGENTS, env | {"TRUNKLINE_STEPS": "all"}) as shop:
        alice = await visit(shop, "alice")
        await say(alice, "cancel order #W1000002, I no longer need it")
        await press(alice, "Yes, go ahead")
        await expect(alice.get_by_text("Waiting for a manager")).to_be_visible()
        await expect(alice.get_by_role("complementary")).to_contain_text("The classifier chose it")

        maria = await visit(shop, "maria", "manager", **PHONE)
        request = maria.get_by_role("article", name="Approval for alice")
        action = ["orders.cancel", "#W1000002", "no longer needed"]
        effect = ["billing.refund", "1249.00", "#W1000002", "credit_card_1001"]
        await expect(request.locator("code")).to_have_text([*action, *effect])
        assert await maria.evaluate("document.documentElement.scrollWidth") == 360
        await expect(maria.get_by_role("link", name="Inbox")).to_have_text("Inbox1")
        await press(request, "Approve")
        method = await maria.get_by_role("dialog").get_by_text("credit_card_1001").bounding_box()
        assert method["height"] < 25, "an id is broken over two lines"
        await press(maria.get_by_role("dialog"), "Approve")
        await expect(maria.get_by_text("Nothing is waiting for you")).to_be_visible()
        await expect(maria.get_by_role("link", name="Inbox")).to_have_text("Inbox")
        await expect(alice.get_by_role("log")).to_contain_text("$1,249.00 was refunded")

        olga = await visit(shop, "olga", "operator", "inspector")
        await expect(olga.locator(".map .line title")).to_contain_text(
            ["People to orders: 1 call", "orders to billing: 2 calls", "orders to policy: 1 call"]
        )
        await go(olga, "tasks")
        await olga.get_by_role("link", name="orders.cancel").click()
        rows, detail = olga.get_by_role("treeitem"), olga.get_by_role("complementary")
        hops = ["orders.cancel", "policy.check", "billing.methods", "billing.refund"]
        await expect(rows.locator("code")).to_have_text(hops)
        await expect(olga.get_by_text("alice (owner) and maria (manager)")).to_be_visible()
        await press(olga, "Show prompts and tool calls")
        await rows.filter(has=olga.locator("code", has_text="billing.refund")).click()
        await expect(detail).to_contain_text("orders-moves-approved-money")
        await rows.filter(has_text="settle_order").click()
        await expect(detail).to_contain_text('"status": "cancelled"')
