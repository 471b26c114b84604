"""Calls to providers through the gateway, by their own official clients."""

import asyncio
import json
from decimal import Decimal

import anthropic
import openai
import pytest
from starlette.responses import StreamingResponse

from tests.support.metered import HELLO, KEY, metered
from tests.support.waiting import eventually

SECRET = "hr:secret-of-hr"


@pytest.fixture
async def fleet(lab):
    async with metered(lab) as fleet:
        yield fleet


async def _chat(client, **more):
    reply = await client.chat.completions.create(model="open", messages=HELLO, **more)
    if not more.get("stream"):
        return reply.choices[0].message.content
    return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])


async def _response(client, **more):
    reply = await client.responses.create(model="open", input="Hello", **more)
    if not more.get("stream"):
        return reply.output_text
    return "".join([each.delta async for each in reply if each.type.endswith("delta")])


async def _message(client, stream):
    asked = {"model": "claude", "messages": HELLO, "max_tokens": 100}
    if not stream:
        return (await client.messages.create(**asked)).content[0].text
    async with client.messages.stream(**asked) as events:
        return await events.get_final_text()


async def test_the_official_clients_are_charged_to_their_users_task_as_the_provider_counts(
    each_lab,
):
    async with metered(each_lab) as fleet:
        task, parent = await fleet.task()
        options = {"api_key": SECRET, "default_headers": parent}
        async with (
            openai.AsyncOpenAI(base_url=f"{fleet.base}/v1", **options) as theirs,
            anthropic.AsyncAnthropic(base_url=fleet.base, **options) as claude,
        ):
            for stream in False, True:
                assert await _chat(theirs, stream=stream) == "word " * 5
                assert await _response(theirs, stream=stream) == "word " * 5
                assert await _message(claude, stream) == "word " * 5
            embedded = await theirs.embeddings.create(model="open", input="Hello")
            assert embedded.data[0].embedding == [0.25, 0.5]
            assert [model.id async for model in theirs.models.list()] == ["claude", "open"]

        trace, billed = await fleet.trace(task), fleet.upstream.billed
        (hop,) = trace["hops"]
        assert [call["tokens"] for call in hop["modelCalls"]] == billed
        assert {(call["status"], call["basis"]) for call in hop["modelCalls"]} == {
            ("ok", "provider")
        }
        assert trace["tokens"] == trace["metered"]["tokens"] == hop["tokens"] == sum(billed)
        assert trace["reported"] == {"tokens": 0, "cost": "0"}
        assert Decimal(trace["cost"]) * 10**6 == 2 * (sum(billed) - 30) + 10 * 30
        entries = [each for each in await each_lab.audit() if each["action"] == "model"]
        assert len(entries) == 7
        assert {(e["who"], e["for_whom"], e["task"]) for e in entries} == {
            ("agent:hr", "user:alice", task)
        }


async def test_only_the_name_the_limit_and_the_key_change_on_the_way(fleet):
    _, parent = await fleet.task()
    unknown = {"x_new": {"big": 2**70, "text": "half \ud83d of é", "none": None}, "seed": 1}
    response = await fleet.call(parent | {"OpenAI-Organization": "other"}, **unknown)
    ((request, body),) = fleet.upstream.requests
    assert body == {"model": "their-model", "messages": HELLO, "max_tokens": 16_384} | unknown
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert not {"trunkline-parent", "openai-organization"} & set(request.headers)
    assert "secret-of-hr" not in str(request.headers)
    assert response.json()["x_new"] == {"kept": True}

    await fleet.call({"anthropic-beta": "new-thing"}, "messages", max_tokens=9)
    request, body = fleet.upstream.requests[1]
    assert (request.headers["x-api-key"], request.headers["anthropic-beta"]) == (KEY, "new-thing")
    assert body["max_tokens"] == 9


async def test_a_limit_is_sent_under_the_one_name_that_its_caller_gave_it(fleet):
    for name in "max_tokens", "max_completion_tokens":
        await fleet.call(**{name: 9})
        assert fleet.upstream.bodies[-1] == {"model": "their-model", "messages": HELLO, name: 9}


