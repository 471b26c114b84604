"""A release makes tasks of every kind, and is killed. This code opens its data, and finishes."""

import asyncio
import base64
import shutil
from pathlib import Path
from unittest.mock import ANY

import pytest
from a2a.utils.errors import A2AError

from tests.conftest import new_postgres
from tests.support.bare import Bare
from tests.support.lab import Server
from tests.support.processes import Apart, command
from tests.support.releases import RELEASES, Release
from tests.support.shop import AGENTS, write_shop
from tests.upgrades import making
from tests.upgrades.making import LONG, PICTURE, cancelling, moved, trace_of

SMALL, LARGE = [("refund", 5340)], [("refund", 124900)]
EVERYTHING, ONLY_THE_GATEWAY = "everything", "only the gateway"


def upgrades():
    """CI tries the latest release. Teams deploy on their own days, so the gateway may go first."""
    for commit in RELEASES:
        for database in "sqlite", "postgres":
            for what in EVERYTHING, ONLY_THE_GATEWAY:
                marks = () if (commit, what) == (RELEASES[-1], EVERYTHING) else pytest.mark.slow
                name = f"{commit[:7]}-{database}-{what}"
                yield pytest.param((commit, database, what), id=name, marks=marks)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return {each: Release.unpack(each, tmp_path_factory.mktemp("release")) for each in RELEASES}


@pytest.fixture(scope="module", params=upgrades())
def upgrade(request):
    return request.param


@pytest.fixture(scope="module")
def database(upgrade):
    yield from new_postgres() if upgrade[1] == "postgres" else [""]


@pytest.fixture(scope="module")
async def outsiders(upgrade):
    """Agents without the kit. They are nobody's release, and run on through the upgrade."""
    names = "outside", "guarded"
    agents = {name: Bare(name, making.outsider, wrap=making.writing_nan) for name in names}
    servers = {name: Server() for name in agents}
    for name, server in servers.items():
        agents[name].url = server.url
        await server.start(agents[name].app(server.url, None))
    yield agents
    for server in servers.values():
        await server.stop()


@pytest.fixture(scope="module")
async def fleet(upgrade, unpacked, database, outsiders, tmp_path_factory):
    commit, _, what = upgrade
    folder = tmp_path_factory.mktemp("upgrade")
    shutil.copy(Path(__file__).with_name("diary.py"), folder)
    entries = {name: {"url": each.url} for name, each in outsiders.items()}
    entries["guarded"]["skills"] = {"run": {"approval": "owner"}}
    entries["diary"] = {"run": "diary:agent"}
    entries = {name: entry | {"allow": ["customer"]} for name, entry in entries.items()}
    file, env = write_shop(folder, agents=entries)
    agents = AGENTS | {"orders": "tests.support.mortal_orders:agent", "diary": "diary:agent"}
    fleet = Apart(folder, file, agents, env | {"TRUNKLINE_DATABASE": database})
    try:
        fleet.release = unpacked[commit]
        await asyncio.to_thread(fleet.start)
        fleet.left = await making.make_tasks(fleet)
        fleet.before = await records(fleet)
        fleet.kill()

        if what == ONLY_THE_GATEWAY:
            fleet.start(*agents, wait=False)
        fleet.release = None
        fleet.start(*(fleet.urls if what == EVERYTHING else ["gateway"]), wait=False)
        await asyncio.to_thread(fleet.wait_for, *fleet.urls)
        fleet.after = await records(fleet)
        yield fleet
    finally:
        fleet.kill()
        print(fleet.log.read_text())


async def records(fleet):
    """All that can be read, of what nothing is at work on."""
    resting = {kind: each for kind, each in fleet.left.items() if each.task.state != "WORKING"}
    auditor, manager = fleet.client("audrey", "auditor"), fleet.client("morgan", "manager")
    return {
        "tasks": {kind: (await each.owner.get(each.task)).json for kind, each in resting.items()},
        "traces": {
            kind: skills_in((await trace_of(each.owner, each.task))["hops"])
            for kind, each in resting.items()
        },
        "approvals": await manager.approvals(),
        "queues": (await manager.api("GET", "/api/queues")).json(),
        "memory": (await fleet.left["queue"].owner.api("GET", "/api/memory")).json(),
        "audit": (await auditor.api("GET", "/api/audit")).json(),
    }


