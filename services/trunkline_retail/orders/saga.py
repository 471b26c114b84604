"""Carrying out a plan across the databases of `orders` and `billing`, exactly once."""

from collections.abc import Sequence
from decimal import Decimal

from trunkline import Call, Effect, Grant, Refused, TrunklineError
from trunkline_retail.money import dollars
from trunkline_retail.orders.plans import Plan
from trunkline_retail.orders.records import ChangedOrder, KeptOrder, Snapshot
from trunkline_retail.shop import Payment

_SKILLS = {"payment": "billing.charge", "refund": "billing.refund"}
_INVERSES = {"payment": "billing.refund", "refund": "billing.charge"}


async def carry_out(call: Call, seen: Snapshot, plan: Plan) -> ChangedOrder:
    """Once approved, the kit retries every fault, so an error here is a definite refusal."""
    order, effects = seen.order, effects_of(seen.order.order_id, plan.payments)
    large = plan.refunds > Decimal(await call.tool("get_refund_limit"))
    role = "manager" if large else None
    grant = await call.require_approval(plan.summary, effects=effects, role=role)

    reservation = await call.tool("reserve_order", order_id=order.order_id, version=seen.version)
    for made, effect in enumerate(effects[: len(plan.payments)]):
        try:
            await call.delegate(effect.skill, effect.input, grant=grant)
        except TrunklineError as refusal:
            standing = await _undo(call, grant, plan.payments[:made])
            await call.tool("settle_order", order=_with(order, standing), reservation=reservation)
            raise Refused(_apology(refusal, made, standing)) from None
    changed = _with(order, plan.payments).model_copy(update=plan.changes)
    await call.tool("settle_order", order=changed, reservation=reservation)
    return ChangedOrder.of(changed, outcome=plan.outcome)


def effects_of(order_id: str, payments: Sequence[Payment]) -> list[Effect]:
    """Each payment, and then a compensation for each that a later one could strand."""

    def effect(skills: dict[str, str], payment: Payment, compensates: int | None = None) -> Effect:
        transfer = payment.model_dump(mode="json", include={"payment_method_id", "amount"})
        skill = skills[payment.transaction_type]
        return Effect(skill=skill, input={"order_id": order_id} | transfer, compensates=compensates)

    undoing = [effect(_INVERSES, payment, n) for n, payment in enumerate(payments[:-1])]
    return [effect(_SKILLS, payment) for payment in payments] + undoing


async def _undo(call: Call, grant: Grant, made: Sequence[Payment]) -> list[Payment]:
    """Returns what could not be undone, such as a refund to a gift card that was then spent."""
    standing: list[Payment] = []
    for effect in reversed(grant.terms.effects):
        if effect.compensates is not None and effect.compensates < len(made):
            try:
                await call.delegate(effect.skill, effect.input, grant=grant)
            except TrunklineError:
                standing.insert(0, made[effect.compensates])
    return standing


def _with(order: KeptOrder, payments: Sequence[Payment]) -> KeptOrder:
    return order.model_copy(update={"payment_history": (*order.payment_history, *payments)})


def _apology(refusal: TrunklineError, made: int, standing: Sequence[Payment]) -> str:
    money = "The money that had moved was put back." if made else "No money moved."
    if standing:
        moved = (f"{p.transaction_type} of {dollars(p.amount)}" for p in standing)
        money = f"The {' and the '.join(moved)} could not be undone, and the order records that."
    return f"The change was not made, as billing refused it: {refusal}. {money}"
