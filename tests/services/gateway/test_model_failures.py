"""Bad requests and bad providers get a prompt error, and every call is settled by a stated rule."""

import asyncio
import json
import time

import anthropic
import openai
import pytest
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from tests.support.lab import Lab
from tests.support.metered import HELLO, KEY, metered
from tests.support.processes import free_port
from tests.support.waiting import eventually
from trunkline_gateway.models import broker, outlet
from trunkline_gateway.models.formats import CHAT, MESSAGES
from trunkline_gateway.models.request import ModelRequest
from trunkline_gateway.models.streams import stream_for

MODELS = {
    "patient": {"retries": 2},
    "hasty": {"seconds": 0.3},
    "first": {"name": "their-first", "fallback": "open", "retries": 1},
    "stranded": {"fallback": "others"},
    "others": {"agents": ["it"]},
}


@pytest.fixture(scope="module")
async def shared(tmp_path_factory, one_loop):
    lab, down = Lab(tmp_path_factory.mktemp("models")), f"http://127.0.0.1:{free_port()}"
    limits = {"prompt_bytes": 3_000_000, "model_reply_bytes": 100_000}
    budget = {"max_tokens": 10**8, "max_cost": 10**4}
    async with metered(
        lab, MODELS | {"down": {"url": down}}, limits=limits, budget=budget
    ) as fleet:
        yield fleet
    await lab.down()


@pytest.fixture
def fleet(shared, monkeypatch):
    monkeypatch.setattr(broker, "_FIRST_PAUSE", 0.001)
    upstream = shared.upstream
    upstream.requests, upstream.billed, upstream.faults, upstream.breaks = [], [], [], False
    upstream.usage = None
    yield shared
    upstream.go.set()


async def last_settled(fleet):
    async def settled():
        call = (await fleet.calls())[-1]
        return call["status"] != "waiting" and call

    return await eventually(settled)


def events(text):
    return Response(text, media_type="text/event-stream")


def failing(status, **headers):
    return JSONResponse({"error": {"message": f"no, {KEY}", "code": "theirs"}}, status, headers)


@pytest.mark.parametrize(
    ("asked", "status", "cause"),
    [
        ({"model": "gpt-9"}, 404, "unknown model 'gpt-9'; hr may use claude, down"),
        ({"model": "claude"}, 400, "speaks the anthropic format"),
        ({"path": "messages", "model": "open"}, 400, "call it at /models/v1/chat/completions"),
        ({"messages": "x" * 3_000_000}, 413, "limits.prompt_bytes"),
        ({"path": "messages", "system": "x" * 3_000_000}, 413, "limits.prompt_bytes"),
        ({"model": None}, 400, "`model` must be a name"),
        ({"max_tokens": -1}, 400, "`max_tokens` must be a whole number"),
        ({"n": "3"}, 400, "`n` must be a whole number"),
        ({"stream": "true"}, 400, "`stream` must be true or false"),
        ({"MODEL": "their-dearest"}, 400, "`model` must be in small letters"),
        ({"models": ["their-dearest"]}, 400, "not in the fleet file"),
        ({"path": "responses", "background": True}, 400, "would give no counts"),
        ({"temperature": float("nan")}, 400, "not JSON"),
        ({"path": "images/generations"}, 404, "the gateway serves POST /models/v1/"),
        ({"path": "messages", "agent": "stranger"}, 401, "unknown agent name"),
    ],
)
async def test_a_bad_request_is_refused_in_the_providers_form(fleet, asked, status, cause):
    response = await fleet.call(**asked)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]
    assert ("type" in response.json()) == (asked.get("path") == "messages")
    assert fleet.upstream.requests == []


async def test_a_prompt_may_be_larger_and_deeper_than_a_message(fleet):
    schema = {}
    for _ in range(40):
        schema = {"properties": schema}
    said = [{"role": "user", "content": "x" * 2_000_000}]
    assert (await fleet.call(messages=said, tools=[schema])).is_success


@pytest.mark.parametrize(
    ("fault", "stream", "status", "cause", "basis"),
    [
        (HTMLResponse(f"<h1>{KEY}</h1>"), False, 502, "was not a reply", "estimate"),
        (HTMLResponse(f"<h1>{KEY}</h1>"), True, 502, "was not a stream", "estimate"),
        (JSONResponse([KEY]), False, 502, "was not a reply", "estimate"),
        (JSONResponse({"choices": []}), True, 502, "was not streamed", "estimate"),
        (events("data: babble\n\n"), True, 502, "was not a stream", "estimate"),
        (events('data: {"hello": 1}\n\n'), True, 502, "was not a stream", "estimate"),
        (events(""), True, 502, "was not a stream", "estimate"),
        (events(f'data: {{"error": "{KEY}"}}\n\n'), True, 503, "sent an error", "estimate"),
        (events("data: " + "x" * 200_000), True, 502, "model_reply_bytes", "reservation"),
        (Response(b"x" * 200_000), False, 502, "model_reply_bytes", "reservation"),
        (HTMLResponse(KEY, 502), False, 503, "answered HTTP 502", "unbilled"),
        (RedirectResponse("/elsewhere"), False, 502, "answered HTTP 307", "unbilled"),
        (failing(401), False, 502, "check models.open.key", "unbilled"),
        (failing(400), True, 400, "no, [key]", "unbilled"),
    ],
)
async def test_a_bad_provider_is_named_with_no_key(
    fleet, caplog, fault, stream, status, cause, basis
):
    fleet.upstream.faults = [fault]
    response = await fleet.call(stream=stream, max_tokens=500)
    assert (response.status_code, response.headers["x-should-retry"]) == (status, "false")
    assert cause in response.json()["error"]["message"]
    assert KEY not in response.text + caplog.text + fleet.lab.stored().decode(errors="replace")
    call = await last_settled(fleet)
    assert call["status"] != "ok" and call["basis"] == basis
    assert (call["tokens"] == 0) == (basis == "unbilled")
    assert (call["outputTokens"] == 500) == (basis == "reservation")
    assert len(fleet.upstream.requests) == 1