async def test_a_stream_has_its_counts_only_if_its_caller_asked(fleet):
    plain = await fleet.call(stream=True)
    asked = await fleet.call(stream=True, stream_options={"include_usage": True})
    assert "usage" not in plain.text and "prompt_tokens" in asked.text
    assert plain.text.endswith("data: [DONE]\n\n")
    assert [call["tokens"] for call in await fleet.calls()] == fleet.upstream.billed


@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages"])
async def test_the_first_token_is_passed_on_without_waiting_for_the_second(fleet, path):
    fleet.upstream.go.clear()
    response = await fleet.http.send(fleet.request(None, path, stream=True), stream=True)
    lines = response.aiter_lines()
    while "word " not in await anext(lines):
        pass
    assert [call["status"] for call in await fleet.calls()] == ["waiting"]
    fleet.upstream.go.set()
    assert "".join([line async for line in lines]).count("word ") >= 4


async def test_cached_and_reasoning_tokens_are_priced_as_such(fleet):
    details = {"cached_tokens": 800}, {"reasoning_tokens": 30}
    chat = {"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": details[0]}
    responses = {"input_tokens": 1000, "output_tokens": 50, "input_tokens_details": details[0]}
    cache = {"cache_read_input_tokens": 800, "cache_creation_input_tokens": 100}
    cases = [
        ("chat/completions", chat | {"completion_tokens_details": details[1]}, 1600),
        ("responses", responses | {"output_tokens_details": details[1]}, 1600),
        ("messages", {"input_tokens": 100, "output_tokens": 50} | cache, 1400),
        # Gemini has its reasoning only in the total.
        ("chat/completions", chat | {"completion_tokens": 20, "total_tokens": 1050}, 1300),
    ]
    for path, fleet.upstream.usage, millionths in cases:
        for stream in False, True:
            await fleet.call(None, path, stream=stream)
            call = (await fleet.calls())[-1]
            assert (call["inputTokens"], call["outputTokens"]) == (1000, 50)
            assert (call["cachedTokens"], Decimal(call["cost"]) * 10**6) == (800, millionths)


async def test_a_price_comes_from_the_library_unless_the_entry_has_one(lab):
    listed = {"name": "gpt-4o-mini", "price": None}
    async with metered(lab, {"listed": listed, "own": {"name": "gpt-4o-mini"}}) as fleet:
        fleet.upstream.usage = {"prompt_tokens": 10_000, "completion_tokens": 1000}
        for name in "listed", "own":
            await fleet.call(model=name)
        assert [call["cost"] for call in await fleet.calls()] == ["0.0021", "0.03"]


async def test_only_a_listed_agent_may_call_and_policy_narrows_that(lab, tmp_path):
    (rules := tmp_path / "models.cedar").write_text(
        '@id("no-interns") forbid (principal in Role::"intern", action, resource == Model::"open");'
    )
    models = {
        "open": {"policies": ["models.cedar"]},
        "tasked": {"require_parent": True},
        "teams": {"agents": [], "teams": ["desk"]},
    }
    async with metered(lab, models, agents={"it": {"team": "desk"}}) as fleet:
        _, intern = await fleet.task("ivy", "intern")
        _, employee = await fleet.task("eve", "employee")
        person = {"Authorization": f"Bearer {lab.token('eve', 'operator')}"}
        refused = {
            "it may not use model:open": await fleet.call(agent="it"),
            "hr may not use model:teams": await fleet.call(model="teams"),
            "rule no-interns forbids it": await fleet.call(intern),
            "send its Trunkline-Parent": await fleet.call(model="tasked"),
            "not a handle that was given to it": await fleet.call(employee, agent="it"),
            "only an agent can call a model": await fleet.call(person),
        }
        for why, response in refused.items():
            assert response.status_code == 403
            assert why in response.json()["error"]["message"]
        assert fleet.upstream.requests == []
        rules_audited = {each["rule"] for each in await lab.audit(allowed=False)}
        assert {"no-interns", "models.open.agents", "models.tasked.require_parent"} < rules_audited

        assert (await fleet.call(intern, "messages")).is_success
        assert (await fleet.call(employee, model="tasked")).is_success
        assert (await fleet.call(agent="it", model="teams")).is_success
        assert (await fleet.call(employee)).is_success
        await lab.set_policy(
            'forbid (principal, action, resource) when { context.via == "hr" };', rules
        )
        assert (await fleet.call(employee)).status_code == 403
        assert (await fleet.call()).is_success


