"""The answer to a "can I…?", judged on every detail that its words give. Nothing is asked."""

import re
from dataclasses import replace

from shop_rules.verdicts import Change, Verdict
from trunkline import Call
from trunkline.words import Wish, plain, readable, settled
from trunkline_retail.domain.language import asks_permission, change_named
from trunkline_retail.domain.shop import Item
from trunkline_retail.orders import facts
from trunkline_retail.orders.dialogue import payment
from trunkline_retail.orders.dialogue.asking import Fields, only
from trunkline_retail.orders.facts import Case
from trunkline_retail.orders.reading.items import items_named
from trunkline_retail.orders.reading.options import variant_lacking, variants_meant
from trunkline_retail.orders.reading.reasons import reason_in
from trunkline_retail.orders.records import KeptOrder, Snapshot

_CANCELLED = re.compile(r"(?<=can )[^,;?]*(?= be cancel)|(?<=cancel )(?:(?!because)[^,;?])*")
_A_PART = re.compile(
    r"\b(?:part|half|some) of\b|\b(?:one|an|a single) item\b|\b(?:but keep|except)\b"
)
_NAMES_THE_ORDER = re.compile(
    r"\b(?:the|my) (?:(?!in\b|from\b|of\b|on\b)\w+ ){1,3}(?:order|purchase)\b"
    r"|\b(?:order|one|w\d+) (?:with|for|of|that|containing)\b"
)


async def answer(call: Call, seen: Snapshot) -> Verdict | None:
    """None if the request is no such question."""
    text, order = readable(call.text), seen.order
    action = _asked_about(text, order)
    if action is None:
        return None
    if action == "change_address":
        return await facts.verdict(call, action, order)
    catalogue = await facts.product_names(call)
    if action == "cancel":
        return await facts.verdict(call, action, order, request=_cancelling(text, order, catalogue))
    products = await facts.products(call, order.items)
    case = Case(call, action, seen, await facts.methods(call), products)
    if action == "change_payment":  # "can I make the mug black, and pay by Visa?"
        swap = replace(
            case, action="exchange_items" if order.status == "delivered" else "change_items"
        )
        if "new_item_ids" in (request := _with_money(swap, text, catalogue)):
            return await swap.judge(request)
    return await case.judge(_with_money(case, text, catalogue))


def _asked_about(text: str, order: KeptOrder) -> Change | None:
    if not asks_permission(text):
        return None
    action = change_named(text, delivered=order.status == "delivered")
    # "Can I send it to my default address?"
    return "change_address" if action == "change_default_address" else action


def _cancelling(text: str, order: KeptOrder, catalogue: list[str]) -> Fields:
    """Items count only if it is they that are to be cancelled, and not "my laptop order"."""
    request: Fields = {"reason": reason_in(text)}
    found = _CANCELLED.search(plain(text))
    asked = found[0] if found else ""
    if _A_PART.search(asked):
        request["item_ids"] = []
    elif not _NAMES_THE_ORDER.search(asked):
        heard = items_named(asked, order.items, [], catalogue, replacing=False)
        request["item_ids"] = [item.item_id for item, _ in _units(heard.wishes, order)] or None
    return request


def _with_money(case: Case, text: str, catalogue: list[str]) -> Fields:
    request = payment.named(case, text)
    if unknown := payment.not_found(case, text):
        request["payment_method_id"] = unknown
    if case.action == "change_payment":
        return request
    heard = items_named(text, case.order.items, case.products, catalogue, replacing=case.replacing)
    units = _units(heard.wishes, case.order)
    # Words that are no id go as they are, for `policy` to say that there is no such thing.
    absent = [noun.removeprefix("item ") for noun in heard.absent]
    request["item_ids"] = [item.item_id for item, _ in units] + absent or None
    new_ids = [_replacement(case, item, wish) for item, wish in units if case.replacing]
    if new_ids and all(new_ids):
        request["new_item_ids"] = new_ids
    return request


def _units(wishes: list[Wish], order: KeptOrder) -> list[tuple[Item, Wish]]:
    """None at all if any is in doubt, since half a request would be judged as though whole."""
    places = [settled(wish, order.items) for wish in wishes]
    if None in places:
        return []
    pairs = zip(wishes, places, strict=True)
    return [(order.items[place], wish) for wish, some in pairs for place in some or ()]


def _replacement(case: Case, item: Item, wish: Wish) -> str | None:
    product = case.product_of(item)
    if wish.other_name or not product:
        return wish.other_name
    lacking = variant_lacking(wish.wanted, product) if wish.says_what_for else None
    return lacking or only(variants_meant(wish.wanted, item, product))
