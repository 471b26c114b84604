"""A tool server's tools at `/mcp`: what is listed, what passes through, and what a repeat does."""

import asyncio
import json

import pytest
from mcp import Client as McpClient
from mcp import MCPError

from tests.support.mcp_client import (
    NEW,
    OLD,
    Person,
    both_protocols,
    connect,
    run_typescript,
    said,
    task_of,
    tools_of,
)
from tests.support.office import CONTENT, approve, asked, puppet_of, start_office
from tests.support.waiting import eventually
from trunkline_protocols.mcp import open_calls

FOLDER = {"name": "old", "keep_days": 30}


@pytest.fixture
def slow(office):
    mail = office.mail
    for event in mail.began, mail.go_on, mail.cancelled:
        event.clear()
    yield mail
    mail.go_on.set()


async def time_out(client, tool, arguments, once):
    """In the newer protocol a timeout is only a hang-up, which can wait for an event."""
    if client.protocol_version == OLD:
        with pytest.raises(MCPError, match="timed out"):
            await client.call_tool(tool, arguments, read_timeout_seconds=0.2)
        await once()
    else:
        calling = asyncio.create_task(client.call_tool(tool, arguments))
        await once()
        calling.cancel()
        await asyncio.wait([calling])


async def test_each_tool_is_listed_with_its_own_description_and_schemas(office, alice):
    async with connect(alice) as client, McpClient(office.mail.url) as direct:
        ours, theirs = await tools_of(client), await tools_of(direct)
    for name, tool in theirs.items():
        listed = ours[f"mail_{name}"]
        assert (listed.description, listed.input_schema) == (tool.description, tool.input_schema)
        assert listed.output_schema == tool.output_schema
    assert ours["mail_find"].annotations.read_only_hint
    assert not ours["mail_send"].annotations.read_only_hint


@both_protocols
@pytest.mark.parametrize("fail", [False, True])
async def test_a_result_is_the_servers_own(alice, protocol, fail):
    async with connect(alice, protocol) as client:
        result = await client.call_tool("mail_chart", {"fail": fail})
    given = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    assert (given["content"], given["structuredContent"]) == (CONTENT, {"n": 2**60})
    assert (result.is_error, result.meta["mail/page"]) == (fail, 1)


@both_protocols
async def test_progress_and_a_cancel_pass_through(alice, slow, subject, protocol):
    reported = asyncio.Queue()

    async def progress(*said):
        reported.put_nowait(said)

    async with connect(alice, protocol) as client:
        call = client.call_tool("mail_sync", {"subject": subject}, progress_callback=progress)
        calling = asyncio.create_task(call)
        assert await reported.get() == (3, 8, "syncing")
        calling.cancel()
        await eventually(slow.cancelled.is_set)


@both_protocols
async def test_the_servers_own_form_passes_through(alice, protocol):
    person = Person(FOLDER, "decline")
    async with connect(alice, protocol, person) as client:
        assert said(await client.call_tool("mail_archive", {})) == "old for 30"
        assert (await client.call_tool("mail_archive", {})).is_error
    assert person.shown == ["Which folder?"] * 2


async def test_a_client_without_forms_answers_the_server_by_a_tool(alice):
    async with connect(alice) as client:
        waiting = await client.call_tool("mail_archive", {})
        assert "Which folder?" in said(waiting)
        answer = {"task": task_of(waiting)["id"], "answer": json.dumps(FOLDER)}
        assert said(await client.call_tool("gateway_answer", answer)) == "old for 30"


@pytest.mark.slow
async def test_the_servers_question_reaches_the_user_of_a_stock_agent(alice):
    root = await alice.send(data={"tool": "mail_archive", "arguments": {}}, skill="helper.run")
    assert "Which folder?" in root.text
    await alice.send(data=FOLDER, task=root)
    assert "my tool said: old for 30" in str((await alice.ended(root)).json)


@both_protocols
async def test_a_repeat_after_a_timeout_gets_the_one_writes_result(
    office, alice, subject, protocol
):
    root, agent = await puppet_of(office, alice)
    mail = {"to": ["x@else.test"], "subject": subject}
    async with connect(agent, protocol) as client:
        for _ in range(2):
            await time_out(client, "mail_send", mail, lambda: asked(alice, root))
        await approve(alice, root)
        await eventually(lambda: office.mail.sent(subject))
        assert said(await client.call_tool("mail_send", mail)) == f"sent {subject}"
    assert office.mail.sent(subject) == [mail]
    trace = (await alice.api("GET", f"/api/tasks/{root.id}/trace")).text
    assert trace.count('"skill":"mail.send"') == 1
    await alice.cancel(root)