@pytest.mark.parametrize(
    ("event", "status", "tries"),
    [
        ({"error": {"code": 400, "message": f"why, {KEY}"}}, 400, 1),
        ({"type": "error", "code": "context_length_exceeded", "message": f"why, {KEY}"}, 400, 1),
        ({"error": {"type": "invalid_request_error", "message": f"why, {KEY}"}}, 400, 1),
        ({"type": "error", "error": {"type": "overloaded", "message": f"why, {KEY}"}}, 503, 3),
    ],
)
async def test_a_stream_that_opens_with_an_error_gives_its_cause_and_costs_nothing(
    fleet, event, status, tries
):
    fleet.upstream.faults = [events(f"data: {json.dumps(event)}\n\n")] * 3
    response = await fleet.call(model="patient", stream=True)
    assert (response.status_code, response.json()["error"]["message"]) == (status, "why, [key]")
    assert (len(fleet.upstream.requests), (await last_settled(fleet))["tokens"]) == (tries, 0)


async def test_a_response_that_failed_is_passed_on_and_is_not_recorded_as_ok(fleet):
    failed = {"status": "failed", "output": [], "usage": {"input_tokens": 7}}
    event = json.dumps({"type": "response.failed", "response": failed})
    fleet.upstream.faults = [JSONResponse(failed), events(f"data: {event}\n\n")]
    for stream in False, True:
        response = await fleet.call(path="responses", stream=stream)
        assert response.is_success and '"failed"' in response.text
        call = await last_settled(fleet)
        assert (call["status"], call["basis"], call["tokens"]) == ("unavailable", "provider", 7)


async def test_a_provider_that_is_down_costs_nothing_and_a_slow_one_its_reservation(fleet):
    response = await fleet.call(model="down")
    assert (response.status_code, (await last_settled(fleet))["tokens"]) == (503, 0)
    assert "cannot be reached" in response.text
    fleet.upstream.go.clear()
    response = await fleet.call(model="hasty", max_tokens=500)
    assert (response.status_code, (await last_settled(fleet))["outputTokens"]) == (504, 500)
    assert "over 0.3 s; raise its `seconds`" in response.text


@pytest.mark.parametrize("usage", [{"x": 1}, {"prompt_tokens": 0}, {"prompt_tokens": -5}, "lots"])
async def test_a_reply_with_no_counts_is_estimated_and_not_free(fleet, usage):
    fleet.upstream.usage = usage
    for stream in False, True:
        assert (await fleet.call(stream=stream)).is_success
        call = await last_settled(fleet)
        assert (call["status"], call["basis"]) == ("ok", "estimate")
        assert call["tokens"] >= fleet.upstream.billed[-1] - 10 and call["outputTokens"] >= 5


async def test_a_passing_fault_is_retried_when_the_provider_says(fleet):
    asked_at = []

    async def limited():
        asked_at.append(time.monotonic())
        return failing(429, **{"retry-after": "0.2"})

    fleet.upstream.faults = [failing(500), limited]
    assert (await fleet.call(model="patient", stream=True)).is_success
    assert time.monotonic() - asked_at[0] >= 0.2
    assert [call["tokens"] for call in (await fleet.calls())[-3:]] == [0, 0, *fleet.upstream.billed]


async def test_a_wait_that_is_too_long_is_left_to_the_caller(fleet):
    fleet.upstream.faults = [failing(429, **{"retry-after": "3600"})]
    response = await fleet.call(model="patient")
    assert (response.status_code, response.headers["retry-after"]) == (429, "3600")
    assert response.json()["error"]["code"] == "theirs" and len(fleet.upstream.requests) == 1


async def test_the_fallback_is_asked_after_the_retries_if_the_agent_may_use_it(fleet):
    fleet.upstream.faults = [failing(503), failing(503)]
    assert (await fleet.call(model="first")).json()["model"] == "their-model"
    assert [body["model"] for body in fleet.upstream.bodies] == ["their-first"] * 2 + [
        "their-model"
    ]
    fleet.upstream.faults = [failing(503)]
    assert (await fleet.call(model="stranded")).status_code == 503
    assert len(fleet.upstream.requests) == 4


