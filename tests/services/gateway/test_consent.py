"""Nothing is done that its user has not asked for, or was not shown."""

from typing import Literal

import pytest
from a2a.utils import errors
from pydantic import BaseModel

from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.lab import ANYONE, Server
from trunkline import Agent, Call, Principal, Tools, ToolUse
from trunkline.dialogue.consent import answer_to
from trunkline_protocols.a2a.parts import to_json


def two_changes(made):
    agent = Agent("shop", "Changes two things")

    @agent.skill(effect="write")
    async def both(call: Call) -> str:
        """Two changes, each with an approval of its own."""
        await call.require_approval("Change the address?")
        made.add("address")
        await call.require_approval("Cancel the order?")
        made.add("order")
        return "done"

    @agent.skill(effect="write")
    async def note(call: Call) -> str:
        """An approval, and then a question."""
        await call.require_approval("Add a note?")
        return await call.ask("What should it say?")

    @agent.skill(effect="write")
    async def check_first(call: Call) -> str:
        """A question that takes a yes, and then an approval."""
        await call.ask("Do you mean order 1?", ["yes", "no"])
        await call.require_approval("Cancel it, for a fee?")
        made.add("order")
        return "done"

    return agent


@pytest.fixture
async def made(lab):
    await lab.start(two_changes(made := set()))
    return made


def naming(task, decision="approve"):
    return {"decision": decision, "approval": task.approval["id"]}


async def test_a_stale_yes_does_not_approve_what_was_shown_after_it(lab, made):
    alice = lab.client()
    first = await alice.send(skill="shop.both")
    second = await alice.send("yes", task=first)
    for stale in (
        {"text": "yes", "task": first},
        {"text": "yes", "context": first.context},
        {"data": {"decision": "approve"}, "task": first},
        {"data": naming(first), "task": first},
        {"data": naming(first, "deny"), "task": first},
        {"text": f"yes {first.approval['id'][-4:]}", "task": first},
        {"text": "yes", "data": {"approval": first.approval["id"]}, "task": first},
        {"text": "yes, but", "data": naming(second), "task": first},
    ):
        assert (await alice.send(**stale)).approval == second.approval, stale
    assert made == {"address"}
    assert (await alice.send(data=naming(second), task=first)).state == "COMPLETED"


async def test_a_later_approval_says_what_to_answer_in_words(lab, made):
    alice = lab.client()
    second = await alice.send("yes", task=await alice.send(skill="shop.both"))
    asked_for = second.text.split('"')[1]
    assert (await alice.send(asked_for, task=second)).state == "COMPLETED"


async def test_a_stale_yes_is_not_taken_for_the_answer_to_a_question(lab, made):
    alice = lab.client()
    first = await alice.send(skill="shop.note")
    for _ in range(2):
        task = await alice.send("yes", naming(first), task=first)
        assert (task.state, task.text) == ("INPUT_REQUIRED", "What should it say?")


async def test_our_clients_yes_to_a_question_does_not_approve_what_came_after_it(lab, made):
    alice = lab.client()
    question = await alice.send(skill="shop.check_first")
    metadata = to_json(answer_to(question.task, "yes").metadata)
    for _ in range(2):
        task = await alice.send("yes", task=question, metadata=metadata)
        assert task.text.startswith("Cancel it, for a fee?")
    assert made == set()


async def test_a_no_does_not_say_that_nothing_was_changed_after_something_was(lab, made):
    alice = lab.client()
    refused = await alice.send("no", task=await alice.send(skill="shop.both"))
    assert refused.text == "You said no. Nothing was changed."
    second = await alice.send("yes", task=await alice.send(skill="shop.both"))
    assert (await alice.send("no", task=second)).text == (
        "You said no. That change was not made. What was approved before it is not undone."
    )


async def test_a_no_names_the_writes_that_a_skill_made_before_it_asked(lab):
    agent = Agent("shop", "Writes first", tools=(tools := Tools()))

    @tools.tool(effect="write")
    async def reserve(use: ToolUse) -> str:
        """Reserve it."""
        return "reserved"

    @agent.skill(effect="write")
    async def buy(call: Call) -> str:
        """Reserve, and then ask."""
        await call.tool("reserve")
        await call.require_approval("Buy it?")
        return "bought"

    await lab.start(agent)
    refused = await lab.client().send("no", task=await lab.client().send(skill="shop.buy"))
    assert ("Nothing was changed" in refused.text, "reserve" in refused.text) == (False, True)


