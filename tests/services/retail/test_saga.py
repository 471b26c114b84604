"""Plans, the effects that they list, and the saga when billing refuses one."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from trunkline import Refused
from trunkline_retail.orders import plans
from trunkline_retail.orders.inputs import Cancellation, PaymentChange, Replacement
from trunkline_retail.orders.records import KeptOrder, Snapshot
from trunkline_retail.orders.saga import carry_out, effects_of
from trunkline_retail.seeding import SAMPLE, read_shop
from trunkline_retail.shop import Payment

SHOP = read_shop(SAMPLE)
ORDER = KeptOrder(**dict(SHOP.orders["#W1000001"]))
METHODS = list(SHOP.users["alice"].payment_methods.values())
VISA, GIFT_CARD, PAYPAL = SHOP.users["alice"].payment_methods
TO_PAYPAL = plans.change_payment(
    ORDER, PaymentChange(order_id=ORDER.order_id, payment_method_id=PAYPAL), METHODS
)


def payments(*moves):
    return [
        Payment(
            transaction_type="refund" if amount.startswith("-") else "payment",
            amount=amount.lstrip("-"),
            payment_method_id=method,
        )
        for method, amount in moves
    ]


@pytest.mark.parametrize(
    ("history", "refunds"),
    [
        ([(VISA, "53.40")], [(VISA, "-53.40")]),
        ([(VISA, "53.40"), (PAYPAL, "53.40"), (VISA, "-53.40")], [(PAYPAL, "-53.40")]),
        ([(VISA, "50"), (GIFT_CARD, "3.40")], [(VISA, "-50"), (GIFT_CARD, "-3.40")]),
        ([(VISA, "50"), (GIFT_CARD, "-20")], [(VISA, "-30")]),
    ],
)
def test_cancelling_refunds_only_what_is_still_paid_to_where_it_came_from(history, refunds):
    order = ORDER.model_copy(update={"payment_history": payments(*history)})
    asked = Cancellation(order_id=order.order_id, reason="no longer needed")
    assert plans.cancel(order, asked, METHODS).payments == payments(*refunds)


@pytest.mark.parametrize(
    ("new_mug", "moves"), [("1100000002", [(PAYPAL, "1.25")]), ("1100000006", [])]
)
def test_changing_items_moves_just_the_difference(new_mug, moves):
    asked = Replacement(
        order_id=ORDER.order_id,
        item_ids=["1100000001"],
        new_item_ids=[new_mug],
        payment_method_id=PAYPAL,
    )
    plan = plans.change_items(ORDER, asked, METHODS, list(SHOP.products.values()))
    assert plan.payments == payments(*moves)
    assert [item.item_id for item in plan.changes["items"]] == [new_mug, "1500000001"]


def test_a_payment_change_lists_its_charge_its_refund_and_the_undoing_of_the_charge():
    effects = effects_of(ORDER.order_id, TO_PAYPAL.payments)
    assert [(e.skill, e.input["payment_method_id"], e.compensates) for e in effects] == [
        ("billing.charge", PAYPAL, None),
        ("billing.refund", VISA, None),
        ("billing.refund", PAYPAL, 0),
    ]
    assert {effect.input["amount"] for effect in effects} == {"53.40"}


class ApprovedCall:
    """Everyone says yes, except billing to the effects at `refusing`."""

    def __init__(self, *refusing, limit="1000"):
        self.refusing, self.limit, self.steps = refusing, limit, []

    async def require_approval(self, summary, effects, role):
        self.role = role
        return SimpleNamespace(terms=SimpleNamespace(effects=effects))

    async def tool(self, name, order=None, **arguments):
        if name == "get_refund_limit":
            return self.limit
        self.steps.append(name)
        self.settled = order
        return "reservation"

    async def delegate(self, skill, input, grant):
        position = [(e.skill, e.input) for e in grant.terms.effects].index((skill, input))
        self.steps.append(position)
        if position in self.refusing:
            raise Refused("no")

    async def change_payment(self):
        return await carry_out(self, Snapshot(order=ORDER, version=1, reserved=False), TO_PAYPAL)


async def test_the_order_is_reserved_then_charged_then_refunded_then_finished():
    call = ApprovedCall()
    assert (await call.change_payment()).net_paid == Decimal("53.40")
    assert call.steps == ["reserve_order", 0, 1, "settle_order"]


@pytest.mark.parametrize(("limit", "role"), [("53.40", None), ("53.39", "manager")])
async def test_a_manager_is_needed_only_above_the_limit(limit, role):
    call = ApprovedCall(limit=limit)
    await call.change_payment()
    assert call.role == role


@pytest.mark.parametrize(
    ("refusing", "tried", "told"), [(0, [0], "No money moved"), (1, [0, 1, 2], "was put back")]
)
async def test_a_refusal_undoes_only_what_was_made_and_releases_the_order(refusing, tried, told):
    call = ApprovedCall(refusing)
    with pytest.raises(Refused, match=told):
        await call.change_payment()
    assert call.steps == ["reserve_order", *tried, "settle_order"]
    assert call.settled == ORDER


async def test_a_charge_that_cannot_be_undone_is_recorded_on_the_order():
    call = ApprovedCall(1, 2)
    with pytest.raises(Refused, match="could not be undone"):
        await call.change_payment()
    assert list(call.settled.payment_history) == payments((VISA, "53.40"), (PAYPAL, "53.40"))
