"""The latest release knows no named approver and no running total, and lets neither be skipped."""

import subprocess
import sys

import pytest
import yaml

from tests.support.bare import Bare
from tests.support.processes import Apart, environment
from tests.support.releases import RELEASES, Release

pytestmark = pytest.mark.slow
DESK = """
from pydantic import BaseModel
from trunkline import Agent, Call

agent = Agent("desk", "Pays")

class Payment(BaseModel):
    amount: int

@agent.skill(effect="write")
async def pay(call: Call, payment: Payment) -> str:
    return "paid"

@agent.skill(effect="write")
async def give(call: Call) -> str:
    await call.require_approval("Give it?", users=["bob"])
    return "given"
"""
RULE = """forbid (principal, action, resource)
when { context.totals.paid.greaterThan(decimal("500.0")) };"""
WHO_MAY_DECIDE = """
import sys, sqlalchemy
from trunkline.auth.principal import Principal
from trunkline_gateway.approvals import store

with sqlalchemy.create_engine(f"sqlite:///{sys.argv[1]}").connect() as db:
    (request,) = store.where(db)
people = [Principal(subject=name, roles=("manager", "bob")) for name in ("alice", "bob", "mo")]
print([request.may_decide(each) for each in people])
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release.unpack(RELEASES[-1], tmp_path_factory.mktemp("release"))


@pytest.fixture
def mixed(release, tmp_path):
    def start(released, **more):
        (tmp_path / "desk.py").write_text(DESK)
        (tmp_path / "desk.cedar").write_text(RULE)
        agents = {"desk": {"run": "desk:agent", "allow": ["customer"]}}
        settings = {"agents": agents, "routing": {"encoder": "none"}} | more
        (file := tmp_path / "fleet.yaml").write_text(yaml.safe_dump(settings))
        fleets.append(fleet := Apart(tmp_path, file, {"desk": "desk:agent"}))
        for name in fleet.urls:
            fleet.release = release if name == released else None
            fleet.start(name, wait=False)
        fleet.wait_for(*fleet.urls)
        return fleet

    fleets = []
    yield start
    for fleet in fleets:
        fleet.kill()


async def test_a_released_gateway_refuses_an_approval_that_names_users(mixed):
    task = await mixed("gateway").client("alice").send(skill="desk.give")
    assert (task.state, "malformed approval: approver" in task.text) == ("REJECTED", True), task


async def test_a_released_replica_lets_nobody_decide_in_a_named_users_place(lab, release):
    held = {"vault": {"skills": {"run": {"approval": {"users": ["bob"], "role": "manager"}}}}}
    alice = (await lab.start(Bare("vault"), agents=held)).client()
    await alice.send("yes", task=await alice.send("open", skill="vault.run"))
    (database,) = (lab.folder / "gateway").glob("hops.*[be3]")
    command = [sys.executable, "-c", WHO_MAY_DECIDE, database]
    env = environment({"PYTHONPATH": release.python_path})
    ran = subprocess.run(command, env=env, cwd=release.folder, capture_output=True, text=True)
    assert ran.stdout == "[False, False, False]\n", ran.stderr


async def test_a_released_service_is_held_to_a_total_and_is_sent_no_words(mixed):
    totals = {"paid": {"skills": ["desk.pay"], "field": "amount", "period": "month"}}
    alice = mixed("desk", totals=totals, policies=["desk.cedar"]).client("alice")
    tasks = [await alice.send(data={"amount": 300}, skill="desk.pay") for _ in range(2)]
    assert [task.state for task in tasks] == ["COMPLETED", "REJECTED"]
    assert "needs amount" in (await alice.send("pay 300", skill="desk.pay")).text
