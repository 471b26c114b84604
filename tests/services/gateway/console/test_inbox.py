"""Staff and managers in the inbox, and what their customers see of it."""

import pytest
from playwright.async_api import expect

from tests.support.console import PHONE, go, press, say, tab_to
from tests.support.devices import Keys, button, each_device
from tests.support.refund_desk import awaiting_a_manager, start_desk
from trunkline import Principal
from trunkline.auth.tokens import console_link

A_PERSON = "I want to talk to a person"


async def sign_in(lab, page, subject, *roles):
    await page.goto(console_link(lab.issuer, lab.url, Principal(subject=subject, roles=roles)))
    await expect(page.locator(".who strong")).to_have_text(subject)


@each_device
async def test_staff_answer_the_conversation_that_was_handed_over(lab, visit, device):
    await start_desk(lab)
    await lab.client().send("note a private matter", context="another")
    alice = await visit(lab, "alice", **device.profile)
    await say(alice, "note I was charged twice")
    await alice.get_by_text("Noted:").wait_for()
    await say(alice, A_PERSON)
    await alice.get_by_text("Awaiting a person in help").wait_for()

    sam = await visit(lab, "sam", "support", **device.profile)
    await go(sam, "inbox")
    card, draft = sam.get_by_role("article"), sam.get_by_label("Reply to alice")
    await expect(card).to_contain_text("your turn")
    await expect(card).to_contain_text("I was charged twice")
    await expect(card).not_to_contain_text("private")
    await device.write(draft, "Which card?")
    await sam.reload()
    await expect(draft).to_have_value("Which card?")
    await device.press(button(card, "Reply"))
    await expect(card).to_contain_text("Waiting for alice to answer")
    await expect(sam.locator(".count")).to_have_text("")

    from_staff = alice.locator(".bubble.staff")
    await expect(from_staff).to_have_text(["staffA person in helpWhich card?"])
    await alice.reload()
    await alice.get_by_text("You are talking to a person in help").wait_for()
    await device.write(draft, "Sorted.")
    await say(alice, "The Visa")
    await expect(card).to_contain_text("your turn")
    authors = ["alice", "notes", "alice", "gateway", "sam", "alice"]
    await expect(card.locator(".byline strong")).to_have_text(authors)
    await expect(card.locator(".byline time")).to_have_count(len(authors))
    await device.press(button(card, "Reply and close"))
    await expect(from_staff).to_contain_text(["Which card?", "Sorted."])
    await expect(alice.locator(".bubble").last).to_contain_text("Staff have closed this")


@pytest.mark.slow
async def test_a_reply_whose_answer_was_lost_is_posted_once(lab, visit):
    await start_desk(lab)
    await lab.client().send(A_PERSON)
    page = await visit(lab, "sam", "support")
    await go(page, "inbox")

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await page.route("**/api/queues/*", lose_the_answer, times=1)
    await page.get_by_label("Reply to alice").fill("Which card?")
    await press(page, "Reply")
    await page.get_by_role("alert").wait_for()
    await page.get_by_text("their turn").wait_for()
    await press(page, "Reply")
    await expect(page.get_by_label("Reply to alice")).to_have_value("")
    await expect(page.locator(".bubble.staff")).to_have_count(1)


async def test_every_tab_follows_a_change_of_user_and_keeps_no_draft_for_them(lab, visit):
    await start_desk(lab)
    await lab.client().send(A_PERSON)
    first = await visit(lab, "sam", "support")
    await go(first, "inbox")
    await first.get_by_label("Reply to alice").fill("Sam's draft")
    second = await first.context.new_page()
    await sign_in(lab, second, "sue", "support")
    await expect(first.locator(".who strong")).to_have_text("sue")
    await expect(first.get_by_label("Reply to alice")).to_have_value("")

    await first.get_by_label("Reply to alice").fill("Sue's draft")
    await press(second, "Sign out")
    await first.get_by_role("heading", name="Sign in to Trunkline").wait_for()
    assert "draft" not in await first.evaluate("JSON.stringify([sessionStorage, localStorage])")


