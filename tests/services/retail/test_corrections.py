"""An answer that takes back some of the request."""

import pytest

from tests.services.retail.test_dialogue import (
    BLUE_MUG,
    BOOTS,
    GIFT_CARD,
    GREEN_MUG,
    HOME,
    LARGE,
    OFFICE,
    PAYPAL,
    SMALL,
    alice,
)
from trunkline import Refused

CANCEL = "cancel", "cancel W1000001"
RETURN = "return_items", "return the boots"
CHANGE = "change_items", "change the mug in W1000001 to blue 500ml"
MOVE = "change_address", "change the address of W1000001"


@pytest.mark.parametrize(
    ("asked", "answers", "fields"),
    [
        (CANCEL, ["sorry I meant W1000002, ordered by mistake"], {"order_id": LARGE}),
        (CANCEL, ["not that one, W1000002", "2"], {"order_id": LARGE}),
        (
            RETURN,
            ["no wait, just the mugs, to my gift card"],
            {"item_ids": [BLUE_MUG] * 2, "payment_method_id": GIFT_CARD},
        ),
        (RETURN, ["actually one mug", "gift card"], {"item_ids": [BLUE_MUG]}),
        (RETURN, ["not the boots", "a mug", "gift card"], {"item_ids": [BLUE_MUG]}),
        (
            CHANGE,
            ["actually make it green, use paypal"],
            {"new_item_ids": [GREEN_MUG], "payment_method_id": PAYPAL},
        ),
        (("return_items", "return the mugs"), ["one mug, gift card"], {"item_ids": [BLUE_MUG]}),
        (CHANGE, ["make it purple, paypal", "green"], {"new_item_ids": [GREEN_MUG]}),
        (CHANGE, ["green, paypal"], {"new_item_ids": [GREEN_MUG]}),
        (MOVE, ["sorry, I meant W1000002", "1"], {"order_id": LARGE, "address": HOME}),
    ],
)
async def test_a_correction_is_taken(asked, answers, fields):
    assert fields.items() <= (await alice(*asked, *answers)).items()


@pytest.mark.parametrize(
    ("asked", "answer", "fields"),
    [
        (RETURN, "actually, use my gift card please", {"item_ids": [BOOTS]}),
        (RETURN, "just put it on the gift card, that's easiest", {"item_ids": [BOOTS]}),
        (CANCEL, "I bought a laptop instead, so I don't need it", {"order_id": SMALL}),
        (RETURN, "refund the boots to my gift card", {"item_ids": [BOOTS]}),
        (MOVE, "same as W1000002", {"order_id": SMALL, "address": OFFICE}),
        (MOVE, "W1000002", {"order_id": SMALL, "address": OFFICE}),
    ],
)
async def test_an_answer_that_only_looks_like_one_changes_nothing(asked, answer, fields):
    assert fields.items() <= (await alice(*asked, answer)).items()


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        (CANCEL, "sorry I meant the laptop, ordered by mistake"),
        (CANCEL, "wait, the other order, it was a mistake"),
        (MOVE, "sorry I meant the laptop, 12 Oak Street, Austin, TX 78701"),
        (("return_items", "return the mugs"), "just one, to my gift card"),
        (("change_items", "change the mug in W1000001, use my visa"), "green, and use paypal"),
        (("return_items", "return W1000003 to my visa"), "the boots, to my gift card"),
        (RETURN, "and the mugs too, gift card"),
        (RETURN, "actually exchange the boots for size 9, gift card"),
        (("return_items", "return the mugs"), "no wait, only one of them, gift card"),
        (CANCEL, "not W1000001, that was a mistake"),
        (RETURN, "return the laptop, gift card"),
        (("change_items", "change the mug in W1000001"), "no wait, the lamp, in black"),
        (("change_items", "make the lamp black and the mug white"), "actually green, paypal"),
        (("change_payment", "pay for W1000001 another way"), "sorry, the laptop, paypal"),
    ],
)
async def test_a_correction_that_is_not_clear_stops_the_task(asked, answer):
    with pytest.raises(Refused, match="changes what you asked for"):
        await alice(*asked, answer)


@pytest.mark.parametrize(
    "answer",
    [
        "no",
        "actually don't cancel it",
        "don't cancel it, that was a mistake",
        "I'll keep it",
        "actually, never mind",
    ],
)
async def test_a_request_can_be_withdrawn(answer):
    with pytest.raises(Refused, match="Stopped, as you asked"):
        await alice(*CANCEL, answer)
