"""Which of an order's items are meant, how many, and what is said of their replacements."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trunkline_retail.language import SPARED, plain, sides
from trunkline_retail.orders.reading.methods import MENTION
from trunkline_retail.orders.reading.names import mentions
from trunkline_retail.orders.reading.options import described
from trunkline_retail.orders.reading.orders import ORDER_ID
from trunkline_retail.orders.reading.phrases import PIVOT, Phrase, phrases
from trunkline_retail.orders.reading.variants import ITEM_ID
from trunkline_retail.shop import Item, Product

_FROM_ORDER = re.compile(
    rf"(?:\b(?:from|in|on|of|for) )?(?:(?:my|the) )?(?:order )?(?:{ORDER_ID.pattern})"
)
_TO_METHOD = re.compile(rf"(?:\b(?:to|with|on) )?(?:(?:my|the) )?(?x:{MENTION.pattern})")
_EVERYTHING = re.compile(
    r"(?:^|\b(?:return|exchange|refund|send|back|for|change|swap) +)(?:it |them )?"
    r"(?:everything(?! else| (?:is|was|arrived|came))|(?:the|my) (?:whole|entire) (?:order|lot)"
    r"|every item|all(?: of)?(?: the| my)?(?: \w+)? (?:items|things|products)|all of (?:it|them)"
    r"|all(?= *(?:$|[,.]|but|except|from|please)))"
)
_NUMBERS = {"one": 1, "single": 1, "two": 2, "both": 2, "three": 3, "four": 4, "five": 5}
_COUNT = re.compile(
    rf"\b(?:({'|'.join(_NUMBERS)}|all|each|every)\b(?: (?:pairs? )?of\b)?"
    r"|(?<!size )(?<![.\d-])([1-5])"
    r"(?: ?x\b| (?:pairs? )?of\b|(?= (?!cup|l\b|lit|ft|piece|hour|mm))))"
    r"(?=(?: +[\w.-]+){0,4} *$)"
)
_TIMES = re.compile(r" *\(?(?:x ?(\d)\b|(both|twice)\b)")
_REMARK = re.compile(r" (?:is|are|was|were|arrived|came|has|have|does|do)(?:n'?t)?\b")
_SWAPPED_FOR = re.compile(r" *(?:for|to|into|with) (?:an?|the) (?:(?!one\b)[\w-]+ ){0,2}")
_ADJECTIVES = re.compile(r"\b(?:the|my)((?: [\w.-]+){1,3}) +$")
_STRANGER = re.compile(
    r"(?:\band|\breturn|\bexchange) (?:the|my) (?!(?:\w+ )?(?:order|item|purchase|package|parcel"
    r"|product|thing|refund|money|difference|rest|other|one|lot|card)s?\b)(\w+(?: \w+)??)"
    r"(?= *(?:$|[,.]|and\b|for\b|to\b))"
)
"""Named like an item, and known to be none once the products' own names are ruled out."""
_WITH = re.compile(r"\bwith\b")


@dataclass(frozen=True)
class Wish:
    """Some of the units at these places in the order."""

    among: tuple[int, ...]
    count: int | None
    """None if the words do not say how many."""
    wanted: str = ""
    """The words about what they are to become."""
    other_product: str | None = None
    """What they are to become, if that is not the same product at all."""
    told_apart: bool = False
    """The words single these out from others of the same name."""

    @property
    def says_what_for(self) -> bool:
        return bool(self.other_product or PIVOT.match(self.wanted))


@dataclass
class Wishes:
    wishes: list[Wish] = field(default_factory=list)
    absent: list[str] = field(default_factory=list)
    """What was named, and is not in the order."""
    wanted: str = ""
    """If no item was named, the words about a replacement."""
    spares: bool = False
    """Something was named as not to be touched."""


def items_named(
    text: str,
    items: Sequence[Item],
    products: Sequence[Product],
    catalogue: Sequence[str],
    *,
    replacing: bool,
) -> Wishes:
    text = re.sub(" +", " ", _TO_METHOD.sub("", _FROM_ORDER.sub("", plain(text)))).strip()
    said = phrases(text, items, products, catalogue)
    everything = _EVERYTHING.search(sides(text, SPARED).affirmed)
    result = Wishes(spares=any(phrase.spared for phrase in said))
    # "Not the lamp" spares every lamp, unless it is "one mug, and keep the other mug".
    asked_for = {name for phrase in said if not phrase.spared for name in phrase.names}
    spared = {
        place
        for phrase in said
        if phrase.spared
        for fitting in [_fitting(phrase, phrase.lead, items)]
        if not phrase.names & asked_for or fitting != _fitting(phrase, "", items)
        for place in fitting
    }
    free = [place for place in range(len(items)) if place not in spared]
    if everything:
        wanted = {name: p.tail for p in said for name in p.names} if replacing else {}
        result.wishes = [Wish((n,), 1, wanted.get(items[n].name, "")) for n in free]
        return result
    for phrase in said:
        if not phrase.spared:
            _add(result, phrase, items, free, replacing)
    before_pivot = PIVOT.split(text)[0] if replacing else text
    held = {item.item_id for item in items}
    result.absent += [f"item {id}" for id in ITEM_ID.findall(before_pivot) if id not in held]
    for noun in _STRANGER.findall(sides(before_pivot, SPARED).affirmed):
        options = [item.options for item in items]
        if not (mentions(noun, catalogue) or described(noun, options) or noun in held):
            result.absent.append(noun)
    if not said:
        result.wanted = text
    result.wishes = _sharing_wants(result.wishes)
    return result


