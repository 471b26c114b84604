"""`trunkline_caller`, with real clients and a real gateway."""

import asyncio
import subprocess
import sys

import anthropic
import httpx
import httpx2
import jwt
import openai
import pytest
from mcp import Client
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount

from tests.support.bare import Bare
from tests.support.lab import served
from tests.support.processes import ROOT
from tests.support.providers import Provider, Says
from trunkline_caller import Fleet, NoParent, current_parent, serving

SECRET = "secret-of-helpdesk"


async def shows_headers(scope, receive, send):
    await JSONResponse({k.decode(): v.decode() for k, v in scope["headers"]})(scope, receive, send)


def test_it_needs_only_the_standard_library():
    program = "from trunkline_caller import Fleet; print(Fleet('http://g/', 'a', 's').mcp_url)"
    command = [sys.executable, "-S", "-c", program]
    assert subprocess.check_output(command, cwd=ROOT / "protocols", text=True) == "http://g/mcp\n"


@pytest.mark.parametrize(
    ("given", "why"),
    [
        (("", "a", "s"), "set TRUNKLINE_GATEWAY"),
        (("http://g", "a", ""), "set TRUNKLINE_SECRET"),
        (("gateway:8000", "a", "s"), "must begin with http"),
        (("http://g", "a", "hush\n"), "no line break"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, given, why):
    for name in "GATEWAY", "SECRET":
        monkeypatch.delenv(f"TRUNKLINE_{name}", raising=False)
    with pytest.raises(ValueError, match=why) as raised:
        Fleet(*given)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_only_the_gateways_origin_is_sent_the_headers(library):
    async with served(shows_headers) as gateway, served(shows_headers) as other:
        fleet = Fleet(gateway.url, "helpdesk", SECRET)
        async with library.AsyncClient(auth=fleet.auth, trust_env=False) as http:
            with serving("handle"):
                ours, theirs = [(await http.get(each.url)).json() for each in (gateway, other)]
            with pytest.raises(NoParent):
                await http.get(gateway.url)
    assert ours["authorization"] == f"Bearer helpdesk:{SECRET}"
    assert ours["trunkline-parent"] == "handle"
    assert not {"authorization", "trunkline-parent"} & theirs.keys()


def chat(client):
    api = client.chat.completions if hasattr(client, "chat") else client.messages
    return api.create(model="m", max_tokens=9, messages=[{"role": "user", "content": "hi"}])


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
async def test_a_shared_model_client_sends_each_requests_own_handle(sdk):
    async def ask(handle):
        with serving(handle):
            await chat(client)

    wire = Provider(Says("ok"))
    async with (
        served(Starlette(routes=[Mount("/models", wire.app)])) as gateway,
        getattr(Fleet(gateway.url, "helpdesk", SECRET), sdk)(max_retries=0) as client,
    ):
        await asyncio.gather(ask("alices"), ask("bobs"))
        with pytest.raises((NoParent, anthropic.APIConnectionError)) as raised:
            await ask(None)
    assert isinstance(raised.value.__cause__ or raised.value, NoParent)
    assert sorted(each["trunkline-parent"] for each in wire.headers) == ["alices", "bobs"]
    assert {each["authorization"] for each in wire.headers} == {f"Bearer helpdesk:{SECRET}"}


@pytest.mark.parametrize(
    ("sdk", "make"), [(openai, openai.OpenAI), (anthropic, anthropic.Anthropic)]
)
async def test_a_synchronous_model_client_takes_the_same_auth(sdk, make):
    wire = Provider(Says("ok"))
    async with served(Starlette(routes=[Mount("/models", wire.app)])) as gateway:
        fleet = Fleet(gateway.url, "helpdesk", SECRET)
        url = fleet.openai_url if sdk is openai else fleet.anthropic_url
        http = sdk.DefaultHttpxClient(auth=fleet.auth)
        with make(base_url=url, api_key=fleet.key, http_client=http) as client, serving("alices"):
            await asyncio.to_thread(chat, client)
    assert wire.headers[0]["trunkline-parent"] == "alices"


def test_a_session_that_cannot_tell_its_callers_apart_is_refused():
    fleet = Fleet("http://gateway/fleet", "helpdesk", SECRET)
    with serving("handle"), pytest.raises(NoParent, match="a session for each request"):
        fleet.auth(httpx.Request("POST", f"{fleet.mcp_url}/"))


async def test_a_request_without_a_handle_does_not_get_an_earlier_one():
    async def shows_parent(scope, receive, send):
        await JSONResponse([current_parent()])(scope, receive, send)

    with serving("from before the server started"):
        async with (
            served(Fleet("http://g", "a", "s").middleware(shows_parent)) as agent,
            httpx.AsyncClient(base_url=agent.url, trust_env=False) as http,
        ):
            assert (await http.get("/", headers={"Trunkline-Parent": "one"})).json() == ["one"]
            assert (await http.get("/")).json() == [None]


async def start(lab, behave):
    """`helpdesk` behaves so, and `orders` says whom it is called for."""
    fleet = Fleet(lab.url, "helpdesk", SECRET)

    async def whose(turn):
        await turn.answer(turn.headers["authorization"].removeprefix("Bearer "))

    await lab.start(Bare("helpdesk", behave, wrap=fleet.middleware), Bare("orders", whose))
    return fleet


def user_in(token):
    return jwt.decode(token, options={"verify_signature": False})["sub"]


async def test_one_mcp_session_calls_for_each_of_its_users(lab):
    """Alice's request opens the session, and is still being served when Bob's uses it."""
    session, done = asyncio.Future(), asyncio.Event()

    async def call():
        result = await (await session).call_tool("orders_run", {"text": "mine"})
        return result.content[0].text

    async def behave(turn):
        if turn.text == "bob":
            await turn.answer(await call())
            return
        async with Client(fleet.mcp_url, auth=fleet.auth) as client:
            session.set_result(client)
            await done.wait()
            said = await call()
        await turn.answer(said)

    fleet = await start(lab, behave)
    alices = await lab.client("alice", door="helpdesk").send("alice", immediately=True)
    bobs = await lab.client("bob", door="helpdesk").send("bob")
    done.set()
    assert user_in(bobs.text) == "bob"
    assert user_in((await lab.client("alice").ended(alices)).text) == "alice"


async def test_a_worker_that_outlives_the_request_which_started_it_is_refused(lab):
    later, workers = asyncio.Event(), []

    async def work():
        await later.wait()
        async with httpx.AsyncClient(auth=fleet.auth, trust_env=False) as http:
            return await http.get(f"{fleet.url}/agents")

    async def behave(turn):
        workers.append(asyncio.create_task(work()))
        await turn.answer("started")

    fleet = await start(lab, behave)
    await lab.client("alice", door="helpdesk").send("start")
    later.set()
    refused = await workers[0]
    assert refused.status_code == 403 and "has ended" in refused.text
