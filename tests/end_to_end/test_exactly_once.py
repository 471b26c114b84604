"""Money moves once, whatever is raced, repeated, lost or killed."""

import asyncio
import time

import pytest

from tests.support.link import Link
from tests.support.processes import Apart
from tests.support.shop import AGENTS, COPIES, customer, rows, write_shop
from tests.support.waiting import PATIENCE, eventually


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def fleet(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("once")
    file, env = write_shop(folder)
    if request.param == "postgres":
        env["TRUNKLINE_DATABASE"] = request.getfixturevalue("module_postgres")
    agents = AGENTS | {"orders": "tests.support.mortal_orders:agent"}
    with Apart(folder, file, agents, env, only=["gateway", "orders", "policy", "billing"]) as fleet:
        fleet.unused = iter(COPIES)
        yield fleet


@pytest.fixture
def alice(fleet):
    return customer(fleet, next(fleet.unused))


def ledger(fleet, order_id):
    """What was moved after the order was first paid."""
    query = "SELECT kind, cents FROM ledger WHERE order_id = :id AND number > 0 ORDER BY number"
    return rows(fleet, "billing", "store", query, {"id": order_id})


def cancelling(alice, order_id, **options):
    return alice.send(
        f"cancel {order_id}, I ordered it by mistake", skill="orders.cancel", **options
    )


async def test_two_approved_cancellations_of_one_order_refund_once(fleet, alice):
    asked = [await cancelling(alice, alice.small) for _ in range(2)]
    ended = await asyncio.gather(*(alice.send("yes", task=task) for task in asked))
    assert sorted(task.state for task in ended) == ["COMPLETED", "REJECTED"]
    assert ledger(fleet, alice.small) == [("refund", 5340)]


async def test_a_repeated_message_id_refunds_once(fleet, alice):
    asked = await asyncio.gather(*(cancelling(alice, alice.small, id="ask") for _ in range(3)))
    ended = await asyncio.gather(*(alice.send("yes", task=asked[0], id="yes") for _ in range(3)))
    again = await cancelling(alice, alice.small, id="ask")
    assert {(task.id, task.state) for task in [*ended, again]} == {(asked[0].id, "COMPLETED")}
    assert ledger(fleet, alice.small) == [("refund", 5340)]


async def test_an_order_that_changed_after_it_was_approved_is_not_acted_on(fleet, alice):
    task = await alice.send("yes", task=await cancelling(alice, alice.large))
    moved = await alice.send(
        f"{alice.large} to 1 Elm St, Austin, TX 78701", skill="orders.change_address"
    )
    assert (await alice.send("yes", task=moved)).state == "COMPLETED"
    await fleet.client("morgan", "manager").decide(task.approval)
    task = await alice.ended(task)
    assert (task.state, ledger(fleet, alice.large)) == ("REJECTED", [])
    assert "has changed since you were asked" in task.text


STEPS = ["/commit", "reserve_order", "billing.charge", "billing.refund", "settle_order"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("moment", ["before", "after"])
async def test_orders_killed_at_a_step_of_the_saga_finishes_it_once(fleet, alice, moment, step):
    change = {"order_id": alice.small, "payment_method_id": "gift_card_1002"}
    task = await alice.send(data=change, skill="orders.change_payment")
    (fleet.folder / "die-at").write_text(f"{moment} {step}")
    await alice.send("yes", task=task, immediately=True)
    assert await asyncio.to_thread(fleet.processes["orders"].wait, PATIENCE) == -9
    await asyncio.to_thread(fleet.start, "orders")
    assert (await alice.ended(task)).state == "COMPLETED"
    assert ledger(fleet, alice.small) == [("charge", 5340), ("refund", 5340)]
    methods = (await alice.send(skill="billing.methods")).data["methods"]
    assert [method["balance"] for method in methods if method.get("balance")] == ["6.60"]
    order = (await alice.send(alice.small, skill="orders.status")).data
    assert (order["net_paid"], "cancel" in order["allowed"]) == ("53.40", True)


@pytest.mark.parametrize("victim", ["gateway", "orders"])
async def test_a_saga_waits_for_billing_through_a_restart_and_is_not_compensated(
    fleet, alice, victim
):
    task = await cancelling(alice, alice.small)
    fleet.kill("billing")
    await alice.send("yes", task=task, immediately=True)

    async def refunding():
        hops = (await alice.api("GET", f"/api/tasks/{task.id}/trace")).json()["hops"]
        return hops[0]["children"][-1]["skill"] == "billing.refund"

    await eventually(refunding)
    await asyncio.to_thread(fleet.stop, victim)
    await asyncio.to_thread(fleet.start, victim, "billing")
    assert (await alice.ended(task)).state == "COMPLETED"
    assert ledger(fleet, alice.small) == [("refund", 5340)]


async def test_a_lost_reply_from_billing_refunds_once(fleet, alice):
    def dial(**through):
        fleet.kill("gateway")
        fleet.dialled = through
        fleet.start("gateway")

    async with Link(fleet.urls["billing"]).open() as link:
        await asyncio.to_thread(dial, billing=link.url)
        try:
            task = await cancelling(alice, alice.small)
            link.lose_reply(b'"skillId":"billing.refund"', b"TASK_STATE_COMPLETED")
            assert (await alice.send("yes", task=task)).state == "COMPLETED"
        finally:
            await asyncio.to_thread(dial)
    assert (link.lost, ledger(fleet, alice.small)) == (1, [("refund", 5340)])


async def test_the_whole_fleet_is_killed_between_each_question_and_its_answer(tmp_path):
    file, env = write_shop(tmp_path, identity={"hop_token_seconds": 5})
    with Apart(tmp_path, file, AGENTS, env) as fleet:

        def restart():
            fleet.kill()
            fleet.start()
            return customer(fleet, 30)

        alice = customer(fleet, 30)
        which = await alice.send("where is my order?")
        small, large = [await cancelling(alice, each) for each in (alice.small, alice.large)]
        alice = restart()
        assert (await alice.send(alice.delivered, task=which)).data["status"] == "delivered"
        assert (await alice.send("yes", task=small)).data["status"] == "cancelled"
        large, left_at = await alice.send("yes", task=large), time.time()

        alice = restart()
        await eventually(lambda: time.time() > left_at + 6)  # every hop token has expired
        manager = fleet.client("morgan", "manager")
        assert await manager.approvals() == [large.approval]
        await manager.decide(large.approval)
        assert (await alice.ended(large)).data["net_paid"] == "0.00"
        assert ledger(fleet, alice.small) + ledger(fleet, alice.large) == [
            ("refund", 5340),
            ("refund", 124900),
        ]
