"""Which of a list's items are meant, how many, and what is said of their replacements."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trunkline.words import units
from trunkline.words.names import Synonyms
from trunkline.words.negation import SPARED, plain, readable, sides
from trunkline.words.options import Options
from trunkline.words.phrases import PIVOT, Item, Phrase, phrases, without_brackets

_EVERYTHING = re.compile(
    r"(?:^|\b(?:return|exchange|refund|send|back|for|change|swap|remove|delete|select) +"
    r")(?:it |them )?"
    r"(?:everything(?! else| (?:is|was|arrived|came))|(?:the|my) (?:whole|entire) (?:order|lot)"
    r"|every item|all(?: of)?(?: the| my)?(?: \w+)? (?:items|things|products)|all of (?:it|them)"
    r"|all(?= *(?:$|[,.]|but|except|from|please)))"
)
_INCLUDED = re.compile(r"[,;:.(\n]|\b(?:and|including|even|especially|because|since|with)\b")
_WAVERING = re.compile(r"\b(?:actually,? no|no,? wait|scratch that|i meant?|either the|or maybe)\b")
_REMARK = re.compile(r" (?:is|are|was|were|arrived|came|has|have|does|do)(?:n'?t)?\b")
_SWAPPED_FOR = re.compile(r" *(?:for|to|into|with) (?:an?|the) (?:(?!one\b)[\w-]+ ){0,2}")
_WITH = re.compile(r"\bwith\b")


@dataclass(frozen=True)
class Wish:
    """A wish for some of the items that have one name."""

    among: tuple[int, ...]
    """The places in the list of the items that it could mean."""
    count: int | None
    """How many it is for, or None if the words do not say."""
    wanted: str = ""
    """The words about what they are to become."""
    other_name: str | None = None
    """What they are to become, if that is not a thing of the same name."""
    told_apart: bool = False
    """The words single these out from others of the same name."""

    @property
    def says_what_for(self) -> bool:
        """Whether the words say what the items are to become."""
        return bool(self.other_name or PIVOT.match(self.wanted))


@dataclass
class Wishes:
    """All that a text asks of the items."""

    wishes: list[Wish] = field(default_factory=list)
    """A wish for each kind of item that was asked for."""
    absent: list[str] = field(default_factory=list)
    """What was named, and is not in the list."""
    wanted: str = ""
    """If no item was named, the words about a replacement."""
    names_any: bool = False
    """Something was named, if only to set it aside."""
    subject: str = ""
    """If items were picked one by one, the words before any about a replacement."""


def pick(
    text: str,
    items: Sequence[Item],
    *,
    replacing: bool = False,
    variants: Sequence[Options] = (),
    known: Sequence[str] = (),
    also: Synonyms | None = None,
) -> Wishes:
    """The items that the text asks for, as in "both blue mugs" or "everything but the lamp".

    With `replacing`, the text may go on to say which of the `variants` each is to become. `known`
    names things that are not among the items, so that asking for one is noticed.
    """
    text = plain(readable(text)).strip()
    said = phrases(text, items, variants, known, also or {})
    asked_for = [phrase for phrase in said if not phrase.spared]
    free = sorted({*range(len(items))} - units.spared(said, items))
    result = Wishes(names_any=bool(said), wanted="" if said else text)
    if _WAVERING.search(text) or any(p.lead.split()[:1] == ["or"] for p in asked_for):
        return result
    if _EVERYTHING.search(sides(text, SPARED).affirmed):
        if not all(_INCLUDED.search(phrase.lead) for phrase in asked_for):
            return result  # "everything bar the lamp": it may be named to be left out
        wanted = {name: phrase.tail for phrase in asked_for for name in phrase.names}
        result.wishes = [Wish((n,), 1, wanted.get(items[n].name, "")) for n in free]
        return result
    for phrase in asked_for:
        _add(result, phrase, items, free, replacing)
    result.subject = PIVOT.split(text)[0] if replacing else text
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
    """A phrase is a new wish, or more about an earlier one. What it settles is no longer free."""
    wishes = result.wishes
    earlier = [n for n, wish in enumerate(wishes) if items[wish.among[0]].name in phrase.names]
    left = [place for place in units.fitting(phrase, items) if place in free]
    is_remark = _REMARK.match(phrase.tail) or (wishes and _REMARK.search(wishes[-1].wanted))
    if replacing and wishes and not earlier and _SWAPPED_FOR.fullmatch(phrase.lead):
        wishes[-1] = replace(wishes[-1], other_name=min(phrase.names))
    elif not units.fitting(phrase, items):
        result.absent.append(phrase.noun)
    elif earlier and (is_remark or not left):
        whole = f"{phrase.lead} {phrase.tail}"
        more = whole[pivot.start() :] if (pivot := PIVOT.search(whole)) else whole
        wishes[earlier[-1]] = replace(wishes[earlier[-1]], wanted=more)
    elif left:
        wishes.append(_wish(phrase, items, left, replacing))
        for place in settled(wishes[-1], items) or ():
            free.remove(place)


def _wish(phrase: Phrase, items: Sequence[Item], left: list[int], replacing: bool) -> Wish:
    lead = units.uncounted(phrase.lead)
    about, wanted = _halves(lead, phrase.tail) if replacing else (lead + phrase.tail, phrase.tail)
    among = [place for place in units.fitting(phrase, items, about) if place in left]
    # A description that fits no unit is in doubt, unless it may be of the new item.
    if (not among and not replacing) or (units.misdescribed(phrase, items) and lead not in wanted):
        return Wish(tuple(left), None, wanted)
    among = among or left
    return Wish(tuple(among), units.count(phrase, items, among), wanted, told_apart=among != left)


def _halves(lead: str, tail: str) -> tuple[str, str]:
    """The words about the old item, and those about the new."""
    bare = without_brackets(tail)
    if pivot := PIVOT.search(bare) or _WITH.search(bare):
        return f"{lead} {tail[: pivot.start()]}", tail[pivot.start() :]
    if "instead" in tail:  # "a blue mug instead of the red one"
        return tail.partition("instead of")[2], f"{lead} {tail}"
    return lead + (tail if bare != tail else ""), f"{lead} {bare}"


def _sharing_wants(wishes: list[Wish]) -> list[Wish]:
    """In "the lamp and the mug for black ones", the last words are about both."""
    shared = wishes[-1].wanted if wishes else ""
    if not re.search(r"\b(?:ones|versions|both|respectively)\b|\d{8,}\D+\d{8,}", shared):
        return wishes
    return [wish if wish.says_what_for else replace(wish, wanted=shared) for wish in wishes]
