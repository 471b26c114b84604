"""An agent on another framework calls the fleet for its user, with that framework's own client."""

import asyncio

import pytest

from tests.frameworks.running import KEY, Recipe, counts_of, helpdesk_lab, text_of
from tests.support.mcp_client import Person, connect
from tests.support.waiting import PATIENCE
from trunkline import Agent, Call

METERED = [Recipe(name, "metered") for name in ("agno", "agent_framework", "pydantic_ai")]
"""Their `metered.py` is their `caller.py`, with its model behind the gateway."""
CALLERS = [*METERED, Recipe("adk", "caller")]
LIST = 'Use orders {"text": "mine"}'
REFUND = 'Use orders {"text": "refund"}'


class Orders:
    """The agent that is called, which can hold one user's call while others go by."""

    def __init__(self):
        self.agent = Agent("orders", "Orders")
        self.holding, self.release = asyncio.Event(), asyncio.Event()
        self.refunded = []

        @self.agent.skill(effect="write", examples=["list my orders", "refund my order"])
        async def manage(call: Call) -> str:
            """List a customer's orders, or refund one."""
            user = call.principal.subject
            if call.text == "refund":
                await call.require_approval("Refund $20?")
                self.refunded.append(user)
                return f"$20 is on its way to {user}"
            if call.text == "slowly":
                self.holding.set()
                await self.release.wait()
            return f"orders of {user} through {call.principal.via}"


@pytest.fixture(scope="module", params=[recipe.param for recipe in CALLERS])
async def fleet(request, tmp_path_factory, one_loop):
    orders = Orders()
    async with helpdesk_lab(request.param, tmp_path_factory.mktemp("calls"), orders.agent) as lab:
        lab.orders, lab.framework = orders, request.param.framework
        yield lab


def said(task):
    return text_of(task.json.get("artifacts", [])) or task.text


async def assert_called_for(fleet, user, task):
    assert task.state == "COMPLETED" and f"orders of {user} through helpdesk" in said(task)
    trace = (await fleet.client(user).api("GET", f"/api/tasks/{task.id}/trace")).json()
    (root,) = trace["hops"]
    assert [(hop["skill"], hop["state"]) for hop in root["children"]] == [
        ("orders.manage", "COMPLETED")
    ]


async def test_each_turn_calls_beneath_its_own_task(fleet):
    for user in "alice", "bob", "alice":
        await assert_called_for(fleet, user, await fleet.client(user).send(LIST, context="chat"))


async def test_users_who_ask_at_once_are_each_called_for(fleet):
    users = [f"user{number}" for number in range(6)]
    tasks = await asyncio.gather(*(fleet.client(user).send(LIST) for user in users))
    for user, task in zip(users, tasks, strict=True):
        await assert_called_for(fleet, user, task)


@pytest.mark.parametrize("fleet", [recipe.param for recipe in METERED], indirect=True)
async def test_each_model_call_is_metered_on_the_tree_of_the_user_it_is_for(fleet):
    before, users = len(fleet.provider.bodies), [fleet.client("gus"), fleet.client("hal")]
    tasks = await asyncio.gather(users[0].send(LIST), users[1].send("How long do refunds take?"))
    assert len(fleet.provider.bodies) - before == 2 + 1
    assert {each["authorization"] for each in fleet.provider.headers} == {f"Bearer {KEY}"}
    for user, task, calls in zip(users, tasks, (2, 1), strict=True):
        assert await counts_of(user, task.id) == ([(30, 7)] * calls, 37 * calls)


async def test_a_call_that_is_still_open_lends_its_user_to_no_other(fleet):
    held = await fleet.client("alice").send(LIST.replace("mine", "slowly"), immediately=True)
    await asyncio.wait_for(fleet.orders.holding.wait(), PATIENCE)
    other = await fleet.client("bob").send(LIST, immediately=True)
    if fleet.framework != "pydantic_ai":  # fasta2a runs one task at a time
        await fleet.client("bob").ended(other)
    fleet.orders.release.set()
    await assert_called_for(fleet, "bob", await fleet.client("bob").ended(other))
    await assert_called_for(fleet, "alice", await fleet.client("alice").ended(held))


async def test_an_approval_beneath_is_asked_and_answered_on_the_users_own_task(fleet):
    user = fleet.client("carol")
    asked = await user.send(REFUND)
    assert asked.state == "INPUT_REQUIRED" and "Refund $20?" in asked.text
    assert "carol" not in fleet.orders.refunded
    done = await user.send("yes", task=asked)
    assert done.state == "COMPLETED" and "$20 is on its way to carol" in said(done)
    assert fleet.orders.refunded.count("carol") == 1


async def test_an_approval_beneath_can_be_refused(fleet):
    user = fleet.client("dan")
    asked = await user.send(REFUND)
    assert asked.state == "INPUT_REQUIRED"
    done = await user.send("no", task=asked)
    assert done.state in ("COMPLETED", "REJECTED") and "on its way" not in said(done)
    assert "dan" not in fleet.orders.refunded


async def test_an_approval_beneath_is_a_form_at_mcp(fleet):
    person = Person({"approve": True})
    async with connect(fleet.client("erin"), person=person) as client:
        result = await client.call_tool("gateway_ask", {"text": REFUND})
    assert "Refund $20?" in person.shown[0] and not result.is_error
    assert "$20 is on its way to erin" in "".join(each.text for each in result.content)


async def test_an_approval_beneath_is_a_question_in_ask(fleet):
    ran = await fleet.command("ask", REFUND, "--as", "fay", input="yes\n")
    assert ran.returncode == 0
    assert "Refund $20?" in ran.stdout and "$20 is on its way to fay" in ran.stdout
