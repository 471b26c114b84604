"""Handoff: the owner of a conversation changes, and the user's next turn goes to the new one."""

import asyncio

import pytest

from tests.support.bare import Bare
from tests.support.lab import ANYONE
from trunkline import Agent, Call, Packet

PACKET = {
    "goal": "Settle a double charge",
    "facts": {"order_id": "#1"},
    "actions": ["looked the order up"],
    "questions": ["was it really twice?"],
    "ask": "Check the ledger",
}


def handing_to(to, when="dispute"):
    async def behave(turn):
        await turn.finish("", {"handoff": {"to": to, "when": when, "packet": PACKET}})

    return behave


def declared(**targets):
    return {name: {"handoffs": [{"to": to, "when": "dispute"}]} for name, to in targets.items()}


async def owner(lab, context="chat"):
    asked = await lab.client().api("GET", "/api/conversation", params={"contextId": context})
    return asked.json()["owner"]


@pytest.fixture
async def desk(each_lab):
    front, desk = Bare("front", handing_to("desk.run")), Bare("desk")
    await each_lab.start(front, desk, Bare("other"), agents=declared(front="desk.run"))
    return desk


async def test_the_new_owner_gets_the_packet_and_answers_on_the_same_task(lab, desk):
    task = await lab.client().send("private words", skill="front.run", context="chat")
    assert (task.state, task.provenance["agent"]) == ("COMPLETED", "desk")
    assert desk.turns[0].metadata["handoff"]["packet"] == PACKET
    assert "Confirmed: order_id is #1" in desk.turns[0].text
    assert b"private words" not in desk.received


async def test_the_next_turn_goes_to_the_new_owner_even_after_a_restart(lab, desk):
    await lab.client(door="front").send("hello", context="chat")
    await lab.restart()
    for door in None, "front":
        task = await lab.client(door=door).send("and another thing", context="chat")
        assert (task.hop["skill"], task.hop["stage"]) == ("desk.run", "owner")
    assert (await lab.client().send("hi", skill="other.run", context="chat")).hop[
        "skill"
    ] == "other.run"
    assert (await lab.client("bob").send("hi there", context="chat")).hop["stage"] != "owner"


async def test_a_delegation_leaves_the_conversation_with_its_caller(lab):
    async def delegating(turn):
        await turn.answer((await (await turn.gateway()).send("hi", skill="front.run")).text)

    members = Bare("top", delegating), Bare("front", handing_to("desk.run")), Bare("desk")
    await lab.start(*members, agents=declared(front="desk.run"))
    task = await lab.client().send(skill="top.run", context="chat")
    assert "has no conversation to hand off" in task.text
    assert await owner(lab) is None


async def test_the_old_owner_can_no_longer_act_for_the_user(lab):
    async def asks(turn):
        await turn.ask("Which order?")

    front = Bare("front", handing_to("desk.run"))
    await lab.start(front, Bare("desk", asks), agents=declared(front="desk.run"))
    assert (await lab.client().send(skill="front.run")).text == "Which order?"
    assert (await (await front.turns[0].gateway()).api("GET", "/agents")).status_code == 403


async def test_the_second_of_one_handoff_is_refused(lab):
    members = Bare("a", handing_to("b.run")), Bare("b", handing_to("c.run")), (c := Bare("c"))
    await lab.start(*members, agents=declared(a="b.run", b="c.run"), budget={"max_handoffs": 1})
    task = await lab.client().send(skill="a.run", context="chat")
    assert task.text.startswith("budget exceeded: handoff 2 of 1 (a → b → c)")
    assert (task.state, c.turns, await owner(lab)) == ("REJECTED", [], "b")


async def test_an_immediate_hand_back_is_refused(lab):
    members = Bare("a", handing_to("b.run")), Bare("b", handing_to("a.run"))
    await lab.start(*members, agents=declared(a="b.run", b="a.run"))
    task = await lab.client().send(skill="a.run", context="chat")
    assert task.text == "a conversation cannot be handed straight back (a → b → a)"
    assert await owner(lab) == "b"


async def test_a_hand_back_is_allowed_once_the_user_has_spoken(lab):
    async def a(turn):
        await (turn.answer("back") if "handoff" in turn.metadata else handing_to("b.run")(turn))

    async def b(turn):
        await (turn.ask("Sure?") if "handoff" in turn.metadata else handing_to("a.run")(turn))

    await lab.start(Bare("a", a), Bare("b", b), agents=declared(a="b.run", b="a.run"))
    await lab.client().send(skill="a.run", context="chat")
    assert (await lab.client().send("not really", context="chat")).text == "back"
    assert await owner(lab) == "a"


@pytest.mark.parametrize(
    ("rule", "state"),
    [
        ({"to": "desk.run", "when": "dispute", "match": "twice"}, "COMPLETED"),
        ({"to": "desk.run", "when": "dispute", "match": "fraud"}, "REJECTED"),
        ({"to": "desk.run", "when": "bored"}, "REJECTED"),
        ({"to": "front.run", "when": "dispute"}, "REJECTED"),
    ],
)
async def test_the_target_and_the_condition_must_be_declared(lab, rule, state):
    members = Bare("front", handing_to("desk.run")), Bare("desk")
    await lab.start(*members, agents={"front": {"handoffs": [rule]}})
    assert (await lab.client().send("charged twice", skill="front.run")).state == state


