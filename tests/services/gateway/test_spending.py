"""The reports of what was spent today and this month, and of the calls that were refused."""

from tests.support.metered import metered
from trunkline_gateway.admission import budgets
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
