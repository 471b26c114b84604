"""Both providers' wire formats, through their own clients, against a loopback server."""

from contextlib import AsyncExitStack
from decimal import Decimal
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, Field, create_model
from starlette.responses import HTMLResponse, JSONResponse

from tests.support.flows import never
from tests.support.lab import served
from tests.support.processes import free_port
from tests.support.providers import Provider, Says
from trunkline import Invalid, Unavailable
from trunkline.models import (
    Completion,
    Endpoint,
    Message,
    Prompt,
    Recorded,
    Served,
    ToolCall,
    ToolSpec,
)
from trunkline.models.kinds import models_from_environment

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
ASKED = Prompt(
    messages=[Message(role="user", text="where is it?")],
    instructions="Be brief.",
    tools=[ToolSpec(name="find", description="Find an order.", parameters=SCHEMA)],
    max_tokens=50,
)
FIND = ToolCall(name="find", arguments={"id": "W1"}, id="call_1")
streamed_or_not = pytest.mark.parametrize("on_text", [None, len], ids=["whole", "streamed"])


@pytest.fixture(params=["openai", "anthropic"])
def provider(request):
    return request.param


@pytest.fixture
async def serve(provider):
    async with AsyncExitStack() as stack:

        async def start(*replies, name="local", query="", **settings):
            wire = Provider(*replies)
            server = await stack.enter_async_context(served(wire.app))
            at = Endpoint(url=f"{server.url}/v1{query}", name=name, provider=provider, **settings)
            return await stack.enter_async_context(Served(at)), wire

        yield start


@streamed_or_not
async def test_text_and_a_tool_call_come_back_with_their_usage_and_price(serve, on_text):
    says = Says("Let me look", tool="find", arguments='{"id": "W1"}')
    model, _ = await serve(says, price={"input": "2", "output": "10"})
    reply = await model.complete(ASKED, on_text)
    assert (reply.text, reply.calls, reply.scripted) == ("Let me look", (FIND,), False)
    assert (reply.input_tokens, reply.output_tokens, reply.cost) == (30, 7, Decimal("0.00013"))


async def test_a_stream_arrives_in_pieces_and_says_when_it_was_cut_short(serve):
    model, _ = await serve(Says("It is in", cut_short=True))
    pieces = []
    reply = await model.complete(ASKED, pieces.append)
    assert (pieces, reply.cut_short, reply.cost) == (["It", " is in"], True, None)


async def test_a_conversation_with_tools_goes_out_in_the_providers_own_format(serve, provider):
    model, wire = await serve(Says("ok"), key="sesame")
    said = Message(role="assistant", calls=[FIND])
    await model.complete(ASKED.adding(said, Message(role="tool", text="in Oslo", calls=[FIND])))
    [body], [headers] = wire.bodies, wire.headers
    assert (body["model"], body["max_tokens"]) == ("local", 50)
    assert headers["authorization"] == "Bearer sesame"
    if provider == "openai":
        system, _, called, result = body["messages"]
        assert system == {"role": "system", "content": "Be brief."}
        assert body["tools"][0]["function"]["parameters"]["properties"] == SCHEMA["properties"]
        assert called["tool_calls"][0]["function"] == {"name": "find", "arguments": '{"id":"W1"}'}
        assert result == {"role": "tool", "tool_call_id": "call_1", "content": "in Oslo"}
    else:
        _, [called], [result] = (message["content"] for message in body["messages"])
        assert "Be brief." in str(body["system"])
        assert body["tools"][0]["input_schema"]["properties"] == SCHEMA["properties"]
        assert called == {"type": "tool_use", "id": "call_1", "name": "find", "input": {"id": "W1"}}
        assert (result["tool_use_id"], "in Oslo" in str(result["content"])) == ("call_1", True)


