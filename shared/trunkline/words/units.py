"""Which units of a list one phrase can mean, and how many of them."""

import re
from collections.abc import Sequence

from trunkline.words.negation import SPARED, sides
from trunkline.words.options import described
from trunkline.words.phrases import Item, Phrase
from trunkline.words.positions import COUNTS

_NUMBERS = COUNTS | {"single": 1, "both": 2, "twice": 2}
_COUNT = re.compile(
    rf"""\b(?: ({"|".join(_NUMBERS)}|all|each|every)\b (?:\ (?:pairs?\ )?of\b)?
             | (?<!size\ )(?<![.\d-]) ([1-5])
               (?: \ ?x\b | \ (?:pairs?\ )?of\b | (?=\ (?!cup|l\b|lit|ft|piece|hour|mm)) )
         ) (?=(?:\ +[\w.-]+){{0,4}}\ *$)""",
    re.VERBOSE,
)
_TIMES = re.compile(r" *\(?(?:x ?(\d)\b|(both|twice)\b)")
_ADJECTIVES = re.compile(r"\b(?:the|my)((?: (?!the\b|my\b)[\w.-]+){1,3}) +$")


def fitting(phrase: Phrase, items: Sequence[Item], about: str = "") -> list[int]:
    """The places of the units that have the phrase's name, and are as `about` describes."""
    places = [n for n, item in enumerate(items) if item.name in phrase.names]
    typed = re.findall(r"\w+", f"{phrase.noun} {about}")
    if by_id := [n for n in places if items[n].item_id.lower() in typed]:
        return by_id
    options = [items[n].options for n in places]
    wish, aside = (described(side, options) for side in sides(about, SPARED))
    wish.refused |= aside.refused.union(*aside.asked)
    return [n for n in places if wish.fits(items[n].options)]


def spared(said: Sequence[Phrase], items: Sequence[Item]) -> set[int]:
    """To say "not the mug" spares every mug, unless it is counted, or another is asked for."""
    asked_for = {name for phrase in said if not phrase.spared for name in phrase.names}
    places: set[int] = set()
    for phrase in said:
        meant = fitting(phrase, items, f"{_adjectives(phrase)} {phrase.tail.partition(',')[0]}")
        if phrase.spared and (meant != fitting(phrase, items) or not phrase.names & asked_for):
            places.update(meant[: _stated_count(phrase, len(meant))])
    return places


def count(phrase: Phrase, items: Sequence[Item], among: Sequence[int]) -> int | None:
    if stated := _stated_count(phrase, len(among)):
        return stated
    if len(among) == 1 or not phrase.noun.endswith(("s", "mice")):
        return 1
    # "The boots" may be one pair or every pair.
    return None if items[among[0]].name.endswith("s") else len(among)


def uncounted(lead: str) -> str:
    """Without the "2" of "2 mugs", which could pass for an option's value."""
    return _COUNT.sub("", lead)


def misdescribed(phrase: Phrase, items: Sequence[Item]) -> bool:
    """As with "the red mug", when every mug in the list is blue."""
    options = [items[n].options for n in fitting(phrase, items)]
    return described(_adjectives(phrase), options).unknown


def _stated_count(phrase: Phrase, available: int) -> int | None:
    if stated := _COUNT.search(phrase.lead) or _TIMES.match(phrase.tail):
        word = stated[stated.lastindex or 0]
        return int(word) if word.isdigit() else _NUMBERS.get(word, available)
    return None


def _adjectives(phrase: Phrase) -> str:
    found = _ADJECTIVES.search(uncounted(phrase.lead))
    return found[1] if found else ""