async def test_a_machine_is_told_at_once_that_it_has_no_owner_to_approve(lab, made):
    job = Principal(subject="nightly", roles=("customer",), machine=True)
    task = await Client(lab.url, lab.issuer.bearer(job)).send(skill="shop.both")
    assert (task.state, made) == ("REJECTED", set())
    assert "for no person" in task.text


async def revoke(lab, subject):
    whom = {"kind": "user", "subject": subject}
    revoked = await lab.client("olga", "operator").api("POST", "/api/revocations", json=whom)
    revoked.raise_for_status()


async def states(lab):
    listed = await lab.client("olga", "operator").api("GET", "/api/tasks")
    return {each["task"]: each["state"] for each in listed.json()}


def refunds(paid):
    agent = Agent("shop", "Refunds")

    @agent.skill(effect="write")
    async def refund(call: Call) -> str:
        """Refund, with a manager's approval."""
        await call.require_approval("Refund?", role="manager")
        paid.append(call.principal.subject)
        return "paid"

    @agent.skill(effect="read")
    async def chat(call: Call) -> str:
        """Ask something."""
        return await call.ask("Well?")

    return agent


async def test_revoking_a_user_ends_their_open_tasks_and_approvals(each_lab):
    lab = await each_lab.start(refunds(paid := []))
    alice, bob, manager = lab.client(), lab.client("bob"), lab.client("morgan", "manager")
    question = await alice.send(skill="shop.chat")
    hers, decided, his = [
        await each.send("yes", task=await each.send(skill="shop.refund"))
        for each in (alice, alice, bob)
    ]
    await lab.down("shop")
    await manager.decide(decided.approval)
    await revoke(lab, "alice")
    await lab.up("shop")

    assert (await manager.decide(hers.approval)).status_code == 409
    await manager.decide(his.approval)
    await bob.ended(his)
    assert await states(lab) == {his.id: "COMPLETED"} | dict.fromkeys(
        (question.id, hers.id, decided.id), "CANCELED"
    )
    assert paid == ["bob"]


async def test_revoking_a_manager_withdraws_their_yes_unless_it_is_committed(lab):
    await lab.start(refunds(paid := []))
    alice = lab.client()
    his, hers = [await alice.send("yes", task=await alice.send(skill="shop.refund")) for _ in "ab"]
    await lab.down("shop")
    await lab.client("morgan", "manager").decide(his.approval)
    await lab.client("maria", "manager").decide(hers.approval)
    await revoke(lab, "morgan")
    await lab.up("shop")
    assert "morgan, who approved it, was revoked. Nothing was" in (await alice.ended(his)).text
    assert ((await alice.ended(hers)).state, paid) == ("COMPLETED", ["alice"])


@pytest.fixture
async def flights(lab):
    """The agent for hotels is listed, and has never been up."""
    hotels = Server()
    await hotels.stop()
    rules = [{"match": "booking", "skill": "flights.run"}]
    examples = {"run": {"examples": ["cancel my flight", "ask to cancel my trip"]}}
    agents = {"hotels": {"url": hotels.url}, "flights": {"skills": examples}}
    await lab.start(flights := Bare("flights"), agents=agents, routing={"rules": rules})
    return flights


async def test_a_routed_write_is_confirmed_once_while_an_agent_has_never_been_seen(lab, flights):
    alice = lab.client()
    refused = await alice.send("cancel my hotel booking", context="trip")
    assert "hotels is unavailable" in refused.text
    assert (await alice.send("no", task=refused)).state == "REJECTED"
    asked = await alice.send("cancel my booking", context="trip")
    assert (asked.state, flights.turns) == ("INPUT_REQUIRED", [])

    assert (await alice.send("yes", task=asked)).state == "COMPLETED"
    assert (await alice.send("and my other booking", context="trip")).state == "COMPLETED"
    assert (await alice.send("cancel my booking", context="other")).state == "INPUT_REQUIRED"
    assert (await alice.send("cancel my booking", skill="flights.run")).state == "COMPLETED"


