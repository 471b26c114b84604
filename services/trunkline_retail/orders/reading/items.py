"""Which of an order's items are meant. The kit picks them, once the shop's own terms are out."""

import re
from collections.abc import Sequence

from trunkline.words import SPARED, Wishes, described, pick, plain, sides
from trunkline_retail.domain.language import ORDER_ID
from trunkline_retail.domain.shop import Item, Product
from trunkline_retail.orders.reading.methods import MENTION
from trunkline_retail.orders.reading.options import ITEM_ID
from trunkline_retail.orders.reading.products import SYNONYMS, products_in

_FROM_ORDER = re.compile(
    rf"(?:\b(?:from|in|on|of|for) )?(?:(?:my|the) )?(?:order )?(?:{ORDER_ID.pattern})"
)
_TO_METHOD = re.compile(rf"(?:\b(?:to|with|on) )?(?:(?:my|the) )?(?x:{MENTION.pattern})")
_LIKE_AN_ITEM = re.compile(
    r"(?:\band|\breturn|\bexchange) (?:the|my) (?!(?:\w+ )?(?:order|item|purchase|package|parcel"
    r"|product|thing|refund|money|difference|rest|other|one|lot|card)s?\b)(\w+(?: \w+)??)"
    r"(?= *(?:$|[,.]|and\b|for\b|to\b))"
)


def items_named(
    text: str,
    items: Sequence[Item],
    products: Sequence[Product],
    catalogue: Sequence[str],
    *,
    replacing: bool,
) -> Wishes:
    text = re.sub(" +", " ", _TO_METHOD.sub("", _FROM_ORDER.sub("", plain(text)))).strip()
    variants = [each.options for product in products for each in product.variants.values()]
    heard = pick(
        text, items, replacing=replacing, variants=variants, known=catalogue, also=SYNONYMS
    )
    heard.absent += _strangers(heard.subject, items, catalogue)
    return heard


def _strangers(text: str, items: Sequence[Item], catalogue: Sequence[str]) -> list[str]:
    """Ids and nouns that stand where an item would, and are nothing that the order holds."""
    held, options = {item.item_id for item in items}, [item.options for item in items]
    return [f"item {id}" for id in ITEM_ID.findall(text) if id not in held] + [
        noun
        for noun in _LIKE_AN_ITEM.findall(sides(text, SPARED).affirmed)
        if not (products_in(noun, catalogue) or described(noun, options) or noun in held)
    ]
