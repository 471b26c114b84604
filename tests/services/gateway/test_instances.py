"""Several instances of one agent, and agents that are slow or failing."""

import asyncio
from contextlib import aclosing

import pytest
from starlette.responses import Response

from tests.support.bare import Bare, hang
from tests.support.client import http
from tests.support.lab import Server
from tests.support.waiting import eventually
from trunkline import Agent, Call
from trunkline_gateway.registry import instances

SECOND = "shop 2"


async def start_two(lab, first, second=None, **entry):
    """`shop` at two addresses. A kit agent is run twice, and a bare one has a `second`."""
    lab.servers[SECOND] = server = Server()
    entry["instances"] = [server.url]
    if second:
        await server.start(second.app(server.url, lab))
    await lab.start(first, agents={"shop": entry})
    if not second:
        await lab.twin("shop")
    await health_is(lab, "up", "up")


async def health_is(lab, *wanted):
    async def matches():
        shown = (await lab.client("olga", "operator").api("GET", "/api/agents/shop")).json()
        return tuple(each["health"] for each in shown["versions"][0]["instances"]) == wanted

    await eventually(matches)


async def asks(turn):
    await (turn.answer("sold") if turn.text == "yes" else turn.ask("Sure?"))


async def test_work_goes_to_the_least_busy_instance(lab):
    await start_two(lab, first := Bare("shop", hang), second := Bare("shop", hang))
    for number in range(1, 7):
        await lab.client().send(skill="shop.run", immediately=True)
        await eventually(lambda n=number: len(first.turns + second.turns) == n)
    assert (len(first.turns), len(second.turns)) == (3, 3)


async def test_a_task_stays_with_the_instance_that_keeps_it(lab):
    await start_two(lab, Bare("shop", asks), Bare("shop", asks))
    asked = [await lab.client().send("buy", skill="shop.run") for _ in range(8)]
    await lab.down("gateway")
    await lab.up("gateway")
    await health_is(lab, "up", "up")
    assert {(await lab.client().send("yes", task=task)).text for task in asked} == {"sold"}


async def test_a_dead_instance_is_ejected_with_no_request_lost_and_comes_back(lab):
    await start_two(lab, first := Bare("shop"), Bare("shop"))
    await lab.down("shop")
    for _ in range(8):
        assert (await lab.client().send("hi", skill="shop.run")).text == "hi"
    await health_is(lab, "down", "up")
    await lab.up("shop")
    await health_is(lab, "up", "up")

    async def reaches_it():
        return await lab.client().send("hi", skill="shop.run") and first.turns

    await eventually(reaches_it)


@pytest.mark.parametrize(
    ("effect", "state", "runs"), [("read", "COMPLETED", 2), ("write", "FAILED", 1)]
)
async def test_only_a_read_is_sent_to_another_instance_once_one_may_have_begun_it(
    lab, effect, state, runs
):
    turns = []

    def dies_once(app):
        async def wrapped(scope, receive, send):
            if scope["method"] == "POST" and turns.append(scope) is None and len(turns) == 1:
                return await Response(status_code=502)(scope, receive, send)
            await app(scope, receive, send)
            return None

        return wrapped

    both = [Bare("shop", wrap=dies_once) for _ in range(2)]
    await start_two(lab, *both, skills={"run": {"effect": effect}})
    assert ((await lab.client().send("hi", skill="shop.run")).state, len(turns)) == (state, runs)


async def test_any_replica_of_a_service_goes_on_with_a_task(lab, postgres):
    lab.database, agent = postgres, Agent("shop", "Sells")

    @agent.skill(effect="read")
    async def run(call: Call) -> str:
        """Ask."""
        return await call.ask("Which?")

    await start_two(lab, agent)
    asked = [await lab.client().send(skill="shop.run") for _ in range(6)]
    await lab.down("shop")
    assert {(await lab.client().send("red", task=task)).text for task in asked} == {"red"}
    await lab.down()


async def test_an_agent_that_keeps_failing_is_left_alone_and_then_tried_again(lab, monkeypatch):
    monkeypatch.setattr(instances, "REST_SECONDS", 3600)
    calls, failing = [], True

    def overloaded(app):
        async def wrapped(scope, receive, send):
            if scope["method"] == "POST" and failing:
                calls.append(scope)
                return await Response(status_code=503)(scope, receive, send)
            await app(scope, receive, send)
            return None

        return wrapped

    await lab.start(Bare("shop", wrap=overloaded))
    tasks = [await lab.client().send("hi", skill="shop.run") for _ in range(7)]
    assert len(calls) == 5
    assert "left to recover" in tasks[-1].text

    failing, clock = False, instances.time.monotonic
    monkeypatch.setattr(instances, "time", type("", (), {"monotonic": lambda: clock() + 3601}))
    assert {(await lab.client().send("hi", skill="shop.run")).text for _ in range(2)} == {"hi"}


@pytest.mark.parametrize("method", ["SendMessage", "SendStreamingMessage"])
async def test_a_slow_agent_fills_only_its_own_queue(lab, method):
    slow, limits = Bare("slow", hang), {"agent_queue": 1}
    await lab.start(slow, Bare("echo"), agents={"slow": {"concurrency": 2}}, limits=limits)
    tasks = [await lab.client().send(skill="slow.run", immediately=True) for _ in range(3)]
    sent = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}
    sent["metadata"] = {"skillId": "slow.run"}
    async with http(lab.url, lab.token("alice"), {"A2A-Version": "1.0"}) as connection:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": sent}}
        refused = await connection.post("/", json=request)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert "slow is busy" in refused.json()["message"]
    assert (await lab.client().send("hi", skill="echo.run")).text == "hi"

    await eventually(lambda: len(slow.turns) == 2)
    await lab.client().cancel(tasks[0])
    await eventually(lambda: len(slow.turns) == 3)
    again = await lab.client().send("hi", skill="slow.run", id="m", immediately=True)
    assert again.state == "WORKING"


async def test_a_reader_that_stalls_holds_up_nobody_and_misses_nothing(lab):
    agent, go_on, count = Agent("writer", "Writes"), asyncio.Event(), 600

    @agent.skill(effect="read")
    async def run(call: Call) -> str:
        """Write more than a watcher's queue holds."""
        await go_on.wait()
        for number in range(count):
            await call.artifact("essay", f"{number} ", more=number < count - 1)
        return "done"

    await lab.start(agent)
    async with aclosing(lab.client().stream(skill="writer.run")) as stalled:
        task = (await anext(stalled))["task"]["id"]
        go_on.set()
        assert (await lab.client().ended(task)).text == "done"
        updates = [event["artifactUpdate"] async for event in stalled if "artifactUpdate" in event]
    essay = [part["text"] for each in updates[:-1] for part in each["artifact"]["parts"]]
    assert essay == [f"{number} " for number in range(count)]
