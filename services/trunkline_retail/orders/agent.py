"""The `orders` agent. Every change reads the order, asks `policy`, plans, and runs the saga."""

from trunkline import Agent, Call
from trunkline_retail.orders import dialogue, examples, facts, permission, plans
from trunkline_retail.orders.inputs import (
    AddressChange,
    Cancellation,
    Exchange,
    NewAddress,
    OrderRef,
    PaymentChange,
    Replacement,
    Return,
)
from trunkline_retail.orders.records import ChangedOrder, Orders, OrderStatus, OrderView, Profile
from trunkline_retail.orders.saga import carry_out
from trunkline_retail.orders.tools import tools

agent = Agent("orders", "Order status, cancellations, changes, returns and exchanges", tools=tools)


@agent.skill(effect="read", examples=examples.STATUS, understand=dialogue.status)
async def status(call: Call, ref: OrderRef) -> OrderStatus:
    """Report where one order stands, and whether it can still be changed."""
    seen = await facts.snapshot(call, ref.order_id)
    answer = await permission.answer(call, seen)
    verdict = answer or await facts.verdict(call, None, seen.order)
    return OrderStatus.of(seen.order, allowed=verdict.allowed_changes, verdict=answer)


@agent.skill(effect="read", examples=examples.LIST, name="list")
async def list_orders(call: Call) -> Orders:
    """List all of the customer's orders."""
    return Orders(orders=tuple(OrderView.of(order) for order in await facts.orders(call)))


@agent.skill(effect="read", examples=examples.PROFILE)
async def profile(call: Call) -> Profile:
    """Show the default address on the customer's account."""
    return Profile(default_address=(await facts.profile(call)).address)


@agent.skill(effect="write", examples=examples.CANCEL, understand=dialogue.cancel)
async def cancel(call: Call, asked: Cancellation) -> ChangedOrder:
    """Cancel a pending order, and refund what was paid."""
    seen = await facts.changeable(call, asked.order_id)
    facts.enforce(await facts.verdict(call, "cancel", seen.order, request=dict(asked)))
    return await carry_out(call, seen, plans.cancel(seen.order, asked, await facts.methods(call)))


@agent.skill(effect="write", examples=examples.CHANGE_ADDRESS, understand=dialogue.change_address)
async def change_address(call: Call, asked: AddressChange) -> ChangedOrder:
    """Send a pending order to a different shipping address."""
    seen = await facts.changeable(call, asked.order_id)
    facts.enforce(await facts.verdict(call, "change_address", seen.order))
    return await carry_out(call, seen, plans.change_address(seen.order, asked))


@agent.skill(effect="write", examples=examples.CHANGE_PAYMENT, understand=dialogue.change_payment)
async def change_payment(call: Call, asked: PaymentChange) -> ChangedOrder:
    """Pay for a pending order with a different payment method."""
    case = await facts.permitted(call, "change_payment", asked)
    return await carry_out(call, case.seen, plans.change_payment(case.order, asked, case.methods))


@agent.skill(effect="write", examples=examples.CHANGE_ITEMS, understand=dialogue.change_items)
async def change_items(call: Call, asked: Replacement) -> ChangedOrder:
    """Change items in a pending order to another size, colour or variant before it ships."""
    case = await facts.permitted(call, "change_items", asked)
    plan = plans.change_items(case.order, asked, case.methods, case.products)
    return await carry_out(call, case.seen, plan)


@agent.skill(effect="write", examples=examples.RETURN_ITEMS, understand=dialogue.return_items)
async def return_items(call: Call, asked: Return) -> ChangedOrder:
    """Request the return of delivered items, for a refund."""
    case = await facts.permitted(call, "return_items", asked)
    return await carry_out(call, case.seen, plans.return_items(case.order, asked, case.methods))


@agent.skill(effect="write", examples=examples.EXCHANGE_ITEMS, understand=dialogue.exchange_items)
async def exchange_items(call: Call, asked: Exchange) -> ChangedOrder:
    """Request the exchange of delivered items for another size, colour or variant."""
    case = await facts.permitted(call, "exchange_items", asked)
    plan = plans.exchange_items(case.order, asked, case.methods, case.products)
    return await carry_out(call, case.seen, plan)


@agent.skill(
    effect="write",
    examples=examples.CHANGE_DEFAULT_ADDRESS,
    understand=dialogue.change_default_address,
)
async def change_default_address(call: Call, asked: NewAddress) -> Profile:
    """Change the default address on the customer's account. Existing orders keep theirs."""
    seen = await facts.profile(call)
    facts.enforce(await facts.verdict(call, "change_default_address", None))
    await call.require_approval(plans.default_address_summary(seen.address, asked.address))
    await call.tool("set_default_address", address=asked.address, version=seen.version)
    return Profile(default_address=asked.address)