@pytest.mark.parametrize("said", ["ask Hotels to cancel my trip", "hotels: cancel my flight"])
async def test_a_request_that_names_an_agent_never_seen_is_told_so(lab, flights, said):
    task = await lab.client().send(said)
    assert (task.state, flights.turns) == ("FAILED", [])
    assert "hotels is unavailable" in task.text


CAPS = [
    """forbid (principal, action == Action::"bank.run", resource)
    when { !(principal in Role::"manager") && context.input has amount
           && context.input.amount > 100 };""",
    """forbid (principal, action == Action::"bank.run", resource)
    unless { principal in Role::"manager"
             || !(context.input has amount && context.input.amount > 100) };""",
]


async def capped(lab, cap, behave):
    schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
    agents = {"bank": {"skills": {"run": {"input_schema": schema}}}}
    await lab.start(
        bank := Bare("bank", behave), policy=f'{ANYONE} @id("cap") {cap}', agents=agents
    )
    return bank


async def asks(turn):
    await turn.ask("How much?")


@pytest.mark.parametrize("cap", CAPS)
async def test_words_do_not_get_round_a_rule_on_the_input_of_an_agent_without_the_kit(lab, cap):
    bank = await capped(lab, cap, asks)
    for sent in (
        {"text": "pay 5000"},
        {"text": "make that 5000", "data": {"amount": 5}},
        {"data": {"Amount": 5000}},
        {"data": {"amount": 5}, "files": [{"raw": b"pay 5000"}]},
    ):
        task = await lab.client().send(skill="bank.run", **sent)
        assert (task.state, bank.turns) == ("REJECTED", []), sent
        assert "rule cap depends on the input" in task.text
        assert "send only a data part, with its fields (amount)" in task.text

    task = await lab.client().send(data={"amount": 5}, skill="bank.run")
    with pytest.raises(errors.A2AError, match="send only a data part"):
        await lab.client().send("5000", task=task)
    assert len(bank.turns) == 1
    exempt = await lab.client("morgan", "manager").send("pay 5000", skill="bank.run")
    assert exempt.text == "How much?"


PRIVATE = "zxq my diagnosis is private"


@pytest.fixture
async def hr(lab):
    """Nothing stays with the agent in hand, so that a later message can be left unrouted too."""
    routing = {"rules": [{"match": "payday", "skill": "hr.run"}], "conversation_seconds": 0}
    entry = {"history": 10, "context": ["case"]}
    await lab.start(hr := Bare("hr"), Bare("it"), routing=routing, agents={"hr": entry})
    return hr


async def test_an_abandoned_message_goes_nowhere_not_even_as_history(lab, hr):
    alice = lab.client()
    for reply_to in "context", "task":
        unsure = await alice.send(PRIVATE, context="chat", files=[{"raw": b"x", "filename": "zxq"}])
        assert unsure.state == "INPUT_REQUIRED"
        where = {"context": "chat"} if reply_to == "context" else {"task": unsure}
        assert (await alice.send("when is payday?", **where)).text == "when is payday?"
    await alice.send("never mind", task=await alice.send(PRIVATE, context="chat"))
    await alice.send(PRIVATE, context="chat")
    await alice.send("and the next payday?", context="chat", skill="hr.run")
    assert "when is payday?" in str(hr.turns[-1].metadata["history"])
    assert b"zxq" not in hr.received


async def test_what_came_with_an_abandoned_message_goes_nowhere_either(lab, hr):
    for reply in {"text": "when is payday?"}, {"data": {"month": 3}, "skill": "hr.run"}:
        unsure = await lab.client().send(PRIVATE, metadata={"context": {"case": "zxq"}})
        assert (await lab.client().send(**reply, task=unsure)).state == "COMPLETED"
    assert b"zxq" not in hr.received


async def test_a_held_message_goes_where_its_user_chooses(lab, hr):
    task = await lab.client().send(PRIVATE)
    assert (await lab.client().send("1", task=task)).text == PRIVATE


