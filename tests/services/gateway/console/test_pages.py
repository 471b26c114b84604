"""The console in Chromium: what it shows, to whom, and what another site can make it do."""

import asyncio

import pytest
from playwright.async_api import expect
from starlette.responses import HTMLResponse

from tests.support.bare import Bare
from tests.support.console import go, press, say, writer
from tests.support.lab import served
from tests.support.metered import metered
from tests.support.providers import Provider, Says
from tests.support.waiting import PATIENCE, eventually
from trunkline import Agent, Call
from trunkline.flows import Plan, Revision, plan_and_execute, step

MARKUP = """<img src=x onerror="document.title='run'"><b>it's "$(bold)"</b>"""
NEEDS_A_MANAGER = {"pay": {"skills": {"run": {"approval": "manager", "effect": "write"}}}}


async def test_markup_is_text_wherever_it_comes_from(lab, visit):
    await lab.start(writer(MARKUP))
    page = await visit(lab, "olga", "operator", "inspector")

    async def shows(*sources):
        for source in sources:
            await expect(page.get_by_role("main")).to_contain_text(f"{source} {MARKUP}")
        assert await page.locator("main :is(img, b)").count() == 0

    await shows("card")
    await go(page, "skills")
    await shows("example")
    await page.get_by_role("link", name="Try it").click()
    await say(page, f"message {MARKUP}")
    await shows("message", "artifact", "model")
    await page.get_by_role("link", name="Open the trace").click()
    await press(page, "Show prompts and tool calls")
    await page.get_by_role("treeitem").first.click()
    await page.keyboard.press("ArrowDown")
    await expect(page.get_by_role("treeitem", selected=True)).to_contain_text("look")
    await shows("tool")
    assert await page.title() == "Tasks · Trunkline"


async def test_the_browser_itself_refuses_markup_and_other_origins(lab, visit):
    await lab.start(echo := Bare("echo"))
    page = await visit(lab)
    attempt = "async (code) => { try { await code() } catch (error) { return error.name } }"
    elsewhere = f"fetch('{lab.servers['echo'].url}/leak', {{mode: 'no-cors'}})"
    before = echo.received
    for code in "document.body.innerHTML = '<b>'", elsewhere:
        assert await page.evaluate(f"({attempt})(() => {code})") == "TypeError"
    assert b"Chrome" not in echo.received.removeprefix(before)
    await eventually(lambda: visit.faults)
    await page.close()
    visit.faults.clear()


async def test_another_site_cannot_approve(lab, visit):
    await lab.start(pay := Bare("pay"), agents=NEEDS_A_MANAGER)
    alice, morgan = lab.client(), lab.client("morgan", "manager")
    task = await alice.send("yes", task=await alice.send("pay", skill="pay.run"))
    page = await visit(lab, "morgan", "manager")
    decide = f"{lab.url}/api/approvals/{task.approval['id']}"
    forge = """async ([token, decide]) => {
      const sent = { method: "POST", credentials: "include", body: '{"decision": "approve"}' };
      await fetch(decide, { ...sent, mode: "no-cors" });
      const asOurPage = { ...sent, headers: { "Trunkline-Console": "1" } };
      return Promise.all([sent, asOurPage].map((how) => fetch(token, how).then(() => "read", () => "")));
    }"""  # noqa: E501
    form = f"<form method=post enctype=text/plain action={decide}>"
    form += (
        """<input name='{"decision": "approve", "x": "' value='"}'><button>Win</button></form>"""
    )
    hostile = HTMLResponse(f"{form}<iframe src={lab.url}/console></iframe>")
    async with served(hostile) as site, asyncio.timeout(PATIENCE):  # `evaluate` has no limit
        # Another port is the same site to a browser, so there the session's cookie does go along.
        for origin in site.url, site.url.replace("127.0.0.1", "localhost"):
            other = await page.context.new_page()
            await other.goto(origin)
            assert other.frames[1].url.startswith("chrome-error:")
            assert await other.evaluate(forge, [f"{lab.url}/console/token", decide]) == ["", ""]
            async with other.expect_response(decide) as answer:
                await press(other, "Win")
            assert (await answer.value).status == 401
    assert (len(await morgan.approvals()), pay.turns) == (1, [])

    await press(page, "Deny")
    await press(page.get_by_role("dialog"), "Deny")
    assert (await alice.ended(task)).state == "REJECTED"


