"""Calls of a shared MCP server's tools, over both transports and in both protocols."""

import asyncio
import os

import pytest

from tests.support.tool_lab import SKILLS, ToolLab
from tests.support.tool_server import EVERYTHING, command
from tests.support.waiting import eventually
from trunkline_protocols.a2a import exact
from trunkline_protocols.mcp import results

KINDS = ["http", "oldhttp", "stdio", "oldstdio"]
every_kind = pytest.mark.parametrize("name", KINDS)


@pytest.fixture(scope="module")
async def lab(tmp_path_factory):
    lab = ToolLab(folder := tmp_path_factory.mktemp("tools"))
    agents = {name: await lab.serve(name, older=name == "oldhttp") for name in KINDS[:2]}
    for name in KINDS[2:]:
        run = command(folder / f"{name}.notes", older=name == "oldstdio")
        agents[name] = {"mcp": run, "skills": SKILLS, "env": {"MAILBOX": "shared"}}
    try:
        await lab.start(agents=agents, limits={"reply_bytes": 200_000})
        await lab.has_agents(4)
        yield lab
    finally:
        await lab.down("gateway")
        await lab.down()


@every_kind
async def test_a_tool_is_a_skill_that_an_a2a_caller_can_use(lab, name):
    task = await lab.call(f"{name}.find", words="Zürich ")
    assert (task.state, task.text) == ("COMPLETED", "a message about Zürich ")
    assert task.provenance["skill"] == f"{name}.find"


@every_kind
async def test_a_tool_is_a_write_whatever_its_server_says(lab, name):
    skills = (await lab.status(name))["skills"]
    assert (skills[f"{name}.send"], skills[f"{name}.find"]) == ("write", "read")
    task = await lab.call(f"{name}.send", to="bob")
    assert (task.state, task.data) == ("COMPLETED", {"sent": "bob"})
    assert lab.notes(name).count("sent bob") == 1


async def test_each_protocol_is_spoken_and_a_read_is_one_request(lab):
    for name, version in ("http", "2026-07-28"), ("oldhttp", "2025-11-25"):
        front = lab.fronts[name]
        lists, calls = front.count("tools/list"), front.count("tools/call")
        await asyncio.gather(*(lab.call(f"{name}.find", words="x") for _ in range(8)))
        assert front.count("tools/call") == calls + 8
        assert front.count("tools/list") < lists + 4  # only health checks
        assert front.count("initialize") == (name == "oldhttp")
        seen = (await lab.call(f"{name}.look_around")).data
        assert seen["mcp-protocol-version"] == version
        assert not {"authorization", "trunkline-parent"} & seen.keys()


@every_kind
async def test_a_result_keeps_all_its_content_and_is_never_a_handoff(lab, name):
    task = await lab.call(f"{name}.everything")
    assert task.state == "COMPLETED"
    kinds = [part.WhichOneof("content") for part in task.task.artifacts[0].parts]
    assert kinds == ["text", "text", "raw", "raw", "url", "text", "raw", "data"]
    back = exact.plain(results.result_in(task.task))
    back["structuredContent"]["id"] = EVERYTHING["structuredContent"]["id"]  # the client's double
    assert back == EVERYTHING


@every_kind
async def test_errors_of_both_kinds_reach_the_caller(lab, name):
    failed = await lab.call(f"{name}.fail")
    assert failed.state == "FAILED"
    assert "the mailbox is full" in failed.text
    assert results.result_in(failed.task)["isError"]
    stumbled = await lab.call(f"{name}.stumble")
    assert "the index is being rebuilt (code -32050)" in stumbled.text
    assert results.error_in(stumbled.task)["data"] == {"retry": 5}


@every_kind
@pytest.mark.parametrize("size", [250_000, 3_000_000])
async def test_a_huge_result_fails_only_its_own_call(lab, name, size):
    huge, small = await asyncio.gather(
        lab.call(f"{name}.large", size=size), lab.call(f"{name}.large", size=3)
    )
    assert (huge.state, small.text) == ("FAILED", "xxx")
    assert "over the limit of 200000 bytes (limits.reply_bytes" in huge.text