@pytest.mark.parametrize("via", ["", "front"])
async def test_policy_must_allow_both_the_user_and_the_agent_that_hands_off(lab, via):
    forbid = (
        f'forbid (principal, action, resource == Agent::"desk") when {{ context.via == "{via}" }};'
    )
    members = Bare("front", handing_to("desk.run")), (desk := Bare("desk"))
    await lab.start(*members, agents=declared(front="desk.run"), policy=ANYONE + forbid)
    task = await lab.client().send(skill="front.run", context="chat")
    assert (task.state, desk.turns, await owner(lab)) == ("REJECTED", [], None)


async def test_of_two_racing_handoffs_of_one_conversation_one_wins(each_lab):
    members = Bare("a", handing_to("x.run")), Bare("b", handing_to("y.run")), Bare("x"), Bare("y")
    await each_lab.start(*members, agents=declared(a="x.run", b="y.run"))
    sends = [each_lab.client().send(skill=f"{name}.run", context="chat") for name in "ab"]
    won, lost = sorted(await asyncio.gather(*sends), key=lambda task: task.state)
    assert (won.state, lost.state) == ("COMPLETED", "REJECTED")
    assert await owner(each_lab) == won.provenance["agent"]


async def test_the_user_can_take_a_conversation_back_and_a_bystander_cannot_end_it(lab, desk):
    async def meddles(turn):
        await turn.answer(
            str((await (await turn.gateway()).api("DELETE", "/api/conversation")).status_code)
        )

    lab.agents["other"].behave = meddles
    await lab.client().send(skill="front.run", context="chat")
    assert (await lab.client().send(skill="other.run", context="chat")).text == "403"
    await lab.client().api("DELETE", "/api/conversation", params={"contextId": "chat"})
    assert await owner(lab) is None


async def test_a_person_in_a_queue_can_own_the_conversation(each_lab):
    lab = each_lab
    await lab.start(
        Bare("front", handing_to("queue:help")),
        agents=declared(front="queue:help"),
        queues={"help": {"role": "support"}},
    )
    alice, sam = lab.client("alice", "customer", "support"), lab.client("sam", "support")
    task = await alice.send("charged twice", skill="front.run", context="chat")
    assert (task.state, task.data, await owner(lab)) == (
        "INPUT_REQUIRED",
        {"queue": "help"},
        "queue:help",
    )
    assert (await alice.send("on Monday", context="chat")).id == task.id
    path = f"/api/queues/{task.id}"
    for outsider in alice, lab.client("bob"):
        assert (await outsider.api("GET", "/api/queues")).json() == []
        assert (await outsider.api("POST", path, json={"text": "hi"})).status_code == 404

    (waiting,) = (await sam.api("GET", "/api/queues")).json()
    assert waiting["packet"] == PACKET
    assert [m["text"] for m in waiting["messages"] if m["role"] == "user"] == [
        "charged twice",
        "on Monday",
    ]
    await sam.api("POST", path, json={"text": "Which card?"})
    assert (await alice.get(task)).text == "Which card?"
    await sam.api("POST", path, json={"text": "Sorted.", "close": True})
    assert ((await alice.get(task)).text, await owner(lab)) == ("Sorted.", None)
    assert (await sam.api("POST", path, json={"text": "more"})).status_code == 409


async def test_kit_agents_hand_off_and_let_go(lab):
    front, desk = Agent("front", "Greets"), Agent("desk", "Settles")

    @front.skill(effect="read")
    async def greet(call: Call) -> str:
        await call.artifact("so far", "I will pass you on.")
        await call.handoff("desk.settle", Packet(**PACKET), when="dispute")

    @desk.skill(effect="read")
    async def settle(call: Call) -> str:
        if call.packet:
            return f"about {call.packet.facts['order_id']}"
        await call.release()
        return "goodbye"

    await lab.start(front, desk, agents=declared(front="desk.settle"))
    task = await lab.client().send(skill="front.greet", context="chat")
    assert [artifact["name"] for artifact in task.json["artifacts"]] == ["so far", "result"]
    assert (task.text, await owner(lab)) == ("about #1", "desk")
    assert (await lab.client().send("thanks", context="chat")).text == "goodbye"
    assert await owner(lab) is None


async def test_a_handoff_to_a_queue_is_paid_for_too(lab):
    await lab.start(
        Bare("front", handing_to("queue:people")),
        agents=declared(front="queue:people"),
        queues={"people": {"role": "manager"}},
        budget={"max_handoffs": 0},
    )
    assert "handoff 1 of 0" in (await lab.client().send(skill="front.run")).text


async def test_an_agent_acting_as_itself_has_no_conversation_to_be_handed_off(lab, desk):
    task = await (await lab.agent_client("other")).send(skill="front.run")
    assert (task.state, "not called by a person" in task.text) == ("REJECTED", True)