async def test_a_customer_sees_nobody_elses_task(lab, visit):
    await lab.start(Bare("mine"), Bare("theirs"))
    theirs = await lab.client("alice").send("private", skill="theirs.run")
    await lab.client("bob").send("my words", skill="mine.run", metadata={"context": {"pin": "1"}})
    page = await visit(lab, "bob")
    await expect(page.get_by_label("Message")).to_be_visible()
    await expect(page.get_by_label("Demo user")).to_have_count(0)
    await go(page, "tasks")
    await expect(page.locator("tbody a")).to_have_text(["mine.run"])
    await page.locator("tbody a").click()
    await expect(page.get_by_role("log")).to_contain_text("my words")
    await expect(page.get_by_role("complementary")).to_contain_text("Withheldpin")
    await go(page, f"tasks/{theirs.id}")
    await expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    for view in "audit", "costs", "routing":
        await go(page, view)
        await expect(page.get_by_role("heading", name=view)).to_be_visible()
        await expect(page.get_by_text("You cannot see this")).to_be_visible()


async def test_a_choice_has_its_label_and_an_open_tasks_plan_is_followed(lab, visit):
    agent = Agent("rooms", "Finds rooms")

    @step("human")
    async def planner(call: Call, so_far: Plan[str, str]) -> Revision[str]:
        if not so_far.done:
            return Revision(steps=["birch"], reason="it is nearest")
        wish = await call.ask("Will it do?", {"r17": "Birch is fine", "r18": "Look on"})
        return Revision(steps=[], reason=f"they chose {wish}")

    @step("code")
    async def check(call: Call, room: str) -> str:
        return "free"

    @agent.skill(effect="read", examples=["find a room"])
    @step("code")
    async def find(call: Call) -> str:
        """Find a room."""
        return (await plan_and_execute(call, planner, check)).stop

    await lab.start(agent)
    page = await visit(lab, "ida", "customer", "inspector")
    await say(page, "find a room")
    choice = page.get_by_role("button", name="Birch is fine")
    await choice.wait_for()
    watching = await page.context.new_page()
    await watching.goto(page.url)
    await go(watching, "tasks")
    await watching.get_by_role("link", name="rooms.find").click()
    revisions = watching.locator(".revision")
    await press(watching, "Show prompts and tool calls")
    await expect(revisions).to_contain_text(["it is nearest"])

    await choice.click()
    await press(watching, "Show prompts and tool calls")
    await expect(watching.get_by_role("img", name="waiting")).to_have_count(0)
    await expect(revisions).to_contain_text(["it is nearest", "they chose r17"])


async def test_a_person_answers_a_conversation_that_was_handed_over(lab, visit):
    async def hand_over(turn):
        packet = {"goal": MARKUP, "facts": {}, "actions": [], "questions": [], "ask": "Help"}
        await turn.finish("", {"handoff": {"to": "queue:help", "when": "asked", "packet": packet}})

    handoffs = {"front": {"handoffs": [{"to": "queue:help", "when": "asked"}]}}
    await lab.start(Bare("front", hand_over), agents=handoffs, queues={"help": {"role": "manager"}})
    task = await lab.client().send("charged twice", skill="front.run")
    page = await visit(lab, "morgan", "manager")
    await expect(page.get_by_role("article")).to_contain_text(MARKUP)
    await page.get_by_label("Reply to alice").fill("Sorted.")
    await press(page, "Reply and close")
    assert (await lab.client().ended(task)).text == "Sorted."


async def test_an_operator_corrects_a_route_and_finds_that_in_the_audit_log(lab, visit):
    await lab.start(Bare("echo"), Bare("other"))
    assert (await lab.client().send("blorp my stuff")).state == "INPUT_REQUIRED"
    page = await visit(lab, "olga", "operator")
    await page.keyboard.type("gr")
    await page.get_by_label("Another skill").select_option("echo.run")
    await press(page, "Teach")
    await expect(page.get_by_text("Nothing to correct")).to_be_visible()
    assert (await lab.client().send("blorp my stuff")).hop["skill"] == "echo.run"
    await go(page, "audit?who=alice")
    await expect(page.locator("tbody tr").first).to_contain_text("echo.run")


