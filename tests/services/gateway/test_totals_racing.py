"""Running totals in fleets of their own: on two replicas, and while the fleet file is edited."""

import asyncio
import time
from types import SimpleNamespace

import yaml
from pydantic import BaseModel

from tests.support.bare import Bare
from tests.support.waiting import eventually
from trunkline import Agent, Call, Effect
from trunkline_gateway import totals


class Refund(BaseModel):
    amount: int


def till(paid):
    agent = Agent("till", "Refunds")

    @agent.skill(effect="write")
    async def refund(call: Call, refund: Refund) -> str:
        """Refund an amount."""
        paid.append(refund.amount)
        return "refunded"

    @agent.skill(effect="write")
    async def arrange(call: Call, refund: Refund) -> str:
        """Have the bank refund an amount, once that is approved."""
        effect = Effect(skill="bank.run", input={"amount": refund.amount})
        grant = await call.require_approval("Refund it?", effects=[effect])
        return (await call.delegate(effect.skill, effect.input, grant=grant)).text

    return agent


async def test_fifty_racing_refunds_on_two_replicas_never_pass_a_daily_limit(
    postgres, lab, monkeypatch
):
    began = time.time_ns()
    monkeypatch.setattr(totals, "time", SimpleNamespace(time_ns=lambda: began))  # no midnight
    lab.database, paid = postgres, []
    refunds = {"skills": ["till.refund", "bank.run"], "field": "amount", "limit": 500}
    await lab.start(till(paid), bank := Bare("bank"), totals={"refunds": refunds})
    await lab.twin("gateway")
    ways = [
        {"data": {"amount": 30}, "skill": "bank.run"},
        {"data": {"amount": 30}, "skill": "till.refund"},
        {"text": "refund 30", "skill": "till.refund"},
        {"data": {"amount": 30}, "skill": "till.arrange"},
        {"data": {"amount": 30}, "skill": "bank.run"},
    ]

    async def refund(n):
        alice = lab.client(at=["gateway", "gateway 2"][n % 2])
        task = await alice.send(**ways[n % 5])
        return await alice.send("yes", task=task) if task.approval else task

    tasks = await asyncio.gather(*map(refund, range(50)))
    refused = [task for task in tasks if task.state != "COMPLETED"]
    assert sum(paid) + sum(turn.data["amount"] for turn in bank.turns) == 480
    assert (len(refused), all("limit of 500" in task.text for task in refused)) == (34, True)


async def test_a_total_that_names_an_unknown_skill_stops_that_agents_writes(lab):
    await lab.start(bank := Bare("bank"), totals={"refunds": {"skills": ["bank.refnud"]}})
    task = await lab.client().send(data={"amount": 900}, skill="bank.run")
    assert ("names bank.refnud, which is not on the card" in task.text, bank.turns) == (True, [])


async def test_calls_can_be_counted_for_the_whole_fleet_whichever_skill_is_named(lab):
    mails = {"skills": ["mail.send"], "per": "fleet", "period": "month", "limit": 2}
    await lab.start(Bare("mail", skills=["send", "find"]), totals={"mails": mails})
    asked = [("alice", "mail.send"), ("bob", "mail.find"), ("cy", "mail.send")]
    tasks = [await lab.client(user).send("to all", skill=skill) for user, skill in asked]
    assert [task.state for task in tasks] == ["COMPLETED", "COMPLETED", "REJECTED"]
    assert "the total mails is for everyone this month" in tasks[-1].text


async def test_a_limit_that_is_added_later_holds_for_approvals_and_grants_from_before(lab):
    async def shop(turn):
        """It keeps its grant until it is told to go on."""
        if "decision" not in (turn.data or {}):
            effects = [{"skill": "bank.run", "input": {"amount": 600}}]
            return await turn.ask("Pay?", {"approval": {"action": "", "effects": effects}})
        gateway, approval = await turn.gateway(), turn.data["decision"]["approval"]
        grant = await gateway.api("POST", f"/api/approvals/{approval}/commit")
        if not grant.is_success:
            return await turn.finish(grant.text)
        committed.set()
        await limited.wait()
        await gateway.send(data={"amount": 600}, skill="bank.run", metadata={"grant": grant.json()})
        return await turn.finish("done")

    async def in_force():
        return "needs amount" in (await alice.send(skill="vault.run")).text

    committed, limited = asyncio.Event(), asyncio.Event()
    alice = (await lab.start(Bare("shop", shop), bank := Bare("bank"), Bare("vault"))).client()
    granted, asked = [await alice.send("pay", skill="shop.run") for _ in range(2)]
    await alice.send("yes", task=granted, immediately=True)
    await committed.wait()
    refunds = {"skills": ["bank.run", "vault.run"], "field": "amount", "limit": 500}
    fleet = yaml.safe_load(lab.file.read_text()) | {"totals": {"refunds": refunds}}
    lab.file.write_text(yaml.safe_dump(fleet))
    await eventually(in_force)
    limited.set()
    for task in await alice.ended(granted), await alice.send("yes", task=asked):
        assert "over the limit of 500" in task.text, task
    assert bank.turns == []