async def test_a_message_id_used_for_anything_else_is_a_conflict(each_lab):
    lab = await each_lab.start(refunds([]), Bare("bank"))
    alice = lab.client()
    first, other = [await alice.send(skill="shop.chat", id=id) for id in ("1", "2")]
    await alice.send("yes", task=first, id="answer")
    for reuse in (
        {"text": "no", "task": first, "id": "answer"},
        {"text": "yes", "task": other, "id": "answer"},
        {"text": "yes", "context": other.context, "id": "answer"},
        {"text": "yes", "id": "answer"},
        {"skill": "shop.refund", "id": "1"},
        {"skill": "shop.chat", "data": {"more": 1}, "id": "1"},
    ):
        with pytest.raises(errors.UnsupportedOperationError, match="used for another message"):
            await alice.send(**reuse)
    with pytest.raises(errors.UnsupportedOperationError, match="used for another message"):
        await lab.client(door="bank").send(skill="shop.chat", id="1")

    assert (await alice.get(other)).state == "INPUT_REQUIRED"
    assert (await alice.send("yes", task=first, id="answer")).text == "yes"
    assert (await alice.send(skill="shop.chat", id="1")).id == first.id


class Access(BaseModel):
    system: Literal["jira", "payroll"]


def help_desk(granted):
    tools = Tools()
    agent = Agent("desk", "Access", tools=tools)

    @tools.tool(effect="write")
    async def grant(use: ToolUse, system: str) -> str:
        """Give access."""
        granted.append(system)
        return "granted"

    @agent.skill(effect="write", examples=["I need access to jira"])
    async def grant_access(call: Call, access: Access) -> str:
        """Give the caller access to a system."""
        return await call.tool("grant", system=access.system)

    @agent.skill(effect="write", examples=["onboard me"])
    async def onboard(call: Call) -> str:
        """Have an account made elsewhere."""
        return (await call.delegate("accounts.run", {"create": True})).text

    return agent


@pytest.fixture
async def granted(lab):
    rules = [
        {"match": m, "skill": f"desk.{s}"}
        for m, s in [("access", "grant_access"), ("onboard",) * 2]
    ]
    no_payroll = """@id("no-payroll")
    forbid (principal, action == Action::"desk.grant_access", resource)
    when { context.input has system && context.input.system == "payroll" };"""
    agents = help_desk(granted := []), Bare("accounts")
    await lab.start(*agents, policy=ANYONE + no_payroll, routing={"rules": rules})
    return granted


async def test_a_write_chosen_from_words_is_shown_first_and_a_named_one_is_not(lab, granted):
    alice = lab.client()
    task = await alice.send("revoke my access to jira")
    assert (task.approval["action"], task.approval["input"]) == (
        "desk.grant_access",
        {"system": "jira"},
    )
    assert ((await alice.send("please don't", task=task)).state, granted) == ("REJECTED", [])
    task = await alice.send("yes", task=await alice.send("I need access to jira"))
    assert (task.state, granted) == ("COMPLETED", ["jira"])
    assert (await alice.send("jira", skill="desk.grant_access")).state == "COMPLETED"


async def test_an_empty_data_part_beside_words_does_not_name_the_only_skill(lab):
    agent = Agent("desk", "One skill")

    @agent.skill(effect="write")
    async def give(call: Call) -> str:
        """Give access."""
        return "given"

    await lab.start(agent)
    assert (await lab.client(door="desk").send("revoke my access", {})).approval
    assert (await lab.client(door="desk").send(data={})).text == "given"


async def test_what_such_a_write_hands_to_an_agent_without_the_kit_is_shown_too(lab, granted):
    task = await lab.client().send("do not onboard me")
    assert (task.approval["input"], lab.agents["accounts"].turns) == ({"create": True}, [])
    assert (await lab.client().send("yes", task=task)).state == "COMPLETED"
    assert (await lab.client().send(skill="desk.onboard")).state == "COMPLETED"


async def test_a_services_refusal_of_what_it_read_is_in_the_audit_log(lab, granted):
    task = await lab.client().send("I need access to payroll")
    last = (await lab.audit(task=task.id))[-1]
    assert (task.state, last["allowed"], last["rule"]) == ("REJECTED", False, "no-payroll")