@pytest.mark.slow
async def test_a_tab_that_missed_the_change_does_not_act_as_the_next_user(lab, visit):
    await start_desk(lab)
    task = await awaiting_a_manager(lab.client(), "A")
    page, other = await visit(lab, "maria", "manager"), await visit(lab, "max", "manager")
    await press(page, "Approve")
    await page.context.add_cookies(await other.context.cookies())
    expired = {"status": 401, "json": {"message": "expired"}}
    await page.route("**/api/approvals/*", lambda route: route.fulfill(**expired), times=1)
    await press(page.get_by_role("dialog"), "Approve")
    await expect(page.locator(".who strong")).to_have_text("max")
    assert (await lab.client().get(task)).state == "INPUT_REQUIRED"


@each_device
async def test_a_manager_is_told_what_came_of_each_decision(lab, visit, device):
    await start_desk(lab)
    alice = lab.client()
    _, _, denied, withdrawn = [await awaiting_a_manager(alice, order) for order in "AABC"]
    await alice.send("no", task=withdrawn)
    page = await visit(lab, "maria", "manager", "operator", **device.profile)
    await go(page, "inbox")
    cards, dialog, toast = (page.locator(each) for each in ("article", "dialog", ".toast"))
    for left, told in (3, "and completed"), (2, "did not go through: A was refunded already"):
        await expect(cards).to_have_count(left)
        await device.press(button(cards.first, "Approve"))
        await device.press(button(dialog, "Approve"))
        await expect(page.get_by_text("Your past decisions")).to_be_visible()
        await expect(toast).to_contain_text(told)
    await expect(cards).to_have_count(1)
    await device.press(button(cards, "Deny"))
    await device.write(dialog.get_by_label("Reason"), "No receipt")
    await device.press(button(dialog, "Deny"))
    assert 'denied it: "No receipt"' in (await alice.ended(denied)).text
    await expect(page.locator(".entries li")).to_contain_text(
        ["denied by maria (manager)", "approved, but it did not complete", "has completed"]
    )
    assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    for task, story in (denied, "denied by maria (manager)"), (withdrawn, "withdrawn by alice"):
        for address in f"tasks/{task.id}", f"approvals/{task.approval['id']}":
            await go(page, address)
            await expect(page.get_by_role("main")).to_contain_text(story)
    await go(page, f"tasks/{denied.id}")
    why = page.locator(".card", has_text="Why it did not complete")
    await expect(why).to_contain_text("denied by maria (manager)")
    await expect(why).not_to_contain_text("Rule")


async def test_past_decisions_come_in_pages(lab, visit):
    await start_desk(lab)
    for order in range(11):
        task = await awaiting_a_manager(lab.client(), order)
        await lab.client("maria", "manager").decide(task.approval)
    page, keys = await visit(lab, "maria", "manager"), Keys()
    await keys.press(button(page, "Older decisions"))
    await expect(page.locator(".entries .clipped")).to_have_text(["Refund 0?"])
    await expect(button(page, "Newer decisions")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.locator(".entries li")).to_have_count(10)


async def test_on_a_phone_the_button_in_focus_is_never_behind_the_tabs(lab, visit):
    await start_desk(lab)
    for order in "ABCD":
        await awaiting_a_manager(lab.client(), order)
    page = await visit(lab, "maria", "manager", **PHONE)
    await expect(approves := button(page, "Approve")).to_have_count(4)
    for height in 480, 560, 640, 740:
        await page.set_viewport_size({"width": 360, "height": height})
        await page.get_by_role("main").focus()
        await page.evaluate("scrollTo(0, 0)")
        for approve in await approves.all():
            await tab_to(approve.page, approve)
            box, tabs = await approve.bounding_box(), await page.locator("nav").bounding_box()
            assert box["y"] + box["height"] <= tabs["y"]


async def test_the_page_of_anothers_approval_asks_for_it_only_once(lab, visit):
    await start_desk(lab)
    path = f"approvals/{(await awaiting_a_manager(lab.client(), 'A')).approval['id']}"
    page, asked = await visit(lab, "bob"), []
    await page.clock.install()
    page.on("request", lambda request: asked.append(request.url))
    await go(page, path)
    await page.get_by_text("There is no such approval for you").wait_for()
    await page.clock.run_for(30_000)
    async with page.expect_request("**/api/decisions*"):
        await go(page, "inbox")
    assert asked.count(f"{lab.url}/api/{path}") == 1
