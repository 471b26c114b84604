"""No call to a model, alone or among many, takes a budget past its limit."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import anthropic
import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bare import Bare
from tests.support.lab import served
from tests.support.metered import HELLO, PRICE, metered
from tests.support.providers import Provider, Says
from tests.support.waiting import eventually
from trunkline.fleet.model import Fleet
from trunkline_gateway.admission import budgets
from trunkline_gateway.admission.budgets import Room
from trunkline_gateway.admission.reservations import Crowded, Need, reservation_for
from trunkline_gateway.models import meter
from trunkline_gateway.models.request import as_json
from trunkline_gateway.models.sizes import size_of
from trunkline_protocols.errors import OverBudget


def why(response):
    assert (response.status_code, response.headers["x-should-retry"]) == (402, "false")
    return response.json()["error"]["message"]


async def test_a_request_with_no_limit_gets_what_the_budget_can_cover(lab):
    async with metered(lab, budget={"max_tokens": 1000}) as fleet:
        fleet.upstream.words = 900_000
        for path in "chat/completions", "responses", "messages":
            task, parent = await fleet.task()
            assert (await fleet.call(parent, path)).is_success
            assert 900 < (await fleet.trace(task))["tokens"] == fleet.upstream.billed[-1] <= 1000
            assert "raise budget.max_tokens" in why(await fleet.call(parent, path))


async def test_money_limits_a_call_at_the_dearest_rate_that_it_could_be_billed(lab):
    async with metered(lab, budget={"max_cost": "0.01"}) as fleet:
        _, parent = await fleet.task()
        assert "raise budget.max_cost" in why(await fleet.call(parent, max_tokens=600))
        assert "500 for output" in why(await fleet.call(parent, max_tokens=100, n=5))
        await fleet.call(parent)
        assert 450 < fleet.upstream.bodies[0]["max_tokens"] < 10_000 / PRICE["reasoning"]


async def test_a_model_with_no_price_is_never_free(lab):
    async with metered(lab, {"open": {"price": None}}, budget={"max_cost": "0.01"}) as fleet:
        fleet.upstream.words = 900_000
        task, parent = await fleet.task()
        await fleet.call(parent)
        trace = await fleet.trace(task)
        assert trace["cost"] is None and 300 < trace["tokens"] <= 400
        assert "has no `price`" in why(await fleet.call(parent))


async def test_a_provider_that_ignores_the_limit_is_recorded_and_stops_the_tree(lab):
    async with metered(lab) as fleet:
        fleet.upstream.usage = {"prompt_tokens": 20, "completion_tokens": 900_000}
        task, parent = await fleet.task()
        await fleet.call(parent)
        assert (await fleet.trace(task))["tokens"] == 900_020
        assert "budget exceeded" in why(await fleet.call(parent))
        agent = await lab.agent_client("hr", parent["Trunkline-Parent"])
        assert "budget exceeded" in (await agent.send("Hello", skill="it.run")).text


async def test_an_honest_burst_waits_for_room_and_is_not_refused(lab):
    async with metered(lab, budget={"max_tokens": 40_000}) as fleet:
        task, parent = await fleet.task()
        replies = await asyncio.gather(*(fleet.call(parent) for _ in range(30)))
        assert {each.status_code for each in replies} == {200}
        assert {body["max_tokens"] for body in fleet.upstream.bodies} == {16_384}
        assert (await fleet.trace(task))["tokens"] == sum(fleet.upstream.billed)


async def test_a_call_is_refused_if_the_calls_in_its_way_do_not_end(lab, monkeypatch):
    monkeypatch.setattr(meter, "_STILL_SECONDS", 0)
    async with metered(lab, budget={"max_tokens": 1000}) as fleet:
        _, parent = await fleet.task()
        fleet.upstream.go.clear()
        first = asyncio.create_task(fleet.call(parent, max_tokens=600))
        await eventually(lambda: fleet.upstream.requests)
        assert "calls in flight" in why(await fleet.call(parent, max_tokens=600))
        fleet.upstream.go.set()
        assert (await first).is_success and (await fleet.call(parent, max_tokens=600)).is_success


async def test_a_call_with_no_limit_outwaits_a_slow_model(lab, monkeypatch):
    looks = []
    monkeypatch.setattr(meter._Line, "is_still", lambda line, used: looks.append(used) or True)
    async with metered(lab, budget={"max_tokens": 20_000}) as fleet:
        fleet.upstream.go.clear()
        calls = asyncio.gather(fleet.call(), fleet.call())
        await eventually(lambda: fleet.upstream.requests)
        await eventually(lambda: len(looks) > 2)
        fleet.upstream.go.set()
        assert [each.status_code for each in await calls] == [200, 200]


async def test_calls_for_no_task_share_the_agents_own_budget(each_lab):
    async with metered(each_lab, budget={"max_tokens": 1000}) as fleet:
        fleet.upstream.words = 300
        replies = await asyncio.gather(*(fleet.call(max_tokens=300) for _ in range(6)))
        assert sorted(each.status_code for each in replies) == [200] * 2 + [402] * 4
        _, parent = await fleet.task()
        assert (await fleet.call(parent, max_tokens=300)).is_success
        # A task that it starts for itself has the same account.
        await (await each_lab.agent_client("hr")).send("Hi", skill="it.run", immediately=True)
        beneath = (await each_lab.agents["it"].arrivals.get()).parent
        it = await each_lab.agent_client("it", beneath)
        reserved = await it.api("POST", "/api/spend", json={"key": "k", "tokens": 400})
        assert reserved.json()["error"] == "over_budget"


PERIODS = [
    {"user": "*", "per": "day", "max_tokens": 500},
    {"user": "vip", "per": "day", "max_tokens": 50_000},
    {"agent": "it", "per": "month", "max_cost": "0.008"},
    {"team": "desk", "per": "day", "max_tokens": 1500},
]


async def test_budgets_over_time_outlast_a_task_and_say_when_they_refill(each_lab, monkeypatch):
    monkeypatch.setattr(budgets, "today", lambda: int(day.timestamp()))
    day = datetime.now(UTC).replace(day=28, hour=0, minute=0, second=0, microsecond=0)
    tomorrow, next_month = day + timedelta(1), (day + timedelta(5)).replace(day=1)
    teams = {"hr": {"team": "desk"}, "it": {"team": "desk"}}
    models = {name: {"agents": ["hr", "it"]} for name in ("open", "claude")}
    async with metered(each_lab, models, agents=teams, period_budgets=PERIODS) as fleet:
        fleet.upstream.words = 300

        async def call(user, agent="hr"):
            _, parent = await fleet.task(user, agent=agent)
            return await fleet.call(parent, agent=agent, max_tokens=300)

        assert (await call("alice")).is_success
        refusal = why(await call("alice"))
        assert "the daily budget of user alice" in refusal
        assert f"refills at {tomorrow:%Y-%m-%d}T00:00:00Z" in refusal
        assert (await call("vip", "it")).is_success
        refusal = why(await call("vip", "it"))
        assert "the monthly budget of agent it" in refusal and f"{next_month:%Y-%m-%d}" in refusal
        assert (await call("vip")).is_success and (await call("vip")).is_success
        assert "the daily budget of team desk" in why(await call("bob"))

        (own,) = (await each_lab.client("alice").api("GET", "/api/budgets")).json()
        assert (own["name"], own["tokens"]) == ("alice", fleet.upstream.billed[0])
        everyone = {each["name"]: each for each in await fleet.get("/api/budgets")}
        assert set(everyone) == {"alice", "vip", "it", "desk"}
        assert everyone["desk"]["tokens"] == sum(fleet.upstream.billed)
        day = tomorrow
        assert (await call("alice")).is_success


async def test_what_agents_report_counts_against_budgets_over_time(lab):
    async with metered(lab, period_budgets=PERIODS[:1]) as fleet:
        _, parent = await fleet.task()
        agent = await lab.agent_client("hr", parent["Trunkline-Parent"])

        async def spend(key, tokens, used=False):
            charge = {"key": key, "tokens": tokens, "used": used}
            return (await agent.api("POST", "/api/spend", json=charge)).json()

        assert (await spend("a", 450))["tokens"] == 50
        assert (await spend("a", 400, used=True))["tokens"] == 100
        assert "daily budget of user alice" in (await spend("b", 101))["message"]
        assert "daily budget of user alice" in why(await fleet.call(parent, max_tokens=100))


async def test_the_official_clients_do_not_retry_a_budgets_refusal(lab):
    async with metered(lab, period_budgets=[{"agent": "*", "per": "day", "max_cost": 0}]) as fleet:
        key = "hr:secret-of-hr"
        async with openai.AsyncOpenAI(base_url=f"{fleet.base}/v1", api_key=key) as client:
            with pytest.raises(openai.APIStatusError, match="daily budget of agent hr") as refused:
                await client.chat.completions.create(model="open", messages=HELLO, stream=True)
        assert refused.value.type == "insufficient_quota"
        async with anthropic.AsyncAnthropic(base_url=fleet.base, api_key=key) as client:
            with pytest.raises(anthropic.APIStatusError, match="refills at") as refused:
                await client.messages.create(model="claude", messages=HELLO, max_tokens=20)
        assert refused.value.body["error"]["type"] == "billing_error"
        assert [e["rule"] for e in await lab.audit(allowed=False)] == [
            "period_budgets.max_cost"
        ] * 2


async def test_the_routers_own_call_is_charged_to_the_task_that_it_routed(lab):
    provider = Provider(Says(json.dumps({"choice": "hr.leave"})))
    async with served(provider.app) as server:
        model = {"url": f"{server.url}/v1", "name": "small", "price": PRICE}
        broke = [{"user": "bob", "per": "day", "max_tokens": 0}]
        agents = Bare("hr", skills=("leave",)), Bare("it", skills=("laptop",))
        await lab.start(*agents, routing={"model": model}, period_budgets=broke)
        task = await lab.client().send("zzz qqq")
        trace = (await lab.client().api("GET", f"/api/tasks/{task.id}/trace")).json()
        (call,) = trace["hops"][0]["modelCalls"]
        assert (call["agent"], call["model"], call["tokens"]) == ("gateway", "routing.model", 37)
        assert (trace["metered"]["tokens"], Decimal(trace["cost"]) * 10**6) == (37, 130)

        assert (await lab.client("bob").send("zzz qqq")).state == "INPUT_REQUIRED"
        assert len(provider.bodies) == 1
        entries = [each for each in await lab.audit() if each["action"] == "model"]
        assert [(e["who"], e["for_whom"], e["allowed"]) for e in entries] == [
            ("agent:gateway", "user:alice", True),
            ("agent:gateway", "user:bob", False),
        ]


_AMOUNTS = st.integers(0, 30_000)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    _AMOUNTS, _AMOUNTS, _AMOUNTS, _AMOUNTS, st.integers(1, 9000), st.booleans(), st.integers(1, 3)
)
def test_a_reservation_fits_and_is_no_smaller_for_calls_in_flight(
    most, spent, held, input, output, is_own, replies
):
    sizes = {"least_input": input // 3, "most_input": input, "output": output}
    need = Need(**sizes, is_own_limit=is_own, replies=replies, price=None)

    def reserved(held):
        return reservation_for(need, [Room("tokens", most, spent + held, held, "budget", "")])

    try:
        made = reserved(held)
    except Crowded:
        assert held and reserved(0)
    except OverBudget:
        assert spent + input // 3 + replies * (output if is_own else min(output, 16)) > most
    else:
        total = spent + held + made.tokens.input + made.tokens.output
        assert made == reserved(0) and total <= most
        assert made.tokens.input == input or total == most  # so nothing can run beside it
        assert made.limit == output or not is_own


def test_an_image_is_not_sized_as_text_and_text_cannot_pass_for_one():
    encoded = "data:image/png;base64," + "QUJD" * 250_000
    image = [{"type": "image_url", "image_url": {"url": encoded}}]
    assert size_of(as_json({"messages": [{"content": image}]})).most < 20_000
    assert size_of(as_json({"messages": [{"content": json.dumps(image)}]})).most > 10**6


def test_each_of_a_providers_own_tools_and_a_stored_prompt_has_an_allowance():
    kinds = "code_interpreter", "image_generation", "code_execution_20250825", "mcp_toolset"
    bodies = [{"tools": [{"type": kind}]} for kind in kinds]
    for body in *bodies, {"web_search_options": {}}, {"prompt": {"id": "p1"}}:
        assert size_of(as_json(body)).most > 16_000, body
    own = {"type": "function", "parameters": {"properties": {"prompt": {"type": "string"}}}}
    assert size_of(as_json({"tools": [own]})).most < 2000


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"models": {"m": {"agents": ["nobody"]}}}, "models.m names nobody, which is no agent"),
        ({"models": {"m": {"teams": [""]}}}, "which is no team"),
        (
            {"models": {"m": {"fallback": "n"}, "n": {"provider": "anthropic"}}},
            "does not translate",
        ),
        ({"period_budgets": [{"per": "day", "max_cost": 1}]}, "give one of `user`"),
        ({"period_budgets": [{"user": "*", "per": "day"}]}, "give `max_tokens`"),
        ({"period_budgets": [PERIODS[3]]}, "names desk, which is no team"),
        ({"period_budgets": [PERIODS[0]] * 2}, "twice"),
    ],
)
def test_a_mistake_in_the_fleet_file_is_named(section, cause):
    place = {"url": "http://127.0.0.1:1", "name": "n"}
    models = {name: place | entry for name, entry in section.get("models", {}).items()}
    with pytest.raises(ValueError, match=cause):
        Fleet.model_validate(
            {"agents": {"hr": {"url": place["url"]}}} | section | {"models": models}
        )


async def test_an_agents_message_takes_no_other_call_into_its_tree(lab):
    model = {"url": lab.url, "name": "never-asked", "price": PRICE}
    async with metered(lab, routing={"model": model}) as fleet:
        assert (await fleet.call()).is_success
        task, parent = await fleet.task()
        agent = await lab.agent_client("hr", parent["Trunkline-Parent"])
        await agent.send("Hello", skill="it.run", immediately=True)
        assert [call["task"] for call in await fleet.calls()] == [None]
        assert (await fleet.trace(task))["tokens"] == 0