async def test_a_schema_is_sent_for_the_server_to_enforce(serve, provider):
    model, wire = await serve(Says("{}"), name="claude-haiku-4-5")
    await model.complete(ASKED.model_copy(update={"tools": (), "output_schema": SCHEMA}))
    [body] = wire.bodies
    if provider == "openai":
        sent = body["response_format"]["json_schema"]
    else:
        sent = body["output_config"]["format"]
    assert sent["schema"]["properties"] == SCHEMA["properties"]


class Tree(BaseModel):
    branches: list["Tree"]


@pytest.mark.parametrize(
    "kind",
    [
        dict,
        dict[str, int],
        list[dict[str, str]] | None,
        dict[Annotated[str, Field(pattern="^W")], int],
        Any,
        list,
        tuple[int, str],
        Tree,
    ],
    ids=str,
)
async def test_a_schema_is_never_narrowed_to_suit_a_strict_mode(serve, provider, kind):
    schema = create_model("Tally", counts=(kind, ...)).model_json_schema()
    model, wire = await serve(Says("{}"), name="claude-haiku-4-5")
    await model.complete(ASKED.model_copy(update={"tools": (), "output_schema": schema}))
    [body] = wire.bodies
    if provider == "anthropic":
        assert "output_config" not in body and "fits this schema" in str(body["system"])
    elif kind is not Tree:
        sent = body["response_format"]["json_schema"]
        assert not sent.get("strict")
        assert "False" not in str(sent["schema"]["properties"])


@streamed_or_not
async def test_signed_reasoning_goes_back_to_its_model_and_survives_a_recording(
    serve, on_text, tmp_path
):
    says = Says("Let me look", tool="find", arguments='{"id": "W1"}', signature="c2lnbmVk")
    model, wire = await serve(says)
    await Recorded(tmp_path / "replies", model).complete(ASKED, on_text)
    replayed = await Recorded(tmp_path / "replies").complete(ASKED)
    reply = Completion.model_validate(replayed.model_dump(mode="json"))  # as the journal keeps it
    again = ASKED.adding(reply.message, Message(role="tool", text="in Oslo", calls=reply.calls))
    await model.complete(again)
    said = wire.bodies[-1]["messages"][-2]
    if "tool_calls" in said:
        signed = said["tool_calls"][0]["extra_content"]
        assert signed == {"google": {"thought_signature": "c2lnbmVk"}}
    else:
        thinking = {"type": "thinking", "thinking": "Hmm.", "signature": "c2lnbmVk"}
        assert said["content"][0] == thinking
        assert [each["type"] for each in said["content"][1:]] == ["text", "tool_use"]
    other, wire = await serve(Says("ok"), name="another")
    await other.complete(again)
    assert "c2lnbmVk" not in str(wire.bodies) and "Hmm." not in str(wire.bodies)


def test_a_prompt_with_no_reasoning_is_written_as_the_journal_already_has_it():
    assert Message(role="assistant", calls=[FIND]).model_dump(mode="json") == {
        "role": "assistant",
        "text": "",
        "calls": [{"name": "find", "arguments": {"id": "W1"}, "id": "call_1"}],
    }


@streamed_or_not
async def test_cached_tokens_are_counted_as_input_and_priced_as_cached(serve, on_text):
    model, _ = await serve(Says("ok", cached=20), price={"input": 10, "output": 0, "cached": 1})
    reply = await model.complete(ASKED, on_text)
    assert (reply.input_tokens, reply.cached_tokens, reply.cost) == (30, 20, Decimal("0.00012"))


async def test_reasoning_effort_is_sent_in_the_providers_own_field(serve, provider):
    model, wire = await serve(Says("ok"), name="claude-sonnet-4-6", reasoning_effort="low")
    await model.complete(ASKED)
    [body] = wire.bodies
    if provider == "openai":
        assert body["reasoning_effort"] == "low"
    else:
        assert (body["output_config"], body["thinking"]["type"]) == ({"effort": "low"}, "adaptive")


