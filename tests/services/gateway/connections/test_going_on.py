"""After the user has consented, a task goes on by itself, wherever in a tree the call was."""

import asyncio
import os
import re

import pytest
from mcp.types import ElicitResult

from tests.support.bare import Bare
from tests.support.chat import Chat
from tests.support.guardrail import CARD, MASK, Guardrail
from tests.support.mcp_client import NEW, OLD, said
from tests.support.mcp_client import connect as mcp_client
from tests.support.processes import TRUNKLINE, environment
from tests.support.signing_in import Browser, link_in
from tests.support.waiting import eventually
from trunkline import Agent, Branch, Call, Effect


def kit(name, target):
    agent = Agent(name, "Asks on")

    @agent.skill(effect="read")
    async def run(call: Call) -> str:
        """Ask on."""
        return f"{name}: {(await call.delegate(target, {})).text}"

    return agent


def stock(name, target, how="waits"):
    """It has no code for a sign-in. It waits for its call, or ends its turn with what it got."""

    async def behave(turn):
        gateway = await turn.gateway()
        if turn.text:
            return await turn.answer(f"{name}: {turn.text}")
        called = await gateway.send(skill=target)
        if how == "waits":
            called = await gateway.ended(called)
        if how == "asks" and called.state == "AUTH_REQUIRED":
            return await turn.ask(called.text)
        return await turn.answer(f"{name}: {called.text}")

    return Bare(name, behave)


TREES = {
    "kit above kit": lambda: [kit("top", "mid.run"), kit("mid", "notes.whoami")],
    "kit above stock": lambda: [kit("top", "mid.run"), stock("mid", "notes.whoami")],
    "stock above kit": lambda: [stock("top", "mid.run"), kit("mid", "notes.whoami")],
    "stock that returns": lambda: [stock("top", "notes.whoami", "returns")],
    "stock that asks": lambda: [stock("top", "notes.whoami", "asks")],
}


@pytest.mark.parametrize(
    "tree",
    [
        each if each == "kit above stock" else pytest.param(each, marks=pytest.mark.slow)
        for each in TREES
    ],
)
async def test_a_call_beneath_other_agents_goes_on_or_ends(lab, start, provider, tree):
    members = TREES[tree]()
    bare = [each for each in members if isinstance(each, Bare)]
    reads = {each.name: {"skills": {"run": {"effect": "read"}}} for each in bare}
    await start(*members, agents=reads)
    for user, allow in ("alice", True), ("bob", False):
        client = lab.client(user)
        asked = await client.send(skill="top.run")
        await Browser(lab, user).consent(asked, allow=allow)
        ended = await client.ended(asked)
        assert (user if allow else "did not allow access to notes") in ended.text
    token = (await provider.latest("alice"))["access_token"].encode()
    assert not any(token in each.received for each in bare)


@pytest.mark.parametrize("skill", ["notes.add", pytest.param("clerk.file", marks=pytest.mark.slow)])
async def test_an_approved_write_is_made_once_with_no_second_approval(lab, start, notes, skill):
    clerk = Agent("clerk", "Files notes")

    @clerk.skill(effect="write")
    async def file(call: Call) -> str:
        """File a note."""
        return (await call.delegate("notes.add", {"text": "milk"})).text

    await start(*[clerk] * (skill == "clerk.file"))
    alice = lab.client()
    held = await alice.send(data={"text": "milk"} if skill == "notes.add" else {}, skill=skill)
    assert held.approval
    asked = await alice.send("yes", task=held)
    assert link_in(await alice.send("done", {"text": "eggs"}, task=asked)) == link_in(asked)
    await lab.restart()
    assert notes.added == []
    (await Browser(lab, "alice").consent(asked)).raise_for_status()
    assert (await alice.ended(asked)).text == "added milk"
    assert notes.added == [("alice", "milk")]


