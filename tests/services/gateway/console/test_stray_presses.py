"""A press that was meant for one control gives no consent on another that takes its place.

The page's clock is stopped, so that a busy machine cannot make a quick press a slow one.
"""

import pytest
from playwright.async_api import expect

from tests.support.console import PHONE, press, say, tab_to
from tests.support.devices import button
from tests.support.refund_desk import awaiting_a_manager, start_desk
from tests.support.waiting import eventually


async def stop_the_clock(page):
    await page.clock.install()
    await page.reload()
    await page.get_by_role("navigation").wait_for()
    await page.clock.pause_at(await page.evaluate("Date.now()") / 1000 + 30)


async def hit(page, control, *, after):
    await control.wait_for()
    if is_touch := await page.evaluate("navigator.maxTouchPoints"):
        await page.wait_for_timeout(after)  # the browser counts double taps by the real clock
    await page.clock.run_for(after)
    box = await control.evaluate(
        "it => (it.scrollIntoView({ block: 'center' }), it.getBoundingClientRect().toJSON())"
    )
    point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    await (page.touchscreen.tap if is_touch else page.mouse.click)(*point)


PROFILES = [{}, pytest.param(PHONE | {"has_touch": True}, marks=pytest.mark.slow)]


@pytest.mark.parametrize("profile", PROFILES)
async def test_quick_presses_on_a_reason_do_not_land_on_yes(lab, visit, profile):
    await start_desk(lab)
    page = await visit(lab, "alice", **profile)
    await stop_the_clock(page)
    await say(page, "refund something")
    await hit(page, button(page, "No longer needed"), after=1200)
    for pause in 450, 450, 450, 900:
        await hit(page, button(page, "Yes, go ahead"), after=pause)
    await expect(page.locator(".bubble.user")).to_have_text(["refund something", "unwanted"])
    await hit(page, button(page, "Yes, go ahead"), after=1200)
    await button(page, "Withdraw the request").wait_for()


@pytest.mark.slow
@pytest.mark.parametrize("profile", PROFILES)
async def test_nor_on_a_dialog_the_next_approval_or_a_button_that_has_moved(lab, visit, profile):
    refunds = await start_desk(lab)
    first, _ = [await awaiting_a_manager(lab.client(), order) for order in "AB"]
    page = await visit(lab, "maria", "manager", **profile)
    await stop_the_clock(page)
    cards, dialog = page.get_by_role("article"), page.get_by_role("dialog")

    async def has_settled():
        await page.clock.run_for(1200)
        return await button(cards, "Approve").is_enabled()

    await hit(page, button(cards.first, "Approve"), after=1200)
    await hit(page, button(dialog, "Approve"), after=450)
    await expect(dialog).to_be_visible()
    await hit(page, button(dialog, "Approve"), after=1200)
    await lab.client().ended(first)
    await expect(button(cards, "Approve")).to_have_count(1)
    await hit(page, button(cards, "Approve"), after=450)
    await expect(dialog).to_have_count(0)

    await eventually(has_settled)
    await page.get_by_role("heading", name="Inbox").evaluate("h => h.style.height = '90px'")
    await hit(page, button(cards, "Approve"), after=0)
    await expect(dialog).to_have_count(0)
    assert refunds.paid == ["A"]


@pytest.mark.slow
async def test_enter_that_is_held_down_presses_once(lab, visit):
    async def hold_enter_on(control, until):
        await tab_to(control.page, control)
        await control.page.keyboard.down("Enter")
        await until.wait_for()
        for _ in range(20):
            await control.page.keyboard.down("Enter")
        await control.page.keyboard.up("Enter")

    await start_desk(lab)
    alice = await visit(lab, "alice")
    await say(alice, "refund something")
    await hold_enter_on(button(alice, "No longer needed"), until=button(alice, "Yes, go ahead"))
    await expect(alice.locator(".bubble.user")).to_have_count(2)
    await press(alice, "Yes, go ahead")
    maria = await visit(lab, "maria", "manager")
    await hold_enter_on(button(maria, "Approve"), until=maria.get_by_role("dialog"))
    await expect(maria.get_by_role("dialog")).to_have_count(0)
    assert len(await lab.client("maria", "manager").approvals()) == 1
