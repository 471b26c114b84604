"""The supervisor: several requests at once, and a dispute handed to billing."""

import pytest


async def trace(client, task):
    return (await client.api("GET", f"/api/tasks/{task.id}/trace")).json()


@pytest.mark.parametrize("door", [None, "supervisor"])
@pytest.mark.parametrize("fleet", ["retail", "shop"], ids=["with the encoder", "without"])
async def test_three_requests_go_to_three_specialists_and_come_back_as_one(request, fleet, door):
    alice = request.getfixturevalue(fleet).client("alice", door=door)
    text = (
        "Where is #W1000003, what are the rules for returns, and which payment methods do I have?"
    )
    task = await alice.send(text)
    assert (task.state, task.provenance["agent"]) == ("COMPLETED", "supervisor")
    status, rules, methods = task.provenance["sources"]
    assert [each["skill"] for each in (status, rules, methods)] == [
        "orders.status",
        "policy.answer",
        "billing.methods",
    ]
    assert status["sources"][0]["skill"] == "policy.check"
    for said in "#W1000003: delivered", "return", "2478":
        assert said in task.text


async def test_a_request_that_fails_is_named_and_the_others_are_answered(alice):
    task = await alice.send("where is #W2000001, and which payment methods do I have?")
    assert (task.state, list(task.data["missing"])) == ("COMPLETED", ["where is #W2000001"])
    assert "was not found" in task.provenance["uncertainty"][0]


async def test_a_change_through_the_supervisor_still_needs_the_customers_own_yes(alice):
    task = await alice.send(f"Where is {alice.small}? Also cancel it, I ordered it by mistake.")
    assert (task.hop["skill"], task.approval["action"]) == ("supervisor.assist", "orders.cancel")
    assert "The order is cancelled" in (await alice.send("yes", task=task)).text


async def test_a_dispute_is_handed_to_billing_and_from_there_to_a_person(shop, alice):
    text = f"Where is {alice.processed}? Which payment methods do I have?"
    text += " Also, I was charged twice for it."
    task = await alice.send(text, context="chat")
    tree = await trace(alice, task)
    assert [(hop["skill"], hop["owner"], len(hop["children"])) for hop in tree["hops"]] == [
        ("supervisor.assist", "supervisor", 2),
        ("billing.dispute", "billing", 0),
    ]
    assert (task.data["order_id"], task.data["net_paid"]) == (alice.processed, "89.00")
    assert task.text.endswith("to leave billing.")

    task = await alice.send("that is not what my bank says", context="chat")
    assert (task.hop["stage"], task.data["order_id"]) == ("owner", alice.processed)
    task = await alice.send("I want to talk to a person", context="chat")
    manager = shop.client("morgan", "manager")
    waiting = (await manager.api("GET", "/api/queues")).json()
    [messages] = [each["messages"] for each in waiting if each["task"] == task.id]
    assert f"charge for {alice.processed}" in messages[-3]["text"]
    await manager.api("POST", f"/api/queues/{task.id}", json={"text": "Sorted.", "close": True})
    assert (await alice.send("show my orders", context="chat")).hop["skill"] == "orders.list"


async def test_a_dispute_that_was_not_handed_over_offers_only_what_works(shop, alice):
    task = await alice.send(f"I was charged twice for {alice.small}", context="direct")
    assert task.text.endswith('say "I want to talk to a person".')
    task = await alice.send("I want to talk to a person", context="direct")
    waiting = (await shop.client("morgan", "manager").api("GET", "/api/queues")).json()
    [messages] = [each["messages"] for each in waiting if each["task"] == task.id]
    assert messages[0]["role"] == "user"
    assert messages[0]["text"] == f"I was charged twice for {alice.small}"


async def test_a_complaint_is_never_labelled_with_the_order_of_another(shop, alice):
    await alice.send(f"I was charged twice for {alice.small}", context="first")
    task = await alice.send("I was also overcharged for the boots", context="first")
    assert task.text.endswith("Which order is it about?")
    assert (await alice.send("I was overcharged")).text.endswith("Which order is it about?")

    await alice.send(f"where is {alice.processed}?", context="next")
    task = await alice.send("I was charged twice for it", context="next")
    assert task.data["order_id"] == alice.processed

    complaint = "The boots fell apart. I want to talk to a person"
    tasks = [
        await alice.send(complaint, context="next"),
        await alice.send(complaint, skill="billing.dispute"),
        await alice.send(f"{complaint} about {alice.small}", skill="billing.dispute"),
    ]
    waiting = (await shop.client("morgan", "manager").api("GET", "/api/queues")).json()
    labels = {each["task"]: each["packet"]["facts"].get("order_id") for each in waiting}
    assert [labels[task.id] for task in tasks] == [None, None, alice.small]


async def test_a_rule_for_one_request_does_not_swallow_the_other(retail):
    task = await retail.client("alice").send(
        "Can I return the boots and what's my gift card balance?"
    )
    assert [each["skill"] for each in task.provenance["sources"]] == [
        "orders.status",
        "billing.methods",
    ]


async def test_billing_asks_which_order_and_knows_only_the_customers_own(shop, alice):
    task = await shop.client("bob", door="supervisor").send("I was charged twice")
    assert task.text == "This is billing. Which order is it about?"
    task = await shop.client("bob").send(alice.small, task=task)
    assert (task.state, task.text) == ("REJECTED", f"order {alice.small} was not found")


@pytest.mark.parametrize(
    ("text", "skill"),
    [
        ("我的订单W1000003到哪里了", "orders.status"),
        ("请取消订单 W1000004", "orders.cancel"),
        ("礼品卡余额是多少", "billing.methods"),
        ("帮我 track 一下 order W1000003", "orders.status"),
        ("WHERE IS MY ORDRE W1000003", "orders.status"),
        ("Don't cancel it, just tell me where it is", "orders.status"),
    ],
)
async def test_other_languages_typos_and_negation_reach_the_right_skill(retail, text, skill):
    assert (await retail.client("alice").send(text)).hop["skill"] == skill


async def test_a_second_tabs_yes_does_not_approve_the_second_change(alice):
    text = "change my default address to 12 oak st austin tx 78701. "
    task = await alice.send(f"{text}Also cancel {alice.small}, I ordered it by mistake")
    for _ in range(2):
        second = await alice.send("yes", task=task)
        assert (second.state, second.approval["action"]) == ("INPUT_REQUIRED", "orders.cancel")
    assert "pending" in (await alice.send(alice.small, skill="orders.status")).text
    named = {"decision": "approve", "approval": second.approval["id"]}
    assert "The order is cancelled" in (await alice.send(data=named, task=task)).text
