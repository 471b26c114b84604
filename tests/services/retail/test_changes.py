"""All seven changes through the gateway, each from a data part and from plain text."""

import pytest

from tests.services.retail.customers import default_address, gift_cards, order_state, see_through

VISA, GIFT_CARD, PAYPAL = "credit_card_1001", "gift_card_1002", "paypal_1003"
RED_MUG, BLUE_MUG, GREEN_MUG, LAMP = "1100000001", "1100000002", "1100000004", "1500000001"
BOOTS, DRY_BOOTS = "1400000001", "1400000005"
AUSTIN = {
    "address1": "12 Oak Street",
    "address2": "Apt 4",
    "city": "Austin",
    "state": "TX",
    "country": "USA",
    "zip": "78701",
}


@pytest.fixture(params=["data", "text"])
def change(request, shop, alice):
    """Asks in one form or the other. Either way, what is put to the customer is this input."""

    async def change(skill, text, **input):
        if request.param == "data":
            asked = await alice.send(data=input, skill=f"orders.{skill}")
        else:
            asked = await alice.send(text)
        assert asked.approval, asked
        assert (asked.approval["action"], asked.approval["input"]) == (f"orders.{skill}", input)
        done = await see_through(shop, alice, asked)
        assert done.state == "COMPLETED", done
        return [(each["skill"], each["input"]["amount"]) for each in asked.approval["effects"]]

    return change


async def test_cancel(alice, change):
    text = f"cancel {alice.small}, I ordered it by mistake"
    effects = await change("cancel", text, order_id=alice.small, reason="ordered by mistake")
    assert effects == [("billing.refund", "53.40")]
    order = await order_state(alice, alice.small)
    assert (order["status"], order["net_paid"]) == ("cancelled", "0.00")


async def test_change_address(alice, change):
    text = f"change the address of {alice.small} to 12 Oak Street Apt 4, Austin, TX 78701"
    assert await change("change_address", text, order_id=alice.small, address=AUSTIN) == []
    assert (await order_state(alice, alice.small))["address"] == AUSTIN
    assert (await default_address(alice))["city"] == "Portland"


async def test_change_default_address(alice, change):
    text = "I moved to 12 oak street, apt 4, austin, texas 78701"
    assert await change("change_default_address", text, address=AUSTIN) == []
    assert await default_address(alice) == AUSTIN
    assert (await order_state(alice, alice.small))["address"]["city"] == "Portland"


async def test_change_payment(alice, change):
    text = f"pay for {alice.small} with my gift card instead"
    effects = await change(
        "change_payment", text, order_id=alice.small, payment_method_id=GIFT_CARD
    )
    assert effects[:2] == [("billing.charge", "53.40"), ("billing.refund", "53.40")]
    assert (await order_state(alice, alice.small))["net_paid"] == "53.40"
    assert await gift_cards(alice) == {GIFT_CARD: "6.60"}


async def test_change_items(alice, change):
    text = f"change the mug in {alice.small} to the blue one, and use my gift card"
    items = {"item_ids": [RED_MUG], "new_item_ids": [BLUE_MUG], "payment_method_id": GIFT_CARD}
    effects = await change("change_items", text, order_id=alice.small, **items)
    assert effects == [("billing.charge", "1.25")]
    order = await order_state(alice, alice.small)
    assert (order["status"], order["net_paid"]) == ("items_changed", "54.65")
    assert order["item_ids"] == [BLUE_MUG, LAMP]
    assert await gift_cards(alice) == {GIFT_CARD: "58.75"}


async def test_return_items(alice, change):
    before = await order_state(alice, alice.delivered)
    text = "return both mugs, and refund my gift card"
    items = {"item_ids": [BLUE_MUG, BLUE_MUG], "payment_method_id": GIFT_CARD}
    assert await change("return_items", text, order_id=alice.delivered, **items) == []
    assert await order_state(alice, alice.delivered) == before | {"status": "return_requested"}
    assert await gift_cards(alice) == {GIFT_CARD: "60.00"}


async def test_exchange_items(alice, change):
    before = await order_state(alice, alice.delivered)
    text = "exchange my boots for waterproof ones, with the card ending 2478"
    items = {"item_ids": [BOOTS], "new_item_ids": [DRY_BOOTS], "payment_method_id": VISA}
    assert await change("exchange_items", text, order_id=alice.delivered, **items) == []
    assert await order_state(alice, alice.delivered) == before | {"status": "exchange_requested"}


