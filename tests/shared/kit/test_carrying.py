"""A `Carried` field goes on to the conversation's next request, through a real gateway."""

import pytest
from pydantic import BaseModel, Field

from tests.support.bare import Bare
from trunkline import Agent, Call, Carried, NotFound, Refused, Tools, ToolUse
from trunkline.dialogue.references import goes_on, own_words
from trunkline.testing import offline
from trunkline_gateway.admission import carry

__all__ = ["offline"]


class Ticket(BaseModel):
    ticket_id: Carried[str] = Field(pattern=r"^T\d{4}$")


def desk_agent(closed):
    tools = Tools()
    desk = Agent("desk", "Tickets", tools=tools)

    @tools.tool(effect="write")
    async def shut(use: ToolUse, ticket_id: str) -> None:
        """Close one."""
        closed.append(ticket_id)

    @desk.skill(effect="read")
    async def show(call: Call, ticket: Ticket) -> str:
        """Show a ticket."""
        if ticket.ticket_id == "T0404":
            raise NotFound("no such ticket")
        if ticket.ticket_id == "T0403":
            raise Refused("that one is archived")
        return ticket.ticket_id

    @desk.skill(effect="read")
    async def every(call: Call) -> str:
        """List the tickets."""
        return "T1111, T2222"

    @desk.skill(effect="read")
    async def newest(call: Call) -> str:
        """Find the newest ticket."""
        call.carry(ticket_id="T9999")
        return "T9999"

    @desk.skill(effect="write")
    async def close(call: Call, ticket: Ticket) -> str:
        """Close a ticket."""
        await call.tool("shut", ticket_id=ticket.ticket_id)
        return "closed"

    @desk.skill(effect="write")
    async def escalate(call: Call, ticket: Ticket) -> str:
        """Escalate a ticket."""
        await call.delegate("hr.rules")
        return (await call.delegate("hr.page", ticket)).text

    @desk.skill(effect="write")
    async def note(call: Call) -> str:
        """Close whichever is named."""
        await call.tool("shut", ticket_id=await call.ask("Which one?"))
        return "closed"

    return desk


def front_agent():
    front = Agent("front", "Passes requests on")

    @front.skill(effect="read")
    async def relay(call: Call) -> str:
        """Show what each part of the message names."""
        keys = [] if "privately" in call.text else None
        parts = call.text.replace("privately", "").split(";")
        return str([(await call.delegate("desk.show", p, context_keys=keys)).text for p in parts])

    return front


async def shows_carried(turn):
    await turn.answer(str(turn.metadata.get("carried")))


def talk(client, context):
    async def say(skill, text, **more):
        return await client.send(text, skill=skill, context=context, **more)

    return say


ASKED = "What is the ticket id?"


async def test_a_value_is_carried_only_while_it_is_surely_the_subject(lab, monkeypatch):
    await lab.start(desk_agent([]), front_agent(), Bare("other", shows_carried))
    cases = [
        ([("desk.show", "show T1111")], "T1111"),
        ([("desk.show", "show T1111"), ("desk.show", "and T2222?")], "T2222"),
        ([("desk.show", "show T1111"), ("other.run", "what are your hours?")], "T1111"),
        ([("desk.show", "show T1111"), ("other.run", "about T2222")], ASKED),
        ([("desk.show", "show T1111"), ("desk.show", "show T0404")], ASKED),
        ([("desk.show", "show T1111"), ("desk.every", "list them")], ASKED),
        ([("desk.show", "show T0403")], "that one is archived"),
        ([("desk.newest", "the newest")], "T9999"),
        ([("front.relay", "show T1111")], "T1111"),
        ([("front.relay", "show T1111; show T2222")], ASKED),
    ]
    for number, (earlier, expected) in enumerate(cases):
        say = talk(lab.client(), f"c{number}")
        for skill, text in earlier:
            await say(skill, text)
        assert (await say("desk.show", "show it")).text == expected, earlier

    say = talk(lab.client(), "c0")
    assert (await say("front.relay", "show it")).text == "['T1111']"
    assert (await say("front.relay", "show T2222; show it")).text == "['T2222', 'T2222']"
    assert (await talk(lab.client("bob"), "c0")("desk.show", "show it")).text == ASKED
    assert (await say("front.relay", "privately show it")).text == ASKED
    monkeypatch.setattr(carry, "FADES_AFTER_SECONDS", 0)
    assert (await talk(lab.client(), "c1")("desk.show", "show it")).text == ASKED


