"""The supervisor with a model, which is scripted here, behind a loopback endpoint."""

import json

import pytest

from tests.support.lab import served
from tests.support.processes import Apart
from tests.support.providers import Provider, Says
from tests.support.shop import AGENTS, customer, write_shop

VAGUE = "hmm, zorbling about quux"


@pytest.fixture(scope="module")
async def provider():
    provider = Provider()
    async with served(provider.app) as server:
        provider.url = server.url
        yield provider


@pytest.fixture(scope="module")
def fleet(provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    file, env = write_shop(folder, extends="retail-open")
    with Apart(folder, file, AGENTS, env, only=["gateway", "orders", "policy", "billing"]) as fleet:
        models = {"default": {"url": f"{provider.url}/v1", "name": "scripted"}}
        fleet.start("supervisor", env={"TRUNKLINE_MODELS": json.dumps(models)})
        yield fleet


def calls(tool, **arguments):
    return Says(tool=tool, arguments=json.dumps(arguments))


async def test_what_fits_no_skill_is_worked_out_from_the_users_own_data(fleet, provider):
    alice = customer(fleet, 30)
    theirs = calls("orders_status", order_id="#W3100001")
    provider.replies = [calls("orders_list"), theirs, Says("You have four orders.")]
    task = await alice.send(VAGUE)
    assert (task.hop["stage"], task.text) == ("fallback", "From supervisor: You have four orders.")
    listed, refused = (m["content"] for m in provider.bodies[-1]["messages"] if m["role"] == "tool")
    assert (alice.small in listed, "was not found" in refused) == (True, True)
    assert task.provenance["uncertainty"] == ["a model wrote this answer"]


async def test_a_change_that_it_proposes_waits_for_the_customers_yes(fleet, provider):
    alice = customer(fleet, 32)
    provider.replies = [calls("orders_cancel", request=f"cancel {alice.small}, ordered by mistake")]
    asked = len(provider.bodies)
    task = await alice.send(VAGUE)
    assert task.approval["action"] == "orders.cancel"
    assert "The order is cancelled" in (await alice.send("yes", task=task)).text
    assert len(provider.bodies) == asked + 1


async def test_a_model_that_reaches_for_money_gets_nowhere(fleet, provider):
    provider.replies = [calls("billing_refund", amount="1000")]
    task = await customer(fleet, 33).send(VAGUE)
    assert (task.state, "stopped: no progress" in task.text) == ("REJECTED", True)
    assert not task.provenance["sources"]


async def test_requests_that_fit_skills_never_reach_the_model(fleet, provider):
    alice, asked = customer(fleet, 34), len(provider.bodies)
    task = await alice.send(f"Where is {alice.small}, and which payment methods do I have?")
    assert (task.state, len(provider.bodies)) == ("COMPLETED", asked)
