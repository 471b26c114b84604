"""OpenAI's formats: models, streams, files and errors. And which sites may call them."""

import asyncio
import base64

import openai
import pytest
from a2a import types
from markdown_it import MarkdownIt

from tests.support.bare import Bare, parts
from tests.support.chat import Chat, said, sdk, visible
from tests.support.client import Client, http
from tests.support.lab import Lab
from trunkline_gateway.chat import routes

POLICY = '@id("open") permit (principal, action, resource) unless { resource == Agent::"vault" };'
SITE = "https://chat.example.com"


async def act(turn):
    await turn.agent.script(turn)


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, one_loop):
    lab = Lab(tmp_path_factory.mktemp("chat"))
    yield await lab.start(
        *(Bare("actor", act), Bare("echo"), Bare("vault")),
        agents={"actor": {"skills": {"run": {"effect": "read"}}}, "vault": {"allow": ["manager"]}},
        policy=POLICY,
        cors_origins=[f"{SITE}:443/"],
        limits={"body_bytes": 100_000},
    )
    await lab.down()


async def test_the_models_are_the_router_and_the_agents_that_the_caller_may_use(fleet):
    async with sdk(fleet.client()) as alice, sdk(fleet.client("mona", "manager")) as mona:
        assert [each.id async for each in alice.models.list()] == ["trunkline", "actor", "echo"]
        assert (await mona.models.retrieve("vault")).id == "vault"
        for name in "vault", "gpt-4o":
            with pytest.raises(openai.NotFoundError, match="no model"):
                await alice.chat.completions.create(model=name, messages=[said("hello")])


async def test_what_only_a_model_could_use_is_ignored_and_files_reach_the_agent(fleet):
    encoded = base64.b64encode(b"picture").decode()
    content = [
        {"type": "text", "text": "look"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded}"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": encoded}},
    ]
    messages = [said("Be brief.", "developer"), said("Hi!", "assistant"), said(content)]
    tools = [{"type": "function", "function": {"name": "clock"}}]
    reply = await Chat(fleet.client(), "echo").complete(messages, tools=tools, n=1, temperature=0)
    assert MarkdownIt().render(reply) == "<p>look</p>\n"
    assert fleet.agents["echo"].turns[-1].message["parts"] == [
        {"text": "look"},
        {"raw": encoded, "mediaType": "image/png"},
        {"raw": encoded, "filename": "a.pdf"},
    ]


async def as_chunks(turn, text, first):
    await turn.task.add_artifact(parts(text), artifact_id="a", append=not first, last_chunk=False)


async def as_artifacts(turn, text, first):
    await turn.task.add_artifact(parts(text), name="token")


async def as_progress(turn, text, first):
    message = turn.task.new_agent_message(parts(text))
    await turn.task.update_status(types.TaskState.TASK_STATE_WORKING, message)


@pytest.mark.parametrize("send", [as_chunks, as_artifacts, as_progress])
async def test_tokens_are_passed_on_as_they_come_and_said_once(fleet, send):
    async def script(turn):
        await opened.wait()
        await send(turn, "It is", first=True)
        await send(turn, " sunny", first=False)
        await heard.wait()
        await send(turn, " today.", first=False)
        await turn.finish("It is sunny today.")

    fleet.agents["actor"].script, text = script, ""
    opened, heard = asyncio.Event(), asyncio.Event()
    async with sdk(fleet.client()) as client:
        usage = {"include_usage": True}
        async with client.chat.completions.stream(
            model="actor", messages=[said("weather")], stream_options=usage
        ) as stream:
            async for event in stream:
                opened.set()
                text += event.delta if event.type == "content.delta" else ""
                if "sunny" in text:
                    heard.set()
            whole = await stream.get_final_completion()
    assert visible(text) == "It is sunny today."
    assert (whole.choices[0].finish_reason, whole.usage.total_tokens) == ("stop", 0)


async def test_a_silent_stream_is_kept_alive(fleet, monkeypatch):
    async def script(turn):
        await pinged.wait()
        await turn.answer("late")

    monkeypatch.setattr(routes, "KEEP_ALIVE_SECONDS", 0.01)
    fleet.agents["actor"].script, pinged, lines = script, asyncio.Event(), []
    body = {"model": "actor", "messages": [said("wait")], "stream": True}
    async with (
        http(fleet.url, fleet.client().token) as client,
        client.stream("POST", "/v1/chat/completions", json=body) as response,
    ):
        async for line in response.aiter_lines():
            lines.append(line)
            if line.startswith(":"):
                pinged.set()
    assert "data: [DONE]" in lines


def ending(how, text, data=None):
    return lambda turn: getattr(turn.task, how)(turn.task.new_agent_message(parts(text, data)))


