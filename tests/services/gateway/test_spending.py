"""The reports of what was spent today and this month, and of the calls that were refused."""

import asyncio
import threading

from tests.support.metered import metered
from tests.support.refund_desk import start_desk
from tests.support.waiting import PATIENCE
from trunkline_gateway.admission import budgets
from trunkline_gateway.observability import spend_report
from trunkline_gateway.spending import DAY

BUDGETS = [
    {"user": "*", "per": "day", "max_tokens": 1000},
    {"user": "banned", "per": "day", "max_cost": 0},
]


async def test_spending_is_summed_by_payer_and_by_model_until_its_period_ends(
    each_lab, monkeypatch
):
    async with metered(each_lab, period_budgets=BUDGETS) as fleet:
        fleet.upstream.usage = {"prompt_tokens": 400, "completion_tokens": 25}
        task, parent = await fleet.task()
        answers = [await fleet.call(parent, max_tokens=300) for _ in range(4)]
        assert [each.is_success for each in answers] == [True, True, False, False]
        agent = await each_lab.agent_client("hr", parent["Trunkline-Parent"])
        await agent.api("POST", "/api/spend", json={"key": "k", "tokens": 9, "cost": "0.5"})

        users, *_ = (await fleet.get("/api/spending"))["payers"]
        assert [(each["name"], each["tokens"], each["level"]) for each in users["listed"]] == [
            ("banned", 0, "spent"),
            ("alice", 859, "near"),
        ]
        spent = await fleet.get("/api/spending/models")
        assert spent["metered"] == {"tokens": 850, "cost": "0.0021"}
        assert spent["reported"] == {"tokens": 9, "cost": "0.5"}
        assert spent["models"] == [spent["metered"] | {"model": "open", "calls": 2, "lost": 0}]
        refused = {"task": task, "agent": "hr", "model": "open", "count": 2}
        rule = {"rule": "period_budgets.max_tokens"}
        assert (await fleet.trace(task))["refusedModelCalls"] == [refused | rule]

        tomorrow = budgets.today() + DAY
        monkeypatch.setattr(budgets, "today", lambda: tomorrow)
        users, *_ = (await fleet.get("/api/spending"))["payers"]
        assert [each["name"] for each in users["listed"]] == ["banned"]
        spent = await fleet.get("/api/spending/models")
        assert (spent["models"], spent["reported"]["tokens"]) == ([], 0)


async def test_counts_by_model_hold_up_no_request_and_no_list(each_lab, monkeypatch):
    await start_desk(lab := each_lab)
    began, may_end, by_model = threading.Event(), threading.Event(), spend_report._by_model

    def slowly(*arguments):
        counted = by_model(*arguments)  # its transaction is open from here on
        began.set()
        may_end.wait(2 * PATIENCE)
        return counted

    monkeypatch.setattr(spend_report, "_by_model", slowly)
    olga, alice = lab.client("olga", "operator"), lab.client()
    counts = [asyncio.create_task(olga.api("GET", "/api/spending/models")) for _ in range(3)]
    try:
        assert await asyncio.to_thread(began.wait, PATIENCE)
        assert (await alice.send("note a", skill="notes.run")).state == "COMPLETED"
        assert len((await alice.api("GET", "/api/conversations")).json()) == 1
        assert not any(each.done() for each in counts)
    finally:
        may_end.set()
    assert [each.status_code for each in await asyncio.gather(*counts)] == [200] * 3
