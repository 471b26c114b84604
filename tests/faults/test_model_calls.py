"""Two gateways meter one tree, while callers and then a gateway are killed in mid-stream."""

import asyncio
from contextlib import aclosing

import httpx
import yaml

from tests.support.bare import Bare, hang
from tests.support.lab import Server, served
from tests.support.metered import Metered, Upstream, models_at
from tests.support.processes import Apart
from tests.support.waiting import PATIENCE, eventually

BUDGET = 15_000


async def test_parallel_calls_on_two_replicas_keep_to_the_budget_and_the_books_agree(
    tmp_path, postgres
):
    upstream, hr, agent = Upstream(), Bare("hr", hang), Server()
    upstream.words = 100
    await agent.start(hr.app(agent.url, None))
    limits = httpx.Limits(max_connections=None)
    async with (
        served(upstream.app) as provider,
        httpx.AsyncClient(timeout=PATIENCE, limits=limits, trust_env=False) as http,
    ):
        entry = {"url": agent.url, "secret": "secret-of-hr", "allow": ["customer"]}
        fleet = {"agents": {"hr": entry}, "models": models_at(provider.url)}
        fleet |= {"budget": {"max_tokens": BUDGET}, "routing": {"encoder": "none"}}
        fleet["period_budgets"] = [{"user": "*", "per": "month", "max_tokens": 10 * BUDGET}]
        (file := tmp_path / "fleet.yaml").write_text(yaml.safe_dump(fleet))
        env = {"TRUNKLINE_DATABASE": postgres, "TRUNKLINE_LEASE_SECONDS": 5}
        env["TRUNKLINE_SEALING_KEY"] = "a key that both of the replicas are given"
        first, second = (Apart(tmp_path / name, file, {}, env) for name in "ab")
        try:
            for each in first, second:
                await asyncio.to_thread(each.start)
            first.agents, calls = {"hr": hr}, Metered(first, upstream, http)
            await eventually(lambda: _is_up(first))
            await _with_callers_that_hang_up(calls, [first.url, second.url])
            await _with_a_gateway_that_dies(calls, second)
        finally:
            first.kill()
            second.kill()
            await agent.stop()


async def _is_up(gateway):
    listed = await gateway.client("olga", "operator").api("GET", "/agents")
    return listed.json()[0]["health"] == "up"


async def _stream(fleet, parent, at, *, hangs_up=False):
    request = fleet.request(parent, at=at, stream=True, max_tokens=100)
    async with aclosing(await fleet.http.send(request, stream=True)) as response:
        async with aclosing(response.aiter_lines()) as lines:
            async for _ in lines:
                if hangs_up:
                    break
        return response.status_code


async def _settled(fleet, task):
    async def trace_once_settled():
        calls = (trace := await fleet.trace(task))["hops"][0]["modelCalls"]
        assert trace["tokens"] <= BUDGET
        return all(call["status"] != "waiting" for call in calls) and (trace, calls)

    return await eventually(trace_once_settled)


async def _with_callers_that_hang_up(fleet, gateways):
    task, parent = await fleet.task("alice", "customer")
    streams = (_stream(fleet, parent, gateways[n % 2], hangs_up=n % 3 == 0) for n in range(200))
    statuses, billed = await asyncio.gather(*streams), fleet.upstream.billed
    trace, _ = await _settled(fleet, task)
    assert set(statuses) == {200, 402} and statuses.count(200) == len(billed)
    assert BUDGET - 400 < trace["tokens"] == sum(billed) <= BUDGET
    assert [each["tokens"] for each in await fleet.get("/api/budgets")] == [sum(billed)]


async def _with_a_gateway_that_dies(fleet, doomed):
    """Its counts die with it, so its calls are charged the most that they could have used."""
    task, parent = await fleet.task("bob", "customer")
    fleet.upstream.go.clear()
    fleet.upstream.billed = billed = []
    places = [fleet.lab.url, doomed.url] * 10
    streams = asyncio.gather(*(_stream(fleet, parent, at) for at in places), return_exceptions=True)
    await eventually(lambda: len(billed) == len(places))
    doomed.kill()
    fleet.upstream.go.set()
    assert (await streams).count(200) == 10

    trace, calls = await _settled(fleet, task)
    (each,) = set(billed)
    counted = [call["tokens"] for call in calls if call["basis"] == "provider"]
    lost = [call for call in calls if call["status"] == "lost"]
    assert counted == [each] * 10 and len(lost) == 10
    assert all(call["outputTokens"] == 100 and call["tokens"] >= each for call in lost)
    assert trace["tokens"] == sum(call["tokens"] for call in calls)
    assert (await fleet.get("/api/budgets"))[1]["tokens"] == trace["tokens"]
    # Nothing is still held, so a call with no limit gets all the rest without waiting.
    await fleet.call(parent)
    assert BUDGET - 300 < trace["tokens"] + fleet.upstream.bodies[-1]["max_tokens"] < BUDGET
