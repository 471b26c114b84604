"""Settling which order a request is about."""

from collections.abc import Sequence

from shop_rules.verdicts import Change, OrderFacts
from trunkline import Call, NotFound, Refused
from trunkline.words import plain
from trunkline_retail.domain.language import order_ids
from trunkline_retail.orders import facts
from trunkline_retail.orders.dialogue.asking import Fields, ask, only
from trunkline_retail.orders.inputs import normal_order_id
from trunkline_retail.orders.reading.orders import orders_described, without_prohibition
from trunkline_retail.orders.records import KeptOrder, headline


async def which(call: Call, given: Fields, text: str, action: Change | None) -> tuple[str, str]:
    """The order's id, and the text with anything else that the customer said in naming it."""
    order_id, text = await _settled(call, given, text, action)
    call.carry(order_id=order_id)  # now, so that "return it, then" can follow a refusal
    return order_id, text


async def _settled(call: Call, given: Fields, text: str, action: Change | None) -> tuple[str, str]:
    if "order_id" in given:
        return normal_order_id(given["order_id"]), text
    typed = order_ids(text)
    if len(typed) == 1:
        return typed[0], text
    orders, catalogue = await facts.orders(call), await facts.product_names(call)
    if typed:
        known = {order.order_id: headline(order) for order in orders}
        choices = {id: known.get(id, id) for id in typed}
        question = "I can take one order at a time. Which one?"
        return await _ask(call, text, question, choices, orders, catalogue)
    fitting = orders_described(" ".join([text, *given.get("item_ids", ())]), orders, catalogue)
    if fitting is None and (lifted := without_prohibition(text, action)) != plain(text):
        return await _settled(call, given, lifted, action)
    if isinstance(viewed := call.context.get("order_id"), str) and viewed.strip():
        viewed = normal_order_id(viewed)
        if fitting is None or viewed in [order.order_id for order in fitting]:
            return viewed, text
    if fitting is None and isinstance(carried := call.assume("order_id", text), str):
        return carried, text
    if not orders:
        raise NotFound("you have no orders")
    candidates = fitting or orders
    if action and (len(candidates) > 1 or not fitting):
        candidates = await _open(call, action, candidates)
    # No order is changed merely for being the only one: the customer may mean another.
    if len(candidates) == 1 and (fitting or (fitting is None and not action)):
        return candidates[0].order_id, text
    question = f"{'I see no such order. ' if fitting == [] else ''}Which order do you mean?"
    choices = {order.order_id: headline(order) for order in candidates}
    return await _ask(call, text, question, choices, orders, catalogue)


async def open_to(call: Call, order_id: str, action: Change) -> KeptOrder:
    """The order, unless `policy` already refuses the change on what is known."""
    order = (await facts.changeable(call, order_id)).order
    facts.enforce(await facts.verdict(call, action, order))
    return order


async def _open(call: Call, action: Change, orders: list[KeptOrder]) -> list[KeptOrder]:
    """Those whose status allows the change. Each status is one question to `policy`."""
    verdicts = {
        status: await facts.verdict(call, action, OrderFacts(status=status))
        for status in dict.fromkeys(order.status for order in orders)
    }
    if open_orders := [order for order in orders if verdicts[order.status].allowed]:
        return open_orders
    lines = [f"That cannot be done. {verdicts[orders[0].status].rule}"]
    raise Refused("\n".join(lines + [f"- {headline(order)}" for order in orders]))


async def _ask(
    call: Call,
    text: str,
    question: str,
    choices: dict[str, str],
    orders: Sequence[KeptOrder],
    catalogue: Sequence[str],
) -> tuple[str, str]:
    offered = [order for order in orders if order.order_id in choices]

    def read(answer: str, choice: str | None) -> tuple[str, str] | None:
        if choice:
            return choice, text
        if typed := only(order_ids(answer)):
            return typed, f"{text}\n{answer}"
        order = only(orders_described(answer, offered, catalogue))
        return (order.order_id, text) if order else None

    return await ask(call, question, choices, read)