@pytest.mark.slow
@both_protocols
async def test_a_write_outlasts_an_agent_that_gave_up_on_it(office, alice, subject, protocol):
    office.gave_up.clear()
    mail = {"to": ["x@else.test"], "subject": subject}
    call = {"tool": "mail_send", "arguments": mail, "protocol": protocol, "seconds": 3}
    root = await alice.send(data=call, skill="helper.run")
    await office.gave_up.wait()
    await approve(alice, root)
    assert f"mail.send completed.\nsent {subject}" in (await alice.ended(root)).text
    assert office.mail.sent(subject) == [mail]


@both_protocols
async def test_an_agent_is_told_how_to_wait_longer(office, alice, subject, protocol, monkeypatch):
    root, agent = await puppet_of(office, alice)
    async with connect(agent, protocol) as client:
        with monkeypatch.context() as patch:
            patch.setattr(open_calls, "_PYTHON_WAIT_SECONDS", 0.2)
            waiting = await client.call_tool(
                "mail_send", {"to": ["x@else.test"], "subject": subject}
            )
        assert "call gateway_task" in said(waiting)
        look = {"task": task_of(waiting)["id"], "wait_seconds": 50}
        result, _ = await asyncio.gather(
            client.call_tool("gateway_task", look), approve(alice, root)
        )
    assert result.structured_content == {"result": f"sent {subject}"}
    await alice.cancel(root)


@both_protocols
async def test_a_waived_write_that_timed_out_is_not_sent_again(alice, slow, subject, protocol):
    async with connect(alice, protocol) as client:
        await time_out(client, "mail_sync", {"subject": subject}, slow.began.wait)
        repeat = asyncio.create_task(client.call_tool("mail_sync", {"subject": subject}))
        await (slow.began if protocol == OLD else slow.cancelled).wait()
        slow.go_on.set()
        assert ("synced" if protocol == OLD else "may have made") in said(await repeat)
    assert len(slow.sent(subject)) == 1


@pytest.mark.slow
async def test_a_client_can_close_as_soon_as_it_has_timed_out(office, alice, subject):
    root, agent = await puppet_of(office, alice)
    for _ in range(10):
        async with connect(agent, OLD) as client:
            with pytest.raises(MCPError, match="timed out"):
                await client.call_tool(
                    "mail_send", {"to": ["x@else.test"], "subject": subject}, 0.3
                )
    await alice.cancel(root)


@pytest.mark.slow
async def test_a_repeat_joins_its_write_at_another_replica(each_lab, location, subject):
    office = await start_office(each_lab, entry={"via": ["puppet"]})
    alice, mail = office.client("alice", "employee"), {"to": ["x@else.test"], "subject": subject}
    root, agent = await puppet_of(office, alice)
    async with connect(agent) as client:
        await time_out(client, "mail_send", mail, lambda: asked(alice, root))
    if location.url:  # SQLite has one replica
        agent.url = (await office.twin("gateway")).url
    async with connect(agent) as client:
        result, _ = await asyncio.gather(client.call_tool("mail_send", mail), approve(alice, root))
    assert (said(result), office.mail.sent(subject)) == (f"sent {subject}", [mail])


async def test_the_same_waived_write_can_be_made_twice_on_purpose(office, alice, subject):
    mail = {"to": ["bob@corp.test"], "subject": subject}
    async with connect(alice) as client:
        await asyncio.gather(*(client.call_tool("mail_send", mail) for _ in range(2)))
        await client.call_tool("mail_send", mail)
    assert len(office.mail.sent(subject)) == 3


@pytest.mark.slow
@pytest.mark.parametrize("protocol", [OLD, NEW])
async def test_the_typescript_client_gets_it_all(office, alice, slow, subject, protocol):
    seen = await run_typescript("tool_server.mjs", alice, protocol, subject)
    assert seen["chart"]["content"] == CONTENT
    assert seen["failed"]["isError"]
    assert seen["sent"]["structuredContent"] == {"result": f"sent {subject}"}
    assert seen["archived"]["content"][0]["text"] == "old for 30"
    assert seen["progress"] == {"progress": 3, "total": 8, "message": "syncing"}
    await eventually(slow.cancelled.is_set)


@pytest.mark.slow
@both_protocols
async def test_a_typescript_agent_waits_out_a_slow_person(
    office, alice, subject, protocol, monkeypatch
):
    monkeypatch.setattr(open_calls, "WAIT_SECONDS", 0.2)
    root, agent = await puppet_of(office, alice)
    mail = json.dumps({"to": ["x@else.test"], "subject": subject})
    calling = asyncio.create_task(run_typescript("call.mjs", agent, protocol, "mail_send", mail))
    await asked(alice, root)
    await asyncio.sleep(0.5)  # longer than a call may now wait
    await approve(alice, root)
    seen = await calling
    assert (seen["shown"], seen["result"]["content"][0]["text"]) == ([], f"sent {subject}")
    assert len(office.mail.sent(subject)) == 1
    await alice.cancel(root)
