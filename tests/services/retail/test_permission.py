"""A "can I…?" is judged on the details that it gives."""

import pytest

from tests.services.retail.scripted import ScriptedCall
from tests.services.retail.test_dialogue import SHOP, alice
from trunkline_retail.orders.agent import status
from trunkline_retail.orders.inputs import OrderRef


async def verdict(text):
    ref = OrderRef(**await alice("status", text))
    return (await status(ScriptedCall(SHOP, "alice", text, [], {}), ref)).verdict


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("can I pay for W1000002 with my gift card?", "gift_card.balance"),
        ("can I pay for W1000001 with the card ending 9999?", "payment.own_method"),
        ("can I return the boots to paypal?", "return_items.refund_method"),
        ("can I return the laptop from W1000003?", "items.in_order"),
        ("can I change the mug in W1000001 to black?", "change_items.variant"),
        ("can I change the mug in W1000001 to black and pay with paypal?", "change_items.variant"),
        ("can I exchange the boots for size 11?", "exchange_items.variant"),
        ("can I exchange the boots for size 10 in suede?", "exchange_items.variant"),
        ("can I cancel just the mug in W1000001?", "cancel.whole_order"),
        ("can I cancel W1000001 but keep the lamp?", "cancel.whole_order"),
        ("can the mug in W1000001 be cancelled?", "cancel.whole_order"),
    ],
)
async def test_a_detail_that_the_rules_forbid_makes_it_a_no(text, rule):
    found = await verdict(text)
    assert (found.allowed, found.rule.id) == (False, rule)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("can I pay for W1000001 with my gift card?", "Yes:"),
        ("can I return the boots to my gift card?", "Yes:"),
        ("can I exchange the boots for size 9, using paypal?", "Yes:"),
        ("can I cancel my red mug order? it was a mistake", "Yes:"),
        ("can I cancel the laptop?", "Yes, on the conditions below:"),
        ("can I return the boots?", "Yes, on the conditions below:"),
        ("can I exchange the boots for a bigger pair within 30 days?", "Yes, on the conditions"),
    ],
)
async def test_a_yes_is_conditional_unless_every_rule_was_judged(text, answer):
    assert str(await verdict(text)).startswith(answer)