@every_kind
async def test_progress_and_cancellation_pass_through(lab, name):
    alice = lab.client()
    async for event in alice.stream(data={}, skill=f"{name}.wait"):
        update = event.get("statusUpdate") or event["task"]
        if said := update["status"].get("message"):
            break
    assert said["parts"] == [{"text": "half way"}]
    assert said["metadata"]["mcp"] == {"progress": 1, "total": 2}
    assert (await lab.call(f"{name}.find", words="x")).state == "COMPLETED"
    await eventually(lambda: "waiting" in lab.notes(name))
    assert (await alice.cancel(said["taskId"])).state == "CANCELED"
    await eventually(lambda: "cancelled" in lab.notes(name))


@every_kind
async def test_each_user_is_asked_only_their_own_question(lab, name):
    hers = await lab.call(f"{name}.pick", about="tax")
    his = await lab.call(f"{name}.pick", "bob", about="golf")
    assert (hers.state, his.state) == ("INPUT_REQUIRED", "INPUT_REQUIRED")
    assert hers.text == f"{name} asks: Which folder for tax?\n- folder (string)"
    assert his.data["elicitation"]["message"] == "Which folder for golf?"
    again = await lab.client("bob").send(data={"folder": 3}, task=his)
    assert again.text.startswith("folder must be of the type string.")
    answer = {"action": "accept", "content": {"folder": "fun"}}
    assert (await lab.client("bob").send(data=answer, task=his)).text == "golf in fun"
    assert (await lab.client().send("money", task=hers)).text == "tax in money"


@every_kind
async def test_questions_asked_at_once_are_never_crossed(lab, name):
    users = ["alice", "bob", "cy"]
    asked = await asyncio.gather(*(lab.call(f"{name}.pick", user, about=user) for user in users))
    for user, task in zip(users, asked, strict=True):
        assert task.state == "INPUT_REQUIRED", task
        assert f"Which folder for {user}?" in task.text
        await lab.client(user).cancel(task)


@every_kind
async def test_a_write_that_asks_is_made_once_with_the_answer(lab, name):
    asked = await lab.call(f"{name}.file_away", about="tax")
    assert (await lab.client().send("money", task=asked)).text == "filed"
    declined = await lab.call(f"{name}.file_away", about="golf")
    assert (await lab.client().send("no", task=declined)).state == "FAILED"
    assert [each for each in lab.notes(name) if "filed" in each] == ["filed tax in money"]


@every_kind
@pytest.mark.parametrize("roots", [False, True])
async def test_sampling_and_roots_are_refused(lab, name, roots):
    task = await lab.call(f"{name}.muse", roots=roots)
    assert task.state in ("FAILED", "REJECTED")
    assert "no model (sampling) and no folders (roots)" in task.text


async def test_words_are_not_routed_to_a_tool_without_examples(lab):
    task = await lab.client().send("Find messages in the mailbox.")
    assert not task.hop["skill"]


async def test_a_command_has_a_minimal_environment_and_the_fleets_folder(lab):
    seen = (await lab.call("stdio.look_around")).data
    inherited = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LC_CTYPE"}
    assert {k: v for k, v in seen["env"].items() if k not in inherited} == {"MAILBOX": "shared"}
    assert seen["cwd"] == str(lab.folder)


async def test_a_command_that_dies_in_a_write_is_started_again_and_not_sent_it(lab):
    task = await lab.call("stdio.send_and_die", to="doom")
    assert task.state == "FAILED"
    assert "may or may not have made its change, and was not sent again" in task.text
    assert (await lab.call("stdio.find", words="x")).state == "COMPLETED"
    assert lab.notes("stdio").count("sent doom") == 1


async def test_commands_stop_with_the_gateway(lab):
    pids = [int((await lab.call(f"{name}.look_around")).data["pid"]) for name in KINDS[2:]]
    await lab.down("gateway")
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