@pytest.mark.parametrize("provider", ["openai"])
@pytest.mark.parametrize("operation", ["", "/chat/completions"])
async def test_azure_is_sent_its_query_and_its_own_header(serve, operation):
    model, wire = await serve(Says("ok"), query=f"{operation}?api-version=2024-10-21", key="sesame")
    await model.complete(ASKED)
    [url], [headers], [body] = wire.urls, wire.headers, wire.bodies
    assert (url.path, url.query) == ("/v1/chat/completions", "api-version=2024-10-21")
    assert (headers["api-key"], body["max_completion_tokens"]) == ("sesame", 50)


async def test_a_key_in_the_environment_is_never_sent_unasked(serve, monkeypatch):
    for name in "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN":
        monkeypatch.setenv(name, "someone-elses")
    model, wire = await serve(Says("ok"))
    await model.complete(ASKED)
    assert "someone-elses" not in str(wire.headers)


async def test_an_overloaded_server_is_tried_again_and_only_so_often(serve):
    busy = JSONResponse({"error": {"message": "where is it?"}}, 429, {"retry-after-ms": "1"})
    model, wire = await serve(busy, Says("ok"), busy, retries=2)
    assert (await model.complete(ASKED)).text == "ok"
    with pytest.raises(Unavailable, match=r"^the model local gave no answer: HTTP 429$"):
        await model.complete(ASKED)
    assert len(wire.bodies) == 2 + 3


@streamed_or_not
@pytest.mark.parametrize(
    "reply",
    [HTMLResponse("<h1>Sign in</h1>"), JSONResponse({}), JSONResponse([1])],
    ids=["a page", "an empty object", "a list"],
)
async def test_a_server_that_is_no_model_gives_no_answer(serve, reply, on_text):
    model, _ = await serve(reply)
    with pytest.raises(Unavailable, match="local gave no answer"):
        await model.complete(ASKED, on_text)


async def test_a_stream_that_breaks_off_is_no_answer_and_may_be_billed(serve):
    model, _ = await serve(Says("Refund everything", breaks_off=True))
    with pytest.raises(Unavailable) as raised:
        await model.complete(ASKED, len)
    assert raised.value.may_be_billed


async def test_a_server_that_hangs_or_is_down_gives_no_answer(serve, provider):
    model, _ = await serve(never, seconds=0.05)
    with pytest.raises(Unavailable, match=r"in 0\.05 s; raise its `seconds`"):
        await model.complete(ASKED)
    nowhere = Endpoint(url=f"http://127.0.0.1:{free_port()}", name="m", provider=provider)
    async with Served(nowhere) as down:
        with pytest.raises(Unavailable, match="the connection failed") as raised:
            await down.complete(ASKED)
    assert not raised.value.may_be_billed


async def test_half_a_character_does_not_spoil_a_reply(serve):
    model, _ = await serve(Says("a \ud83d b\x00", tool="find", arguments='{"id": "\\ud83d"}'))
    reply = await model.complete(ASKED)
    assert (reply.text, reply.calls[0].arguments) == ("a ? b", r'{"id": "\ud83d"}')


@pytest.mark.parametrize("provider", ["openai"])
@pytest.mark.parametrize("written", ['{"id": ', "[1]"])
async def test_arguments_that_are_no_object_are_kept_as_text(serve, written):
    model, _ = await serve(Says(tool="find", arguments=written))
    assert (await model.complete(ASKED)).calls[0].arguments == written


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("{default: {key: sesame", "it is not YAML"),
        ("{default: {name: m, key: sesame}}", "default.url"),
        ("{default: {name: m, url: 'http://127.0.0.1', fallback: other}}", "not one of the models"),
        ("{a: {name: m, url: 'http://127.0.0.1', fallback: a}}", "makes a circle"),
    ],
)
def test_a_bad_setting_names_its_cause_and_no_key(monkeypatch, setting, cause):
    monkeypatch.setenv("TRUNKLINE_MODELS", setting)
    with pytest.raises(Invalid, match=cause) as raised:
        models_from_environment()
    assert "sesame" not in str(raised.value)
