"""What a skill looks up: in its own tools, and from `policy` and `billing`."""

from collections.abc import Sequence
from typing import Any

from trunkline import Call, Conflict, Refused
from trunkline_retail.orders.inputs import OrderRef, Replacement
from trunkline_retail.orders.records import KeptOrder, KeptProfile, Snapshot, offer
from trunkline_retail.shop import Item, Method, Order, Product
from trunkline_retail.verdicts import Change, Check, Verdict


async def snapshot(call: Call, order_id: str) -> Snapshot:
    return Snapshot.model_validate(await call.tool("get_order", order_id=order_id))


async def changeable(call: Call, order_id: str) -> Snapshot:
    found = await snapshot(call, order_id)
    if found.reserved:
        raise Conflict(f"Another change to order {order_id} is under way. Ask again when it ends.")
    return found


async def orders(call: Call) -> list[KeptOrder]:
    return [KeptOrder.model_validate(order) for order in await call.tool("list_orders")]


async def profile(call: Call) -> KeptProfile:
    return KeptProfile.model_validate(await call.tool("get_profile"))


async def products(call: Call, items: Sequence[Item]) -> list[Product]:
    found = await call.tool("get_products", product_ids=sorted({i.product_id for i in items}))
    return [Product.model_validate(product) for product in found]


async def methods(call: Call) -> list[Method]:
    result = await call.delegate("billing.methods")
    return [Method.model_validate(method) for method in result.data["methods"]]


async def verdict(
    call: Call,
    action: Change | None,
    order: Order | None,
    request: dict[str, Any] | None = None,
    *,
    methods: Sequence[Method] | None = None,
    products: Sequence[Product] = (),
) -> Verdict:
    """`Check` keeps only the facts that rules need, so `policy` never sees an address."""
    request = request or {}
    variants = [
        dict(variant, product_id=product.product_id)
        for product in products
        for variant in product.variants.values()
        if variant.item_id in request.get("new_item_ids", ())
    ]
    facts = {"order": order, "request": request, "variants": variants, "methods": methods}
    check = Check.model_validate(facts | {"action": action}, from_attributes=True)
    result = await call.delegate("policy.check", check.model_dump(mode="json", exclude_none=True))
    return Verdict.model_validate(result.data)


def enforce(verdict: Verdict) -> Verdict:
    if verdict.allowed:
        return verdict
    instead = f"\n{offer(verdict.allowed_changes)}" if verdict.rule.id.endswith(".status") else ""
    raise Refused(f"That cannot be done: {verdict.reason}. {verdict.rule}{instead}")


async def permitted(
    call: Call, action: Change, asked: OrderRef
) -> tuple[Snapshot, list[Method], list[Product]]:
    """The facts of a change that names a payment method, once `policy` has allowed it."""
    seen = await changeable(call, asked.order_id)
    own = await methods(call)
    catalogue = await products(call, seen.order.items) if isinstance(asked, Replacement) else []
    enforce(await verdict(call, action, seen.order, dict(asked), methods=own, products=catalogue))
    return seen, own, catalogue