def giving(**part):
    async def script(turn):
        await turn.task.add_artifact([types.Part(**part)])
        await turn.task.complete()

    return script


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("script", "reply"),
    [
        (ending("reject", "Not on Sundays."), "Not on Sundays."),
        (ending("failed", "no disk"), "Sorry, that failed: no disk"),
        (
            ending("requires_auth", "Sign in.", {"url": "https://id.test"}),
            "Sign in.\n\nhttps://id.test",
        ),
        (ending("requires_input", "Size?", {"choices": ["S1", "L"]}), "Size?\n\n1. S1\n2. L"),
        (lambda turn: turn.answer("", {"n": 3}), '```json\n{\n  "n": 3\n}\n```'),
        (lambda turn: turn.answer("Three.", {"n": 3}), "Three."),
        (lambda turn: turn.answer("```\ncut off"), "```\ncut off\n```"),
        (giving(url="https://x.test/a (1)", filename="a]"), "[a_](https://x.test/a%20%281%29)"),
        (giving(raw=b"png", media_type="image/png"), "![file](data:image/png;base64,cG5n)"),
    ],
)
async def test_each_kind_of_outcome_reads_as_text(fleet, script, reply, stream):
    fleet.agents["actor"].script = script
    assert await Chat(fleet.client(), "actor", stream=stream).say("go") == reply


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"messages": []}, 400, "messages"),
        ({"messages": [said("hi", "robot")]}, 400, "role"),
        ({"messages": [said("hi"), said("ho", "assistant")]}, 400, "must be the user's"),
        ({"messages": [said(" ")]}, 400, "empty"),
        ({"messages": [said([{"type": "image_url", "image_url": {"url": "é"}}])]}, 400, "base64"),
        ({"messages": [said([{"type": "text", "text": "x"}, {"type": "video"}])]}, 400, "video"),
        ({"n": 2}, 400, "n: "),
        ({"messages": [said("x" * 100_000)]}, 413, "limits.body_bytes"),
    ],
)
async def test_a_bad_request_is_refused_in_openais_form(fleet, change, status, cause):
    async with sdk(fleet.client()) as client:
        with pytest.raises(openai.APIStatusError) as refused:
            await client.chat.completions.create(
                **{"model": "echo", "messages": [said("a")]} | change
            )
    assert (refused.value.status_code, refused.value.type) == (status, "invalid_request_error")
    assert cause in refused.value.body["message"]


async def test_so_is_a_bad_token_an_unknown_path_and_a_flood(lab):
    await lab.start(Bare("echo"), limits={"requests_per_minute": 2})
    async with sdk(Client(lab.url, "nonsense")) as nobody, sdk(lab.client()) as alice:
        with pytest.raises(openai.AuthenticationError) as unknown:
            await nobody.models.list()
        with pytest.raises(openai.NotFoundError) as missing:
            await alice.embeddings.create(model="trunkline", input="a")
        await alice.models.list()
        with pytest.raises(openai.RateLimitError) as limited:
            await alice.models.list()
    codes = [each.value.code for each in (unknown, missing, limited)]
    assert codes == ["invalid_api_key", "unknown_url", "rate_limit_exceeded"]
    assert int(limited.value.response.headers["retry-after"]) > 0
    assert (await Client(lab.url, "no").api("GET", "/v1/tasks/1")).json()[
        "error"
    ] == "unauthenticated"


async def preflight(lab, origin, path="/v1/chat/completions"):
    asks = {"Method": "POST", "Headers": "authorization,x-stainless-os"}
    headers = {f"Access-Control-Request-{name}": value for name, value in asks.items()}
    async with http(lab.url, headers=headers | {"Origin": origin}) as browser:
        return (await browser.options(path)).headers.get("access-control-allow-origin")


async def test_only_the_listed_sites_may_call_from_a_browser(fleet, lab):
    assert await preflight(fleet, SITE) == await preflight(fleet, SITE, "/mcp") == SITE
    assert await preflight(fleet, f"{SITE}.evil.test") is None
    assert await preflight(fleet, SITE, "/console/token") is None
    refused = await Client(fleet.url, "nonsense", {"Origin": SITE}).api("GET", "/v1/models")
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, SITE)
    assert "access-control-allow-credentials" not in refused.headers
    assert await preflight(await lab.start(Bare("echo")), SITE) is None


async def test_a_request_for_a_title_reaches_no_agent_and_leaves_the_question_open(fleet):
    async def script(turn):
        await (turn.ask("Which day?") if turn.text == "Book a table" else turn.answer(turn.text))

    (actor := fleet.agents["actor"]).script = script
    await (chat := Chat(fleet.client(), "actor")).say("Book a table")
    title = await chat.complete([*chat.messages, said("Write a short title for this chat.")])
    assert (title, actor.turns[-1].text) == ("Book a table", "Book a table")
    assert await chat.say("Friday") == "Friday"
    assert actor.turns[-1].message["taskId"] == actor.turns[-2].task.task_id
