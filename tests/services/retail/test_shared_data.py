"""The fleet on tau2-bench's shop. `RETAIL_CASES` names the folder with its data and cases."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from tests.services.retail.customers import default_address, gift_cards, order_state, see_through
from tests.services.retail.phrasings import phrased
from tests.services.retail.scripted import understood
from tests.support.processes import Up
from trunkline_retail.seeding import read_shop

FOLDER = Path(os.environ["RETAIL_CASES"])
SHOP = read_shop(FOLDER / "db.json")
CASES = [
    json.loads(line)
    for name in ("cases.jsonl", "refusals.jsonl")
    for line in (FOLDER / name).read_text().splitlines()
]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Every case needs its customer untouched, so each has a copy of its own, under new ids."""
    folder = tmp_path_factory.mktemp("shared")
    shop = json.loads((FOLDER / "db.json").read_text())
    orders = list(shop["orders"].values())
    for number, case in enumerate(CASES):
        user = copied(shop["users"][case["user"]], number)
        shop["users"][user["user_id"]] = user
        for order in orders:
            if order["user_id"] == case["user"]:
                copy = copied(order, number)
                shop["orders"][copy["order_id"]] = copy
    (folder / "db.json").write_text(json.dumps(shop))
    with Up(folder, env={"RETAIL_DATA": folder / "db.json"}) as fleet:
        yield fleet


def copied(value, number):
    """Other people's orders keep their ids, so a case that names one still names a real one."""
    user, text = CASES[number]["user"], json.dumps(value)
    for id, order in SHOP.orders.items():
        if order.user_id == user:
            text = text.replace(f'"{id}"', f'"{id}{number:03}"')
    return json.loads(text.replace(f'"{user}"', f'"{user}_case{number}"'))


async def for_each(things, check, at_once=6):
    things = iter(things)

    async def work():
        for thing in things:
            await check(thing)

    async with asyncio.TaskGroup() as group:
        for _ in range(at_once):
            group.create_task(work())


async def test_every_order_has_its_status_for_its_owner_and_for_nobody_else(fleet):
    users = list(SHOP.users)
    neighbours = dict(zip(users, [*users[1:], users[0]], strict=True))

    async def check(order):
        request = {"data": {"order_id": order.order_id}, "skill": "orders.status"}
        own = await fleet.client(order.user_id).send(**request)
        assert (own.data["order_id"], own.data["status"]) == (order.order_id, order.status)
        other = await fleet.client(neighbours[order.user_id]).send(**request)
        assert (other.state, other.text) == ("REJECTED", f"order {order.order_id} was not found")

    await for_each(SHOP.orders.values(), check)


async def test_every_case_reaches_its_expected_state(fleet):
    async def check(number):
        case = copied(CASES[number], number)
        customer = fleet.client(case["user"])
        for step in case["steps"]:
            task = await customer.send(data=step["input"], skill=step["skill"])
            if step["succeeds"]:
                assert task.approval, (case["id"], task)
                task = await see_through(fleet, customer, task)
            assert task.state == ("COMPLETED" if step["succeeds"] else "REJECTED"), case["id"]
        assert {
            "orders": {id: await order_state(customer, id) for id in case["expect"]["orders"]},
            "gift_cards": await gift_cards(customer),
            "default_address": await default_address(customer),
        } == case["expect"], case["id"]

    await for_each(range(len(CASES)), check)


async def test_every_allowed_step_is_understood_from_plain_text_with_no_question():
    steps = [(case["user"], step) for case in CASES for step in case["steps"] if step["succeeds"]]
    for seed, (user, step) in enumerate(steps * 10):
        skill = step["skill"].removeprefix("orders.")
        text = phrased(SHOP, user, skill, step["input"], seed)
        assert await understood(SHOP, user, skill, text) == step["input"], text