def skills_in(hops):
    return [(hop["skill"], hop["state"], skills_in(hop["children"])) for hop in hops]


def left(fleet, kind):
    return fleet.left[kind].owner, fleet.left[kind].task


def approving(owner, task):
    named = {"decision": "approve", "approval": task.approval["id"]}
    return owner.send(data=named, task=task)


@pytest.mark.parametrize("what", ["tasks", "traces", "approvals", "queues", "memory"])
async def test_it_reads_as_it_did(fleet, what):
    before, after = fleet.before[what], fleet.after[what]
    assert before
    if what == "tasks":  # one at a time, since some are too long to print
        assert [kind for kind in before if before[kind] != after[kind]] == []
    elif what == "queues":  # which now also says whose turn it is, and when each thing was said
        timed = [[said | {"at": ANY} for said in each["messages"]] for each in before]
        news = ({"turn": "staff", "messages": messages} for messages in timed)
        assert after == [each | new for each, new in zip(before, news, strict=True)]
    else:
        assert after == before


async def test_artifacts_are_whole_however_long(fleet):
    picture, story, _ = fleet.after["tasks"]["artifacts"]["artifacts"]
    assert base64.b64decode(picture["parts"][0]["raw"]) == PICTURE
    assert [part["text"] for part in story["parts"]] == ["one", "two"]
    (result,) = fleet.after["tasks"]["long result"]["artifacts"]
    assert len(result["parts"][0]["text"]) == len(LONG)


async def test_each_task_is_listed_for_its_owner(fleet):
    for kind, each in fleet.left.items():
        assert each.task.id in [task.id for task in (await each.owner.list()).tasks], kind


async def test_a_result_that_held_nan_can_be_read(fleet):
    owner, task = left(fleet, "not a number")
    task = await owner.get(task)
    assert (task.state, task.text, task.data["count"]) == ("COMPLETED", "measured", 0)
    (listed,) = (await owner.list(includeArtifacts=True)).tasks
    assert listed.artifacts


async def test_a_true_repeat_of_an_old_message_gets_its_task_and_another_is_refused(fleet):
    owner, task = left(fleet, "refunded")
    request = await cancelling(owner, owner.small, id="the request")
    answer = await owner.send("yes", task=task, id="the answer")
    assert request.json == answer.json == task.json
    with pytest.raises(A2AError, match="messageId"):
        await owner.send("no", task=task, id="the answer")
    with pytest.raises(A2AError, match="messageId"):
        await cancelling(owner, owner.large, id="the request")
    assert moved(fleet, owner.small) == SMALL


async def test_the_gateways_question_is_answered(fleet):
    owner, task = left(fleet, "routing question")
    answered = await owner.send("which payment methods do I have?", task=task)
    assert (answered.id, len(answered.data["methods"])) == (task.id, 3)


async def test_a_reads_question_is_answered(fleet):
    owner, task = left(fleet, "read's question")
    assert (await owner.send(owner.delivered, task=task)).data["status"] == "delivered"


async def test_a_writes_question_leads_on_to_its_approval(fleet):
    owner, task = left(fleet, "write's question")
    task = await owner.send("no longer needed", task=task)
    assert (await owner.send("yes", task=task)).state == "COMPLETED"
    assert moved(fleet, owner.small) == SMALL


async def test_a_flow_goes_on_and_repeats_no_write(fleet):
    owner, task = left(fleet, "flow's question")
    assert (await owner.send("evening", task=task)).text == "kept"
    assert (fleet.folder / "diary.txt").read_text().split() == ["morning", "noon", "evening"]


@pytest.mark.parametrize("kind", ["outsider's question", "sign-in"])
async def test_an_agent_without_the_kit_gets_its_answer(fleet, kind):
    owner, task = left(fleet, kind)
    assert (await owner.send("blue", task=task)).text == "heard blue"