async def test_a_model_cannot_be_reached_as_a_skill_or_for_an_ended_task(fleet):
    task, parent = await fleet.task()
    sent = await fleet.lab.client().send("Hello", skill="model:open")
    assert sent.state == "REJECTED"
    await fleet.lab.client().cancel(task)
    assert (await fleet.call(parent)).status_code == 403
    assert fleet.upstream.requests == []


async def test_an_inspector_reads_the_exact_prompt_and_reply_until_the_user_is_erased(each_lab):
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": {}}}]
    said = [{"role": "user", "content": "my-salary-is-private"}]
    async with metered(each_lab) as fleet:
        task, parent = await fleet.task()
        made = await fleet.call(parent, messages=said, tools=tools, stream=True)
        path, steps = (
            f"/api/model-calls/{made.headers['trunkline-call']}",
            f"/api/tasks/{task}/steps",
        )

        call = await fleet.get(path, "inspector")
        assert call["request"] == fleet.upstream.bodies[0]
        assert call["reply"]["choices"][0]["message"]["content"] == "word " * 5
        (step,) = await fleet.get(steps, "inspector", content=True)
        assert step["content"] == {"input": call["request"], "output": call["reply"]}
        assert (step["kind"], step["metered"], step["output_tokens"]) == ("model", True, 5)
        assert "content" not in (await fleet.get(steps))[0]
        assert (await each_lab.client("olga", "operator").api("GET", path)).status_code == 403
        assert sum(each["action"] == "inspect" for each in await each_lab.audit()) == 2

        operator = each_lab.client("olga", "operator")
        erased = await operator.api("POST", "/api/erase", json={"user": "alice"})
        assert erased.is_success
        call = await fleet.get(path, "inspector")
        assert (call["request"], call["reply"], call["outputTokens"]) == (None, None, 5)
        assert b"my-salary" not in each_lab.stored("gateway")
        assert KEY.encode() not in each_lab.stored("gateway")


async def test_a_call_that_its_agent_reports_too_is_one_step_after_erasure_as_before(each_lab):
    async with metered(each_lab) as fleet:
        task, parent = await fleet.task()
        await fleet.call(parent | {"Trunkline-Step": "about-my-salary"})
        step = {"id": "about-my-salary", "name": "ask", "kind": "model", "status": "ok"}
        report = {"steps": [step | {"started_ns": 1, "ended_ns": 2}]}
        agent = await each_lab.agent_client("hr", parent["Trunkline-Parent"])
        assert (await agent.api("POST", "/api/steps", json=report)).is_success
        before = await fleet.get(f"/api/tasks/{task}/steps")
        await each_lab.client("olga", "operator").api("POST", "/api/erase", json={"user": "alice"})
        assert len(before) == 1 and await fleet.get(f"/api/tasks/{task}/steps") == before
        assert b"my-salary" not in each_lab.stored("gateway")


async def test_a_fleet_can_keep_the_counts_and_no_prompt(lab):
    async with metered(lab, retention={"prompts": False}) as fleet:
        made = await fleet.call(messages=[{"role": "user", "content": "my-salary-is-private"}])
        call = await fleet.get(f"/api/model-calls/{made.headers['trunkline-call']}", "inspector")
        assert (call["request"], call["reply"], call["outputTokens"]) == (None, None, 5)
        assert not any(each in lab.stored("gateway") for each in (b"my-salary", b"word word"))