def settled(wish: Wish, items: Sequence[Item]) -> list[int] | None:
    """The places, unless the words leave a real choice between them."""
    alike = len({items[place].item_id for place in wish.among}) == 1
    if wish.count == len(wish.among) or (wish.count and wish.count < len(wish.among) and alike):
        return list(wish.among[: wish.count])
    return None


def _add(
    result: Wishes, phrase: Phrase, items: Sequence[Item], free: list[int], replacing: bool
) -> None:
    wishes, whole = result.wishes, f"{phrase.lead} {phrase.tail}"
    earlier = [n for n, wish in enumerate(wishes) if items[wish.among[0]].name in phrase.names]
    if replacing and wishes and not earlier and _SWAPPED_FOR.fullmatch(phrase.lead):
        wishes[-1] = replace(wishes[-1], other_product=min(phrase.names))
        return
    own = _fitting(phrase, "", items)
    if not own:
        result.absent.append(phrase.noun)
        return
    own = [place for place in own if place in free]
    if earlier and (not own or _REMARK.match(phrase.tail) or _REMARK.search(wishes[-1].wanted)):
        pivot = PIVOT.search(whole)
        more = whole[pivot.start() if pivot else 0 :]
        wishes[earlier[-1]] = replace(wishes[earlier[-1]], wanted=more)
        return
    lead = _COUNT.sub("", phrase.lead)
    about, wanted = _halves(lead, phrase.tail) if replacing else (lead + phrase.tail, phrase.tail)
    among = [place for place in _fitting(phrase, about, items) if place in free]
    if _misdescribed(lead, [items[place] for place in own]) and lead not in wanted:
        wish = Wish(tuple(own), None, wanted)
    elif among:
        wish = Wish(tuple(among), _count(phrase, items, among), wanted, told_apart=among != own)
    elif own:  # a description that fits no unit is, when replacing, of the new one
        wish = Wish(tuple(own), _count(phrase, items, own) if replacing else None, wanted)
    else:
        return
    wishes.append(wish)
    for place in settled(wish, items) or ():
        free.remove(place)


def _misdescribed(lead: str, units: Sequence[Item]) -> bool:
    """As with "the red mug", when every mug in the order is blue."""
    adjectives = _ADJECTIVES.search(lead)
    return bool(
        adjectives and units and described(adjectives[1], [u.options for u in units]).unknown
    )


def _halves(lead: str, tail: str) -> tuple[str, str]:
    """The words about the old item, and those about the new."""
    bare = re.sub(r"\([^()]*\)", lambda match: " " * len(match[0]), tail)
    if pivot := PIVOT.search(bare) or _WITH.search(bare):
        return f"{lead} {tail[: pivot.start()]}", tail[pivot.start() :]
    if "instead" in tail:  # "a blue mug instead of the red one"
        return tail.partition("instead of")[2], f"{lead} {tail}"
    return lead + (tail if bare != tail else ""), f"{lead} {bare}"


def _fitting(phrase: Phrase, about: str, items: Sequence[Item]) -> list[int]:
    places = [n for n, item in enumerate(items) if item.name in phrase.names]
    typed = re.findall(r"\w+", f"{phrase.noun} {about}")
    if by_id := [n for n in places if items[n].item_id.lower() in typed]:
        return by_id
    options = [items[n].options for n in places]
    affirmed, denied = sides(about, SPARED)
    wish, aside = described(affirmed, options), described(denied, options)
    kept = aside.refused.union(*aside.asked)
    return [
        n for n in places if wish.fits(items[n].options) and not kept & {*items[n].options.items()}
    ]


def _count(phrase: Phrase, items: Sequence[Item], among: list[int]) -> int | None:
    if stated := _COUNT.search(phrase.lead) or _TIMES.match(phrase.tail):
        word = stated[stated.lastindex or 0].replace("twice", "two")
        return int(word) if word.isdigit() else _NUMBERS.get(word, len(among))
    if len(among) == 1 or not phrase.noun.endswith(("s", "mice")):
        return 1
    # "The boots" may be one pair or every pair.
    return None if items[among[0]].name.endswith("s") else len(among)


def _sharing_wants(wishes: list[Wish]) -> list[Wish]:
    """In "the lamp and the mug for black ones", the last words are about both."""
    shared = wishes[-1].wanted if wishes else ""
    if not re.search(r"\b(?:ones|versions|both|respectively)\b|\d{8,}\D+\d{8,}", shared):
        return wishes
    return [wish if wish.says_what_for else replace(wish, wanted=shared) for wish in wishes]
