"""Running totals: no way of asking gets past the limit, and only what was not made comes back."""

import time
from decimal import Decimal
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from tests.support.bare import Bare
from tests.support.lab import ANYONE, Lab
from tests.support.tables import tables_with
from trunkline import Agent, Call, Effect, Packet, Refused, Tools, ToolUse
from trunkline_gateway import totals
from trunkline_gateway.admission import totals as counting

POLICY = f"""{ANYONE}
@id("trainees-refund-less")
forbid (principal in Role::"trainee", action in Action::"write", resource)
when {{ context.totals.refunds.greaterThan(decimal("50.0")) }};
"""
COUNTED = ["till.refund", "till.careful", "till.regret", "bank.run", "vault.run", "gone.run"]


class Refund(BaseModel):
    amount: Decimal


class Payments(BaseModel):
    amounts: list[int]
    undo: bool = False


def till(paid):
    tools = Tools()

    @tools.tool(effect="write")
    async def pay(use: ToolUse, amount: str) -> str:
        """Pay."""
        return amount

    agent = Agent("till", "Refunds", tools=tools)

    @agent.skill(effect="write")
    async def refund(call: Call, refund: Refund) -> str:
        """Refund an amount."""
        if refund.amount == 499:
            raise Refused("not that amount")
        paid.append(refund.amount)
        return "refunded"

    @agent.skill(effect="write")
    async def careful(call: Call, refund: Refund) -> str:
        """Refund an amount, once that is approved."""
        await call.require_approval("Refund it?")
        return "refunded"

    @agent.skill(effect="write")
    async def regret(call: Call, refund: Refund) -> str:
        """Pay, and only then ask."""
        await call.tool("pay", amount=str(refund.amount))
        await call.require_approval("Send a receipt?")
        return "refunded"

    @agent.skill(effect="write")
    async def saga(call: Call, payments: Payments) -> str:
        """Have the bank make each payment, with one approval."""
        inputs = [{"amount": amount, "n": n} for n, amount in enumerate(payments.amounts)]
        effects = [Effect(skill="bank.run", input=each) for each in inputs]
        grant = await call.require_approval("Pay these?", effects=effects)
        for effect in effects * 2:
            await call.delegate(effect.skill, effect.input, grant=grant)
        return "paid"

    @agent.skill(effect="write")
    async def pass_on(call: Call) -> str:
        """Hand the request to the bank."""
        await call.handoff("bank.run", Packet(goal="a refund", ask="refund 900"), when="always")

    return agent


async def bank(turn):
    """It refuses 499, fails on 498, and has a question after paying 497."""
    amount = (turn.data or {}).get("amount")
    if amount == 497:
        return await turn.ask("Paid. Another?")
    ending = {499: turn.task.reject, None: turn.task.reject, 498: turn.task.failed}.get(amount)
    return await (ending() if ending else turn.answer("paid"))


async def broker(turn):
    """It passes its input to the kit agent, as another team's agent would."""
    task = await (await turn.gateway()).send(data=turn.data, skill="till.refund")
    await turn.answer(task.state)


async def start(lab):
    lab.paid = []
    members = till(lab.paid), Bare("bank", bank), Bare("vault"), Bare("broker", broker)
    return await lab.start(
        *members,
        Bare("gone"),
        policy=POLICY,
        agents={
            "vault": {"skills": {"run": {"approval": "owner"}}},
            "till": {"handoffs": [{"to": "bank.run", "when": "always"}]},
        },
        totals={"refunds": {"skills": COUNTED, "field": "amount", "limit": 500}},
    )


@pytest.fixture(scope="module")
async def shared(tmp_path_factory, one_loop):
    yield (lab := await start(Lab(tmp_path_factory.mktemp("totals"))))
    await lab.down()


@pytest.fixture
def clock(monkeypatch):
    """Noon, so that no test runs into the next day unless it adds to `days`."""
    clock = SimpleNamespace(days=1)
    midnight = time.time_ns() // (day := 86_400 * 10**9) * day
    clock.time_ns = lambda: midnight + clock.days * day + day // 2
    for module in totals, counting:
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def user(shared, request, clock):
    return shared.client(f"user-{abs(hash(request.node.name))}")


async def refund(user, amount, skill="till.refund"):
    return await user.send(data={"amount": amount}, skill=skill)


async def used(user):
    """As a refusal tells it."""
    refusal = await refund(user, 1000)
    return Decimal(refusal.text.partition("would come to ")[2].split()[0]) - 1000


async def test_splitting_between_calls_skills_and_agents_does_not_pass_the_limit(shared, user):
    assert (await refund(user, "199.99")).state == "COMPLETED"
    assert (await refund(user, 200, "bank.run")).state == "COMPLETED"
    assert (await refund(user, 100, "broker.run")).text == "COMPLETED"
    assert (await refund(user, 0.02, "broker.run")).text == "REJECTED"
    refusal = await refund(user, "0.01001")
    assert refusal.text.startswith("over the limit of 500 (totals.refunds.limit in trunkline.yaml)")
    assert "would come to 500.0001 today (open requests count), and starts again at" in refusal.text
    assert (await shared.audit(task=refusal.id))[-1]["rule"] == "totals.refunds"
    assert (await refund(user, 0.01)).state == "COMPLETED"
    assert (await refund(shared.client("someone-else"), 500)).state == "COMPLETED"


@pytest.mark.parametrize("amount", [-5, "-0.5", "NaN", "1,000", "1e999", True, [5], {"a": 5}])
async def test_what_is_not_an_amount_is_refused(user, amount):
    task = await refund(user, amount, "bank.run")
    assert (task.state, "must be a number from 0" in task.text) == ("REJECTED", True)