@pytest.mark.parametrize("kind", ["owner's approval", "long history"])
async def test_a_bare_yes_gives_a_first_approval(fleet, kind):
    owner, task = left(fleet, kind)
    assert (await owner.send("yes", task=task)).state == "COMPLETED"
    assert moved(fleet, owner.small) == SMALL


async def test_a_manager_approves(fleet):
    owner, task = left(fleet, "manager's approval")
    assert moved(fleet, owner.large) == []
    (await fleet.client("morgan", "manager").decide(task.approval)).raise_for_status()
    assert (await owner.ended(task)).state == "COMPLETED"
    assert moved(fleet, owner.large) == LARGE


@pytest.mark.parametrize("kind", ["first of two", "second of two"])
async def test_a_second_approval_takes_no_stale_yes(fleet, kind):
    owner, task = left(fleet, kind)
    if kind == "first of two":
        task = await owner.send("yes", task=task)
    assert task.approval["action"] == "orders.cancel"
    assert (await owner.send("yes", task=task)).approval == task.approval
    assert moved(fleet, owner.small) == []

    task = await approving(owner, task)
    assert (task.state, len(task.data["answers"])) == ("COMPLETED", 2)
    assert moved(fleet, owner.small) == SMALL
    assert (await owner.send(skill="orders.profile")).data["default_address"]["zip"] == "78701"


async def test_a_held_request_is_sent_once_it_is_approved(fleet, outsiders):
    owner, task = left(fleet, "held")
    assert outsiders["guarded"].turns == []
    assert (await approving(owner, task)).text == "heard delete it"
    assert len(outsiders["guarded"].turns) == 1


async def test_a_person_closes_a_queued_conversation(fleet):
    owner, task = left(fleet, "queue")
    closing = {"text": "Settled", "close": True}
    await fleet.client("morgan", "manager").api("POST", f"/api/queues/{task.id}", json=closing)
    assert (await owner.get(task)).text == "Settled"


async def test_a_change_that_was_approved_while_its_agent_was_down_is_made(fleet):
    owner, task = left(fleet, "approved")
    assert (await owner.ended(task)).state == "COMPLETED"
    assert moved(fleet, owner.large) == LARGE


async def test_a_saga_that_was_killed_finishes(fleet):
    owner, task = left(fleet, "mid-saga")
    assert (await owner.ended(task)).state == "COMPLETED"
    assert moved(fleet, owner.small) == [("charge", 5340), ("refund", 5340)]
    assert "cancel" in (await owner.send(owner.small, skill="orders.status")).data["allowed"]


@pytest.mark.parametrize("kind", ["denied", "cancelled", "approved, then cancelled"])
async def test_what_was_stopped_stays_stopped(fleet, kind):
    owner, task = left(fleet, kind)
    assert (await owner.get(task)).state == task.state
    assert moved(fleet, owner.small) + moved(fleet, owner.large) == []


async def test_a_denial_names_its_manager_and_is_among_their_past_decisions(fleet):
    (_, denied), auditor = left(fleet, "denied by a manager"), fleet.client("audrey", "auditor")
    [past] = (await fleet.client("dana", "manager").api("GET", "/api/decisions")).json()
    assert (past["decision"], past["approval"]["task"]) == ("deny", denied.id)
    [traced] = (await trace_of(auditor, denied))["approvals"]
    assert (traced["outcome"], traced["denier"]) == ("denied", {"manager": "dana"})
    [traced] = (await trace_of(auditor, left(fleet, "withdrawn")[1]))["approvals"]
    assert (traced["outcome"], [*traced["denier"]]) == ("withdrawn", ["owner"])


async def test_the_audit_chain_goes_on_unbroken(fleet):
    before = fleet.before["audit"]
    assert fleet.after["audit"][: len(before)] == before
    head = "--head", before[-1]["hash"]
    verified = await command("audit", "verify", *head, "--data", fleet.data, env=fleet.env)
    assert "unbroken" in verified.stdout, verified.stderr
