"""Guardrails on calls to models, as the official clients make them. The provider is scripted."""

import json
from base64 import b64encode

import anthropic
import openai
import pytest
from starlette.responses import JSONResponse, Response

from tests.support.guardrail import CARD, FORBIDDEN, MASK, REASON, Guardrail
from tests.support.lab import Lab, served
from tests.support.metered import HELLO, Upstream, metered, models_at
from trunkline import Agent, Call

SAID, ARGUMENTS = f"It is {CARD}.", json.dumps({"card": CARD, "amount": 3})
MASKED = f"It is {MASK}.", {"card": MASK, "amount": 3}


def in_pieces(text):
    return [text[at : at + 7] for at in range(0, len(text), 7)]


def stream(events):
    named = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    lines = (
        f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(named, events, strict=True)
    )
    return Response("".join(lines), media_type="text/event-stream")


def chat(streamed, text=SAID):
    top = {"id": "c1", "created": 1800000000, "model": "m"}
    usage, ending = {"prompt_tokens": 30, "completion_tokens": 12}, {"finish_reason": "tool_calls"}
    call = {"id": "call_1", "type": "function", "function": {"name": "pay", "arguments": ""}}
    logprobs = {"content": [{"token": each, "logprob": 0} for each in in_pieces(text)]}
    if not streamed:
        call["function"]["arguments"] = ARGUMENTS
        message = {"role": "assistant", "content": text, "tool_calls": [call]}
        choice = ending | {"index": 0, "message": message, "logprobs": logprobs}
        return JSONResponse(
            top | {"object": "chat.completion", "choices": [choice], "usage": usage}
        )
    deltas = [{"role": "assistant"}, *({"content": each} for each in in_pieces(text))]
    calls = [call, *({"function": {"arguments": each}} for each in in_pieces(ARGUMENTS))]
    deltas += [{"tool_calls": [each | {"index": 0}]} for each in calls]
    choices = [*({"delta": each} for each in deltas), ending | {"delta": {}, "logprobs": logprobs}]
    top["object"] = "chat.completion.chunk"
    chunks = [top | {"choices": [each | {"index": 0}]} for each in choices]
    return stream([*chunks, top | {"choices": [], "usage": usage}])


def responses(streamed, text=SAID):
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": "m1", "role": "assistant", "content": [part]}
    call = {"type": "function_call", "id": "f1", "call_id": "c1", "name": "pay"}
    whole = {"id": "r1", "object": "response", "model": "m", "output": []}
    done = whole | {"output": [message, call | {"arguments": ARGUMENTS}]}
    done["usage"] = {"input_tokens": 30, "output_tokens": 12}
    if not streamed:
        return JSONResponse(done)
    first = {"output_index": 0, "content_index": 0, "item_id": "m1", "logprobs": []}
    second = {"output_index": 1, "item_id": "f1"}
    events = [
        ("created", {"response": whole}),
        ("output_item.added", first | {"item": message | {"content": []}}),
        ("content_part.added", first | {"part": part | {"text": ""}}),
        *(("output_text.delta", first | {"delta": each}) for each in in_pieces(text)),
        ("output_text.done", first | {"text": text}),
        ("output_item.added", second | {"item": call | {"arguments": ""}}),
        *(("function_call_arguments.delta", second | {"delta": p}) for p in in_pieces(ARGUMENTS)),
        ("completed", {"response": done}),
    ]
    numbered = enumerate(events)
    return stream([{"type": f"response.{k}", "sequence_number": n} | e for n, (k, e) in numbered])


def messages(streamed, text=SAID):
    call = {"type": "tool_use", "id": "t1", "name": "pay", "input": {}}
    whole = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "content": []}
    whole["usage"], ending = {"input_tokens": 30, "output_tokens": 12}, {"stop_reason": "tool_use"}
    if not streamed:
        content = [{"type": "text", "text": text}, call | {"input": json.loads(ARGUMENTS)}]
        return JSONResponse(whole | ending | {"content": content})
    blocks = [
        ({"type": "text", "text": ""}, "text_delta", "text", text),
        (call, "input_json_delta", "partial_json", ARGUMENTS),
    ]
    events = [{"type": "message_start", "message": whole}]
    for index, (block, kind, field, said) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        for delta in ({"type": kind, field: each} for each in in_pieces(said)):
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": ending, "usage": whole["usage"]})
    return stream([*events, {"type": "message_stop"}])