async def test_a_kit_skill_is_counted_by_what_it_reads_from_words_and_answers(shared, user):
    assert (await user.send("refund 300", skill="till.refund")).state == "COMPLETED"
    before = len(shared.paid)
    assert "limit of 500" in (await user.send("refund 300", skill="till.refund")).text
    assert "from 0" in (await user.send("refund -300", skill="till.refund")).text
    first, second = [await user.send("a refund", skill="till.refund") for _ in range(2)]
    assert (await user.send("150", task=first)).state == "COMPLETED"
    assert "limit of 500" in (await user.send("150", task=second)).text
    assert (shared.paid[before:], await used(user)) == ([150], 450)


async def test_any_other_agent_is_sent_the_amount_and_no_words(shared, user):
    before = len(shared.agents["bank"].turns)
    for task in (
        await user.send("refund 900", skill="bank.run"),
        await user.send("no, 900", {"amount": 1}, skill="bank.run"),
        await user.send(data={"sum": 900}, skill="bank.run"),
        await user.send(skill="till.pass_on"),
    ):
        assert "limited by the total refunds, so it needs amount" in task.text, task
    assert len(shared.agents["bank"].turns) == before


async def test_an_amount_in_an_answer_is_more_and_a_no_does_not_undo_the_first(user):
    task = await refund(user, 497, "bank.run")
    for answer, cause in ({"text": "yes, 900"}, "needs amount"), ({"data": {"amount": 4}}, "500"):
        with pytest.raises(Exception, match=cause):
            await user.send(**answer, task=task)
    assert (await user.send(data={"more": False}, task=task)).state == "REJECTED"
    assert await used(user) == 497


async def test_a_repeated_message_is_counted_once(user):
    for _ in range(2):
        await user.send(data={"amount": 300}, skill="till.refund", id="the-same")
    assert await used(user) == 300


@pytest.mark.parametrize(
    ("skill", "amount", "answer", "kept"),
    [
        ("till.refund", 499, None, False),
        ("bank.run", 499, None, False),
        ("bank.run", 498, None, True),
        ("till.careful", 400, "no", False),
        ("till.careful", 400, "cancel", False),
        ("till.careful", 400, "yes", True),
        ("till.regret", 400, "no", True),
        ("till.regret", 400, "cancel", True),
        ("vault.run", 400, "no", False),
        ("vault.run", 400, "cancel", False),
        ("bank.run", 497, "cancel", True),
    ],
)
async def test_an_amount_comes_back_only_if_it_was_surely_not_made(
    user, skill, amount, answer, kept
):
    task = await refund(user, amount, skill)
    if answer:
        assert await used(user) == amount
        await (user.cancel(task) if answer == "cancel" else user.send(answer, task=task))
    assert await used(user) == (amount if kept else 0)


async def test_a_result_that_the_gateway_refuses_stays_counted(user):
    contract = {"contract": {"output_schema": {"type": "array"}}}
    task = await user.send(data={"amount": 400}, skill="bank.run", metadata=contract)
    assert (task.state, await used(user)) == ("FAILED", 400)


async def test_an_amount_that_never_reached_its_agent_comes_back(shared, user):
    await shared.down("gone")
    assert ((await refund(user, 400, "gone.run")).state, await used(user)) == ("FAILED", 0)


async def test_a_saga_that_would_pass_the_limit_is_refused_before_anyone_is_asked(shared, user):
    before = len(shared.agents["bank"].turns)
    task = await user.send(data={"amounts": [300, 300]}, skill="till.saga")
    assert (task.state, "would come to 600" in task.text) == ("REJECTED", True)
    assert (len(shared.agents["bank"].turns), await used(user)) == (before, 0)


async def test_what_a_saga_needs_is_set_aside_and_each_effect_is_counted_once(user):
    task = await user.send(data={"amounts": [300, 200]}, skill="till.saga")
    assert (await refund(user, 1)).state == "REJECTED"
    await user.send("no", task=task)
    task = await user.send(data={"amounts": [300, 200]}, skill="till.saga")
    assert ((await user.send("yes", task=task)).text, await used(user)) == ("paid", 500)


async def test_a_total_starts_again_but_an_approval_cannot_be_saved_up_for_then(user, clock):
    await refund(user, 100)
    task = await user.send(data={"amounts": [400]}, skill="till.saga")
    clock.days += 1
    assert await used(user) == 400
    assert ((await user.send("yes", task=task)).text, await used(user)) == ("paid", 400)
    clock.days += 1
    assert await used(user) == 0


async def test_a_rule_reads_the_total_and_the_service_agrees(shared, clock):
    trainee = shared.client("tess", "trainee")
    assert (await trainee.send("refund 30", skill="till.refund")).state == "COMPLETED"
    for task in (
        await trainee.send("refund 30", skill="till.refund"),
        await refund(trainee, 30, "bank.run"),
        await trainee.send(data={"amounts": [30]}, skill="till.saga"),
    ):
        assert "rule trainees-refund-less forbids it; the total refunds for tess" in task.text
    assert (await refund(trainee, 20)).state == "COMPLETED"


async def test_erasure_keeps_a_users_amounts_only_while_their_period_runs(shared, clock):
    await refund(erin := shared.client("erin"), 400)
    operator = shared.client("olga", "operator")
    await operator.api("POST", "/api/erase", json={"user": "erin"})
    assert await used(erin) == 400
    assert tables_with(shared, "erin") >= {"counted"}
    clock.days += 31
    await operator.api("POST", "/api/erase", json={"user": "erin"})
    assert tables_with(shared, "erin") == {"hops", "receipts"}