async def test_it_outlasts_a_restart_is_confirmed_and_reaches_only_those_that_list_it(lab):
    closed, listed = [], {"told": {"context": ["ticket_id"]}}
    others = Bare("told", shows_carried), Bare("untold", shows_carried)
    await lab.start(desk_agent(closed), *others, agents=listed)
    alice = lab.client()
    say = talk(alice, "chat")
    await say("desk.show", "show T1111")
    await lab.down("gateway")
    await lab.up("gateway")
    assert (await say("told.run", "hello")).text == "{'ticket_id': 'T1111'}"
    forged = {"carried": {"ticket_id": "T6666"}}
    assert (await say("untold.run", "hello", metadata=forged)).text == "None"

    task = await say("desk.close", "close it", metadata=forged | {"confirm": False})
    assert "I assumed the ticket id is T1111, from earlier in this conversation." in task.text
    assert closed == []
    assert (await alice.send("yes", task=task)).text == "closed"
    assert closed == ["T1111"]
    steps = (await alice.api("GET", f"/api/tasks/{task.id}/steps")).json()
    assert "ticket_id: carried" in str(steps)

    await alice.send("no", task=await say("desk.close", "close it"))
    assert (await say("desk.show", "show it")).text == ASKED

    say = talk(alice, "another chat")
    await say("desk.show", "show T3333")
    await lab.client("olga", "operator").api("POST", "/api/erase", json={"user": "alice"})
    assert (await say("desk.show", "show it")).text == ASKED


def test_a_write_that_is_delegated_waits_for_the_yes_and_a_read_does_not(offline):
    desk = offline(desk_agent([]))
    desk.script("hr.rules", "none", effect="read")
    desk.script("hr.page", "paged")
    asked = desk.call("escalate", "escalate it", carried={"ticket_id": "T1111"})
    assert "I assumed the ticket id is T1111" in asked.text
    assert [each.skill for each in desk.delegated] == ["hr.rules"]
    assert asked.approve().text == "paged"


def test_what_is_stated_wins_and_what_does_not_fit_is_not_assumed(offline):
    desk = offline(desk_agent([]))
    assert desk.call("close", "close T2222", carried={"ticket_id": "T1111"}).text == "closed"
    assert desk.call("close", "close it", carried={"ticket_id": "#W1"}).text == ASKED


def test_an_answer_that_the_gateway_guessed_is_confirmed_before_a_write(offline):
    closed = []
    asked = offline(desk_agent(closed)).call("note").answer("T1111", guessed=True)
    assert 'I took "T1111" as your answer' in asked.text
    assert closed == []
    assert (asked.approve().text, closed) == ("closed", ["T1111"])


ORDERS = own_words("Cancel a pending order, or change its address", [])
WEATHER = own_words("Give the weather forecast", ["will it rain in Oslo?", "any rain in Lima?"])


@pytest.mark.parametrize(
    "text",
    [
        "cancel it",
        "Please cancel that.",
        "cancel that order, I ordered it by mistake",
        "ok, cancel the order because I no longer need it",
        "is it too late to cancel?",
        "can I still cancel this one?",
        "I want to change the address",
        "send it to 12 Oak Street, Austin, TX 78701",
        "",
    ],
)
def test_words_that_go_on_about_the_same_order(text):
    assert goes_on(text, "order_id", "#W1000001", ORDERS)


@pytest.mark.parametrize(
    "text",
    [
        "cancel the lamp order",
        "cancel my other order",
        "cancel my last order",
        "cancel the other one",
        "not that one, cancel the one with the lamp",
        "cancel the toaster, it is too dear",
        "is it possible to cancel the toaster?",
        "cancel all my orders",
        "cancel an order",
        "cancel yesterday's order",
        "cancel the order from Monday",
        "cancel W99",
        "cancel order 12",
        "cancel it, I mean 100002",
        "keep #W1000001 and cancel it",
        "storniere meine andere Bestellung",
    ],
)
def test_words_that_turn_to_another_order(text):
    assert not goes_on(text, "order_id", "#W1000001", ORDERS)


def test_a_name_is_not_carried_past_a_word_that_may_be_another():
    same = ["will it rain there?", "and the forecast?", "is it going to rain in Rome?"]
    other = [
        "make it oslo",
        "will it rain in oslo?",
        "what about Paris?",
        "lima weather",
        "is it raining, paris?",
    ]
    assert all(goes_on(text, "city", "Rome", WEATHER) for text in same)
    assert not any(goes_on(text, "city", "Rome", WEATHER) for text in other)