async def test_a_call_for_no_task_falls_under_retention(lab):
    lab.lease_seconds = 1
    async with metered(lab, retention={"task_days": 1e-6, "trace_days": 2e-6}) as fleet:
        assert (await fleet.call()).is_success

        async def is_gone():
            return not await fleet.calls()

        await eventually(is_gone)


async def test_calls_are_in_the_costs_and_the_metrics(fleet):
    task, parent = await fleet.task()
    await asyncio.gather(fleet.call(parent), fleet.call(parent))
    agent = await fleet.lab.agent_client("hr", parent["Trunkline-Parent"])
    await agent.api("POST", "/api/spend", json={"key": "own", "tokens": 7, "used": True})
    call_id = (await fleet.calls())[0]["id"]  # which no report can overwrite
    await agent.api("POST", "/api/spend", json={"key": call_id, "tokens": 0, "used": True})
    fleet.lab.agents["hr"].turns[0].done.set()
    await fleet.lab.client().ended(task)

    billed, trace = sum(fleet.upstream.billed), await fleet.trace(task)
    assert (trace["metered"]["tokens"], trace["reported"]["tokens"]) == (billed, 7)
    assert (await fleet.get("/api/activity"))["agents"][0]["tokens"] == billed + 7
    metrics = (await fleet.lab.client("olga", "operator").api("GET", "/metrics")).text
    assert 'trunkline_model_calls_total{agent="hr",model="open",status="ok"} 2' in metrics
    assert f'model_tokens_total{{agent="hr",skill="hr.run"}} {billed + 7}' in metrics
    assert json.dumps(trace).count("Hello") == 0


async def _in_mid_stream(fleet):
    fleet.upstream.go.clear()
    response = await fleet.http.send(fleet.request(stream=True), stream=True)
    await anext(lines := response.aiter_lines())
    return lines, asyncio.create_task(fleet.lab.servers["gateway"].app.drain())


async def test_a_gateway_that_is_stopping_finishes_its_streams_and_begins_no_new_work(fleet):
    lines, draining = await _in_mid_stream(fleet)
    refused = await fleet.call()
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert not draining.done()
    fleet.upstream.go.set()
    assert "data: [DONE]" in [line async for line in lines]
    await draining
    assert [call["tokens"] for call in await fleet.calls()] == fleet.upstream.billed


async def test_a_stream_that_outlasts_the_stop_ends_in_an_error_and_is_estimated(fleet):
    lines, draining = await _in_mid_stream(fleet)
    await fleet.calls()
    draining.cancel()
    assert "the gateway shut down" in "".join([line async for line in lines])
    (call,) = await fleet.calls()
    assert (call["status"], call["basis"]) == ("unavailable", "estimate") and call["tokens"] < 100


async def test_a_task_in_hand_can_call_models_during_a_stop_even_with_no_parent(fleet):
    _, parent = await fleet.task()
    draining = asyncio.create_task(fleet.lab.servers["gateway"].app.drain())
    assert (await fleet.call(parent)).is_success and (await fleet.call()).is_success
    draining.cancel()


async def test_a_limit_is_sent_under_the_name_that_the_entry_gives(lab):
    async with metered(lab, {"open": {"limit_field": "max_completion_tokens"}}) as fleet:
        await fleet.call(max_tokens=9)
        await fleet.call()
        limits = [{k: v for k, v in body.items() if "max" in k} for body in fleet.upstream.bodies]
        assert limits == [{"max_completion_tokens": 9}, {"max_completion_tokens": 16_384}]


async def test_a_quick_stream_loses_nothing_as_its_events_are_gathered(fleet):
    chunk = 'data: {"choices": [{"delta": {"content": "%d"}}]}\n\n'
    sent = [*(chunk % number for number in range(200)), "data: [DONE]\n\n"]

    async def quickly():
        for event in sent:
            yield event
            await asyncio.sleep(0.001)

    fleet.upstream.faults = [StreamingResponse(quickly(), media_type="text/event-stream")]
    assert (await fleet.call(stream=True)).text == "".join(sent)
