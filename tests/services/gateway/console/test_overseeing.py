"""The pages of operators, managers and auditors: true figures, and finding what they look for."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from a2a.types import Part
from playwright.async_api import expect

from tests.support.bare import Bare
from tests.support.console import PHONE, cut_off, go, press, tab_to
from tests.support.lab import Lab
from tests.support.stored_tasks import connected, copy_task
from tests.support.waiting import eventually
from trunkline import Principal
from trunkline.storage import Database
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import MIGRATIONS

POLICY = """
@id("customers") permit (principal in Role::"customer", action, resource);
@id("no-mallory") forbid (principal == User::"mallory", action, resource);
"""
LONG_NAME = "someone.with.a.very.long.address.indeed@a-department.of.a-company.example"
slowly = partial(pytest.param, marks=pytest.mark.slow)
SIZES = pytest.mark.parametrize("size", [slowly({}), PHONE], ids=["desktop", "phone"])


async def serve(turn):
    if turn.text == "fail":
        await turn.task.failed()
    elif turn.text.startswith("refuse"):
        await turn.task.reject(turn.task.new_agent_message([Part(text="Too late for it.")]))
    else:
        await turn.answer("done")


def audit_carol(db):
    for number in range(250):
        audit(db, Principal(subject="carol"), "call", "any", f"shop.n{number}")


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, one_loop):
    """A few old requests, behind 10,200 newer ones, and 150 repeats of one that has no skill."""
    lab = Lab(tmp_path_factory.mktemp("overseeing"))
    examples = {"skills": {"run": {"examples": ["refund my purchase", "I want my money back"]}}}
    agents = Bare("shop", serve), Bare("till")
    await lab.start(*agents, policy=POLICY, agents={"till": examples})
    lab.failed = await lab.client(LONG_NAME).send("fail", skill="shop.run")
    lab.refused = await lab.client("bob").send("refuse my order", skill="shop.run")
    lab.denied = await lab.client("mallory").send("let me in", skill="till.run")
    await lab.client("bob").send("blorp my stuff")
    repeated = await lab.client().send("zzz qqq")
    common = await lab.client().send("go", skill="shop.run")
    with connected(lab.location("gateway")) as db:
        copy_task(db, repeated.id, 149)
        copy_task(db, common.id, 10_199)
    async with Database.open(lab.location("gateway"), "hops", MIGRATIONS) as database:
        await database.run(audit_carol)
    yield lab
    await lab.down()


async def hurry(page, until):
    """The page's timers fire as if seconds were passing quickly."""

    async def later():
        await page.clock.fast_forward(4000)
        return await until()

    await eventually(later)


async def with_a_clock(page, view):
    await page.clock.install()
    await go(page, view)
    await page.reload()


@pytest.mark.parametrize("role", ["manager", slowly("auditor")])
async def test_the_fleet_page_counts_every_agent_and_every_request(fleet, visit, role):
    page = await visit(fleet, "olga", role)
    await go(page, "fleet")
    await expect(page.locator(".tile")).to_contain_text(
        [
            "Agents up2 of 2all healthy",
            "Requests10,354151 not routed, 1 refused by the gateway",
            "Delegations0",
            "Tasks completed99.9%2 rejected, 1 failed",
        ]
    )
    await go(page, "costs")
    await expect(page.get_by_role("row", name="shop.run")).to_contain_text("10,20299.9%")


async def test_a_manager_who_may_use_no_agent_is_told_that_one_is_down(lab, visit):
    await lab.start(Bare("shop"), Bare("till"), policy=POLICY)
    await lab.down("till")
    page = await visit(lab, "maria", "manager")
    await go(page, "fleet")
    await expect(page.locator(".tile").first).to_have_text("Agents up1 of 2not up: till")
    await page.get_by_role("table").get_by_role("link", name="till").click()
    await expect(page.get_by_role("main").get_by_text("Down")).to_be_visible()


@pytest.mark.parametrize(("view", "shown"), [("fleet", "all healthy"), slowly("skills", "Call it")])
async def test_a_page_says_that_it_is_out_of_date_while_the_gateway_hangs(
    fleet, visit, view, shown
):
    page, answering = await visit(fleet, "olga", "operator"), asyncio.Event()

    async def hang(route):
        await answering.wait()
        await route.continue_()

    await with_a_clock(page, view)
    await page.get_by_text(shown).wait_for()
    await page.route("**/*", hang)
    warning = page.get_by_text("may be out of date").locator("visible=true")
    await hurry(page, until=warning.count)
    await expect(warning).to_contain_text(["The gateway is"])
    assert await page.locator(".stale").count() == (view == "fleet")
    answering.set()
    await expect(warning).to_have_count(0)


async def test_a_page_that_was_refused_asks_no_more(fleet, visit):
    page, asked = await visit(fleet, "eve"), []
    await with_a_clock(page, f"tasks/{fleet.failed.id}")
    await page.get_by_role("heading", name="Not found").wait_for()
    page.on("request", lambda request: asked.append(request.url))

    async def the_menu_has_counted_three_times():
        return sum("api/queues" in url for url in asked) >= 3

    await hurry(page, until=the_menu_has_counted_three_times)
    assert [url for url in asked if "api/tasks" in url] == []
    assert {each["task"] for each in await fleet.audit(who="eve", allowed=False)} == {
        fleet.failed.id
    }


