"""A customer in the playground: returning to a conversation, and messages that go astray."""

import pytest
from playwright.async_api import expect

from tests.support.console import press, say
from tests.support.devices import button, each_device
from tests.support.guardrail import CARD, FORBIDDEN, MASK, REASON, Guardrail
from tests.support.refund_desk import awaiting_a_manager, start_desk

SENDING = "**/message:stream"


async def write(device, page, text):
    await device.write(page.get_by_label("Message"), text)
    await device.press(button(page, "Send"))


@each_device
async def test_a_customer_returns_to_a_conversation_and_withdraws_a_refund(lab, visit, device):
    await start_desk(lab)
    await lab.client("bob").send("note of bob's")
    page = await visit(lab, "alice", **device.profile)
    await write(device, page, "refund A")
    await button(page, "Yes, go ahead").wait_for()
    await page.reload()
    await device.press(button(page, "Yes, go ahead"))
    await button(page, "Withdraw the request").wait_for()
    await write(device, page, "note that I moved house")
    await expect(page.get_by_role("log")).to_contain_text("Noted: note that I moved house")
    said = await page.locator(".bubble").all_text_contents()
    assert "Answer yes or no" not in "".join(said)

    elsewhere = await visit(lab, "alice", **device.profile)
    await expect(elsewhere.locator(".entries a")).to_have_text(["refund A"])
    await device.press(elsewhere.get_by_role("link", name="refund A"))
    await expect(elsewhere.locator(".bubble")).to_have_text(said)
    await device.press(button(elsewhere, "Withdraw the request"))
    for each in page, elsewhere:
        await expect(each.get_by_role("log")).to_contain_text("Cancelled")
        await expect(button(each, "Withdraw the request")).to_have_count(0)
    assert await lab.client("maria", "manager").approvals() == []
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
async def test_a_long_conversation_is_read_back_in_order_and_a_question_is_returned_to(lab, visit):
    await start_desk(lab)
    alice, notes = lab.client(), [f"note {n}" for n in range(22)]
    asked = await alice.send("refund A", context="long")
    for text in notes:
        await alice.send(text, skill="notes.run", context="long")
    page = await visit(lab, "alice")
    await page.get_by_role("link", name="refund A").click()
    await expect(page.locator(".bubble.user")).to_have_text(["refund A", *notes[2:]])
    await press(page, "Show earlier messages")
    await expect(page.locator(".bubble.user")).to_have_text(["refund A", *notes])
    await press(page, "Return to it")
    await expect(page.locator(".bubble").last).to_contain_text("Refund A?")
    await press(page, "Yes, go ahead")
    await button(page, "Withdraw the request").wait_for()
    assert (await alice.get(asked)).approval["approver"] == "manager"


async def test_anothers_address_shows_nothing_of_theirs(lab, visit):
    await start_desk(lab)
    await awaiting_a_manager(lab.client(), "A", context="hers")
    page = await visit(lab, "bob")
    await page.goto(f"{lab.url}/console#/playground?conversation=hers")
    await page.get_by_text("Ask in plain words").wait_for()
    await expect(page.get_by_text("Working")).to_have_count(0)
    await say(page, "note mine")
    await expect(page.locator(".bubble p")).to_have_text(["note mine", "Noted: note mine"])


async def test_a_message_that_goes_astray_is_not_shown_as_sent_and_runs_once(lab, visit):
    await start_desk(lab)
    page, notes = await visit(lab, "alice"), lab.agents["notes"]
    box, sent = page.get_by_label("Message"), page.locator(".bubble.user")

    async def lose_the_reply(route):
        await route.fetch()
        await route.abort()

    await page.route(SENDING, lambda route: route.abort(), times=1)
    await say(page, "note one")
    await expect(page.get_by_role("alert")).to_contain_text("may not have been sent")
    await expect(box).to_have_value("note one")
    await expect(sent).to_have_count(0)
    await box.press("Enter")
    await page.get_by_text("Noted: note one").wait_for()

    await page.route(SENDING, lose_the_reply, times=1)
    await say(page, "note two")
    await page.get_by_text("Noted: note two").wait_for()
    await expect(box).to_have_value("")

    await page.route(SENDING, lose_the_reply, times=1)
    await page.route("**/api/conversation/tasks*", lambda route: route.abort())
    await say(page, "note three")
    await expect(box).to_have_value("note three")
    await box.press("Enter")
    await page.get_by_text("Noted: note three").wait_for()
    await expect(sent).to_have_text(all_three := ["note one", "note two", "note three"])
    assert [turn.text for turn in notes.turns] == all_three
    await expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.slow
async def test_a_message_that_hangs_is_marked_and_then_given_back(lab, visit):
    await start_desk(lab)
    page = await visit(lab, "alice")
    await page.clock.install()
    await page.route(SENDING, lambda route: None)
    await say(page, "note one")
    await expect(page.locator(".bubble.user")).to_have_attribute("aria-busy", "true")
    await page.clock.fast_forward(61_000)
    await expect(page.get_by_label("Message")).to_have_value("note one")
    await expect(page.locator(".bubble")).to_have_count(0)


@pytest.mark.slow
async def test_a_message_that_is_refused_goes_back_to_its_box(lab, visit):
    await start_desk(lab, limits={"body_bytes": 1024})
    page = await visit(lab, "alice")
    await say(page, long := "note " + "x" * 2000)
    await expect(page.get_by_role("alert")).to_contain_text("1024")
    await expect(page.get_by_label("Message")).to_have_value(long)
    await expect(page.locator(".bubble")).to_have_count(0)


async def test_the_playground_says_why_a_turn_moved_and_what_a_guardrail_did(lab, visit):
    async with Guardrail() as guardrail:
        await start_desk(lab, guardrails=[{"url": guardrail.url}])
        page = await visit(lab, "alice")
        beside, last = page.get_by_role("complementary"), page.locator(".bubble.user").last
        await say(page, f"note {CARD}")
        await expect(last).to_have_text(f"note {MASK}A guardrail changed this.")
        await expect(beside).to_contain_text("request masked")
        await say(page, "refund A")
        await expect(beside).to_contain_text("Moved:")
        await press(page, "No")
        await expect(beside).to_contain_text("stayed with this task")
        await expect(beside).to_contain_text("Rejected")
        await say(page, f"note {FORBIDDEN}")
        await expect(page.get_by_role("log")).to_contain_text(REASON)
        await expect(beside).to_contain_text("A guardrail stopped it")
        await expect(beside).to_contain_text("request blocked")
        await expect(last).not_to_contain_text(FORBIDDEN)
