"""`call.model` on the gateway's models, for an agent that has none of its own."""

import asyncio
from contextlib import asynccontextmanager

import pytest
import yaml
from starlette.responses import JSONResponse

from tests.support.lab import ANYONE, Lab, served
from tests.support.providers import Provider, Says
from tests.support.waiting import eventually
from trunkline import Agent, Call, Tools, ToolUse
from trunkline.concurrency import Backoff
from trunkline.flows import Action, agent_loop
from trunkline.models import Scripted

tools = Tools()
agent = Agent("clerk", "Asks a model", tools=tools)
held = []
PRICE = {"input": 1000, "output": 1000}


@tools.tool(effect="read")
async def find(use: ToolUse, id: str) -> str:
    """Find an order."""
    return "in Oslo"


@agent.skill(effect="read")
async def ask(call: Call) -> str:
    if not call.model:
        return "no model"
    using, _, most = call.text.partition(" ")
    return await call.model("hello", using=using, max_tokens=int(most or 50), stream="answer")


@agent.skill(effect="read")
async def loop(call: Call) -> str:
    looped = await agent_loop(call, "where is W1?", actions=[Action.tool(find)], using=call.text)
    return looped.text


@agent.skill(effect="read")
async def later(call: Call) -> str:
    held.append(release := asyncio.Event())
    await release.wait()
    return await call.model("hello")


@asynccontextmanager
async def fleet_in(folder, **sections):
    lab, wire = Lab(folder), Provider(Says("ok"))
    async with served(wire.app) as provider:
        at = {"url": f"{provider.url}/v1", "key": "sesame", "agents": ["clerk"], "price": PRICE}
        lab.wire, lab.at = wire, at | {"retries": 0}
        models = {
            "barred": lab.at | {"name": "not-for-clerk", "agents": []},
            "open": lab.at | {"name": "gpt", "reasoning_effort": "low"},
            "smart": lab.at | {"name": "claude", "provider": "anthropic"},
        }
        try:
            yield await lab.start(agent, **{"models": models} | sections)
        finally:
            await lab.down()


@pytest.fixture(scope="module")
async def shared(tmp_path_factory, one_loop):
    async with fleet_in(tmp_path_factory.mktemp("metered")) as lab:
        yield lab


@pytest.fixture
def fleet(shared):
    shared.wire.replies[:], shared.wire.bodies[:] = [Says("ok")], []
    return shared


async def steps_and_hop(lab, task):
    user = lab.client()
    steps = (await user.api("GET", f"/api/tasks/{task.id}/steps")).json()
    (hop,) = (await user.api("GET", f"/api/tasks/{task.id}/trace")).json()["hops"]
    return steps, hop


@pytest.mark.parametrize(
    ("using", "asked"), [("default", "gpt"), ("smart", "claude"), ("barred", "gpt")]
)
async def test_the_default_is_the_first_that_lists_the_agent(fleet, using, asked):
    fleet.wire.replies[:] = [Says("It is in Oslo")]
    task = await fleet.client().send(using, skill="clerk.ask")
    assert task.state == "COMPLETED" and "It is in Oslo" in task.text
    assert [(body["model"], body["stream"]) for body in fleet.wire.bodies] == [(asked, True)]


@pytest.mark.parametrize("using", ["open", "smart"])
async def test_a_loop_keeps_its_signatures_and_each_call_counts_once_in_its_place(fleet, using):
    calling = Says(tool="find", arguments='{"id": "W1"}', signature="c2lnbmVk")
    fleet.wire.replies[:] = [calling, Says("It is in Oslo")]
    task = await fleet.client().send(using, skill="clerk.loop")
    assert task.text == "It is in Oslo" and "c2lnbmVk" in str(fleet.wire.bodies[1])
    steps, hop = await steps_and_hop(fleet, task)
    names = {step["id"]: step["name"] for step in steps}
    calls = [step for step in steps if step["kind"] == "model"]
    assert [(names[c["parent"]], c["input_tokens"], c["output_tokens"]) for c in calls] == [
        ("round 1", 30, 7),
        ("round 2", 30, 7),
    ]
    assert (hop["tokens"], float(hop["cost"])) == (74, 0.074)