async def test_a_bare_request_is_completed_by_one_question_after_another(alice):
    task = await alice.send("I want to exchange an item")
    for answer in ["1", "the kettle", "one mug", "the green one", "cash", "paypal"]:
        assert task.data["choices"], task
        task = await alice.send(answer, task=task)
    assert task.approval["input"] == {
        "order_id": alice.delivered,
        "item_ids": [BLUE_MUG],
        "new_item_ids": [GREEN_MUG],
        "payment_method_id": PAYPAL,
    }


async def test_a_field_that_a_data_part_lacks_may_be_answered_with_another(alice):
    asked = await alice.send(data={"order_id": alice.small}, skill="orders.cancel")
    assert "Why" in asked.text
    confirming = await alice.send(data={"reason": "no longer needed"}, task=asked)
    assert confirming.approval["input"] == {"order_id": alice.small, "reason": "no longer needed"}


async def test_a_large_refund_waits_for_a_manager(shop, alice):
    asked = await alice.send("cancel the laptop, I no longer need it")
    waiting = await alice.send("yes", task=asked)
    assert waiting.approval["approver"] == "manager"
    assert (await order_state(alice, alice.large))["status"] == "pending"
    assert (await see_through(shop, alice, waiting)).data["net_paid"] == "0.00"


async def test_cancelling_after_a_payment_change_refunds_the_new_method_once(shop, alice):
    for text in ("pay for {} with my gift card instead", "cancel {}, it was a mistake"):
        done = await see_through(shop, alice, await alice.send(text.format(alice.small)))
    assert (done.data["status"], done.data["net_paid"]) == ("cancelled", "0.00")
    assert await gift_cards(alice) == {GIFT_CARD: "60.00"}


@pytest.mark.parametrize(
    ("skill", "order", "input", "rule"),
    [
        ("cancel", "processed", {}, "cancel.status"),
        ("cancel", "small", {"reason": "too dear"}, "cancel.reason"),
        ("change_address", "delivered", {"address": AUSTIN}, "change_address.status"),
        ("change_payment", "large", {"payment_method_id": GIFT_CARD}, "gift_card.balance"),
        ("change_payment", "small", {"payment_method_id": "credit_card_2001"}, "own_method"),
        ("change_items", "small", {"item_ids": [LAMP], "new_item_ids": [BLUE_MUG]}, "variant"),
        ("return_items", "delivered", {"item_ids": [BLUE_MUG] * 3}, "items.in_order"),
        ("return_items", "delivered", {"payment_method_id": PAYPAL}, "refund_method"),
        ("exchange_items", "small", {}, "exchange_items.status"),
    ],
)
async def test_a_forbidden_change_is_refused_with_its_rule_at_once(
    alice, skill, order, input, rule
):
    order_id = getattr(alice, order)
    before = await order_state(alice, order_id)
    task = await alice.send(data={"order_id": order_id} | input, skill=f"orders.{skill}")
    assert task.state == "REJECTED"
    assert f"{rule})" in task.text
    assert await order_state(alice, order_id) == before


@pytest.mark.parametrize("skill", ["billing.refund", "billing.charge"])
async def test_no_customer_can_move_money_directly(alice, skill):
    transfer = {"order_id": alice.small, "payment_method_id": GIFT_CARD, "amount": "1.00"}
    assert (await alice.send(data=transfer, skill=skill)).state == "REJECTED"
    assert await gift_cards(alice) == {GIFT_CARD: "60.00"}


async def test_a_correction_in_an_answer_is_what_gets_confirmed(alice):
    task = await alice.send(f"cancel {alice.small}")
    task = await alice.send(f"sorry I meant {alice.large}", task=task)
    task = await alice.send("ordered by mistake", task=task)
    assert task.approval["input"]["order_id"] == alice.large


@pytest.mark.parametrize("skill", ["change_address", "change_default_address"])
async def test_the_same_address_again_is_said_to_change_nothing(alice, skill):
    text = f"{alice.small}: 14 Alder Lane, Apt 2, Portland, OR 97205"
    assert "nothing would change" in (await alice.send(text, skill=f"orders.{skill}")).text


async def test_a_reason_that_the_shop_does_not_accept_is_refused_with_the_rule(alice):
    task = await alice.send("it's too expensive", task=await alice.send(f"cancel {alice.small}"))
    assert (task.state, "cancel.reason" in task.text) == ("REJECTED", True)