async def test_a_broken_stream_is_an_error_to_each_client_and_is_never_retried(fleet):
    fleet.upstream.breaks = True
    key, asked = "hr:secret-of-hr", {"messages": HELLO, "stream": True, "max_tokens": 500}
    async with (
        openai.AsyncOpenAI(base_url=f"{fleet.base}/v1", api_key=key) as theirs,
        anthropic.AsyncAnthropic(base_url=fleet.base, api_key=key) as claude,
    ):
        for stream in [
            await theirs.chat.completions.create(model="first", **asked),
            await theirs.responses.create(model="first", input="Hello", stream=True),
            await claude.messages.create(model="claude", **asked),
        ]:
            with pytest.raises((openai.APIError, anthropic.APIError), match="was cut off"):
                _ = [event async for event in stream]
    assert len(fleet.upstream.requests) == 3
    for call in (await fleet.calls())[-3:]:
        assert (call["status"], call["basis"]) == ("unavailable", "estimate")
        assert call["inputTokens"] > 5 and 1 <= call["outputTokens"] < 10


async def hang_up_on(fleet):
    fleet.upstream.go.clear()
    response = await fleet.http.send(fleet.request(stream=True), stream=True)
    await anext(lines := response.aiter_lines())
    await lines.aclose()
    await response.aclose()


async def test_a_stream_whose_caller_hangs_up_is_read_on_for_its_counts(fleet):
    await hang_up_on(fleet)
    assert (await fleet.calls())[-1]["status"] == "waiting"
    fleet.upstream.go.set()
    call = await last_settled(fleet)
    assert (call["basis"], [call["tokens"]]) == ("provider", fleet.upstream.billed)


async def test_it_is_closed_and_estimated_if_its_counts_do_not_come_soon(fleet, monkeypatch):
    monkeypatch.setattr(outlet, "_READ_ON_SECONDS", 0)
    await hang_up_on(fleet)
    call = await last_settled(fleet)
    assert (call["status"], call["basis"]) == ("canceled", "estimate") and call["tokens"] < 100


async def test_a_cancelled_task_is_still_charged_for_its_call_in_flight(fleet):
    task, parent = await fleet.task()
    fleet.upstream.go.clear()
    calling = asyncio.create_task(fleet.call(parent))
    await eventually(lambda: fleet.upstream.requests)
    await fleet.lab.client().cancel(task)
    fleet.upstream.go.set()
    await calling
    assert [(await fleet.trace(task))["tokens"]] == fleet.upstream.billed


def test_a_stream_is_read_the_same_however_it_is_cut_up():
    calls = (
        '{"index":0,"id":"a","function":{"name":"find","arguments":"{\\"q\\""}}',
        '{"index":0,"function":{"arguments":":\\"é\\"}"}}',
        '{"index":0,"id":"b","function":{"name":"count","arguments":"{}"}}',  # as Gemini numbers
    )
    chunks = [f'{{"choices":[{{"delta":{{"tool_calls":[{call}]}}}}]}}' for call in calls]
    chunks += ['{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}', "[DONE]"]
    sent = (": ping\r\n\r\n" + "".join(f"data:{chunk}\r\n\r\n" for chunk in chunks)).encode()
    for size in range(1, 40):
        stream = stream_for(ModelRequest(CHAT, {}))
        pieces = (sent[at : at + size] for at in range(0, len(sent), size))
        assert b"".join(event.raw for piece in pieces for event in stream.feed(piece)) == sent
        made = [each["function"] for each in stream.reply()["choices"][0]["message"]["tool_calls"]]
        assert made == [
            {"name": "find", "arguments": '{"q":"é"}'},
            {"name": "count", "arguments": "{}"},
        ]


def reply_from(format, sent):
    stream = stream_for(ModelRequest(format, {}))
    stream.feed("".join(f"data: {json.dumps(each)}\n\n" for each in sent).encode())
    return stream.reply()


def test_a_stored_stream_keeps_every_citation_and_a_tool_call_with_no_input():
    tool = {"type": "tool_use", "name": "now", "input": {}}
    deltas = [(0, {"citation": {"cited_text": each}}) for each in "ab"]
    deltas += [(0, {"text": "So."}), (1, {"partial_json": ""})]
    sent = [
        {"type": "content_block_start", "index": index, "content_block": block}
        for index, block in enumerate([{"type": "text", "text": ""}, tool])
    ]
    sent += [{"type": "content_block_delta", "index": at, "delta": each} for at, each in deltas]
    cited = {"type": "text", "text": "So.", "citations": [{"cited_text": each} for each in "ab"]}
    assert reply_from(MESSAGES, sent)["content"] == [cited, tool]


def test_a_stored_stream_keeps_content_that_came_both_as_parts_and_as_text():
    thought = {"type": "thinking", "thinking": "Hm."}
    sent = [{"choices": [{"delta": {"content": each}}]} for each in ("", [thought], "So.")]
    (choice,) = reply_from(CHAT, sent)["choices"]
    assert choice["message"]["content"] == [thought, {"type": "text", "text": "So."}]