async def ask_chat(sdk, streamed, text):
    call = {"id": "c0", "type": "function", "function": {"name": "pay", "arguments": ARGUMENTS}}
    history = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c0", "content": CARD},
        {"role": "user", "content": text},
    ]
    if streamed:
        async with sdk.chat.completions.stream(model="open", messages=history) as events:
            reply = await events.get_final_completion()
    else:
        reply = await sdk.chat.completions.create(model="open", messages=history)
    (choice,) = reply.choices
    assert choice.logprobs is None
    return choice.message.content, json.loads(choice.message.tool_calls[0].function.arguments)


async def ask_responses(sdk, streamed, text):
    file = f"data:text/plain;base64,{b64encode(CARD.encode()).decode()}"
    history = [
        {"type": "function_call", "call_id": "c0", "name": "pay", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": "c0", "output": CARD},
        {"role": "user", "content": [{"type": "input_file", "file_data": file}]},
    ]
    asked = {"model": "open", "input": history, "instructions": text}
    if not streamed:
        reply = await sdk.responses.create(**asked)
        return reply.output_text, json.loads(reply.output[1].arguments)
    async with sdk.responses.stream(**asked) as events:
        so_far = {each.item_id: each.snapshot async for each in events if "delta" in each.type}
        assert (await events.get_final_response()).output_text == so_far["m1"]
    return so_far["m1"], json.loads(so_far["f1"])


async def ask_messages(sdk, streamed, text):
    call = {"type": "tool_use", "id": "t0", "name": "pay", "input": {"id": CARD}}
    result = {
        "type": "tool_result",
        "tool_use_id": "t0",
        "content": [{"type": "text", "text": CARD}],
    }
    history = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    asked = {"model": "claude", "messages": history, "system": text, "max_tokens": 50}
    if streamed:
        async with sdk.messages.stream(**asked) as events:
            reply = await events.get_final_message()
    else:
        reply = await sdk.messages.create(**asked)
    return reply.content[0].text, reply.content[1].input


FORMATS = {chat: ask_chat, responses: ask_responses, messages: ask_messages}
each_way = pytest.mark.parametrize(
    ("format", "streamed"), [(each, streamed) for each in FORMATS for streamed in (False, True)]
)


@pytest.fixture(scope="module")
async def _fleet(tmp_path_factory, one_loop):
    lab = Lab(tmp_path_factory.mktemp("guarded-models"))
    async with Guardrail() as guardrail, metered(lab, guardrails=[{"url": guardrail.url}]) as fleet:
        fleet.guardrail = guardrail
        yield fleet
        await lab.down()


@pytest.fixture
def fleet(_fleet):
    _fleet.guardrail.instead = None
    yield _fleet
    everything = _fleet.lab.stored("gateway") + json.dumps(_fleet.upstream.bodies).encode()
    for value in CARD.encode(), b64encode(CARD.encode()), FORBIDDEN.encode():
        assert value not in everything


async def ask(fleet, format, streamed, text, parent):
    kind, url = (
        (anthropic.AsyncAnthropic, "") if format is messages else (openai.AsyncOpenAI, "/v1")
    )
    options = {"api_key": "hr:secret-of-hr", "default_headers": parent}
    async with kind(base_url=fleet.base + url, **options) as sdk:
        return await FORMATS[format](sdk, streamed, text)


@each_way
async def test_a_prompt_and_its_reply_are_masked_with_their_tool_calls(fleet, format, streamed):
    task, parent = await fleet.task()
    fleet.upstream.faults.append(format(streamed))
    assert await ask(fleet, format, streamed, f"Use {CARD}", parent) == MASKED
    assert f"Use {MASK}" in json.dumps(fleet.upstream.bodies[-1])
    (step,) = await fleet.get(f"/api/tasks/{task}/steps", "inspector", content="true")
    assert f"Use {MASK}" in json.dumps(step["content"]["input"])
    assert MASKED[0] in json.dumps(step["content"]["output"])
    (hop,) = (await fleet.trace(task))["hops"]
    assert [each["inputType"] for each in hop["guardrails"] if each["outcome"] == "masked"] == [
        *("request", "response")
    ]


@each_way
async def test_a_blocked_prompt_costs_nothing_and_a_blocked_reply_is_charged(
    fleet, format, streamed
):
    task, parent = await fleet.task()
    fleet.upstream.faults.append(format(streamed, f"It is {FORBIDDEN}."))
    for text, tokens in (FORBIDDEN, 0), ("Hello", 42):
        with pytest.raises((openai.APIStatusError, anthropic.APIStatusError), match=REASON):
            await ask(fleet, format, streamed, text, parent)
        assert (await fleet.trace(task))["tokens"] == tokens
    refusals = await fleet.lab.audit(task=task, allowed=False)
    assert [each["rule"] for each in refusals] == ["guardrail.fleet-1"] * 2


async def test_the_reason_for_a_block_is_content_of_the_tasks_trace(each_lab, guardrail):
    async with metered(lab := each_lab, guardrails=[{"url": guardrail.url}]) as fleet:
        task, parent = await fleet.task()
        blocked = [{"role": "user", "content": FORBIDDEN}]
        assert (await fleet.call(parent, messages=blocked)).status_code == 422

        async def reason(*person, **query):
            trace = await lab.client(*person).api("GET", f"/api/tasks/{task}/trace", params=query)
            (refused,) = trace.json()["refusedModelCalls"]
            return refused.get("reason")

        said = f"The guardrail fleet-1 blocked the request: {REASON}"
        assert await reason("ina", "inspector") == said
        assert await reason("ina", "inspector", words="none") is None
        assert await reason("olga", "operator") is await reason("alice") is None
        read = [each["who"] for each in await lab.audit() if each["action"] == "inspect"]
        assert read == ["user:ina"]
        await lab.client("olga", "operator").api("POST", "/api/erase", json={"user": "alice"})
        assert await reason("ina", "inspector") is None
        assert REASON.encode() not in lab.stored("gateway")


async def test_a_stream_that_is_cut_off_is_neither_passed_on_nor_stored(fleet):
    cut = chat(streamed=True)
    fleet.upstream.faults.append(
        Response(cut.body[: len(cut.body) // 2], media_type=cut.media_type)
    )
    response = await fleet.call(stream=True)
    assert (response.status_code, "cut off" in response.text) == (503, True)


async def test_a_providers_error_is_masked(fleet):
    fleet.upstream.faults.append(JSONResponse({"error": {"failed_generation": SAID}}, 400))
    assert (await fleet.call()).json() == {"error": {"failed_generation": MASKED[0]}}


async def test_embeddings_take_only_what_a_guardrail_can_read(fleet):
    assert (await fleet.call(path="embeddings", input=[CARD])).is_success
    assert fleet.upstream.bodies[-1]["input"] == [MASK]
    assert "send it as text" in (await fleet.call(path="embeddings", input=[[17, 4]])).text


async def test_no_prompt_is_sent_while_the_guardrail_is_down(fleet):
    async def down(body):
        return Response("", 500)

    fleet.guardrail.instead, sent = down, len(fleet.upstream.requests)
    response = await fleet.call(messages=HELLO)
    assert (response.status_code, len(fleet.upstream.requests)) == (503, sent)


async def test_a_kit_skill_whose_prompt_its_own_guardrail_blocks_ends_rejected(lab, guardrail):
    agent = Agent("hr", "Asks a model")

    @agent.skill(effect="read")
    async def think(call: Call) -> str:
        """Ask."""
        return await call.model(f"What is {FORBIDDEN}?")

    async with served((upstream := Upstream()).app) as server:
        own = {"hr": {"guardrails": [{"url": guardrail.url}]}}
        await lab.start(agent, models=models_at(server.url), agents=own)
        task = await lab.client().send(skill="hr.think")
    assert (task.state, REASON in task.text, upstream.requests) == ("REJECTED", True, [])
    trace = await lab.client().api("GET", f"/api/tasks/{task.id}/trace")
    assert REASON in trace.json()["refusedModelCalls"][0]["reason"]  # since its user was told
    assert FORBIDDEN.encode() not in lab.stored("gateway")