@SIZES
async def test_an_old_request_is_found_by_keyboard_and_says_why_it_was_refused(fleet, visit, size):
    page = await visit(fleet, "olga", "operator", "inspector", **size)
    await page.keyboard.type("gt")
    await tab_to(page, page.get_by_label("User"))
    await page.keyboard.type(" mallory \n")
    rows = page.locator("tbody a")
    await expect(rows).to_have_text(["till.run"])
    await page.reload()
    await tab_to(page, page.get_by_role("link", name="till.run"))
    await page.keyboard.press("Enter")
    why = page.locator(".card", has_text="Why it did not complete")
    await expect(why.locator("dd")).to_contain_text(["no-mallory", "let me in", fleet.denied.text])


async def test_tasks_are_found_by_skill_state_and_time_and_page_both_ways(fleet, visit):
    page = await visit(fleet, "audrey", "auditor", timezone_id="Asia/Tokyo")
    await go(page, "tasks")
    rows = page.locator("tbody a")
    await page.get_by_label("State").select_option("Waiting")
    await press(page, "Search")
    await expect(rows).to_have_text(["not routed"] * 100)
    await press(page, "Older tasks")
    await expect(rows).to_have_count(51)
    await press(page, "Newer tasks")
    await expect(rows).to_have_count(100)

    await page.get_by_label("State").select_option("Rejected")
    await page.get_by_label("Skill").fill("shop.run")
    in_tokyo = datetime.now(UTC) + timedelta(hours=9)
    await page.get_by_label("From").fill(f"{in_tokyo + timedelta(minutes=2):%Y-%m-%dT%H:%M}")
    await press(page, "Search")
    await expect(page.get_by_text("No task matches")).to_be_visible()
    await page.get_by_label("From").fill("")
    await page.get_by_label("To", exact=True).fill(f"{in_tokyo:%Y-%m-%dT%H:%M}")
    await press(page, "Search")
    await expect(rows).to_have_text(["shop.run"])

    await fleet.client("eve").api("GET", f"/api/tasks/{fleet.refused.id}/trace")
    await rows.click()
    why = page.locator(".card", has_text="Why it did not complete")
    await expect(why.locator("dd")).to_contain_text(["through to shop", "Only an inspector"])
    assert "refuse my order" not in await page.content()


@SIZES
async def test_the_audit_log_is_counted_and_pages_both_ways_by_keyboard(fleet, visit, size):
    page = await visit(fleet, "audrey", "auditor", **size)
    await page.keyboard.type("ga")
    await tab_to(page, page.get_by_label("User or agent"))
    await page.keyboard.type("carol \n")
    await page.get_by_text("Entries 1 to 100 of 250").wait_for()
    await tab_to(page, page.get_by_role("button", name="Older entries"))
    for numbers, first in ("101 to 200", 149), ("201 to 250", 49), ("101 to 200", 149):
        await page.keyboard.press("Enter")  # on the last page, the focus goes to Newer
        await page.get_by_text(f"Entries {numbers} of 250").wait_for()
        await expect(page.locator("tbody tr").first).to_contain_text(f"shop.n{first}")
        await expect(page.locator(".actions > button:focus:not([aria-busy])")).to_have_count(1)
    await page.get_by_label("To", exact=True).fill("2020-01-01T00:00")
    await press(page, "Search")
    await expect(page.get_by_text("No entry matches")).to_be_visible()


async def test_repeats_do_not_hide_what_is_left_to_correct(fleet, visit):
    page = await visit(fleet, "olga", "operator")
    await go(page, "routing")
    left = page.locator("article .strong")
    await expect(left).to_have_text(["zzz qqq", "blorp my stuff"])
    await press(page.get_by_role("article").first, "No skill fits")
    await expect(left).to_have_text(["blorp my stuff"])


@pytest.mark.parametrize("role", [slowly("customer"), "operator"])
async def test_skills_are_found_by_meaning(fleet, visit, role):
    page = await visit(fleet, "sam", role)
    await go(page, "skills")
    await page.get_by_label("Search skills").wait_for()
    await page.keyboard.type("/get a refund")
    await expect(page.locator(".picker a").first).to_contain_text("till.run")


async def test_a_phone_lists_the_maps_calls_and_does_not_scroll_sideways(fleet, visit):
    page = await visit(fleet, "olga", "operator", **PHONE)
    calls = page.get_by_role("list", name="Who calls whom").get_by_role("listitem")
    await expect(calls.filter(has_text="People to shop")).to_contain_text("call")
    await expect(page.locator(".map")).to_be_hidden()


@pytest.mark.parametrize("width", [360, slowly(800), slowly(1100)])
async def test_no_page_is_cut_off(fleet, visit, width):
    page = await visit(fleet, "olga", "operator", viewport={"width": width, "height": 740})
    for view, shown in {
        "fleet": "Who calls whom",
        "fleet/shop": "Open tasks",
        "skills": "curl",
        "tasks?state=FAILED": LONG_NAME,
        f"tasks/{fleet.failed.id}": "Call tree",
        "routing": "blorp my stuff",
        "costs": "By skill",
        f"audit?who={LONG_NAME}": "Entries 1 to",
    }.items():
        await go(page, view)
        await page.get_by_role("main").get_by_text(shown).first.wait_for(state="attached")
        assert await cut_off(page) == [], view
