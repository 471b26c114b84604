"""The read skills, through the gateway."""

import pytest


async def test_status_gives_the_order_and_what_policy_allows(retail):
    task = await retail.client("alice").send(data={"order_id": "w1000001"}, skill="orders.status")
    order = task.data
    assert (order["order_id"], order["status"]) == ("#W1000001", "pending")
    assert [item["item_id"] for item in order["items"]] == ["1100000001", "1500000001"]
    assert (order["net_paid"], order["address"]["zip"]) == ("53.40", "97205")
    assert order["allowed"] == ["cancel", "change_address", "change_payment", "change_items"]
    assert [source["skill"] for source in task.provenance["sources"]] == ["policy.check"]


@pytest.mark.parametrize(
    ("text", "answer", "rule"),
    [
        ("can I still cancel w1000001?", "Yes", "cancel.status"),
        ("Is it too late to cancel #W1000004?", "No", "cancel.status"),
        ("can I send the boots back?", "Yes", "return_items.status"),
        ("may I swap the mug in W1000001 for a blue one", "Yes", "change_items.status"),
        ("could we pay for W1000003 with PayPal instead?", "No", "change_payment.status"),
        ("can my laptop be sent to another address?", "Yes", "change_address.status"),
        ("are my boots eligible for an exchange?", "Yes", "exchange_items.status"),
    ],
)
async def test_a_can_i_is_answered_with_its_rule_and_starts_no_change(retail, text, answer, rule):
    task = await retail.client("alice").send(text)
    assert (task.state, task.hop["skill"]) == ("COMPLETED", "orders.status")
    assert task.text.startswith(answer)
    assert task.data["verdict"]["rule"]["id"] == rule


async def test_a_missing_order_is_asked_for_with_the_customers_own_as_choices(retail):
    alice = retail.client("alice")
    asked = await alice.send("where is my order?")
    assert [c["value"] for c in asked.data["choices"]] == [f"#W100000{n}" for n in range(1, 6)]
    again = await alice.send("the purple one", task=asked)
    assert (again.state, again.data) == ("INPUT_REQUIRED", asked.data)
    assert (await alice.send("the one with the jacket", task=asked)).data["status"] == "processed"


@pytest.mark.parametrize("order_id", ["#W1000001", "#W9999999"])
async def test_someone_elses_order_is_as_unknown_as_none(retail, order_id):
    task = await retail.client("bob").send(f"where is order {order_id}?")
    assert (task.state, task.text) == ("REJECTED", f"order {order_id} was not found")


async def test_the_list_the_profile_and_the_methods_are_the_callers_own(retail):
    bob = retail.client("bob")
    orders = (await bob.send("list my orders")).data["orders"]
    assert [order["order_id"] for order in orders] == ["#W2000001"]
    profile = (await bob.send("what's my default address?")).data
    assert profile["default_address"]["city"] == "Madison"
    methods = (await bob.send("which payment methods do I have?")).data["methods"]
    assert [method["id"] for method in methods] == ["credit_card_2001"]


async def test_only_a_gift_card_has_a_balance(retail):
    methods = (await retail.client("alice").send(skill="billing.methods")).data["methods"]
    assert [method.get("balance") for method in methods] == [None, "60.00", None]


async def test_policy_checks_an_action_from_facts_or_from_text(retail):
    alice = retail.client("alice")
    facts = {"action": "cancel", "order": {"status": "delivered"}}
    verdict = (await alice.send(data=facts, skill="policy.check")).data
    assert (verdict["allowed"], verdict["rule"]["id"]) == (False, "cancel.status")
    asked = await alice.send("is cancelling allowed?", skill="policy.check")
    assert (await alice.send("delivered", task=asked)).data == verdict


async def test_policy_answers_a_question_with_its_rule(retail):
    task = await retail.client("alice").send("Can I cancel a delivered order?")
    assert task.data["rule"]["id"] == "cancel.status"
    assert task.text.startswith("No.")


async def test_a_wrong_field_is_named(retail):
    task = await retail.client("alice").send(data={"order": "#W1000001"}, skill="orders.status")
    assert task.state == "REJECTED"
    assert "order: unknown field" in task.text
