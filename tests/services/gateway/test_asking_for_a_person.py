"""A user who asks for a person reaches the right queue, and its staff see what came before."""

import pytest

from tests.services.gateway.test_handoff import declared, handing_to, owner
from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.help_desk import Talk, start
from trunkline import Agent, Call, Principal
from trunkline.routing import load_encoder
from trunkline_protocols.errors import Unavailable

PERSON = "I need a human agent"


async def shown(lab, task):
    queued = (await lab.client("sam", "support").api("GET", "/api/queues")).json()
    (messages,) = [each["messages"] for each in queued if each["task"] == task.id]
    return [(said.get("author", said["role"]), said["text"]) for said in messages]


async def test_staff_see_this_users_conversation_so_far_and_no_other(each_lab):
    lab, queues = each_lab, {"help": {"role": "support", "history": 4}}
    await lab.start(
        Bare("shop"), Bare("front", handing_to("queue:help")),
        agents=declared(front="queue:help"), queues=queues,
    )  # fmt: skip
    alice = lab.client()
    await alice.send("too long ago", skill="shop.run", context="chat")
    await alice.send("x" * 20_000, skill="shop.run", context="chat")
    await alice.send("never mind", task=await alice.send("zxq blorp", context="other"))
    await alice.send("elsewhere", skill="shop.run", context="other")
    await lab.client("bob").send("bob's", skill="shop.run", context="chat")
    await alice.send("my lamp", skill="shop.run", context="chat")
    task = await alice.send(PERSON, context="chat")
    assert (task.data, task.hop["stage"]) == ({"queue": "help"}, "person")
    assert await owner(lab) == "queue:help"
    # Replicas of the last release can show a queue's task only if it was handed over.
    assert (await alice.api("GET", f"/api/tasks/{task.id}/trace")).json()["handoffs"] == 1
    assert "queue.allow" in [entry["rule"] for entry in await lab.audit()]

    await lab.client("sam", "support").api("POST", f"/api/queues/{task.id}", json={"text": "Yes?"})
    assert (await alice.send("it is broken", context="chat")).id == task.id
    cut = "x" * 2000 + "…"
    assert [said for said in await shown(lab, task) if said[0] != "agent"] == [
        ("user", cut),
        ("shop", cut),
        ("user", "my lamp"),
        ("shop", "my lamp"),
        ("user", PERSON),
        ("queue:help", "Yes?"),
        ("user", "it is broken"),
    ]
    handed = await alice.send("and this", skill="front.run", context="other")
    assert (await shown(lab, handed))[:2] == [("user", "elsewhere"), ("shop", "elsewhere")]


async def test_the_queue_is_chosen_by_its_name_the_agent_in_hand_and_the_users_roles(lab):
    await lab.start(
        Bare("billing"), Bare("shop"),
        agents=declared(billing="queue:disputes"),
        queues={
            "fraud": {"role": "support", "allow": []},
            "disputes": {"role": "support"},
            "help": {"role": "support"},
            "gold": {"role": "support", "allow": ["vip"], "default": True},
        },
    )  # fmt: skip
    alice = lab.client()
    await alice.send("my bill", skill="billing.run", context="billing")
    asked = [
        await alice.send(PERSON),
        await alice.send(PERSON, context="billing"),
        await alice.send("let me talk to someone in billing"),
        await alice.send("let me talk to someone about fraud"),
        await lab.client("vera", "customer", "vip").send(PERSON),
    ]
    assert [task.data["queue"] for task in asked] == "help disputes disputes help gold".split()

    job = Principal(subject="nightly", roles=("customer",), machine=True)
    told = await Client(lab.url, lab.issuer.bearer(job)).send(PERSON)
    assert "cannot put you through to a person" in told.text
    assert (await alice.send(PERSON, skill="queue:fraud")).state == "REJECTED"


async def test_help_names_only_the_skills_that_the_caller_may_use(lab):
    allowed = {"pets": {"allow": ["customer"]}, "payroll": {"allow": ["employee"]}}
    await lab.start(Bare("pets"), Bare("payroll"), agents=allowed, policy="// none")
    said = (await lab.client().send("what can you do?")).text
    assert [word in said for word in ("pets", "payroll", "person")] == [True, False, False]


async def test_a_client_at_an_agents_own_url_stays_with_the_person_that_it_asked_for(lab):
    shop = Agent("shop", "Sells things")
    for name in "find", "price":

        async def skill(call: Call) -> str:
            """Look a thing up."""
            return "found"

        skill.__name__ = name
        shop.skill(effect="read")(skill)
    await lab.start(shop, queues={"help": {"role": "support"}})
    alice = lab.client(door="shop")
    task = await alice.send(PERSON, context="chat")
    assert task.data == {"queue": "help"}
    assert (await alice.send(PERSON, context="chat")).id == task.id


async def test_with_no_queue_a_skill_whose_examples_ask_for_a_person_gets_the_request(lab):
    examples = {"desk": {"skills": {"run": {"examples": ["let me talk to someone"]}}}}
    await lab.start(Bare("desk"), Bare("shop"), agents=examples)
    assert (await lab.client().send(PERSON)).hop["skill"] == "desk.run"


async def test_a_wish_that_only_the_encoder_knows_takes_no_answer_and_no_skills_request(lab):
    try:
        load_encoder()
    except Unavailable as error:
        pytest.skip(str(error))

    async def asking(turn):
        await turn.ask("Which kind of doctor?")

    said = {
        "clinic": ["talk to a doctor", "I want to speak with a nurse", "book a consultation"],
        "tickets": ["escalate a ticket", "please escalate my case", "raise this ticket's priority"],
    }
    await lab.start(
        Bare("clinic", asking), Bare("tickets"),
        agents={name: {"skills": {"run": {"examples": said[name]}}} for name in said},
        queues={"help": {"role": "support"}}, routing={"encoder": "default"},
    )  # fmt: skip

    async def reached(*texts):
        for text in texts:
            task = await lab.client().send(text, context=str(texts))
        return task.hop["skill"]

    assert await reached("let me speak to your boss") == "queue:help"
    assert await reached("can I talk to an agent?") == "queue:help"
    assert await reached("escalate this") == "tickets.run"
    assert await reached("escalate my ticket to a manager") == "tickets.run"
    assert await reached("I'd like to speak to a doctor", "a specialist") == "clinic.run"
    assert await reached("talk to a doctor", "ugh, get me whoever is in charge") == "queue:help"
    assert "what I can help with" in (await lab.client().send("what are you good for")).text


async def test_a_wish_made_while_an_approval_shows_reaches_the_queue_and_decides_nothing(lab):
    say = Talk(await start(lab, queues={"help": {"role": "support"}}))
    refund = await say("I want a refund")
    assert (await say("yes, but first let me talk to a person")).data == {"queue": "help"}
    assert (await say.client.get(refund)).approval == refund.approval