@pytest.mark.slow
async def test_an_effect_of_a_grant_waits_for_the_sign_in(lab, start, notes):
    clerk = Agent("clerk", "Files notes")

    @clerk.skill(effect="write")
    async def file(call: Call) -> str:
        """File a note."""
        effect = Effect(skill="notes.add", input={"text": "milk"})
        grant = await call.require_approval("File it?", effects=[effect])
        return (await call.delegate(effect.skill, effect.input, grant=grant)).text

    await start(clerk)
    for user, allow in ("bob", False), ("alice", True):
        client = lab.client(user)
        asked = await client.send("yes", task=await client.send(skill="clerk.file"))
        await Browser(lab, user).consent(asked, allow=allow)
        assert ((await client.ended(asked)).state == "COMPLETED") == allow
    assert notes.added == [("alice", "milk")]


@pytest.mark.slow
async def test_an_agent_that_pauses_only_after_the_consent_is_not_left_waiting(lab, start):
    """The user has followed another task's link."""
    consented = asyncio.Event()
    slow = Agent("slow", "Asks two at once")

    @slow.skill(effect="read")
    async def run(call: Call) -> str:
        """Ask two at once."""
        both = await call.fan_out(
            {"who": Branch("notes.whoami", {}), "wait": Branch("wait.run", {})}
        )
        return both.results["who"].text

    async def wait(turn):
        await consented.wait()
        await turn.answer("done")

    await start(slow, Bare("wait", wait), agents={"wait": {"skills": {"run": {"effect": "read"}}}})
    alice = lab.client()
    task = await alice.send(skill="slow.run", immediately=True)

    async def waiting():
        return (await alice.api("GET", "/api/connections")).json()

    await eventually(waiting)
    await Browser(lab, "alice").consent(await alice.send(skill="notes.whoami"))
    consented.set()
    assert (await alice.ended(task)).text == "alice"


@pytest.mark.slow
@pytest.mark.parametrize("typed", [True, False])
async def test_the_terminal_shows_the_link_and_then_the_result(lab, start, typed):
    await start()
    arguments = ("ask", "--to", "notes.whoami", "--as", "alice", *["--wait"] * (not typed))
    keyboard, terminal = os.openpty()
    asking = await asyncio.create_subprocess_exec(
        *(*TRUNKLINE, *arguments, "--gateway", lab.url, "--data", lab.folder),
        env=environment(),
        stdin=terminal if typed else -3,
        stdout=-1,
        stderr=-2,
    )
    while not (link := re.search(r"http\S+", line := (await asking.stdout.readline()).decode())):
        assert line
    await Browser(lab, "alice").follow(link[0])
    assert b"alice" in (await asking.stdout.read()).splitlines()
    assert await asking.wait() == 0
    for end in keyboard, terminal:
        os.close(end)


@pytest.mark.parametrize("protocol", [NEW, pytest.param(OLD, marks=pytest.mark.slow)])
async def test_an_mcp_client_is_given_the_link_as_a_url_elicitation(lab, start, protocol):
    async def person(context, asked):
        assert asked.mode == "url"
        (await Browser(lab, "alice").follow(asked.url)).raise_for_status()
        return ElicitResult(action="accept")

    await start()
    async with mcp_client(lab.client(), protocol, person) as client:
        assert said(await client.call_tool("notes_whoami", {})) == "alice"


@pytest.mark.slow
async def test_a_chat_user_signs_in_for_a_stock_agents_call_at_mcp(lab, start):
    async def behave(turn):
        async with mcp_client(await turn.gateway()) as client:
            await turn.answer(f"you are {said(await client.call_tool('notes_whoami', {}))}")

    await start(Bare("top", behave))
    chat = Chat(alice := lab.client(), "top")
    link = re.search(r"http\S+", await chat.say("who am I?"))[0]
    (await Browser(lab, "alice").follow(link)).raise_for_status()
    await alice.ended((await alice.list()).tasks[0].id)
    assert "you are alice" in await chat.say("done")


@pytest.mark.slow
async def test_what_is_sent_after_a_sign_in_is_what_a_guardrail_left(lab, start, notes):
    async with Guardrail() as guardrail:
        await start(guardrails=[{"url": guardrail.url}])
        alice = lab.client()
        asked = await alice.send(
            "yes", task=await alice.send(data={"text": CARD}, skill="notes.add")
        )
        (await Browser(lab, "alice").consent(asked)).raise_for_status()
        assert (await alice.ended(asked)).state == "COMPLETED"
    assert notes.added == [("alice", MASK)]
