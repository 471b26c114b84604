"""No list that grows with a fleet's use comes in one reply of any size."""

import asyncio

from tests.support.metered import metered
from tests.support.pages import pages
from tests.support.refund_desk import awaiting_a_manager, start_desk
from trunkline_gateway import spending
from trunkline_gateway.admission.budgets import today
from trunkline_gateway.observability import budget_list, model_calls
from trunkline_gateway.spending import Spend, Tally

BUDGETS = [
    {"user": "*", "per": "day", "max_tokens": 1000},
    {"user": "vip", "per": "day", "max_tokens": 5000},
    {"user": "*", "per": "month", "max_tokens": 9000},
]
USERS = [*(f"user{n}" for n in range(120)), "vip", "a_b & c=d", "Zoë", "x@y.example"]


async def test_budgets_and_model_calls_lead_from_page_to_page(each_lab, monkeypatch):
    monkeypatch.setattr(budget_list, "_AT_A_TIME", 50)
    monkeypatch.setattr(model_calls, "_PAGE", 2)
    async with metered(each_lab, period_budgets=BUDGETS) as fleet:
        engine = each_lab.location("gateway").engine("hops")
        with engine.begin() as db:
            spending.add(db, [Tally(f"user:{name}", today()) for name in USERS], Spend(7))
        engine.dispose()
        operator = each_lab.client("olga", "operator")

        found = await pages(operator, "/api/budgets")
        assert [*map(len, found)] == [100, 100, 48]
        listed = [(each["name"], each["maxTokens"]) for page in found for each in page]
        daily = [(name, 5000 if name == "vip" else 1000) for name in USERS]
        assert sorted(listed) == sorted([*daily, *((name, 9000) for name in USERS)])
        for name in "a_b & c=d", "Zoë", "vip":
            own = await pages(each_lab.client(name), "/api/budgets", limit=1)
            assert [(each["per"], each["tokens"]) for (each,) in own] == [("day", 7), ("month", 7)]
        for bad in {"limit": 1001}, {"limit": 0}, {"before": "x"}, {"before": "1_\0"}:
            assert (await operator.api("GET", "/api/budgets", params=bad)).status_code == 400

        await asyncio.gather(*(fleet.call() for _ in range(4)))
        assert [*map(len, await pages(operator, "/api/model-calls"))] == [2, 2]


async def test_waiting_work_comes_in_pages_with_the_oldest_first(each_lab):
    await start_desk(lab := each_lab)
    queued = []
    for name in "ann", "ben", "cy":
        await awaiting_a_manager(lab.client(name), name)
        queued.append((await lab.client(name).send("I want to talk to a person")).id)
    staff = lab.client("sam", "manager", "support")

    found = await pages(staff, "/api/approvals", detail=True, limit=2)
    assert [[each["requester"] for each in page] for page in found] == [["ann", "ben"], ["cy"]]
    found = await pages(staff, "/api/queues", limit=1)
    assert [each["task"] for (each,) in found] == queued
