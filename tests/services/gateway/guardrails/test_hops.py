"""The fleet's guardrails, on all that passes between a caller and an agent without the kit."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
from a2a import types
from a2a.utils.errors import A2AError
from starlette.responses import JSONResponse, Response

from tests.support import raw
from tests.support.bare import Bare, parts
from tests.support.chat import Chat
from tests.support.client import INTERFACES
from tests.support.guardrail import CARD, FORBIDDEN, MASK, REASON, Guardrail
from tests.support.lab import Lab
from tests.support.mcp_client import connect
from tests.support.processes import free_port

PACKET = {"goal": f"a refund to {CARD}", "facts": {"card": CARD}, "ask": "please"}


async def obeys(turn):
    """It says what a test has told it to, and else what it was sent."""
    await (turn.agent.script or (lambda turn: turn.answer(turn.text, turn.data)))(turn)


@pytest.fixture(scope="module")
async def _fleet(tmp_path_factory, one_loop):
    lab, reads = Lab(tmp_path_factory.mktemp("guarded")), {"skills": {"run": {"effect": "read"}}}
    handoffs = [{"to": "heir.run", "when": "money"}, {"to": "queue:staff", "when": "stuck"}]
    async with Guardrail() as lab.guardrail:
        await lab.start(
            *(Bare("desk", obeys), Bare("heir"), Bare("writer", obeys), raw.Raw("raw")),
            agents={"desk": reads | {"handoffs": handoffs}, "heir": reads, "raw": reads},
            guardrails=[{"url": lab.guardrail.url, "name": "cards", "key": "guard-key"}],
            queues={"staff": {"role": "staff"}},
            memory={"notes": {"owner": "desk"}},
            grpc={"listen": f"127.0.0.1:{free_port()}"},
        )
        yield lab
        await lab.down()


@pytest.fixture
def fleet(_fleet, debug_log):
    """After each test, nothing that was masked or blocked is stored, logged or sent to an agent."""
    lab, guardrail = _fleet, _fleet.guardrail
    guardrail.instead, guardrail.numbered, guardrail.heard = None, False, []
    lab.agents["desk"].script = lab.agents["writer"].script = None
    yield lab
    ours = [r for r in debug_log.get_records("call") if r.name.startswith("trunkline")]
    logged = "".join(record.getMessage() for record in ours).encode()
    everything = lab.stored("gateway") + logged + b"".join(a.received for a in lab.agents.values())
    for value in CARD, CARD.replace("-", ""), FORBIDDEN:
        assert value.encode() not in everything


async def verdicts(user, task):
    trace = (await user.api("GET", f"/api/tasks/{task.id}/trace")).json()
    return [[(v["inputType"], v["outcome"]) for v in hop["guardrails"]] for hop in trace["hops"]]


async def test_a_request_is_masked_by_every_binding(fleet):
    for interface in INTERFACES:
        task = await fleet.client().over(*interface).send(f"pay {CARD}", skill="desk.run")
        assert (task.state, task.text) == ("COMPLETED", f"pay {MASK}")
    assert await verdicts(fleet.client(), task) == [[("request", "masked"), ("response", "passed")]]
    asked = fleet.guardrail.heard[0]
    assert (asked["input_type"], asked["texts"]) == ("request", [f"pay {CARD}"])
    assert asked["request_data"] == {"user_api_key_user_id": "alice"}
    assert fleet.guardrail.headers["x-api-key"] == "guard-key"


async def test_no_part_of_a_message_carries_a_value_round_it(fleet):
    data = {"deep": [{"card": CARD}], CARD: "by key", "number": 4111111111111111, "amount": 3.5}
    files = [
        {"raw": f"card,{CARD}".encode(), "filename": f"{CARD}.csv"},
        {"raw": CARD.encode("utf-16"), "media_type": "text/plain"},
        {"raw": b'["\\u0034%b"]' % CARD[1:].encode(), "media_type": "application/json"},
        {"raw": b"\x89PNG\xff", "metadata": {"note": CARD}},
    ]
    metadata = {"note": CARD, "contract": {"goal": CARD}}
    await fleet.client().send("hi", data, skill="desk.run", files=files, metadata=metadata)
    turn = fleet.agents["desk"].turns[-1]
    assert turn.data == {"deep": [{"card": MASK}], MASK: "by key", "number": MASK, "amount": 3.5}
    assert turn.metadata == {"note": MASK, "contract": {"goal": MASK}, "skillId": "run"}
    sent = (await fleet.client().list(pageSize=1)).tasks[0].history[0].parts[2:]
    masked = [f"card,{MASK}".encode(), MASK.encode("utf-16"), f'["{MASK}"]'.encode()]
    assert [part.raw for part in sent] == [*masked, b"\x89PNG\xff"]


async def test_a_blocked_request_ends_rejected_and_is_audited(fleet):
    before, user = len(fleet.agents["desk"].turns), fleet.client()
    for skill in "desk.run", None, f"{FORBIDDEN} {CARD}":
        task = await user.send(f"{FORBIDDEN} {CARD}", {"also": FORBIDDEN}, skill=skill)
        assert task.state == "REJECTED"
        assert REASON in task.text
        assert await verdicts(user, task) == [[("request", "blocked")]]
        (entry,) = await fleet.audit(task=task.id)
        assert (entry["allowed"], entry["rule"]) == (False, "guardrail.cards")
    assert len(fleet.agents["desk"].turns) == before


async def test_a_question_and_its_answer_are_masked(fleet):
    desk = fleet.agents["desk"]
    desk.script = lambda turn: turn.ask(f"Is it {CARD}?", {"choices": [CARD]})
    task = await fleet.client().send("refund", skill="desk.run")
    assert (task.text, task.data) == (f"Is it {MASK}?", {"choices": [MASK]})
    desk.script = None
    assert (await fleet.client().send(f"yes, {CARD}", task=task)).text == f"yes, {MASK}"


async def test_a_blocked_answer_ends_its_task_and_stops_the_agent(fleet):
    (desk := fleet.agents["desk"]).script = lambda turn: turn.ask("Which?")
    desk.cancelled.clear()
    task = await fleet.client().send("refund", skill="desk.run")
    for _ in range(2):
        ended = await fleet.client().send(FORBIDDEN, task=task, id="blocked-answer")
        assert (ended.id, ended.state, REASON in ended.text) == (task.id, "REJECTED", True)
    await desk.cancelled.wait()
    refused = [each["action"] for each in await fleet.audit(task=task.id, allowed=False)]
    assert refused == ["answer"]


async def test_a_repeat_is_known_however_it_is_masked(fleet):
    fleet.guardrail.numbered, user, desk = True, fleet.client(), fleet.agents["desk"]
    before = len(desk.turns)
    sends = [user.send(CARD, skill="desk.run", id="once") for _ in range(3)]
    assert len({task.id for task in await asyncio.gather(*sends)}) == 1
    await fleet.guardrail.server.stop()
    try:
        assert (await user.send(CARD, skill="desk.run", id="once")).state == "COMPLETED"
    finally:
        await fleet.guardrail.__aenter__()
    assert len(desk.turns) == before + 1
    with pytest.raises(A2AError, match="was used for another message"):
        await user.send(f"not {CARD}", skill="desk.run", id="once")


PIECES = ["It is 41", "11-1111-1", "111-11", "11."]
STREAMS = {
    "chunks": [raw.chunk(piece, append=bool(n)) for n, piece in enumerate(PIECES)],
    "artifacts": [raw.chunk(piece, name=f"a{n}") for n, piece in enumerate(PIECES)],
    "parts": [raw.chunk([{"text": piece} for piece in PIECES])],
    "progress": [*(raw.update("WORKING", piece) for piece in PIECES), raw.chunk("Paid.")],
    "restated": [raw.update("WORKING", "".join(PIECES[:n])) for n in range(1, 5)],
    "messages": [
        {"message": {"messageId": f"m{n}", "role": "ROLE_AGENT", "parts": [{"text": piece}]}}
        for n, piece in enumerate(PIECES)
    ],
}


@pytest.mark.parametrize("way", STREAMS)
async def test_a_value_is_found_across_the_pieces_of_a_stream(fleet, way):
    fleet.agents["raw"].sends(raw.task(), *STREAMS[way], raw.update("COMPLETED"))
    events = [each async for each in fleet.client().stream("go", skill="raw.run")]
    assert events[-1]["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"
    assert f"It is {MASK}." in json.dumps(events)
    assert "11-1111" not in json.dumps(events)


async def test_nothing_of_a_stream_is_shown_that_proves_to_be_blocked(fleet):
    pieces = ["Harmless so far. ", FORBIDDEN[:4], FORBIDDEN[4:]]
    chunks = [raw.chunk(piece, append=bool(n)) for n, piece in enumerate(pieces)]
    fleet.agents["raw"].sends(raw.task(), *chunks, raw.update("COMPLETED"))
    events = [each async for each in fleet.client().stream("go", skill="raw.run")]
    assert "Harmless" not in json.dumps(events)
    task = await fleet.client().get(events[0]["task"]["id"])
    assert (task.state, REASON in task.text, list(task.task.artifacts)) == ("REJECTED", True, [])
    (entry,) = await fleet.audit(task=task.id, allowed=False)
    assert (entry["action"], entry["rule"]) == ("result", "guardrail.cards")


async def test_all_that_comes_with_a_result_or_an_error_is_masked(fleet):
    async def everywhere(turn):
        state = types.TaskState.TASK_STATE_WORKING
        await turn.task.update_status(state, metadata={"seen": CARD})
        file = types.Part(raw=CARD.encode(), filename=CARD)
        doubts = {"provenance": {"uncertainty": [CARD]}, "error": f"no {CARD}"}
        await turn.task.add_artifact([*parts(CARD, [CARD]), file], name=CARD, metadata=doubts)
        await turn.finish(f"Done with {CARD}")

    fleet.agents["desk"].script = everywhere
    task = await fleet.client().send("go", skill="desk.run")
    assert (task.text, task.data, task.provenance["uncertainty"]) == (MASK, [MASK], [MASK])
    assert task.json["metadata"]["seen"] == MASK
    fleet.agents["raw"].reply = lambda method: raw.error(-32602, f"no such card as {CARD}")
    assert MASK in (await fleet.client().send("go", skill="raw.run")).text


async def test_a_write_whose_result_is_blocked_is_not_said_to_be_undone(fleet):
    fleet.agents["writer"].script = lambda turn: turn.answer(FORBIDDEN)
    task = await fleet.client().send("go", skill="writer.run")
    assert task.state == "REJECTED"
    assert f"{REASON}. writer had finished, and any change that it made stands." in task.text


async def test_a_handoff_and_what_staff_reply_are_masked(fleet):
    def offering(to, when):
        offer = {"handoff": {"to": to, "when": when, "packet": PACKET}}
        return lambda turn: turn.finish("over", offer)

    fleet.agents["desk"].script = offering("heir.run", "money")
    task = await fleet.client().send("refund", skill="desk.run")
    assert f"Confirmed: card is {MASK}" in task.text

    fleet.agents["desk"].script = offering("queue:staff", "stuck")
    task, staff = (
        await fleet.client().send("refund", skill="desk.run"),
        fleet.client("sam", "staff"),
    )
    refused = await staff.api("POST", f"/api/queues/{task.id}", json={"text": FORBIDDEN})
    assert (refused.status_code, REASON in refused.text) == (422, True)
    await staff.api("POST", f"/api/queues/{task.id}", json={"text": CARD, "close": True})
    assert (await fleet.client().get(task)).text == MASK


async def test_memory_and_reported_steps_are_masked(fleet):
    async def notes(turn):
        gateway, statuses = await turn.gateway(), []
        for key, value in ("card", CARD), (CARD, "in the key"), ("word", FORBIDDEN):
            note = {"value": [value], "kind": "fact", "source": value}
            place = {"namespace": "notes", "key": key}
            statuses.append(await gateway.api("PUT", "/api/memory", params=place, json=note))
            step = {"id": value[:2], "name": f"read {value}", "kind": "tool", "status": "ok"}
            step |= {"started_ns": len(statuses), "ended_ns": 9}
            step["content"] = json.dumps({"output": value})
            await gateway.api("POST", "/api/steps", json={"steps": [step]})
        await turn.answer(str([each.status_code for each in statuses]))

    fleet.agents["desk"].script = notes
    task = await fleet.client().send("go", skill="desk.run")
    assert task.text == "[200, 422, 422]"
    (entry,) = (await fleet.client().api("GET", "/api/memory")).json()
    assert (entry["value"], entry["source"]) == ([MASK], MASK)
    path = f"/api/tasks/{task.id}/steps?content=true"
    steps = (await fleet.client("ines", "inspector").api("GET", path)).json()
    outputs = [step["content"]["output"] for step in steps]
    assert outputs == [MASK, "in the key", "[withheld by a guardrail]"]
    (seen,) = await verdicts(fleet.client(), task)
    assert {("response", "masked"), ("response", "blocked")} <= set(seen)


async def test_the_chat_and_mcp_doors_are_covered(fleet):
    fleet.agents["desk"].script = lambda turn: turn.answer(f"{turn.text} or {CARD}")
    chat = Chat(fleet.client(), "desk", stream=True)
    assert await chat.say(f"use {CARD}") == f"use {MASK} or {MASK}"
    context = fleet.agents["desk"].turns[-1].message["contextId"]
    assert REASON in await chat.say(FORBIDDEN)
    await chat.say("and again")
    assert fleet.agents["desk"].turns[-1].message["contextId"] == context
    async with connect(fleet.client()) as mcp:
        tool = next(each for each in (await mcp.list_tools()).tools if "desk" in each.name)
        field = tool.input_schema["required"][0]
        assert (
            f"{MASK} or {MASK}" in (await mcp.call_tool(tool.name, {field: CARD})).content[0].text
        )
        blocked = await mcp.call_tool(tool.name, {field: FORBIDDEN})
        assert (blocked.is_error, REASON in blocked.content[0].text) == (True, True)


async def test_no_stored_digest_of_a_chat_can_confirm_a_guess_at_what_was_masked(fleet):
    for user in "ann", "ben":
        await Chat(fleet.client(user), "desk").say(f"use {CARD}")
    with closing(sqlite3.connect(next(fleet.file.parent.rglob("hops.db")))) as db:
        theirs = "WHERE owner LIKE '%ann' OR owner LIKE '%ben'"
        ann, ben = db.execute(f"SELECT key, heard, exchange FROM chat_turns {theirs}")
        salts = [salt for (salt,) in db.execute(f"SELECT salt FROM chat_salts {theirs}")]
    assert not {*ann} & {*ben}
    assert [salt.partition(":")[0] for salt in salts] == ["sealed", "sealed"]


async def test_a_request_that_is_held_as_unsure_is_masked(fleet):
    task = await fleet.client().send(f"quux {CARD} frobnicate")
    assert task.state == "INPUT_REQUIRED"
    unsure = (await fleet.client("olga", "operator").api("GET", "/api/route/unsure")).json()
    assert unsure[0]["text"] == f"quux {MASK} frobnicate"
    chosen = await fleet.client().send(task=task, skill="desk.run")
    assert chosen.text == f"quux {MASK} frobnicate"


BABBLE = {
    "answered HTTP 500": Response(CARD, 500),
    "answered HTTP 307": Response("", 307, {"Location": "/check"}),
    "not in the generic guardrail format": JSONResponse({"action": "MAYBE", "texts": [CARD]}),
    "0 texts for the 1": JSONResponse({"action": "GUARDRAIL_INTERVENED"}),
    "2 texts for the 1": JSONResponse({"action": "GUARDRAIL_INTERVENED", "texts": ["a", "b"]}),
}


@pytest.mark.parametrize("side", ["request", "response"])
async def test_one_that_gives_no_verdict_refuses(fleet, side):
    fleet.agents["desk"].script = lambda turn: turn.answer(CARD)
    for cause, response in BABBLE.items():

        async def instead(body, response=response):
            return response if body["input_type"] == side else None

        fleet.guardrail.instead = instead
        task = await fleet.client().send(CARD, skill="desk.run")
        assert (task.state, cause in task.text) == ("REJECTED", True)
    assert (await verdicts(fleet.client(), task))[0][-1] == (side, "failed")


async def test_an_answer_that_cannot_be_checked_leaves_its_question_open(fleet):
    async def down(body):
        return Response("", 503)

    fleet.agents["desk"].script = lambda turn: turn.ask("Which?")
    task = await fleet.client().send("refund", skill="desk.run")
    fleet.guardrail.instead, fleet.agents["desk"].script = down, None
    with pytest.raises(A2AError, match="503"):
        await fleet.client().send(CARD, task=task, id="try-twice")
    fleet.guardrail.instead = None
    assert (await fleet.client().send(CARD, task=task, id="try-twice")).text == MASK
