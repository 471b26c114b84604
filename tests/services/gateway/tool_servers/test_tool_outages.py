"""Tool servers that die, stall or forget a session, and gateways that stop during a call."""

import asyncio
import os

import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.streamable_http import EventMessage, EventStore
from starlette.responses import JSONResponse, Response

from tests.support.tool_server import command
from tests.support.waiting import eventually

both_protocols = pytest.mark.parametrize("older", [False, True])
IN_DOUBT = "may or may not have made its change, and was not sent again"


async def start(lab, **options):
    await lab.start(agents={"mail": await lab.serve("mail", **options)})
    await lab.has_agents(1)


def losing_replies(front, response, times=1):
    """The server runs each of the next calls, and its caller gets this instead."""
    left = [None] * times

    async def lose(scope, receive, send):
        async def unsent(event):
            pass

        await front.inner(scope, receive, unsent)
        await response(scope, receive, send)

    def instead(message, headers):
        if message.get("method") == "tools/call" and left:
            left.pop()
            return lose
        return None

    front.instead = instead


@both_protocols
async def test_a_lost_reply_has_a_read_sent_again_and_never_a_write(lab, older):
    await start(lab, older=older)
    cut_short = Response(b"", media_type="text/event-stream")
    for n, response in enumerate([Response(status_code=502), Response(status_code=404), cut_short]):
        losing_replies(lab.fronts["mail"], response)
        assert (await lab.call("mail.find", words="x")).state == "COMPLETED"
        losing_replies(lab.fronts["mail"], response)
        task = await lab.call("mail.send", to=str(n))
        assert (task.state, IN_DOUBT in task.text) == ("FAILED", True)
    losing_replies(lab.fronts["mail"], Response(status_code=429))
    assert "HTTP 429" in (await lab.call("mail.send", to="3")).text
    assert lab.notes("mail") == ["sent 0", "sent 1", "sent 2", "sent 3"]


@pytest.mark.parametrize("status", [404, 400, 200])
async def test_an_expired_session_is_opened_again(lab, status):
    await start(lab, older=True)
    front, expired = lab.fronts["mail"], set()

    def instead(message, headers):
        error = {"jsonrpc": "2.0", "id": message.get("id"), "error": {"code": -32000}}
        return JSONResponse(error, status) if headers.get("mcp-session-id") in expired else None

    front.instead = instead
    for skill, arguments in ("mail.find", {"words": "x"}), ("mail.send", {"to": "bob"}):
        expired |= {headers.get("mcp-session-id") for _, headers in front.seen} - {None}
        assert (await lab.call(skill, **arguments)).state == "COMPLETED"
    assert (lab.notes("mail"), front.count("initialize")) == (["sent bob"], 3)


@both_protocols
@pytest.mark.slow
async def test_a_dead_server_fails_only_its_own_calls_and_is_reconnected(lab, older):
    agents = {name: await lab.serve(name, older=older) for name in ("mail", "other")}
    await lab.start(agents=agents | {"typo": {"mcp": ["no-such-program"]}})
    await lab.has_agents(2)
    assert "no-such-program cannot be run" in await lab.until("typo", "down")
    writing = asyncio.create_task(lab.call("mail.send_slowly", to="bob"))
    await eventually(lambda: lab.notes("mail"))
    await lab.down("mail")
    assert IN_DOUBT in (await writing).text
    assert "mail is unavailable" in (await lab.call("mail.find", words="x")).text
    assert (await lab.call("other.find", words="x")).state == "COMPLETED"
    await lab.until("mail", "down")
    await lab.restart_gateway()
    assert "mail.find" in (await lab.status("mail"))["skills"]
    await lab.serve("mail", older=not older)  # it comes back as another release
    await lab.until("mail", "up")
    assert (await lab.call("mail.find", words="x")).state == "COMPLETED"
    assert lab.notes("mail").count("sent bob") == 1


@pytest.mark.slow
async def test_an_approved_write_waits_for_a_server_that_it_cannot_have_reached(lab):
    entry = await lab.serve("mail") | {"skills": {"send": {"approval": "owner"}}}
    await lab.start(agents={"mail": entry})
    await lab.has_agents(1)
    asked = await lab.client().send(data={"to": "bob"}, skill="mail.send")
    await lab.down("mail")
    await lab.client().send("yes", task=asked, immediately=True)
    await lab.until("mail", "down")
    await lab.serve("mail")
    assert (await lab.client().ended(asked)).state == "COMPLETED"
    assert lab.notes("mail") == ["sent bob"]