async def test_an_operator_sees_which_examples_a_correction_would_move_first(lab, visit):
    rules = [{"match": "^blorp my stuff$", "skill": "other.run"}]
    entry = {"skills": {"run": {"examples": ["blorp my stuff"]}}}
    agents = {name: dict(entry) for name in ("echo", "other", "third")}
    await lab.start(*map(Bare, agents), agents=agents, routing={"rules": rules})
    assert (await lab.client().send("Blorp my stuff!")).hop["skill"] is None
    page = await visit(lab, "olga", "operator")
    await page.keyboard.type("gr")
    await press(page, "No skill fits")
    await expect(page.get_by_role("dialog")).to_contain_text("from other.run to no skill")
    await press(page, "Correct anyway")
    await expect(page.get_by_text("Nothing to correct")).to_be_visible()


@pytest.mark.slow
async def test_a_page_says_when_it_is_empty_loading_or_out_of_reach(lab, visit):
    await lab.start(writer("words"))
    page = await visit(lab, "olga", "operator")
    await go(page, "costs")
    await expect(page.get_by_text("No task ended in this period")).to_be_visible()
    await lab.client().send(skill="writer.write")

    held = asyncio.Queue()
    await page.route("**/api/tasks", held.put, times=1)
    await go(page, "tasks")
    await expect(page.get_by_role("status", name="Loading")).to_be_visible()
    await go(page, "skills")
    await (await held.get()).continue_()

    await lab.down("gateway")
    await go(page, "costs")
    await expect(page.get_by_role("alert")).to_contain_text("The gateway is not answering")
    await lab.up("gateway")
    await press(page, "Try again")
    await expect(page.get_by_role("row", name="writer.write")).to_contain_text("100%")


async def test_the_fleet_page_says_when_the_file_on_disk_is_not_in_force(lab, visit):
    await lab.start(writer("words"))
    good = lab.file.read_text()
    lab.file.write_text(good + "push_urls: ['http://127.0.0.1:1']\n")
    page = await visit(lab, "olga", "operator")
    await expect(page.get_by_text("Restart the gateway to take up push_urls")).to_be_visible(
        timeout=30_000
    )
    lab.file.write_text(good + "oops: <b>1</b>\n")
    await expect(page.get_by_text("last good fleet file is still in force")).to_contain_text(
        "oops", timeout=30_000
    )


async def test_an_inspector_sees_the_prompt_tools_and_reply_of_a_metered_call(lab, visit):
    async with metered(lab) as fleet:
        _, parent = await fleet.task()
        said = [{"role": "user", "content": each} for each in (MARKUP, [{"text": "in parts"}])]
        await fleet.call(parent, "messages", messages=said, system="Be brief", tools=["weather"])
        page = await visit(lab, "olga", "operator", "inspector")
        await go(page, "tasks")
        await page.get_by_role("link", name="hr.run").click()
        await press(page, "Show prompts and tool calls")
        await page.get_by_role("treeitem").last.click()
        for text in MARKUP, "in parts", "Be brief", "weather", "word word":
            await expect(page.get_by_role("main")).to_contain_text(text)


async def test_the_routers_own_call_is_a_row_of_the_task_that_it_routed(lab, visit):
    async with served(Provider(Says('{"choice": "hr.leave"}')).app) as server:
        agents = Bare("hr", skills=("leave",)), Bare("it", skills=("laptop",))
        await lab.start(*agents, routing={"model": {"url": f"{server.url}/v1", "name": "small"}})
        await lab.client().send("zzz qqq")
    page = await visit(lab, "olga", "operator")
    await go(page, "tasks")
    await page.get_by_role("link", name="hr.leave").click()
    await expect(page.get_by_role("treeitem")).to_contain_text(["hr.leave", "routing.model"])
