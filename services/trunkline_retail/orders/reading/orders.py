"""Which order is meant: by what is in it."""

import re
from collections.abc import Sequence
from typing import TypeVar

from shop_rules.verdicts import Change
from trunkline.words import SPARED, described, plain, sides
from trunkline_retail.domain.shop import Order
from trunkline_retail.orders.reading.products import products_in

AnOrder = TypeVar("AnOrder", bound=Order)

_ADDRESS_SOURCE = re.compile(
    r"""\b(?: same\ (?:\w+\ ){0,2}as | as(?=\ (?:(?:in|on|for)\ )?(?:order\ )?\#?w?\d{7})
            | match(?:es)? | copy | where(?=\ (?:order|my|the)\b|\ \#?w\d)
            | (?:to|use|with)\ the\ (?:same\ )?(?:shipping\ |delivery\ )?(?:address|one)
              \ (?:of|on|from|in|(?:i\ )?used\ (?:for|on|in))
            | (?:to|use)(?=\ (?:order\ )?\#?w\d+'s) )
        (?:\ (?:for|on|in)\b)?\ (?:(?!\b(?:for|to|and)\b|on\ (?:order|\#?w\d))[^,.;])+""",
    re.VERBOSE,
)
_PROHIBITION = re.compile(
    r"\b(?:don'?t|do not|no need to) (?:want (?:you )?to )?(cancel|return|exchange|change|touch)\b"
)
_REFERS_BACK = re.compile(r"\b(?:it|its|them)\b")
_STATUS = re.compile(r"\b(?:my|the) (pending|processed|delivered|cancell?ed)\b")


def split_address_source(text: str) -> tuple[str, str]:
    """The text without its "same address as order X", and those words."""
    text = plain(text)
    source = _ADDRESS_SOURCE.search(text)
    return (text.replace(source[0], ","), source[0]) if source else (text, "")


def without_prohibition(text: str, action: Change | None) -> str:
    """In "don't cancel W1000001, where is it?", the cancelling is set aside and not the order."""
    text = plain(text)
    found = _PROHIBITION.search(text)
    if not found:
        return text
    forbids_another = found[1] in ("cancel", "return") and not (action or "").startswith(found[1])
    if action is None or (forbids_another and _REFERS_BACK.search(text, found.end())):
        return text.replace(found[0], "")
    return text


def orders_described(
    text: str, orders: Sequence[AnOrder], catalogue: Sequence[str]
) -> list[AnOrder] | None:
    """The orders that fit the words best, or None if the text describes no order."""
    said = sides(text, SPARED).affirmed
    named = {mention.names for mention in products_in(said, catalogue)}
    typed = set(re.findall(r"\w+", said)) & {i.item_id for order in orders for i in order.items}
    if status := _STATUS.search(said):
        orders = [order for order in orders if order.status[:6] == status[1][:6]]
    if not (named or typed):
        return list(orders) if status else None

    def held(order: Order) -> int:
        names = {item.name for item in order.items}
        ids = {item.item_id for item in order.items}
        return sum(bool(names & each) for each in named) + len(ids & typed)

    most = max(map(held, orders), default=0)
    best = [order for order in orders if held(order) == most > 0]
    if "instead of" in text.lower():  # the adjectives are then of an item not yet had
        return best
    return _by_adjectives(said, best, catalogue) or best


def _by_adjectives(said: str, orders: list[AnOrder], catalogue: Sequence[str]) -> list[AnOrder]:
    """Tells the order with "my red mug" from the one with a blue mug."""
    for mention in products_in(said, catalogue)[:1]:
        if adjectives := re.search(r"\b(?:the|my)((?: [\w.-]+){1,3}) $", said[: mention.start]):
            items = [(o, i) for o in orders for i in o.items if i.name in mention.names]
            wish = described(adjectives[1], [item.options for _, item in items])
            fitting = {order.order_id for order, item in items if wish.fits(item.options)}
            return [order for order in orders if order.order_id in fitting]
    return []