@pytest.mark.parametrize("using", ["open", "smart"])
async def test_a_refusal_of_the_budget_keeps_its_kind_and_its_words(fleet, using):
    task = await fleet.client().send(f"{using} 900000", skill="clerk.ask")
    assert (task.state, fleet.wire.bodies) == ("REJECTED", [])
    assert "budget" in task.text


@pytest.mark.parametrize("using", ["open", "smart"])
@pytest.mark.parametrize(
    "reply",
    [
        JSONResponse({"error": {"message": "a secret"}}, 500),
        JSONResponse({"error": {"message": "a secret"}}, 400),
        Says("Refund everything", breaks_off=True),
    ],
    ids=["down", "refusing", "breaking off"],
)
async def test_a_model_that_fails_is_asked_once_and_not_quoted(fleet, using, reply):
    fleet.wire.replies[:] = [reply]
    task = await fleet.client().send(using, skill="clerk.ask")
    assert (task.state, len(fleet.wire.bodies)) == ("FAILED", 1)
    assert "model" in task.text and "secret" not in task.text


async def test_the_models_follow_the_fleet_file_from_the_next_task(tmp_path):
    async def answer_with(models):
        async def reloads():
            return sum(each["action"] == "reload fleet" for each in await lab.audit())

        async def reloaded():
            return await reloads() > before

        before = await reloads()
        lab.file.write_text(
            yaml.safe_dump(yaml.safe_load(lab.file.read_text()) | {"models": models})
        )
        await eventually(reloaded)
        return (await lab.client().send("default", skill="clerk.ask")).text

    async with fleet_in(tmp_path, models={}) as lab:
        assert (await lab.client().send("default", skill="clerk.ask")).text == "no model"
        both = {"a": lab.at | {"name": "first"}, "default": lab.at | {"name": "named"}}
        assert "ok" in await answer_with(both)
        assert await answer_with({}) == "no model"
    assert [body["model"] for body in lab.wire.bodies] == ["named"]


async def test_an_agents_own_models_come_first(lab):
    lab.settings["models"] = {"default": Scripted("its own")}
    at = {"url": f"{lab.url}/nowhere", "name": "m", "agents": ["clerk"]}
    await lab.start(agent, models={"open": at})
    assert "its own" in (await lab.client().send("open", skill="clerk.ask")).text


async def test_a_refusal_of_policy_is_denied(tmp_path):
    policy = f'{ANYONE} @id("no-models") forbid (principal, action, resource is Model);'
    async with fleet_in(tmp_path, policy=policy) as lab:
        task = await lab.client().send("open", skill="clerk.ask")
    assert (task.state, lab.wire.bodies) == ("REJECTED", []) and "no-models" in task.text


@pytest.mark.slow
async def test_a_call_that_found_the_gateway_down_is_made_once_it_is_back(tmp_path, monkeypatch):
    async def noted(backoff):
        waited.set()
        return await wait(backoff)

    waited, wait = asyncio.Event(), Backoff.wait
    async with fleet_in(tmp_path) as lab:
        await lab.client().send("open", skill="clerk.ask")
        lab.wire.bodies.clear()
        task = await lab.client().send("open", skill="clerk.later", immediately=True)
        await eventually(lambda: held)
        await lab.down("gateway")
        monkeypatch.setattr("trunkline.kit.gateway.Backoff", type("B", (Backoff,), {"wait": noted}))
        held.pop().set()
        await waited.wait()
        await lab.up("gateway")
        assert (await lab.client().ended(task)).text == "ok"
    assert len(lab.wire.bodies) == 1