@pytest.mark.slow
async def test_a_slow_call_ends_at_its_deadline_and_is_cancelled(lab):
    slow = {"wait": {"effect": "read", "limits": {"deadline_seconds": 1}}}
    await lab.start(agents={"mail": await lab.serve("mail") | {"skills": slow}})
    await lab.has_agents(1)
    assert "deadline" in (await lab.call("mail.wait")).text
    await eventually(lambda: "cancelled" in lab.notes("mail"))


async def test_after_a_restart_a_read_is_sent_again_and_a_write_is_not(lab):
    lab.lease_seconds = 1
    await start(lab)
    alice = lab.client()
    read = await alice.send(data={}, skill="mail.wait", immediately=True)
    write = await alice.send(data={"to": "bob"}, skill="mail.send_slowly", immediately=True)
    if write.approval:
        await alice.send("yes", task=write, immediately=True)
    await eventually(lambda: len(lab.notes("mail")) == 2)
    await lab.down("gateway")
    (lab.folder / "mail.go").touch()
    await lab.up("gateway")
    assert (await alice.ended(read)).state == "COMPLETED"
    assert IN_DOUBT in (await alice.ended(write)).text
    assert lab.notes("mail").count("sent bob") == 1


@both_protocols
@pytest.mark.slow
async def test_a_question_that_is_open_across_a_restart(lab, older):
    await start(lab, older=older)
    read = await lab.call("mail.pick", about="tax")
    write = await lab.call("mail.file_away", about="tax")
    await lab.restart_gateway()
    read, write = [await lab.client().send("money", task=each) for each in (read, write)]
    if older:  # where the call itself was open
        assert IN_DOUBT in write.text
        read = await lab.client().send("money", task=read)
    assert read.text == "tax in money"
    assert lab.notes("mail") == ([] if older else ["filed tax in money"])


@both_protocols
@pytest.mark.slow
async def test_another_replica_takes_an_answer_or_a_cancellation(lab, postgres, older):
    lab.database = postgres
    await start(lab, older=older)
    await lab.twin("gateway")
    elsewhere = lab.client(at="gateway 2")
    asked = await lab.call("mail.file_away", about="tax")
    assert (await elsewhere.send("money", task=asked)).text == "filed"
    assert lab.notes("mail") == ["filed tax in money"]
    await elsewhere.cancel(await lab.call("mail.pick", about="golf"))
    await eventually(lambda: lab.fronts["mail"].count("notifications/cancelled") == older)
    running = await lab.client().send(data={}, skill="mail.wait", immediately=True)
    await eventually(lambda: "waiting" in lab.notes("mail"))
    await elsewhere.cancel(running)
    await eventually(lambda: "cancelled" in lab.notes("mail"))


@pytest.mark.slow
async def test_a_command_that_ignores_the_end_of_its_input_is_killed(lab):
    run = " ".join(command(lab.folder / "mail.notes"))
    script = f"trap '' TERM; echo $$ > pid; {run}; exec sleep 600"
    await lab.start(agents={"mail": {"mcp": ["sh", "-c", script]}})
    await lab.has_agents(1)
    await lab.down("gateway")
    with pytest.raises(ProcessLookupError):
        os.kill(int((lab.folder / "pid").read_text()), 0)


class Events(EventStore):
    def __init__(self):
        self.kept = []

    async def store_event(self, stream_id, message):
        self.kept.append((stream_id, message))
        return str(len(self.kept) - 1)

    async def replay_events_after(self, last_event_id, send_callback):
        stream, _ = self.kept[last := int(last_event_id)]
        for number, (of, message) in enumerate(self.kept):
            if number > last and of == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


@pytest.mark.slow
async def test_a_stream_that_its_server_closes_is_resumed_and_the_write_not_repeated(lab):
    server = MCPServer("slow", log_level=None)

    @server.tool(structured_output=False)
    async def build(context: Context):
        await context.report_progress(1)
        await context.close_sse_stream()
        return "built"

    options = {"event_store": Events(), "retry_interval": 50, "streamable_http_path": "/mcp/"}
    await lab.start(agents={"slow": await lab.serve("slow", server, older=True, **options)})
    await lab.has_agents(1)
    assert (await lab.call("slow.build")).text == "built"
    front = lab.fronts["slow"]
    assert front.count("tools/call") == 1
    assert any("last-event-id" in headers for _, headers in front.seen)
