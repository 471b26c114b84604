"""At `/mcp` a sign-in link is a URL elicitation, or else text, and the call then goes on."""

import asyncio
from types import SimpleNamespace

import pytest
from mcp.types import ElicitResult

from tests.support import mcp_client
from tests.support.bare import Bare
from tests.support.mcp_client import Person, both_protocols, run_typescript, said, task_of
from tests.support.office import asked, use_a_tool
from tests.support.signing_in import Browser
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


async def consent(lab, text):
    shown = SimpleNamespace(state="AUTH_REQUIRED", text=text)
    (await Browser(lab, "alice").consent(shown)).raise_for_status()


@both_protocols
@pytest.mark.parametrize("consents_first", [True, False])
async def test_a_client_opens_the_link_and_gets_the_result(
    lab, start, notes, protocol, consents_first
):
    await start()
    opening = []

    async def person(context, request):
        if request.mode == "form":
            return ElicitResult(action="accept", content={"approve": True})
        opening.append(asyncio.create_task(consent(lab, request.url)))
        if consents_first:
            await opening[0]
        return ElicitResult(action="accept")

    async with mcp_client.connect(lab.client(), protocol, person) as client:
        assert said(await client.call_tool("notes_add", {"text": "milk"})) == "added milk"
    assert (len(opening), notes.added) == (1, [("alice", "milk")])
    await opening[0]


@both_protocols
async def test_a_link_that_is_declined_ends_the_task(lab, start, protocol):
    await start()
    async with mcp_client.connect(lab.client(), protocol, Person("decline")) as client:
        assert task_of(await client.call_tool("notes_whoami", {}))["state"] == "CANCELED"


@both_protocols
async def test_a_client_without_elicitation_is_given_the_link_as_text(lab, start, protocol):
    await start()
    async with mcp_client.connect(lab.client(), protocol) as client:
        waiting = await client.call_tool("notes_whoami", {})
        assert task_of(waiting)["state"] == "AUTH_REQUIRED"
        look = client.call_tool(
            "gateway_task", {"task": task_of(waiting)["id"], "wait_seconds": 50}
        )
        result, _ = await asyncio.gather(look, consent(lab, said(waiting)))
    assert said(result) == "alice"


@both_protocols
async def test_a_stock_agents_call_waits_while_its_user_signs_in(lab, start, protocol):
    await start(Bare("helper", use_a_tool))
    alice, call = lab.client(), {"tool": "notes_whoami", "arguments": {}, "protocol": protocol}
    root = await asked(alice, await alice.send(data=call, skill="helper.run"))
    await consent(lab, root.text)
    assert "my tool said: alice" in str((await alice.ended(root)).json)


@both_protocols
async def test_the_typescript_client_is_shown_the_link(lab, start, protocol):
    await start()
    shown = lab.folder / "link"
    calling = run_typescript("sign_in.mjs", lab.client(), protocol, "notes_whoami", shown)

    async def open_it():
        await consent(lab, await eventually(lambda: shown.exists() and shown.read_text()))

    result, _ = await asyncio.gather(calling, open_it())
    assert result["content"] == [{"type": "text", "text": "alice"}]
