"""Which variant of a product the words ask for."""

import re
from collections.abc import Sequence

from trunkline.words import Description, described, plain, stems
from trunkline_retail.domain.shop import Item, Product, Variant

ITEM_ID = re.compile(r"(?<![\w#])\d{8,}\b")
_PRICE = re.compile(r"\$[\d,.]+")
_IDENTICAL = re.compile(
    r"\b(?:identical|(?:exact )?same (?:one|item|model|thing|variant)|(?:a|just a) replacement)\b"
)
_REST_UNCHANGED = re.compile(r"\b(?:(?:everything|all) else|otherwise|the rest)\b.{0,15}\bsame\b")
_AFTERWARDS = re.compile(r"[,;?!]|\b(?:within|after|before|if|since|because|and|using)\b")
_CHEAPEST = re.compile(r"\b(?:cheapest|least expensive|lowest[ -]priced?)\b")
_DEAREST = re.compile(r"\b(?:most expensive|priciest|dearest)\b")


def variants_meant(
    text: str, item: Item, product: Product, among: Sequence[Variant] = ()
) -> list[str]:
    """The ids that fit the words: none if they say nothing that fits, several if too little.

    Options that go unmentioned stay as they are, if such a variant is in stock. A variant that
    is asked for in so many words is given even if it cannot be had, for `policy` to refuse.
    """
    text = _PRICE.sub("", plain(text))
    if typed := ITEM_ID.findall(text):
        own = [id for id in dict.fromkeys(typed) if id in product.variants]
        return [id for id in own if id != item.item_id] or own or typed[:1]
    every = list(product.variants.values())
    wish = _wish(text, item, every)
    extreme = min if _CHEAPEST.search(text) else max if _DEAREST.search(text) else None
    if wish.unknown:
        return []
    if not extreme and wish.fits(item.options) and not _names_every_option(wish, item):
        if _IDENTICAL.search(text):
            return [item.item_id]
        if not (wish and among):
            return []  # it only describes what they have
    fitting = [variant for variant in among or every if wish.fits(variant.options)]
    fitting = fitting or [variant for variant in every if wish.fits(variant.options)]
    stocked = [variant for variant in fitting if variant.available]
    if not stocked:
        return [variant.item_id for variant in fitting[:1]]
    if extreme:
        price = extreme(variant.price for variant in stocked)
        return [variant.item_id for variant in stocked if variant.price == price]
    mentioned = {option for option, _ in wish.refused.union(*wish.asked)}
    kept = {setting for setting in item.options.items() if setting[0] not in mentioned}
    closest = [variant for variant in stocked if kept <= set(variant.options.items())]
    if not closest and _REST_UNCHANGED.search(text):
        return []
    return [variant.item_id for variant in closest or stocked]


def variant_lacking(text: str, product: Product) -> str | None:
    """The words for what is asked for, if the product is not made that way at all."""
    asked = _AFTERWARDS.split(_PRICE.sub("", plain(text)))[0]
    every = [variant.options for variant in product.variants.values()]
    wish = described(asked, every)
    if ITEM_ID.search(asked) or (not wish.unknown and any(map(wish.fits, every))):
        return None
    return asked.strip().partition(" ")[2] or None  # less its "for" or "to"


def _wish(text: str, item: Item, variants: Sequence[Variant]) -> Description:
    wish = described(text, [variant.options for variant in variants])
    for alternatives in wish.asked:  # "from white to black" asks only for black
        if len(alternatives) > len({option for option, _ in alternatives}):
            alternatives -= set(item.options.items())
    unchanged = {word for label in re.findall(r"\bsame (\w+)", text) for word in stems(label)}
    for option, value in item.options.items():
        if unchanged & set(stems(option)):
            wish.ask_for({(option, value)})
    return wish


def _names_every_option(wish: Description, item: Item) -> bool:
    return len(wish.asked) >= len(item.options) > 0
