"""Teams release on their own days, so services and their gateway may be a release apart."""

import asyncio
import shutil
from functools import partial
from pathlib import Path

import pytest

from tests.support.client import Client
from tests.support.processes import Apart
from tests.support.releases import RELEASES, Release
from tests.support.shop import AGENTS, customer, write_shop
from tests.support.waiting import eventually
from tests.upgrades.making import cancelling, moved, trace_of, two_changes

SERVICES = AGENTS | {"clerk": "clerk:agent"}
RELEASED = {"services": list(SERVICES), "gateway": ["gateway"]}


@pytest.fixture(scope="module", params=RELEASED, ids="released {}".format)
def released(request):
    """Which side runs the latest release. The other runs this code."""
    return request.param


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release.unpack(RELEASES[-1], tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
async def fleet(released, release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    shutil.copy(Path(__file__).with_name("clerk.py"), folder)
    # With no encoder, one release's classifier may be unsure of another's examples.
    ruled = {"^unlock": "clerk.unlock", "default address": "orders.change_default_address"}
    rules = [{"match": match, "skill": skill} for match, skill in ruled.items()]
    nightly = {"nightly": {"secret": "of-nightly", "roles": ["customer"]}}
    file, env = write_shop(
        folder,
        agents={"clerk": {"run": "clerk:agent", "allow": ["customer"]}},
        memory={"notes": {"owner": "clerk"}},
        routing={"encoder": "none", "rules": rules},
        **({"clients": nightly} if released == "services" else {}),
    )
    fleet = Apart(folder, file, SERVICES, env)
    try:
        for name in fleet.urls:
            fleet.release = release if name in RELEASED[released] else None
            fleet.start(name, wait=False)
        await asyncio.to_thread(fleet.wait_for, *fleet.urls)
        yield fleet
    finally:
        fleet.kill()
        print(fleet.log.read_text())


def recorded(fleet):
    file = fleet.folder / "doors.txt"
    return file.read_text().split() if file.exists() else []


async def moved_on(owner, task):
    now = await owner.get(task)
    return now.state != "WORKING" and now.approval != task.approval and now


async def test_a_read_asks_its_question_and_delegates(fleet):
    alice = customer(fleet, 30)
    task = await alice.send("where is my order?")
    assert task.state == "INPUT_REQUIRED"
    task = await alice.send(alice.delivered, task=task)
    assert (task.data["status"], task.provenance["sources"][0]["agent"]) == ("delivered", "policy")


async def test_a_saga_is_approved_by_its_owner_and_a_manager_and_delegates_its_effects(fleet):
    alice = customer(fleet, 31)
    task = await alice.send("yes", task=await cancelling(alice, alice.large))
    assert moved(fleet, alice.large) == []
    (await fleet.client("morgan", "manager").decide(task.approval)).raise_for_status()
    assert (await alice.ended(task)).state == "COMPLETED"
    assert moved(fleet, alice.large) == [("refund", 124900)]


async def test_a_supervisor_routes_two_changes_and_each_is_approved(fleet):
    alice = customer(fleet, 32)
    task = await two_changes(alice)
    for _ in range(2):
        (await alice.decide(task.approval)).raise_for_status()
        task = await eventually(partial(moved_on, alice, task))
    assert (task.state, moved(fleet, alice.small)) == ("COMPLETED", [("refund", 5340)])


async def test_a_conversation_is_handed_to_people(fleet):
    alice = customer(fleet, 33)
    await alice.send(f"I was charged twice for {alice.small}", skill="billing.dispute")
    assert (await alice.send("I want to talk to a person")).data == {"queue": "disputes"}


async def test_a_flows_saga_undoes_what_it_did(fleet):
    before = recorded(fleet)
    task = await fleet.client("bob").send(skill="clerk.move")
    assert (task.state, recorded(fleet)) == ("REJECTED", [*before, "packed", "unpacked"])


async def test_a_write_that_was_routed_from_words_is_made_once_and_is_not_yet_confirmed(fleet):
    before = recorded(fleet)
    task = await fleet.client("bob").send("unlock the office")
    assert (task.text, recorded(fleet)) == ("unlocked", [*before, "unlocked"])


async def test_memory_is_written_and_read(fleet):
    bob = fleet.client("bob")
    assert (await bob.send("size XL", skill="clerk.remember")).text == "size XL"
    assert [each["author"] for each in (await bob.api("GET", "/api/memory")).json()] == [
        "clerk.remember"
    ]


async def test_a_models_spending_and_its_step_are_reported(fleet):
    bob = fleet.client("bob")
    task = await bob.send(skill="clerk.weather")
    trace = await trace_of(bob, task)
    assert (task.text, trace["tokens"] > 0, float(trace["cost"]) > 0) == ("It is fine.", True, True)
    steps = (await bob.api("GET", f"/api/tasks/{task.id}/steps")).json()
    assert "model" in [step["kind"] for step in steps]


@pytest.mark.parametrize("released", ["services"], indirect=True, ids="released {}".format)
async def test_a_service_account_has_its_own_memory_and_a_person_approves_for_it(fleet):
    """A released gateway has no service accounts."""
    job = Client(fleet.url, "nightly:of-nightly")
    assert (await job.send("by night", skill="clerk.remember")).text == "by night"
    assert (await fleet.client("nightly").api("GET", "/api/memory")).json() == []
    task = await job.send(skill="clerk.shred")
    (await fleet.client("olga", "operator").decide(task.approval)).raise_for_status()
    assert (await job.ended(task)).text == "shredded"
