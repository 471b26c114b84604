"""Guardrails and approvals: what people are shown is masked, and is exactly what is then sent."""

import json

import pytest
from pydantic import BaseModel
from starlette.responses import JSONResponse

from tests.support.bare import Bare, echo
from tests.support.guardrail import CARD, FORBIDDEN, MASK, REASON, Guardrail
from tests.support.lab import Lab
from trunkline import Agent, Call, Effect, TrunklineError

ON_FILE = {"card": CARD, "forbidden": FORBIDDEN}
IBAN = "GB82WEST12345698765432"


class Payment(BaseModel):
    to: str


def shop():
    agent = Agent("shop", "Pays")

    @agent.skill(effect="write")
    async def pay(call: Call, payment: Payment) -> str:
        """Pay to an account that is on file."""
        account = ON_FILE.get(payment.to, payment.to)
        await call.progress(f"Found {account}")
        effect = Effect(skill="bank.run", input={"to": account, "from": IBAN})
        grant = await call.require_approval(f"Pay {account}?", effects=[effect], role="manager")
        return (await call.delegate(effect.skill, effect.input, grant=grant)).text

    @agent.skill(effect="write")
    async def tip(call: Call) -> str:
        """Pay with no approval, and report how that went."""
        try:
            return (await call.delegate("bank.run", {"to": "waiter"})).text
        except TrunklineError as error:
            return json.dumps([str(error), error.provenance["uncertainty"]])

    return agent


@pytest.fixture(scope="module")
async def _fleet(tmp_path_factory, one_loop):
    async def masks_ibans(body):
        texts = [text.replace(IBAN, "<IBAN>") for text in body["texts"]]
        return JSONResponse({"action": "GUARDRAIL_INTERVENED", "texts": texts})

    lab = Lab(tmp_path_factory.mktemp("approved"))
    async with Guardrail() as lab.guardrail, Guardrail() as banks_own:
        banks_own.instead = masks_ibans
        await lab.start(
            *(shop(), Bare("bank"), Bare("held")),
            agents={
                "bank": {"guardrails": [{"url": banks_own.url}]},
                "held": {"skills": {"run": {"approval": "owner"}}},
            },
            guardrails=[{"url": lab.guardrail.url}],
        )
        yield lab
        await lab.down()


@pytest.fixture
def fleet(_fleet):
    _fleet.guardrail.numbered, _fleet.agents["bank"].behave = False, echo
    yield _fleet
    everything = _fleet.stored("gateway") + _fleet.agents["bank"].received
    assert CARD.encode() not in everything
    assert FORBIDDEN.encode() not in everything
    assert IBAN.encode() not in _fleet.agents["bank"].received


async def approved(lab, task):
    await lab.client().send("yes", task=task)
    await lab.client("morgan", "manager").decide(task.approval)
    return await lab.client().ended(task)


async def test_an_effect_is_masked_once_before_it_is_shown_and_hashed(fleet):
    fleet.guardrail.numbered = True
    events = [each async for each in fleet.client().stream(data={"to": "card"}, skill="shop.pay")]
    assert "Found <CARD" in json.dumps(events)
    task = await fleet.client().get(events[0]["task"]["id"])
    (effect,) = task.approval["effects"]
    assert (effect["input"]["to"][:5], effect["input"]["from"]) == ("<CARD", "<IBAN>")
    assert (await approved(fleet, task)).state == "COMPLETED"
    assert fleet.agents["bank"].turns[-1].data == effect["input"]


async def test_a_request_that_the_gateway_holds_is_masked_before_it_is_shown(fleet):
    task = await fleet.client().send(data={"to": CARD}, skill="held.run")
    assert task.approval["input"] == {"to": MASK}
    assert (await fleet.client().send("yes", task=task)).data == {"to": MASK}


async def test_a_blocked_proposal_asks_nobody(fleet):
    task = await fleet.client("bob").send(data={"to": "forbidden"}, skill="shop.pay")
    assert (task.state, REASON in task.text) == ("REJECTED", True)
    assert await fleet.client("bob").approvals() == []


async def test_an_approved_change_whose_result_is_blocked_is_told_as_done(fleet):
    fleet.agents["bank"].behave = lambda turn: turn.answer(FORBIDDEN)
    task = await fleet.client().send(data={"to": "carol"}, skill="shop.pay")
    done = await approved(fleet, task)
    assert done.state == "COMPLETED"
    assert done.text.startswith("bank.run was done, and its result is withheld.")


async def test_the_caller_of_a_write_whose_result_is_blocked_is_told_that_it_stands(fleet):
    fleet.agents["bank"].behave = lambda turn: turn.answer(FORBIDDEN)
    said, doubts = json.loads((await fleet.client().send(skill="shop.tip")).text)
    assert "any change that it made stands" in said
    assert doubts == ["a change may have been made in part, and was not undone"]


async def test_the_reason_for_a_decision_is_masked(fleet):
    task = await fleet.client().send(data={"to": "dave"}, skill="shop.pay")
    await fleet.client().send("yes", task=task)
    manager, path = fleet.client("morgan", "manager"), f"/api/approvals/{task.approval['id']}"
    blocked = await manager.api("POST", path, json={"decision": "deny", "reason": FORBIDDEN})
    assert (blocked.status_code, REASON in blocked.text) == (422, True)
    await manager.api("POST", path, json={"decision": "deny", "reason": f"{CARD} is stolen"})
    assert f"{MASK} is stolen" in (await fleet.client().ended(task)).text
